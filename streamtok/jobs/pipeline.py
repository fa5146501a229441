"""Overlaps a worker's reading, its work on each batch, and its use of the results.

One thread reads and decompresses, a few blocks ahead and on into the next unit. The unit's own
threads parse the blocks and apply a function. The caller gets the results in order, part by part.
Each batch has a column `ORIGIN`, with the numbers of its rows within their block.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from ..columns.arrays import integers
from ..corpus import Batch, Problem
from ..corpus.interface import BLOCK_BYTES, BadFileError, Block, InputFile
from ..corpus.opening import reading
from ..corpus.scanning import SKIP_HINT
from ..errors import InputError, RowError
from ..executors.threads import Threads, run_ahead
from ..shards.origins import ORIGIN
from .parts import End, Piece, Reader, Start
from .steps.chain import UnplacedError
from .timers import Timers
from .units import Unit

Result = TypeVar("Result")

_ROOM = 1000
_LEAST_WEIGHT = _ROOM // 50


class _Done(NamedTuple):
    """What became of a block."""

    file: InputFile
    size: int
    results: list[Any]
    problems: list[Problem]
    damage: Problem | None = None
    rows: int | None = None  # good and bad; None for a later piece of the same block


_Event = Start | End | Future[_Done]


class Part(Generic[Result]):
    """The rows of one shard. Its attributes are complete once `results` has ended."""

    def __init__(self, start: Start, events: Iterator[_Event], reader: Reader) -> None:
        self.unit, self.number = start
        self.problems: list[Problem] = []  # the rows that were left out
        self.damage: list[Problem] = []  # why the reading of an input ended early
        self.last = False
        self.size = 0  # the decoded bytes so far
        self.rows: Counter[str] = Counter()  # those read from each input so far, good and bad
        self.first_row = 0  # the rows before the latest block
        self._events = events
        self._reader = reader
        self._read = 0

    def results(self) -> Iterator[list[Result]]:
        """Yield those of each block: one for each of its runs of good rows."""
        while isinstance(event := next(self._events), Future):
            done = event.result()
            self.size += done.size
            if done.rows is not None:
                self.first_row, self._read = self._read, self._read + done.rows
                self.rows[done.file.url] += done.rows
            if done.damage:
                self.reject(done.file, done.damage, self.damage)
            for problem in done.problems:
                self.reject(done.file, problem, self.problems)
            yield done.results
            del event, done
        assert isinstance(event, End)
        self.last = event.last

    def check_inputs(self) -> None:
        """Raise `JobError` if what was read may be of another version than was planned."""
        for file in {span.file.url: span.file for span in self.unit.spans}.values():
            self._reader.check(file)

    def reject(self, file: InputFile, problem: Problem, skipped: list[Problem]) -> None:
        if not self._reader.skips:
            self._reader.check(file)
            raise InputError(f"{problem}. {SKIP_HINT}")
        skipped.append(problem)


@dataclass(frozen=True)
class Pipeline(Generic[Result]):
    reader: Reader
    function: Callable[[InputFile, Batch], tuple[list[Result], list[Problem]]]
    timers: Timers
    most_rows: int | None = None  # in a batch, if the function makes small rows large

    def parts(self, units: Iterator[Unit]) -> Generator[Part[Result], None, None]:
        """Each part must be read to its end before the next is drawn."""
        with ExitStack() as stack:
            # Each thread that encodes warms a memo of its own, so there are no spare ones.
            threads = cache(lambda count: stack.enter_context(Threads(count)))
            with closing(run_ahead(self._events(units, threads), _ROOM)) as events:
                for start in events:
                    assert isinstance(start, Start)
                    yield Part(start, events, self.reader)

    def results_of(self, piece: Piece) -> tuple[list[Result], list[Problem]]:
        """Do one piece in this thread. Also return what was skipped."""
        results, problems = [], []
        for call, _ in self._calls(piece):
            done = call()
            problems += [done.damage] if done.damage else done.problems
            if problems and not self.reader.skips:
                raise InputError(f"{problems[0]}. {SKIP_HINT}")
            results += done.results
        return results, problems

    def _events(
        self, units: Iterator[Unit], threads: Callable[[int], Threads]
    ) -> Generator[tuple[_Event, int], None, None]:
        for unit in units:
            # A block for each thread, one more that waits for it, and one that is being written.
            blocks_ahead = 2 * unit.threads + 1
            with closing(self.reader.read(unit)) as events:
                for event in self.timers.each("read", events):
                    if isinstance(event, Piece):
                        for call, size in self._calls(event):
                            weight = _ROOM * size // (BLOCK_BYTES * blocks_ahead) + _LEAST_WEIGHT
                            yield threads(unit.threads).start(call), weight
                            del call
                    else:
                        yield event, _LEAST_WEIGHT
                    del event

    def _calls(self, piece: Piece) -> Iterator[tuple[Callable[[], _Done], int]]:
        """Yield what a thread is to do with a piece, and about how much memory that takes."""
        if self.most_rows is None:
            yield lambda: self._apply(self._load(piece)), piece.size
            return
        loaded = self._load(piece)
        yield lambda: loaded._replace(results=[]), 0
        for batch in (part for whole in loaded.results for part in whole.split(self.most_rows)):
            yield partial(self._apply, _Done(piece.file, 0, [batch], [])), BLOCK_BYTES

    def _load(self, piece: Piece) -> _Done:
        file, block = piece
        if not isinstance(block, Block):
            return _Done(file, 0, [], [], block)
        try:
            with self.timers.measure("read"), reading(file):
                batch = block.load()
        except BadFileError as error:
            return _Done(file, block.size, [], [], Problem(file.url, "", str(error)))
        rows = batch.table.num_rows + len(batch.left_out)
        origins = integers(np.delete(np.arange(rows), [*batch.left_out]), pa.int64())
        batch = batch._replace(table=batch.table.append_column(ORIGIN, origins))
        return _Done(file, block.size, [batch] * bool(len(origins)), [*batch.problems], None, rows)

    def _apply(self, loaded: _Done) -> _Done:
        for batch in loaded.results:
            results, problems = self.function(loaded.file, batch)
            return loaded._replace(results=results, problems=loaded.problems + problems)
        return loaded


def apply_to_good_rows(
    function: Callable[[pa.Table], Result], url: str, batch: Batch, skip: bool
) -> tuple[list[Result], list[Problem]]:
    """Apply a function that may raise `RowError` to the batch, or to its runs of good rows."""
    results = []
    problems: list[Problem] = []
    spans = [(0, batch.table.num_rows)]
    while spans and (skip or not problems):
        start, stop = spans.pop()
        try:
            if start < stop:
                results.append(function(batch.table.slice(start, stop - start)))
        except UnplacedError as error:
            if stop - start == 1:
                problems.append(Problem(url, batch.place(start), error.cause))
            else:
                spans += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
        except RowError as error:
            row = start + error.row
            problems.append(Problem(url, batch.place(row), error.cause))
            spans += [(row + 1, stop), (start, row)]
    return results, problems
