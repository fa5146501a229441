"""Counts the blanks at the ends of a tokenizer's tokens, which trimming takes out of offsets."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..engine.forks import compiled_property
from ..engine.interface import Engine, Request, Texts, TextStages, TokenColumns
from ..models import Model, Unigram
from ..processors.trimming import blank_characters, count_blanks

if TYPE_CHECKING:
    from ..kernel._native.encode import BlanksOfIds

_VARIED = (-1, 0)
_HIGH_ID = 2**22


class BlanksById:
    """The leading and trailing blanks of each id. Those of `varied` ids need their spelling."""

    def __init__(self, pipeline: TextStages, on_kernel: bool) -> None:
        """Count the blanks of every token, and find the ids that have several spellings."""
        model = pipeline.model
        ids, counts = _model_counts(model, on_kernel)
        varied = [model.unk_id] if isinstance(model, Unigram) and model.unk_id is not None else []
        added: dict[int, str] = {}
        for token in pipeline.added:
            string = model.id_to_token(token.id)
            if string is None:
                string = added.setdefault(token.id, token.pattern)
            if token.lstrip or token.rstrip or string != token.pattern:
                varied.append(token.id)
        self.varied = frozenset(varied)  # the ids that stand for more than one string
        self._ids = np.concatenate([ids, np.fromiter(added, np.int64)])
        self._counts = np.concatenate([counts, _counts_of(added.values())])

    def _table_up_to(self, highest: int) -> NDArray[np.int32]:
        """Return the blanks of each id up to `highest`, and a last row of none for all higher."""
        table = np.zeros((highest + 2, 2), np.int32)
        listed = self._ids <= highest
        table[self._ids[listed]] = self._counts[listed]
        return table

    @compiled_property
    def _last_with_blanks(self) -> int:
        """The highest id whose token has a leading or trailing blank, or 0."""
        return int(self._ids[self._counts.any(axis=1)].max(initial=0))

    @compiled_property
    def _table(self) -> NDArray[np.int32]:
        """The blanks by id, up to the last that has any, and a row of zeros for all higher."""
        return self._table_up_to(self._last_with_blanks)

    @compiled_property
    def of_ids(self) -> BlanksOfIds:
        """The kernel's table of blanks for single texts. Ids too high for it count as varied."""
        from ..kernel._native.encode import BlanksOfIds

        highest = max([self._last_with_blanks, *self.varied])
        table = self._table_up_to(min(highest, _HIGH_ID))
        table[[min(id, _HIGH_ID + 1) for id in self.varied]] = _VARIED
        if highest > _HIGH_ID:
            table[-1] = _VARIED
        return BlanksOfIds(table)

    def spell(
        self, tokens: TokenColumns, engine: Engine, texts: Texts, request: Request
    ) -> TokenColumns:
        """Return the tokens with the spellings of `varied` ids, by encoding their rows again.

        `tokens` is what `engine` made of `texts` for `request`, and must have offsets.
        """
        assert tokens.offsets is not None
        if not self.varied:
            return tokens
        # For a few values, this kind compares with each, which is quicker than NumPy's own choice.
        kind: Literal["sort"] | None = "sort" if len(self.varied) < 4 else None
        places = np.flatnonzero(np.isin(tokens.ids, np.array([*self.varied], np.int32), kind=kind))
        places = places[tokens.offsets[places, 1] > 0]  # those of the template stay at (0, 0)
        if not len(places):
            return tokens
        wanted = np.zeros(len(tokens.starts) - 1, bool)
        wanted[np.searchsorted(tokens.starts, places, side="right") - 1] = True
        request = request._replace(offsets=None, spellings=True)
        again = engine.encode(replace(texts, valid=wanted), request)
        places = np.fromiter(again.spellings, np.int64, len(again.spellings))
        rows = np.searchsorted(again.starts, places, side="right") - 1
        places += tokens.starts[rows] - again.starts[rows]
        spellings = zip(places.tolist(), again.spellings.values(), strict=True)
        return replace(tokens, spellings=dict(spellings))

    def of_batch(self, tokens: TokenColumns) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return a table of leading and trailing blanks, and each token's row of it.

        A row past the end stands for the last.
        """
        if not tokens.spellings:
            return self._table, tokens.ids
        more = _counts_of(tokens.spellings.values())
        codes = np.minimum(tokens.ids, len(self._table) - 1)
        codes[list(tokens.spellings)] = len(self._table) + np.arange(len(more))
        return np.concatenate([self._table, more]), codes


def _counts_of(tokens: Iterable[str]) -> NDArray[np.int32]:
    """Return a row of leading and trailing blanks for each token."""
    return np.array([*map(count_blanks, tokens)], np.int32).reshape(-1, 2)


def _model_counts(model: Model, on_kernel: bool) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Return a model's ids, and for each its token's numbers of leading and trailing blanks.

    The kernel counts them if `on_kernel`. Of two tokens with one id, the later counts.
    """
    if not on_kernel:
        return np.fromiter(model._strings, np.int64), _counts_of(model._strings.values())
    from ..kernel._native import encode as native

    entries = model._vocabulary.table.entries
    return entries.ids(), native.count_blanks(entries, blank_characters()).reshape(-1, 2)
