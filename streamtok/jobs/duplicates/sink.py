"""The sink of the first scan: it stores the hashes of each part, and perhaps its rows."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...pipeline.counts import Counts
from ...pipeline.rows import NO_ORIGIN, Rows
from ...shards.digests import digest
from ..scan.sink import Part, Sink
from ..scan.timers import Timers
from .keys import NUMBER
from .options import DEDUP
from .sorting import HashWriter
from .staging import dump_rows
from .workspace import Workspace, write_record

if TYPE_CHECKING:
    from numpy.typing import NDArray

ROWS = ".rows"
NO_ID = -1  # of a staged row that has no key


class BlockRecord(NamedTuple):
    """The row range of one block in dedup's hashing pass, and where any staged rows lie."""

    start: int  # the part's rows before it, good and bad
    stop: int
    # Only if rows are staged: the counts, and the start, end and CRC-32 of each batch.
    counts: dict[str, int]
    batches: list[tuple[int, int, int]]
    found_items: Sequence[Any] = ()  # of benchmarks, with origins that count from the block


class PartRecord(NamedTuple):
    """The row count, checksum and blocks that dedup's hashing pass stores for one part."""

    last: bool  # of its input
    rows_read: int
    ids: int  # how many there may be
    content: int  # a checksum of its hashes
    blocks: list[BlockRecord]
    bad_rows: Any  # only if rows are staged: the plain items and the packs of a `PackedList`

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> PartRecord:
        """Parse a stored record."""
        return cls(**stored)._replace(blocks=[BlockRecord(*each) for each in stored["blocks"]])


def part_stem(side: str, unit_name: str, number: int | str) -> str:
    """Return the name, without a suffix, of the files of one side's share of a part."""
    return f"{side or 'all'}.{digest(unit_name)}-{number}"


@dataclass
class HashSink(Sink[None]):
    """Commits each part's files to the workspace.

    A row's id is its origin or, with `stages_rows`, its number among the staged rows. The rows that
    steps made of one hashed row have the id of the first.
    """

    workspace: Workspace
    side: str
    stages_rows: bool

    def open(self, stack: ExitStack, timers: Timers) -> None:
        """Keep the timers, and let `stack` close the files of an unfinished part."""
        self._timers, self._files = timers, stack.enter_context(ExitStack())

    def reduce(self, rows: Rows) -> Rows:
        """Return the rows if they are to be staged, and otherwise only their trace.

        Raises `InputError` if a transform has lost their hashes.
        """
        if rows.trace.key_hashes is None:
            raise InputError(
                "dedup cannot trace the rows that a transform returned after encoding: "
                "pass on the column '__row__' unchanged"
            )
        return rows if self.stages_rows else Rows({}, rows.trace)

    def begin(self, part: Part) -> None:
        """Start the part's files in the workspace, with no blocks or rows yet."""
        stem = part_stem(self.side, part.unit.name, part.number)
        self._open = self._files.enter_context(self.workspace.writing(stem))
        self._hashes, self._content = HashWriter(self._open), 0
        self._blocks: list[BlockRecord] = []
        self._rows_file: IO[bytes] | None = None
        self._staged_rows = self._staged_bytes = 0

    def add(self, part: Part, values: list[Rows]) -> Iterable[None]:
        """Record the block, and write the batches' hashes. Return no result.

        With `stages_rows`, this also writes the rows, and moves the part's counts to the block's
        record.
        """
        if part.blocks > len(self._blocks):
            start = self._blocks[-1].stop if self._blocks else 0
            self._blocks.append(BlockRecord(start, part.rows_read.total(), {}, []))
        if self.stages_rows and self._blocks:
            block = self._blocks[-1]
            total = Counts.from_json(block.counts) + part.counts
            found = (each.shifted(-block.start).to_json() for each in part.found_items)
            self._blocks[-1] = block._replace(
                counts=total.to_json(), found_items=[*block.found_items, *found]
            )
            part.counts = Counts()
        part.found_items = []
        with self._timers.measure(DEDUP):
            for rows in values:
                self._write(rows)
        return ()

    def end(self, part: Part) -> Iterable[None]:
        """Write the last hashes and the part's record, and commit its files. Return no result."""
        read, bad = part.rows_read.total(), part.bad_rows
        ids, bad_rows = (
            (self._staged_rows, (bad.plain, bad.packs)) if self.stages_rows else (read, None)
        )
        with self._timers.measure(DEDUP):
            self._hashes.close()
            record = PartRecord(part.last, read, ids, self._content, self._blocks, bad_rows)
            write_record(self._open, record._asdict())
            self._files.close()
        return ()

    def _write(self, rows: Rows) -> None:
        """Store the hashes of a batch and, if they are staged, its rows.

        Raises `InputError` if rows that are not staged have been repeated or reordered.
        """
        hashes, origins = rows.trace.key_hashes, rows.origins
        assert hashes is not None
        numbers = hashes[:, NUMBER]
        if numbers[0] and (numbers[1:] > numbers[:-1]).all():
            leaders = np.arange(len(rows))
            firsts: Any = slice(None)
        else:
            _, places, groups = np.unique(numbers, return_index=True, return_inverse=True)
            leaders = places[groups]
            firsts = np.flatnonzero((leaders == np.arange(len(rows))) & (numbers > 0))
        hashes = hashes[firsts]
        self._content = zlib.crc32(np.ascontiguousarray(hashes[:, 0]).data, self._content)
        if self.stages_rows:
            ids = np.where(numbers > 0, leaders + self._staged_rows, NO_ID)
            self._hashes.write(hashes, ids[firsts], self._in_order(origins)[firsts])
            self._stage(rows, ids)
        elif (np.diff(ids := origins[firsts]) > 0).all():
            self._hashes.write(hashes, ids, None)
        else:
            raise InputError("a step before dedup has repeated or reordered rows: use a transform")

    def _in_order(self, origins: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the origins, with each missing one replaced by the highest before it."""
        latest = np.maximum.accumulate(np.maximum(origins, self._blocks[-1].start))
        return np.where(origins == NO_ORIGIN, latest, origins)

    def _stage(self, rows: Rows, ids: NDArray[np.int64]) -> None:
        """Append a batch to the part's file of rows, with origins that count from its block."""
        block = self._blocks[-1]
        data = dump_rows(rows.shifted(-block.start), ids)
        self._rows_file = self._rows_file or self._open(ROWS)
        self._rows_file.write(data)
        block.batches.append((self._staged_bytes, self._staged_bytes + len(data), zlib.crc32(data)))
        self._staged_bytes += len(data)
        self._staged_rows += len(rows)
