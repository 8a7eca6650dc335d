"""The models written out with full matrices, as an independent check of the solver."""

import clarabel
import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels


def table(random, counts, features=3):
    """Overlapping classes from (majority, minority) counts per task, shuffled. The last column is the task."""
    tasks = np.repeat(np.arange(len(counts)), np.sum(counts, axis=1))
    y = np.concatenate([np.repeat([0, 1], pair) for pair in counts])
    points = random.normal(size=(len(y), features)) + y[:, None] + 0.3 * tasks[:, None] / len(counts)
    order = random.permutation(len(y))
    return np.column_stack([points, tasks])[order], y[order]


def per_task_scores(y, scores, tasks, score):
    return np.mean([score(y[tasks == task], scores[tasks == task]) for task in np.unique(tasks)])


def gmean(y, scores):
    return np.sqrt(np.mean(scores[y == 1] > 0) * np.mean(scores[y == 0] <= 0))


class DenseDual:
    """The problem that `model`, a fitted MTMMTSVM, was given. Label 1 is the minority and tasks count from 0."""

    def __init__(self, model, X, y):
        self.model, self.points, self.tasks = model, X[:, :-1], X[:, -1].astype(int)
        self.minority = y == 1
        self.major, self.minor = self.tasks[~self.minority], self.tasks[self.minority]
        n, v = np.bincount(self.minor), model.v
        count, w = len(n), v / (1 - v)
        if model.model == "paper":
            m = count / (1 - v) + n.sum() - count
            self.A, self.B = np.eye(count) / (1 - v) - w**2 / m, w * (np.eye(count) + (n - w) / m)
        else:
            mixing = (1 - model.s) * np.eye(count) + model.s / count
            self.A, self.B = mixing / (1 - v), w * mixing
        self.K = self.kernel(self.points, self.points)
        majority_rows = self.K[~self.minority]
        self.Q = self.A[self.major][:, self.major] * majority_rows[:, ~self.minority]
        self.pushes = self.B[:, self.minor] / n[self.minor]
        pushed = (self.pushes[self.major] * majority_rows[:, self.minority]).sum(axis=1)
        self.p = np.diag(self.K)[~self.minority] + 2 * pushed
        self.bounds = 1 / (model.v1 * np.bincount(self.major))[self.major]

    def kernel(self, left, right):
        options = {name: getattr(self.model, name) for name in ("gamma", "degree", "coef0")}
        return pairwise_kernels(left, right, self.model.kernel, filter_params=True, **options)

    def objective(self, alpha):
        return alpha @ self.Q @ alpha - self.p @ alpha

    def fitted_alpha(self):
        """Read back from the stored weights, whose two parts sum to A_tt·α. The rows must be distinct."""
        stored = self.model.to_arrays()
        weights = stored["common_weights"][0] + stored["own_weights"][0]
        keys = zip(stored["point_tasks"], map(tuple, stored["points"]), strict=True)
        weight_of = dict(zip(keys, weights, strict=True))
        rows = zip(self.major, map(tuple, self.points[~self.minority]), strict=True)
        return np.array([weight_of.get(row, 0) for row in rows]) / self.A[0, 0]

    def generic_alpha(self):
        size, count = len(self.p), len(self.A)
        rows = np.vstack([self.major == np.arange(count)[:, None], -np.eye(size), np.eye(size)])
        limits = np.concatenate([np.ones(count), np.zeros(size), self.bounds])
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        cones = [clarabel.ZeroConeT(count), clarabel.NonnegativeConeT(2 * size)]
        quadratic = sparse.csc_matrix(np.triu(2 * self.Q))
        return np.array(
            clarabel.DefaultSolver(quadratic, -self.p, sparse.csc_matrix(rows), limits, cones, settings).solve().x
        )

    def centre_weights(self, alpha):
        weights = np.empty((len(self.A), len(self.points)))
        weights[:, ~self.minority], weights[:, self.minority] = self.A[:, self.major] * alpha, -self.pushes
        return weights

    def squared_distances(self, alpha):
        weights = self.centre_weights(alpha)
        projections = weights @ self.K
        norms = (projections * weights).sum(axis=1)
        return np.diag(self.K) - 2 * projections[self.tasks, np.arange(len(self.tasks))] + norms[self.tasks]

    def assert_kkt(self, slack):
        """α is feasible; points with α > 0 are not inside the inner sphere, and those below the bound not outside."""
        alpha = self.fitted_alpha()
        np.testing.assert_allclose(np.bincount(self.major, alpha), 1, atol=1e-9)
        assert np.all((alpha >= 0) & (alpha <= self.bounds * (1 + 1e-9)))
        beyond = self.squared_distances(alpha)[~self.minority] - self.model.ensemble_.squared_radii[0, self.major]
        assert np.all(beyond[alpha > 1e-12] >= -slack)
        assert np.all(beyond[alpha < self.bounds * (1 - 1e-9)] <= slack)
