"""Divides a corpus into units of work, and reads a unit part by part."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from ..corpus.interface import BadFileError, Batch, Block, InputFile, Problem, Section
from ..corpus.opening import reading
from ..corpus.scanning import SKIP_HINT, Corpus, kind_of
from ..errors import InputError, RowError

Result = TypeVar("Result")


class Finished(NamedTuple):
    """The parts of an input that need no more work."""

    parts: frozenset[int] = frozenset()
    last: int | None = None  # the number of the input's last part, if that is known


@dataclass(frozen=True)
class Unit:
    """Every `lanes`th part of a section, counting from `lane`.

    Units that share a section all read through it, and each does the costly work for its own parts.
    How many lanes there are has no effect on any part.
    """

    file: InputFile
    columns: dict[str, str]
    section: Section
    ends_file: bool
    stop: int | None  # the number after the section's last part, if that is known
    lane: int = 0
    lanes: int = 1
    finished: frozenset[int] = frozenset()

    def wanted(self) -> Iterator[int]:
        first = self.section.first_part + self.lane
        numbers = (
            count(first, self.lanes) if self.stop is None else range(first, self.stop, self.lanes)
        )
        return (number for number in numbers if number not in self.finished)

    @property
    def size(self) -> int:
        """An estimate of the decoded bytes in the wanted parts."""
        left = self.section.size - len(self.finished) * self.section.part_size
        return max(1, left // self.lanes)


def plan_units(
    corpus: Corpus,
    workers: int,
    *,
    finished: Mapping[str, Finished] | None = None,
    rank: int = 0,
    world_size: int = 1,
) -> list[Unit]:
    """Return this rank's units, largest first. `finished` is by URL."""
    whole = []
    for file, layout in corpus.sources:
        done = (finished or {}).get(file.url, Finished())
        for section in layout.sections:
            if section.parts is None:
                stop, parts = None if done.last is None else done.last + 1, done.parts
            else:
                stop = section.first_part + section.parts
                parts = done.parts.intersection(range(section.first_part, stop))
            ends_file = section is layout.sections[-1]
            # A dataset reaches each worker once, with the reader.
            bare = replace(file, dataset=None)
            whole.append(Unit(bare, layout.columns, section, ends_file, stop, finished=parts))
    # Every rank must make the same division, whatever is finished and however many workers it has.
    whole.sort(key=lambda unit: -unit.section.size)
    whole = [unit for unit in whole[rank::world_size] if _has_work(unit)]
    return sorted(filter(_has_work, _in_lanes(whole, workers)), key=lambda unit: -unit.size)


def _in_lanes(whole: list[Unit], workers: int) -> Iterator[Unit]:
    """Deal out the units on paper, and divide each that would keep one worker past its share."""
    share = sum(unit.size for unit in whole) / workers
    loads = [0.0] * workers
    for unit in sorted(whole, key=lambda unit: -unit.size):
        needed = round(unit.size / max(1, share - loads[0]) + 0.25)
        lanes = max(1, min(needed, workers, unit.section.readers, unit.section.parts or workers))
        for lane in range(lanes):
            heapq.heapreplace(loads, loads[0] + unit.size / lanes)
            yield replace(unit, lane=lane, lanes=lanes)


def _has_work(unit: Unit) -> bool:
    return next(unit.wanted(), None) is not None


class Part:
    """The rows of one shard. `problems` and `last` are known once `batches` has ended."""

    def __init__(self, number: int, unit: Unit, blocks: _Blocks, skip: bool) -> None:
        self.number = number
        self.problems: list[Problem] = []
        self.damage: Problem | None = None  # the one of them that ended the reading
        self.last = False
        self.size = 0  # the decoded bytes so far
        self._unit = unit
        self._blocks = blocks
        self._skip = skip

    def batches(self) -> Iterator[Batch]:
        for block in self._blocks.of_part(self.number):
            self.size += block.size
            if isinstance(block, _Damage):
                self._reject(block.problem)
                self.damage = block.problem
                continue
            batch = block.load()
            for problem in batch.problems:
                self._reject(problem)
            if batch.table.num_rows:
                yield batch
        if self._unit.section.parts is None:
            self.last = self._blocks.ended
        else:
            self.last = self._unit.ends_file and self.number + 1 == self._unit.stop

    def apply(self, function: Callable[[pa.Table], Result], batch: Batch) -> list[Result]:
        """Apply a function that may raise `RowError` to the batch, or to its runs of good rows."""
        results = []
        spans = [(0, batch.table.num_rows)]
        while spans:
            start, stop = spans.pop()
            try:
                if start < stop:
                    results.append(function(batch.table.slice(start, stop - start)))
            except RowError as error:
                row = start + error.row
                self._reject(Problem(self._unit.file.url, batch.place(row), error.cause))
                spans += [(row + 1, stop), (start, row)]
        return results

    def _reject(self, problem: Problem) -> None:
        if not self._skip:
            raise InputError(f"{problem}. {SKIP_HINT}")
        self.problems.append(problem)


class Reader:
    """Reads the units of one corpus. Each worker gets a copy."""

    def __init__(self, corpus: Corpus) -> None:
        self.selection = corpus.selection
        self._skip = corpus.skip
        self._dataset: Any = corpus.sources[0].file.dataset

    def parts(self, unit: Unit) -> Iterator[Part]:
        """Yield the unit's parts. Each must be read to its end before the next is drawn."""
        with closing(self._stream(unit)) as stream:
            blocks = _Blocks(stream, unit.section)
            for number in unit.wanted():
                blocks.skip_to(number)
                if blocks.ended and unit.section.parts is None and number > 0:
                    return
                yield Part(number, unit, blocks, self._skip)

    def _stream(self, unit: Unit) -> Generator[Block | _Damage, None, None]:
        file = replace(unit.file, dataset=self._dataset)
        try:
            with reading(file):
                yield from kind_of(file).blocks(file, unit.section, unit.columns, self.selection)
        except BadFileError as error:
            yield _Damage(Problem(file.url, "", str(error)))


class _Damage(NamedTuple):
    """Stands for the rest of a section that cannot be read."""

    problem: Problem
    size: int = 0


class _Blocks:
    """A section's blocks, with the number of the part that the next one belongs to."""

    def __init__(self, stream: Iterator[Block | _Damage], section: Section) -> None:
        self._stream = stream
        self._section = section
        self._next = next(stream, None)
        self._part = section.first_part
        self._filled = 0

    @property
    def ended(self) -> bool:
        return self._next is None

    def skip_to(self, part: int) -> None:
        while self._next is not None and self._part < part:
            self._advance(self._next.size)

    def of_part(self, part: int) -> Iterator[Block | _Damage]:
        while self._next is not None and self._part == part:
            yield self._next
            self._advance(self._next.size)

    def _advance(self, size: int) -> None:
        section = self._section
        self._filled += size
        takes_rest = self._part - section.first_part + 1 == section.parts
        if self._filled >= section.part_size and not takes_rest:
            self._part += 1
            self._filled = 0
        self._next = next(self._stream, None)
