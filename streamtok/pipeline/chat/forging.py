"""Encodes texts in which some turn markers are tokens and others are plain text."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from ...engine.interface import Engine, Request, Texts, TextStages, TokenColumns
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

    def __init__(self, pipeline: TextStages, contents: Mapping[int, str]) -> None:
        """Keep the stages, and set up a cache of the last four engines for respelled markers."""
        self._pipeline, self._contents = pipeline, contents
        self._engine = lru_cache(4)(self._new_engine)

    def reader(
        self, rows: list[ChatRow]
    ) -> tuple[list[str], Engine, Callable[[TokenColumns], None]]:
        """Prepare rows that hold forged markers for encoding.

        Return their texts with the real markers respelled, an engine that knows those spellings,
        and a check to run on the resulting tokens.
        """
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

        def check(tokens: TokenColumns) -> None:
            """Raise `RowError` if a forged marker still became the marker's token.

            A Unigram vocabulary may have a marker among its ordinary pieces too.
            """
            places = np.flatnonzero(np.isin(tokens.ids, list(contents)))
            if len(bad := np.flatnonzero(np.diff(places.searchsorted(tokens.starts)) > counts)):
                held = " and ".join({marker: None for _, marker in rows[bad[0]].forged})
                cause = "this tokenizer cannot encode a turn marker in a message as plain text"
                raise RowError(int(bad[0]), f"{cause}: remove {held or 'it'}")

        engine = _Respelling(self._engine(frozenset(contents)), contents)
        return texts, cast("Engine", engine), check

    def _new_engine(self, ids: frozenset[int]) -> Engine:
        """Return an engine that knows the added tokens `ids` only by their respelled forms."""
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
    """Wraps an engine for respelled markers, and restores the tokens' true spellings."""

    engine: Engine
    markers: dict[int, str]

    def encode(self, texts: Texts, request: Request) -> TokenColumns:
        """Encode respelled texts, and give the markers' tokens their true spellings."""
        tokens = self.engine.encode(texts, request)
        spellings = dict(tokens.spellings)
        for place, spelling in spellings.items():
            if marker := self.markers.get(int(tokens.ids[place])):
                spellings[place] = spelling.replace(_respelled(marker), marker)
        return replace(tokens, spellings=spellings)


def _respelled(marker: str) -> str:
    """Return a marker with its first character replaced by a rare one of the same UTF-8 length."""
    return _RARE[len(marker[0].encode())] + marker[1:]
