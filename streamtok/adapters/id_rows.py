"""Converts a list column of token ids to two flat NumPy arrays and back, without copying."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from . import arrays

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .arrays import Column


class IdRows(NamedTuple):
    """The ids of all rows, end to end, and each row's count. A null row counts zero."""

    ids: NDArray[np.integer[Any]]
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, array: pa.Array) -> IdRows:
        """Return the flat ids and the row lengths of a list or large list array of integers."""
        if len(array) == 0:
            return cls(np.empty(0, np.int32), np.empty(0, np.int64))
        values, starts = flat_values(array)
        return cls(_view(values), np.diff(starts))

    @classmethod
    def lengths_of(cls, column: Column) -> NDArray[np.int64]:
        """Return the number of ids in each row of a column, of any number of chunks."""
        chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        return np.concatenate([np.empty(0, np.int64), *(cls.of(each).lengths for each in chunks)])

    def to_arrow(self) -> Column:
        """Return the rows as a `list<int32>` column."""
        ids = arrays.integers(np.ascontiguousarray(self.ids, np.int32), pa.int32())
        starts = np.concatenate([[0], np.cumsum(self.lengths)])
        return arrays.lists(pa.list_(pa.int32()), ids, starts, None)


def flat_values(array: pa.Array) -> tuple[pa.Array, NDArray[np.int64]]:
    """Return the values of a list array, and where each row starts in them and the last ends."""
    if len(array) == 0:
        return array.values[:0], np.zeros(1, np.int64)
    offsets: NDArray[Any] = np.from_dlpack(array.offsets)
    if array.null_count:  # Arrow lets a null row span values, which belong to no one
        return array.flatten(), np.append(0, np.cumsum(np.diff(offsets) * arrays.validity(array)))
    first, starts = offsets.item(0), offsets.astype(np.int64)
    if first:
        starts -= first
    return array.values.slice(first, starts.item(-1)), starts


def _view(array: pa.Array) -> NDArray[np.integer[Any]]:
    """View an array in NumPy. `to_numpy` would import pandas wherever it is installed."""
    values: NDArray[Any] = np.from_dlpack(array)
    return values
