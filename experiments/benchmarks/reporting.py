"""Times the whole `adsh report` command over a database of 2,000 full-length runs with made-up scores.

python experiments/benchmarks/reporting.py [--quick]
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sqlalchemy import text

from adsh_cli.catalog import METHODS
from adsh_cli.records.database import connect, transaction
from adsh_cli.records.description import RunDescription
from adsh_cli.records.evaluation import Evaluation
from adsh_cli.records.fold import fold
from adsh_cli.records.folder import RunFolder, RunState

TARGET_SECONDS = 5
STEPS, EVALUATIONS, CLASSES, SEEDS = 262_144, 512, 10, 5
TABLES = (
    "",
    "--format latex",
    "--format csv --rule best --corrected",
    "cifar10-matched --format markdown --published --against fixmatch",
)
PAGE = "cifar10-matched --format html"
EARLIER_STEPS = f"""
    WITH RECURSIVE earlier(step) AS (
        SELECT {STEPS // EVALUATIONS} UNION ALL
        SELECT step + {STEPS // EVALUATIONS} FROM earlier WHERE step + {STEPS // EVALUATIONS} < {STEPS})"""
FILL_EVALUATIONS = f"""{EARLIER_STEPS}
    INSERT INTO evaluations
    SELECT run_id, corrected, earlier.step, earlier.step / 250.0, loss, accuracy - abs(random() % 100) / 1e4,
           balanced_accuracy, gmean, auc, head, middle, tail
    FROM evaluations CROSS JOIN earlier"""
# Only figures read these, and only for the experiment's runs.
FILL_PSEUDO_LABELS = f"""{EARLIER_STEPS}
    INSERT INTO pseudo_labels (run_id, step, class_index, kept, checked, correct, threshold, precision)
    SELECT id, earlier.step, class_index, 100, 100, 90 - class_index, 0.95, 0.9 - class_index / 100.0
    FROM runs CROSS JOIN earlier JOIN classes ON run_id = id
    WHERE method IN ('fixmatch', 'darp', 'crest', 'adsh') AND
      json_extract(settings, '$.gamma_l') = json_extract(settings, '$.gamma_u')"""


def descriptions() -> Iterator[RunDescription]:
    methods = [name for name, entry in METHODS.items() if entry.kind == "image"]
    grid = itertools.product(((1500, 3000), (500, 4000)), (50.0, 100.0, 150.0), (1.0, 50.0, 100.0, 150.0), methods)
    for cell, ((n1, m1), gamma_l, gamma_u, method) in enumerate(grid):
        split = {"n1": n1, "m1": m1, "gamma_l": gamma_l, "gamma_u": gamma_u}
        others = {f"setting_{index}": 0.5 for index in range(30)}
        for seed in range(SEEDS):
            yield RunDescription(
                id=f"{cell:011x}{seed}",
                cell=f"{cell:012x}",
                kind="image",
                dataset="cifar10",
                fingerprint="0" * 16,
                method=method,
                revision=1,
                seed=seed,
                split_seed=0,
                steps=STEPS,
                settings={**split, **others, "recipe": "paper", "steps": STEPS, "seed": seed, "split_seed": 0},
                overrides=split,
                classes=[f"class {index}" for index in range(CLASSES)],
                labeled_counts=list(range(CLASSES, 0, -1)),
            )


def fill(results: Path, count: int, with_figures: bool) -> None:
    """Each run folder logs its final evaluation, and SQL adds the earlier ones: folding them would take minutes."""
    random = np.random.default_rng(0)
    state = RunState(status="finished", step=STEPS, started_at="2026-01-01", updated_at="2026-01-01")
    for description in itertools.islice(descriptions(), count):
        folder = RunFolder.of(results, description.id)
        folder.path.mkdir(parents=True)
        matrix = (random.integers(0, 50, (CLASSES, CLASSES)) + 750 * np.eye(CLASSES, dtype=int)).tolist()
        final = Evaluation(step=STEPS, seconds=STEPS / 250, loss=0.1, confusion=matrix, corrected_confusion=matrix)
        files = {folder.description_path: description, folder.log_path: final, folder.state_path: state}
        for path, record in files.items():
            path.write_text(record.model_dump_json() + "\n", encoding="utf-8")
    fold(results)
    with connect(results) as connection, transaction(connection):
        for statement in (FILL_EVALUATIONS, FILL_PSEUDO_LABELS) if with_figures else (FILL_EVALUATIONS,):
            connection.execute(text(statement))


def measure(results: Path, arguments: str) -> tuple[float, float]:
    """Seconds on the clock and on the CPU. Windows does not report the second."""
    command = [sys.executable, "-m", "adsh_cli", "report", "--results", str(results), *arguments.split()]
    started, before = time.perf_counter(), os.times()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    on_cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - started, on_cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="100 runs and no HTML page, to see that this works")
    quick = parser.parse_args().quick
    count = 100 if quick else 2000
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), count, with_figures=not quick)
        print(f"{count:,} runs of {EVALUATIONS} evaluations. The target, for 2,000 runs, is {TARGET_SECONDS} s.")
        print(" clock     CPU  command")
        for arguments in TABLES if quick else (*TABLES, PAGE):
            on_clock, on_cpu = measure(Path(folder), arguments)
            print(f"{on_clock:4.1f} s  {on_cpu:4.1f} s  adsh report {arguments}", flush=True)


if __name__ == "__main__":
    main()
