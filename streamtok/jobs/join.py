"""Join Megatron shards into the single pair of files that a training run names."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..shards import Opener, Written, megatron

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem
    from numpy.typing import NDArray

_COPY_BYTES = 8 << 20


def join_megatron(fs: AbstractFileSystem, stems: Sequence[str], open: Opener) -> Written:
    """Write the documents of the pairs at `stems`, in order, holding one index at a time."""
    if not stems:
        return Written()

    def index_of(stem: str) -> tuple[np.dtype[Any], NDArray[np.int32]]:
        return megatron.read_index(lambda suffix: fs.open(stem + suffix, "rb"))

    def all_lengths() -> Iterator[NDArray[np.int32]]:
        return (index_of(stem)[1] for stem in stems)

    data = open(megatron.DATA)
    rows = tokens = 0
    for stem in stems:
        dtype, lengths = index_of(stem)
        rows += len(lengths)
        tokens += int(lengths.sum())
        with fs.open(stem + megatron.DATA, "rb") as source:
            shutil.copyfileobj(source, data, _COPY_BYTES)
    megatron.write_index(open(megatron.INDEX), dtype, rows, all_lengths)
    return Written(rows, tokens)
