"""Writes that a crash or a full disk cannot leave half done."""

import os
from pathlib import Path


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` whole, or leave it as it was."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from error


def remove_partial_writes(folder: Path) -> None:
    """Drop what killed writers left. The caller must be the folder's only writer."""
    for draft in folder.glob(".*.partial"):
        draft.unlink()
