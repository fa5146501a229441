"""Finds a column of token ids in a batch."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa

from ..errors import InputError, RowError

if TYPE_CHECKING:
    from .arrays import Column
    from .batch import Batch

LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_WIDE = pa.large_list(pa.int64())


def id_column(batch: Batch, name: str) -> pa.Array:
    """Return a `list` or `large_list` array of integers. Rows may be null, but no id is."""
    if name not in batch.names:
        raise InputError(f"there is no column {name!r}. {_advice(batch)}")
    column = batch.column(name, _WIDE)
    kind = column.type
    if not _holds_ids(kind):
        # Rows that are all null or all empty were given no better type.
        if not pa.types.is_null(getattr(kind, "value_type", kind)):
            raise InputError(f"column {name!r} holds {kind}, not lists of ids. {_advice(batch)}")
        column = column.cast(_WIDE)
    rows = list_array(column)
    if rows.values.null_count and rows.flatten().null_count:
        row = next(row for row, ids in enumerate(rows) if ids.is_valid and ids.values.null_count)
        raise RowError(row, f"column {name!r} has a null among its ids: remove it")
    return rows


def list_array(column: Column) -> pa.Array:
    """Return a column of one of the `LIST_TYPES` as a single `list` or `large_list` array."""
    if isinstance(column, pa.ChunkedArray):
        if column.num_chunks != 1:  # a shuffled dataset hands over a chunk for each row
            return column.cast(pa.large_list(column.type.value_type)).combine_chunks()
        column = column.chunk(0)
    if isinstance(column, pa.FixedSizeListArray):
        return column.cast(pa.large_list(column.type.value_type))
    return column


def _holds_ids(kind: pa.DataType) -> bool:
    return isinstance(kind, LIST_TYPES) and bool(pa.types.is_integer(kind.value_type))


def _advice(batch: Batch) -> str:
    names = [repr(name) for name, kind in batch.types().items() if _holds_ids(kind)]
    if not names:
        return "No column holds lists of ids: tokenize first, with `streamtok.encoder`"
    return f"Set `column` to one of the id columns: {', '.join(names)}"
