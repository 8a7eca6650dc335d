"""From the rows of a CSV file or a worksheet to named columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adsh_cli.data.tables.table import UNNAMED, check_size, header_hint, is_plain_number
from adsh_cli.errors import BadInput

Row = tuple[int, Sequence[str]]
"""A row's number as a user sees it, and its cells."""

HEADER_SEARCH_ROWS = 100
NARROW = 3
BATCH_CELLS = 500_000


def frame_below_header(path: Path, rows: Iterable[Row], *, pad_short_rows: bool) -> pd.DataFrame:
    filled_rows = (row for row in rows if any(map(str.strip, row[1])))
    first_rows = list(islice(filled_rows, HEADER_SEARCH_ROWS))
    if not first_rows:
        raise BadInput(f"{path} is empty. It needs a row of column names and rows of values.")
    position = _header_position(first_rows)
    header = [name.strip() for name in first_rows[position][1]]
    while not header[-1]:
        header.pop()
    header[0] = header[0] or UNNAMED
    body = chain(first_rows[position + 1 :], filled_rows)
    cells = text_frame(path, header, _evened(path, body, header, first_rows[position][0], pad_short_rows))
    return cells.drop(columns=UNNAMED) if header[0] == UNNAMED and cells[UNNAMED].isna().all() else cells


def text_frame(path: Path, names: Sequence[str], rows: Iterable[Row]) -> pd.DataFrame:
    """The named columns of rows that are as long as `names`. Read in batches, since Python's strings are large."""
    named = [position for position, name in enumerate(names) if name]
    check_names(path, [names[position] for position in named])
    numbers: list[int] = []
    batches = []
    rows = iter(rows)
    while batch := list(islice(rows, BATCH_CELLS // len(names) + 1)):
        numbers.extend(number for number, _ in batch)
        check_size(path, len(numbers), len(names))
        cells = pc.utf8_trim_whitespace(pa.array([cell for _, row in batch for cell in row], pa.large_string()))
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
        batches.append([cells[position :: len(names)] for position in named])
    columns = {
        names[position]: pd.arrays.ArrowStringArray(pa.chunked_array(chunks, pa.large_string()))
        for position, *chunks in zip(named, *batches, strict=True)
    }
    return pd.DataFrame(columns, index=pd.Index(numbers, dtype="int64", name="row"))


def check_names(path: Path, names: Sequence[str]) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        remedy = header_hint(names) or " Keep one header row, with a different name for each column."
        raise BadInput(f"{path} has {count} columns named {name!r}.{remedy}")


def _header_position(rows: list[Row]) -> int:
    """The first row with a name for each column in use. Titles, export details and group names have fewer."""
    filled = [{position for position, cell in enumerate(cells) if cell.strip()} for _, cells in rows]
    uses = Counter(position for positions in filled[len(filled) // 2 :] for position in positions)
    in_use = {position for position, count in uses.items() if 4 * count > len(filled)} - {0}
    # One cell alone is a title, unless the table has no more than that.
    fewest = min(2, max(map(len, filled)))
    fitting = [index for index, positions in enumerate(filled) if positions >= in_use and len(positions) >= fewest]
    first = fitting[0] if fitting else 0

    def tops_values(index: int) -> bool:
        """Whether this is a row of words directly above one with numbers."""
        (number, cells), (next_number, next_cells) = rows[index : index + 2]
        return next_number == number + 1 and not _has_number(cells) and _has_number(next_cells)

    # A header that lacks a name does not fit, and the first row of values does.
    if first and tops_values(first - 1) and len(filled[first - 1]) >= max(2, len(filled[first]) / 2):
        return first - 1
    # Above a narrow table, a title with a comma in it fits too. An empty row then sets it off.
    after_gap = next((index for index in fitting[1:5] if rows[index][0] > rows[index - 1][0] + 1), None)
    if after_gap and after_gap + 1 < len(rows) and tops_values(after_gap) and len(filled[after_gap]) <= NARROW:
        return after_gap
    return first


def _has_number(cells: Sequence[str]) -> bool:
    return any(is_plain_number(cell.strip()) for cell in cells)


def _evened(path: Path, rows: Iterable[Row], header: list[str], header_row: int, pad: bool) -> Iterator[Row]:
    """Rows cut or padded to the header's length. No value is ever lost, or shifted to another column."""
    width = len(header)
    nameless = [position for position, name in enumerate(header) if not name]
    for number, cells in rows:
        if len(cells) < width:
            if not pad:
                raise BadInput(
                    f"{path}, row {number}: it starts with {cells[0][:40]!r} and has {len(cells)} of the {width} cells "
                    f"that the header in row {header_row} names. Add the missing separators, or delete the row."
                )
            cells = [*cells, *[""] * (width - len(cells))]
        for position in chain(nameless, range(width, len(cells))):
            if cells[position].strip():
                raise BadInput(
                    f"{path}, row {number}: {cells[position][:40]!r} is in column {position + 1}, which has no name "
                    f"in the header in row {header_row}. Name that column, or put quotes round a cell that holds "
                    "the separator."
                )
        yield number, cells[:width]
