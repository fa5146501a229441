"""Counts what each source of a mix has to give, after the condition and the earlier stages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from ..executors.interface import Executor
from .sources import MixSource, row_lengths
from .takes import Stock


class ShardSupply(NamedTuple):
    """The documents of a shard that meet the condition."""

    by_uses: dict[int, Stock]  # by how often earlier stages have taken them
    dropped_rows: int = 0  # the other documents


class Supply(NamedTuple):
    """The documents of a source that meet the condition."""

    shards: Sequence[ShardSupply]

    @property
    def tokens(self) -> int:
        """The tokens of all documents that meet the condition, whether used before or not."""
        return sum(stock.tokens for _, stock in self._stocks())

    @property
    def unused(self) -> int:
        """The tokens of the documents that no earlier stage has taken."""
        return sum(stock.tokens for uses, stock in self._stocks() if not uses)

    @property
    def earlier(self) -> int:
        """The tokens that earlier stages have taken of these documents, counting each repeat."""
        return sum(uses * stock.tokens for uses, stock in self._stocks())

    @property
    def first_epoch(self) -> int:
        """The first epoch with documents left: the fewest times that any has been taken before."""
        return min((uses for uses, _ in self._stocks()), default=0)

    @property
    def dropped_rows(self) -> int:
        """The number of documents that do not meet the condition."""
        return sum(shard.dropped_rows for shard in self.shards)

    def stocks_of(self, epoch: int) -> list[Stock]:
        """Return each shard's count of documents and tokens with at most `epoch` earlier uses."""
        due = ([s for uses, s in shard.by_uses.items() if uses <= epoch] for shard in self.shards)
        return [Stock(sum(s.documents for s in own), sum(s.tokens for s in own)) for own in due]

    def _stocks(self) -> Iterator[tuple[int, Stock]]:
        """Yield (number of earlier uses, `Stock`) for each group of documents in each shard."""
        return (pair for shard in self.shards for pair in shard.by_uses.items())


def count_supplies(sources: Sequence[MixSource], executor: Executor) -> list[Supply]:
    """Return what each source has to give, reading those with a condition or earlier uses."""
    shards = [[ShardSupply({0: s.stock_of(shard)}) for shard in s.folder.shards] for s in sources]
    tasks = [
        (at, number)
        for at, source in enumerate(sources)
        for number in range(0 if source.is_whole else len(source.folder.shards))
    ]
    with closing(executor.run(partial(_count, sources), tasks)) as results:
        for at, number, supply in results:
            shards[at][number] = supply
    return [*map(Supply, shards)]


def _count(
    sources: Sequence[MixSource], tasks: Iterator[tuple[int, int]]
) -> Iterator[tuple[int, int, ShardSupply]]:
    """Read the shard of each task, and yield its source's index, its number and its supply."""
    for at, number in tasks:
        stored = row_lengths(sources[at].folder, number)
        lengths, uses = sources[at].candidates(number, stored)
        uses, lengths = uses[lengths > 0], lengths[lengths > 0]
        by_uses = {
            count: Stock(int(np.count_nonzero(uses == count)), int(lengths[uses == count].sum()))
            for count in np.unique(uses).tolist()
        }
        yield at, number, ShardSupply(by_uses, int(np.count_nonzero(stored)) - len(lengths))
