"""Reads the documents that a mix takes from a shard, each with its key."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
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
from ..scan.source import LoadedBlock, Source, SourceBlock
from ..scan.units import Unit, one_part
from .columns import filled
from .ends import EosAdder
from .sources import MixSource, id_pieces, row_lengths
from .takes import Take, row_keys

# About the text that a token stands for, and the size of its id when staged.
TOKEN_BYTES = 4

_BLOCK_TOKENS = 1 << 20


@dataclass(frozen=True)
class TakeSource(Source):
    """The documents of a mix. A unit is a `Take`: those of one shard in one epoch."""

    sources: Sequence[MixSource]
    seed: int
    schema: pa.Schema
    eos_adder: EosAdder | None  # if any source needs it
    takes: Sequence[Take] = ()  # by source, epoch and shard. A worker needs none

    def units(self) -> list[Unit]:
        """Return a unit for each take. The first from each shard checks that shard's files."""
        firsts = {(take.source, take.shard): take for take in reversed(self.takes)}
        return [
            _unit_of(
                take, self.sources[take.source].folder, firsts[take.source, take.shard] is take
            )
            for take in self.takes
        ]

    def blocks(self, unit: Unit) -> Generator[SourceBlock, None, None]:
        """Read a shard, and after its last block check that its folder still has it."""
        take, checks_files = Take(*unit.address[0]), unit.address[1]
        source = self.sources[take.source]
        folder = source.folder
        files, row = folder.files(take.shard), 0
        with folder.reading():
            for stored in files.shard.files if checks_files else ():
                _check_sum(folder, stored)
            lengths = row_lengths(folder, take.shard)
            candidates = source.candidates(take.shard, lengths)
            keys = row_keys(take, candidates.lengths_in(take.epoch), self.seed)
            if folder.format.read_tables:
                names = [name for name in self.schema.names if name in folder.manifest.schema]
                tables = folder.format.read_tables(files, names)
            else:
                tables = _id_tables(folder, take.shard, lengths)
            for table in tables:
                rows = slice(row, row + table.num_rows)
                load = partial(self._taken, source, unit.inputs[0].url, row, table, keys[rows])
                yield SourceBlock(int(lengths[rows].sum()) * TOKEN_BYTES, load)
                row = rows.stop
        folder.check_current(take.shard)

    def _taken(
        self, source: MixSource, url: str, first: int, table: pa.Table, keys: NDArray[np.int64]
    ) -> LoadedBlock:
        """Return those rows of a table that have a key. `first` is its place in the shard."""

        def locate(origin: int, cause: str) -> Problem:
            return Problem(url, f"row {first + origin}", cause)

        rows = Rows.of(table, RowTrace(np.arange(len(keys)), sort_keys=keys)).filter(keys >= 0)
        loaded = LoadedBlock((), locate, {url: len(keys)}, counts=(counts := Counts()))
        if not len(rows):
            return loaded
        try:
            table = filled(rows.table(), self.schema, source.folder.loss_columns)
            if self.eos_adder and source.eos is not None:
                table = self.eos_adder.ended(table, counts)
        except RowError as error:
            return loaded._replace(bad_rows=[locate(rows.origins[error.row], error.cause)])
        except InputError as error:
            raise InputError(f"{url.rpartition('#')[0]}: {error}") from None
        return loaded._replace(batches=[Rows.of(table, rows.trace)])


def _unit_of(take: Take, folder: JobFolder, checks_files: bool) -> Unit:
    """Return the unit of a take, whose one input is the shard."""
    shard = folder.shards[take.shard]
    data = shard.files[0]
    url = f"{folder.url}/{data.name}#{take.epoch}"  # no two inputs of a job may have one URL
    input = Input(take.name, url, data.size, folder.shard_version(take.shard))
    return Unit(take.name, (input,), one_part(shard.tokens * TOKEN_BYTES), (take, checks_files))


def _check_sum(folder: JobFolder, file: ShardFile) -> None:
    """Raise `JobError` for a damaged file, which would reach the mix under a valid checksum."""
    if folder.folder.checksum(file.name) != file.sha256:
        raise JobError(f"{folder.url}/{file.name} does not match its checksum. {VERIFY}")


def _id_tables(folder: JobFolder, number: int, lengths: NDArray[np.int64]) -> Iterator[pa.Table]:
    """Read a file of bare ids in order, and cut it between rows."""
    ends, pieces = np.cumsum(lengths), id_pieces(folder, number)
    held: NDArray[Any] = np.empty(0, np.int32)
    row = start = 0
    while row < len(lengths):
        stop = max(row + 1, int(np.searchsorted(ends, start + _BLOCK_TOKENS, "right")))
        count, parts = int(ends[stop - 1]) - start, [held]
        while sum(map(len, parts)) < count:
            parts.append(next(pieces).ids)
        if len(parts) > 1:
            held = np.concatenate(parts, dtype=np.int32, casting="unsafe")
        column = IdRows(held[:count], lengths[row:stop]).to_arrow()
        yield pa.Table.from_arrays([column], ["input_ids"])
        held, row, start = held[count:], stop, start + count
