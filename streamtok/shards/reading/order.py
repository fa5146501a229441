"""Shuffling and mixing, as functions of an index."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Sequence

_KEYS = struct.Struct("<6Q")
_WORD = (1 << 64) - 1
_ODD = 0xBF58476D1CE4E5B9
_LEAST_HALF_BITS = 3  # narrower halves have too few permutations


def permuted(index: int, count: int, key: str) -> int:
    """A permutation of `range(count)`: a Feistel network, repeated until its result is in range."""
    keys = _KEYS.unpack(hashlib.blake2b(key.encode(), digest_size=_KEYS.size).digest())
    half = max(_LEAST_HALF_BITS, ((count - 1).bit_length() + 1) // 2)
    mask, shift = (1 << half) - 1, 64 - half
    while True:
        left, right = index >> half, index & mask
        for round_key in keys:
            bits = (right ^ round_key) * _ODD & _WORD
            left, right = right, left ^ ((bits ^ bits >> 29) * _ODD & _WORD) >> shift
        if (index := left << half | right) < count:
            return index


def interleaved(index: int, sums: Sequence[int]) -> tuple[int, int]:
    """Return the source of an item, and how many items of that source came before it.

    `sums` are the weights before each source, and then their total. The sources are halved again
    and again, and each time the items are dealt to the halves as evenly as a line is rastered.
    """
    low, high = 0, len(sums) - 1
    while high - low > 1:
        middle = (low + high) // 2
        before = _share(index, sums, low, middle, high)
        if _share(index + 1, sums, low, middle, high) > before:
            index, high = before, middle
        else:
            index, low = index - before, middle
    return low, index


def dealt(count: int, sums: Sequence[int]) -> list[int]:
    """How many of the first `count` items each source gives."""
    if len(sums) == 2 or not count:
        return [count] * (len(sums) - 1)
    middle = (len(sums) - 1) // 2
    left = _share(count, sums, 0, middle, len(sums) - 1)
    return dealt(left, sums[: middle + 1]) + dealt(count - left, sums[middle:])


def _share(count: int, sums: Sequence[int], low: int, middle: int, high: int) -> int:
    total = sums[high] - sums[low]
    return (count * (sums[middle] - sums[low]) + total // 2) // total
