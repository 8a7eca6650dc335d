"""Which software and machine made a run."""

import functools
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

PACKAGES = ("adsh", "torch", "numpy", "scikit-learn")


@functools.cache
def provenance() -> dict[str, Any]:
    return {
        "versions": {"python": platform.python_version(), **{name: metadata.version(name) for name in PACKAGES}},
        "commit": _source_commit(),
        "system": f"{platform.system()} {platform.machine()}",
    }


def _source_commit() -> str | None:
    """The commit of adsh itself, when it runs from a clone."""
    clone = Path(__file__).parents[2]
    if not (clone / ".git").exists():
        return None
    command = ["git", "--no-optional-locks", "-C", str(clone), "describe", "--always", "--dirty", "--abbrev=12"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
