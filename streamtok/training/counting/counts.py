"""Exact word counts of any size: a table in memory, which spills into sorted runs on disk."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator

from .runs import BLOCK_BYTES, SortedRun
from .table import new_table, unite
from .words import Words

_FAN_IN = 8  # how many runs are read side by side


class WordCounts:
    """Counts words in a table of up to `table_bytes`, which spills to disk when it is full."""

    def __init__(self, table_bytes: int) -> None:
        self.table = new_table(table_bytes)
        self._runs: list[SortedRun] = []

    def add(self, words: Words) -> None:
        """Add words with their counts to the table, and spill it to disk if it is then full."""
        self.table.add(words)
        if self.table.full():
            self.spill()

    def spill(self) -> None:
        """Move the table's counts, if it has any, into a new sorted run in a temporary file."""
        if len(self.table):
            run = SortedRun()
            self.table.drain(BLOCK_BYTES, lambda block: run.append(Words(*block)))
            run.finish()
            self.add_run(run)

    def add_run(self, run: SortedRun) -> None:
        """Add a sorted run of counts, merging the smallest runs if there are many."""
        self._runs.append(run)
        if len(self._runs) >= 4 * _FAN_IN:
            self._unite_smallest()

    def total(self) -> SortedRun:
        """Return one run of all words with their counts, in byte order. Counting may go on."""
        self.spill()
        while len(self._runs) != 1:
            self._unite_smallest()
        return self._runs[0]

    def forget(self) -> None:
        """Drop the sorted runs. Counts that are still in the table stay."""
        self._runs.clear()

    def _unite_smallest(self) -> None:
        """Replace the smallest runs, up to eight, with their sum. With none, add an empty run."""
        self._runs.sort(key=lambda run: run.bytes)
        self._runs[:_FAN_IN] = [SortedRun.of(_united(self._runs[:_FAN_IN]))]


def _united(runs: list[SortedRun]) -> Iterator[Words]:
    """Return the words of sorted runs as one stream of sorted blocks, with equal words added up."""
    if len(runs) <= 1:
        return iter(runs[0] if runs else ())
    half = len(runs) // 2
    return _unite_two(_united(runs[:half]), _united(runs[half:]))


def _unite_two(left: Iterator[Words], right: Iterator[Words]) -> Iterator[Words]:
    """Merge two streams of sorted blocks into one, adding the counts of equal words.

    Each step takes the block that ends first, with as much of the other as sorts before its end.
    """
    a, b = next(left, None), next(right, None)
    while a is not None and b is not None:
        if a.word(a.size - 1) > b.word(b.size - 1):
            a, b, left, right = b, a, right, left
        cut = bisect_right(range(b.size), a.word(a.size - 1), key=b.word)
        yield unite(a, b.part(0, cut))
        a = next(left, None)
        b = b.part(cut, b.size) if cut < b.size else next(right, None)
    for block, rest in ((a, left), (b, right)):
        if block is not None:
            yield block
            yield from rest
