"""Removing runs, and pruning checkpoints while keeping records."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout
from sqlalchemy import delete

from adsh_cli.errors import BadInput
from adsh_cli.records import schema
from adsh_cli.records.database import connect, transaction
from adsh_cli.records.folder import DamagedRun, RunFolder, run_folders
from adsh_cli.records.recorder import LOCK_WAIT_SECONDS


def folder_bytes(folder: RunFolder) -> int:
    return sum(file.stat().st_size for file in folder.path.glob("*"))


def remove_run(results: Path, run_id: str) -> None:
    """Delete a run's folder and its rows. Runs that it is the parent of keep their own."""
    folder = RunFolder.of(results, run_id)
    with connect(results) as connection, transaction(connection):
        connection.execute(delete(schema.runs).where(schema.runs.c.id == run_id))
        if folder.path.exists():
            with _idle(folder):
                # The state goes after the log: a folder that is half removed then shows as damaged, or not at all.
                for file in (folder.checkpoint_path, folder.log_path, folder.state_path):
                    file.unlink(missing_ok=True)
            shutil.rmtree(folder.path)


def prunable(results: Path) -> list[RunFolder]:
    """Finished runs that still have a checkpoint. The others need theirs to resume."""

    def is_finished(folder: RunFolder) -> bool:
        try:
            return folder.is_finished()
        except DamagedRun:
            return False

    return [folder for folder in run_folders(results) if folder.checkpoint_path.exists() and is_finished(folder)]


def prune(folder: RunFolder) -> None:
    with _idle(folder):
        folder.checkpoint_path.unlink(missing_ok=True)


@contextmanager
def _idle(folder: RunFolder) -> Iterator[None]:
    try:
        held = folder.lock(LOCK_WAIT_SECONDS).acquire()
    except Timeout as error:
        raise BadInput(f"Run {folder.path.name} is running. Stop it first.") from error
    with held:
        yield
