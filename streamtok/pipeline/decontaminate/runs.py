"""Defines which runs of words are an overlap, in plain Python. The kernel finds the same ones."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from .words import Word, words_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

_Letters = tuple[str, ...]

# A run counts for so many items of a benchmark at most, as in the kernel. Otherwise an instruction
# that all items and many rows start with would give a match for each pair of them.
_MOST_OWNERS = 100


class PythonRunIndex:
    """An index of the runs of `words` words in some items, which are benchmarks' texts.

    They are given as bytes and starts for each benchmark. A shorter item is one run. With fewer
    than `least` words, it matches only a text that has no other words.
    """

    def __init__(
        self, items: Sequence[tuple[NDArray[np.uint8], NDArray[np.int64]]], words: int, least: int
    ) -> None:
        """Split each item into words, and record which items have each run of them."""
        self._words, self._halves = words, list[int]()
        self._within: dict[_Letters, set[int]] = defaultdict(set)
        self._alone: dict[_Letters, set[int]] = defaultdict(set)
        self._short_lengths: set[int] = set()
        for part in items:
            owners = Counter[_Letters]()
            for item, own in enumerate(map(words_of, _decoded(*part)), len(self._halves)):
                self._halves.append(halves := _halves(own))
                runs = [own]
                if halves >= 2 * words:
                    runs = [self._run_to(own, end) for end in range(1, len(own) + 1)]
                elif halves >= 2 * least:
                    self._short_lengths.add(len(own))
                for run in {*map(_letters, filter(None, runs))}:
                    owners[run] += 1
                    if owners[run] <= _MOST_OWNERS:
                        (self._within if halves >= 2 * least else self._alone)[run].add(item)

    def item_halves(self) -> NDArray[np.int64]:
        """Return the length of each item, in half words."""
        return np.array(self._halves, np.int64)

    def search(
        self, data: NDArray[np.uint8], starts: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the spans and the matches of `OverlapIndex.search`, each as one flat array."""
        spans, matches = list[int](), list[int]()
        for row, text in enumerate(_decoded(data, starts)):
            if not (hits := [*self._hits(words_of(text))]):
                continue
            places = [0, *accumulate(len(char.encode(errors="surrogateescape")) for char in text)]
            merged, seen = list[tuple[int, int]](), set[int]()
            for run, items in hits:
                start, end = places[run[0].start], places[run[-1].end]
                matches += (n for item in items - seen for n in (row, item, start, end))
                seen |= items
                while merged and merged[-1][1] > start:
                    start = min(start, merged.pop()[0])
                merged.append((start, end))
            spans += (n for span in merged for n in (row, *span))
        return np.array(spans, np.int64), np.array(matches, np.int64)

    def _hits(self, words: list[Word]) -> Iterator[tuple[list[Word], set[int]]]:
        """Yield each run in `words` that is in the index, with the numbers of its items.

        They come in the order of the runs' ends.
        """
        if items := self._alone.get(_letters(words)):
            yield words, items
        for end in range(1, len(words) + 1):
            short = (words[end - length : end] for length in self._short_lengths if length <= end)
            for run in (self._run_to(words, end), *short):
                if items := self._within.get(_letters(run)):
                    yield run, items

    def _run_to(self, words: list[Word], end: int) -> list[Word]:
        """Return the shortest run of full length that ends just before `words[end]`, or []."""
        for start in range(end - self._words, max(0, end - 2 * self._words) - 1, -1):
            if _halves(words[start:end]) >= 2 * self._words:
                return words[start:end]
        return []


def _decoded(data: NDArray[np.uint8], starts: NDArray[np.int64]) -> Iterator[str]:
    """Yield each text. A byte that is not UTF-8 becomes a character that parts words."""
    for start, end in pairwise(starts.tolist()):
        yield str(data.data[start:end], "utf-8", "surrogateescape")


def _letters(words: list[Word]) -> _Letters:
    """Return the normalized strings of the words, as the key of their run."""
    return tuple(word.letters for word in words)


def _halves(words: list[Word]) -> int:
    """Return the length of a run of words, in half words."""
    return sum(word.halves for word in words)
