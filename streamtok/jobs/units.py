"""Divides a corpus into units of work, and deals those out to workers."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from ..corpus import Source
from ..corpus.interface import InputFile, Section
from ..shards.manifest import Input, Shard

# Coalesced shards take the first of these sizes that makes no more than so many of them.
_COALESCED_BYTES = (32_000_000, 64_000_000, 128_000_000, 256_000_000)
_COALESCED_SHARDS = 6


class Finished(NamedTuple):
    """The parts of a source that need no more work."""

    parts: frozenset[int] = frozenset()
    last: int | None = None  # the number of its last part, if that is known


class Span(NamedTuple):
    """A section of an input, with all that it takes to read it."""

    name: str
    file: InputFile
    columns: dict[str, str]
    section: Section


class Unit(NamedTuple):
    """One section of an input or, as a single part, several small inputs.

    How a unit is divided among threads or into partitions has no effect on any part.
    """

    spans: tuple[Span, ...]
    ends_source: bool = True
    finished: Finished = Finished()
    threads: int = 1
    # Work that holds the GIL cannot use threads. Several workers then read through the section,
    # and each takes every `partitions`th part.
    partition: int = 0
    partitions: int = 1

    @property
    def source(self) -> str:
        return self.spans[0].name

    @property
    def is_coalesced(self) -> bool:
        return len(self.spans) > 1

    @property
    def section(self) -> Section:
        if not self.is_coalesced:
            return self.spans[0].section
        size = sum(span.section.size for span in self.spans)
        return Section(0, None, size, max(1, size), parts=1)

    @property
    def size(self) -> int:
        """An estimate of the decoded bytes in the wanted parts."""
        section = self.section
        left = section.size - len(self.finished.parts) * section.part_size
        return max(1, left // self.partitions)

    def wanted(self) -> Iterator[int]:
        section, (finished, last) = self.section, self.finished
        stop = None if last is None else last + 1
        stop = stop if section.parts is None else section.first_part + section.parts
        first, step = section.first_part + self.partition, self.partitions
        numbers = count(first, step) if stop is None else range(first, stop, step)
        return (number for number in numbers if number not in finished)

    def inputs(self) -> list[Input]:
        coalesced = self.source if self.is_coalesced else None
        files = {span.name: span.file for span in self.spans}.items()
        return [Input(name, f.url, f.size, f.version, None, coalesced) for name, f in files]

    def to_json(self) -> Any:
        spans = [(name, file_facts(file), *rest) for name, file, *rest in self.spans]
        return spans, self.ends_source

    @classmethod
    def from_json(cls, stored: Any) -> Unit:
        spans = (
            Span(name, InputFile(*file), columns, Section(*section))
            for name, file, columns, section in stored[0]
        )
        return cls(tuple(spans), stored[1])


def file_facts(file: InputFile) -> tuple[Any, ...]:
    """All but a dataset, which reaches each worker once, with the reader."""
    return file.url, file.kind, file.codec, file.size, file.version, file.label


def divide(
    sources: Sequence[Source], names: Mapping[str, str], coalesced_bytes: int | None = None
) -> list[Unit]:
    """Return the units, largest first. `names` is by URL."""
    units = []
    for group in _groups(sources, coalesced_bytes):
        spans = [
            Span(names[file.url], InputFile(*file_facts(file)), layout.columns, section)
            for file, layout in group
            for section in layout.sections
        ]
        if len(group) > 1:
            units.append(Unit(tuple(spans)))
        else:
            units += [Unit((span,), ends_source=span is spans[-1]) for span in spans]
    return sorted(units, key=lambda unit: -unit.section.size)


def size_of(source: Source) -> int:
    return sum(section.size for section in source.layout.sections)


def coalesced_size(sources: Sequence[Source], asked: int | None) -> int:
    """Sizes come in steps, so that adding inputs seldom moves the borders of earlier shards."""
    needed = sum(map(size_of, sources)) / _COALESCED_SHARDS
    return asked or next(
        (size for size in _COALESCED_BYTES if size >= needed), _COALESCED_BYTES[-1]
    )


def _groups(sources: Sequence[Source], limit: int | None) -> Iterator[list[Source]]:
    group: list[Source] = []
    filled = 0
    for source in sources:
        size = size_of(source)
        if group and (limit is None or size >= limit or filled + size // 2 >= limit):
            yield group
            group, filled = [], 0
        group.append(source)
        filled += size
    if group:
        yield group


def finished_parts(shards: Iterable[Shard]) -> dict[str, Finished]:
    parts: dict[str, set[int]] = defaultdict(set)
    lasts = {}
    for shard in shards:
        parts[shard.source].add(shard.part)
        if shard.last:
            lasts[shard.source] = shard.part
    return {source: Finished(frozenset(done), lasts.get(source)) for source, done in parts.items()}


def unfinished(units: Iterable[Unit], finished: Mapping[str, Finished]) -> list[Unit]:
    """`finished` is by source."""
    left = []
    for unit in units:
        if done := finished.get(unit.source):
            section = unit.section
            if section.parts is not None:
                own = range(section.first_part, section.first_part + section.parts)
                done = Finished(done.parts.intersection(own))
            unit = unit._replace(finished=done)
        left.append(unit)
    return [*filter(_has_work, left)]


def schedule(units: Sequence[Unit], workers: int, most: int, threads: bool = True) -> list[Unit]:
    """Deal out the units on paper, and give up to `most` workers to one that would take too long.

    They are threads, or else processes with a partition each.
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
    return next(unit.wanted(), None) is not None
