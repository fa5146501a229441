"""Which source each window of a stage comes from, and how many windows the stage has."""

from __future__ import annotations

import operator
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...errors import InputError, warn
from .folder import JobFolder, place_of
from .order import dealt, interleaved
from .stages import SourceOrder
from .weights import (
    MANY_EPOCHS,
    SourceKey,
    changed_source,
    parse_tokens,
    repeat_warning,
    source_keys,
    used_up,
)


class LastUse(NamedTuple):
    """How the last stage that drew from a source read it."""

    place: str
    length: int
    order: SourceOrder
    draws: int


@dataclass(frozen=True)
class WindowPlan:
    """The windows of one stage, each as a source and the number of a window in it."""

    size: int
    orders: Sequence[SourceOrder]
    sums: Sequence[int]  # the weights before each source, and then their total
    # Those for the first windows, if they differ: a list of sources first gives what is unread.
    first_sums: Sequence[int] = (0,)

    @classmethod
    def of(
        cls,
        folders: Sequence[JobFolder],
        weights: Sequence[int] | None,
        length: int,
        seed: int | None,
        tokens: int | float | str | None,
        history: Mapping[SourceKey, LastUse],
    ) -> WindowPlan:
        """Plan a stage of windows of `length`, which goes on from the earlier ones in `history`.

        It takes `tokens` in all or, given None, one pass over what is unread. Without `weights`,
        sources count by their size. Raises `InputError` if the stage would have no window, if a
        weighted source is too short or is used up with no `tokens` given, or if a source's content
        or window length is not that of an earlier stage.
        """
        counts = [folder.tokens // length for folder in folders]
        orders = [SourceOrder(count, seed, number) for number, count in enumerate(counts)]
        keys = source_keys(folder.digest for folder in folders)
        for number, (folder, key) in enumerate(zip(folders, keys, strict=True)):
            if not counts[number] and (weights[number] if weights else not any(counts)):
                raise InputError(
                    f"{folder.url} has {folder.tokens:,} tokens, too few for a window of "
                    f"{length:,}: leave it out, or choose a shorter length"
                )
            if (weights or counts)[number] and (last := _last_use(folder, key, length, history)):
                orders[number] = last.order.next_stage(last.draws, seed, number)
        unread = [order.unread for order in orders]
        sums = [0, *accumulate(weights or counts)]
        first_sums = [0] if weights or unread == counts else [0, *accumulate(unread)]
        if tokens is not None:
            if not (size := parse_tokens(tokens) // length):
                raise InputError(f"tokens={tokens!r} is less than one window of {length:,}")
            return cls(size, orders, sums, first_sums)
        for folder, left, (low, high) in zip(folders, unread, pairwise(sums), strict=True):
            if low < high and not left and (weights or not any(unread)):
                raise used_up(folder.url)
        return cls(_one_pass(sums, unread) if weights else sum(unread), orders, sums, first_sums)

    def window_at(self, index: int) -> tuple[int, int]:
        """Return the source of the stage's window at `index`, and the window's number there."""
        first = self.first_sums
        if index < first[-1]:
            source, draw = interleaved(index, first)
        else:
            source, draw = interleaved(index - first[-1], self.sums)
            draw += first[source + 1] - first[source] if first[-1] else 0
        return source, self.orders[source].window_of(draw)

    def indices_of(self, source: int, window: int) -> list[int]:
        """Return each index at which the stage has this window of a source."""
        order, draws = self.orders[source], self.draws(self.size)[source]
        return [
            bisect_right(range(1, self.size + 1), draw, key=lambda n: self.draws(n)[source])
            for draw in (order.draws_of(window, draws) if window < order.windows else ())
        ]

    def draws(self, count: int) -> list[int]:
        """Return how many of the first `count` windows each source gives."""
        early = min(count, self.first_sums[-1])
        later = dealt(count - early, self.sums)
        return [*map(operator.add, dealt(early, self.first_sums), later)] if early else later

    def last_uses(self, folders: Sequence[JobFolder], length: int) -> dict[SourceKey, LastUse]:
        """Return what a later stage must know of each source that this one draws from."""
        keys = source_keys(folder.digest for folder in folders)
        uses = zip(keys, folders, self.orders, self.draws(self.size), strict=True)
        return {
            key: LastUse(place_of(folder.folder), length, order, draws)
            for key, folder, order, draws in uses
            if draws
        }

    def warn_of_repeats(self, folders: Sequence[JobFolder]) -> None:
        """Warn of each source drawn from that is read over `MANY_EPOCHS` times, in all stages."""
        for folder, order, draws in zip(folders, self.orders, self.draws(self.size), strict=True):
            if draws and order.earlier_draws + draws > MANY_EPOCHS * order.windows:
                epochs = (order.earlier_draws + draws) / order.windows
                warn(repeat_warning(folder.url, epochs, bool(order.earlier_draws)))


def _last_use(
    folder: JobFolder, key: SourceKey, length: int, history: Mapping[SourceKey, LastUse]
) -> LastUse | None:
    """Return how an earlier stage last read a source, or None if none did.

    Raises `InputError` if it used another window length, or the folder has changed since.
    """
    if (last := history.get(key)) and last.length != length:
        raise InputError(
            f"an earlier stage cut {folder.url} into windows of {last.length:,}, so windows of "
            f"{length:,} would repeat its tokens: keep the length, or use `mix`, which takes whole "
            "documents"
        )
    if not last and history:
        place = place_of(folder.folder)
        if any(use.place == place and digest != key[0] for (digest, _), use in history.items()):
            raise changed_source(folder.url)
    return last


def _one_pass(sums: Sequence[int], counts: Sequence[int]) -> int:
    """Return the most windows that a mix can have before any source gives more than its count.

    `sums` are the weights before each source, and then their total.
    """

    def repeats(size: int) -> bool:
        """Whether `size` windows would need more from some source than it has."""
        return any(map(operator.gt, dealt(size, sums), counts))

    return bisect_right(range(sum(counts) + 1), False, key=repeats) - 1
