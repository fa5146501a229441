"""Overlaps a worker's reading, its work on each batch, and its use of the results.

One thread reads and decompresses, a few blocks ahead and on into the next unit. The unit's own
threads parse the blocks and apply a function. The caller gets the results in order, part by part.
Each batch has a column `ORIGIN`, with the numbers of its rows within their block.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, chain
from operator import itemgetter
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from ..adapters.arrays import integers
from ..corpus import Batch, Problem
from ..corpus.interface import BLOCK_BYTES, BadFileError, Block, InputFile, packed_problems
from ..corpus.opening import reading
from ..corpus.scanning import SKIP_HINT
from ..errors import InputError
from ..shards.origins import ORIGIN
from ..storage.packed_list import PackedList
from .executors.thread_pool import stop_if_dropped
from .executors.threads import Threads, run_ahead
from .parts import End, Piece, Reader, Start
from .timers import Timers
from .units import Unit

Result = TypeVar("Result")

_ROOM = 1000
_LEAST_WEIGHT = _ROOM // 50
_MOST_PIECES = 256


class _Done(NamedTuple):
    """What became of a block, or of several small ones."""

    size: int
    results: list[Any]
    problems: PackedList[Problem]
    damage: list[Problem]
    rows: Counter[str]  # of each input, good and bad; empty for a later piece of the same block


_Event = Start | End | Future[_Done]


class Part(Generic[Result]):
    """The rows of one shard. Its attributes are complete once `results` has ended."""

    def __init__(self, start: Start, events: Iterator[_Event], reader: Reader) -> None:
        self.unit, self.number = start
        self.problems = packed_problems()  # the rows that were left out
        self.damage: list[Problem] = []  # why the reading of an input ended early
        self.last = False
        self.size = 0  # the decoded bytes so far
        self.rows: Counter[str] = Counter()  # those read from each input so far, good and bad
        self.first_row = 0  # the rows before the latest block
        self._events = events
        self._reader = reader
        self._read = 0

    def results(self) -> Iterator[list[Result]]:
        """Yield the results of each block: several, if it had bad rows."""
        while isinstance(event := next(self._events), Future):
            stop_if_dropped()
            done = event.result()
            self.size += done.size
            if done.rows:
                self.first_row, self._read = self._read, self._read + done.rows.total()
                self.rows.update(done.rows)
            self.reject(done.problems, done.damage)
            yield done.results
            del event, done
        assert isinstance(event, End)
        self.last = event.last

    def check_inputs(self) -> None:
        """Raise `JobError` if what was read may be of another version than was planned."""
        for file in {span.file.url: span.file for span in self.unit.spans}.values():
            self._reader.check(file)

    def reject(self, rows: Sequence[Problem], damage: Sequence[Problem] = ()) -> None:
        """Record these as skipped, or stop at the first."""
        if (rows or damage) and not self._reader.skips:
            first = min(chain(rows, damage), key=lambda problem: problem.url)
            self._reader.check(next(s.file for s in self.unit.spans if s.file.url == first.url))
            raise InputError(f"{first}. {SKIP_HINT}")
        self.problems.extend(rows)
        self.damage += damage


@dataclass(frozen=True)
class Pipeline(Generic[Result]):
    reader: Reader
    function: Callable[[InputFile, Batch], tuple[list[Result], Sequence[Problem]]]
    timers: Timers
    most_rows: int | None = None  # in a batch, if the function makes small rows large

    def parts(
        self, units: Iterator[Unit], inline: bool = False
    ) -> Generator[Part[Result], None, None]:
        """Each part must be read to its end before the next is drawn.

        With `inline`, the caller's thread does it all, and so holds the fewest blocks.
        """
        with ExitStack() as stack:
            # Each thread that encodes warms a memo of its own, so there are no spare ones.
            threads = cache(lambda count: stack.enter_context(Threads(count)))
            events: Iterator[_Event]
            if inline:
                weighed = self._events(units, lambda count, call: _done_now(call))
                events = map(itemgetter(0), stack.enter_context(closing(weighed)))
            else:
                weighed = self._events(units, lambda count, call: threads(count).start(call))
                events = stack.enter_context(closing(run_ahead(weighed, _ROOM)))
            for start in events:
                assert isinstance(start, Start)
                yield Part(start, events, self.reader)

    def results_of(self, piece: Piece) -> tuple[list[Result], list[Problem]]:
        """Do one piece in this thread. Also return what was skipped."""
        results: list[Result] = []
        problems: list[Problem] = []
        for call, _ in self._calls([piece]):
            done = call()
            problems += chain(done.damage, done.problems)
            if problems and not self.reader.skips:
                raise InputError(f"{problems[0]}. {SKIP_HINT}")
            results += done.results
        return results, problems

    def _events(
        self, units: Iterator[Unit], start: Callable[[int, Callable[[], _Done]], Future[_Done]]
    ) -> Generator[tuple[_Event, int], None, None]:
        for unit in units:
            # A block for each thread, one more that waits for it, and one that is being written.
            blocks_ahead = 2 * unit.threads + 1
            with closing(self.reader.read(unit)) as events:
                for event in self.timers.each("read", _gathered(events, unit.is_coalesced)):
                    if isinstance(event, list):
                        for call, size in self._calls(event):
                            weight = _ROOM * size // (BLOCK_BYTES * blocks_ahead) + _LEAST_WEIGHT
                            yield start(unit.threads, call), weight
                            del call
                    else:
                        yield event, _LEAST_WEIGHT
                    del event

    def _calls(self, pieces: list[Piece]) -> Iterator[tuple[Callable[[], _Done], int]]:
        """Yield what a thread is to do with pieces, and about how much memory that takes."""
        if self.most_rows is None:
            yield partial(self._load_and_apply, pieces), sum(piece.size for piece in pieces)
            return
        loaded = self._load(pieces)
        yield lambda: loaded._replace(results=[]), 0
        for file, whole in loaded.results:
            for batch in whole.split(self.most_rows):
                piece = _Done(0, [(file, batch)], packed_problems(), [], Counter())
                yield partial(self._apply, piece), BLOCK_BYTES

    def _load(self, pieces: list[Piece]) -> _Done:
        """Parse the pieces. The results are each batch with its file."""
        loaded = _Done(sum(piece.size for piece in pieces), [], packed_problems(), [], Counter())
        first, texts = 0, self.reader.selection.texts
        with self.timers.measure("read"):
            for file, block in pieces:
                batch = _batch_of(file, block)
                if isinstance(batch, Problem):
                    loaded.damage.append(batch)
                    continue
                rows = batch.table.num_rows + len(batch.left_out)
                numbers = np.delete(np.arange(first, first + rows), [*batch.left_out])
                table = batch.table.append_column(ORIGIN, integers(numbers, pa.int64()))
                if table.num_rows:
                    loaded.results.append((file, batch._replace(table=table, texts=texts)))
                loaded.problems.extend(batch.problems)
                loaded.rows[file.url] += rows
                first += rows
        return loaded

    def _load_and_apply(self, pieces: list[Piece]) -> _Done:
        """Parse the pieces and apply the function, to small batches as one.

        They go apart if their columns differ, or if an error needs the name of its own file.
        """
        loaded = self._load(pieces)
        if len(loaded.results) > 1:
            with suppress(pa.ArrowInvalid, InputError):
                return self._apply_as_one(loaded)
        return self._apply(loaded)

    def _apply_as_one(self, loaded: _Done) -> _Done:
        files, batches = zip(*loaded.results, strict=True)
        table = pa.concat_tables(batch.table for batch in batches)
        firsts = [0, *accumulate(batch.table.num_rows for batch in batches)]

        def placed(problem: Problem) -> Problem:
            at = bisect_right(firsts, row := int(problem.place)) - 1
            return Problem(files[at].url, batches[at].place(row - firsts[at]), problem.cause)

        results, problems = self.function(files[0], Batch(table, str, texts=batches[0].texts))
        loaded.problems.extend(map(placed, problems))
        return loaded._replace(results=results)

    def _apply(self, loaded: _Done) -> _Done:
        done = loaded._replace(results=[])
        for file, batch in loaded.results:
            results, problems = self.function(file, batch)
            done.results.extend(results)
            done.problems.extend(problems)
        return done


def _done_now(call: Callable[[], _Done]) -> Future[_Done]:
    future: Future[_Done] = Future()
    future.set_result(call())
    return future


def _gathered(
    events: Iterator[Start | Piece | End], coalesced: bool
) -> Iterator[Start | list[Piece] | End]:
    """Put pieces into lists: alone, or those of small inputs together, up to a block's size."""
    held: list[Piece] = []
    size = 0
    for event in events:
        if isinstance(event, Piece):
            held.append(event)
            size += event.size
            if coalesced and size < BLOCK_BYTES and len(held) < _MOST_PIECES:
                continue
        if held:
            yield held
            held, size = [], 0
        if not isinstance(event, Piece):
            yield event
        del event


def _batch_of(file: InputFile, block: Block | Problem) -> Batch | Problem:
    if not isinstance(block, Block):
        return block
    try:
        with reading(file):
            return block.load()
    except BadFileError as error:
        return Problem(file.url, "", str(error))
