"""The paper's figures. They are kept by their settings, so none can stand beside a run that was set otherwise."""

import functools
import tomllib
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

from adsh_cli.experiments.vocabulary import differing_keys
from adsh_cli.reports.matching import fits
from adsh_cli.reports.model import Cell, Published
from adsh_cli.settings import expand_shorthands

# The paper's test sets are balanced, so these two are the same there.
PUBLISHED_METRICS = ("accuracy", "balanced_accuracy")


class _Entry(NamedTuple):
    request: dict[str, Any]
    crt: dict[str, Any] | None
    figure: Published


@functools.cache
def _entries() -> list[_Entry]:
    content = tomllib.loads((resources.files("adsh_cli.reports") / "published.toml").read_text(encoding="utf-8"))
    entries = []
    for table in content["tables"]:
        for row, figures in table["rows"].items():
            method, _, crt = row.partition("+")
            for column, (mean, std) in zip(table["columns"], figures, strict=True):
                request = expand_shorthands({**column, "method": method, "recipe": content["recipe"]})
                figure = Published(mean, std, content["source"], request.pop("caveat", None))
                entries.append(_Entry(request, {} if crt else None, figure))
    return entries


def published_figure(cell: Cell, request: Mapping[str, Any] | None) -> Published | None:
    """The figure for a cell's runs or, while it has none, for what an experiment asks there."""
    if cell.row.corrected:
        return None
    for entry in _entries():
        if cell.runs and fits(cell.description, entry.request, entry.crt):
            return entry.figure
        asked = not cell.runs and request and cell.row.crt == entry.crt
        if asked and set(differing_keys([request or {}, entry.request])) <= {"split_seed"}:
            return entry.figure
    return None
