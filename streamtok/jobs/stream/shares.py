"""Divides the units of a stream among its readers, and puts each reader's in order.

The units lie end to end, and each reader takes an equal range of their bytes. A unit that several
ranges touch is read by each of those readers, which keeps only its fraction of the blocks or rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...shards.digests import digest
from ..scan.units import Unit

if TYPE_CHECKING:
    from numpy.typing import NDArray

# If a rank has this many blocks, readers take whole ones, and so need not parse the others'. The
# number of workers has no say, since it may differ from rank to rank.
_MANY_BLOCKS = 128
# Multiples of 2**64 over the golden ratio spread evenly, however few of them there are.
_GOLDEN = 0x9E3779B97F4A7C15


class StreamReader(NamedTuple):
    """One of the processes that share a stream: a loader's worker, or a rank without any."""

    rank: int = 0
    world_size: int = 1
    worker: int = 0
    workers: int = 1

    @property
    def number(self) -> int:
        """Its index among all readers, by rank and then by worker."""
        return self.rank * self.workers + self.worker

    @property
    def count_all(self) -> int:
        """The number of readers, if every rank has as many workers as this one."""
        return self.world_size * self.workers


class UnitShare(NamedTuple):
    """The fraction of a unit from `low / whole` to `high / whole`."""

    unit: Unit
    low: int
    high: int
    whole: int
    phase: int  # moves the rounding, so that a lone row is not always the same reader's
    by_blocks: bool  # if not, by the rows of each block

    @property
    def is_whole(self) -> bool:
        """Whether the fraction is all of the unit."""
        return self.high - self.low == self.whole

    def bounds(self, block: int, count: int) -> tuple[int, int]:
        """Return the start and stop of the fraction's share of `count` rows or blocks.

        The number `block` varies the rounding.
        """
        offset = ((self.phase + block * _GOLDEN) % 2**64 * self.whole) >> 64
        return (count * self.low + offset) // self.whole, (count * self.high + offset) // self.whole

    def has_block(self, block: int) -> bool:
        """Tell whether the reader is to parse the block with this number."""
        start, stop = self.bounds(block, 1)
        return stop > start or not self.by_blocks


def shares_of(
    units: Sequence[Unit], reader: StreamReader, seed: int | None, epoch: int
) -> list[UnitShare]:
    """Return what a reader reads in an epoch, in order.

    The seed's value sets that order and not the division, so ranks with other seeds lose nothing.
    """
    turn = 0 if seed is None else epoch
    order = range(len(units)) if seed is None else shuffled(len(units), "division", turn).tolist()
    total, readers = sum(unit.size for unit in units), reader.count_all
    # Bytes are multiplied by the number of readers, which keeps every border a whole number.
    start, shares = -reader.number * total, []
    for at in order:
        unit = units[at]
        whole = unit.size * readers
        low, high = max(0, -start), min(whole, total - start)
        start += whole
        if low < high:
            by_blocks = total // reader.world_size >= _MANY_BLOCKS * unit.section.block_size
            shares.append(UnitShare(unit, low, high, whole, _number(at, turn), by_blocks))
    if seed is None:
        return shares
    return [shares[at] for at in shuffled(len(shares), "units", seed, epoch, reader).tolist()]


def shuffled(count: int, *key: Any) -> NDArray[np.int64]:
    """Return the permutation of `range(count)` that a key of JSON values chooses.

    NumPy keeps the output of its bit generators from release to release, but not of its shuffles.
    """
    return np.argsort(np.random.PCG64(_number(*key)).random_raw(count), kind="stable")


def _number(*key: Any) -> int:
    """Return a 96-bit hash of a key of JSON values."""
    return int(digest(*key), 16)
