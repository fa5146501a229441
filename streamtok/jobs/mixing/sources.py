"""A source of a mix, with its sizes as they will be once its documents have their EOS."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...adapters.id_rows import IdRows
from ...shards.manifest import Shard
from ...shards.reading.cache import Cache
from ...shards.reading.folder import JobFolder
from ...shards.reading.shard import ShardReader


@dataclass(frozen=True)
class MixSource:
    folder: JobFolder
    eos: int | None  # the id that the mix adds to each document

    @property
    def options(self) -> dict[str, Any]:
        """The options of a job that would have made its documents as the mix has them."""
        return self.folder.manifest.options | ({} if self.eos is None else {"eos": self.eos})

    @property
    def shards(self) -> list[Shard]:
        if self.eos is None:
            return self.folder.shards
        return [
            shard._replace(tokens=shard.tokens + shard.rows - self._tokenless(shard))
            for shard in self.folder.shards
        ]

    @property
    def tokens(self) -> int:
        return sum(shard.tokens for shard in self.shards)

    @property
    def tokenless_rows(self) -> int:
        """The number of stored rows without tokens, which a mix does not take."""
        return sum(map(self._tokenless, self.folder.shards))

    def lengths(self, number: int) -> NDArray[np.int64]:
        """Return the length that each row of a shard has in the mix."""
        return self.with_eos(row_lengths(self.folder, number))

    def with_eos(self, lengths: NDArray[np.int64]) -> NDArray[np.int64]:
        """Turn the stored lengths of rows into those in the mix."""
        return lengths if self.eos is None else lengths + (lengths > 0)

    def _tokenless(self, shard: Shard) -> int:
        return 0 if self.folder.format.is_stream else shard.null_rows + shard.empty_rows


def id_pieces(folder: JobFolder, number: int) -> Iterator[IdRows]:
    """Yield the ids of a shard in order, in pieces of bounded size."""
    stem = folder.shards[number].name
    return folder.format.read_ids(lambda end: folder.folder.open(stem + end), folder.write_options)


def row_lengths(folder: JobFolder, number: int) -> NDArray[np.int64]:
    """Return the stored length of each row of a shard."""
    if folder.format.is_stream:
        return ShardReader(folder, number, Cache()).row_lengths()
    with folder.files(number).reading():
        return np.concatenate([rows.lengths for rows in id_pieces(folder, number)])
