"""Sums of weighted kernel values, in tiles that fit the processor's cache, so memory stays linear in the rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adsh_cli.spheres.compiled import LINEAR, POLY, RBF, Kernel, add_kernel_sums

KINDS = {"linear": LINEAR, "poly": POLY, "rbf": RBF}
TILE = 256
# With fewer, a plain loop beats the matrix product's fixed cost per value.
BLAS_FROM_FEATURES = 40
_NOTHING = np.empty((0, 0))


class Expansion(NamedTuple):
    """One vector per task in the kernel's space: Σ common·φ(point) over all points + Σ own·φ(point) over the task's."""

    points: np.ndarray
    tasks: np.ndarray
    common: np.ndarray
    own: np.ndarray

    def take(self, chosen: np.ndarray) -> "Expansion":
        return Expansion(*(field[chosen] for field in self))

    def weighted(self) -> np.ndarray:
        return (self.common != 0) | (self.own != 0)


def row_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right)


def paired(kernel: Kernel, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """k(left[i], right[i]) for every i."""
    if kernel.kind == RBF:
        difference = left - right
        return np.exp(-kernel.gamma * row_dots(difference, difference))
    dots = row_dots(left, right)
    return dots if kernel.kind == LINEAR else (kernel.gamma * dots + kernel.coef0) ** kernel.degree


def self_similarity(kernel: Kernel, points: np.ndarray) -> np.ndarray:
    return np.ones(len(points)) if kernel.kind == RBF else paired(kernel, points, points)


def origin(kernel: Kernel, points: np.ndarray) -> np.ndarray:
    """What to subtract before taking dot products. RBF ignores shifts, and an offset would cancel digits away."""
    return points.mean(axis=0) if kernel.kind == RBF else np.zeros(points.shape[1])


def project(kernel: Kernel, vectors: Expansion, points: np.ndarray, tasks: np.ndarray) -> np.ndarray:
    """Inner products of each point with its task's vector, as two rows: the common part and the task's own."""
    vectors = vectors.take(vectors.weighted())
    if not len(vectors.points) or not len(points):
        return np.zeros((2, len(points)))
    if kernel.kind == LINEAR:
        own = np.zeros((max(tasks.max(), vectors.tasks.max()) + 1, points.shape[1]))
        np.add.at(own, vectors.tasks, vectors.own[:, None] * vectors.points)
        return np.stack([points @ (vectors.common @ vectors.points), row_dots(points, own[tasks])])
    shift = origin(kernel, vectors.points)
    sums, unweighted = np.zeros((2, len(points))), np.zeros(len(points))
    columns = list(_tiles(vectors, shift, np.zeros((2, len(vectors.points)))))
    for rows in _tiles(Expansion(points, tasks, unweighted, unweighted), shift, sums):
        for column in columns:
            _add_tile(kernel, rows, column, both_ways=False)
    return sums


def project_own_points(kernel: Kernel, vectors: Expansion) -> np.ndarray:
    """`project` at the expansion's own points. Each kernel value between two weighted points is computed once."""
    if kernel.kind == LINEAR:
        return project(kernel, vectors, vectors.points, vectors.tasks)
    weighted = vectors.weighted()
    support = vectors.take(weighted)
    support_sums = np.zeros((2, len(support.points)))
    tiles = list(_tiles(support, origin(kernel, support.points), support_sums))
    for index, rows in enumerate(tiles):
        for column in tiles[index:]:
            _add_tile(kernel, rows, column, both_ways=column is not rows)
    sums = np.empty((2, len(weighted)))
    sums[:, weighted] = support_sums
    sums[:, ~weighted] = project(kernel, support, vectors.points[~weighted], vectors.tasks[~weighted])
    return sums


def _tiles(vectors: Expansion, shift: np.ndarray, sums: np.ndarray) -> Iterator[tuple]:
    """Runs of points as `add_kernel_sums` unpacks them: plain tuples, which numba is quickest to accept."""
    for start in range(0, len(vectors.points), TILE):
        span = slice(start, start + TILE)
        points = np.ascontiguousarray(vectors.points[span] - shift)
        features = np.ascontiguousarray(points.T) if points.shape[1] < BLAS_FROM_FEATURES else _NOTHING
        per_point = (field[span] for field in (vectors.tasks, vectors.common, vectors.own, *sums))
        yield (points, features, row_dots(points, points), *per_point)


def _add_tile(kernel: Kernel, rows: tuple, columns: tuple, both_ways: bool) -> None:
    dots = _NOTHING if rows[0].shape[1] < BLAS_FROM_FEATURES else rows[0] @ columns[0].T
    add_kernel_sums(kernel, rows, columns, dots, both_ways)
