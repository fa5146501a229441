"""Turns spans of text into a mask over tokens."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...engine.interface import Texts, Tokens


def token_mask(
    texts: Texts,
    tokens: Tokens,
    rows: NDArray[np.int64],
    spans: NDArray[np.int64],
    stripping: list[int],
) -> NDArray[np.bool_]:
    """Mark the tokens that overlap a span. Spans count bytes from the start of their `rows`.

    The added tokens `stripping` swallow the white space beside them, which is no overlap.
    """
    offsets = tokens.offsets
    assert offsets is not None
    filled = (spans[:, 0] < spans[:, 1]) & (tokens.starts[rows] < tokens.starts[rows + 1])
    rows, spans = rows[filled], spans[filled]
    low, high = tokens.starts[rows], tokens.starts[rows + 1]
    firsts = _first_above(offsets[:, 1], spans[:, 0], low, high)
    ends = _first_above(offsets[:, 0], spans[:, 1] - 1, low, high)
    if stripping:
        for edges, inside, step in ((firsts, 0, 1), (ends, -1, -1)):
            at = np.clip(edges + inside, low, high - 1)
            crosses = (offsets[at, 0] < spans[:, 0]) | (offsets[at, 1] > spans[:, 1])
            for span in np.flatnonzero(crosses & np.isin(tokens.ids[at], stripping)):
                start, end = np.clip(offsets[at[span]], *spans[span]) + texts.starts[rows[span]]
                if not str(texts.data[start:end].data, "utf-8", "replace").strip():
                    edges[span] += step
    # Neighbouring spans may share a token.
    borders = np.maximum.accumulate(np.stack([firsts, np.maximum(firsts, ends)], axis=1).ravel())
    runs = np.diff(np.minimum(borders, len(offsets)), prepend=0, append=len(offsets))
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs)


def _first_above(
    values: NDArray[np.int32],
    limits: NDArray[np.int64],
    low: NDArray[np.int64],
    high: NDArray[np.int64],
) -> NDArray[np.int64]:
    """A binary search for each limit, among its own ascending `values[low:high]`."""
    while (searching := low < high).any():
        middle = (low + high) // 2
        above = values[np.minimum(middle, len(values) - 1)] > limits
        low, high = np.where(searching & ~above, middle + 1, low), np.where(above, middle, high)
    return low.copy()
