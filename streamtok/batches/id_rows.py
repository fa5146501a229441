"""A list column of token ids as two flat NumPy arrays, and back, without copying the ids."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from numpy.typing import NDArray


class IdRows(NamedTuple):
    """The ids of all rows, end to end, and each row's count. A null row counts zero."""

    ids: NDArray[np.integer[Any]]
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, array: pa.Array) -> IdRows:
        """View a list or large list array of integers."""
        if len(array) == 0:
            return cls(np.empty(0, np.int32), np.empty(0, np.int64))
        starts = _view(array.offsets)
        lengths = np.diff(starts).astype(np.int64)
        if array.null_count == 0:
            return cls(_view(array.values[starts[0] : starts[-1]]), lengths)
        # Arrow lets a null row span values, which belong to no one.
        lengths[array.is_null().to_numpy(zero_copy_only=False)] = 0
        return cls(_view(array.flatten()), lengths)

    def to_arrow(self) -> pa.Array:
        """Return the rows as a `list<int32>` array."""
        starts = np.concatenate([[0], np.cumsum(self.lengths)])
        if starts[-1] > np.iinfo(np.int32).max:
            raise OverflowError("more ids than one Arrow list array holds: use smaller batches")
        ids = self.ids.astype(np.int32, copy=False)
        return pa.ListArray.from_arrays(as_arrow(starts.astype(np.int32)), as_arrow(ids))


# `to_numpy` and `pa.array` import pandas when it is installed, which a job should not wait for.
def _view(array: pa.Array) -> NDArray[np.integer[Any]]:
    return np.from_dlpack(array)


def as_arrow(values: NDArray[np.integer[Any]]) -> pa.Array:
    """View integers as an Arrow array."""
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])
