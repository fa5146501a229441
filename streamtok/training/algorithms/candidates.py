"""The pieces that a Unigram model may still keep, and where they occur in the training words."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..counting.words import Words
from .lattice import Floats, Ids, Lattice, Paths, new_lattice

_UNKNOWN_PENALTY = 10.0
# The words are divided by their size alone, so that sums round alike on any number of threads.
_MOST_SHARDS = 16
_SHARD_SYMBOLS = 1 << 18  # fewer would not repay a shard's own array of counts
_SPELLED_AT_ONCE = 1 << 15


class Candidates:
    """The candidate pieces of a Unigram vocabulary, with their scores and where they occur.

    Each is known by its length and by one of its `places` in the symbols of `words`.

    `longest` has the longest piece that starts at each place, and `prefixes` the longest other
    piece that each piece starts with. Where there is none, they have the id of the unknown piece:
    it is one past the last, and stands for one character.
    """

    def __init__(
        self,
        words: Words,
        longest: Ids,
        places: Ids,
        lengths: Ids,
        prefixes: Ids,
        scores: Floats,
        threads: Executor,
    ) -> None:
        """Store the pieces, and divide the words into shards for the threads to work on."""
        self.scores = scores
        self._text, self._longest = words.symbols, longest
        self._places, self._lengths, self._prefixes = places, lengths, prefixes
        self._threads = threads
        count = min(_MOST_SHARDS, 1 + len(longest) // _SHARD_SYMBOLS)
        bounds = np.searchsorted(words.starts, np.arange(count) * len(longest) // count).tolist()
        marked = words._replace(symbols=longest)
        self._shards = [marked.part(*span) for span in pairwise([*bounds, words.size])]

    def __len__(self) -> int:
        return len(self.scores)

    def strings(self) -> Iterator[str]:
        """Yield the text of each piece, in order of id."""
        for start in range(0, len(self), _SPELLED_AT_ONCE):
            some = slice(start, start + _SPELLED_AT_ONCE)
            yield from Words.cut_from(self._text, self._places[some], self._lengths[some]).strings()

    def keep(self, ids: NDArray[np.intp]) -> None:
        """Keep only the pieces with these ids, and renumber them from 0 in this order."""
        # The heir of a dropped piece is its longest prefix that stays.
        heirs = np.append(self._prefixes, np.uint32(len(self)))
        heirs[ids] = ids
        while not np.array_equal(further := heirs.take(heirs), heirs):
            heirs = further
        new_ids = np.full(len(heirs), len(ids), np.uint32)
        new_ids[ids] = np.arange(len(ids))
        table = new_ids.take(heirs)

        def renumber(shard: Words) -> None:
            """Replace a shard's piece ids with the new ones, in place."""
            shard.symbols[:] = table.take(shard.symbols)

        list(self._threads.map(renumber, self._shards))
        self._prefixes = table.take(self._prefixes[ids])
        self._places, self._lengths = self._places[ids], self._lengths[ids]
        self.scores = self.scores[ids]

    def expected_counts(self) -> Floats:
        """Return each piece's expected count over all segmentations of the words (the E step).

        The last entry is that of the unknown piece.
        """
        return self._sum(self._lattice().expected_counts)

    def uses(self) -> Floats:
        """Return how often each piece occurs in the most likely segmentations of the words.

        The last entry is that of the unknown piece.
        """
        lattice = self._lattice()

        def count(shard: Words) -> Floats:
            """Return the uses of each piece in one shard of the words."""
            used, starts = lattice.best_paths(shard)
            weights = np.repeat(shard.counts.astype(np.float64), np.diff(starts))
            return np.bincount(used, weights, len(self) + 1).astype(np.float64, copy=False)

        return self._sum(count)

    def next_best_cuts(self) -> Paths:
        """Return the best segmentation of each piece into other pieces.

        That of a single character is the unknown piece.
        """
        pieces = Words.cut_from(self._longest, self._places, self._lengths)
        pieces.symbols[pieces.starts[:-1]] = self._prefixes
        return self._lattice().best_paths(pieces)

    def _lattice(self) -> Lattice:
        """Return a lattice of the current pieces and scores, with the unknown piece added."""
        return new_lattice(
            np.append(self._prefixes, np.uint32(len(self))),
            np.append(self._lengths, np.uint32(1)),
            np.append(self.scores, self.scores.min(initial=0) - _UNKNOWN_PENALTY),
        )

    def _sum(self, count: Callable[[Words], Floats]) -> Floats:
        """Return the sum of `count(shard)` over the shards of the words, computed in threads."""
        total = np.zeros(len(self) + 1)
        for counts in self._threads.map(count, self._shards):
            total += counts
        return total
