"""Copies chosen rows of a column.

Strings and numbers do without `pyarrow.compute`, whose import would cost each worker of a job more
than all its copying.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from .. import kernel
from . import arrays

if kernel.AVAILABLE:
    from ..kernel import _native

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .arrays import Column

_STRINGS = (pa.string(), pa.binary())
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def copy_rows(column: Column, rows: NDArray[Any]) -> Column:
    """Return a copy of a column's `rows`, which must be at least one, and may repeat."""
    rows, kind = np.ascontiguousarray(rows, np.int64), column.type
    is_chunked = isinstance(column, pa.ChunkedArray)
    array = column.chunk(0) if is_chunked and column.num_chunks == 1 else column
    buffers = None
    if isinstance(array, pa.Array) and kind in _STRINGS and kernel.AVAILABLE:
        buffers = _strings(array, rows)
    elif isinstance(array, pa.Array) and (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        values = np.frombuffer(array.buffers()[1], f"u{kind.byte_width}", array.offset + len(array))
        buffers = [values[array.offset :][rows]]
    if buffers is None:
        # Arrow cannot take from views.
        column = column.cast(_VIEWS[kind]) if kind in (*_VIEWS,) else column
        return column.take(arrays.integers(rows, pa.int64()))
    valid = arrays.validity(array)
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid[rows], bitorder="little"))
    copy = pa.Array.from_buffers(kind, len(rows), [bitmap, *map(pa.py_buffer, buffers)])
    return pa.chunked_array([copy]) if is_chunked else copy


def _strings(array: pa.Array, rows: NDArray[np.int64]) -> list[NDArray[Any]] | None:
    """Return the offsets and the bytes of these rows, or None if one array cannot hold them."""
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int32, array.offset + len(array) + 1)[array.offset :]
    starts = np.zeros(len(rows) + 1, np.int64)
    np.cumsum(np.diff(bounds)[rows], out=starts[1:])
    if starts[-1] > arrays.LIMIT:
        return None
    runs = np.concatenate([[0], np.flatnonzero(np.diff(rows) != 1) + 1, [len(rows)]])
    origins, text = bounds[rows[runs[:-1]]].astype(np.int64), np.frombuffer(data or b"", np.uint8)
    copied = _native.encode.gather(text, text[:0], 1, origins, np.diff(starts[runs]))
    return [starts.astype(np.int32), copied]
