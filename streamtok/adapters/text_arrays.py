"""Hands the bytes of a text column to an engine."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..engine.interface import Texts
from ..errors import InputError
from .arrays import Column, validity

# Smaller chunks are copied together up to this size: a shuffled dataset has one chunk a row.
_RUN_BYTES = 1 << 26

_START_TYPES = {
    pa.string().id: np.int32,
    pa.binary().id: np.int32,
    pa.large_string().id: np.int64,
    pa.large_binary().id: np.int64,
}
_BYTES = pa.large_binary()
_TEXT_TYPES = {*_START_TYPES, pa.string_view().id, pa.binary_view().id, pa.null().id}
_LIST_TYPES = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


def is_text(kind: pa.DataType) -> bool:
    """Tell whether a column of this type can hold text, in any of Arrow's layouts."""
    if kind.id in _TEXT_TYPES:
        return True
    return pa.types.is_dictionary(kind) and is_text(kind.value_type)


def is_list(kind: pa.DataType) -> bool:
    """Tell whether an Arrow type is a list type."""
    return isinstance(kind, _LIST_TYPES)


def is_words(kind: pa.DataType) -> bool:
    """Tell whether an Arrow type is a list of texts."""
    return is_list(kind) and is_text(kind.value_type)


def as_texts(column: Column) -> Iterator[Texts]:
    """Yield all rows in order, as one `Texts` or more. A lone or large chunk is not copied."""
    if isinstance(column, pa.Array) or column.num_chunks <= 1:
        yield whole_texts(column)
        return
    run: list[pa.Array] = []
    size = 0
    for chunk in column.chunks:
        size += chunk.nbytes
        if run and size > _RUN_BYTES:
            yield whole_texts(pa.chunked_array(run))
            run, size = [], chunk.nbytes
        run.append(chunk)
    yield whole_texts(pa.chunked_array(run))


def whole_texts(column: Column) -> Texts:
    """Return all rows as one `Texts`. One chunk of strings or bytes is not copied."""
    array = plain_array(column)
    if len(array) == 0:
        return Texts(np.empty(0, np.uint8), np.zeros(1, np.int64))
    _, starts, data = array.buffers()
    first = array.offset
    positions = np.frombuffer(starts, _START_TYPES[array.type.id], first + len(array) + 1)[first:]
    return Texts(np.frombuffer(data or b"", np.uint8), positions.astype(np.int64), validity(array))


def stacked(first: Texts, second: Texts) -> Texts:
    """Return the rows of `first`, then those of `second`, which must have as many, as one copy."""
    both = first, second
    data = np.concatenate([texts.data[texts.starts[0] : texts.starts[-1]] for texts in both])
    starts = np.cumsum(np.concatenate([[0], *(np.diff(texts.starts) for texts in both)]))
    if first.valid is None and second.valid is None:
        return Texts(data, starts)
    every = np.ones(len(first.starts) - 1, bool)
    valid = np.concatenate([every if texts.valid is None else texts.valid for texts in both])
    return Texts(data, starts, valid)


def plain_array(column: Column) -> pa.Array:
    """Return a column as one plain array of strings or bytes, with no dictionary and no views.

    Raises `InputError` if it does not hold text.
    """
    if isinstance(column, pa.ChunkedArray) and column.num_chunks == 1:
        column = column.chunk(0)
    if isinstance(column, pa.Array) and column.type.id in _START_TYPES:
        return column
    if not is_text(column.type):
        raise InputError(f"expected a column of text, but it holds {column.type}")
    # 64-bit positions, since the rows may pass 2 GiB once they are joined or looked up.
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(column.type.index_type, _BYTES))
    column = column.cast(_BYTES)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
