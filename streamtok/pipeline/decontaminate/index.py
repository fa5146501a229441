"""Indexes benchmarks once for each process, and searches texts for their runs of words."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from ... import kernel
from ...engine.forks import compiling
from .benchmark import Benchmark
from .runs import PythonRunIndex
from .words import kinds, normal_forms

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...engine.interface import Texts
    from ...kernel._native.overlap import RunIndex

# An item with fewer words would be found by chance, so it matches only a row that has no others.
LEAST_WORDS = 5
_KIND_BITS = 3

_live: WeakValueDictionary[tuple[Any, ...], OverlapIndex] = WeakValueDictionary()
# A worker may be sent the same index with each task.
_received: deque[OverlapIndex] = deque(maxlen=2)


class TextOverlaps(NamedTuple):
    """What a search has found, in the order of the rows. Places count bytes from a row's start."""

    spans: NDArray[np.int64]  # the row, start and end of each stretch that runs cover
    # For each of the benchmarks' texts in a row: the row, that text, and its first run's place.
    matches: NDArray[np.int64]


class ItemCounts(NamedTuple):
    """How many items a benchmark has, and how many of them cannot be found within a longer text."""

    items: int
    too_short: int
    empty: int


class OverlapIndex:
    """The runs of words in some benchmarks. It pickles, and several threads may search it."""

    def __init__(self, benchmarks: Sequence[Benchmark], words: int) -> None:
        """Index the benchmarks' runs of `words` words, on the kernel if it is built."""
        self.benchmarks, self.words, self.least = tuple(benchmarks), words, min(words, LEAST_WORDS)
        # Their texts are numbered through them all. This is the number of each one's first.
        self.firsts = [0, *accumulate(len(each.items) for each in benchmarks)]
        parts = [(each.texts.data, each.texts.starts) for each in benchmarks]
        make = kernel_index if kernel.AVAILABLE else PythonRunIndex
        self._runs = make(parts, words, self.least)

    @classmethod
    def of(cls, benchmarks: Sequence[Benchmark], words: int) -> OverlapIndex:
        """Return an index of these benchmarks: one that this process has, or else a new one."""
        key = words, *((b.checksum, b.name, b.files, b.file_starts.tobytes()) for b in benchmarks)
        with compiling:
            if (index := _live.get(key)) is None:
                index = _live[key] = cls(benchmarks, words)
        return index

    def search(self, texts: Texts) -> TextOverlaps:
        """Return where the texts overlap the benchmarks."""
        spans, matches = self._runs.search(texts.data, texts.starts)
        spans, matches = spans.reshape(-1, 3), matches.reshape(-1, 4)
        if texts.valid is not None:  # Arrow lets a null row hold any bytes
            spans, matches = (each[texts.valid[each[:, 0]]] for each in (spans, matches))
        return TextOverlaps(spans, matches)

    def item_counts(self) -> list[ItemCounts]:
        """Count each benchmark's items, and those whose longest text is too short or empty."""
        halves, counts = self._runs.item_halves(), []
        for benchmark, first in zip(self.benchmarks, self.firsts, strict=False):
            own = halves[first : first + len(benchmark.items)]
            items, filled, long = (
                int(np.count_nonzero(np.bincount(benchmark.items[own >= least])))
                for least in (0, 1, 2 * self.least)
            )
            counts.append(ItemCounts(items, filled - long, items - filled))
        return counts

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the benchmarks and run length, so that the receiver can reuse its index."""
        return _receive, (self.benchmarks, self.words)


def _receive(benchmarks: Sequence[Benchmark], words: int) -> OverlapIndex:
    """Return the index for unpickled benchmarks, reusing this process's, and keep it alive."""
    if (index := OverlapIndex.of(benchmarks, words)) not in _received:
        _received.append(index)
    return index


def kernel_index(
    items: Sequence[tuple[NDArray[np.uint8], NDArray[np.int64]]], words: int, least: int
) -> RunIndex:
    """Return the kernel's version of `PythonRunIndex`, with the tables that define a word.

    `items` has the bytes and starts of each benchmark's texts. A run has `words` words, and a text
    of fewer than `least` matches only a row that has no other words.
    """
    from ...engine.tables import code_points, code_table
    from ...kernel._native.overlap import RunIndex

    forms = normal_forms()
    joined = code_points("\0".join(["", *forms.values(), ""]))
    places = (np.flatnonzero(joined == 0)[:-1] + 1) << _KIND_BITS
    sets = ((members, int(kind)) for kind, members in kinds().items())
    chars = code_table(sets, dict(zip(forms, places.tolist(), strict=True)))
    return RunIndex(chars, joined, items, words, least)
