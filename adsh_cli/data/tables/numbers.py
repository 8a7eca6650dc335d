"""Numbers as people write them: decimal commas, grouped thousands, and words for a missing value."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adsh_cli.data.tables.table import TEXT, Table
from adsh_cli.errors import BadInput

LARGEST = 1e100  # Beyond this, a variance can overflow.
_MISSING = pa.array(["?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "<null>", "none", "\\n"])
# Amounts such as $5, 12% and 3 kg count, so that they get a message instead of becoming categories.
_LIKE_NUMBER = r"^[-+(]?[$€£¥]? ?[-+]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?[-)]?( ?[%$€£¥]| [a-zA-Zμ°/]{1,4})?$"


def _pattern(decimal: str, grouping: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping} ']\d{{3}})+)"
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
"""A whole cell, by its decimal mark."""


def holds_numbers(table: Table, column: str) -> bool:
    """Whether half of a column's cells, or most of its different values, are numbers. The rest are then stray words."""
    if table.cells[column].dtype != TEXT:
        return True
    cells = _tidy(table, column).drop_null()
    if _plain_numbers(cells) is not None:
        return True
    counts = pc.value_counts(cells)
    numeric = _matches(counts.field("values"), _LIKE_NUMBER)
    return bool(2 * counts.field("counts").to_numpy()[numeric].sum() >= len(cells) or numeric.mean() > 0.5)


def parse_numbers(table: Table, columns: Sequence[str], remedy: str) -> np.ndarray:
    """The columns as floats, with NaN for a missing value. `remedy` ends the message about a stray word."""
    numbers = np.empty((len(table.cells), len(columns)))
    texts = {column: _tidy(table, column) for column in columns if table.cells[column].dtype == TEXT}
    plain = table.separator != ";" and not any(
        pc.any(pc.match_substring(cells, ",")).as_py() for cells in texts.values()
    )
    marks: dict[str, set[str]] = {}
    for position, column in enumerate(columns):
        if column not in texts:
            numbers[:, position] = table.cells[column]
        elif plain and (values := _plain_numbers(texts[column])) is not None:
            numbers[:, position] = values
        else:
            marks[column] = _possible_marks(table, column, texts[column], remedy)
    proven = {mark for possible in marks.values() if len(possible) == 1 for mark in possible}
    for position, column in enumerate(columns):
        if column in marks:
            mark = _decimal_mark(table, column, texts[column], marks[column], proven)
            digits = pc.replace_substring_regex(texts[column], rf"[^-+\deE{mark}]", "")
            numbers[:, position] = _plain_numbers(pc.replace_substring(digits, ",", "."))
    for row, position in np.argwhere(np.abs(numbers) > LARGEST)[:1]:
        raise BadInput(f"{_cell(table, columns[position], row)}, which is infinite or too large. Correct or empty it.")
    return numbers


def _tidy(table: Table, column: str) -> pa.Array:
    cells = pa.chunked_array(pa.array(table.cells[column])).combine_chunks()
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        # Full-width digits, no-break spaces, and typographic signs.
        cells = pc.replace_substring(pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-"), "’", "'")
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), _MISSING), None, cells)


def _plain_numbers(cells: pa.Array) -> np.ndarray | None:
    try:
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _matches(cells: pa.Array, pattern: str, missing: bool = False) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(missing).to_numpy(zero_copy_only=False)


def _possible_marks(table: Table, column: str, cells: pa.Array, remedy: str) -> set[str]:
    fits = {mark: _matches(cells, pattern, missing=True) for mark, pattern in _PATTERNS.items()}
    if possible := {mark for mark, fit in fits.items() if fit.all()}:
        return possible
    for row in np.flatnonzero(~fits["."] & ~fits[","])[:1]:
        raise BadInput(f"{_cell(table, column, row)}, which is not a plain number. {remedy}")
    row = max(fits.values(), key=np.sum).argmin()
    raise BadInput(f"{_cell(table, column, row)}, and other rows use another decimal mark. Use the same one in all.")


def _decimal_mark(table: Table, column: str, cells: pa.Array, possible: set[str], proven: set[str]) -> str:
    """1,234 and 1.234 can each be read in two ways. The file's other numbers usually tell which."""
    if len(possible) == 1:
        return next(iter(possible))
    points, commas = _matches(cells, r"\."), _matches(cells, ",")
    if not commas.any() and (table.points_are_decimal or not points.any()):
        return "."
    if len(proven) == 1 and not table.points_are_decimal:
        return next(iter(proven))
    if not commas.any() and (table.separator != ";" or points.sum() == len(cells) - cells.null_count):
        return "."
    if not points.any() and table.separator == ";" and not proven:
        return ","
    raise BadInput(
        f"{_cell(table, column, (points | commas).argmax())}, where the mark may set off decimals or thousands. "
        "Save the numbers without thousands separators, and with a point for decimals."
    )


def _cell(table: Table, column: str, position: int | np.integer) -> str:
    value = table.cells[column].iloc[int(position)]
    return f"{table.where(table.cells.index[int(position)])}: the numeric column {column!r} has {str(value)[:60]!r}"
