"""The order in which a stage of training reads each source, going on from the earlier stages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .order import permuted, unpermuted

# A permutation of the places of a pass: the first that it moves, and its key.
Reshuffle = tuple[int, str]


class SourceOrder(NamedTuple):
    """Which of a source's windows each of a stage's *draws* from it gives.

    The draws of all stages make up *passes*, each of which has every window once. A stage finishes
    the pass that it finds begun, and shuffles the rest of it anew if it has another seed.
    """

    windows: int  # in the source
    seed: int | None
    number: int  # of the source, among those of the stage
    earlier_draws: int = 0
    begun: tuple[Reshuffle, ...] = ()  # those of the pass that the earlier stages left unfinished

    def next_stage(self, draws: int, seed: int | None, number: int) -> SourceOrder:
        """Return this source's order in the next stage, once this one has made so many `draws`.

        `seed` is the next stage's, and `number` the source's position in it.
        """
        total = self.earlier_draws + draws
        epoch, start = divmod(total, self.windows)
        begun = self._shuffles(epoch) if start else ()
        if start and seed not in (None, self.seed):
            begun += ((start, f"{seed}/{number}/{epoch}/{start}"),)
        return SourceOrder(self.windows, seed, number, total, begun)

    @property
    def unread(self) -> int:
        """How many windows no earlier stage has read."""
        return max(0, self.windows - self.earlier_draws)

    def window_of(self, draw: int) -> int:
        """Return which of the source's windows this stage reads at its draw number `draw`."""
        epoch, at = divmod(self.earlier_draws + draw, self.windows)
        for start, key in reversed(self._shuffles(epoch)):
            at = start + permuted(at - start, self.windows - start, key)
        return at

    def draws_of(self, window: int, draws: int) -> Iterator[int]:
        """Yield each draw number below `draws` at which this stage reads the source's `window`."""
        total = self.earlier_draws + draws
        for epoch in range(self.earlier_draws // self.windows, -(-total // self.windows)):
            at = window
            for start, key in self._shuffles(epoch):
                if at >= start:
                    at = start + unpermuted(at - start, self.windows - start, key)
            if 0 <= (draw := epoch * self.windows + at - self.earlier_draws) < draws:
                yield draw

    def _shuffles(self, epoch: int) -> tuple[Reshuffle, ...]:
        """Return the (first place moved, key) of each shuffle of pass `epoch`, earliest first."""
        if epoch * self.windows < self.earlier_draws:
            return self.begun
        return () if self.seed is None else ((0, f"{self.seed}/{self.number}/{epoch}"),)
