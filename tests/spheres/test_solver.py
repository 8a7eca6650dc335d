import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels

from adsh_cli.spheres import MMTSVM, MTMMTSVM
from adsh_cli.spheres.compiled import RBF, Kernel, apply_kernel
from adsh_cli.spheres.geometry import order_statistics
from adsh_cli.spheres.kernels import KINDS, Expansion, project, project_own_points
from tests.spheres.reference import DenseDual, table

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

# The round ones make share × count a whole number, where the radii are not unique.
shares = st.sampled_from([0.25, 0.5, 0.6, 1.0]) | st.floats(0.01, 1)


@st.composite
def problems(draw):
    counts = draw(st.lists(st.tuples(st.integers(1, 25), st.integers(1, 6)), min_size=0, max_size=3))
    X, y = table(np.random.default_rng(draw(st.integers(0, 999))), [*counts, (draw(st.integers(22, 40)), 4)])
    model = MTMMTSVM(
        task_column=-1,
        model=draw(st.sampled_from(["paper", "shared"])),
        kernel=draw(st.sampled_from(sorted(KINDS))),
        gamma=draw(st.sampled_from([0.03, 0.3, 1.0])),
        degree=draw(st.integers(1, 3)),
        v=draw(st.floats(0.05, 0.99)),
        s=draw(st.sampled_from([0, 0.3, 0.9, 1])),
        v1=draw(shares),
        v2=draw(shares),
        tol=1e-10,
    )
    return DenseDual(model.fit(X, y), X, y)


def hinge_program(values, share):
    """The cost of a level t, t + Σ max(value − t, 0) / (share·count), and its minimum by linear programming."""
    count, price = len(values), 1 / (share * len(values))
    constraints = -np.column_stack([np.ones(count), np.eye(count)])
    best = linprog([1] + [price] * count, constraints, -values, bounds=[(None, None)] + [(0, None)] * count)
    return lambda level: level + price * np.maximum(values - level, 0).sum(), best.fun


@given(problems())
def test_the_optimum_is_a_generic_solvers(dual):
    ours, generic = dual.fitted_alpha(), dual.generic_alpha()
    assert dual.objective(ours) == pytest.approx(dual.objective(generic), rel=1e-6, abs=1e-6)
    distances = dual.squared_distances(generic)
    assert_allclose(dual.squared_distances(ours), distances, atol=2e-3 * distances.max())


@given(problems())
def test_the_kkt_conditions_hold(dual):
    dual.assert_kkt(slack=1e-7 * dual.A[0, 0] * dual.K.max())


@given(problems())
def test_radii_and_margins_solve_their_linear_programs(dual):
    distances, learnt = dual.squared_distances(dual.fitted_alpha()), dual.model.ensemble_
    for task, (radius, margin) in enumerate(zip(*learnt.squared_radii, *learnt.squared_margins, strict=True)):
        cost, best = hinge_program(distances[~dual.minority][dual.major == task], dual.model.v1)
        assert cost(radius) == pytest.approx(best, rel=1e-6, abs=1e-6)
        minority = distances[dual.minority][dual.minor == task]
        if margin > 0:
            cost, best = hinge_program(-minority, dual.model.v2)
            assert cost(-radius - margin) == pytest.approx(best, rel=1e-6, abs=1e-6)
        else:
            assert margin == 0
            assert np.mean(minority <= radius * (1 + 1e-9)) >= dual.model.v2 - 1e-9


@pytest.mark.parametrize(("share", "expected"), [(1e-12, 0), (0.25, 2), (0.3, 2.5), (0.1 * 7, 6.5), (1, 9)])
def test_a_whole_quota_takes_the_middle_of_the_optimal_interval(share, expected):
    assert order_statistics(np.arange(10.0)[::-1], np.zeros(10, int), share) == [expected]


