"""Trims the offsets of many tokens at once. `processors.trimming` defines it for one row."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Literal
from weakref import WeakKeyDictionary

import numpy as np

from .. import kernel
from ..models import Unigram
from ..processors.trimming import Trim, count_blanks

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..engine.interface import Engine, Pipeline, Request, Texts, Tokens
    from ..tokenizer.compiled import Compiled

_counters: WeakKeyDictionary[Compiled, BlankCounter] = WeakKeyDictionary()


def blank_counter_of(compiled: Compiled) -> BlankCounter:
    """Making one reads the whole vocabulary, so all encoders of a tokenizer share it."""
    if compiled not in _counters:
        _counters[compiled] = BlankCounter(compiled.pipeline)
    return _counters[compiled]


class BlankCounter:
    """Tells the blanks at each end of tokens' strings. Nearly always, the id is enough."""

    def __init__(self, pipeline: Pipeline) -> None:
        model = pipeline.model
        strings = dict(model._strings)
        varied = [model.unk_id] if isinstance(model, Unigram) and model.unk_id is not None else []
        for token in pipeline.added:
            string = strings.setdefault(token.id, token.pattern)
            if token.lstrip or token.rstrip or string != token.pattern:
                varied.append(token.id)
        self._varied = np.array(varied, np.int32)  # the ids that stand for more than one string
        counts = {id: count for id, string in strings.items() if any(count := count_blanks(string))}
        # The last row, with no blanks, serves all higher ids.
        self._table = np.zeros((max(counts, default=0) + 2, 2), np.int32)
        self._table[list(counts)] = np.reshape(list(counts.values()), (-1, 2))

    def spell(self, tokens: Tokens, engine: Engine, texts: Texts, request: Request) -> Tokens:
        """Add the spellings that `count` needs, by reading the few rows that need any again."""
        assert tokens.offsets is not None
        # For a few values, this kind compares with each, which is quicker than NumPy's own choice.
        kind: Literal["sort"] | None = "sort" if len(self._varied) < 4 else None
        places = np.flatnonzero(np.isin(tokens.ids, self._varied, kind=kind))
        places = places[tokens.offsets[places, 1] > 0]  # those of the template stay at (0, 0)
        if not len(places):
            return tokens
        wanted = np.zeros(len(tokens.starts) - 1, bool)
        wanted[np.searchsorted(tokens.starts, places, side="right") - 1] = True
        again = engine.encode(replace(texts, valid=wanted), request._replace(spellings=True))
        places = np.flatnonzero(np.repeat(wanted, np.diff(tokens.starts)))[list(again.spellings)]
        spellings = zip(places.tolist(), again.spellings.values(), strict=True)
        return replace(tokens, spellings=dict(spellings))

    def count(self, tokens: Tokens) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return a table of leading and trailing blanks, and each token's row of it.

        A row past the end stands for the last.
        """
        if not tokens.spellings:
            return self._table, tokens.ids
        spelled = np.array([*map(count_blanks, tokens.spellings.values())], np.int32)
        codes = np.minimum(tokens.ids, len(self._table) - 1)
        codes[list(tokens.spellings)] = len(self._table) + np.arange(len(spelled))
        return np.concatenate([self._table, spelled]), codes


def trim(
    offsets: NDArray[np.int32],
    codes: NDArray[np.int32],
    table: NDArray[np.int32],
    firsts: NDArray[np.int64],
    add_prefix_space: bool,
) -> None:
    """Move character offsets in past the blanks. `firsts` are the tokens that begin a sequence."""
    if kernel.AVAILABLE:
        from ..kernel._native import encode as native

        native.trim(offsets, codes, table, firsts, add_prefix_space)
        return
    for number, (start, stop) in enumerate(pairwise([0, *firsts, len(codes)])):
        if start < stop:
            counts = table.take(codes[start:stop], axis=0, mode="clip").tolist()
            step = Trim(add_prefix_space, spares_first=number > 0)
            offsets[start:stop] = step.apply(counts, offsets[start:stop].tolist())
