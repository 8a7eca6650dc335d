"""From the dual's solution to spheres, and from spheres to scores."""

from typing import NamedTuple

import numpy as np

from adsh_cli.spheres.compiled import Kernel
from adsh_cli.spheres.dual import Dual, quota
from adsh_cli.spheres.kernels import Expansion, project, self_similarity
from adsh_cli.spheres.solver import Solution, require_finite


class Spheres(NamedTuple):
    """Per task: a centre, and the squares of its length, of the inner radius R and of the margin ρ."""

    centres: Expansion
    squared_norms: np.ndarray
    squared_radii: np.ndarray
    squared_margins: np.ndarray

    def scores(self, kernel: Kernel, points: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        """How far beyond the middle of its task's two spheres each point lies. Positive means minority."""
        projections = project(kernel, self.centres, points, tasks)
        distances = np.sqrt(_squared_distances(kernel, points, projections, self.squared_norms[tasks]))
        thresholds = (np.sqrt(self.squared_radii) + np.sqrt(self.squared_radii + self.squared_margins)) / 2
        return distances - thresholds[tasks]


def spheres_of(dual: Dual, solution: Solution, v2: float) -> Spheres:
    """Both radii are order statistics of the training distances, which solves the paper's second problem too."""
    centres = dual.centres(solution.alpha)
    common, own = solution.projections
    # ‖C + f_t‖² = ⟨C, C⟩ + ⟨f_t, 2C + f_t⟩, from the projections that the solver kept up to date.
    norms = centres.common @ common + np.bincount(dual.tasks, centres.own * (2 * common + own))
    distances = _squared_distances(dual.kernel, dual.points, solution.projections, norms[dual.tasks])
    inner = -order_statistics(-distances[: dual.size], dual.majority_tasks, dual.v1)
    outer = order_statistics(distances[dual.size :], dual.tasks[dual.size :], v2)
    return Spheres(centres, norms, inner, np.maximum(outer - inner, 0))


def order_statistics(values: np.ndarray, tasks: np.ndarray, share: float) -> np.ndarray:
    """Per task, the ⌈share·count⌉-th smallest value. Where the next is optimal too, the mean of the two."""
    ordered = values[np.lexsort((values, tasks))]
    counts = np.bincount(tasks)
    starts, wanted = np.cumsum(counts) - counts, quota(share, counts)
    first = np.ceil(wanted).astype(np.int64) - 1
    last = np.minimum(np.floor(wanted).astype(np.int64), counts - 1)
    return (ordered[starts + first] + ordered[starts + last]) / 2


def _squared_distances(kernel: Kernel, points: np.ndarray, projections: np.ndarray, norms: np.ndarray) -> np.ndarray:
    return np.maximum(require_finite(self_similarity(kernel, points) - 2 * projections.sum(axis=0) + norms), 0)
