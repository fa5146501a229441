"""Reads the documents that a mix takes from a shard, each with its key."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...adapters.id_rows import IdRows
from ...corpus import Problem
from ...errors import InputError, JobError, RowError
from ...pipeline.counts import Counts
from ...pipeline.rows import Rows, RowTrace
from ...shards.formats.blocks import VERIFY
from ...shards.manifest import Input, ShardFile
from ...shards.reading.folder import JobFolder
from ..exchanges.reordering import reordered
from ..scan.source import LoadedBlock, Source, SourceBlock
from ..scan.units import Unit, one_part
from .columns import filled
from .ends import EosAdder
from .sources import MixSource, id_pieces, row_lengths
from .takes import Take, row_keys

# About the text that a token stands for, and the size of its id when staged.
TOKEN_BYTES = 4

_BLOCK_TOKENS = 1 << 20
_HELD_BYTES = 64 << 20


@dataclass(frozen=True)
class TakeSource(Source):
    """Reads the documents of a mix. Each unit is one shard's quota in one epoch, a `Take`."""

    sources: Sequence[MixSource]
    seed: int
    schema: pa.Schema
    eos_adder: EosAdder | None  # if any source needs it
    takes: Sequence[Take] = ()  # by source, epoch and shard. A worker needs none

    def units(self) -> list[Unit]:
        """Return a unit for each of `takes`. The first for each shard verifies its checksums."""
        firsts = {(take.source, take.shard): take for take in reversed(self.takes)}
        return [
            _unit_of(
                take, self.sources[take.source].folder, firsts[take.source, take.shard] is take
            )
            for take in self.takes
        ]

    def blocks(self, unit: Unit) -> Generator[SourceBlock, None, None]:
        """Yield a shard's blocks, which load only the documents chosen for the unit's quota.

        After the last block, this checks that the source's folder still has the shard.
        """
        take, checks_files = Take(*unit.address[0]), unit.address[1]
        source = self.sources[take.source]
        folder = source.folder
        files, row = folder.files(take.shard), 0
        with folder.reading():
            for stored in files.shard.files if checks_files else ():
                _check_sum(folder, stored)
            lengths, tables = _read_shard(folder, take.shard, self.schema.names)
            candidates = source.candidates(take.shard, lengths)
            keys = row_keys(take, candidates.lengths_in(take.epoch), self.seed)
            for table in tables:
                rows = slice(row, row + table.num_rows)
                load = partial(self._taken, source, unit.inputs[0].url, row, table, keys[rows])
                yield SourceBlock(int(lengths[rows].sum()) * TOKEN_BYTES, load)
                row = rows.stop
        folder.check_current(take.shard)

    def _taken(
        self, source: MixSource, url: str, first: int, table: pa.Table, keys: NDArray[np.int64]
    ) -> LoadedBlock:
        """Return a block of the rows whose key is not -1, with the mix's columns and any EOS.

        `first` is the table's place in the shard. If a row is refused, the block has only that
        problem.
        """

        def locate(origin: int, cause: str) -> Problem:
            """Name a bad row by its number in the shard."""
            return Problem(url, f"row {first + origin}", cause)

        taken = np.flatnonzero(keys >= 0)
        loaded = LoadedBlock((), locate, {url: len(keys)}, counts=(counts := Counts()))
        if not len(taken):
            return loaded
        if len(taken) < len(keys):
            table = reordered([table], taken)
        try:
            table = filled(table, self.schema, source.folder.loss_columns)
            if self.eos_adder and source.eos is not None:
                table = self.eos_adder.ended(table, counts)
        except RowError as error:
            return loaded._replace(bad_rows=[locate(int(taken[error.row]), error.cause)])
        except InputError as error:
            raise InputError(f"{url.rpartition('#')[0]}: {error}") from None
        return loaded._replace(batches=[Rows.of(table, RowTrace(taken, sort_keys=keys[taken]))])


def _unit_of(take: Take, folder: JobFolder, checks_files: bool) -> Unit:
    """Return the unit that reads one shard's quota in one epoch. Its one input is the shard."""
    shard = folder.shards[take.shard]
    data = shard.files[0]
    url = f"{folder.url}/{data.name}#{take.epoch}"  # no two inputs of a job may have one URL
    input = Input(take.name, url, data.size, folder.shard_version(take.shard))
    return Unit(take.name, (input,), one_part(shard.tokens * TOKEN_BYTES), (take, checks_files))


def _check_sum(folder: JobFolder, file: ShardFile) -> None:
    """Raise `JobError` for a damaged file, which would reach the mix under a valid checksum."""
    if folder.folder.checksum(file.name) != file.sha256:
        raise JobError(f"{folder.url}/{file.name} does not match its checksum. {VERIFY}")


def _read_shard(
    folder: JobFolder, number: int, columns: Sequence[str]
) -> tuple[NDArray[np.int64], Iterator[pa.Table]]:
    """Return the length of each row of a shard, and tables of those `columns` that it stores.

    The lengths are needed first. A small shard is held meanwhile, to decode its ids only once.
    """
    if not folder.format.read_tables:
        lengths = row_lengths(folder, number)
        return lengths, _id_tables(folder, number, lengths)
    names = [name for name in columns if name in folder.manifest.schema]
    tables = folder.format.read_tables(folder.files(number), names)
    held, size = deque[pa.Table](), 0
    if folder.shards[number].tokens * TOKEN_BYTES <= _HELD_BYTES:
        while size <= _HELD_BYTES and (table := next(tables, None)) is not None:
            held.append(table)
            size += table.nbytes
    if sum(map(len, held)) == folder.shards[number].rows:
        lengths = np.concatenate([IdRows.lengths_of(table["input_ids"]) for table in held])
    else:
        lengths = row_lengths(folder, number)
    return lengths, chain((held.popleft() for _ in range(len(held))), tables)


def _id_tables(folder: JobFolder, number: int, lengths: NDArray[np.int64]) -> Iterator[pa.Table]:
    """Yield a shard of bare ids as tables of `input_ids`, with rows of these `lengths`."""
    ends, pieces = np.cumsum(lengths), id_pieces(folder, number)
    held: NDArray[Any] = np.empty(0, np.int32)
    row = start = 0
    while row < len(lengths):
        if not len(held) and lengths[row]:
            held = next(pieces).ids
        # A row that goes on in the next piece is a table of its own, so that only it is copied.
        most = start + min(len(held), _BLOCK_TOKENS)
        stop = max(row + 1, int(np.searchsorted(ends, most, "right")))
        count = missing = int(ends[stop - 1]) - start
        parts = []
        while missing > len(held):
            parts.append(held)
            missing, held = missing - len(held), next(pieces).ids
        ids = np.concatenate([*parts, held[:missing]]) if parts else held[:missing]
        column = IdRows(ids, lengths[row:stop]).to_arrow()
        yield pa.Table.from_arrays([column], ["input_ids"])
        held, row, start = held[missing:], stop, start + count
