"""Preparing a data set from any source, and opening one by name."""

from pathlib import Path

from filelock import FileLock

from adsh_cli.data.built_in.catalog import CATALOG
from adsh_cli.data.store import Prepared, open_named, prepared_names
from adsh_cli.errors import unknown_name
from adsh_cli.progress import Progress, no_progress

BUILT_IN = tuple(CATALOG)


def open_dataset(name: str, data_dir: Path, progress: Progress = no_progress) -> Prepared:
    """A prepared data set. A built-in one that is missing is prepared first, once, however many processes ask."""
    if prepared := open_named(data_dir, name):
        return prepared
    if name not in BUILT_IN:
        raise unknown_name("data set", name, {*BUILT_IN, *prepared_names(data_dir)})
    data_dir.mkdir(parents=True, exist_ok=True)
    with FileLock(data_dir / f"{name}.lock"):
        return open_named(data_dir, name) or prepare_data(name, data_dir, progress=progress)


def prepare_data(
    name: str, data_dir: Path, source: Path | None = None, *, progress: Progress = no_progress
) -> Prepared:
    from adsh_cli.data.built_in.build import prepare_built_in

    return prepare_built_in(name, data_dir, source, progress)
