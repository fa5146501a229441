"""Counts the ids, row lengths and learned tokens of shards, in a worker."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ....adapters.id_rows import IdRows
from ....errors import InputError, JobError
from ....shards import WriteOptions, format_named
from ....shards.formats.blocks import Borders, ShardFiles
from ....shards.formats.labels import learned_tokens, loss_values
from ....shards.manifest import Shard
from ....shards.origins import read_origins
from ....storage.folder import Folder, storage_errors
from .tally import IdCounts, cut_after

_CHECK = "`streamtok verify` names every damaged file, and how to make it again"


@dataclass(frozen=True)
class ShardCounter:
    """The work for a pool: it takes shards of one job, and yields the counts of each."""

    folder: Folder
    format: str
    options: WriteOptions
    eos: int | None
    loss_columns: tuple[str, ...]

    def __call__(self, shards: Iterator[Shard]) -> Iterator[IdCounts]:
        """Read each shard, and yield its counts.

        Raises `StreamtokError` if one cannot be read, or has not the recorded number of tokens.
        """
        for shard in shards:
            action = f"read {self.folder.url}/{shard.files[0].name}"
            try:
                with storage_errors(action, _CHECK):
                    counts = self._count(shard)
            except InputError as error:
                raise InputError(f"cannot {action}: {error}") from None
            if counts.tokens != shard.tokens:
                found = f"it has {counts.tokens:,} tokens instead of {shard.tokens:,}"
                raise JobError(f"cannot {action}: {found}. {_CHECK}")
            yield counts

    def _count(self, shard: Shard) -> IdCounts:
        """Read one shard, and return its counts."""
        format, options = format_named(self.format), self.options
        counts = IdCounts(options.id_limit)
        if self.loss_columns and format.read_tables:
            files = ShardFiles(self.folder, shard, None)
            for table in format.read_tables(files, ["input_ids", *self.loss_columns]):
                for batch in table.to_batches():
                    batch["input_ids"].validate(full=True)
                    counts.add(rows := IdRows.of(batch["input_ids"]))
                    learned = learned_tokens(loss_values(batch, self.loss_columns, rows.lengths))
                    counts.unlearned += len(learned) - int(np.count_nonzero(learned))
        else:
            pieces = format.read_ids(lambda suffix: self.folder.open(shard.name + suffix), options)
            if not format.has_rows and self.eos is not None:
                pieces = cut_after(self.eos, pieces)
            for piece in pieces:
                counts.add(piece)
        if options.pack and not format.has_packed_rows:
            entries = read_origins(self.folder, shard)
            assert entries
            packed = Borders.of(entries.lengths).packed_rows(options.pack)
            counts.lengths = Counter(packed.lengths().tolist())
        return counts
