"""Scans a reader's share of an epoch, and shuffles the encoded documents in a bounded buffer."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import warn
from ...options import counted
from ...pipeline.rows import Rows
from ...pipeline.step import Operator
from ..executors.pool import Pool
from ..scan.loop import scan
from ..scan.meter import Meter
from ..scan.sink import Part, Sink
from .plan import StreamPlan
from .shares import StreamReader, shares_of, shuffled
from .source import BlockCursor, ShareSource
from .state import BatchPlace

# A resumed stream encodes its buffer again, so by default that is a small part of a reader's share.
# It still holds a whole unit, which may be sorted, even if encoding makes it this much larger.
_BUFFER_BYTES = (8_000_000, 64_000_000)
_BUFFERS_IN_A_SHARE = 8
_GROWTH = 4
_BATCH_BYTES = 1 << 20  # of what leaves the buffer at a time

# A batch, after the cursor before its block and the number of that block's earlier batches.
_Encoded = tuple[BlockCursor, int, pa.Table]


class EncodedDocuments:
    """A reader's documents, once they have been through the `operators` before any packing."""

    def __init__(
        self, plan: StreamPlan, operators: Sequence[Operator], reader: StreamReader, meter: Meter
    ) -> None:
        """Make the source of the inputs, and choose the buffer's size, which is 0 with no seed."""
        self._plan, self._operators, self._reader, self._meter = plan, operators, reader, meter
        self._seed, self._files = plan.options.seed, plan.job.source(plan.schemas)
        self._skipped = _SkippedRows()
        self._buffer_bytes = 0 if self._seed is None else _buffer_size(plan, reader)

    def batches(self, start: BatchPlace) -> Generator[tuple[BatchPlace, Rows], None, None]:
        """Yield the batches from `start` to the end of its epoch, each with its place."""
        first = start.number
        with closing(self._scan(start)) as scanned:
            encoded = islice(scanned, start.passed, None)
            while buffer := self._filled(encoded):
                cursor, passed, table = buffer
                del buffer
                place = BatchPlace(start.epoch, cursor, passed)
                yield from self._emptied(place, Rows.of(table), table.nbytes, first)
                del table
                first = 0

    def _scan(self, start: BatchPlace) -> Generator[_Encoded, None, None]:
        """Read and encode the reader's share of an epoch, from the block at which `start` is."""
        shares = shares_of(self._plan.units, self._reader, self._seed, start.epoch)
        source = ShareSource(self._files, shares, self._seed is not None, start.cursor)
        sink = _BlockSink(source, self._skipped)
        return scan(source, self._operators, sink, Pool(1), self._meter)

    def _filled(self, encoded: Iterator[_Encoded]) -> _Encoded | None:
        """Return the next bufferful of batches as one table, or None at the end.

        Before the table come the cursor of its first batch, and that batch's number in its block.
        """
        held, size = [], 0
        # Not around a `yield`, where it would apply to the caller's own code too.
        with self._plan.access.applied():
            for batch in encoded:
                held.append(batch)
                size += batch[2].nbytes
                if size >= self._buffer_bytes:
                    break
        if not held:
            return None
        cursor, passed, _ = held[0]
        return cursor, passed, pa.concat_tables(each[2] for each in held).combine_chunks()

    def _emptied(
        self, place: BatchPlace, rows: Rows, size: int, first: int
    ) -> Iterator[tuple[BatchPlace, Rows]]:
        """Yield a buffer's rows in batches from number `first` on, shuffled if there is a seed.

        Each comes after its place. `size` is the buffer's bytes, which set the number of batches.
        """
        if self._seed is None:
            order = np.arange(len(rows))
        else:
            order = shuffled(len(rows), "rows", self._seed, self._reader, place)
        batches = np.array_split(order, min(len(rows), size // _BATCH_BYTES + 1))
        for number in range(first, len(batches)):
            yield place._replace(number=number), rows.take(batches[number])


class _SkippedRows:
    """Warns of the rows that `on_error="skip"` leaves out, each time that their number doubles."""

    def __init__(self) -> None:
        """Start with no bad rows counted, and none warned of."""
        self._count = self._told = 0

    def note(self, part: Part) -> None:
        """Count a part's bad rows. Warn if the total has doubled, or a file ended early."""
        for problem in part.damage:
            warn(f"the stream leaves out the rest of {problem}")
        self._count += len(part.bad_rows)
        if self._count >= max(1, 2 * self._told):
            self._told = self._count
            rows = counted(self._count, "bad row")
            warn(f"the stream has left out {rows} so far, such as {next(iter(part.bad_rows))}")


class _BlockSink(Sink[_Encoded]):
    """Yields each batch of a `ShareSource`, with the cursor before its block."""

    is_frugal = True

    def __init__(self, source: ShareSource, skipped: _SkippedRows) -> None:
        self._source, self._skipped = source, skipped

    def begin(self, part: Part) -> None:
        """Start counting the batches of the block, which is a part of its own."""
        self._batches = 0

    def add(self, part: Part, values: list[Any]) -> Iterable[_Encoded]:
        """Yield each batch that has rows as a table, with its cursor and number in the block.

        Before the block's first batch, this checks that its input has not changed.
        """
        for rows in filter(len, values):
            if not self._batches:
                self._source.check(part.unit)  # before any row of the block is trained on
            yield self._source.cursor, self._batches, rows.table()
            self._batches += 1

    def end(self, part: Part) -> Iterable[_Encoded]:
        """Warn of skipped rows, and move the source's cursor past the block. Return no result."""
        self._skipped.note(part)
        if part.blocks:
            self._source.end_block()
        return ()


def _buffer_size(plan: StreamPlan, reader: StreamReader) -> int:
    """Return the bytes of encoded rows to shuffle at a time."""
    sizes = [unit.size for unit in plan.units]
    share = sum(sizes) // reader.count_all
    wanted = max(share // _BUFFERS_IN_A_SHARE, _GROWTH * min(share, max(sizes, default=0)))
    return plan.options.buffer_bytes or min(max(wanted, _BUFFER_BYTES[0]), _BUFFER_BYTES[1])
