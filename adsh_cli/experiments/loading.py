"""Finding an experiment file, checking its structure, and expanding its lists into rows and columns."""

import difflib
import itertools
import math
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from adsh_cli.catalog import CRT, find_method
from adsh_cli.errors import BadInput, unknown_name
from adsh_cli.experiments.grid import MOST_JOBS, Column, Experiment, Row
from adsh_cli.experiments.vocabulary import describe, differing_keys, find_metric, find_rule

Entry = dict[str, Any]

TOP_KEYS = {
    "title": str,
    "seeds": (int, list),
    "metric": str,
    "rule": str,
    "settings": dict,
    "rows": list,
    "columns": list,
}
LAYOUT_KEYS = {"label": str, "crt": (bool, dict), "corrected": bool}
MISPLACED = {
    "[settings]": ("method", *LAYOUT_KEYS, *TOP_KEYS),
    "[[rows]]": tuple(TOP_KEYS),
    "[[columns]]": ("method", "crt", "corrected", *TOP_KEYS),
}
TYPE_NAMES = {str: "text", int: "a whole number", list: "a list", dict: "a table", bool: "true or false"}


def _shipped_folder() -> Path:
    in_wheel = Path(__file__).parent / "shipped"
    return in_wheel if in_wheel.is_dir() else Path(__file__).parents[2] / "experiments"


def shipped_experiments() -> list[str]:
    return sorted(path.stem for path in _shipped_folder().glob("*.toml"))


