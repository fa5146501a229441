"""The Unigram lattice of all segmentations of words: in the kernel, or the same in Python."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ... import kernel
from ..counting.words import Words, starts_of

Floats = NDArray[np.float64]
Ids = NDArray[np.uint32]
# The pieces of each word end to end, and where each word's pieces start.
Paths = tuple[Ids, NDArray[np.int64]]


class Lattice(Protocol):
    """Scores the segmentations of words into Unigram pieces.

    A word's symbol at each place is the id of the longest piece that starts there.

    The other pieces that start there are its prefixes, so nothing has to be looked up. A piece that
    would pass the end of its word is left out.
    """

    def expected_counts(self, words: Words, /) -> Floats:
        """Return each piece's expected count over all segmentations (forward-backward)."""

    def best_paths(self, words: Words, /) -> Paths:
        """Return the most likely segmentation of each word (Viterbi)."""


class PythonLattice:
    """The `Lattice` in plain Python, which defines the kernel's results."""

    def __init__(self, prefixes: Ids, lengths: Ids, scores: Floats) -> None:
        """Keep each piece's longest prefix, length and log probability, as lists."""
        self._prefixes: list[int] = prefixes.tolist()
        self._lengths: list[int] = lengths.tolist()
        self._scores: list[float] = scores.tolist()

    def expected_counts(self, words: Words) -> Floats:
        """Return each piece's expected count over all segmentations (forward-backward)."""
        expected = [0.0] * len(self._scores)
        for word, count in zip(_lists(words), words.counts.tolist(), strict=True):
            edges = list(self._edges(word))
            ahead = [-math.inf] * len(word) + [0.0]  # the log probability of the rest of the word
            for start, end, id in reversed(edges):
                low, high = sorted((ahead[start], self._scores[id] + ahead[end]))
                ahead[start] = high + math.log1p(math.exp(low - high))
            cut_at = [1.0] + [0.0] * len(word)  # the probability of a cut at each place
            for start, end, id in edges:
                share = cut_at[start] * math.exp(self._scores[id] + ahead[end] - ahead[start])
                cut_at[end] += share
                expected[id] += count * share
        return np.array(expected)

    def best_paths(self, words: Words) -> Paths:
        """Return the pieces of each word's most likely segmentation (Viterbi), end to end."""
        pieces: list[int] = []
        lengths = []
        for word in _lists(words):
            best = {0: (0.0, 0, 0)}  # by end: the score so far, and the last piece's start and id
            for start, end, id in self._edges(word):
                score = best[start][0] + self._scores[id]
                if end not in best or score > best[end][0]:
                    best[end] = (score, start, id)
            path, end = [], len(word)
            while end:
                _, end, id = best[end]
                path.append(id)
            pieces += reversed(path)
            lengths.append(len(path))
        return np.array(pieces, np.uint32), starts_of(lengths)

    def _edges(self, word: list[int]) -> Iterator[tuple[int, int, int]]:
        """Yield the start, end and id of each piece that occurs in the word, in order of start."""
        for start, id in enumerate(word):
            while (length := self._lengths[id]) > 1:
                if start + length <= len(word):
                    yield start, start + length, id
                id = self._prefixes[id]
            yield start, start + 1, id


def _lists(words: Words) -> Iterator[list[int]]:
    """Yield each word as a list of its symbols."""
    return (words.symbols[start:stop].tolist() for start, stop in pairwise(words.starts.tolist()))


def new_lattice(prefixes: Ids, lengths: Ids, scores: Floats) -> Lattice:
    """Return the lattice of pieces with these longest prefixes, lengths and log probabilities.

    It is the kernel's if that is built, and else a `PythonLattice`.
    """
    if not kernel.AVAILABLE:
        return PythonLattice(prefixes, lengths, scores)
    from ...kernel._native import train

    return train.Lattice(prefixes, lengths, scores)
