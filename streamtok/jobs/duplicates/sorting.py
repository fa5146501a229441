"""Finds the copies among the hashes of all parts, with the shuffle's merge sort on disk.

Each hashed row has an *id*, its number in its part. One sort brings equal hashes together. A second
sorts the ids of the copies, so that a part can read its own as one range.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...corpus.interface import choose_part_size
from ...shards import Opener
from ..exchanges import runs
from ..exchanges.merges import Merge, plan_merges
from ..exchanges.runs import CHECKSUMS, DATA, KEY_LIMIT, RunWriter, keys_of
from ..executors.interface import Executor
from ..scan.meter import Advance, Meter
from ..scan.timers import Timers
from .keys import HIGH, LOW
from .options import DEDUP
from .workspace import Workspace

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Numbers = dict[str, NDArray[Any]]

RUN_BYTES = 4 << 20
# The columns of hashes. The key of the merge sort has 62 bits, so two of the hash's lie apart.
_LOW, _SPARE, _ORIGIN, _ID, _KEY = "low", "spare", "origin", "id", "key"
_KNOWN_COPY = 4  # in place of the spare bits


class FirstNumbers(NamedTuple):
    """What to add to a part's ids and origins, so that they count through the whole job."""

    id: int
    origin: int


class _SortedRuns:
    """Gathers columns of numbers, and writes the runs that `sort` makes of each few megabytes."""

    def __init__(self, open: Opener, sort: Callable[[Numbers], Sequence[Numbers]]) -> None:
        """Make the writer of runs, with nothing held yet."""
        self._writer, self._sort = RunWriter(open), sort
        self._held: list[Numbers] = []
        self._held_bytes = 0

    def add(self, numbers: Numbers) -> None:
        """Hold columns of numbers, and write all that are held once they fill a run."""
        self._held.append(numbers)
        self._held_bytes += sum(values.nbytes for values in numbers.values())
        if self._held_bytes >= RUN_BYTES:
            self._write()

    def close(self) -> None:
        """Write the last run and the index."""
        if self._held_bytes:
            self._write()
        self._writer.close()

    def _write(self) -> None:
        """Sort and write the columns that are held."""
        joined = {n: np.concatenate([each[n] for each in self._held]) for n in self._held[0]}
        self._held, self._held_bytes = [], 0
        for run in self._sort(joined):
            columns = [arrays.integers(v, pa.from_numpy_dtype(v.dtype)) for v in run.values()]
            self._writer.write(pa.Table.from_arrays(columns, [*run]))


class HashWriter(_SortedRuns):
    """Writes the hashes of one part."""

    def __init__(self, open: Opener) -> None:
        """Write runs that are sorted by hash, with the copies within each set apart."""
        super().__init__(open, _hash_runs)

    def write(
        self, hashes: NDArray[np.uint64], ids: NDArray[np.int64], origins: NDArray[np.int64] | None
    ) -> None:
        """Add rows' hashes and ids. Of equal hashes, the lowest origin and then id is first."""
        high = hashes[:, HIGH]
        numbers: Numbers = {_LOW: hashes[:, LOW], _SPARE: high.astype(np.uint8) & np.uint8(3)}
        numbers |= {} if origins is None else {_ORIGIN: origins}
        self.add(numbers | {_ID: ids, _KEY: (high >> np.uint64(2)).view(np.int64)})


