"""Finds the overlaps of a conversation in the text that a chat template has made of it."""

from __future__ import annotations

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cache, partial

from .texts import BETWEEN

_Span = tuple[int, int]


def rendered_spans(rendered: str, excerpts: Iterable[str]) -> list[_Span]:
    """Return where the rendered text has these excerpts from the strings of its conversation.

    An excerpt that runs through several strings has a span in each, without the template's own
    text between them. Its longest piece tells where it is, and the others are the nearest ones.
    """
    places, spans = cache(partial(_places, rendered)), set[_Span]()
    for excerpt in set(excerpts):
        # The template may leave a string out, as some do the reasoning of earlier turns.
        pieces = [
            piece for piece in map(str.strip, excerpt.split(BETWEEN)) if piece and places(piece)
        ]
        if not pieces:
            continue
        longest = pieces.index(max(pieces, key=len))
        for anchor in places(pieces[longest]):
            spans.add(anchor)
            end = anchor[1]
            for found in map(places, pieces[longest + 1 :]):
                if (at := bisect_left(found, end, key=lambda span: span[0])) < len(found):
                    spans.add(found[at])
                    end = found[at][1]
            start = anchor[0]
            for found in map(places, reversed(pieces[:longest])):
                if at := bisect_right(found, start, key=lambda span: span[1]):
                    spans.add(found[at - 1])
                    start = found[at - 1][0]
    return sorted(spans)


def _places(rendered: str, piece: str) -> list[_Span]:
    """Return the sorted spans at which a text has a piece as whole words, plain or JSON-escaped."""
    spellings = {piece, *(json.dumps(piece, ensure_ascii=each)[1:-1] for each in (False, True))}
    found = []
    for spelling in spellings:
        start = rendered.find(spelling)
        while start >= 0:
            end = start + len(spelling)
            is_whole = not (_splits_word(rendered, start) or _splits_word(rendered, end))
            found += [(start, end)] * is_whole
            start = rendered.find(spelling, end if is_whole else start + 1)
    return sorted(found)


_WITHIN_WORD = re.compile(r"(?<=[A-Za-z0-9])(?<!\\[a-z])(?<!\\u[0-9a-f]{4})[A-Za-z0-9]")


def _splits_word(text: str, at: int) -> bool:
    """Whether position `at` lies between two ASCII letters or digits, and ends no JSON escape.

    The names in a template are such words.
    """
    return _WITHIN_WORD.match(text, at) is not None
