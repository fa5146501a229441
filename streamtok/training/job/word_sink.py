"""The sink of `train`: it counts words, and from time to time hands in the counts."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from ...adapters.text_arrays import whole_texts
from ...engine.interface import Texts
from ...jobs.scan.sink import Part, Sink, Workload
from ...jobs.scan.timers import Timers
from ...pipeline.rows import Rows
from ..counting.counter import WordCounter
from ..counting.runs import SortedRun
from ..counting.words import Words
from .tally import Counted, Tally, version_of

LEAST_WORKER_MEMORY = 100_000_000  # with less, a worker's buffers alone would pass its share
# Handing in takes longer as the words grow in number. Waiting this many times as long before the
# next time keeps checkpoints to a small share of the work.
_WORK_PER_HANDOVER = 10


class Handover(NamedTuple):
    """The next block of a worker's counts or, after the last, what they were made from."""

    key: bytes  # tells it from those that arrive at the same time
    content: Words | Tally
    run: SortedRun | None = None  # with the tally, in place of blocks, within one process


class WordSink(Sink[Handover]):
    """Counts the words of a column as `like` does, within a `budget` of bytes for all workers.

    `reading` is what `describe_reading` says of the files, or None for a stream. With
    `checkpoints`, counts are handed in after some parts, and not only at the end.
    """

    is_frugal = True

    def __init__(
        self, like: WordCounter, budget: int, column: str, reading: str | None, checkpoints: bool
    ) -> None:
        """Take from `like` the stages that split text, and whether counting holds the GIL."""
        self._pipeline, self.holds_gil = like.pipeline, not like.releases_gil()
        self._budget, self._column, self._reading = budget, column, reading
        self._checkpoints = self.needs_whole_parts = checkpoints

    def expect(self, workload: Workload) -> None:
        """Divide the memory budget among the counters that may run at once.

        Each thread has a counter, and the widest units may run at once.
        """
        workers, threads = workload.workers, sorted(task.threads for task in workload.tasks)
        memory = max(self._budget // workers, min(self._budget, LEAST_WORKER_MEMORY))
        self._memory = memory * workers // max(workers, sum(threads[-workers:]))
        self._in_process = workload.in_process

    def open(self, stack: ExitStack, timers: Timers) -> None:
        """Prepare a worker: it starts with no word counters and an empty tally."""
        self._idle: list[WordCounter] = []  # one for each thread that has counted at once
        self._tally, self._due = Tally(), 0.0  # since the last handover

    def reduce(self, rows: Rows) -> Texts:
        """Count the words of a batch, and return its texts."""
        try:
            counter = self._idle.pop()
        except IndexError:
            # The first process has already said so if the kernel cannot split the text.
            counter = WordCounter(self._pipeline, self._memory, lambda reason: None)
        try:
            texts = whole_texts(rows[self._column])
            counter.feed(texts)
            return texts
        finally:
            self._idle.append(counter)

    def begin(self, part: Part) -> None:
        """Start an empty tally for a part."""
        self._of_part = Tally()

    def add(self, part: Part, values: list[Texts]) -> Iterable[Handover]:
        """Note the rows, bytes and a sample of counted texts in the part's tally. Return ()."""
        for texts in values:
            self._of_part.note_texts(texts, part.unit.name, part.number)
        return ()

    def end(self, part: Part) -> Iterator[Handover]:
        """Record the part as counted, and yield the counts so far if a checkpoint is due."""
        name, (input,), tally = part.unit.name, part.unit.inputs, self._of_part
        tally.note_content(name)
        version = input.version if self._reading is None else version_of(input, self._reading)
        tally.sources[name] = Counted(version, [part.number], part.number if part.last else None)
        self._tally.add(tally)
        if self._checkpoints and (start := time.monotonic()) >= self._due:
            yield from self.finish()
            self._due = start + (time.monotonic() - start) * _WORK_PER_HANDOVER

    def finish(self) -> Iterator[Handover]:
        """Yield the counts and tally of the parts since the last handover, if there are any."""
        tally, self._tally = self._tally, Tally()
        if not tally.sources:
            return
        for other in self._idle[1:]:
            self._idle[0].add_run(other.take())
        key, run = os.urandom(8), self._idle[0].take() if self._idle else SortedRun.of(())
        if not self._in_process:
            yield from (Handover(key, block) for block in run)
        yield Handover(key, tally, run if self._in_process else None)
