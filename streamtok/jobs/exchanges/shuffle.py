"""Mixes the documents of all inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from ...adapters.arrays import int64_values, integers
from ...corpus.interface import choose_part_size
from ...options import check_number, option
from ...pipeline.counts import Counts
from ...shards import Opener, Written
from ...shards.manifest import STAGED, Manifest, Shard
from ...shards.origins import ORIGIN, UNKNOWN, first_origins, shift
from ...storage.folder import Folder
from ..output import Output, OutputOptions, RowsWriter
from ..scan.timers import Timers
from .base import Exchange, Gather
from .merges import Merge, plan_merges
from .runs import DATA, RowStager, RunWriter, salt_of, unstaged


@dataclass(frozen=True)
class Shuffle(Exchange):
    """The exchange that puts all documents in a seeded random order."""

    phase: ClassVar = "Shuffling"
    stages_rows: ClassVar = True

    shuffle: int | None = option(None, "Shuffle the documents of all inputs.", "SEED", parse=int)

    def __post_init__(self) -> None:
        """Raise `InputError` if the seed is not a whole number from 0."""
        if self.shuffle is not None:
            check_number("shuffle", self.shuffle, "the seed, a whole number from 0")

    def stage(self, open: Opener, name: str, schema: pa.Schema) -> RowsWriter:
        """Return a writer that sorts rows by random keys, drawn from the seed and `name`."""
        assert self.shuffle is not None
        return RowStager(open, schema, salt_of(self.shuffle, name))

    def rounds(
        self, staged: Sequence[Shard], manifest: Manifest, output: OutputOptions
    ) -> Sequence[Sequence[Gather]]:
        """Return the rounds of merges, for a number of shards that follows from the text's size."""
        text_bytes = sum(shard.text_bytes for shard in staged)
        shards = -(-text_bytes // choose_part_size(text_bytes, output.shard_bytes))
        return merging_rounds(staged, manifest, shards)


def merging_rounds(
    staged: Sequence[Shard], manifest: Manifest, shards: int
) -> Sequence[Sequence[Gather]]:
    """Return the rounds of merges that sort the `staged` rows by key into `shards` shards."""
    files = ((shard.name, file) for shard in staged for file in shard.files)
    sizes = {name: file.size for name, file in files if file.name.endswith(DATA)}
    firsts = first_origins(manifest)
    return [
        [_Merging(merge, {name: firsts.get(name, 0) for name in merge.sources}) for merge in merges]
        for merges in plan_merges(sizes, shards=shards)
    ]


@dataclass(frozen=True)
class _Merging:
    """The task that carries out one merge."""

    merge: Merge
    firsts: dict[str, int]  # what to add to the origins of each source

    @property
    def name(self) -> str:
        """The name of the shard that the merge makes."""
        return self.merge.name

    def write(
        self, folder: Folder, open: Opener, output: Output, timers: Timers
    ) -> tuple[Written, Counts]:
        """Merge the rows into an output shard or a staged run, and return its totals."""
        tables = timers.each("shuffle", self.merge.tables(folder, STAGED, self._renumbered))
        if self.merge.final:
            return output.write(map(unstaged, tables), open, timers)
        writer = RunWriter(open)
        for table in tables:
            with timers.measure("write"):
                writer.write(table)
        written = writer.close()
        return written, Counts(documents=written.rows)

    def _renumbered(self, source: str, block: pa.Table) -> pa.Table:
        """Return a staged block with origins that count through all inputs."""
        if (at := block.schema.get_field_index(ORIGIN)) >= 0:
            if not self.firsts[source]:
                return block
            numbers = shift(int64_values(block[ORIGIN]), self.firsts[source])
            return block.set_column(at, ORIGIN, integers(numbers, pa.int64()))
        # Version 1 staged no origins.
        unknown = integers(np.full(block.num_rows, UNKNOWN), pa.int64())
        return block.add_column(block.num_columns - 1, ORIGIN, unknown)
