"""Fits sets of pairs into the eight bits a side that the kernel's vector code tests."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .pairs import ANY, SIZE, SPACE, Pairs

Bits = NDArray[np.uint8]
Weights = NDArray[np.float64]


class Cover(NamedTuple):
    """`after[a] & before[b]` implies a cut between a and b.

    If `has_spaced`, the top bit means instead a cut between a and a space that b follows.
    """

    after: Bits
    before: Bits
    has_spaced: bool


def cover(pairs: Pairs, spaced: Pairs) -> Cover:
    weights = _likelihoods()
    weights[ANY] = 0
    # Only the spaces that are not cut off already are worth a second rule.
    left_weights = np.where(pairs.before(SPACE), 0, weights)
    spaced_after, spaced_before = _bits(spaced, left_weights, weights, 1)
    has_spaced = bool(spaced_after[SPACE] and spaced_before.any() and left_weights[SPACE])

    # A space stays with the word after it, which halves the number of chunks in prose.
    left_weights = _likelihoods()
    left_weights[SPACE] = 0
    after, before = _bits(pairs, left_weights, weights, 8 - has_spaced)
    after[SPACE] = 0
    if has_spaced:
        after |= spaced_after << 7
        before |= spaced_before << 7
    before[ANY] = 0
    return Cover(after, before, has_spaced)


def _likelihoods() -> Weights:
    """Guess how common each character is. A bad guess only picks less useful cuts."""
    weights = np.full(SIZE, 0.0005)
    weights[128:0x3100] = 0.002
    weights[0x21:0x7F] = 0.2
    weights[ord("a") : ord("z") + 1] = 1
    weights[[SPACE, ord("\n"), ord("."), ord(",")]] = 15, 2, 1, 1
    return weights


def _bits(pairs: Pairs, lefts: Weights, rights: Weights, count: int) -> tuple[Bits, Bits]:
    """Make each bit a set of left classes that all allow a set of right classes, greedily."""
    height, width = pairs.allowed.shape
    gains = pairs.allowed * np.outer(
        np.bincount(pairs.left, lefts, height), np.bincount(pairs.right, rights, width)
    )

    # A candidate starts from one row or one column, and takes all that it can.
    forbidden = (~pairs.allowed).astype(np.float32)
    columns = np.concatenate([pairs.allowed, pairs.allowed.T @ forbidden == 0])
    rows = columns @ forbidden.T == 0

    after, before = np.zeros(height, np.uint8), np.zeros(width, np.uint8)
    for bit in range(count):
        best = np.argmax((rows @ gains * columns).sum(axis=1))
        after[rows[best]] |= 1 << bit
        before[columns[best]] |= 1 << bit
        gains[np.ix_(rows[best], columns[best])] = 0
    return after[pairs.left], before[pairs.right]
