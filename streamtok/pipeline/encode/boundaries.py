"""Keeps a text's own BOS or EOS from doubling the one that its row is given."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...engine.interface import TokenColumns
    from .recipe import Recipe


class Boundaries(NamedTuple):
    """Removes the BOS that begins a row's first text, and the EOS that ends its last."""

    bos: int | None
    eos: int | None
    first_side: int
    last_side: int
    sides: int
    # How many ids the engine has put before and after each text.
    before: int
    after: int
    # The template's EOS, which a text loses only if it begins with the template's BOS too.
    closing: int | None = None

    @classmethod
    def of(cls, recipe: Recipe) -> Boundaries | None:
        """Return the boundaries of a recipe's rows, or None if they get no BOS and no EOS."""
        bos, eos, closing = recipe.options.bos, recipe.options.eos, None
        slots, read = recipe.template.slots, recipe.template.sides
        if not read:
            return None
        if recipe.options.template_bos_once and slots[0].sequence is None:
            bos = slots[0].id
            closing = slots[-1].id if slots[-1].sequence is None else None
        if bos is None and eos is None:
            return None
        around = len(recipe.request.prefix), len(recipe.request.suffix)
        return cls(bos, eos, read[0], read[-1], recipe.sides, *around, closing)

    def without_repeats(self, tokens: TokenColumns) -> TokenColumns:
        """Return the tokens without a text's own BOS or EOS where its row is given one.

        The inserted token is the one that stays, since truncation cannot cut it off.
        """
        if self.bos is not None and len(firsts := self._find(tokens, self.bos, at_end=False)):
            begun = self._rows_of(tokens, firsts)
            tokens = _without(tokens, firsts)
            if self.closing is not None:
                lasts = self._find(tokens, self.closing, at_end=True)
                tokens = _without(tokens, lasts[np.isin(self._rows_of(tokens, lasts), begun)])
        if self.eos is not None:
            tokens = _without(tokens, self._find(tokens, self.eos, at_end=True))
        return tokens

    def _rows_of(self, tokens: TokenColumns, places: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the input row of the token at each place. Both texts of a pair are one row."""
        texts = np.searchsorted(tokens.starts, places, side="right") - 1
        return texts % ((len(tokens.starts) - 1) // self.sides)

    def _find(self, tokens: TokenColumns, id: int, at_end: bool) -> NDArray[np.int64]:
        """Return the index of each token `id` that begins a row's text or, `at_end`, ends it.

        Of a pair, only the first text's start and the last text's end count. Ids that the engine
        has put around a text are passed over.
        """
        starts = tokens.starts
        if self.sides > 1:
            rows = (len(starts) - 1) // self.sides
            starts = starts[rows * (self.last_side if at_end else self.first_side) :][: rows + 1]
        if not len(tokens.ids):
            return starts[:0]
        if len(starts) == 2:  # one row at a time is common, and array arithmetic would slow it
            place = starts.item(1) - self.after - 1 if at_end else starts.item(0) + self.before
            if not 0 <= place < len(tokens.ids) or tokens.ids.item(place) != id:
                return starts[:0]
        places = starts[1:] - (self.after + 1) if at_end else starts[:-1] + self.before
        found = tokens.ids.take(places, mode="clip") == id
        if not np.count_nonzero(found):
            return places[:0]
        within: NDArray[np.int64] = places[found & (np.diff(starts) > self.before + self.after)]
        return within


def _without(tokens: TokenColumns, places: NDArray[np.int64]) -> TokenColumns:
    """Return the tokens without those at `places`, which are in ascending order."""
    if not len(places):
        return tokens
    dropped = set(places.tolist())
    strings = {at: text for at, text in tokens.spellings.items() if at not in dropped}
    moved = np.fromiter(strings, np.int64, len(strings))
    moved -= np.searchsorted(places, moved)
    return replace(
        tokens,
        starts=tokens.starts - np.searchsorted(places, tokens.starts),
        ids=np.delete(tokens.ids, places),
        offsets=None if tokens.offsets is None else np.delete(tokens.offsets, places, axis=0),
        words=None if tokens.words is None else np.delete(tokens.words, places),
        spellings=dict(zip(moved.tolist(), strings.values(), strict=True)),
    )
