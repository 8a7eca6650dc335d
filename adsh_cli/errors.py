"""Errors whose message alone tells a user the cause and the remedy."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class AdshError(Exception):
    """A failure that is not the user's doing. Commands print it and exit with status 1."""


class BadInput(AdshError, ValueError):
    """Something the user gave cannot be used. Commands print it and exit with status 2."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> BadInput:
    choices = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0.4)
    suggestion = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listing = f" Choose from: {', '.join(choices)}." if 0 < len(choices) <= 60 else ""
    return BadInput(f"Unknown {what} '{name}'.{suggestion}{listing}")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BadInput(
            f'This needs {module}, which is optional. In your clone of adsh, run: pip install ".[{extra}]"'
        ) from error
