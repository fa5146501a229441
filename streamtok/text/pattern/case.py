"""Matching without regard to case, spelled out as sets and alternatives."""

from __future__ import annotations

from functools import lru_cache

from ..charset import CharSet
from .tables import folds
from .tree import Chars, Node, concat, either


@lru_cache(4096)
def _variants(char: str) -> Chars:
    return Chars(CharSet.of(folds().variants.get(char, char)))


def _spelled(text: str) -> Node:
    return concat(*map(_variants, text))


def caseless_text(text: str, keep_length: bool) -> Node:
    """Match `text` in any case. Unless `keep_length`, `ss` and `ß` also match each other.

    The text is cut from the left, longest fold first, so `sss` matches `ßs` but not `sß`.
    """
    if keep_length:
        return _spelled(text)
    variants, spellings, spelled_by = folds()
    text = "".join(variants.get(char, char)[0] for char in text)
    parts = []
    at = 0
    while at < len(text):
        piece = next((p for p in (text[at : at + 3], text[at : at + 2]) if p in spelled_by), None)
        piece = piece or text[at]
        other = spelled_by.get(piece) or spellings.get(piece)
        parts.append(either(_spelled(piece), _spelled(other)) if other else _spelled(piece))
        at += len(piece)
    return concat(*parts)


def in_any_case(chars: CharSet) -> CharSet:
    groups = (group for char, group in folds().variants.items() if char in chars)
    return chars | CharSet.of("".join(groups))


def caseless_class(chars: CharSet) -> Node:
    """Match one of `chars` in any case, or else a string that one folds to, as `ß` to `ss`."""
    chars = in_any_case(chars)
    longer = sorted((text for char, text in folds().spellings.items() if char in chars), key=len)
    return either(Chars(chars), *map(_spelled, longer))
