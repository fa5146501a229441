"""Finds and merges the most frequent pair of symbols: in the kernel, or the same in Python."""

from __future__ import annotations

from collections import Counter, defaultdict
from heapq import heappop, heappush
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ... import kernel
from ..counting.corpus import WordCorpus
from ..counting.words import Words

GAP = 0x7FFFFFFF  # a symbol that pairs with nothing
BYTES_PER_SYMBOL = 20  # the kernel takes up to 12; the rest is for pairs and the vocabulary
_PAIRS_PER_MERGE = 4  # with fewer, the index would more often run out
_MOST_THREADS = 4  # more would wait for the one that updates the queue
_GRAIN = 500  # the fewest occurrences that are worth a thread

Pair = tuple[int, int]


class Merger(Protocol):
    """Holds counted words, and merges their most frequent pair of neighbouring ids on request."""

    def add(self, words: Words, /) -> None:
        """Add words, whose symbols are ids."""

    def add_bytes(self, words: Words, ids: NDArray[np.uint32], /) -> None:
        """Add words of bytes, given the id of each of the 256."""

    def take(self) -> tuple[int, int, int] | None:
        """Return the left id, right id and count of the most frequent pair, or else None.

        Ties go to the lowest ids.

        If `merge` does not follow, the pair is never offered again.
        """

    def merge(self, product: int, /) -> None:
        """Merge the pair that `take` returned into `product`: a known id, or the next new one."""


class PythonMerger:
    """The `Merger` in plain Python: all words in a linked list, and each pair's places in it.

    `lengths` has each id's length in characters. No token longer than `longest` is made.
    """

    def __init__(self, lengths: list[int], longest: int) -> None:
        """Start with no words."""
        self._lengths = list(lengths)
        self._longest = longest
        self._in_use: set[int] = set()
        self._symbols, self._weights = [GAP], [0]
        self._before, self._after = [0], [1]
        self._counts: Counter[Pair] = Counter()
        self._places: defaultdict[Pair, set[int]] = defaultdict(set)
        self._changed: set[Pair] = set()
        self._heap: list[tuple[int, Pair]] = []
        self._taken: Pair | None = None
        self._refused: set[Pair | None] = set()

    def add(self, words: Words) -> None:
        """Append words of ids to the linked list, and count their pairs."""
        symbols = words.symbols.tolist()
        self._in_use.update(symbols)
        spans = pairwise(words.starts.tolist())
        for (start, stop), count in zip(spans, words.counts.tolist(), strict=True):
            for symbol in [*symbols[start:stop], GAP]:
                at = len(self._symbols)
                self._symbols.append(symbol)
                self._weights.append(count)
                self._before.append(at - 1)
                self._after.append(at + 1)
                self._count(at - 1, +1)

    def add_bytes(self, words: Words, ids: NDArray[np.uint32]) -> None:
        """Add words of bytes, with each byte replaced by its id in `ids`."""
        self.add(words._replace(symbols=ids[words.symbols]))

    def take(self) -> tuple[int, int, int] | None:
        """Return the left id, right id and count of the most frequent pair, or else None.

        Pairs that would be too long are passed over, as are those returned before and not merged.
        """
        self._refused.add(self._taken)
        while self._changed:
            pair = self._changed.pop()
            if self._counts[pair]:
                heappush(self._heap, (-self._counts[pair], pair))
            else:
                del self._counts[pair], self._places[pair]
        while self._heap:
            count, pair = heappop(self._heap)
            fits = self._lengths[pair[0]] + self._lengths[pair[1]] <= self._longest
            if -count == self._counts[pair] and fits and pair not in self._refused:
                self._taken = pair
                return *pair, -count
        return None

    def merge(self, product: int) -> None:
        """Replace each occurrence of the pair from `take` with `product`, and update the counts."""
        assert self._taken is not None
        pair, self._taken = self._taken, None
        if product == len(self._lengths):
            self._lengths.append(0)
        if product not in self._in_use:
            self._in_use.add(product)
            self._lengths[product] = self._lengths[pair[0]] + self._lengths[pair[1]]
        for at in sorted(self._places[pair]):
            if at not in self._places[pair]:
                continue  # it overlapped the one before
            before, right = self._before[at], self._after[at]
            for place in (before, at, right):
                self._count(place, -1)
            self._symbols[at] = product
            self._after[at] = self._after[right]
            self._before[self._after[at]] = at
            for place in (before, at):
                self._count(place, +1)

    def _count(self, at: int, sign: int) -> None:
        """Add the pair that starts at place `at` to the counts, or with `sign` -1 remove it."""
        pair = self._symbols[at], self._symbols[self._after[at]]
        if GAP not in pair:
            self._counts[pair] += sign * self._weights[at]
            self._places[pair] ^= {at}
            self._changed.add(pair)


def new_merger(
    lengths: list[int], longest: int, room: int, corpus: WordCorpus, merges: int
) -> Merger:
    """Return an empty merger with `room` for that many symbols: the kernel's, if that is built.

    It makes no token longer than `longest`, and is sized for about that many `merges`.
    `lengths` has each id's length in characters. `corpus` gives only the memory and threads.
    """
    if not kernel.AVAILABLE:
        return PythonMerger(lengths, longest)
    from ...kernel._native import train

    pair_limit = max(min(corpus.memory >> 11, _PAIRS_PER_MERGE * merges, 1 << 18), 1 << 12)
    # Each thread has tables by id, which few symbols would not repay.
    threads = min(corpus.threads, _MOST_THREADS, 1 + room // (64 * (len(lengths) + max(merges, 1))))
    return train.Merger(np.array(lengths, np.uint32), longest, room, pair_limit, threads, _GRAIN)
