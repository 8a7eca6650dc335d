"""Results go to standard output; progress and notices to standard error. Users' text is never read as markup."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich import progress as bars
from rich.console import Console, RenderableType
from rich.table import Table

from adsh_cli.progress import Progress
from adsh_cli.text import printable

PLAIN_LINE_SECONDS = 10.0
UNLIMITED_WIDTH = 100_000

output = Console(markup=False, emoji=False, highlight=False)
messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        print_message(f"{'Warning: ' if warning else ''}{record.getMessage()}", "yellow" if warning else None)


def show_notices() -> None:
    logger = logging.getLogger("adsh_cli")
    logger.handlers = [_NoticeHandler()]
    logger.setLevel(logging.INFO)


class _TextTable(Table):
    def add_row(self, *cells: RenderableType | None, **options: Any) -> None:
        super().add_row(*(printable(cell) if isinstance(cell, str) else cell for cell in cells), **options)


def new_table(*headers: str, text_columns: int = 1) -> Table:
    """A table whose columns after the first `text_columns` hold numbers."""
    table = _TextTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(headers):
        table.add_column(printable(header), justify="left" if position < text_columns else "right")
    return table


def print_table(table: Table) -> None:
    """Print at full width: a narrow window or a pipe must never cut a number."""
    table.width = output.measure(table, options=output.options.update(width=UNLIMITED_WIDTH)).maximum
    output.print(table, crop=False, width=table.width)


def print_line(text: str = "") -> None:
    output.print(_printable_lines(text), soft_wrap=True)


def print_message(text: str, style: str | None = None) -> None:
    messages.print(_printable_lines(text), style=style)


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Bars in a terminal, and an occasional plain line elsewhere."""
    if not sys.stderr.isatty():
        yield _PlainProgress()
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, console=messages, transient=True, redirect_stdout=False) as display:

        def advance(activity: str, done: int, total: int | None) -> None:
            if activity not in tasks:
                tasks[activity] = display.add_task(activity, total=total)
            display.update(tasks[activity], completed=done, total=total)

        yield advance


class _PlainProgress:
    def __init__(self) -> None:
        self._printed_at = time.monotonic()

    def __call__(self, activity: str, done: int, total: int | None) -> None:
        if time.monotonic() - self._printed_at >= PLAIN_LINE_SECONDS:
            self._printed_at = time.monotonic()
            messages.print(f"{activity}: {done:,}" + (f" of {total:,}" if total else ""))
