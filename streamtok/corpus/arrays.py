"""Makes Arrow arrays without `pa.array`, which costs the time and memory to import pandas."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def integer_array(values: NDArray[Any]) -> pa.Array:
    """Return an `int64` array of the values."""
    data = pa.py_buffer(np.ascontiguousarray(values, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(values), [None, data])


def one_value(data: NDArray[np.uint8], kind: pa.DataType) -> pa.Array:
    """Return a string or binary array whose only value is `data`, without a copy."""
    return kernel_array((data, (np.array([0, len(data)], np.int32), None), None), kind)


def kernel_array(column: Any, kind: pa.DataType) -> pa.Array:
    """Convert a column that the kernel has parsed to an Arrow array of type `kind`.

    `column` has the values' bytes, the (offsets, null indices) of the values, and those of the
    lists that hold them, or None. Numbers and booleans arrive as strings, and are cast here.
    """
    data, strings, lists = column
    item = kind.value_type if lists else kind
    stored = item if item == pa.binary() else pa.string()
    buffers = [*_buffers(*strings), pa.py_buffer(data)]
    values = pa.Array.from_buffers(stored, len(strings[0]) - 1, buffers)
    if item != stored:
        values = values.cast(item)
    if not lists:
        return values
    return pa.Array.from_buffers(kind, len(lists[0]) - 1, _buffers(*lists), children=[values])


def _buffers(ends: NDArray[np.int32], nulls: NDArray[np.uint32] | None) -> list[pa.Buffer | None]:
    """Return Arrow's validity and offset buffers, given offsets from 0 and the nulls' indices."""
    if nulls is None:
        return [None, pa.py_buffer(ends)]
    valid = np.ones(len(ends) - 1, bool)
    valid[nulls] = False
    return [pa.py_buffer(np.packbits(valid, bitorder="little")), pa.py_buffer(ends)]
