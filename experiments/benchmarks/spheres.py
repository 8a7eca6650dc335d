"""Time the twin-spheres solver beside a balanced SVC and a generic QP solver, and measure its memory.

    python experiments/benchmarks/spheres.py [--quick] [--real landmine.csv]

Times are process CPU seconds on one thread, so that other work on the machine matters little. Compiling is left out.
"""

import argparse
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import clarabel
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from adsh_cli.spheres import MTMMTSVM
from adsh_cli.spheres.dual import paper_coupling
from adsh_cli.spheres.estimators import DEFAULT_V

TASKS, FEATURES, MINORITY_SHARE, CLASS_DISTANCE, TASK_SHIFT = 5, 10, 0.05, 2.0, 0.3
# For the memory, beside the generic solver, and twice beside SVC.
ROWS, QUICK_ROWS = (200_000, 2_000, 5_000, 50_000), (5_000, 500, 1_000, 2_000)
SVC_TARGET, QP_TARGET, MEMORY_TARGET_GB = 1, 50, 2


def gaussians(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping classes: the best possible g-mean is 0.84. The last column is the task."""
    random = np.random.default_rng(0)
    shifts = random.normal(scale=TASK_SHIFT, size=(TASKS, FEATURES))
    tasks, minority = random.integers(TASKS, size=rows), random.random(rows) < MINORITY_SHARE
    points = random.normal(size=(rows, FEATURES)) + shifts[tasks] + minority[:, None] * CLASS_DISTANCE / FEATURES**0.5
    return np.column_stack([scale(points), tasks]), minority


def read_real(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(path, encoding="utf-8")
    labels, tasks = table.pop("label"), table.pop("task")
    return np.column_stack([scale(table), tasks.factorize()[0]]), labels.to_numpy()


def fit_ours(X: np.ndarray, y: np.ndarray) -> MTMMTSVM:
    return MTMMTSVM(task_column=-1).fit(X, y)


def cpu_seconds(job: Callable[[], object]) -> float:
    """The median of up to five runs; a job that takes long runs once."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 5:
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return statistics.median(times)


def verdict(met: bool, target: str, judged: bool) -> str:
    return f"target {target}: {'met' if met else 'MISSED'}" if judged else "no target"


def against_svc(name: str, X: np.ndarray, y: np.ndarray, judged: bool) -> None:
    ours = cpu_seconds(lambda: fit_ours(X, y))
    svc = cpu_seconds(lambda: SVC(class_weight="balanced", gamma="auto").fit(X[:, :-1], y))
    outcome = verdict(svc / ours >= SVC_TARGET, "no slower", judged)
    print(f"{name}, {len(y):,} rows: ours {ours:.3f} s, balanced SVC {svc:.3f} s, {svc / ours:.1f}x; {outcome}")


def against_generic_qp(rows: int, judged: bool) -> None:
    """Our whole fit against Clarabel on the same dual. Building its matrices is not counted."""
    X, y = gaussians(rows)
    model = fit_ours(X, y)
    points, tasks = X[:, :-1], X[:, -1].astype(int)
    major, minor, size = tasks[~y], tasks[y], int((~y).sum())
    coupling = paper_coupling(np.bincount(minor), DEFAULT_V["paper"])
    quadratic = rbf_kernel(points[~y]) * (coupling.a_common + coupling.a_own * (major[:, None] == major))
    pushes = (coupling.b_common[minor] + coupling.b_own * (major[:, None] == minor)) / np.bincount(minor)[minor]
    linear = 1 + 2 * (rbf_kernel(points[~y], points[y]) * pushes).sum(axis=1)

    sums = sparse.csc_array((np.ones(size), (major, np.arange(size))))
    constraints = sparse.vstack([sums, -sparse.eye(size), sparse.eye(size)], format="csc")
    limits = np.concatenate([np.ones(TASKS), np.zeros(size), 1 / (model.v1 * np.bincount(major)[major])])
    cones = [clarabel.ZeroConeT(TASKS), clarabel.NonnegativeConeT(2 * size)]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    problem = (sparse.csc_array(np.triu(2 * quadratic)), -linear, constraints, limits, cones, settings)
    optima: list[float] = []
    generic = cpu_seconds(lambda: optima.append(clarabel.DefaultSolver(*problem).solve().obj_val))
    ours = cpu_seconds(lambda: fit_ours(X, y))

    stored = model.to_arrays()
    weight_of = dict(zip(stored["points"][:, 0], stored["own_weights"][0], strict=True))
    alpha = np.array([weight_of.get(value, 0) for value in points[~y, 0]]) / coupling.a_own
    difference = abs((alpha @ quadratic @ alpha - linear @ alpha) / optima[0] - 1)
    print(
        f"Gaussians, {rows:,} rows: ours {ours:.3f} s, Clarabel {generic:.3f} s, {generic / ours:.0f}x "
        f"(objectives differ by {difference:.0e}); {verdict(generic / ours >= QP_TARGET, f'{QP_TARGET}x', judged)}"
    )


def fit_and_measure(rows: int) -> tuple[float, float]:
    """CPU seconds, and the peak resident gigabytes of this whole process."""
    import resource  # absent on Windows

    X, y = gaussians(rows)
    start = time.process_time()
    with threadpool_limits(1):
        fit_ours(X, y)
    unit = 1 if sys.platform == "darwin" else 1024
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def memory(rows: int, judged: bool) -> None:
    if sys.platform == "win32":
        print("Peak memory is not measured on Windows.")
        return
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        seconds, gigabytes = child.submit(fit_and_measure, rows).result()
    outcome = verdict(gigabytes <= MEMORY_TARGET_GB, f"{MEMORY_TARGET_GB} GB", judged)
    print(f"Gaussians, {rows:,} rows: ours {seconds:.1f} s, peak memory {gigabytes:.2f} GB; {outcome}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="a rehearsal on few rows; judges no target")
    parser.add_argument("--real", type=Path, help="a CSV with the columns label and task, and numeric features")
    arguments = parser.parse_args()
    real = read_real(arguments.real) if arguments.real else None
    memory_rows, qp_rows, *svc_rows = QUICK_ROWS if arguments.quick else ROWS
    judged = not arguments.quick

    print(f"MTMMTSVM at its defaults. CPU seconds on one thread. Gaussians: {TASKS} tasks, {FEATURES} features,")
    print(f"{MINORITY_SHARE:.0%} minority, class means {CLASS_DISTANCE:g} standard deviations apart.", flush=True)
    with threadpool_limits(1):
        fit_ours(*gaussians(1_000))  # compiles, or loads what was compiled
        # First, because on Linux a child's peak starts from its parent's.
        memory(memory_rows, judged)
        against_generic_qp(qp_rows, judged)
        for rows in svc_rows:
            against_svc("Gaussians", *gaussians(rows), judged)
        if real:
            against_svc(arguments.real.stem, *real, judged=False)


if __name__ == "__main__":
    main()
