"""Decides which tokens make up each output row: truncation, overflow, template and padding.

All of it is arithmetic on lengths, for a whole batch at once. `encoding.truncation` and
`processors.layout` define the same for one row.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from ... import kernel
from ...errors import RowError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...text.encoding.padding import Padding
    from ...text.encoding.truncation import Truncation
    from .template import Template

Ints: TypeAlias = "NDArray[np.int64]"


class Sequences(NamedTuple):
    """The start and length of each text's tokens in the engine's output of `total` tokens.

    `starts` and `lengths` have the shape (1, rows), or (2, rows) for pairs.
    """

    starts: Ints
    lengths: Ints
    valid: NDArray[np.bool_] | None
    total: int


@dataclass(frozen=True)
class Arrangement:
    """Says where every token of the output rows comes from.

    Each row is a run of tokens for each slot: padding, the template's slots, padding. Runs are
    taken from a pool: the engine's tokens, then one entry for each of the template's slots, then
    `most_padding` padding tokens. `origins` has each run's start in the pool. It, `lengths` and
    `overflowed` have the shape (output rows, slots).
    """

    samples: Ints  # the input row of each output row
    valid: NDArray[np.bool_] | None
    origins: Ints
    lengths: Ints
    overflowed: NDArray[np.bool_]
    cut_tokens: Ints  # for each input row, how many of its tokens are in no output row

    @cached_property
    def starts(self) -> Ints:
        """The index of each output row's first token, followed by the total."""
        return np.concatenate([[0], np.cumsum(self.lengths.sum(axis=1))])

    @cached_property
    def run_starts(self) -> Ints:
        """The index in the output of each run's first token, by row and slot."""
        return np.cumsum(self.lengths).reshape(self.lengths.shape) - self.lengths

    @cached_property
    def most_padding(self) -> int:
        """The length of the longest run of padding."""
        return int(self.lengths[:, [0, -1]].max(initial=0))

    @cached_property
    def _picks(self) -> Ints:
        """The place in the pool of every output token."""
        picks = self.spread(self.origins - self.run_starts)
        picks += np.arange(len(picks))
        return picks

    def gather(self, values: NDArray[Any], extra: NDArray[Any]) -> NDArray[Any]:
        """Return each output token's value from the pool, which is `values` and then `extra`."""
        if not kernel.AVAILABLE:
            return np.concatenate([values, extra]).take(self._picks, axis=0)
        from ...kernel._native.encode import gather

        shape = values.shape[1:]
        pool = values.ravel().view(np.uint8), extra.ravel().view(np.uint8)
        width = values.itemsize * math.prod(shape)
        taken = gather(*pool, width, self.origins.ravel(), self.lengths.ravel())
        return taken.view(values.dtype).reshape(-1, *shape)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return a value for each output token, given one for each slot, or each row and slot."""
        return np.repeat(np.broadcast_to(values, self.lengths.shape), self.lengths.ravel())


def arrange(
    sequences: Sequences,
    template: Template,
    truncation: Truncation | None,
    padding: Padding | None,
    overflow: bool,
) -> Arrangement:
    """Lay out the output rows for a batch's texts: truncate, apply the template, and pad.

    With `overflow`, what truncation cuts off becomes further rows. Raises `RowError` for a row that
    cannot be truncated as asked.
    """
    rows = sequences.lengths.shape[1]
    kept = _kept_lengths(sequences.lengths, truncation, template.reserved)
    read = template.sides
    stride = truncation.stride if truncation else 0
    if overflow:
        samples, windows = _combinations(_window_counts(sequences.lengths, kept, stride)[read])
    else:
        samples, windows = np.arange(rows), np.zeros((len(read), rows), np.int64)

    shape = len(samples), len(template.slots) + 2
    origins = np.full(shape, sequences.total + len(template.slots), np.int64)
    lengths = np.zeros(shape, np.int64)
    overflowed = np.zeros(shape, bool)
    for place, slot in enumerate(template.slots, 1):
        window = 0 if slot.follows is None else windows[slot.follows]
        overflowed[:, place] = window > 0
        if slot.sequence is None:
            origins[:, place], lengths[:, place] = sequences.total + place - 1, 1
            continue
        whole = sequences.lengths[slot.sequence, samples]
        skipped, length = _window(whole, kept[slot.sequence, samples], stride, window)
        if truncation and truncation.direction == "left":
            skipped = whole - skipped - length
        origins[:, place] = sequences.starts[slot.sequence, samples] + skipped
        lengths[:, place] = length

    valid = None if sequences.valid is None else sequences.valid[samples]
    if valid is not None:
        lengths[~valid] = 0
    if padding:
        used = lengths.sum(axis=1)
        target = padding.target(int(used[~overflowed.any(axis=1)].max(initial=0)))
        wanted = np.maximum(target - used, 0)
        lengths[:, 0 if padding.direction == "left" else -1] = (
            wanted if valid is None else wanted * valid
        )
    cut = (sequences.lengths - kept).sum(axis=0) * (not overflow)
    return Arrangement(samples, valid, origins, lengths, overflowed, cut)


def _kept_lengths(lengths: Ints, truncation: Truncation | None, reserved: int) -> Ints:
    """Return how many tokens of each sequence truncation keeps in its first window.

    `reserved` is the number of special tokens in a row.

    Raises `RowError` for a row that the truncation's strategy cannot cut.
    """
    # Like `Tokenizer.encode`, cut nothing when the special tokens alone are too many.
    if truncation is None or (budget := truncation.max_length - reserved) < 0:
        return lengths
    paired = len(lengths) == 2
    if budget == 0 or (truncation.strategy == "longest_first" and not paired):
        return np.minimum(lengths, budget)
    excess = np.maximum(lengths.sum(axis=0) - budget, 0)
    if truncation.strategy == "longest_first":
        shorter = np.minimum(lengths.min(axis=0), budget // 2)
        first = np.where(lengths[0] > lengths[1], budget - shorter, shorter)
        return np.where(excess > 0, [first, budget - first], lengths)

    side = 1 if truncation.strategy == "only_second" else 0
    if side and not paired:
        _refuse(excess > 0, "truncation='only_second' has no second text to cut: set pair_column")
        return lengths
    _refuse(
        (excess > 0) & (lengths[side] <= excess),
        f"truncation={truncation.strategy!r} would leave nothing of that text: raise max_length, "
        "or use truncation='longest_first'",
    )
    kept = lengths.copy()
    kept[side] -= excess
    return kept


def _window_counts(lengths: Ints, kept: Ints, stride: int) -> Ints:
    """Return how many windows cover each sequence, if each has `kept` tokens and they overlap.

    Raises `RowError` for a cut row that keeps some tokens, but no more than `stride`.
    """
    cut = lengths > kept
    _refuse(
        np.logical_or.reduce(cut & (kept > 0) & (kept <= stride)),
        f"stride={stride} must be less than the tokens kept: lower it or raise max_length",
    )
    steps = -((kept - lengths) // np.maximum(kept - stride, 1))
    return 1 + np.where(kept == 0, cut, steps)


def _window(whole: Ints, kept: Ints, stride: int, window: Ints | int) -> tuple[Ints, Ints]:
    """Return how many tokens of each sequence precede its `window`-th window, and its length.

    When truncation cuts on the left, those tokens are counted from the sequence's end. `whole` has
    the sequences' lengths, `kept` their first windows' lengths, and windows overlap by `stride`
    tokens.
    """
    # When nothing is kept, the one overflow holds it all.
    skipped = np.where(kept == 0, 0, window * (kept - stride))
    return skipped, np.where(kept == 0, window * whole, np.minimum(kept, whole - skipped))


def _combinations(counts: Ints) -> tuple[Ints, Ints]:
    """Return the input row of every combination of windows, and the window of each sequence.

    The order for a pair is that of `Encoding.overflowing`: both first windows; each overflow of the
    first text with each window of the second; its first window with each overflow. `counts` has the
    number of windows of each sequence, in the shape (sequences, input rows).
    """
    totals = counts.prod(axis=0)
    samples = np.repeat(np.arange(len(totals)), totals)
    rank = np.arange(len(samples)) - (np.cumsum(totals) - totals)[samples]
    total = totals[samples]
    windows = np.empty((len(counts), len(samples)), np.int64)
    for side in reversed(range(len(counts))):
        count = counts[side, samples]
        # The plain order of the product, with the overflows of its first group moved last.
        plain = np.where(rank > total - count, rank + count - total, rank + count - 1) * (rank > 0)
        rank, windows[side] = np.divmod(plain, count)
        total //= count
    return samples, windows


def _refuse(rows: NDArray[np.bool_], cause: str) -> None:
    """Raise `RowError` for the first of the flagged rows, if there is one."""
    if rows.any():
        raise RowError(int(rows.argmax()), cause)
