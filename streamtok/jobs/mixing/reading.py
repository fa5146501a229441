"""Reads the documents that a mix takes from a shard, each with its key."""

from __future__ import annotations

import json
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...adapters.arrays import integers
from ...adapters.id_rows import IdRows
from ...corpus import Batch, Selection
from ...corpus.interface import Block, InputFile, Section
from ...errors import JobError
from ...shards.formats.blocks import VERIFY
from ...shards.manifest import ShardFile
from ...shards.reading.folder import JobFolder
from ..parts import Piece, Reader
from ..units import Span, Unit
from .columns import filled
from .ends import UNENDED
from .sources import MixSource, id_pieces, row_lengths
from .takes import Take, row_keys

KEY = "\0key"
# About the text that a token stands for, and the size of its id when staged.
TOKEN_BYTES = 4

_BLOCK_TOKENS = 1 << 20


def unit_of(take: Take, folder: JobFolder) -> Unit:
    shard = folder.shards[take.shard]
    data, version = shard.files[0], folder.shard_version(take.shard)
    url = f"{folder.url}/{data.name}#{take.epoch}"  # no two inputs of a job may have one URL
    file = InputFile(url, folder.format.name, None, data.size, version, "")
    size = shard.tokens * TOKEN_BYTES
    section = Section(0, None, size, size, parts=1, readers=1, form=json.dumps(take))
    return Unit((Span(take.name, file, {}, section),))


@dataclass(frozen=True)
class TakeReader(Reader):
    selection: Selection = field(default_factory=Selection)
    sources: tuple[MixSource, ...] = ()
    schema: pa.Schema = None
    seed: int = 0

    def check(self, file: InputFile) -> None:
        """`_pieces` has done so, after its last read."""

    def _pieces(self, unit: Unit) -> Generator[Piece, None, None]:
        ((_, file, _, section),) = unit.spans
        take = Take(*json.loads(section.form))
        source = self.sources[take.source]
        folder = source.folder
        files, row = folder.files(take.shard), 0
        with folder.reading():
            if not take.epoch:
                for stored in files.shard.files:
                    _check_sum(folder, stored)
            lengths = row_lengths(folder, take.shard)
            keys = row_keys(take, source.with_eos(lengths), self.seed)
            if folder.format.read_tables:
                names = [name for name in self.schema.names if name in folder.manifest.schema]
                tables = folder.format.read_tables(files, names)
            else:
                tables = _id_tables(folder, take.shard, lengths)
            for table in tables:
                rows = slice(row, row + table.num_rows)
                load = partial(self._taken, table, keys[rows], row, source.eos is not None)
                yield Piece(file, Block(int(lengths[rows].sum()) * TOKEN_BYTES, load))
                row = rows.stop
        folder.check_current(take.shard)

    def _taken(self, table: pa.Table, keys: NDArray[np.int64], first: int, unended: bool) -> Batch:
        rows = np.flatnonzero(keys >= 0)
        if len(rows) < table.num_rows:
            table = table.take(integers(rows.astype(np.int64), pa.int64()))
        table = filled(table, self.schema)
        table = table.append_column(KEY, integers(keys[rows], pa.int64()))
        if unended:
            table = table.append_column(UNENDED, pa.nulls(table.num_rows))
        left_out = np.flatnonzero(keys < 0).tolist()
        return Batch(table, lambda row: f"row {first + rows[row]}", (), left_out)


def _check_sum(folder: JobFolder, file: ShardFile) -> None:
    """Damage to a source would reach the mix under a valid checksum."""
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
