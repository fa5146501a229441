"""Finds a column of token ids in a batch."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa

from ..errors import InputError, RowError

if TYPE_CHECKING:
    from ..columns.arrays import Column
    from .batch import Batch

_WIDE = pa.large_list(pa.int64())


def id_column(batch: Batch, name: str) -> Column:
    """Return a `list` or `large_list` column of integers. Rows may be null, but no id is."""
    if name not in batch.names:
        raise InputError(f"there is no column {name!r}. {_advice(batch)}")
    column = batch.column(name, _WIDE)
    kind = column.type
    if not _holds_ids(kind):
        # Rows that are all null or all empty were given no better type.
        if not pa.types.is_null(getattr(kind, "value_type", kind)):
            raise InputError(f"column {name!r} holds {kind}, not lists of ids. {_advice(batch)}")
        column = column.cast(_WIDE)
    elif pa.types.is_fixed_size_list(kind):
        column = column.cast(pa.large_list(kind.value_type))
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    if any(chunk.values.null_count and chunk.flatten().null_count for chunk in chunks):
        row = next(row for row, ids in enumerate(column) if ids.is_valid and ids.values.null_count)
        raise RowError(row, f"column {name!r} has a null among its ids: remove it")
    return column


def _holds_ids(kind: pa.DataType) -> bool:
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and bool(pa.types.is_integer(kind.value_type))


def _advice(batch: Batch) -> str:
    names = [repr(name) for name, kind in batch.types().items() if _holds_ids(kind)]
    if not names:
        return "No column holds lists of ids: tokenize first, with `streamtok.encoder`"
    return f"Set `column` to one of the id columns: {', '.join(names)}"
