"""A source of a mix: which of its documents may be taken, and how long they will be."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...adapters.id_rows import IdRows
from ...errors import InputError
from ...shards.manifest import Shard
from ...shards.reading.cache import Cache
from ...shards.reading.folder import JobFolder
from ...shards.reading.shard import ShardReader
from .conditions import condition_of, meeting
from .history import SourceUse
from .takes import Stock, taken_rows

if TYPE_CHECKING:
    from ...pipeline.where.condition import Condition


class Candidates(NamedTuple):
    """For each row of a shard, its length in this mix and how often earlier stages took it."""

    lengths: NDArray[np.int64]  # in the mix; 0 for a row that it never takes
    uses: NDArray[np.int32]  # how often earlier stages have taken each

    def lengths_in(self, epoch: int) -> NDArray[np.int64]:
        """Return `lengths`, with 0 also for the rows that an earlier stage took in this epoch."""
        return np.where(self.uses <= epoch, self.lengths, 0)


@dataclass(frozen=True)
class MixSource:
    """A finished job, with what a mix does to its documents and what earlier stages took."""

    folder: JobFolder
    eos: int | None  # the id that the mix adds to each document
    condition: Condition | None = None
    earlier: Sequence[SourceUse] = ()

    @property
    def options(self) -> dict[str, Any]:
        """The options of a job that would have made its documents as the mix has them."""
        return self.folder.manifest.options | ({} if self.eos is None else {"eos": self.eos})

    @property
    def is_whole(self) -> bool:
        """Whether it has no condition and no earlier use, so that its manifest tells its sizes."""
        return self.condition is None and not self.earlier

    @property
    def tokens(self) -> int:
        """The tokens of all its documents, with any EOS that the mix adds."""
        return sum(self.stock_of(shard).tokens for shard in self.folder.shards)

    @property
    def tokenless_rows(self) -> int:
        """The number of stored rows without tokens, which a mix does not take."""
        return sum(map(self._tokenless, self.folder.shards))

    def stock_of(self, shard: Shard) -> Stock:
        """Return a shard's tokens in the mix, and about how many of its rows have any."""
        added = 0 if self.eos is None else shard.rows - self._tokenless(shard)
        with_tokens = shard.rows - shard.null_rows - shard.empty_rows
        stores_others = shard.rows >= shard.documents and with_tokens >= 1
        return Stock(with_tokens if stores_others else shard.rows, shard.tokens + added)

    def candidates(self, number: int, stored: NDArray[np.int64]) -> Candidates:
        """Return the length in the mix of each row of a shard, and its uses by earlier stages.

        `stored` has the rows' stored lengths. Raises `InputError` if the rows that an earlier stage
        took cannot be worked out again.
        """

        @cache
        def lengths_for(condition: Condition | None, adds_eos: bool) -> NDArray[np.int64]:
            """Return each row's length with any added EOS, or 0 if it fails the condition."""
            lengths = stored + (stored > 0) if adds_eos else stored
            if condition is None:
                return lengths
            return lengths * meeting(condition, self.folder, number, stored, lengths)

        uses = np.zeros(len(stored), np.int32)
        for use in self.earlier:
            then = Candidates(lengths_for(self._condition_of(use), use.adds_eos), uses)
            np.maximum(uses, use.epoch, out=uses, where=then.lengths > 0)
            if found := use.take_of(number):
                take, documents = found
                rows = taken_rows(take, then.lengths_in(take.epoch), use.seed)
                if len(rows) != documents:
                    raise InputError(
                        f"what an earlier stage took from {self.folder.url} is not known: it "
                        f"recorded {documents:,} documents of {self.folder.shards[number].name}, "
                        f"and its quota now gives {len(rows):,}. Run `streamtok verify` on that "
                        "source, or mix with the release that made the stage"
                    )
                uses[rows] += 1
        return Candidates(lengths_for(self.condition, self.eos is not None), uses)

    def lengths_in(self, number: int, epoch: int) -> NDArray[np.int64]:
        """Read shard `number`, and return its rows' lengths in the mix: 0 if not for `epoch`."""
        return self.candidates(number, row_lengths(self.folder, number)).lengths_in(epoch)

    def _condition_of(self, use: SourceUse) -> Condition | None:
        """Return the condition of an earlier stage, or None if it had none.

        Raises `InputError` if that was a pyarrow expression, and this stage has not the same one.
        """
        if use.where is None:
            return None
        if self.condition and self.condition.identity == use.where:
            return self.condition
        if not use.where_is_sql:
            raise InputError(
                f"an earlier stage chose from {self.folder.url} by the pyarrow expression "
                f"{use.where}, which a manifest cannot hold: give this stage the same one, or mix "
                "that stage again with the condition as SQL"
            )
        return condition_of(use.where)

    def _tokenless(self, shard: Shard) -> int:
        """Return the number of a shard's stored rows that have no token."""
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
