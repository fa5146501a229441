"""Turns the character offsets of many tokens into byte offsets."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...engine.interface import Texts


def to_bytes(
    offsets: NDArray[np.int32], texts: Texts, rows: NDArray[np.int64]
) -> NDArray[np.int32]:
    """Convert tokens' offsets from characters to bytes. Token i is from the text `rows[i]`."""
    starts = texts.starts - texts.starts[0]
    data = texts.data[texts.starts[0] : texts.starts[-1]]
    begins = np.append(data & 0xC0 != 0x80, True)
    begins[starts] = True  # a null row may hold any bytes
    positions = np.flatnonzero(begins)
    characters = np.searchsorted(positions, starts)[rows, None] + offsets
    in_bytes: NDArray[np.int64] = positions[characters] - starts[rows, None]
    return in_bytes.astype(np.int32)