def _hash_runs(numbers: Numbers) -> list[Numbers]:
    """Return a sorted run of the distinct hashes and, if there are copies, a run of their ids.

    The copies get evenly spread keys, since a merge holds all the rows of one key in memory.
    """
    numbers = _taken(numbers, np.argsort(numbers[_KEY]))
    if not (is_copy := _is_copy(numbers)).any():
        return [numbers]
    copies = _taken(numbers, np.flatnonzero(is_copy))
    count, order = len(copies[_ID]), np.argsort(copies[_ID])
    copies = {name: np.zeros_like(v) for name, v in copies.items()} | {_ID: copies[_ID][order]}
    copies[_SPARE][:] = _KNOWN_COPY
    copies[_KEY] = np.arange(count, dtype=np.int64) * (KEY_LIMIT // count)
    return [_taken(numbers, np.flatnonzero(~is_copy)), copies]


def _is_copy(numbers: Numbers) -> NDArray[np.bool_]:
    """Return for each of these hashes, which are sorted by key, whether an earlier row has it."""
    keys = numbers[_KEY]
    is_copy: NDArray[np.bool_] = numbers[_SPARE] == _KNOWN_COPY
    repeats = keys[1:] == keys[:-1]
    left = np.flatnonzero((np.append(repeats, False) | np.append(False, repeats)) & ~is_copy)
    # Each pass settles one hash of every key. Nearly always there is no second.
    while len(left):
        starts = np.flatnonzero(np.diff(keys[left], prepend=-1))
        sizes, is_first = np.diff(starts, append=len(left)), np.ones(len(left), bool)
        for name in filter(numbers.__contains__, (_ORIGIN, _ID)):
            places = np.where(is_first, numbers[name][left], np.iinfo(np.int64).max)
            is_first = places == np.repeat(np.minimum.reduceat(places, starts), sizes)
        firsts = np.repeat(left[is_first], sizes)
        low, spare = numbers[_LOW], numbers[_SPARE]
        same = (low[left] == low[firsts]) & (spare[left] == spare[firsts])
        is_copy[left[same & ~is_first]] = True
        left = left[~same]
    return is_copy


def _taken(numbers: Numbers, rows: NDArray[np.intp]) -> Numbers:
    """Return these rows of each column."""
    return {name: values[rows] for name, values in numbers.items()}


class SortedCopies(NamedTuple):
    """The files with the ids of all copies. An id's key is the id times `scale`."""

    scale: int
    files: Sequence[tuple[str, int, int]]  # each stem, with its range of keys

    def between(self, workspace: Workspace, first: int, count: int) -> NDArray[np.int64]:
        """Return the sorted ids of the copies in `range(first, first + count)`, less `first`."""
        low, high = first * self.scale, (first + count) * self.scale
        stems = tuple(stem for stem, start, stop in self.files if start < high and low < stop)
        tables = workspace.merged(Merge("", stems, low, high, False)) if stems else ()
        keys: NDArray[np.int64] = np.concatenate([np.empty(0, np.int64), *map(keys_of, tables)])
        return keys // self.scale - first


class _SortTask(NamedTuple):
    """A merge to write. With a `scale`, only the ids of its copies are written."""

    merge: Merge
    firsts: Mapping[str, FirstNumbers]  # of those of its sources that are parts
    scale: int | None = None

    def write(self, workspace: Workspace, open: Opener) -> None:
        """Carry out the merge, and write its result to the files that `open` gives."""
        tables = workspace.merged(self.merge, self._renumbered)
        if self.scale is None:
            writer = RunWriter(open)
            for table in tables:
                writer.write(table)
            writer.close()
            return
        copies = _SortedRuns(open, lambda numbers: [{_KEY: np.sort(numbers[_KEY])}])
        for table in tables:
            numbers = {n: np.from_dlpack(arrays.one_array(table[n])) for n in table.schema.names}
            copies.add({_KEY: numbers[_ID][_is_copy(numbers)] * self.scale})
            del table, numbers
        copies.close()

    def _renumbered(self, stem: str, block: pa.Table) -> pa.Table:
        """Return a block of a part with ids and origins that count through the job."""
        for name, first in zip((_ID, _ORIGIN), self.firsts.get(stem, ()), strict=False):
            if first and (at := block.schema.get_field_index(name)) >= 0:
                shifted = arrays.int64_values(block[name]) + first
                block = block.set_column(at, name, arrays.integers(shifted, pa.int64()))
        return block


@dataclass(frozen=True)
class _SortWork:
    """Runs the tasks of one round of dedup's sort on disk, in a worker."""

    workspace: Workspace

    def __call__(self, tasks: Iterator[_SortTask]) -> Iterator[Advance]:
        """Carry out and commit each task's merge, and yield an `Advance` for it."""
        timers = Timers()
        for task in tasks:
            with timers.measure(DEDUP), self.workspace.writing(task.merge.name) as open:
                task.write(self.workspace, open)
            pa.default_memory_pool().release_unused()
            yield Advance(1, seconds=timers.take())


@dataclass(frozen=True)
class CopySearch:
    """Runs the rounds of both sorts, apart from the tasks that an earlier run has done."""

    workspace: Workspace
    executor: Executor
    meter: Meter
    prefix: str  # of its files' names; it changes with the hashes

    def run(self, parts: Mapping[str, FirstNumbers], ids: int) -> SortedCopies:
        """Sort the hashes of these parts, and return the files with the ids of their copies.

        `parts` is by stem, and `ids` is the number of ids that they have together.
        """
        scale = KEY_LIMIT // max(1, ids)
        found = self._sort("by-hash", [*parts], parts, scale)
        merges = self._sort("by-id", [merge.name for merge in found], {}, None)
        return SortedCopies(scale, [(merge.name, merge.low, merge.high) for merge in merges])

    def _sort(
        self, title: str, stems: list[str], firsts: Mapping[str, FirstNumbers], scale: int | None
    ) -> list[Merge]:
        """Merge the runs in these files, and return the merges of the last round.

        `title` goes into the new files' names, and `firsts` renumbers the rows of parts. With a
        `scale`, the last round writes only the copies' ids, times that.
        """
        present = self.workspace.sizes()
        sizes = {stem: present.get(stem + DATA, 0) for stem in stems}
        total = sum(sizes.values())
        count = -(-total // choose_part_size(total, None))
        # The planner tells the number of runs from the sizes, and takes each for a shuffle's.
        weights = {stem: size * runs.RUN_BYTES // RUN_BYTES for stem, size in sizes.items()}

        def stem_of(name: str) -> str:
            """Return an input file's stem as it is, and a merge's name with this sort's prefix."""
            return name if name in sizes else f"{self.prefix}.{title}.{name}"

        merges: list[Merge] = []
        for planned in plan_merges(weights, shards=count):
            merges = [
                replace(each, name=stem_of(each.name), sources=tuple(map(stem_of, each.sources)))
                for each in planned
            ]
            tasks = [
                _SortTask(
                    merge,
                    {stem: firsts[stem] for stem in merge.sources if stem in firsts},
                    scale if merge.final else None,
                )
                for merge in merges
                if merge.name + CHECKSUMS not in present
            ]
            self.meter.begin(len(tasks), self.executor.workers)
            with closing(self.executor.run(_SortWork(self.workspace), tasks)) as advances:
                for advance in advances:
                    self.meter.add(advance)
        return merges
