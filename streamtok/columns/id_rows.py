"""A list column of token ids as two flat NumPy arrays, and back, without copying the ids."""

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
        """View a list or large list array of integers."""
        if len(array) == 0:
            return cls(np.empty(0, np.int32), np.empty(0, np.int64))
        starts = _view(array.offsets)
        lengths = np.diff(starts).astype(np.int64)
        if (valid := arrays.validity(array)) is None:
            return cls(_view(array.values[starts[0] : starts[-1]]), lengths)
        # Arrow lets a null row span values, which belong to no one.
        return cls(_view(array.flatten()), lengths * valid)

    def to_arrow(self) -> Column:
        """Return the rows as a `list<int32>` column."""
        ids = arrays.integers(np.ascontiguousarray(self.ids, np.int32), pa.int32())
        starts = np.concatenate([[0], np.cumsum(self.lengths)])
        return arrays.lists(pa.list_(pa.int32()), ids, starts, None)


def _view(array: pa.Array) -> NDArray[np.integer[Any]]:
    """Like `to_numpy`, which imports pandas wherever it is installed."""
    values: NDArray[Any] = np.from_dlpack(array)
    return values
