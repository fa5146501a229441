"""Keeps one token from holding both the assistant's words and another's.

Some templates print a greeting straight after the system prompt, and a tokenizer may make one token
of the ".A" in "Be brief.Ahoy". No label would be right for it. The model is given the prompt's
tokens alone when it generates, so the text is encoded in two pieces there.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ...engine.interface import Engine, Request, Texts, TokenColumns

if TYPE_CHECKING:
    from .rows import ChatRow


def parted(engine: Engine, texts: Texts, rows: Sequence[ChatRow], request: Request) -> Engine:
    """Return an engine that cuts these texts where a token would cross a seam, or else `engine`."""
    tokens = engine.encode(texts, request._replace(offsets="char", exact_offsets=True))
    assert tokens.offsets is not None
    cuts = []
    for number, row in enumerate(rows):
        starts, ends = tokens.offsets[tokens.starts[number] : tokens.starts[number + 1]].T
        crossed = (seam for seam in row.seams if ((starts < seam) & (seam < ends)).any())
        cuts += [(number, seam, len(row.text[:seam].encode())) for seam in crossed]
    return cast("Engine", _CuttingEngine(engine, cuts)) if cuts else engine


class _CuttingEngine(NamedTuple):
    """An engine that cuts texts. Each cut has its row, and its place in characters and in bytes."""

    engine: Engine
    cuts: list[tuple[int, int, int]]

    def encode(self, texts: Texts, request: Request) -> TokenColumns:
        """Encode the texts in pieces between the cuts, and join each row's tokens again."""
        rows, _, places = np.array(self.cuts).T
        starts = np.insert(texts.starts, rows + 1, texts.starts[rows] + places)
        valid = None if texts.valid is None else np.insert(texts.valid, rows + 1, texts.valid[rows])
        tokens = self.engine.encode(Texts(texts.data, starts, valid), request)
        offsets, words = (None if v is None else v.copy() for v in (tokens.offsets, tokens.words))
        pieces = rows + 1 + np.arange(len(rows))
        for piece, (_, characters, size) in zip(pieces, self.cuts, strict=True):
            first, stop = tokens.starts[piece : piece + 2]
            if offsets is not None:
                offsets[first:stop] += characters if request.offsets == "char" else size
            if words is not None and first < stop:
                words[first:stop] += words[first - 1] + 1
        return replace(
            tokens, starts=np.delete(tokens.starts, pieces), offsets=offsets, words=words
        )


def adds_no_prefix(engine: Engine) -> bool:
    """Whether the engine encodes "a" as the one token "a", and so puts no space before a text.

    Only then can a text be encoded in pieces.
    """
    return engine.encode_row("a", False).tokens == ["a"]
