"""Mixes the documents of all inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from ...adapters.arrays import integers
from ...corpus.interface import choose_part_size
from ...options import check_number, option
from ...shards import Opener, Writer, Written
from ...shards.manifest import STAGED, Manifest, Shard
from ...shards.origins import ORIGIN, UNKNOWN, first_origins
from ...storage.folder import Folder
from ..output import Output, OutputOptions, Sink
from ..provenance import shifted
from ..timers import Timers
from .base import Exchange, Gather
from .merges import Merge, plan_merges
from .runs import DATA, RunWriter


@dataclass(frozen=True)
class Shuffle(Exchange):
    phase: ClassVar = "Shuffling"

    shuffle: int | None = option(None, "Mix the documents of all inputs.", "SEED", parse=int)

    def __post_init__(self) -> None:
        if self.shuffle is not None:
            check_number("shuffle", self.shuffle, "the seed, a whole number from 0")

    def stage(self, open: Opener, name: str) -> Writer:
        return RunWriter(open, seed=self.shuffle, name=name)

    def rounds(
        self, staged: Sequence[Shard], manifest: Manifest, output: OutputOptions
    ) -> Sequence[Sequence[Gather]]:
        text_bytes = sum(shard.text_bytes for shard in staged)
        shards = -(-text_bytes // choose_part_size(text_bytes, output.shard_bytes))
        return merging_rounds(staged, manifest, shards)


def merging_rounds(
    staged: Sequence[Shard], manifest: Manifest, shards: int
) -> Sequence[Sequence[Gather]]:
    """Plan the merges that put the rows of `RunWriter`s in the order of their keys."""
    files = ((shard.name, file) for shard in staged for file in shard.files)
    sizes = {name: file.size for name, file in files if file.name.endswith(DATA)}
    firsts = first_origins(manifest)
    return [
        [_Merging(merge, {name: firsts.get(name, 0) for name in merge.sources}) for merge in merges]
        for merges in plan_merges(sizes, shards=shards)
    ]


@dataclass(frozen=True)
class _Merging:
    merge: Merge
    firsts: dict[str, int]  # what to add to the origins of each source

    @property
    def name(self) -> str:
        return self.merge.name

    def write(
        self, folder: Folder, open: Opener, output: Output, timers: Timers
    ) -> tuple[Written, int, Mapping[str, int]]:
        sink = output.sink(open, timers) if self.merge.final else Sink((), RunWriter(open), timers)
        rows = 0
        for table in timers.each("shuffle", self.merge.tables(folder, STAGED, self._renumbered)):
            rows += table.num_rows
            sink.write([table])
        return sink.close(), rows, sink.counts

    def _renumbered(self, source: str, block: pa.Table) -> pa.Table:
        if block.schema.get_field_index(ORIGIN) >= 0:
            return shifted(block, self.firsts[source])
        # Version 1 staged no origins.
        unknown = integers(np.full(block.num_rows, UNKNOWN), pa.int64())
        return block.add_column(block.num_columns - 1, ORIGIN, unknown)
