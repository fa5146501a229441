"""What a worker does: it counts parts, and from time to time hands in the counts."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from ...columns.texts import whole_texts
from ...corpus import Batch, Problem
from ...engine.interface import Pipeline, Texts
from ...errors import InputError
from ...executors.threads import Threads
from ...jobs import pipeline as job_pipeline
from ...jobs.bad_rows import apply_to_good_rows
from ...jobs.parts import Reader
from ...jobs.timers import Timers
from ...jobs.units import Unit
from ..counting.counter import WordCounter
from ..counting.words import Words
from .stream import Piece
from .tally import Counted, Tally, version_of

# Handing in takes longer as the words grow in number. Waiting this many times as long before the
# next time keeps checkpoints to a small share of the work.
_WORK_PER_HANDOVER = 10


class Advance(NamedTuple):
    """A part has been counted."""

    size: int
    problems: list[Problem]


class Handover(NamedTuple):
    """The next block of a worker's counts or, after the last, what they were made from."""

    worker: int
    content: Words | Tally


class _Counters:
    """A counter for each thread that is counting at once."""

    def __init__(self, pipeline: Pipeline, memory: int) -> None:
        self._pipeline, self._memory = pipeline, memory
        self._idle: list[WordCounter] = []

    def count(self, table: pa.Table, column: str) -> Texts:
        try:
            counter = self._idle.pop()
        except IndexError:
            # The first process has already said so if the kernel cannot split the text.
            counter = WordCounter(self._pipeline, self._memory, lambda reason: None)
        try:
            texts = whole_texts(table[column])
            counter.feed(texts)
            return texts
        finally:
            self._idle.append(counter)

    def hand_in(self, tally: Tally) -> Iterator[Handover]:
        for other in self._idle[1:]:
            self._idle[0].add_run(other.take())
        for block in self._idle[0].take() if self._idle else ():
            yield Handover(os.getpid(), block)
        yield Handover(os.getpid(), tally)


@dataclass(frozen=True)
class Counting:
    pipeline: Pipeline
    memory: int  # of each counter
    reader: Reader
    checkpoints: bool
    reading: str | None = None  # how units are read; None for the pieces of a stream

    def __call__(self, tasks: Iterator[Any]) -> Iterator[Advance | Handover]:
        counters, tally = _Counters(self.pipeline, self.memory), Tally()
        count = self._count_pieces if self.reading is None else self._count_units
        due = 0.0
        with closing(count(tasks, counters)) as parts:
            for part, advance in parts:
                tally.add(part)
                yield advance
                if self.checkpoints and (start := time.monotonic()) >= due:
                    yield from counters.hand_in(tally)
                    tally = Tally()
                    due = start + (time.monotonic() - start) * _WORK_PER_HANDOVER
        if tally.sources:
            yield from counters.hand_in(tally)

    def _count_units(
        self, units: Iterator[Unit], counters: _Counters
    ) -> Generator[tuple[Tally, Advance], None, None]:
        """Only reading runs on into the next part, since counts are handed in by whole parts."""
        assert self.reading is not None
        batches = job_pipeline.Pipeline(self.reader, lambda file, batch: ([batch], []), Timers())
        with closing(batches.parts(units)) as parts:
            for part in parts:
                file, tally = part.unit.spans[0].file, Tally()
                for counted, problems in self._count_part(part, counters):
                    part.reject(problems)
                    for texts in counted:
                        tally.note_texts(texts, file.url, part.number)
                part.check_inputs()
                tally.note_content(file.url)
                last = part.number if part.last else None
                tally.sources[file.url] = Counted(
                    version_of(file, self.reading), [part.number], last
                )
                yield tally, Advance(part.size, part.problems + part.damage)

    def _count_part(
        self, part: job_pipeline.Part[Batch], counters: _Counters
    ) -> Iterator[tuple[list[Texts], list[Problem]]]:
        running: deque[Future[tuple[list[Texts], list[Problem]]]] = deque()
        with Threads(part.unit.threads) as threads:
            for batches in part.results():
                for batch in batches:
                    running.append(threads.start(self._count, part.unit.source, batch, counters))
                if len(running) > part.unit.threads:
                    yield running.popleft().result()
            yield from map(Future.result, running)

    def _count_pieces(
        self, pieces: Iterator[Piece], counters: _Counters
    ) -> Generator[tuple[Tally, Advance], None, None]:
        read = self.reader.selection.read
        for piece in pieces:
            batch = Batch(pa.Table.from_arrays([piece.texts], [read.column]), piece.place)
            counted, problems = self._count("the stream", batch, counters)
            if problems and read.on_error != "skip":
                raise InputError(str(problems[0]))
            tally = Tally({piece.name: Counted(piece.version, [0], 0)})
            for texts in counted:
                tally.note_texts(texts, piece.name, 0)
            tally.note_content(piece.name)
            yield tally, Advance(tally.text_bytes, problems)

    def _count(
        self, url: str, batch: Batch, counters: _Counters
    ) -> tuple[list[Texts], list[Problem]]:
        selection = self.reader.selection
        return apply_to_good_rows(
            lambda table: counters.count(table, selection.texts[0]),
            url,
            batch,
            skip=selection.read.on_error == "skip",
        )
