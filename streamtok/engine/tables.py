"""Turns Python data into the kernel's flat tables."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..kernel._native import encode as native
from ..text.charset import CODE_POINTS, CharSet


def code_points(text: str) -> NDArray[np.uint32]:
    """Return the code point of each character of a text, as a read-only array."""
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def boundaries(sizes: ArrayLike) -> NDArray[np.int64]:
    """Return 0 and the running sums of `sizes`: where each item starts, and the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def strings(texts: Collection[str]) -> native.Strings:
    """Return the kernel's list of these strings."""
    sizes = np.fromiter(map(len, map(str.encode, texts)), np.int64, len(texts))
    return native.Strings(np.frombuffer("".join(texts).encode(), np.uint8), boundaries(sizes))


def code_table(
    sets: Iterable[tuple[CharSet, int]] = (), chars: Mapping[int, int] | None = None
) -> native.CodeTable:
    """Return a table from each code point to the bitwise or of its values in `sets` and `chars`.

    `sets` has pairs of a set of characters and its value, and `chars` a value by code point. Any
    other code point gets 0.
    """
    sets, chars = list(sets), chars or {}
    codes = np.fromiter(chars, np.int64, len(chars))
    set_edges = [np.array(members.edges, np.int64) for members, _ in sets]
    edges = np.sort(np.concatenate([[0], codes, codes + 1, *set_edges]))
    edges = edges[np.diff(edges, append=CODE_POINTS) > 0]
    values = np.zeros(len(edges), np.uint32)
    for members, (_, value) in zip(set_edges, sets, strict=True):
        values[np.searchsorted(members, edges, "right") % 2 == 1] |= value
    values[np.searchsorted(edges, codes)] |= np.fromiter(chars.values(), np.uint32, len(chars))
    return native.CodeTable(edges.astype(np.uint32), values)
