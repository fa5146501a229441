"""The ways to cut words into Unigram pieces: the kernel's lattice, or the same in plain Python."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ... import kernel
from ..counting.words import Words, starts_of

Floats = NDArray[np.float64]
# The pieces of each word end to end, where each word's pieces start, and each word's score.
Paths = tuple[NDArray[np.uint32], NDArray[np.int64], Floats]

_UNKNOWN_PENALTY = 10.0


class Lattice(Protocol):
    """A character that is no piece stands as the unknown piece, whose id is one past the last."""

    def expected_counts(self, words: Words, /) -> Floats:
        """Return how often each piece is used, over all cuts of all words by their probability."""

    def best_paths(self, words: Words, split: bool, /) -> Paths:
        """Return the best cut of each word; with `split`, the best of at least two pieces."""


class PythonLattice:
    def __init__(self, pieces: list[str], scores: Floats) -> None:
        self._ids = {piece: id for id, piece in enumerate(pieces)}
        self._scores: list[float] = scores.tolist()
        self._longest = max(map(len, pieces), default=1)

    def expected_counts(self, words: Words) -> Floats:
        expected = [0.0] * len(self._scores)
        for word, count in zip(words.strings(), words.counts.tolist(), strict=True):
            edges = list(self._edges(word))
            ahead = [-math.inf] * len(word) + [0.0]  # the log probability of the rest of the word
            for start, end, id in sorted(edges, key=lambda edge: -edge[0]):
                low, high = sorted((ahead[start], self._scores[id] + ahead[end]))
                ahead[start] = high + math.log1p(math.exp(low - high))
            cut_at = [1.0] + [0.0] * len(word)  # the probability of a cut at each place
            for start, end, id in edges:
                share = cut_at[start] * math.exp(self._scores[id] + ahead[end] - ahead[start])
                cut_at[end] += share
                expected[id] += count * share
        return np.array(expected)

    def best_paths(self, words: Words, split: bool) -> Paths:
        pieces: list[int] = []
        lengths, scores = [], []
        for word in words.strings():
            best = {0: (0.0, 0, 0)}  # by end: the score so far, and the last piece's start and id
            for start, end, id in self._edges(word):
                score = best[start][0] + self._scores[id]
                if (end not in best or score > best[end][0]) and not (
                    split and end - start == len(word)
                ):
                    best[end] = (score, start, id)
            path, end = [], len(word)
            scores.append(best[end][0] if end in best else -math.inf)
            while end and end in best:
                _, end, id = best[end]
                path.append(id)
            pieces += reversed(path)
            lengths.append(len(path))
        return np.array(pieces, np.uint32), starts_of(lengths), np.array(scores)

    def _edges(self, word: str) -> Iterator[tuple[int, int, int]]:
        for start, char in enumerate(word):
            yield start, start + 1, self._ids.get(char, len(self._ids))
            for end in range(start + 2, min(len(word), start + self._longest) + 1):
                if word[start:end] in self._ids:
                    yield start, end, self._ids[word[start:end]]


def new_lattice(pieces: list[str], scores: Floats) -> Lattice:
    scores = np.append(scores, scores.min(initial=0) - _UNKNOWN_PENALTY)
    if not kernel.AVAILABLE:
        return PythonLattice(pieces, scores)
    from ...kernel._native import train

    return train.Lattice(Words.of_strings(pieces), scores)
