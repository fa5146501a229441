"""Turns spans of text into a mask over tokens."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...engine.interface import TokenColumns
    from .rows import ChatRow


def learned_runs(
    rows: Sequence[ChatRow], tokens: TokenColumns, stripping: Collection[int]
) -> list[int]:
    """Return the learned spans of the rows as token indices: start, stop, start, stop and so on.

    A token is learned if it overlaps a span. The added tokens `stripping` swallow the white space
    beside them, which is no overlap.
    """
    assert tokens.offsets is not None
    # A span takes two searches, so no pass is made over the offsets of all tokens.
    starts, ends, ids = tokens.offsets[:, 0].data, tokens.offsets[:, 1].data, tokens.ids.data
    limits = tokens.starts.tolist()
    runs: list[int] = []
    for (text, borders, _, _), at, high in zip(rows, limits, limits[1:], strict=False):
        edges = iter(borders)
        for start, end in zip(edges, edges, strict=True):
            first = bisect_right(ends, start, at, high)
            at = bisect_left(starts, end, first, high)
            if stripping and first < at:
                if ids[first] in stripping and not text[start : ends[first]].strip():
                    first += 1
                if first < at and ids[at - 1] in stripping:
                    at -= not text[max(start, starts[at - 1]) : end].strip()
            runs += first, at
    return runs


def mask_of(runs: list[int], length: int) -> NDArray[np.bool_]:
    """Return a mask of `length` tokens, true within `runs`: start, stop, start, stop and so on."""
    edges = np.array([0, *runs, length])
    inside = np.zeros(len(edges) - 1, bool)
    inside[1::2] = True
    return inside.repeat(edges[1:] - edges[:-1])
