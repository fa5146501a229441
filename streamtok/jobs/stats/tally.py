"""Exact counts of ids and of row lengths, in memory that does not grow with the corpus."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from ...batches.id_rows import IdRows


class Tally:
    def __init__(self, id_limit: int) -> None:
        self.ids = np.zeros(id_limit, np.int64)  # how often each id occurs
        self.lengths: Counter[int] = Counter()  # how many rows have each length, except zero

    def add(self, rows: IdRows) -> None:
        if len(rows.ids) and not 0 <= rows.ids.min() <= rows.ids.max() < len(self.ids):
            raise ValueError("it holds an id that the tokenizer lacks")
        self.ids += np.bincount(rows.ids, minlength=len(self.ids))
        self.lengths.update(rows.lengths[rows.lengths > 0].tolist())

    def merge(self, other: Tally) -> None:
        self.ids += other.ids
        self.lengths += other.lengths


def cut_after(eos: int, pieces: Iterable[IdRows]) -> Iterator[IdRows]:
    """Give bare ids the lengths of the documents that end among them."""
    carried = 0
    for ids, _ in pieces:
        ends = np.flatnonzero(ids == eos) + 1
        yield IdRows(ids, np.diff(ends, prepend=-carried))
        carried = len(ids) - int(ends[-1]) if len(ends) else carried + len(ids)
