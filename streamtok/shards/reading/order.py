"""Shuffling and mixing, as functions of an index."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Sequence
from functools import lru_cache

_KEYS = struct.Struct("<6Q")
_WORD = (1 << 64) - 1
_ODD = 0xBF58476D1CE4E5B9
_LEAST_HALF_BITS = 3  # narrower halves have too few permutations


def permuted(index: int, count: int, key: str) -> int:
    """Return the image of `index` under the permutation of `range(count)` that `key` chooses.

    It is a Feistel network, repeated until its result is in range.
    """
    return _feistel(index, count, _round_keys(key), swapped=False)


def unpermuted(index: int, count: int, key: str) -> int:
    """Return the number that `permuted` maps to `index`, for the same `count` and `key`."""
    return _feistel(index, count, _round_keys(key)[::-1], swapped=True)


@lru_cache(maxsize=1024)
def _round_keys(key: str) -> tuple[int, ...]:
    """Return the six 64-bit keys of the Feistel rounds, hashed from `key`."""
    return _KEYS.unpack(hashlib.blake2b(key.encode(), digest_size=_KEYS.size).digest())


def _feistel(index: int, count: int, keys: Sequence[int], swapped: bool) -> int:
    """Return `index` permuted within `range(count)` by a Feistel network with these round keys.

    With `swapped` and the keys reversed, it computes the inverse permutation.
    """
    half = max(_LEAST_HALF_BITS, ((count - 1).bit_length() + 1) // 2)
    mask, shift = (1 << half) - 1, 64 - half
    while True:
        left, right = (index & mask, index >> half) if swapped else (index >> half, index & mask)
        for round_key in keys:
            bits = (right ^ round_key) * _ODD & _WORD
            left, right = right, left ^ ((bits ^ bits >> 29) * _ODD & _WORD) >> shift
        if (index := right << half | left if swapped else left << half | right) < count:
            return index


def interleaved(index: int, sums: Sequence[int]) -> tuple[int, int]:
    """Return the source of item `index` in a weighted mix, and how many it has given before.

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
    """Return how many of the first `count` items each source gives, as `interleaved` deals them.

    `sums` are the weights before each source, and then their total.
    """
    if len(sums) == 2 or not count:
        return [count] * (len(sums) - 1)
    middle = (len(sums) - 1) // 2
    left = _share(count, sums, 0, middle, len(sums) - 1)
    return dealt(left, sums[: middle + 1]) + dealt(count - left, sums[middle:])


def _share(count: int, sums: Sequence[int], low: int, middle: int, high: int) -> int:
    """Return how many of `count` items, dealt to sources `low` to `high`, go below `middle`.

    `high` is exclusive, and `sums` are the weights before each source. The share is rounded.
    """
    total = sums[high] - sums[low]
    return (count * (sums[middle] - sums[low]) + total // 2) // total
