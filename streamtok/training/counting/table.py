"""The table in which words are counted: the kernel's, or the same in plain Python."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Protocol

from ... import kernel
from .words import Words

_BYTES_PER_ENTRY = 150


class WordTable(Protocol):
    """A hash table of word counts with a limit on its memory."""

    def __len__(self) -> int:
        """Return the number of distinct words in the table."""

    def full(self) -> bool:
        """Whether the table has reached its limit of bytes. Words can still be added after that."""

    def add(self, words: Words, /) -> None:
        """Add each word's count to that which the table has for it."""

    def drain(self, block_bytes: int, sink: Callable[[tuple[Any, Any, Any]], None], /) -> None:
        """Pass the words to `sink` in sorted blocks and empty the table, unless `sink` raises."""


class PythonWordTable:
    """The `WordTable` in plain Python."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._counts: Counter[bytes] = Counter()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._counts)

    def full(self) -> bool:
        """Whether the table's estimated bytes have reached its limit."""
        return self._bytes >= self._limit

    def add(self, words: Words) -> None:
        """Add each word's count to the table, and each new word to the estimate of its bytes."""
        data = words.symbols.tobytes()
        spans = pairwise(words.starts.tolist())
        for (start, stop), count in zip(spans, words.counts.tolist(), strict=True):
            word = data[start:stop]
            if word not in self._counts:
                self._bytes += len(word) + _BYTES_PER_ENTRY
            self._counts[word] += count

    def drain(self, block_bytes: int, sink: Callable[[Words], None]) -> None:
        """Pass the words to `sink` in sorted blocks of about `block_bytes`, and drop them all."""
        words = sorted(self._counts)
        step = max(1, block_bytes * len(words) // max(1, self._bytes))
        for start in range(0, len(words), step):
            block = words[start : start + step]
            sink(Words.of_bytes(block, (self._counts[word] for word in block)))
        self._counts.clear()
        self._bytes = 0


def new_table(limit: int) -> WordTable:
    """Return an empty word table that is full at `limit` bytes: the kernel's, if that is built."""
    if not kernel.AVAILABLE:
        return PythonWordTable(limit)
    from ...kernel._native import train

    return train.WordTable(limit)


def unite(first: Words, second: Words) -> Words:
    """Merge two sorted blocks of words into one, adding the counts of equal words."""
    if kernel.AVAILABLE:
        from ...kernel._native import train

        return Words(*train.unite(first, second))
    table = PythonWordTable(0)
    table.add(first)
    table.add(second)
    blocks: list[Words] = []
    table.drain(2**62, blocks.append)
    return Words.joined(blocks)
