"""Data pages of ids and offsets, encoded by the kernel.

Arrow's writer works out the nesting of each value anew, which takes several times as long as
tokenizing. These columns have one known shape, so their nesting follows from the rows' lengths.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .... import kernel
from ....adapters import arrays
from ....storage.spilling import release_spilled
from . import thrift
from .thrift import I32, STRUCT, ThriftField

_IDS, _SPANS = pa.list_(pa.int32()), pa.list_(arrays.SPAN)

_PAGE_VALUES = 1 << 18
# A page holds whole rows, up to this size. A longer row goes on in further pages.
_MOST_VALUES = 1 << 24

_DATA_PAGE, _RLE, _DELTA_BINARY_PACKED = 0, 3, 5


class Page(NamedTuple):
    """An encoded data page."""

    header: bytes
    body: memoryview
    entries: int  # values, plus null and empty rows


def can_encode(field: pa.Field, column: pa.ChunkedArray) -> bool:
    """Whether the kernel is there and can encode a column: lists of int32 or of offset pairs.

    The field must be nullable. A row may be null, but no value within one.
    """
    if not (kernel.AVAILABLE and field.nullable and field.type in (_IDS, _SPANS)):
        return False
    parts = map(_values, filter(len, column.chunks))
    return all(not part.null_count for part in parts)


def encode(column: pa.ChunkedArray) -> Iterator[Page]:
    """Yield the pages of a column that `can_encode` accepts."""
    pairs = column.type == _SPANS
    for chunk in filter(len, column.chunks):
        values = np.asarray(np.from_dlpack(_values(chunk)), np.int32)
        offsets = np.from_dlpack(chunk.offsets).astype(np.int64)
        lengths = np.diff(offsets)
        if (valid := arrays.validity(chunk)) is not None:
            lengths[~valid] = -1
        starts = np.concatenate([[0], np.cumsum(lengths.clip(0) * (2 if pairs else 1))])
        huge = np.flatnonzero(np.diff(starts) > _MOST_VALUES)
        cuts = np.flatnonzero(np.diff(starts[:-1] // _PAGE_VALUES)) + 1
        for first, last in pairwise(sorted({0, *cuts, *huge, *(huge + 1), len(chunk)})):
            rows = values[starts[first] : starts[last]]
            if first not in huge:
                yield _page(rows, lengths[first:last], pairs, continued=False)
                continue
            for start in range(0, len(rows), _PAGE_VALUES):
                piece = rows[start : start + _PAGE_VALUES]
                yield _page(piece, np.array([len(piece) >> pairs]), pairs, continued=start > 0)
                release_spilled()


def _page(
    values: NDArray[np.int32], lengths: NDArray[np.int64], pairs: bool, continued: bool
) -> Page:
    """Encode rows as one data page, from their `values` end to end and their `lengths`.

    A null row has length -1. With `pairs`, each item is two values. With `continued`, the first row
    began in an earlier page.
    """
    from ....kernel._native import parquet

    body = parquet.page(values, lengths, pairs, continued)
    entries = len(values) + int(np.count_nonzero(lengths <= 0))
    return Page(_header(len(body), entries), body.data, entries)


def _values(chunk: pa.Array) -> pa.Array:
    """Return the integers in a list array's rows, end to end, with offset pairs flattened.

    If any pair is null, the array of pairs is returned instead.
    """
    offsets = chunk.offsets
    start, stop = offsets[0].as_py(), offsets[-1].as_py()
    values = chunk.flatten() if chunk.null_count else chunk.values[start:stop]
    if values.type == arrays.SPAN and not values.null_count:
        values = values.values.slice(2 * values.offset, 2 * len(values))
    return values


def _header(size: int, entries: int) -> bytes:
    """Return the Thrift header of an uncompressed page of `size` bytes and `entries` values."""
    data_page = [entries, _DELTA_BINARY_PACKED, _RLE, _RLE]
    return thrift.dumps(
        {
            1: ThriftField(I32, _DATA_PAGE),
            2: ThriftField(I32, size),
            3: ThriftField(I32, size),
            5: ThriftField(
                STRUCT, {n: ThriftField(I32, value) for n, value in enumerate(data_page, 1)}
            ),
        }
    )
