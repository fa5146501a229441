"""A unit of work, and how units are dealt out to workers."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from ...corpus.interface import Section
from ...shards.manifest import Input, Shard


class Finished(NamedTuple):
    """The parts of an input that need no more work."""

    parts: frozenset[int] = frozenset()
    last: int | None = None  # the number of its last part, if that is known


class Unit(NamedTuple):
    """What one worker reads at a time: a section of an input, or several small inputs.

    It is cut into *parts*, each of which becomes one shard. How a unit is divided among threads
    or into partitions has no effect on any part.
    """

    name: str  # of its input, or of the first one
    inputs: tuple[Input, ...]
    section: Section
    address: Any  # what its `Source` needs to read it; JSON, if a job is to store it
    ends_input: bool = True
    finished: Finished = Finished()
    threads: int = 1
    # Work that holds the GIL cannot use threads. Several workers then read through the section,
    # and each takes every `partitions`th part.
    partition: int = 0
    partitions: int = 1

    @property
    def size(self) -> int:
        """An estimate of the decoded bytes in the wanted parts."""
        left = self.section.size - len(self.finished.parts) * self.section.part_size
        return max(1, left // self.partitions)

    def wanted(self) -> Iterator[int]:
        """Yield this partition's unfinished part numbers, endlessly if the last is unknown."""
        section, (finished, last) = self.section, self.finished
        stop = None if last is None else last + 1
        stop = stop if section.parts is None else section.first_part + section.parts
        first, step = section.first_part + self.partition, self.partitions
        numbers = count(first, step) if stop is None else range(first, stop, step)
        return (number for number in numbers if number not in finished)

    def to_json(self) -> Any:
        """Return what a plan stores of the unit, which is nothing of its progress."""
        return self[:5]

    @classmethod
    def from_json(cls, stored: Any) -> Unit:
        """Return the unit that `to_json` stored, with no parts finished and one thread."""
        name, inputs, section, address, ends_input = stored
        return cls(name, tuple(map(Input._make, inputs)), Section(*section), address, ends_input)


def one_part(size: int) -> Section:
    """Return the section of a unit that is never cut, and holds about `size` bytes."""
    return Section(0, None, size, max(1, size), parts=1)


def finished_parts(shards: Iterable[Shard]) -> dict[str, Finished]:
    """Return the parts that these shards hold, by the name of their unit."""
    parts: dict[str, set[int]] = defaultdict(set)
    lasts = {}
    for shard in shards:
        parts[shard.source].add(shard.part)
        if shard.last:
            lasts[shard.source] = shard.part
    return {name: Finished(frozenset(done), lasts.get(name)) for name, done in parts.items()}


def unfinished(units: Iterable[Unit], finished: Mapping[str, Finished]) -> list[Unit]:
    """Return the units that still have parts to do, each with its finished parts noted.

    `finished` is by the name of the unit.
    """
    left = []
    for unit in units:
        if done := finished.get(unit.name):
            section = unit.section
            if section.parts is not None:
                own = range(section.first_part, section.first_part + section.parts)
                done = Finished(done.parts.intersection(own))
            unit = unit._replace(finished=done)
        left.append(unit)
    return [*filter(_has_work, left)]


def schedule(units: Sequence[Unit], workers: int, most: int, threads: bool = True) -> list[Unit]:
    """Return the units with work left, largest first, with up to `most` workers for a large one.

    Those workers are `threads`, or else processes with a partition each.
    """
    share = sum(unit.size for unit in units) / workers
    loads = [0.0] * workers
    dealt = []
    for unit in sorted(units, key=lambda unit: -unit.size):
        needed = round(unit.size / max(1, share - loads[0]) + 0.25)
        useful = workers if threads else unit.section.parts or workers
        ways = max(1, min(needed, workers, most, useful))
        for _ in range(ways):
            heapq.heapreplace(loads, loads[0] + unit.size / ways)
        if threads:
            dealt.append(unit._replace(threads=ways))
        else:
            dealt += [unit._replace(partition=at, partitions=ways) for at in range(ways)]
    return [*filter(_has_work, dealt)]


def _has_work(unit: Unit) -> bool:
    """Tell whether the unit has any part left to do."""
    return next(unit.wanted(), None) is not None
