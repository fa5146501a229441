"""Mixes the documents of all inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ...corpus.interface import choose_part_size
from ...options.declaring import option
from ...options.values import check_number
from ...shards import Opener, Writer, Written
from ...shards.manifest import STAGED, Shard
from ...storage.folder import Folder
from ..output import Output, OutputOptions, Sink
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
        self, staged: Sequence[Shard], text_bytes: int, output: OutputOptions
    ) -> Sequence[Sequence[Gather]]:
        files = ((shard.name, file) for shard in staged for file in shard.files)
        sizes = {name: file.size for name, file in files if file.name.endswith(DATA)}
        shards = -(-text_bytes // choose_part_size(text_bytes, output.shard_bytes))
        return [[*map(_Merging, merges)] for merges in plan_merges(sizes, shards=shards)]


@dataclass(frozen=True)
class _Merging:
    merge: Merge

    @property
    def name(self) -> str:
        return self.merge.name

    def write(
        self, folder: Folder, open: Opener, output: Output, timers: Timers
    ) -> tuple[Written, int]:
        sink = output.sink(open, timers) if self.merge.final else Sink((), RunWriter(open), timers)
        rows = 0
        for table in timers.each("shuffle", self.merge.tables(folder, STAGED)):
            rows += table.num_rows
            sink.write([table])
        return sink.close(), rows
