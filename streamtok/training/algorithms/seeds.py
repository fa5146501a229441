"""The substrings from which Unigram training starts."""

from __future__ import annotations

import numpy as np

from ..counting.words import Words


def frequent_substrings(words: Words, longest: int, most: int) -> list[tuple[str, int]]:
    """Return the best substrings of 2 to `longest` characters, with their scores.

    They are the branching points of the words' suffix tree: a substring counts if different
    characters follow it, the end of a word being one. Its score is its length times its number
    of places in the distinct words. The tree is walked a level at a time, by sorting.
    """
    text = np.insert(words.symbols, words.starts[1:], 0)
    places = np.flatnonzero(text).astype(np.int32)
    # Places of one group start with the same `length` characters, and lie side by side.
    groups = np.zeros(len(places), np.int64)
    found = np.empty((3, 0), np.int64)  # score, length, place
    for length in range(longest + 1):
        if not len(places):
            break
        groups <<= 21
        groups |= text[places + length]
        order = np.argsort(groups)
        places, groups = places[order], groups[order]
        del order
        firsts = np.flatnonzero(np.concatenate([[True], groups[1:] != groups[:-1]]))
        sizes = np.diff(firsts, append=len(places))
        if length >= 2:
            parents = np.flatnonzero(np.diff(groups[firsts] >> 21, prepend=-1))
            branching = np.diff(parents, append=len(firsts)) > 1
            scores = np.add.reduceat(sizes, parents)[branching] * length
            level = [scores, np.full_like(scores, length), places[firsts[parents[branching]]]]
            found = np.concatenate([found, level], axis=1)
            found = found[:, np.argsort(-found[0], kind="stable")[:most]]
        goes_on = (sizes > 1) & (groups[firsts] & 0x1FFFFF != 0)
        places = places[np.repeat(goes_on, sizes)]
        groups = np.repeat(np.arange(np.count_nonzero(goes_on)), sizes[goes_on])
    whole = str(text.astype("<u4", copy=False).data, "utf-32-le")
    return [(whole[at : at + size], score) for score, size, at in zip(*found.tolist(), strict=True)]
