"""The blanks at the ends of a tokenizer's tokens, which trimming takes out of their offsets."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from ..engine.forks import compiled_property
from ..engine.interface import Engine, Pipeline, Request, Texts, Tokens
from ..models import Unigram
from ..processors.trimming import Blanks, count_blanks

if TYPE_CHECKING:
    from ..kernel._native.encode import BlanksOfIds

_VARIED = (-1, 0)
_HIGH_ID = 2**22


class BlanksById:
    """Only the `varied` ids need a spelling."""

    def __init__(self, pipeline: Pipeline) -> None:
        model = pipeline.model
        self._strings = dict(model._strings)
        varied = [model.unk_id] if isinstance(model, Unigram) and model.unk_id is not None else []
        for token in pipeline.added:
            string = self._strings.setdefault(token.id, token.pattern)
            if token.lstrip or token.rstrip or string != token.pattern:
                varied.append(token.id)
        self.varied = frozenset(varied)  # the ids that stand for more than one string

    @compiled_property
    def _counts(self) -> dict[int, Blanks]:
        strings = self._strings.items()
        return {id: count for id, string in strings if any(count := count_blanks(string))}

    @compiled_property
    def _table(self) -> NDArray[np.int32]:
        return _table_of(self._counts)

    @compiled_property
    def of_ids(self) -> BlanksOfIds:
        """The same for single texts. Ids too high for a small table count as varied."""
        from ..kernel._native.encode import BlanksOfIds

        counts = self._counts | dict.fromkeys(self.varied, _VARIED)
        table = _table_of({id: count for id, count in counts.items() if id < _HIGH_ID})
        if max(counts, default=0) >= _HIGH_ID:
            table[-1] = _VARIED
        return BlanksOfIds(table)

    def spell(self, tokens: Tokens, engine: Engine, texts: Texts, request: Request) -> Tokens:
        """Add the spellings that `of_batch` needs, by reading the few rows that need any again."""
        assert tokens.offsets is not None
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

    def of_batch(self, tokens: Tokens) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return a table of leading and trailing blanks, and each token's row of it.

        A row past the end stands for the last.
        """
        if not tokens.spellings:
            return self._table, tokens.ids
        more = np.array([*map(count_blanks, tokens.spellings.values())], np.int32)
        codes = np.minimum(tokens.ids, len(self._table) - 1)
        codes[list(tokens.spellings)] = len(self._table) + np.arange(len(more))
        return np.concatenate([self._table, more]), codes


def _table_of(counts: dict[int, Blanks]) -> NDArray[np.int32]:
    """A row for each id. The last, with no blanks, serves all higher ids."""
    table = np.zeros((max(counts, default=0) + 2, 2), np.int32)
    table[list(counts)] = np.reshape(list(counts.values()), (-1, 2))
    return table
