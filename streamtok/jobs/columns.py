"""Gives the rows of every input the one schema of a job's shards."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..adapters.arrays import Column, Columns
from ..errors import RowError
from ..pipeline.counts import Counts
from ..pipeline.rows import Rows
from ..pipeline.step import Operator


@dataclass(frozen=True)
class Conform(Operator):
    """Keeps the columns of a schema, in its types. A column that the rows lack has nulls.

    It comes after encoding, which names the row of a text that is not UTF-8.
    """

    stored: pa.Schema

    name = "read"

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows with just the `stored` columns. Raise `RowError` if a cast fails."""
        return Rows(conformed(rows, self.stored), rows.trace)

    def schema(self, schema: pa.Schema) -> pa.Schema:
        """Return the `stored` schema, whatever columns come in."""
        return self.stored


def conformed(rows: Rows, schema: Sequence[pa.Field]) -> Columns:
    """Return the schema's columns of the rows, cast to its types, with nulls for absent ones.

    Raises `RowError` for a value that does not fit its type.
    """
    present = rows.columns | (rows.as_read.stored if rows.as_read else {})
    return {
        column.name: _cast(present[column.name], column)
        if column.name in present
        else pa.nulls(len(rows), column.type)
        for column in schema
    }


def selected(schema: pa.Schema, keeps: Callable[[str], bool] | Collection[str]) -> pa.Schema:
    """Return the schema with only the columns that `keeps` has or accepts."""
    accepts = keeps if callable(keeps) else keeps.__contains__
    columns = [column for column in schema if accepts(column.name)]
    return pa.schema(columns, schema.metadata if columns else None)


def _cast(values: Column, column: pa.Field) -> Column:
    """Return values in a column's type. Raise `RowError` for the first that does not fit."""
    if values.type == column.type:
        return values
    if not isinstance(cast := _try_cast(values, column.type), Exception):
        return cast
    row = bisect_left(
        range(len(values)),
        True,
        key=lambda row: isinstance(_try_cast(values[: row + 1], column.type), Exception),
    )
    cause = f"its {column.name!r} does not fit the schema of the shards ({cast}): drop that column"
    raise RowError(min(row, len(values) - 1), cause)


def _try_cast(values: Column, kind: pa.DataType) -> Any:
    """Return the values in another type, or Arrow's error."""
    try:
        return values.cast(kind)
    except pa.ArrowException as error:
        return error
