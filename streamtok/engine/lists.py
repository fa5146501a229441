"""Turns the flat arrays of a batch into Python lists."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import kernel


def to_lists(
    values: NDArray[Any], starts: NDArray[Any], valid: NDArray[np.bool_] | None = None
) -> list[Any]:
    """Return a list of rows: each `values[starts[i]:starts[i + 1]].tolist()`, or None if invalid.

    Ids give rows of ints, and offsets of shape (tokens, 2) give rows of `[start, end]` lists, as
    Arrow's `to_pylist` does. The kernel makes those of int32 arrays, and hides them from the cycle
    collector, whose walks would take most of the time. So a reference cycle that a caller makes
    through a row or a pair is never freed.
    """
    rows: list[Any]
    if kernel.AVAILABLE and values.dtype == np.int32 and values.shape[1:] in ((), (2,)):
        from ..kernel._native import encode as native

        flat = np.ascontiguousarray(values).reshape(-1)
        rows = native.to_lists(flat, np.ascontiguousarray(starts, np.int64), values.ndim == 2)
    else:
        rows = [values[start:end].tolist() for start, end in pairwise(starts.tolist())]
    if valid is not None:
        for row in np.flatnonzero(~valid).tolist():
            rows[row] = None
    return rows
