"""Encodes texts in which some turn markers are tokens and others are plain text."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from ...engine.interface import Engine, Pipeline, Request, Texts, Tokens
from ...engine.select import select_engine
from ...errors import RowError
from .rows import ChatRow

# For a character of one to four bytes, another of that many which texts do not have.
_RARE = {1: "\0", 2: "\x80", 3: "\uffff", 4: "\U0010ffff"}


class ForgeryProof:
    """Encodes rows so that the markers which their messages hold are plain text.

    The template's own markers are respelled, with as many bytes and characters, for a second
    engine that knows them only so. Ids and offsets are thus those of the true text.
    `contents` has the text of each added token, by its id.
    """

    def __init__(self, pipeline: Pipeline, contents: Mapping[int, str]) -> None:
        self._pipeline, self._contents = pipeline, contents
        self._engine = lru_cache(4)(self._new_engine)

    def reader(self, rows: list[ChatRow]) -> tuple[list[str], Engine, Callable[[Tokens], None]]:
        """Return the respelled texts, an engine for them, and a check of the rows' tokens."""
        markers = sorted(
            {marker for row in rows for _, marker in row.forged}, key=len, reverse=True
        )
        pattern = re.compile("|".join(map(re.escape, markers)))
        texts, counts = [], []
        for row in rows:
            forged, pieces = {place for place, _ in row.forged}, []
            real = [match.start() for match in pattern.finditer(row.text)]
            real = [place for place in real if place not in forged]
            for start, end in pairwise([*real, len(row.text)]):
                pieces.append(_respelled(row.text[start:end]))
            texts.append("".join([row.text[: real[0]] if real else row.text, *pieces]))
            counts.append(len(real))
        contents = {id: text for id, text in self._contents.items() if text in markers}

        def check(tokens: Tokens) -> None:
            """A Unigram vocabulary may have a marker among its ordinary pieces too."""
            places = np.flatnonzero(np.isin(tokens.ids, list(contents)))
            if len(bad := np.flatnonzero(np.diff(places.searchsorted(tokens.starts)) > counts)):
                held = " and ".join({marker: None for _, marker in rows[bad[0]].forged})
                cause = "this tokenizer cannot encode a turn marker in a message as plain text"
                raise RowError(int(bad[0]), f"{cause}: remove {held or 'it'}")

        engine = _Respelling(self._engine(frozenset(contents)), contents)
        return texts, cast("Engine", engine), check

    def _new_engine(self, ids: frozenset[int]) -> Engine:
        added = []
        for token in self._pipeline.added:
            if token.id in ids:
                content = self._contents[token.id]
                # A normalizer may have put something before it, or changed it beyond knowing.
                is_kept = content in token.pattern
                pattern = (token.pattern if is_kept else content).replace(
                    content, _respelled(content)
                )
                token = token._replace(pattern=pattern, normalized=token.normalized and is_kept)
            added.append(token)
        return select_engine(replace(self._pipeline, added=tuple(added)))


class _Respelling(NamedTuple):
    """An engine for respelled markers, which gives their true spellings."""

    engine: Engine
    markers: dict[int, str]

    def encode(self, texts: Texts, request: Request) -> Tokens:
        tokens = self.engine.encode(texts, request)
        spellings = dict(tokens.spellings)
        for place, spelling in spellings.items():
            if marker := self.markers.get(int(tokens.ids[place])):
                spellings[place] = spelling.replace(_respelled(marker), marker)
        return replace(tokens, spellings=spellings)


def _respelled(marker: str) -> str:
    return _RARE[len(marker[0].encode())] + marker[1:]
