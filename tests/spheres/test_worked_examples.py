import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from adsh_cli.spheres import MMTSVM, MTMMTSVM
from adsh_cli.spheres.dual import paper_coupling
from tests.spheres.reference import DenseDual, gmean, per_task_scores

X = np.array([[0, 0], [1, 0], [2, 0], [5, 0], [1, 1], [2, 1], [4, 1], [7, 1], [9, 1]], float)
Y = np.array([0, 0, 0, 1, 0, 0, 0, 1, 1])
SETTINGS = {"gamma": 0.1, "v": 0.2, "v1": 0.5, "v2": 0.25, "tol": 1e-10}
MODELS = {"paper": {"model": "paper"}, "shared": {"model": "shared", "s": 0.5}, "apart": {"model": "shared", "s": 0}}
PROBES = np.array([[3, 0], [4, 0], [5, 1], [6, 1]], float)

# Per model: centres, R², ρ², thresholds.
LINEAR = {
    "paper": ([-11 / 21, 17 / 21], [2.321995, 1.417234], [28.190476, 36.904762], [3.523810, 3.690476]),
    "shared": ([7 / 9, 1.5], [0.604938, 0.25], [17.222222, 30], [2.5, 3]),
    "apart": ([0.5, 1.75], [0.25, 0.5625], [20, 27], [2.5, 3]),
}
# Per model: α, the objective, R², ρ², the probes' scores.
RBF = {
    "paper": (
        [0.366493, 0, 0.633507, 0.420272, 0, 0.579728],
        -0.462729,
        [0.296703, 0.420105],
        [1.910127, 1.642701],
        [-0.086467, 0.244318, -0.085893, 0.191816],
    ),
    "shared": (
        [0.555313, 0, 0.444687, 1 / 3, 0, 2 / 3],
        -0.399843,
        [0.184518, 0.292270],
        [1.427457, 1.514351],
        [-0.076768, 0.211236, -0.020324, 0.225767],
    ),
    "apart": (
        [0.401576, 0, 0.598424, 0.461270, 0, 0.538730],
        -0.274022,
        [0.239016, 0.373910],
        [1.775075, 1.532000],
        [-0.071969, 0.250800, -0.082783, 0.186274],
    ),
}


def fit(name, kernel):
    return MTMMTSVM(task_column=-1, kernel=kernel, **MODELS[name], **SETTINGS).fit(X, Y)


def assert_figures(found, expected):
    assert_allclose(np.hstack(found), np.hstack(expected), atol=1e-6, rtol=0)


def test_the_papers_matrices():
    coupling = paper_coupling(np.array([1, 2]), v=0.2)
    assert_allclose(56 * (coupling.a_common + coupling.a_own * np.eye(2)), [[69, -1], [-1, 69]])
    assert_allclose(56 * (coupling.b_common + coupling.b_own * np.eye(2)), [[17, 7], [3, 21]])


def test_the_papers_multipliers_give_a_stationary_point_of_its_lagrangian():
    alpha = DenseDual(fit("paper", "linear"), X, Y).fitted_alpha()
    assert_figures(alpha, [0, 1 / 3, 2 / 3] * 2)
    a, means, common = (alpha * X[Y == 0, 0]).reshape(2, 3).sum(axis=1), np.array([5, 8]), 38 / 7
    own = np.array(LINEAR["paper"][0]) - common
    assert_figures(common + own - a - 0.2 * (own - means), [0, 0])
    assert_figures([(common + own - a).sum() - (common - X[Y == 1, 0]).sum()], [0])


@pytest.mark.parametrize("name", MODELS)
def test_linear_kernel(name):
    model = fit(name, "linear")
    centres, radii, margins, thresholds = LINEAR[name]
    at_centres = model.decision_function(np.column_stack([centres, [0, 1]]))
    found = (model.ensemble_.squared_radii[0], model.ensemble_.squared_margins[0], -at_centres)
    assert_figures(found, (radii, margins, thresholds))


@pytest.mark.parametrize("name", MODELS)
def test_rbf_kernel(name):
    model = fit(name, "rbf")
    dual = DenseDual(model, X, Y)
    alpha, learnt = dual.fitted_alpha(), model.ensemble_
    scores = model.decision_function(PROBES)
    assert_figures((alpha, dual.objective(alpha), *learnt.squared_radii, *learnt.squared_margins, scores), RBF[name])


@pytest.mark.parametrize("task", [0, 1])
def test_mmtsvm_on_each_task_alone(task):
    rows, probes = X[:, 1] == task, PROBES[:, 1] == task
    model = MMTSVM(**SETTINGS).fit(X[rows, :1], Y[rows])
    assert_figures(model.decision_function(PROBES[probes, :1]), np.array(RBF["apart"][-1])[probes])
    centre, _, _, threshold = np.array(LINEAR["apart"])[:, task]
    model.set_params(kernel="linear").fit(X[rows, :1], Y[rows])
    assert_figures(model.decision_function([[centre]]), [-threshold])


@pytest.mark.parametrize("tol", [1e-4, 1e-9])
@pytest.mark.parametrize(
    ("settings", "objective", "expected"),
    [
        ({"model": "paper", "v": 0.5}, -7.34402, [0.9134, 0.9576, 0.9789]),
        ({"model": "shared", "v": 0.99, "s": 0.5}, -130.76494, [0.9040, 0.9610, 0.9788]),
        ({"model": "shared", "v": 0.99, "s": 0}, -130.36955, [0.8614, 0.9554, 0.9725]),
    ],
)
def test_digits(settings, objective, expected, tol):
    pixels, digits = load_digits(return_X_y=True)
    tasks, y = np.arange(len(digits)) % 5, (digits == 8).astype(int)
    rows = np.column_stack([pixels / 16, tasks])
    model = MTMMTSVM(task_column=-1, gamma=0.2, tol=tol, **settings).fit(rows[:900], y[:900])
    dual = DenseDual(model, rows[:900], y[:900])
    assert dual.objective(dual.fitted_alpha()) == pytest.approx(objective, abs=2e-5)
    scores = model.decision_function(rows[900:])
    measures = (gmean, lambda truth, found: np.mean(truth == (found > 0)), roc_auc_score)
    assert_allclose([per_task_scores(y[900:], scores, tasks[900:], each) for each in measures], expected, atol=6e-5)


@pytest.mark.parametrize("name", ["paper", "shared"])
def test_landmine_scores_as_an_earlier_implementation_did(real_data, name):
    frame = pd.read_csv(real_data / "tabular" / "landmine.csv")
    y, tasks = frame.pop("label").to_numpy(), frame.pop("task").factorize()[0]
    train, test = train_test_split(np.arange(len(y)), train_size=0.3, stratify=2 * tasks + y, random_state=0)
    rows = np.column_stack([StandardScaler().fit(frame.iloc[train]).transform(frame), tasks])
    scores = MTMMTSVM(model=name, task_column=-1).fit(rows[train], y[train]).decision_function(rows[test])
    assert per_task_scores(y[test], scores, tasks[test], gmean) == pytest.approx(0.66, abs=0.03)