@pytest.mark.parametrize(
    "settings",
    [
        {"v": 0.5},
        {"v": 0.5, "gamma": 3.0, "v1": 0.1},
        {"v": 0.5, "kernel": "poly"},
        {"v": 0.99, "model": "shared"},
        {"v": 0.9, "model": "shared", "s": 1, "kernel": "linear", "v1": 0.05},
    ],
    ids=str,
)
def test_warm_starts_and_shrinking_leave_no_violation(settings):
    X, y = table(np.random.default_rng(0), [(900, 60), (400, 10), (3, 1), (150, 90)])
    dual = DenseDual(MTMMTSVM(task_column=-1, gamma=0.3).set_params(**settings).fit(X, y), X, y)
    dual.assert_kkt(slack=1e-4 * dual.A[0, 0] * np.diag(dual.K).mean())


def test_a_cache_of_two_rows_changes_nothing():
    X, y = table(np.random.default_rng(1), [(300, 20), (200, 20)])
    roomy, tight = (MTMMTSVM(task_column=-1, gamma=2, v1=0.1, cache_size=size).fit(X, y) for size in (200, 1e-9))
    assert_array_equal(roomy.decision_function(X), tight.decision_function(X))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("features", [1, 7, 50])
def test_tiled_sums_equal_full_matrices(kind, features):
    random = np.random.default_rng(2)
    points, tasks = random.normal(size=(700, features)), random.integers(4, size=700)
    common, own = random.normal(size=(2, 700)) * (random.random((2, 700)) < 0.6)
    kernel, vectors = Kernel(KINDS[kind], 1 / features, 3, 0.5), Expansion(points, tasks, common, own)
    full = pairwise_kernels(points, metric=kind, filter_params=True, gamma=1 / features, degree=3, coef0=0.5)
    expected = [full @ common, (full * (tasks[:, None] == tasks)) @ own]
    assert_allclose(project(kernel, vectors, points, tasks), expected, atol=1e-9)
    assert_allclose(project_own_points(kernel, vectors), expected, atol=1e-9)


def test_the_vectorised_exponential_is_accurate():
    exponents, row = np.concatenate([np.linspace(0, 150, 100_001), [1e3, 1e300, np.inf]]), np.zeros(100_004)
    apply_kernel(Kernel(RBF, 1.0), row, 0.0, exponents)
    assert_allclose(row, np.exp(-exponents), rtol=2e-14, atol=1e-80)


@pytest.mark.parametrize(("kernel", "factor", "offset"), [("rbf", 1, 1e9), ("linear", 1e-6, 0), ("linear", 1e6, 0)])
def test_units_and_offsets_do_not_spoil_the_solution(kernel, factor, offset):
    X, y = table(np.random.default_rng(3), [(500, 40)])
    plain, moved = X[:, :-1], X[:, :-1] * factor + offset
    expected = MMTSVM(kernel=kernel).fit(plain, y).decision_function(plain)
    assert_allclose(MMTSVM(kernel=kernel).fit(moved, y).decision_function(moved) / factor, expected, atol=1e-3)


@pytest.mark.parametrize("kernel", KINDS)
@pytest.mark.parametrize("levels", [1, 2])
def test_repeated_rows_converge(kernel, levels):
    points = np.random.default_rng(4).integers(levels, size=(600, 2)).astype(float)
    y = np.arange(600) < 50
    points[y] += 4
    assert MMTSVM(kernel=kernel, v1=0.1, tol=1e-30).fit(points, y).score(points, y) == 1


def test_stopping_at_the_cap_warns():
    X, y = table(np.random.default_rng(5), [(200, 20)])
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert MMTSVM(max_iter=3).fit(X, y).n_iter_ == 3


def test_fitting_and_predicting_hold_no_kernel_matrix():
    X, y = table(np.random.default_rng(6), [(3800, 200)])
    model = MMTSVM(cache_size=1).fit(X[:500], y[:500])
    tracemalloc.start()
    model.fit(X, y).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * len(y) ** 2 / 25


def test_it_needs_neither_torch_nor_a_writable_cache():
    script = """
import sys
from numba.core import caching
caching.CacheImpl._locator_classes = []  # what numba is left with when no folder is writable
from adsh_cli.spheres import compiled
assert compiled._exp_of_negative.stats.cache_path is None and compiled._exp_of_negative(0.0) == 1
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
