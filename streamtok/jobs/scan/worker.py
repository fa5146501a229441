"""What one worker of a scan does. It overlaps reading, the work on each batch, and the sink.

One thread reads and decompresses, a few blocks ahead and on into the next unit. The unit's own
threads parse the blocks and run the operators that have no state. The worker's main thread takes
their results in order, runs the other operators, and feeds the sink.

Where other workers fill all other cores, threads gain only while one waits for storage. Until that
happens the main thread does it all, which keeps a block in the cache and holds fewer of them.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, partial
from itertools import islice, takewhile
from typing import Any, NamedTuple

import numpy as np

from ...corpus.interface import BLOCK_BYTES, packed_problems
from ...pipeline.counts import Counts
from ...pipeline.rows import Rows
from ...pipeline.step import Operator, StatefulOperator
from ..executors.threads import Threads, result_of, run_ahead, wait_for
from .chain import OperatorChain
from .feeder import PartFeeder, SinkShare
from .meter import Advance
from .parts import PartEnd, PartStart, read_parts
from .sink import Part, Sink
from .source import LoadedBlock, Source, SourceBlock
from .timers import Timers, WaitDetector
from .units import Unit

# Reading pauses while the blocks in hand weigh this much together.
_ROOM = 1000
_LEAST_WEIGHT = _ROOM // 50


class Overlap(Enum):
    """When a worker reads and encodes in other threads than the one that feeds the sinks."""

    NEVER = auto()
    ON_DEMAND = auto()  # from its first wait for storage, or its first unit of several threads
    ALWAYS = auto()


@dataclass(frozen=True)
class ScanWork:
    """All that a worker needs for a scan. Called with units, it yields results and `Advance`s."""

    source: Source
    operators: tuple[Operator, ...]
    sinks: Mapping[str, Sink[Any]]
    divide: Callable[[Rows], Mapping[str, tuple[Rows, Counts]]] | None
    overlap: Overlap

    def __call__(self, units: Iterator[Unit]) -> Iterator[Any]:
        """Scan the units in this worker, and yield the sinks' results and `Advance`s."""
        with ExitStack() as stack:
            yield from _ScanWorker(self, stack).run(units)


class _DoneBlock(NamedTuple):
    """A block that the threads are done with, or a later slice of one, which has no `size`."""

    size: int | None
    loaded: LoadedBlock  # without its batches
    shares: dict[str, SinkShare]  # by the name of the sink


class _OpenPart(NamedTuple):
    """A part whose blocks are being read."""

    start: PartStart
    wanted_by: list[str]  # the names of the sinks
    begun: threading.Event  # set once the sinks have ended the part before it


_Event = _OpenPart | Future[_DoneBlock] | PartEnd


