"""What a mix takes from each shard of a source, and where in the mix those documents go."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..exchanges.runs import KEY_LIMIT, draw_keys, salt_of

# A quota is met closely only if there is a choice among both taken and untaken documents.
_LEAST_TAKEN, _LEAST_LEFT = 50, 5
_ROUNDS, _SWAPS = 8, 100
_CLOSE = 0.0002
_CANDIDATES = 4096  # on each side of a swap
# The plan reads up to so many shards of a source, of up to this size.
_TRIALS, _TRIED_TOKENS, _TRIED_DOCUMENTS = 256, 2_000_000, 1000

# Returns, for a shard's number and an epoch, the length of each row that the epoch may take, or 0.
LengthsOf = Callable[[int, int], NDArray[np.int64]]


class Stock(NamedTuple):
    """The documents of a shard that an epoch may take, and their tokens."""

    documents: int
    tokens: int


class Take(NamedTuple):
    """A quota of `tokens` from one shard in one epoch, spread from `start` to `stop` of the mix.

    An epoch takes only documents that no more than that many epochs and stages have taken before.
    """

    source: int
    epoch: int
    shard: int
    tokens: int
    start: float
    stop: float

    @property
    def name(self) -> str:
        """The name of its unit and of its staged shard, which also salts its random order."""
        return f"{self.source:03}.{self.epoch:05}.{self.shard:06}"


def plan_takes(
    source: int,
    stocks_of: Callable[[int], Sequence[Stock]],
    wanted: int,
    seed: int,
    lengths_of: LengthsOf,
    epoch: int = 0,
) -> Iterator[Take]:
    """Yield the shard quotas that give a source's `wanted` tokens, by epoch and then shard.

    They begin with `epoch`, and each epoch but the last takes all that `stocks_of` has for it.
    """
    before = 0
    while before < wanted:
        stocks = stocks_of(epoch)
        tokens = min(sum(stock.tokens for stock in stocks), wanted - before)
        whole = Take(source, epoch, 0, tokens, before / wanted, (before + tokens) / wanted)
        yield from sorted(_divided(whole, stocks, seed, lengths_of))
        epoch, before = epoch + 1, before + tokens


def _divided(
    whole: Take, stocks: Sequence[Stock], seed: int, lengths_of: LengthsOf
) -> Iterator[Take]:
    """Yield a quota for each shard that is to give some of the epoch's tokens, `whole`.

    Every shard gives the same share or, if that is too few documents, some give more. Small shards
    are tried out, so that what one misses can be made good by the next.
    """
    tokens, rest = whole.tokens, sum(stock.tokens for stock in stocks)
    counts = [stock.documents for stock in stocks if stock.documents]
    documents, trials = sum(counts) / len(counts), _TRIALS
    draws = draw_keys(salt_of(seed, f"shards/{whole.source}"), 0, len(stocks))
    for number in np.argsort(draws, kind="stable").tolist():
        count, size = stocks[number]
        if not size or tokens <= 0:
            continue
        share = max(tokens / rest, _LEAST_TAKEN / documents)
        if (1 - share) * documents < _LEAST_LEFT:
            share = 1
        # Where all documents have one length, only a multiple of it can be met.
        quota = round(share * count) * size // count
        if tokens - quota < _LEAST_LEFT * size // count:  # too little for another shard to meet
            quota = size
        rest -= size
        quota = min(max(quota, tokens - rest), tokens, size)
        take = whole._replace(shard=number, tokens=quota)
        if quota < size <= _TRIED_TOKENS and count <= _TRIED_DOCUMENTS and trials:
            lengths, trials = lengths_of(number, whole.epoch), trials - 1
            quota = int(lengths[taken_rows(take, lengths, seed)].sum())
            if quota - tokens > whole.tokens * _CLOSE and rest >= tokens and trials:
                continue
        if quota:
            tokens -= quota
            yield take


def taken_rows(take: Take, lengths: NDArray[np.int64], seed: int) -> NDArray[np.intp]:
    """Return the indices of the rows that fill a shard's quota, in a seeded random order.

    None of them has length 0. Later stages call this again to learn what earlier ones took, so its
    result must never change.
    """
    draws = draw_keys(salt_of(seed, f"order/{take.name}"), 0, len(lengths))
    order = np.argsort(draws, kind="stable")
    return _choose(order[lengths[order] > 0], lengths, take.tokens)


def row_keys(take: Take, lengths: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    """Return the key by which the mix sorts each row of the shard, or -1 if it is not taken.

    The taken rows are laid end to end in a random order, and a row's key is a random place within
    it. So any range of keys has the same share of every take's tokens.
    """
    taken = taken_rows(take, lengths, seed)
    keys = np.full(len(lengths), -1, np.int64)
    if len(taken):
        sizes = lengths[taken]
        phases = draw_keys(salt_of(seed, f"phase/{take.name}"), 0, len(taken)) / KEY_LIMIT
        places = (np.cumsum(sizes) - sizes * phases) / sizes.sum()
        low, high = (int(end * KEY_LIMIT) for end in (take.start, take.stop))
        keys[taken] = np.minimum(low + (places * (high - low)).astype(np.int64), high - 1)
    return keys


def _choose(order: NDArray[np.intp], lengths: NDArray[np.int64], quota: int) -> NDArray[np.intp]:
    """Return the first rows of `order` that fit the quota, with a few swapped to come nearer.

    `order` has indices into `lengths`, and `quota` is in tokens. The result may be a little over or
    under it.
    """
    sizes = lengths[order]
    ends = np.cumsum(sizes)
    under = int(np.searchsorted(ends, quota, "right"))
    if under == len(order):
        return order
    near = slice(max(0, under - _CANDIDATES), under + _CANDIDATES)
    chosen = np.arange(len(order)) < under
    sizes, taken, free = sizes[near], chosen[near].copy(), np.ones(len(sizes[near]), bool)
    least = missing = quota - int(ends[under - 1] if under else 0)
    for _ in range(_ROUNDS):
        taken[free], missing = _swapped(sizes[free], taken[free], missing)
        if abs(missing) < least:
            chosen[near], least = taken, abs(missing)
        # What is left on one side may all be too long for a swap. One such row is moved for good.
        movable = np.flatnonzero(free & (taken == (missing < 0)))
        if least <= quota * _CLOSE / 10 or not len(movable):
            break
        row = movable[np.argmin(sizes[movable])]
        missing += int(sizes[row] if taken[row] else -sizes[row])
        taken[row], free[row] = not taken[row], False
    return order[chosen]


def _swapped(
    sizes: NDArray[np.int64], taken: NDArray[np.bool_], missing: int
) -> tuple[NDArray[np.bool_], int]:
    """Swap chosen rows for others while that brings `missing` tokens nearer to 0.

    Return the new mask of chosen rows, and the tokens that are still missing.
    """
    # Two rows of no length stand for giving none back, and for taking none.
    sizes, taken = np.append(sizes, [0, 0]), np.append(taken, [True, False])
    for _ in range(_SWAPS):
        outs, ins = np.flatnonzero(taken), np.flatnonzero(~taken)
        ins = ins[np.argsort(sizes[ins], kind="stable")]
        above = np.searchsorted(sizes[ins], sizes[outs] + missing)
        nearest = ins[np.clip([above - 1, above], 0, len(ins) - 1)]
        left = missing + sizes[outs] - sizes[nearest]
        side, at = np.unravel_index(np.argmin(abs(left)), left.shape)
        if abs(left[side, at]) >= abs(missing):
            break
        missing = int(left[side, at])
        taken[[outs[at], nearest[side, at]]] = False, True
        taken[-2:] = True, False
    return taken[:-2], missing