def load_experiment(name_or_path: str | Path) -> Experiment:
    """A shipped experiment by its name, or a TOML file by its path."""
    path = Path(name_or_path)
    if str(name_or_path) in shipped_experiments():
        path = _shipped_folder() / f"{name_or_path}.toml"
    elif not path.is_file():
        if path.suffix == ".toml":
            raise BadInput(f"There is no experiment file {path}. Shipped: {', '.join(shipped_experiments())}.")
        raise BadInput(f"{unknown_name('experiment', str(path), shipped_experiments())} Or give a TOML file's path.")
    try:
        return _experiment(path, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from error
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error


def _experiment(path: Path, content: Entry) -> Experiment:
    for key in content:
        if key not in TOP_KEYS:
            raise BadInput(f"{unknown_name('key', key, TOP_KEYS)} A run's settings go under [settings].")
    _check_types(content, TOP_KEYS)
    settings = content.get("settings", {})
    row_entries, column_entries = content.get("rows", []), content.get("columns") or [{}]
    if not row_entries:
        raise BadInput('It has no rows. Add a [[rows]] table with, for example, method = "adsh".')
    for place, entries in zip(MISPLACED, ([settings], row_entries, column_entries), strict=True):
        for entry in entries:
            _check_entry(place, entry)
    seeds = _seeds(content.get("seeds", 1))
    if (size := len(seeds) * _size(row_entries) * _size(column_entries)) > MOST_JOBS:
        raise BadInput(f"It asks for {size:,} runs, and the limit is {MOST_JOBS:,}. Split it into several files.")
    experiment = Experiment(
        name=path.stem,
        source=path,
        title=content.get("title", path.stem),
        seeds=seeds,
        settings=next(_expand(settings)),
        rows=tuple(row for entry in row_entries for row in _rows(entry)),
        columns=tuple(_columns(column_entries)),
        metric=find_metric(content["metric"]) if "metric" in content else None,
        rule=find_rule(content["rule"]) if "rule" in content else None,
    )
    _check_cells(experiment)
    return experiment


def _check_types(entry: Entry, types: dict[str, Any]) -> None:
    for key, kinds in types.items():
        allowed = kinds if isinstance(kinds, tuple) else (kinds,)
        if key in entry and type(entry[key]) not in allowed:
            hint = f" Write [[{key}]], with double brackets." if key in ("rows", "columns") else ""
            raise BadInput(f"'{key}' must be {' or '.join(TYPE_NAMES[kind] for kind in allowed)}.{hint}")


def _check_entry(place: str, entry: Any) -> None:
    if not isinstance(entry, dict):
        raise BadInput(f"Each of {place} must be a table of settings, not {entry!r}.")
    for key, value in entry.items():
        if key == "seed":
            raise BadInput(f"'seed' cannot be in {place}. List the seeds at the top of the file: seeds = [0, 1, 2].")
        if key in MISPLACED[place]:
            home = "at the top of the file, before any table" if key in TOP_KEYS else "in [[rows]]"
            raise BadInput(f"'{key}' cannot be in {place}. It belongs {home}.")
        if value == []:
            raise BadInput(f"'{key}' in {place} is an empty list. Give it at least one value.")
        if place == "[settings]" and isinstance(value, list) and len(value) > 1:
            raise BadInput(f"'{key}' in [settings] has several values. Move it to [[rows]] or [[columns]].")
    _check_types(entry, LAYOUT_KEYS)


def _seeds(given: int | list[Any]) -> tuple[int, ...]:
    seeds = tuple(range(min(given, MOST_JOBS + 1)) if isinstance(given, int) else given)
    if not seeds or not all(type(seed) is int and seed >= 0 for seed in seeds) or len(set(seeds)) < len(seeds):
        raise BadInput("'seeds' must be a count, such as 3, or a list of different whole numbers, such as [0, 1, 2].")
    return seeds


def _grid_keys(entry: Entry) -> list[str]:
    return [key for key, value in entry.items() if isinstance(value, list) and len(value) > 1]


def _size(entries: list[Entry]) -> int:
    return sum(math.prod(len(entry[key]) for key in _grid_keys(entry)) for entry in entries)


def _expand(entry: Entry) -> Iterator[Entry]:
    """The entry's settings for every combination of its lists. The last list varies fastest."""
    choices = {
        key: value if isinstance(value, list) else [value] for key, value in entry.items() if key not in LAYOUT_KEYS
    }
    for values in itertools.product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


def _missing(key: str, given: Entry, remedy: str) -> BadInput:
    misspelt = difflib.get_close_matches(key, given, n=1, cutoff=0.7)
    return BadInput(
        f"Unknown key '{misspelt[0]}'. Did you mean '{key}'?" if misspelt else f"'{key}' is missing. {remedy}"
    )


def _rows(entry: Entry) -> Iterator[Row]:
    if "method" not in entry:
        raise _missing("method", entry, "Every [[rows]] table needs one.")
    crt = entry.get("crt", False)
    crt_settings = None if crt is False else {} if crt is True else crt
    corrected = entry.get("corrected", False)
    if corrected and crt_settings is not None:
        raise BadInput("A row cannot have both 'crt' and 'corrected': the head that cRT trains is already balanced.")
    for settings in _expand(entry):
        if settings["method"] == CRT:
            raise BadInput('cRT follows another method. Write, for example, method = "supervised" and crt = true.')
        title = find_method(str(settings["method"])).title
        if "label" in entry:
            name, details = entry["label"], describe(settings, _grid_keys(entry))
        else:
            name = title + (" + cRT" if crt_settings is not None else ", prior-corrected" if corrected else "")
            stated = {**settings, **{f"crt.{key}": value for key, value in (crt_settings or {}).items()}}
            details = describe(stated, [key for key in stated if key != "method"])
        yield Row(f"{name} ({details})" if details else name, settings, crt_settings, corrected)


def _columns(entries: list[Entry]) -> Iterator[Column]:
    """A table's last list names its columns, and whatever else differs names their group."""
    differing = differing_keys([settings for entry in entries for settings in _expand(entry)])
    for entry in entries:
        grid = _grid_keys(entry)
        for settings in _expand(entry):
            named = grid if "label" in entry else [key for key in settings if key in differing]
            outer = describe(settings, [key for key in named if key not in grid[-1:]])
            outer = ", ".join(filter(None, (entry.get("label"), outer)))
            yield Column(describe(settings, grid[-1:]), settings, outer) if grid else Column(outer, settings)


def _check_cells(experiment: Experiment) -> None:
    row_names, column_names = [row.label for row in experiment.rows], [column.name for column in experiment.columns]
    for what, names in (("rows", row_names), ("columns", column_names)):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise BadInput(f"Two {what} are both called '{name}'. Remove one, or give it another label.")
    for row, column in experiment.cells():
        if both := sorted(row.settings.keys() & column.settings.keys()):
            raise BadInput(f"'{both[0]}' is set by the row '{row.label}' and by a column. Set it in one of them.")
        request = experiment.request(row, column)
        if not isinstance(request.get("dataset"), str):
            raise _missing("dataset", request, "Name it, in quotes, in [settings] or in every [[columns]] table.")
