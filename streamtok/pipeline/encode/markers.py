"""Keeps a text that mentions the BOS or EOS from being read as several documents."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ...engine.forks import compiled_property
from ...engine.interface import Engine, Request, Texts, TextStages, TokenColumns
from ...engine.select import select_engine
from ...errors import RowError
from ...models import Unigram
from ..counts import Counts

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .arrangement import Ints

_CHOICE = (
    "give --no-split-special-tokens (split_special_tokens=False) if such tokens are meant as "
    "tokens, or --split-special-tokens to read all of them as plain text"
)


class Markers:
    """Reads a BOS or EOS, which marks documents, as plain text in the middle of a text."""

    def __init__(self, pipeline: TextStages, ids: tuple[int, ...], largest_id: int) -> None:
        """Keep those `ids` that are special, and find the widest range with no special id."""
        self._pipeline = pipeline
        self._specials = {token.id: token.pattern for token in pipeline.added if token.special}
        self._ids = [id for id in dict.fromkeys(ids) if id in self._specials]
        # No id between these two is special, so two comparisons dismiss nearly every token.
        edges = pairwise([-1, *sorted(self._specials), largest_id + 1])
        self._low, self._high = max(edges, key=lambda gap: gap[1] - gap[0])

    def as_text(
        self,
        tokens: TokenColumns,
        texts: Texts,
        request: Request,
        read: Callable[[Engine, Texts], TokenColumns],
        counts: Counts | None,
    ) -> TokenColumns:
        """Return `tokens`, with the rows that have a BOS or EOS in their middle encoded again.

        `read` encodes them, with an engine that takes those markers for plain text. Raises
        `RowError` for a text that is marked up already, or whose marker the model cannot spell
        otherwise.
        """
        places, rows = self._special_places(tokens, texts, request)
        if not len(places):
            return tokens
        counts = Counts() if counts is None else counts
        counts.special_rows += len(np.unique(rows))
        inner = self._are_inner_markers(tokens, request, places, rows)
        if not inner.any():
            return tokens
        places, rows = places[inner], rows[inner]
        for id in self._ids:
            for row in np.unique(rows[tokens.ids[places] == id]).tolist():
                self._refuse_markup(texts, row, self._text_of(id))
        wanted = np.zeros(len(tokens.starts) - 1, bool)
        wanted[rows] = True
        again = read(self._engine_without_markers, replace(texts, valid=wanted))
        self._refuse_merged_markers(again, replace(texts, valid=wanted), request)
        counts.marker_rows += int(np.count_nonzero(wanted))
        return _with_rows_of(tokens, again, wanted)

    def _special_places(
        self, tokens: TokenColumns, texts: Texts, request: Request
    ) -> tuple[Ints, Ints]:
        """Return the index and row of each special token that comes from a text itself.

        Those that the `request` has put around the texts are left out.
        """
        ids, starts = tokens.ids, tokens.starts
        suspect = ids >= self._high
        if self._low >= 0:
            suspect |= ids <= self._low
        inserted = sum(not self._low < id < self._high for id in request.prefix + request.suffix)
        filled = len(starts) - 1 if texts.valid is None else np.count_nonzero(texts.valid)
        if np.count_nonzero(suspect) == inserted * filled:
            return starts[:0], starts[:0]
        places = np.flatnonzero(suspect)
        rows = np.searchsorted(starts, places, side="right") - 1
        found = np.isin(ids[places], list(self._specials))
        found &= places >= starts[rows] + len(request.prefix)
        found &= places < starts[rows + 1] - len(request.suffix)
        return places[found], rows[found]

    def _are_inner_markers(
        self, tokens: TokenColumns, request: Request, places: Ints, rows: Ints
    ) -> NDArray[np.bool_]:
        """Return a mask of the tokens at `places` that are a BOS or EOS in mid-text.

        Such a one is neither first nor last in its text. `rows` has the row of each token.
        """
        inner = np.isin(tokens.ids[places], self._ids)
        inner &= places > tokens.starts[rows] + len(request.prefix)
        inner &= places < tokens.starts[rows + 1] - len(request.suffix) - 1
        return inner

    def _refuse_markup(self, texts: Texts, row: int, marker: str) -> None:
        """Raise `RowError` if a row's text begins with a special token, or ends with `marker`."""
        text = texts.data[texts.starts[row] : texts.starts[row + 1]].tobytes().decode().strip()
        if (begins := text.startswith(self._texts_of_specials)) or text.endswith(marker):
            also = "begins with a special token" if begins else "ends with it"
            raise RowError(
                row,
                f"the text has {marker!r} within it and {also}, so it seems to be marked up "
                f"already: {_CHOICE}",
            )

    def _refuse_merged_markers(self, tokens: TokenColumns, texts: Texts, request: Request) -> None:
        """Raise `RowError` where the model's own vocabulary turns a marker's text into its id."""
        places, rows = self._special_places(tokens, texts, request)
        for at in np.flatnonzero(self._are_inner_markers(tokens, request, places, rows))[:1]:
            raise RowError(
                int(rows[at]),
                f"this tokenizer gives {self._text_of(int(tokens.ids[places[at]]))!r}, which marks "
                "documents, for a part of the text, and has no other tokens for it: remove that "
                "part, or accept it with --no-split-special-tokens (split_special_tokens=False)",
            )

    def _text_of(self, id: int) -> str:
        """Return a special token's text: the model's, or else the added token's pattern."""
        return self._pipeline.model.id_to_token(id) or self._specials[id]

    @compiled_property
    def _texts_of_specials(self) -> tuple[str, ...]:
        """The text of every special token."""
        return tuple(map(self._text_of, self._specials))

    @compiled_property
    def _engine_without_markers(self) -> Engine:
        """The engine that reads markers as text. It is compiled when a corpus first needs it."""
        return engine_without(self._pipeline, self._ids)


