"""Turns Arrow columns of tokens into Python lists."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from ..engine.lists import to_lists
from .arrays import SPAN, Column, validity
from .id_rows import flat_values

_NUMBER_LISTS = tuple(map(pa.list_, (pa.int32(), pa.int8(), SPAN)))
# Arrow itself is quicker for fewer values than this.
_FEW_VALUES = 128


def python_rows(column: Column) -> list[Any]:
    """Return `column.to_pylist()`. The kernel makes the lists of ids, masks and offsets."""
    if isinstance(column, pa.ChunkedArray):
        return [row for chunk in column.chunks for row in python_rows(chunk)]
    rows: list[Any]
    if column.type in _NUMBER_LISTS:
        are_spans = column.type.value_type == SPAN
        if are_spans or len(column.values) > _FEW_VALUES:
            values, starts = flat_values(column)
            numbers = (
                values.values.slice(2 * values.offset, 2 * len(values)) if are_spans else values
            )
            if len(numbers) and not values.null_count and not numbers.null_count:
                flat = np.from_dlpack(numbers).astype(np.int32, copy=False)
                return to_lists(
                    flat.reshape(-1, 2) if are_spans else flat, starts, validity(column)
                )
    rows = column.to_pylist()
    return rows