class _ScanWorker:
    """One worker's state during a scan. Its threads and sinks last as long as `stack`."""

    def __init__(self, work: ScanWork, stack: ExitStack) -> None:
        """Open a copy of each sink, and divide the operators before the first with state."""
        self._work, self._source, self._stack, self._timers = work, work.source, stack, Timers()
        self._checks = stack.enter_context(Threads(1))
        self._sinks = {name: copy(sink) for name, sink in work.sinks.items()}
        for sink in self._sinks.values():
            sink.open(stack, self._timers)
        operators = work.operators
        self._unordered = [*takewhile(lambda o: not isinstance(o, StatefulOperator), operators)]
        self._ordered = operators[len(self._unordered) :]
        self._most_rows = min(filter(None, (each.most_rows for each in operators)), default=None)
        self._size_left = 0  # of the unit's estimate, to which its advances must add up

    def run(self, units: Iterator[Unit]) -> Iterator[Any]:
        """Yield the results of the sinks, and among them an `Advance` for each block."""
        events, unit = self._stack.enter_context(closing(self._read(units))), None
        for opened in events:
            assert isinstance(opened, _OpenPart)
            if opened.start.unit is not unit:
                if self._size_left:
                    yield Advance(self._size_left)
                unit = opened.start.unit
                self._size_left = unit.size
            yield from self._consume(opened, events)
        for sink in self._sinks.values():
            yield from sink.finish()
        yield Advance(self._size_left, seconds=self._timers.take())

    # The thread that reads.

    def _read(self, units: Iterator[Unit]) -> Generator[_Event, None, None]:
        """Yield the events of all units in order: each part's start, its blocks' futures, its end.

        Once the stages overlap, other threads read and work ahead.
        """
        overlap, waits = self._work.overlap, WaitDetector()
        with ExitStack() as pools:
            # Each thread that encodes warms a memo of its own, so there are no spare ones.
            threads = cache(lambda count: pools.enter_context(Threads(count)))

            def start(count: int, call: Callable[[], _DoneBlock]) -> Future[_DoneBlock]:
                """Make the call in a pool of `count` threads or, without overlap, here and now."""
                return threads(count).start(call) if overlap is Overlap.ALWAYS else _done_now(call)

            weighed = self._events(units, start)
            try:
                while overlap is not Overlap.ALWAYS:
                    if not (drawn := [event for event, _ in islice(weighed, 1)]):
                        return
                    is_shared = isinstance(drawn[0], _OpenPart) and drawn[0].start.unit.threads > 1
                    yield drawn.pop()
                    if overlap is Overlap.ON_DEMAND and (is_shared or waits.has_waited()):
                        overlap = Overlap.ALWAYS
            except BaseException:
                weighed.close()
                raise
            yield from run_ahead(weighed, _ROOM)

    def _events(
        self,
        units: Iterator[Unit],
        start: Callable[[int, Callable[[], _DoneBlock]], Future[_DoneBlock]],
    ) -> Generator[tuple[_Event, int], None, None]:
        """Read the units, `start` the work on each block, and yield each event with its weight.

        The weight stands for the event's memory, out of `_ROOM`. `start` takes a number of threads
        and a call, and returns its future.
        """
        for unit in units:
            # A block for each thread, one more that waits for it, and one that is being written.
            room_bytes = BLOCK_BYTES * (2 * unit.threads + 1)
            with closing(read_parts(self._source, unit)) as events:
                for event in self._timers.each("read", events):
                    if isinstance(event, PartStart):
                        names = [name for name, sink in self._sinks.items() if sink.wants(*event)]
                        opened = _OpenPart(event, names, threading.Event())
                        yield opened, _LEAST_WEIGHT
                    elif isinstance(event, PartEnd):
                        yield event, _LEAST_WEIGHT
                    else:
                        for call, size in self._calls(opened, event):
                            weight = _ROOM * size // room_bytes + _LEAST_WEIGHT
                            yield start(unit.threads, call), weight
                            del call
                    del event

    def _calls(
        self, part: _OpenPart, block: SourceBlock
    ) -> Iterator[tuple[Callable[[], _DoneBlock], int]]:
        """Yield the calls that process a block, each with about the bytes of memory that it takes.

        That is one call, unless an operator limits the rows in a batch. Then the block is parsed
        here, and each slice gets a call of its own.
        """
        if (most := self._most_rows) is None:
            yield lambda: self._process(part, block.size, self._load(block)), block.size
            return
        loaded = self._load(block)
        yield partial(self._process, part, block.size, loaded._replace(batches=())), 0
        for rows in loaded.batches:
            for start in range(0, len(rows), most):
                some = rows.take(np.arange(start, min(start + most, len(rows))))
                later = LoadedBlock([some], loaded.locate, {})
                yield partial(self._process, part, None, later), BLOCK_BYTES

    # The unit's threads.

    def _load(self, block: SourceBlock) -> LoadedBlock:
        """Parse a block, and count the time as reading."""
        with self._timers.measure("read"):
            return block.load()

    def _process(self, part: _OpenPart, size: int | None, loaded: LoadedBlock) -> _DoneBlock:
        """Run the operators before the first with state on each sink's share of a block.

        Return the values, counts and bad rows by sink. `size` is None for a later slice of a block.
        """
        divide, shares = self._work.divide, {}
        divided = [divide(rows) if divide else {"": (rows, Counts())} for rows in loaded.batches]
        for name in part.wanted_by:
            sink = self._sinks[name]
            if sink.needs_whole_parts:
                wait_for(part.begun)
            reduce = (lambda rows: rows) if self._ordered else sink.reduce
            operators = self._chain(self._unordered, reduce)
            values = [value for each in divided for value in operators.feed(each[name][0])]
            counts, bad_rows = operators.take(loaded.locate)
            counts.documents += sum(map(len, loaded.batches))
            for other in filter(None, (loaded.counts, *(each[name][1] for each in divided))):
                counts += other
            shares[name] = SinkShare(values, counts, packed_problems(bad_rows))
        return _DoneBlock(size, loaded._replace(batches=()), shares)

    def _chain(self, operators: Iterable[Operator], reduce: Callable[[Rows], Any]) -> OperatorChain:
        """Return a new chain that treats bad rows as the source says."""
        source = self._source
        return OperatorChain(operators, reduce, self._timers, source.skips, source.texts)

    # The main thread.

    def _consume(self, opened: _OpenPart, events: Iterator[_Event]) -> Iterator[Any]:
        """Feed one part's blocks from `events` to the sinks, and yield results and `Advance`s."""
        feeders = {}
        for name in opened.wanted_by:
            sink = self._sinks[name]
            ordered = self._chain(self._ordered, sink.reduce) if self._ordered else None
            feeders[name] = PartFeeder(self._source, sink, Part(*opened.start), ordered)
        opened.begun.set()
        while isinstance(event := next(events), Future):
            size, loaded, shares = result_of(event)
            del event
            for name, feeder in feeders.items():
                yield from feeder.add(size, loaded, shares.pop(name))
            yield self._advance(size or 0, feeders.values())
        assert isinstance(event, PartEnd)
        checked = self._checks.start(self._source.check, opened.start.unit)
        for feeder in feeders.values():
            yield from feeder.end(event.last, checked)
        yield self._advance(0, feeders.values())

    def _advance(self, size: int, feeders: Iterable[PartFeeder]) -> Advance:
        """Return one `Advance` of `size` bytes, with all feeders' counts since the last call.

        They have all read the same documents, so those count once.
        """
        size = min(size, self._size_left)
        self._size_left -= size
        advance, *others = [feeder.take_news() for feeder in feeders] or [Advance(0)]
        for other in others:
            advance = advance._replace(counts=advance.counts + replace(other.counts, documents=0))
        return advance._replace(size=size, seconds=self._timers.take())


def _done_now(call: Callable[[], _DoneBlock]) -> Future[_DoneBlock]:
    """Make the call in this thread, and return its result as a future."""
    future: Future[_DoneBlock] = Future()
    future.set_result(call())
    return future
