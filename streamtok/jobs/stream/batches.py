"""Packs a reader's documents through all epochs, and tells how to resume at each batch."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import count

from ...corpus import Problem
from ...errors import InputError
from ...pipeline.pack.carrying import CarryingOperator, TokenTally
from ...pipeline.rows import Rows
from ...pipeline.step import Operator, StatefulOperator
from ..scan.chain import OperatorChain
from ..scan.meter import Advance, Meter
from ..scan.timers import Timers
from .documents import EncodedDocuments
from .state import BatchPlace, StreamPosition, StreamState

# A stream without end gives up after so many epochs in a row that give it nothing.
_MOST_EMPTY_EPOCHS = 16


def final_batches(state: StreamState) -> Generator[tuple[StreamPosition, Rows], None, None]:
    """Yield the rows from the state's place on, each batch with the position that starts at it."""
    plan, (start, tokens, _, _) = state.plan, state.position
    before, _, after, _ = plan.job.stages(plan.schemas)
    meter, epochs = Meter(warning=plan.job.warning), plan.options.epochs
    documents = EncodedDocuments(plan, before, state.reader, meter)
    packing, empty_epochs = _FollowedPacking(after, tokens, meter), 0
    stop = None if epochs is None else state.first_epoch + epochs
    for epoch in count(start.epoch) if stop is None else range(start.epoch, stop):
        first = start if epoch == start.epoch else BatchPlace(epoch)
        progress = packing.progress
        with closing(documents.batches(first)) as batches:
            for place, rows in batches:
                yield from packing.feed(place, rows)
        # Rows that are short anyway hold one epoch each, and so no document twice.
        if epoch + 1 == stop or not packing.tally.fills_rows:
            yield from packing.flush()
        empty_epochs = 0 if packing.progress > progress else empty_epochs + 1
        if stop is None and empty_epochs >= _MOST_EMPTY_EPOCHS:
            rank, _, worker, _ = state.reader
            raise InputError(
                f"worker {worker} of rank {rank} gets no rows, so its stream cannot go on for "
                "ever: check what the steps drop, or use more data or fewer workers"
            )
    meter.end()


def check_resumable(operators: Sequence[Operator]) -> None:
    """Raise `InputError` if an operator has state, unless it is a carrying packer that is first.

    `operators` are those from the first packer on.
    """
    for at, operator in enumerate(operators):
        if isinstance(operator, StatefulOperator) and (
            at or not isinstance(operator, CarryingOperator)
        ):
            raise InputError(
                f"a stream cannot resume the step {operator.name} after packing: leave it out"
            )


class _FollowedPacking:
    """Runs the operators from the first packer on, if any, and follows where its remainder began.

    `tokens` at the start of the first batch are in rows already.
    """

    def __init__(self, operators: Sequence[Operator], tokens: int, meter: Meter) -> None:
        """Start the operators, with a packer that reports its tokens to `tally`."""
        self.tally, self._meter, self._rows = TokenTally(packed=tokens), meter, 0
        following = [
            each.tallying(self.tally) if isinstance(each, CarryingOperator) else each
            for each in operators
        ]
        self._chain = OperatorChain(following, lambda rows: rows, Timers())
        # The batches that the remainder lies in, each with the number of tokens before it.
        self._open: deque[tuple[BatchPlace, int]] = deque()

    def feed(self, place: BatchPlace, rows: Rows) -> Iterator[tuple[StreamPosition, Rows]]:
        """Pack a batch of documents, and yield the finished rows with their resume position."""
        self._open.append((place, self.tally.taken))
        position = self._position()
        return self._checked(position, self._chain.feed(rows))

    def flush(self) -> Iterator[tuple[StreamPosition, Rows]]:
        """Yield the rows that the packer still holds, with their resume position."""
        if self._open:
            position = self._position()
            yield from self._checked(position, [*self._chain.flush()])

    @property
    def progress(self) -> int:
        """The tokens taken plus the rows made so far, which shows whether an epoch gave any."""
        return self.tally.taken + self._rows

    def _position(self) -> StreamPosition:
        """Return the position from which a new packer would make the same next rows."""
        while len(self._open) > 1 and self._open[1][1] <= self.tally.packed:
            self._open.popleft()
        place, before = self._open[0]
        return StreamPosition(place, self.tally.packed - before)

    def _checked(
        self, position: StreamPosition, made: Sequence[Rows]
    ) -> Iterator[tuple[StreamPosition, Rows]]:
        """Report the latest counts, and yield each batch of `made` with `position`.

        Raises `InputError` if an operator has refused a row.
        """
        counts, bad_rows = self._chain.take(lambda origin, cause: Problem("", "", cause))
        for problem in bad_rows:
            raise InputError(f"the packer or a later step refuses a row: {problem.cause}")
        self._meter.add(Advance(0, counts))
        self._rows += sum(map(len, made))
        return ((position, rows) for rows in made)
