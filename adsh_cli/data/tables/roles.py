"""Deciding what each column of a training table is for."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from adsh_cli.data.tables.numbers import holds_numbers
from adsh_cli.data.tables.schema import ONLY_TASK, Schema, category_text, loose_spelling, required_text
from adsh_cli.data.tables.table import UNNAMED, Table, header_hint, listing
from adsh_cli.errors import BadInput

logger = logging.getLogger(__name__)

MAX_CLASSES = 200
MAX_TASKS = 2_000
FEW_VALUES = 10
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*)|.*[a-z]I[dD]")
_KEY_NAME = re.compile(rf"{_ID_NAME.pattern}|(?i:index|idx|row|unnamed: 0)")
IDS = "ids or free text"
REPEATED_IDS = "repeated ids"


def infer_schema(
    table: Table,
    label: str | None,
    task: str | None,
    group: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
) -> Schema:
    label = _label_column(table, label)
    task = task or table.task
    task = task and table.require(task, "--task")
    group = group and table.require(group, "--group")
    ignored, forced = _named(table, ignore, "--ignore"), _named(table, categorical, "--categorical")
    roles = [column for column in (label, task, group) if column]
    for column in roles:
        if roles.count(column) > 1 or (column in ignored and column != group):
            raise BadInput(
                f"Column {column!r} is given two roles. Name it in one of --label, --task, --group, --ignore."
            )
    if label in table.sibling_labels and (others := set(table.sibling_labels) - {*roles, *ignored}):
        logger.warning(
            "%s may be labels too, and are used as features. --ignore leaves them out.", listing(sorted(others))
        )

    numeric, categories, left_out = [], {}, {}
    for column in table.cells.columns:
        if column in roles or column in ignored:
            continue
        as_numbers = column not in forced and column not in table.categorical and holds_numbers(table, column)
        if column not in forced and (reason := _reason_to_leave_out(table, column, as_numbers)):
            left_out[column] = reason
        elif as_numbers:
            numeric.append(column)
        else:
            categories[column] = _distinct(category_text(table, column), column)
    if not numeric and not categories:
        reasons = "".join(f" {column!r} holds {reason}." for column, reason in left_out.items())
        raise BadInput(f"{table.path} has no column left to use as a feature.{reasons} Add one, or ignore fewer.")
    if not group and (repeated := [column for column, reason in left_out.items() if reason == REPEATED_IDS]):
        logger.warning(
            "Ids repeat in %s. If such rows belong together, name the column with --group, or the scores will flatter.",
            listing(repeated),
        )
    ids = [column for column, reason in left_out.items() if reason == IDS]
    ids = [column for column in (*ids, *sorted(ignored)) if _KEY_NAME.fullmatch(column)] + ids
    return Schema(
        label=label,
        classes=_names(table, label, "label", MAX_CLASSES),
        task=task,
        tasks=_names(table, task, "task", MAX_TASKS) if task else [ONLY_TASK],
        group=group,
        numeric=numeric,
        categories=categories,
        item=next((column for column in ids if _is_key(table.cells[column])), None),
        left_out=left_out,
    )


def _label_column(table: Table, label: str | None) -> str:
    if label := label or table.label:
        return table.require(label, "--label")
    if table.sibling_labels:
        raise BadInput(
            f"{table.path} seems to have several label columns: {listing(table.sibling_labels)}. "
            "Name one with --label, and any other labels with --ignore."
        )
    names = table.cells.columns
    raise BadInput(
        f"Name the column of labels with --label. {table.path} has {listing(names, 30)}.{header_hint(names)}"
    )


def _named(table: Table, names: Iterable[str], flag: str) -> set[str]:
    """Each name is a column, or several with commas between them."""
    parts = (part for name in names for part in ([name] if table.find(name) else name.split(",")))
    return {table.require(part, flag) for part in parts}


def _reason_to_leave_out(table: Table, column: str, as_numbers: bool) -> str | None:
    cells = table.cells[column].dropna()
    if column == UNNAMED or column in table.ignored:
        return "row names" if column == UNNAMED else "no input according to the file"
    if cells.empty:
        return "no values"
    # Tables are often sorted by class, and a row's number or id then gives its label away.
    if as_numbers and _counts_rows(cells):
        return IDS
    if as_numbers and not (_KEY_NAME.fullmatch(column) and table.text(column).str.isdigit().all()):
        return None
    distinct = cells.nunique()
    if _ID_NAME.fullmatch(column) and FEW_VALUES < distinct < len(cells):
        return REPEATED_IDS
    if as_numbers:
        return IDS if distinct == len(cells) else None
    return IDS if distinct > FEW_VALUES and 2 * distinct > len(cells) else None


def _counts_rows(cells: pd.Series) -> bool:
    """Whether the cells are 1, 2, 3 and so on, or the same from 0."""
    if len(cells) <= FEW_VALUES or str(cells.iloc[0]).removesuffix(".0") not in ("0", "1"):
        return False
    return cells.is_unique and bool((np.diff(pd.to_numeric(cells, errors="coerce").astype(float)) == 1).all())


def _is_key(cells: pd.Series) -> bool:
    return cells.is_unique and not cells.hasnans


def _names(table: Table, column: str, what: str, limit: int) -> list[str]:
    text = required_text(table, column, what)
    if (count := text.nunique()) > limit:
        raise BadInput(
            f"Column {column!r} of {table.path} has {count:,} different values, and at most {limit:,} can be {what}s. "
            f"Is it the right column for --{what}?"
        )
    return _distinct(text, column)


def _distinct(text: pd.Series, column: str) -> list[str]:
    """A column's values as typed, with 2 before 10."""
    values = sorted(text.dropna().unique(), key=lambda value: (len(value) if value.isdigit() else float("inf"), value))
    spellings = defaultdict(list)
    for value in values:
        spellings[loose_spelling(value).rstrip(".")].append(value)
    if alike := next((same for same in spellings.values() if len(same) > 1), None):
        logger.warning(
            "Column %r has %s, which stay apart. If they mean the same, spell them alike.", column, listing(alike)
        )
    return values
