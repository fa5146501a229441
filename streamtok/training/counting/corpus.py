"""The counted words, and the choice among them when not all fit into the memory budget."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .runs import SortedRun
from .words import Words, starts_of

_MOST_SYMBOLS = 2**31 - 2  # the merge phase numbers its symbols in 31 bits
_LARGEST_STEP = 2**31  # of a sample; a block's counts then add up within 63 bits


class Dropped(NamedTuple):
    """How many distinct words were left out of training, and their share of the text's bytes."""

    words: int = 0
    share: float = 0.0

    def __str__(self) -> str:
        """Return the warning that tells what was left out, and how to keep it."""
        return (
            f"the {self.words:,} rarest words, {self.share:.2%} of the text, did not fit into "
            "the memory budget and were left out or cut short; raise `memory` to keep them"
        )


class WordCorpus:
    """The counted words, as an algorithm reads them: all, or as many as fit into memory.

    The run's words are UTF-8 or, if `byte_level`, the bytes that ByteLevel's characters stand for.
    """

    def __init__(self, run: SortedRun, byte_level: bool, memory: int, threads: int = 1) -> None:
        self.threads = threads  # that an algorithm may use
        self.memory = memory
        self.byte_level = byte_level
        self.dropped = Dropped()
        self.run = run

    @property
    def size(self) -> int:
        """The number of distinct words."""
        return self.run.words

    def everything(self) -> Iterator[Words]:
        """Yield every word as code points, in blocks."""
        return (block.characters(self.byte_level) for block in self.run)

    def room(self, bytes_per_symbol: int) -> int:
        """Return how many symbols to hold: all the words', or as many as the memory budget allows.

        A word takes one symbol for each byte, and one more.
        """
        needed = self.run.bytes + self.run.words
        return min(needed, self.memory // bytes_per_symbol, _MOST_SYMBOLS)

    def within(self, room: int) -> Iterator[Words]:
        """Yield the most frequent words that fit in `room`, as code points. Sets `dropped`."""
        return (block.characters(self.byte_level) for block in self.bytes_within(room))

    def bytes_within(self, room: int) -> Iterator[Words]:
        """Yield the most frequent words that fit in `room` symbols, as bytes. Sets `dropped`.

        The choice depends on the counts and `room` alone. All words above some count are kept.
        Those at that count are thinned evenly along their byte order, and the one that overflows
        is cut short, so that even a single endless word leaves something to learn from.
        """
        if room >= self.run.bytes + self.run.words:
            yield from self.run
            return
        threshold, spare, needed = self._threshold(room)
        share, passed = spare / needed, 0
        whole_words, kept_text, all_text = 0, 0.0, 0.0
        for block in self.run:
            tied = np.flatnonzero(block.counts == threshold)
            quota = np.ceil(np.arange(passed, passed + len(tied) + 1) * share)
            passed += len(tied)
            tied = tied[np.diff(quota) > 0]
            ends = starts_of(block.lengths[tied] + 1)
            fitting = int(np.searchsorted(ends, spare, "right")) - 1
            spare -= int(ends[fitting])

            kept = block.counts > threshold
            kept[tied[:fitting]] = True
            parts = [block.where(kept)]
            whole_words += parts[0].size
            if fitting < len(tied):
                parts.append(self._head(block, int(tied[fitting]), max(0, spare - 1)))
                spare = 0
            all_text += _text_bytes(block)
            kept_text += sum(map(_text_bytes, parts))
            yield from (part for part in parts if len(part.symbols))
        self.dropped = Dropped(self.size - whole_words, 1 - kept_text / all_text)

    def sample(self, room: int) -> WordCorpus:
        """Return a weighted sample that about fits in `room` symbols, or the corpus if all fits.

        Most phrases occur once, so the frequent ones alone are nothing like the text. Of those
        that are rarer than some count, one is taken each time their counts add up to it.
        """
        if room >= self.run.bytes + self.run.words:
            return self
        needs = self._needs()
        counts, sizes = np.array([*needs], np.float64), np.array([*needs.values()], np.float64)
        steps = range(1, _LARGEST_STEP)
        fits = bisect_left(
            steps, True, key=lambda n: float(sizes @ np.minimum(counts / n, 1)) <= room
        )
        return WordCorpus(
            SortedRun.of(self._every(fits + 1)), self.byte_level, self.memory, self.threads
        )

    def _every(self, step: int) -> Iterator[Words]:
        """Yield a sample: each word seen at least `step` times, and a rarer one per `step` uses.

        A rarer word that is taken gets the count `step`, so that totals stay right.
        """
        rest = 0
        for block in self.run:
            sums = starts_of(np.minimum(block.counts, step)) + rest
            rest = int(sums[-1] % step)
            weighted = block._replace(counts=np.maximum(block.counts, step))
            yield weighted.where(np.diff(sums // step) > 0)

    def _needs(self) -> Counter[int]:
        """Return, by frequency, the symbols that its words take: their bytes, plus one a word."""
        needs: Counter[int] = Counter()
        for block in self.run:
            counts, groups = np.unique(block.counts, return_inverse=True)
            sizes = np.bincount(groups, block.lengths + 1).astype(np.int64)
            needs.update(dict(zip(counts.tolist(), sizes.tolist(), strict=True)))
        return needs

    def _threshold(self, room: int) -> tuple[int, int, int]:
        """Find the highest count whose words do not all fit in `room` after more frequent ones.

        Return that count, the room left for its words, and the room that they need.
        """
        needs = self._needs()
        for count in sorted(needs, reverse=True):
            if needs[count] > room:
                break
            room -= needs[count]
        return count, room, needs[count]

    def _head(self, block: Words, index: int, size: int) -> Words:
        """Return word `index` of a block, cut to at most `size` bytes of whole characters."""
        word = block.part(index, index + 1)
        while not self.byte_level and word.symbols[size] & 0xC0 == 0x80:
            size -= 1
        return Words(word.symbols[:size], starts_of([size]), word.counts)


def _text_bytes(words: Words) -> float:
    """Return the bytes of text that the words stand for: each length times its count."""
    return float((words.lengths * words.counts.astype(np.float64)).sum())
