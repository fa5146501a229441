"""What a worker does: it counts parts, and from time to time hands in the counts."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from ...columns.texts import whole_texts
from ...corpus import Problem
from ...corpus.columns import Selection
from ...corpus.interface import InputFile
from ...engine.interface import Pipeline
from ...errors import RowError
from ...jobs.units import Reader, Unit
from ..counting.counter import WordCounter
from ..counting.words import Words
from .stream import Piece
from .tally import Counted, Tally

# Handing in takes longer as the words grow in number. Waiting this many times as long before the
# next time keeps checkpoints to a small share of the work.
_WORK_PER_HANDOVER = 10


class Advance(NamedTuple):
    """A part has been counted."""

    size: int
    problems: list[Problem]


class Slow(NamedTuple):
    """The kernel cannot split the text. The parent warns, so that it is said once."""

    reason: str


class Handover(NamedTuple):
    """The next block of a worker's counts or, after the last, what they were made from."""

    worker: int
    content: Words | Tally


@dataclass(frozen=True)
class Counting:
    pipeline: Pipeline
    memory: int  # of each worker
    reader: Reader | None  # for units; pieces bring their text
    checkpoints: bool
    skip: bool

    def __call__(self, tasks: Iterator[Unit | Piece]) -> Iterator[Advance | Slow | Handover]:
        reasons: list[str] = []
        counter, tally = WordCounter(self.pipeline, self.memory, reasons.append), Tally()
        due = 0.0
        for task in tasks:
            if isinstance(task, Piece):
                parts = self._count_piece(task, counter)
            else:
                parts = self._count_unit(task, counter)
            for part, advance in parts:
                tally.add(part)
                if reasons:
                    yield Slow(reasons.pop())
                yield advance
                if self.checkpoints and (start := time.monotonic()) >= due:
                    yield from _hand_in(counter, tally)
                    tally = Tally()
                    due = start + (time.monotonic() - start) * _WORK_PER_HANDOVER
        if tally.sources:
            yield from _hand_in(counter, tally)

    def _count_unit(self, unit: Unit, counter: WordCounter) -> Iterator[tuple[Tally, Advance]]:
        assert self.reader is not None
        selection, url = self.reader.selection, unit.file.url

        def count(table: pa.Table, tally: Tally, number: int) -> None:
            texts = whole_texts(table[selection.texts[0]])
            counter.feed(texts)
            tally.note_texts(texts, url, number)

        for part in self.reader.parts(unit):
            tally = Tally()
            for batch in part.batches():
                part.apply(partial(count, tally=tally, number=part.number), batch)
            last = part.number if part.last else None
            tally.sources[url] = Counted(stamp_of(unit.file, selection), [part.number], last)
            yield tally, Advance(part.size, part.problems)

    def _count_piece(self, piece: Piece, counter: WordCounter) -> Iterator[tuple[Tally, Advance]]:
        tally = Tally({piece.name: Counted(piece.stamp, [0], 0)})
        problems = []
        spans = [(0, len(piece.texts))]
        while spans:
            start, stop = spans.pop()
            texts = whole_texts(piece.texts[start:stop])
            try:
                counter.feed(texts)
            except RowError as error:
                row = start + error.row
                if not self.skip:
                    raise RowError(piece.first_row + row, error.cause) from None
                problems.append(Problem("the stream", f"row {piece.first_row + row}", error.cause))
                spans += [(row + 1, stop), (start, row)]
            else:
                tally.note_texts(texts, piece.name, 0)
        yield tally, Advance(tally.text_bytes, problems)


def stamp_of(file: InputFile, selection: Selection) -> str:
    """Changes when the file does, or the text that is read from it."""
    return f"{file.size} {file.version} {selection.texts[0]} {selection.read.whole_files}"


def _hand_in(counter: WordCounter, tally: Tally) -> Iterator[Handover]:
    for block in counter.take():
        yield Handover(os.getpid(), block)
    yield Handover(os.getpid(), tally)
