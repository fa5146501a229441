"""Joins Megatron shards into the single pair of files that a training run names."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...errors import InputError
from ...options.declaring import option
from ...shards import Opener, Written, megatron
from ...shards.manifest import STAGED, Shard
from ...storage.folder import Folder
from ..naming import JOINED
from ..output import Output, OutputOptions
from ..timers import Timers
from .base import Exchange, Gather

if TYPE_CHECKING:
    from numpy.typing import NDArray

_COPY_BYTES = 8 << 20


@dataclass(frozen=True)
class Join(Exchange):
    phase: ClassVar = "Joining"

    join: bool = option(False, "Make a single Megatron pair.")

    def check(self, output: OutputOptions) -> None:
        if output.format != "megatron":
            raise InputError("join makes a single Megatron pair: set format to megatron")

    def rounds(
        self, staged: Sequence[Shard], text_bytes: int, output: OutputOptions
    ) -> Sequence[Sequence[Gather]]:
        return [[Joining(tuple(f"{STAGED}/{shard.name}" for shard in staged if shard.rows))]]


@dataclass(frozen=True)
class Joining:
    stems: tuple[str, ...]
    name: str = JOINED

    def write(
        self, folder: Folder, open: Opener, output: Output, timers: Timers
    ) -> tuple[Written, int]:
        with timers.measure("write"):
            written = join_megatron(folder, self.stems, open)
        return written, written.rows


def join_megatron(folder: Folder, stems: Sequence[str], open: Opener) -> Written:
    """Write the documents of the pairs at `stems`, in order, holding one index at a time."""
    if not stems:
        return Written()

    def index_of(stem: str) -> tuple[np.dtype[Any], NDArray[np.int32]]:
        return megatron.read_index(lambda suffix: folder.open(stem + suffix))

    def all_lengths() -> Iterator[NDArray[np.int32]]:
        return (index_of(stem)[1] for stem in stems)

    data = open(megatron.DATA)
    rows = tokens = 0
    for stem in stems:
        dtype, lengths = index_of(stem)
        rows += len(lengths)
        tokens += int(lengths.sum())
        with folder.open(stem + megatron.DATA) as source:
            shutil.copyfileobj(source, data, _COPY_BYTES)
    megatron.write_index(open(megatron.INDEX), dtype, rows, all_lengths)
    return Written(rows, tokens)
