"""Wraps NumPy buffers as Arrow columns, without copying.

Everything goes through `from_buffers`, because `pa.array` imports pandas wherever it is installed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa

from ..errors import RowError

if TYPE_CHECKING:
    from numpy.typing import NDArray

Column: TypeAlias = "pa.Array | pa.ChunkedArray"
Columns: TypeAlias = "dict[str, Column]"

# The most values in one `list` array, and the most bytes in one `string` array.
LIMIT = 2**31 - 1

SPAN = pa.list_(pa.int32(), 2)


def validity(array: pa.Array) -> NDArray[np.bool_] | None:
    """Return which rows are not null, or None if none is null."""
    if not array.null_count:
        return None
    bitmap = np.frombuffer(array.buffers()[0], np.uint8)[array.offset // 8 :]
    skipped = array.offset % 8
    return np.unpackbits(bitmap, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def one_array(column: Column) -> pa.Array:
    """Return a column as a single array. One that has a single chunk is not copied."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def integers(
    values: NDArray[Any], kind: pa.DataType, valid: NDArray[np.bool_] | None = None
) -> pa.Array:
    """Return contiguous integers as an Arrow array of `kind`, null where not `valid`.

    The memory is shared and not converted, so the dtype of `values` must match `kind`.
    """
    return pa.Array.from_buffers(kind, len(values), [_bitmap(valid), pa.py_buffer(values)])


def spans(offsets: NDArray[np.int32]) -> pa.Array:
    """Return offsets of shape (n, 2) as an Arrow array of n pairs, without copying."""
    ends = pa.Array.from_buffers(SPAN.value_type, offsets.size, [None, pa.py_buffer(offsets)])
    return pa.Array.from_buffers(SPAN, len(offsets), [None], children=[ends])


def lists(
    kind: pa.DataType, values: pa.Array, starts: NDArray[np.int64], valid: NDArray[np.bool_] | None
) -> Column:
    """Return a list column whose rows begin at `starts` in `values`, in chunks if too large."""
    limit = LIMIT // 2 if kind.value_type == SPAN else LIMIT
    if len(values) <= limit:
        return _list_array(kind, values, starts, valid)
    return pa.chunked_array(
        _list_array(kind, values[bounds[0] : bounds[-1]], bounds - bounds[0], part_valid)
        for bounds, part_valid in _parts(starts, valid, starts, limit)
    )


def strings(
    data: NDArray[np.uint8], starts: NDArray[np.int64], valid: NDArray[np.bool_] | None
) -> Column:
    """Return a `string` column whose rows begin at `starts` in UTF-8 `data`, in chunks if large."""
    return _joined(
        [
            _string_array(data, bounds, part_valid)
            for bounds, part_valid in _parts(starts, valid, starts, LIMIT)
        ]
    )


def string_lists(
    values: pa.Array, starts: NDArray[np.int64], valid: NDArray[np.bool_] | None
) -> Column:
    """Group an unsliced `large_string` array into rows of `list<string>`.

    Row i has the strings from `starts[i]` to `starts[i + 1]`, and is null unless `valid`.
    """
    _, positions, data = values.buffers()
    byte_starts = np.frombuffer(positions, np.int64, len(values) + 1)
    text = np.frombuffer(data or b"", np.uint8)
    return _joined(
        [
            _list_array(
                pa.list_(pa.string()),
                _string_array(text, byte_starts[bounds[0] : bounds[-1] + 1], None),
                bounds - bounds[0],
                part_valid,
            )
            for bounds, part_valid in _parts(starts, valid, starts + byte_starts[starts], LIMIT)
        ]
    )


def _parts(
    starts: NDArray[np.int64], valid: NDArray[np.bool_] | None, sizes: NDArray[np.int64], limit: int
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.bool_] | None]]:
    """Yield `starts` and `valid` in runs of rows whose running `sizes` grow by at most `limit`.

    Raises `RowError` for a row that is over the limit by itself.
    """
    first, rows = 0, len(starts) - 1
    while sizes[-1] - sizes[first] > limit:
        last = int(np.searchsorted(sizes, sizes[first] + limit, side="right")) - 1
        if last == first:
            raise RowError(first, "the result is too large for one Arrow value: split the text")
        yield starts[first : last + 1], None if valid is None else valid[first:last]
        first = last
    yield starts[first:], None if valid is None else valid[first:rows]


def _joined(chunks: list[pa.Array]) -> Column:
    """Return the only chunk as it is, or several as a chunked array."""
    return chunks[0] if len(chunks) == 1 else pa.chunked_array(chunks)


def _list_array(
    kind: pa.DataType, values: pa.Array, starts: NDArray[np.int64], valid: NDArray[np.bool_] | None
) -> pa.Array:
    """Return one list array of type `kind`, whose rows begin at `starts` in `values`."""
    buffers = [_bitmap(valid), pa.py_buffer(starts.astype(np.int32))]
    return pa.Array.from_buffers(kind, len(starts) - 1, buffers, children=[values])


def _string_array(
    data: NDArray[np.uint8], starts: NDArray[np.int64], valid: NDArray[np.bool_] | None
) -> pa.Array:
    """Return one `string` array, whose rows begin at `starts` in the bytes `data`."""
    positions = pa.py_buffer((starts - starts[0]).astype(np.int32))
    text = pa.py_buffer(data[starts[0] : starts[-1]])
    return pa.Array.from_buffers(pa.string(), len(starts) - 1, [_bitmap(valid), positions, text])


def _bitmap(valid: NDArray[np.bool_] | None) -> pa.Buffer | None:
    """Return a mask packed as Arrow's validity bitmap, or None if there is no mask."""
    return None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))


def number_lists(
    values: NDArray[Any], starts: NDArray[np.int64], valid: NDArray[np.bool_] | None = None
) -> Column:
    """Return a list column of flat values, cut at `starts` and null where not `valid`."""
    kind = pa.from_numpy_dtype(values.dtype)
    return lists(pa.list_(kind), integers(values, kind), starts, valid)


def bytes_array(values: Sequence[bytes | None]) -> pa.Array:
    """Return a `large_binary` array of the values, with nulls for None."""
    present = [value or b"" for value in values]
    starts = np.cumsum([0, *map(len, present)], dtype=np.int64)
    valid = np.packbits(np.array([value is not None for value in values], bool), bitorder="little")
    buffers = [pa.py_buffer(data) for data in (valid, starts, b"".join(present))]
    return pa.Array.from_buffers(pa.large_binary(), len(values), buffers)


def int64_values(column: Column) -> NDArray[np.int64]:
    """Return a column of integers without nulls as a NumPy array."""
    return np.asarray(np.from_dlpack(one_array(column)), np.int64)
