"""Storing a table as a data set. Nothing is scaled or imputed here: that is learnt from a run's training rows."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from adsh_cli.data.store import Prepared, drafting
from adsh_cli.data.tables.reading import load_table
from adsh_cli.data.tables.roles import infer_schema
from adsh_cli.data.tables.schema import Rows, Schema, required_text
from adsh_cli.data.tables.table import Table, listing
from adsh_cli.errors import BadInput

logger = logging.getLogger(__name__)


def prepare_table(
    name: str,
    source: Path,
    data_dir: Path,
    *,
    label: str | None = None,
    task: str | None = None,
    group: str | None = None,
    test: Path | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
) -> Prepared:
    """Without a `test` file, each run holds out rows of `source` by its own seed."""
    table = load_table(source, [label] if label else [])
    schema = infer_schema(table, label, task, group, ignore, categorical)
    rows = schema.rows(table, remedy="Correct or empty that cell, or name the column with --categorical or --ignore.")
    _check_classes(table, schema, rows)
    if schema.group:
        groups, _ = pd.factorize(required_text(table, schema.group, "group"))
        rows = replace(rows, groups=groups.astype(np.int32))
    parts = {"train": rows}
    if test is not None:
        test_table = load_table(test, schema.features)
        parts["test"] = schema.rows(test_table)
        _check_groups_apart(table, test_table, schema)
        _point_out_copies(table, test_table, rows, parts["test"])
    with drafting(data_dir) as draft:
        for part, part_rows in parts.items():
            part_rows.store(draft, part)
        return draft.commit(name, "table", schema.classes, schema.model_dump())


def _check_classes(table: Table, schema: Schema, rows: Rows) -> None:
    if len(schema.classes) == 1:
        raise BadInput(
            f"Column {schema.label!r} of {table.path} has one class only, {schema.classes[0]!r}. "
            "Add rows of another class, or name another column with --label."
        )
    for code, task in enumerate(schema.tasks):
        present = np.unique(rows.labels[rows.tasks == code])
        if len(present) == 1:
            first_row = table.cells.index[rows.tasks == code][0]
            raise BadInput(
                f"Task {task!r} ({table.where(first_row)}) has one class only, {schema.classes[present[0]]!r}. "
                "Add rows of another class to it, or delete its rows."
            )
    for code in np.flatnonzero(np.bincount(rows.labels) == 1)[:3]:
        where = table.where(table.cells.index[rows.labels == code][0])
        logger.warning("Only one row has the label %r (%s). Is it a typing error?", schema.classes[code], where)


def _check_groups_apart(table: Table, test_table: Table, schema: Schema) -> None:
    if schema.group and (column := test_table.find(schema.group)):
        groups = test_table.text(column)
        shared = groups[groups.isin(table.text(schema.group))].unique()
        if len(shared):
            raise BadInput(
                f"Both {table.path} and {test_table.path} have rows of the {schema.group!r} groups {listing(shared)}. "
                "Keep each group in one file, or leave out --test to have the rows split for you."
            )


def _point_out_copies(table: Table, test_table: Table, training: Rows, test: Rows) -> None:
    """No error: with few features, different items can have the same values."""
    if copies := np.isin(_row_hashes(test), _row_hashes(training)).sum():
        logger.warning(
            f"{copies:,} of the {len(test):,} rows of {test_table.path} are also in {table.path}. "
            "If they are the same items, delete them from one file, or the scores will flatter."
        )


def _row_hashes(rows: Rows) -> np.ndarray:
    values = pd.DataFrame(np.column_stack([rows.numbers, rows.codes, rows.tasks, rows.labels]))
    return pd.util.hash_pandas_object(values, index=False).to_numpy()
