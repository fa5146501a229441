"""What a worker does: it counts parts, and from time to time hands in the counts."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from ...adapters.text_arrays import whole_texts
from ...corpus import Batch, Problem
from ...engine.interface import Pipeline, Texts
from ...jobs import pipeline as job_pipeline
from ...jobs.bad_rows import apply_to_good_rows
from ...jobs.executors.threads import Threads
from ...jobs.parts import Reader
from ...jobs.timers import Timers
from ...jobs.units import Unit
from ..counting.counter import WordCounter
from ..counting.runs import SortedRun
from ..counting.words import Words
from .stream import Piece
from .sweep import Advance, apply_to_piece
from .tally import Counted, Tally, version_of

# Handing in takes longer as the words grow in number. Waiting this many times as long before the
# next time keeps checkpoints to a small share of the work.
_WORK_PER_HANDOVER = 10


class Handover(NamedTuple):
    """The next block of a worker's counts or, after the last, what they were made from."""

    key: bytes  # tells it from those that arrive at the same time
    content: Words | Tally
    run: SortedRun | None = None  # with the tally, in place of blocks, within one process


class _Counters:
    """A counter for each thread that is counting at once."""

    def __init__(self, pipeline: Pipeline, memory: int, column: str) -> None:
        self._pipeline, self._memory, self._column = pipeline, memory, column
        self._idle: list[WordCounter] = []

    def count(self, table: pa.Table) -> Texts:
        try:
            counter = self._idle.pop()
        except IndexError:
            # The first process has already said so if the kernel cannot split the text.
            counter = WordCounter(self._pipeline, self._memory, lambda reason: None)
        try:
            texts = whole_texts(table[self._column])
            counter.feed(texts)
            return texts
        finally:
            self._idle.append(counter)

    def take(self) -> SortedRun:
        for other in self._idle[1:]:
            self._idle[0].add_run(other.take())
        return self._idle[0].take() if self._idle else SortedRun.of(())


@dataclass(frozen=True)
class Counting:
    pipeline: Pipeline
    memory: int  # of each counter
    reader: Reader
    checkpoints: bool
    reading: str | None  # how units are read; None for the pieces of a stream
    is_local: bool  # its results stay in this process
    inline: bool  # one thread reads and counts

    def __call__(self, tasks: Iterator[Any]) -> Iterator[Advance | Handover]:
        counters = _Counters(self.pipeline, self.memory, self.reader.selection.texts[0])
        tally = Tally()
        count = self._count_pieces if self.reading is None else self._count_units
        due = 0.0
        with closing(count(tasks, counters)) as parts:
            for part, advance in parts:
                tally.add(part)
                yield advance
                if self.checkpoints and (start := time.monotonic()) >= due:
                    yield from self._hand_in(tally, counters.take())
                    tally = Tally()
                    due = start + (time.monotonic() - start) * _WORK_PER_HANDOVER
        if tally.sources:
            yield from self._hand_in(tally, counters.take())

    def _hand_in(self, tally: Tally, run: SortedRun) -> Iterator[Handover]:
        key = os.urandom(8)
        if not self.is_local:
            yield from (Handover(key, block) for block in run)
        yield Handover(key, tally, run if self.is_local else None)

    def _count_units(
        self, units: Iterator[Unit], counters: _Counters
    ) -> Generator[tuple[Tally, Advance], None, None]:
        """Only reading runs on into the next part, since counts are handed in by whole parts."""
        assert self.reading is not None
        batches = job_pipeline.Pipeline(self.reader, lambda file, batch: ([batch], []), Timers())
        with closing(batches.parts(units, self.inline)) as parts:
            for part in parts:
                file, tally = part.unit.spans[0].file, Tally()
                for counted, problems in self._count_part(part, counters):
                    part.reject(problems)
                    while counted:  # lets go of the text before more is read
                        tally.note_texts(counted.pop(0), file.url, part.number)
                part.check_inputs()
                tally.note_content(file.url)
                last = part.number if part.last else None
                tally.sources[file.url] = Counted(
                    version_of(file, self.reading), [part.number], last
                )
                yield tally, Advance(part.size, part.problems + part.damage)

    def _count_part(
        self, part: job_pipeline.Part[Batch], counters: _Counters
    ) -> Iterator[tuple[list[Texts], Sequence[Problem]]]:
        count = partial(
            apply_to_good_rows, counters.count, part.unit.source, skip=self.reader.skips
        )
        if self.inline:
            yield from map(count, chain.from_iterable(part.results()))
            return
        running: deque[Future[tuple[list[Texts], Sequence[Problem]]]] = deque()
        with Threads(part.unit.threads) as threads:
            for batches in part.results():
                for batch in batches:
                    running.append(threads.start(count, batch))
                if len(running) > part.unit.threads:
                    yield running.popleft().result()
            yield from map(Future.result, running)

    def _count_pieces(
        self, pieces: Iterator[Piece], counters: _Counters
    ) -> Generator[tuple[Tally, Advance], None, None]:
        for piece in pieces:
            counted, problems = apply_to_piece(counters.count, piece, self.reader)
            tally = Tally({piece.name: Counted(piece.version, [0], 0)})
            for texts in counted:
                tally.note_texts(texts, piece.name, 0)
            tally.note_content(piece.name)
            yield tally, Advance(tally.text_bytes, problems)
