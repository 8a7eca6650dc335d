"""The decomposition method: a warm start, then rounds of SMO on the multipliers that can still move.

A round shrinks the problem to the points near their task's inner sphere, solves that with cached kernel rows, and
brings every other point up to date from the net change alone. The test for stopping always sees all points.
"""

from typing import NamedTuple

import numpy as np

from adsh_cli.errors import BadInput
from adsh_cli.spheres.compiled import RowCache, Subproblem, run_smo
from adsh_cli.spheres.dual import Dual
from adsh_cli.spheres.kernels import Expansion, origin, paired, project, project_own_points, row_dots, self_similarity

COLD_START_BELOW = 400
THINNING = 8
GAP_LEFT_BY_A_ROUND = 0.1
PAD = 0.25


class Solution(NamedTuple):
    alpha: np.ndarray
    projections: np.ndarray  # of every point on its task's centre, as `project` gives them
    steps: int
    converged: bool


def solve(dual: Dual, tol: float, max_steps: int | None = None, cache_megabytes: float = 200) -> Solution:
    """Stop when no task's KKT gap exceeds `tol` times the majority's spread in the kernel's space."""
    random = np.random.default_rng(0)
    budget = max(10_000_000, 100 * dual.size) if max_steps is None else max_steps
    diagonal = self_similarity(dual.kernel, dual.points[: dual.size])
    alpha = dual.vertex(_guess_gradient(dual, diagonal, tol, cache_megabytes, random))
    projections = require_finite(project_own_points(dual.kernel, dual.centres(alpha)))
    # Below this floor the gradient is rounding error, and no number of steps would close the gap.
    floor = 1e-14 * max(np.abs(projections).max(), dual.coupling.a_own * np.abs(diagonal).max())
    tolerance = max(tol * _spread(dual, diagonal, random), floor, 1e-150)

    steps = 0
    while True:
        gradient = 2 * projections[:, : dual.size].sum(axis=0) - diagonal
        low, high = _gradient_band(dual, alpha, gradient)
        gap = (high - low).max()
        if gap <= tolerance or steps >= budget:
            return Solution(alpha, projections, steps, bool(gap <= tolerance))

        tasks = dual.majority_tasks
        active = np.flatnonzero((gradient >= low[tasks] - PAD * gap) & (gradient <= high[tasks] + PAD * gap))
        moved = alpha[active]
        target = max(tolerance / 2, GAP_LEFT_BY_A_ROUND * gap)
        # Bounded, so that a long fit comes back to Python, where Ctrl-C is heard.
        allowed = min(budget - steps, 1000 + 10 * len(active))
        cache = _empty_cache(len(active), cache_megabytes)
        steps += run_smo(_shrink(dual, diagonal, active), cache, moved, gradient[active], target, allowed)
        del cache

        change = moved - alpha[active]
        alpha[active] = moved
        weights = (dual.coupling.a_common * change, dual.coupling.a_own * change)
        shift = Expansion(dual.points[active], tasks[active], *weights)
        projections += require_finite(project(dual.kernel, shift, dual.points, dual.tasks))


def require_finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise BadInput("The kernel overflows on these features. Standardise them, or lower gamma or the degree.")
    return values


def _guess_gradient(
    dual: Dual, diagonal: np.ndarray, tol: float, cache_megabytes: float, random: np.random.Generator
) -> np.ndarray:
    """The gradient at the centres of a sample. It tells most multipliers which bound they will end at."""
    if dual.size >= COLD_START_BELOW:
        sample = dual.thinned(THINNING, random)
        if sample.size <= dual.size / 2:
            rough = solve(sample, max(tol, 1e-3), 10 * sample.size, cache_megabytes)
            guess = project(dual.kernel, sample.centres(rough.alpha), dual.points[: dual.size], dual.majority_tasks)
            return 2 * guess.sum(axis=0) - diagonal
    return random.random(dual.size)


def _spread(dual: Dual, diagonal: np.ndarray, random: np.random.Generator) -> float:
    """The size of typical differences in the gradient: half the median squared distance of random pairs, times A."""
    left, right = random.integers(dual.size, size=(2, 256))
    halves = (diagonal[left] + diagonal[right]) / 2 - paired(dual.kernel, dual.points[left], dual.points[right])
    apart = halves[halves > 0]
    return (dual.coupling.a_own + max(dual.coupling.a_common, 0)) * float(np.median(apart)) if len(apart) else 0.0


def _gradient_band(dual: Dual, alpha: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per task, the lowest gradient among multipliers that can grow, and the highest among those that can shrink."""
    starts = np.searchsorted(dual.majority_tasks, np.arange(len(dual.bounds)))
    low = np.minimum.reduceat(np.where(alpha < dual.bounds[dual.majority_tasks], gradient, np.inf), starts)
    high = np.maximum.reduceat(np.where(alpha > 0, gradient, -np.inf), starts)
    return low, high


def _shrink(dual: Dual, diagonal: np.ndarray, active: np.ndarray) -> Subproblem:
    points = dual.points[active]
    points -= origin(dual.kernel, points)
    starts = np.searchsorted(dual.tasks[active], np.arange(len(dual.bounds) + 1))
    return Subproblem(
        dual.kernel,
        np.ascontiguousarray(points.T),
        row_dots(points, points),
        diagonal[active],
        starts,
        dual.bounds,
        dual.coupling.a_common,
        dual.coupling.a_own,
    )


def _empty_cache(size: int, megabytes: float) -> RowCache:
    slots = max(2, int(min(size, megabytes * 2**20 / (8 * size))))  # a step needs two rows at once
    return RowCache(np.empty((slots, size)), np.full(size, -1), np.full(slots, -1), np.full(slots, -1))
