"""Serves single rows at the cost of a batch.

An unbatched map hands over one row at a time, each a slice of a larger Arrow array whose buffers it
shares. While rows come in order, those that follow are computed with the one asked for, and each
later call is a slice of that result.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..errors import RowError

if TYPE_CHECKING:
    from .arrays import Column, Columns

_MOST_ROWS = 1024
_MOST_BYTES = 1 << 20
_START_TYPES = {pa.string().id: np.int32, pa.large_string().id: np.int64}


class ReadAhead:
    """`compute` must give each text a result that does not depend on the others."""

    def __init__(self, compute: Callable[[Column], Columns]) -> None:
        self._compute = compute
        # The rows `first` to `stop` of these buffers have these `results`. Holding the
        # buffers keeps their addresses from being used again.
        self._buffers: list[pa.Buffer] = []
        self._addresses = (0, 0)
        self._first = self._stop = 0
        self._results: list[Columns] = []
        self._rows = 1

    @staticmethod
    def can_read(kind: pa.DataType) -> bool:
        return kind.id in _START_TYPES

    def compute(self, text: pa.Array) -> Columns:
        """Return the result for an array of one text."""
        buffers = text.buffers()
        if buffers[2] is None or (buffers[0] is not None and text.null_count):
            return self._compute(text)
        addresses, row = (buffers[1].address, buffers[2].address), text.offset
        if addresses != self._addresses or not self._first <= row < self._stop:
            # Doubling keeps the work that may be wasted below the work that was used.
            next_array = addresses != self._addresses and row == 0
            in_order = next_array or (
                addresses == self._addresses and 0 <= row - self._stop < self._rows
            )
            self._rows = min(2 * self._rows, _MOST_ROWS) if in_order else 1
            self._fill(text, buffers)
            self._buffers, self._addresses = buffers, addresses
        return dict(self._results[row - self._first])

    def _fill(self, text: pa.Array, buffers: list[pa.Buffer]) -> None:
        count = _rows_within(text, buffers, self._rows)
        # Null rows are read as their bytes, but never answered from this result.
        texts = pa.Array.from_buffers(text.type, count, [None, *buffers[1:]], offset=text.offset)
        try:
            columns = self._compute(texts)
        except RowError:
            # A later row's fault waits for that row's turn, which may never come.
            count = self._rows = 1
            columns = self._compute(text)
        self._first, self._stop = text.offset, text.offset + count
        # Slicing in one loop takes half the time that it would between the steps of `datasets`.
        self._results = [{} for _ in range(count)]
        for name, column in columns.items():
            for place, result in enumerate(self._results):
                result[name] = column.slice(place, 1)


def _rows_within(text: pa.Array, buffers: list[pa.Buffer], most: int) -> int:
    """Count the rows from `text` on that lie in its buffers, which may end in any padding."""
    if most == 1:
        return 1
    kind = np.dtype(_START_TYPES[text.type.id])
    starts = np.frombuffer(buffers[1], kind, buffers[1].size // kind.itemsize)
    starts = starts[text.offset : text.offset + most + 1]
    end = min(buffers[2].size, int(starts[0]) + _MOST_BYTES)
    sound = (starts[1:] >= starts[:-1]) & (starts[1:] <= end)
    return len(sound) if sound.all() else max(int(sound.argmin()), 1)
