"""Sizes the rows of a wide table without a step for each column.

Blocks end where the `nbytes` of small pieces add up. Arrow takes microseconds a column to decode
or measure a piece, and a wide table has many pieces, so here the same sizes are worked out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_MANY_COLUMNS = 32
_OFFSETS = {
    pa.string(): np.int32,
    pa.binary(): np.int32,
    pa.large_string(): np.int64,
    pa.large_binary(): np.int64,
}


def is_wide(types: Sequence[pa.DataType]) -> bool:
    """Whether there are 32 or more column types, all strings or of fixed width, for `WideRows`."""
    return len(types) >= _MANY_COLUMNS and all(map(_is_flat, types))


def _is_flat(kind: pa.DataType) -> bool:
    """Whether an Arrow type is a string, binary or of fixed width, and not the null type."""
    fixed = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
    return (fixed and not pa.types.is_null(kind)) or kind in _OFFSETS


class WideRows(NamedTuple):
    """A slice of a wide table that gives Arrow's `nbytes` in constant time."""

    table: pa.Table
    ends: NDArray[np.int64]  # the cumulative bytes before each of the table's rows, without bitmaps
    bitmaps: int
    start: int
    stop: int
    first_bit: int = 0  # the row at which the bitmaps begin

    @property
    def num_rows(self) -> int:
        """The number of rows in this slice, and not in its whole table."""
        return self.stop - self.start

    @property
    def nbytes(self) -> int:
        """The bytes that Arrow would report for these rows, bitmaps included."""
        bitmap = -(-(self.stop - self.first_bit) // 8) - (self.start - self.first_bit) // 8
        return int(self.ends[self.stop] - self.ends[self.start]) + self.bitmaps * bitmap

    def slice(self, offset: int, length: int | None = None) -> WideRows:
        """Return up to `length` rows from `offset` on, or all from there, without a copy."""
        start = self.start + offset
        stop = self.stop if length is None else min(self.stop, start + length)
        return self._replace(start=start, stop=stop)


def measured(batch: pa.RecordBatch) -> WideRows:
    """Compute the cumulative size of a batch's rows, and return them all as `WideRows`."""
    ends = np.zeros(batch.num_rows + 1, np.int64)
    width = bitmaps = 0
    for kind, column in zip(batch.schema.types, batch.columns, strict=True):
        bitmap, values, *text = column.buffers()
        bitmaps += bitmap is not None
        if text:
            offsets = np.frombuffer(values, _OFFSETS[kind], len(ends))
            ends += offsets
            width += offsets.itemsize
        else:
            width += kind.bit_width // 8
            bitmaps += kind.bit_width == 1
    ends += width * np.arange(len(ends))
    return WideRows(pa.Table.from_batches([batch]), ends, bitmaps, 0, batch.num_rows)


def joined(pieces: Sequence[WideRows]) -> Iterator[pa.Table]:
    """Yield an Arrow table for each run of consecutive pieces that slice the same table."""
    for _, group in groupby(pieces, lambda piece: id(piece.table)):
        run = list(group)
        yield run[0].table.slice(run[0].start, run[-1].stop - run[0].start)


def decoding_ahead(
    decode: Callable[[int], pa.RecordBatch | None], ahead: Callable[[int], int]
) -> Callable[[int], WideRows | None]:
    """Wrap `decode` in a function that returns `count` rows, but decodes `ahead(count)` at once.

    Each piece reports the size that it would have if it were decoded alone. There must be no nulls,
    since Arrow then gives some types a bitmap in only some pieces.
    """
    left: WideRows | None = None

    def take(count: int) -> WideRows | None:
        """Return the next `count` rows, decoding more if need be, or None at the end."""
        nonlocal left
        if (left is None or left.num_rows < count) and (batch := decode(ahead(count))) is not None:
            left = measured(batch) if left is None else _followed(left, measured(batch))
        if left is None:
            return None
        piece = left.slice(0, count)._replace(first_bit=left.start)
        left = left.slice(count) if left.num_rows > count else None
        return piece

    return take


def _followed(first: WideRows, second: WideRows) -> WideRows:
    """Concatenate the remaining rows of one decoded batch and all of the next."""
    table = pa.concat_tables([*joined([first]), second.table])
    ends = np.append(first.ends[first.start : -1] - first.ends[-1] + second.ends[0], second.ends)
    return WideRows(table, ends, second.bitmaps, 0, table.num_rows)
