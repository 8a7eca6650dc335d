"""The dual that all models share. They differ only in how a task's centre draws on the other tasks.

With a_r = Σ α φ(x) over task r's majority and μ_r the mean of φ over its minority, c_t = Σ_r A_tr a_r − Σ_r B_tr μ_r.
Both matrices are a multiple of the identity plus equal rows, so neither is ever formed.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adsh_cli.spheres.compiled import Kernel
from adsh_cli.spheres.kernels import Expansion


class Coupling(NamedTuple):
    """A_tr = a_common + a_own·δ_tr and B_tr = b_common[r] + b_own·δ_tr."""

    a_common: float
    a_own: float
    b_common: np.ndarray
    b_own: float


def paper_coupling(minority_counts: np.ndarray, v: float) -> Coupling:
    """The stationary point of the Lagrangian in appendix A of Wang, Xu and Liu (2023)."""
    w = v / (1 - v)
    m = float(minority_counts.sum() + len(minority_counts) * w)
    return Coupling(-w * w / m, 1 / (1 - v), w * (minority_counts - w) / m, w)


def shared_coupling(minority_counts: np.ndarray, v: float, s: float) -> Coupling:
    """Each centre is MMTSVM's, moved the share s of the way to the mean over tasks."""
    w, each = v / (1 - v), s / len(minority_counts)
    return Coupling(each / (1 - v), (1 - s) / (1 - v), np.full(len(minority_counts), w * each), w * (1 - s))


def quota(share: float, counts: np.ndarray) -> np.ndarray:
    """share × counts, made whole where only rounding error keeps it from being so."""
    exact = share * counts
    whole = np.rint(exact)
    return np.where((np.abs(exact - whole) < 1e-9) & (whole > 0), whole, exact)


def ranks_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """0 for the smallest value of each group, 1 for the next, and so on."""
    order = np.lexsort((values, groups))
    counts = np.bincount(groups)
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups[order]]
    return ranks


@dataclass(frozen=True)
class Dual:
    """Minimise αᵀQα − pᵀα, where each task's α sum to 1 and lie between 0 and its bound.

    The first `size` points are the majority, one per multiplier, sorted by task. Every task has both classes.
    """

    kernel: Kernel
    coupling: Coupling
    v1: float
    points: np.ndarray
    tasks: np.ndarray
    size: int

    @cached_property
    def majority_tasks(self) -> np.ndarray:
        return self.tasks[: self.size]

    @cached_property
    def quotas(self) -> np.ndarray:
        """Per task, how many multipliers at their bound sum to 1."""
        return quota(self.v1, np.bincount(self.majority_tasks))

    @cached_property
    def bounds(self) -> np.ndarray:
        return 1 / self.quotas

    def centres(self, alpha: np.ndarray) -> Expansion:
        tasks = self.tasks[self.size :]
        shares = -1 / np.bincount(tasks)[tasks]
        common = np.concatenate([self.coupling.a_common * alpha, self.coupling.b_common[tasks] * shares])
        own = np.concatenate([self.coupling.a_own * alpha, self.coupling.b_own * shares])
        return Expansion(self.points, self.tasks, common, own)

    def vertex(self, gradient: np.ndarray) -> np.ndarray:
        """The feasible α that puts all its weight where the gradient is lowest: on the farthest points."""
        tasks = self.majority_tasks
        return self.bounds[tasks] * np.clip(self.quotas[tasks] - ranks_within(tasks, gradient), 0, 1)

    def thinned(self, factor: int, random: np.random.Generator) -> "Dual":
        """The same problem on a sample of the points. Small minorities stay whole, as each point weighs much."""
        minority = np.arange(len(self.tasks)) >= self.size
        wanted = np.ceil(np.bincount(self.majority_tasks) / factor)
        kept = ranks_within(2 * self.tasks + minority, random.random(len(minority))) < wanted[self.tasks]
        return replace(self, points=self.points[kept], tasks=self.tasks[kept], size=int(kept[: self.size].sum()))