def engine_without(pipeline: TextStages, ids: Sequence[int]) -> Engine:
    """Return an engine that reads the special tokens with these ids as plain text."""
    model = pipeline.model
    if isinstance(model, Unigram):
        # Its vocabulary lists special tokens among the pieces, where they would match too.
        content = model.to_json()
        for id in ids:
            if id < len(content["vocab"]):
                content["vocab"][id][0] = f"\U0010ffff{id}"
        model = Unigram._from_json(content)
    added = tuple(token for token in pipeline.added if token.id not in ids)
    return select_engine(replace(pipeline, added=added, model=model))


def _with_rows_of(
    tokens: TokenColumns, other: TokenColumns, taken: NDArray[np.bool_]
) -> TokenColumns:
    """Return `tokens` with the rows flagged in `taken` replaced by the same rows of `other`.

    `other` has as many rows, and those that are not flagged must be empty.
    """
    old, new = np.diff(tokens.starts), np.diff(other.starts)
    lengths = np.where(taken, new, old)
    stays, is_new = np.repeat(~taken, old), np.repeat(taken, lengths)

    def merged(first: Any, second: Any) -> Any:
        """Return `first` with the taken rows' values from `second`, or None if `first` is None."""
        if first is None:
            return None
        values = np.empty((len(is_new), *first.shape[1:]), first.dtype)
        values[is_new], values[~is_new] = second, first[stays]
        return values

    starts = np.concatenate([[0], np.cumsum(lengths)])
    spellings = {}
    for source, is_taken in ((tokens, False), (other, True)):
        places = np.fromiter(source.spellings, np.int64, len(source.spellings))
        rows = np.searchsorted(source.starts, places, side="right") - 1
        moved = zip(places + starts[rows] - source.starts[rows], taken[rows], strict=True)
        for (place, from_other), text in zip(moved, source.spellings.values(), strict=True):
            if from_other == is_taken:
                spellings[int(place)] = text
    return TokenColumns(
        starts,
        merged(tokens.ids, other.ids),
        merged(tokens.offsets, other.offsets),
        merged(tokens.words, other.words),
        spellings,
    )
