"""Turns a batch into the dicts that a trainer takes."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from ...adapters.arrays import one_array, validity
from ...adapters.id_rows import flat_values
from ...pipeline.rows import Rows


class NumpyRows:
    """The rows of a batch that have ids. A list of numbers becomes an array of its own.

    Integers become int64, which PyTorch's losses need. Other values are as Arrow gives them.
    """

    def __init__(self, rows: Rows) -> None:
        """Drop the rows whose `input_ids` are null, and prepare a reader for each column."""
        ids = rows.columns.get("input_ids")
        if ids is not None and ids.null_count:
            rows = rows.take(np.flatnonzero(validity(one_array(ids))))  # type: ignore[arg-type]
        self._count = len(rows)
        self._cells = {name: _cells(one_array(column)) for name, column in rows.columns.items()}

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: int) -> dict[str, Any]:
        """Return one row as a dict by column, with a new array for each list of numbers."""
        return {name: cell(row) for name, cell in self._cells.items()}

    def checksum(self, row: int) -> int:
        """Return the CRC-32 of a row's arrays of integers."""
        crc = 0
        for value in self[row].values():
            if isinstance(value, np.ndarray) and value.dtype == np.int64:
                crc = zlib.crc32(value.astype("<i8", copy=False).tobytes(), crc)
        return crc


def _cells(column: pa.Array) -> Callable[[int], Any]:
    """Return a function from a row's index to its value: an array for numbers in a list.

    Any other value, and any list in a column with null items, is as Arrow's `as_py` gives it.
    """
    if not isinstance(column.type, pa.ListType | pa.LargeListType) or not len(column):
        return lambda row: column[row].as_py()
    values, bounds = flat_values(column)
    shape: tuple[int, ...] = (-1,)
    if isinstance(values.type, pa.FixedSizeListType) and not values.null_count:
        values, shape = values.flatten(), (-1, values.type.list_size)  # the pairs of offsets
    kind = values.type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)) or values.null_count:
        return lambda row: column[row].as_py()
    flat, starts, valid = np.from_dlpack(values).reshape(shape), bounds.tolist(), validity(column)
    dtype = (
        np.int64 if flat.dtype.kind in "iu" and np.can_cast(flat.dtype, np.int64) else flat.dtype
    )

    def cell(row: int) -> Any:
        """Return a copy of the row's list as an array, or None if it is null."""
        if valid is not None and not valid[row]:
            return None
        return flat[starts[row] : starts[row + 1]].astype(dtype)

    return cell
