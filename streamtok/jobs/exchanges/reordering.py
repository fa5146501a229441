"""Copies the rows of several tables into one, in a given order.

Arrow's `take` would first join the chunks, and then copy a list's items one by one. Documents are
long lists of numbers, so it is several times faster to copy each as one run of bytes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...adapters import arrays
from ...pipeline.rows import taken

# With fewer numbers in a row on average, Arrow is faster than a step of Python for each row.
_LEAST_NUMBERS = 48


def reordered(tables: Sequence[pa.Table], order: NDArray[np.intp]) -> pa.Table:
    """Return the rows that `order` lists, each at most once. Numbers run through all tables."""
    table = pa.concat_tables(tables)
    columns = [_reordered_column(column, order) for column in table.columns]
    return pa.Table.from_arrays(columns, schema=table.schema)


def _reordered_column(column: pa.ChunkedArray, order: NDArray[np.intp]) -> arrays.Column:
    """Return the values of a column in this order."""
    is_lists = pa.types.is_list(column.type) and not column.null_count
    if is_lists and (lists := _taken_lists(column, order)) is not None:
        return lists
    # `taken` copies these from a single array without importing `pyarrow.compute`.
    is_plain = column.type in (pa.string(), pa.int64())
    return taken(arrays.one_array(column) if is_plain else column, order)


def _taken_lists(column: pa.ChunkedArray, order: NDArray[np.intp]) -> arrays.Column | None:
    """Return a column's lists in this order by copying bytes, or None if that does not suit.

    It suits lists of integers or of pairs of them, with no null item, that are long on average.
    """
    chunks = [chunk for chunk in column.chunks if len(chunk)]
    item = column.type.value_type
    numbers, kind = (2, item.value_type) if item == arrays.SPAN else (1, item)
    if not (chunks and pa.types.is_integer(kind)):
        return None
    offsets = [np.from_dlpack(chunk.offsets) for chunk in chunks]
    starts = np.concatenate([each[:-1] for each in offsets], dtype=np.int64)[order]
    lengths = np.concatenate([each[1:] for each in offsets], dtype=np.int64)[order] - starts
    bounds = np.append(0, np.cumsum(lengths))
    if bounds[-1] * numbers < _LEAST_NUMBERS * len(order):
        return None
    sources = [_bytes_of(chunk.values) for chunk in chunks]
    if any(source is None for source in sources):
        return None
    width = numbers * kind.byte_width
    buffer = pa.allocate_buffer(int(bounds[-1]) * width)
    places = np.repeat(np.arange(len(chunks)), [*map(len, chunks)])[order]
    _copy_runs(memoryview(buffer).cast("B"), sources, places, starts * width, lengths * width)
    values = pa.Array.from_buffers(kind, int(bounds[-1]) * numbers, [None, buffer])
    if item == arrays.SPAN:
        values = pa.Array.from_buffers(item, int(bounds[-1]), [None], children=[values])
    return arrays.lists(column.type, values, bounds, None)


def _bytes_of(items: pa.Array) -> memoryview | None:
    """Return the bytes of integers or of pairs of them, or None if any is null."""
    if items.type == arrays.SPAN and not items.null_count:
        items = items.values.slice(2 * items.offset, 2 * len(items))
    if items.null_count:
        return None
    return np.from_dlpack(items).view(np.uint8).data if len(items) else memoryview(b"")


def _copy_runs(
    target: memoryview,
    sources: Sequence[Any],
    places: NDArray[np.intp],
    starts: NDArray[np.int64],
    sizes: NDArray[np.int64],
) -> None:
    """Fill `target` with `sizes[i]` bytes of `sources[places[i]]` from each `starts[i]`."""
    at = 0
    for place, start, size in zip(places.tolist(), starts.tolist(), sizes.tolist(), strict=True):
        target[at : at + size] = sources[place][start : start + size]
        at += size
