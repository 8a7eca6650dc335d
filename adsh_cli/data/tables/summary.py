"""What `prepare-data` says about a table."""

from dataclasses import dataclass

import numpy as np

from adsh_cli.data.store import Prepared
from adsh_cli.data.tables.schema import MAX_CATEGORIES, Rows, Schema
from adsh_cli.data.tables.table import listing


@dataclass(frozen=True)
class TableSummary:
    class_counts: dict[str, int]
    """Without the rows of a test file."""
    lines: list[str]


def describe_table(data: Prepared) -> TableSummary:
    schema, rows = Schema.of(data), Rows.stored(data, "train")
    test = Rows.stored(data, "test") if data.has("test_labels") else None
    tested = f"and {len(test):,} in the test file" if test else "of which each run holds out a share for testing"
    lines = [
        f"Rows: {len(rows):,}, {tested}",
        f"Label column: {schema.label!r}",
        f"Features: {len(schema.features):,} ({len(schema.numeric):,} numeric, {len(schema.categories):,} categorical)",
    ]
    if schema.categories:
        lines.append(f"Categorical: {listing(schema.categories, 20)}")
    if crowded := [column for column, values in schema.categories.items() if len(values) > MAX_CATEGORIES]:
        lines.append(f"Only the {MAX_CATEGORIES} commonest categories are used of: {listing(crowded)}")
    if schema.task:
        sizes = np.bincount(rows.tasks)
        lines.append(f"Tasks: {len(sizes):,} in column {schema.task!r}, the smallest with {sizes.min():,} rows")
    if schema.group:
        lines.append(f"Groups: {rows.groups.max() + 1:,} in column {schema.group!r}, each kept on one side of a split")
    for reason in dict.fromkeys(schema.left_out.values()):
        columns = (column for column in schema.left_out if schema.left_out[column] == reason)
        lines.append(f"Left out, as holding {reason}: {listing(columns)}")
    lines.append(describe_missing(schema, rows.missing_counts() + (test.missing_counts() if test else 0)))
    counts = np.bincount(rows.labels, minlength=len(schema.classes)).tolist()
    return TableSummary(dict(zip(schema.classes, counts, strict=True)), lines)


def describe_missing(schema: Schema, counts: np.ndarray) -> str:
    if not counts.any():
        return "Missing cells: 0"
    columns = listing(name for name, count in zip(schema.features, counts, strict=True) if count)
    return f"Missing cells: {counts.sum():,}, in {columns}; they are imputed from the training rows"
