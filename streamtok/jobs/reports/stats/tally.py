"""Exact counts of ids and of row lengths, in memory that does not grow with the corpus."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ....adapters.id_rows import IdRows

# Ids below this are counted in an array. A vocabulary may have a few that are far higher.
_DENSE_IDS = 1 << 21
_IDS_AT_ONCE = 1 << 22


class IdCounts:
    """How often each id and each length of a row occurs, and how many tokens are not learned."""

    def __init__(self, id_limit: int) -> None:
        """Start all counts at zero, for ids below `id_limit`."""
        self.tokens = 0
        self.unlearned = 0
        self.lengths: Counter[int] = Counter()  # how many rows have each length, except zero
        self._id_limit = id_limit
        self._low = np.zeros(min(id_limit, _DENSE_IDS), np.int64)
        self._high: Counter[int] = Counter()

    def add(self, rows: IdRows) -> None:
        """Count these ids and lengths. Raise `ValueError` for an id beyond the vocabulary."""
        ids, highest = rows.ids, int(rows.ids.max(initial=0))
        if ids.min(initial=0) < 0 or highest >= self._id_limit:
            raise ValueError("it holds an id that the tokenizer lacks")
        self.tokens += len(ids)
        if highest >= _DENSE_IDS:
            self._high.update(ids[ids >= _DENSE_IDS].tolist())
            ids = ids[ids < _DENSE_IDS]
        for start in range(0, len(ids), _IDS_AT_ONCE):  # counting widens them to 64 bits
            self._low += np.bincount(ids[start : start + _IDS_AT_ONCE], minlength=len(self._low))
        self.lengths.update(rows.lengths[rows.lengths > 0].tolist())

    def merge(self, other: IdCounts) -> None:
        """Add the counts of other shards, whose id limit is no higher."""
        self.unlearned += other.unlearned
        self.tokens += other.tokens
        self.lengths += other.lengths
        self._low[: len(other._low)] += other._low
        self._high += other._high

    def used(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the ids that occur, in order, and how often each does."""
        low = np.flatnonzero(self._low)
        high, counts = np.array(sorted(self._high.items()), np.int64).reshape(-1, 2).T
        return np.concatenate([low, high]), np.concatenate([self._low[low], counts])


def cut_after(eos: int, pieces: Iterable[IdRows]) -> Iterator[IdRows]:
    """Yield each piece of bare ids with the lengths of the documents that end in it."""
    carried = 0
    for ids, _ in pieces:
        ends = np.flatnonzero(ids == eos) + 1
        yield IdRows(ids, np.diff(ends, prepend=-carried))
        carried = len(ids) - int(ends[-1]) if len(ends) else carried + len(ids)
