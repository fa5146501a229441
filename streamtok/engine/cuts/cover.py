"""Fits a set of pairs into the eight bits a side that the kernel's vector code tests."""

import numpy as np
from numpy.typing import NDArray

from .pairs import ANY, SIZE, Pairs


def _likelihoods() -> NDArray[np.float64]:
    """Guess how common each character is. A bad guess only picks less useful cuts."""
    weights = np.full(SIZE, 0.0005)
    weights[128:0x3100] = 0.002
    weights[0x21:0x7F] = 0.2
    weights[ord("a") : ord("z") + 1] = 1
    weights[[ord(" "), ord("\n"), ord("."), ord(",")]] = 15, 2, 1, 1
    return weights


def cover(pairs: Pairs) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return bits `after` and `before`, such that `after[a] & before[b]` implies (a, b) is allowed.

    Each bit is a set of left classes that all allow a set of right classes, picked greedily.
    """
    weights = _likelihoods()
    left_weights, right_weights = weights.copy(), weights
    # A space stays with the word after it, which halves the number of chunks in prose.
    left_weights[ord(" ")] = right_weights[ANY] = 0
    height, width = pairs.allowed.shape
    gains = pairs.allowed * np.outer(
        np.bincount(pairs.left, left_weights, height),
        np.bincount(pairs.right, right_weights, width),
    )

    # A candidate starts from one row or one column, and takes all that it can.
    forbidden = (~pairs.allowed).astype(np.float32)
    columns = np.concatenate([pairs.allowed, pairs.allowed.T @ forbidden == 0])
    rows = columns @ forbidden.T == 0

    after, before = np.zeros(height, np.uint8), np.zeros(width, np.uint8)
    for bit in range(8):
        best = np.argmax((rows @ gains * columns).sum(axis=1))
        after[rows[best]] |= 1 << bit
        before[columns[best]] |= 1 << bit
        gains[np.ix_(rows[best], columns[best])] = 0
    after, before = after[pairs.left], before[pairs.right]
    after[ord(" ")] = before[ANY] = 0
    return after, before
