"""Reading runs back from the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, select

from adsh_cli.errors import BadInput
from adsh_cli.records import schema
from adsh_cli.records.database import connect, database_path, transaction
from adsh_cli.records.description import RunDescription
from adsh_cli.records.evaluation import Evaluation, PseudoLabels, TaskResult
from adsh_cli.records.fold import fold
from adsh_cli.records.folder import RunState


@dataclass(frozen=True)
class StoredRun:
    description: RunDescription
    state: RunState


def has_records(results: Path) -> bool:
    return database_path(results).exists() or (results / "runs").is_dir()


@contextmanager
def reading(results: Path) -> Iterator[Connection]:
    """Fold the run folders in, then give one consistent view of the database. Writers wait meanwhile: be brief."""
    if not has_records(results):
        raise BadInput(f"There are no runs in {results}. Train one, or name another folder with --results.")
    fold(results)
    with connect(results) as connection, transaction(connection, write=False):
        yield connection


def stored_runs(connection: Connection) -> list[StoredRun]:
    """Every run, the oldest first."""
    runs = schema.runs.c
    query = select(runs.description, *(runs[name] for name in RunState.model_fields)).order_by(runs.started_at, runs.id)
    return [
        StoredRun(RunDescription.model_validate_json(row["description"]), RunState.model_validate(dict(row)))
        for row in connection.execute(query).mappings()
    ]


def last_evaluation(connection: Connection, run_id: str) -> Evaluation | None:
    evaluations = schema.evaluations.c
    last = connection.execute(
        select(evaluations.step, evaluations.seconds, evaluations.loss)
        .where(evaluations.run_id == run_id, ~evaluations.corrected)
        .order_by(evaluations.step.desc())
        .limit(1)
    ).first()
    if last is None:
        return None
    confusions, tasks, pseudo = (
        connection.execute(select(table).where(table.c.run_id == run_id, table.c.step == last.step)).all()
        for table in (schema.confusions, schema.task_scores, schema.pseudo_labels)
    )
    matrices = {row.corrected: row.matrix for row in confusions}
    pseudo_labels = PseudoLabels(
        thresholds=[row.threshold for row in pseudo if row.threshold is not None] or None,
        kept=[row.kept for row in pseudo],
        checked=[row.checked for row in pseudo],
        correct=[row.correct for row in pseudo],
    )
    return Evaluation(
        step=last.step,
        seconds=last.seconds,
        loss=last.loss,
        confusion=matrices[False],
        corrected_confusion=matrices.get(True),
        tasks=[TaskResult(task=row.task, confusion=row.matrix, auc=row.auc) for row in tasks],
        pseudo_labels=pseudo_labels if pseudo else None,
    )
