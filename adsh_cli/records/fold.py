"""The one function that brings run folders into the database."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, delete, func, select
from sqlalchemy.dialects.sqlite import insert

from adsh_cli.records import schema
from adsh_cli.records.database import WAIT_SECONDS, connect, transaction
from adsh_cli.records.description import RunDescription
from adsh_cli.records.evaluation import Evaluation
from adsh_cli.records.folder import DamagedRun, RunFolder, run_folders
from adsh_cli.records.scores import group_scores, matrix_scores, overall_scores, recalls

logger = logging.getLogger(__name__)
runs = schema.runs


def fold(results: Path, folders: Sequence[RunFolder] | None = None, wait_seconds: float = WAIT_SECONDS) -> None:
    """Record what changed in `folders`, or in every run folder. A damaged one is named and passed over."""
    with connect(results, wait_seconds) as connection:
        known = {row.id: row for row in connection.execute(select(runs.c.id, runs.c.status, runs.c.folder_signature))}
        for folder in run_folders(results) if folders is None else folders:
            row = known.get(folder.path.name)
            try:
                if row and row.folder_signature == _signature(folder) and _same_status(row.status, folder):
                    continue
                with transaction(connection):
                    _fold_run(connection, folder)
            except DamagedRun as error:
                logger.warning("%s", error)
            except OSError as error:
                logger.warning("Run folder %s cannot be read: %s.", folder.path, error.strerror)
        for run_id, row in known.items():
            # The rows of lost and damaged folders were passed over.
            if row.status == "running" and not RunFolder.of(results, run_id).is_locked():
                connection.execute(
                    runs.update().where(runs.c.id == run_id, runs.c.status == "running").values(status="stale")
                )


def _signature(folder: RunFolder) -> str:
    files = (folder.description_path, folder.state_path, folder.log_path)
    return " ".join(f"{stat.st_size}@{stat.st_mtime_ns}" for stat in (file.stat() for file in files if file.exists()))


def _same_status(stored: str, folder: RunFolder) -> bool:
    """Running turns into stale without any file changing."""
    return stored not in ("running", "stale") or stored == folder.state().status


def _fold_run(connection: Connection, folder: RunFolder) -> None:
    # In this order, whatever is written meanwhile makes the signature old, never the rows.
    signature = _signature(folder)
    description, state = folder.description(), folder.state()
    if description.id != folder.path.name:
        raise DamagedRun(f"Run folder {folder.path} holds run {description.id}. Rename it to that id, or move it away.")
    if state.status == "finished":
        folder.final_evaluation()
    elif connection.scalar(select(runs.c.status).where(runs.c.id == description.id)) == "finished":
        return  # Its folder was lost and it is being trained again. The finished record stands until this one is.
    evaluations = _new_evaluations(connection, folder, state.started_at)
    row = {
        **description.model_dump(
            include={"id", "cell", "dataset", "method", "seed", "split_seed", "steps", "settings"}
        ),
        **state.model_dump(),
        "parent": description.parent and description.parent.id,
        "description": description.model_dump_json(),
        "folder_signature": signature,
    }
    connection.execute(insert(runs).values(row).on_conflict_do_update(index_elements=["id"], set_=row))
    connection.execute(insert(schema.classes).on_conflict_do_nothing(), list(_class_rows(description)))
    rows = defaultdict(list)
    try:
        for evaluation in evaluations:
            for table, values in _evaluation_rows(description, evaluation):
                rows[table].append({"run_id": description.id, "step": evaluation.step, **values})
    except (IndexError, ValueError, ZeroDivisionError) as error:
        raise folder.damaged(folder.log_path) from error
    for table, table_rows in rows.items():
        connection.execute(insert(table).on_conflict_do_nothing(), table_rows)


def _new_evaluations(connection: Connection, folder: RunFolder, started_at: str) -> list[Evaluation]:
    """Those that are not stored yet. If the stored ones are of another attempt, they are deleted."""
    stored, run_id = schema.evaluations.c, folder.path.name
    count, *last = connection.execute(
        select(func.count(), func.max(stored.step), stored.seconds).where(stored.run_id == run_id, ~stored.corrected)
    ).one()
    if count and connection.scalar(select(runs.c.started_at).where(runs.c.id == run_id)) == started_at:
        from_last_stored = folder.evaluations(skip=count - 1)
        if from_last_stored and [from_last_stored[0].step, from_last_stored[0].seconds] == last:
            return from_last_stored[1:]
    connection.execute(delete(runs).where(runs.c.id == run_id))
    return folder.evaluations()


def _class_rows(description: RunDescription) -> Iterator[dict[str, Any]]:
    for index, name in enumerate(description.classes):
        yield {
            "run_id": description.id,
            "class_index": index,
            "name": name,
            "labeled": description.labeled_counts[index],
            "unlabeled": description.unlabeled_counts[index] if description.unlabeled_counts else None,
        }


def _evaluation_rows(description: RunDescription, evaluation: Evaluation) -> Iterator[tuple[Table, dict[str, Any]]]:
    for corrected, matrix in ((False, evaluation.confusion), (True, evaluation.corrected_confusion)):
        if matrix is None:
            continue
        scores = {**matrix_scores(matrix), "auc": None} if corrected else overall_scores(evaluation)
        progress = {"corrected": corrected, "seconds": evaluation.seconds, "loss": evaluation.loss}
        yield schema.evaluations, {**progress, **scores, **group_scores(matrix, description.labeled_counts)}
        yield schema.confusions, {"corrected": corrected, "matrix": matrix}
        for index, recall in enumerate(recalls(matrix)):
            yield schema.class_accuracy, {"corrected": corrected, "class_index": index, "accuracy": recall}
    for task in evaluation.tasks:
        details = {"task": task.task, "auc": task.auc, "matrix": task.confusion}
        yield schema.task_scores, {**details, **matrix_scores(task.confusion)}
    if pseudo := evaluation.pseudo_labels:
        for index, (kept, checked, correct) in enumerate(zip(pseudo.kept, pseudo.checked, pseudo.correct, strict=True)):
            counts = {"class_index": index, "kept": kept, "checked": checked, "correct": correct}
            threshold = pseudo.thresholds[index] if pseudo.thresholds else None
            precision = correct / checked if checked else None
            yield schema.pseudo_labels, {**counts, "threshold": threshold, "precision": precision}
