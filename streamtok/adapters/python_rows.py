"""Turns Arrow columns of tokens into Python lists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..engine.lists import to_lists
from .arrays import SPAN, Column, validity
from .id_rows import flat_values

_NUMBER_LISTS = tuple(map(pa.list_, (pa.int32(), pa.int8(), SPAN)))
# Arrow itself is quicker for fewer values than this.
_FEW_VALUES = 128
# As lists, this many offsets fit in memory that Python keeps, and in the processor's cache.
_BLOCK_SPANS = 8192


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


class OffsetRows(Sequence[Any]):
    """The rows of an array of offsets, which become lists a few at a time as they are read.

    The pairs of a whole batch would take tens of megabytes, and fresh pages cost more than they do.
    """

    def __init__(self, column: pa.Array) -> None:
        """Choose how many rows to convert at once, to hold about `_BLOCK_SPANS` offsets."""
        self._column = column
        self._block_rows = 1 + _BLOCK_SPANS * len(column) // (len(column.values) + 1)
        self._first = 0
        self._block: list[Any] = []

    def __len__(self) -> int:
        return len(self._column)

    def __getitem__(self, row: Any) -> Any:
        """Return a row as lists, converting a block from it on if needed.

        A slice or a negative index converts the whole column.
        """
        if type(row) is not int or row < 0:
            return python_rows(self._column)[row]
        if not 0 <= row - self._first < len(self._block):
            self._block.clear()  # the next block takes its memory
            self._first, self._block = row, python_rows(self._column[row : row + self._block_rows])
        return self._block[row - self._first]
