"""Joins Megatron shards into the single pair of files that a training run names."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ...errors import InputError
from ...options import option
from ...pipeline.counts import Counts
from ...shards import Opener, Written
from ...shards.formats import megatron
from ...shards.manifest import MERGED, STAGED, Manifest, Shard
from ...shards.origins import (
    SUFFIX,
    UNKNOWN,
    Origins,
    OriginsWriter,
    first_origins,
    keeps_order,
    read_origins,
)
from ...storage.folder import Folder
from ..naming import JOINED
from ..output import Output, OutputOptions
from ..scan.timers import Timers
from .base import Exchange, Gather

if TYPE_CHECKING:
    from numpy.typing import NDArray

_COPY_BYTES = 8 << 20


@dataclass(frozen=True)
class Join(Exchange):
    """The exchange that concatenates Megatron shards."""

    phase: ClassVar = "Joining"

    join: bool = option(False, "Make a single Megatron pair.")

    def check(self, output: OutputOptions) -> None:
        """Raise `InputError` unless the output format is megatron."""
        if output.format != "megatron":
            raise InputError("join makes a single Megatron pair: set format to megatron")

    def rounds(
        self, staged: Sequence[Shard], manifest: Manifest, output: OutputOptions
    ) -> Sequence[Sequence[Gather]]:
        """Return one round of one task, which concatenates all staged shards that have rows."""
        firsts = first_origins(manifest)
        pairs = (
            _Pair(shard, 0, False)
            if shard.source == MERGED
            else _Pair(shard, firsts[shard.name], keeps_order(manifest, shard))
            for shard in staged
            if shard.rows
        )
        return [[Joining(tuple(pairs))]]


class _Pair(NamedTuple):
    """A staged Megatron shard, with what it takes to trace its rows."""

    shard: Shard
    first_origin: int
    keeps_order: bool

    @property
    def stem(self) -> str:
        """The path of its files in the job's folder, without a suffix."""
        return f"{STAGED}/{self.shard.name}"

    def origins(self, folder: Folder) -> Origins:
        """Return the origins of its rows, counted through all inputs."""
        if (stored := read_origins(folder, self.shard)) is not None:
            return stored.shifted(self.first_origin)
        lengths = megatron.read_index(lambda suffix: folder.open(self.stem + suffix))[1]
        rows = Origins(np.arange(len(lengths)), lengths.astype(np.int64))
        return rows.shifted(self.first_origin if self.keeps_order else UNKNOWN)


@dataclass(frozen=True)
class Joining:
    """The one task of a join."""

    pairs: tuple[_Pair, ...]
    name: str = JOINED

    def write(
        self, folder: Folder, open: Opener, output: Output, timers: Timers
    ) -> tuple[Written, Counts]:
        """Concatenate the pairs and their origins into one shard, and return its totals."""
        with timers.measure("write"):
            written = join_megatron(folder, [pair.stem for pair in self.pairs], open)
            if self.pairs:
                origins = OriginsWriter(open(SUFFIX))
                for pair in self.pairs:
                    origins.write(pair.origins(folder))
        return written, Counts(documents=written.rows)


def join_megatron(folder: Folder, stems: Sequence[str], open: Opener) -> Written:
    """Concatenate the Megatron pairs at `stems` into one, and return its rows and tokens.

    It holds one index at a time. Without stems it writes nothing.
    """
    if not stems:
        return Written()

    def index_of(stem: str) -> tuple[np.dtype[Any], NDArray[np.int32]]:
        """Read a pair's index, and return the type of its ids and the length of each row."""
        return megatron.read_index(lambda suffix: folder.open(stem + suffix))

    def all_lengths() -> Iterator[NDArray[np.int32]]:
        """Yield the row lengths of each pair, reading its index anew."""
        return (index_of(stem)[1] for stem in stems)

    data: Any = open(megatron.DATA)
    if not folder.local:
        sizes = folder.sizes(STAGED)
        data.expect(sum(sizes.get(stem + megatron.DATA, 0) for stem in stems))
    rows = tokens = 0
    for stem in stems:
        dtype, lengths = index_of(stem)
        rows += len(lengths)
        tokens += int(lengths.sum())
        with folder.open(stem + megatron.DATA) as source:
            shutil.copyfileobj(source, data, _COPY_BYTES)
    megatron.write_index(open(megatron.INDEX), dtype, rows, all_lengths)
    return Written(rows, tokens)
