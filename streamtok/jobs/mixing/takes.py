"""What a mix takes from each shard of a source, and where in the mix those documents go."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...shards.manifest import Shard
from ..exchanges.runs import KEY_LIMIT, draw_keys, salt_of

# A quota is met closely only if there is a choice among both taken and untaken documents.
_LEAST_TAKEN, _LEAST_LEFT = 50, 5
_ROUNDS, _SWAPS = 8, 100
_CLOSE = 0.0002
_CANDIDATES = 4096  # on each side of a swap
# The plan reads up to so many shards of a source, of up to this size.
_TRIALS, _TRIED_TOKENS, _TRIED_DOCUMENTS = 256, 2_000_000, 1000

LengthsOf = Callable[[int], NDArray[np.int64]]  # those of the rows of a shard, by its number


class Take(NamedTuple):
    """One shard in one epoch. Its documents are spread from `start` to `stop` of the mix."""

    source: int
    epoch: int
    shard: int
    tokens: int
    start: float
    stop: float

    @property
    def name(self) -> str:
        return f"{self.source:03}.{self.epoch:05}.{self.shard:06}"


def plan_takes(
    source: int, shards: Sequence[Shard], wanted: int, seed: int, lengths_of: LengthsOf
) -> Iterator[Take]:
    """All epochs but the last are whole."""
    available = sum(shard.tokens for shard in shards)
    for epoch, before in enumerate(range(0, wanted, available or 1)):
        tokens = min(available, wanted - before)
        whole = Take(source, epoch, 0, tokens, before / wanted, (before + tokens) / wanted)
        yield from sorted(_divided(whole, shards, seed, lengths_of))


def _divided(
    whole: Take, shards: Sequence[Shard], seed: int, lengths_of: LengthsOf
) -> Iterator[Take]:
    """Take one share of every shard or, if that is too few documents, more of some shards.

    Small shards are tried out, so that what one misses can be made good by the next.
    """
    tokens, rest = whole.tokens, sum(shard.tokens for shard in shards)
    documents, trials = sum(map(_documents, shards)) / len(shards), _TRIALS
    draws = draw_keys(salt_of(seed, f"shards/{whole.source}"), 0, len(shards))
    for number in np.argsort(draws, kind="stable").tolist():
        size, count = shards[number].tokens, _documents(shards[number])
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
            lengths, trials = lengths_of(number), trials - 1
            quota = int(lengths[row_keys(take, lengths, seed) >= 0].sum())
            if quota - tokens > whole.tokens * _CLOSE and rest >= tokens and trials:
                continue
        if quota:
            tokens -= quota
            yield take


def _documents(shard: Shard) -> int:
    """About how many of its rows have tokens. Some formats do not store the others."""
    with_tokens = shard.rows - shard.null_rows - shard.empty_rows
    return shard.rows if shard.rows < shard.documents or with_tokens < 1 else with_tokens


def row_keys(take: Take, lengths: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    """Return the key by which the mix sorts each row of the shard, or -1 if it is not taken.

    The taken rows are laid end to end in a random order, and a row's key is a random place within
    it. So any range of keys has the same share of every take's tokens.
    """
    draws = draw_keys(salt_of(seed, f"order/{take.name}"), 0, len(lengths))
    order = np.argsort(draws, kind="stable")
    taken = _choose(order[lengths[order] > 0], lengths, take.tokens)
    keys = np.full(len(lengths), -1, np.int64)
    if len(taken):
        sizes = lengths[taken]
        phases = draw_keys(salt_of(seed, f"phase/{take.name}"), 0, len(taken)) / KEY_LIMIT
        places = (np.cumsum(sizes) - sizes * phases) / sizes.sum()
        low, high = (int(end * KEY_LIMIT) for end in (take.start, take.stop))
        keys[taken] = np.minimum(low + (places * (high - low)).astype(np.int64), high - 1)
    return keys


def _choose(order: NDArray[np.intp], lengths: NDArray[np.int64], quota: int) -> NDArray[np.intp]:
    """Take the first rows of `order`, then swap a few for later ones to come nearer the quota."""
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
    """Make the best swap of a taken row for another while that helps. Return what is missing."""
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
