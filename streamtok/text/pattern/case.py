"""Case-insensitive matching, expanded into character sets and alternatives."""

from __future__ import annotations

from functools import lru_cache

from ..charset import CharSet
from .tables import folds
from .tree import Chars, Node, concat, either


@lru_cache(4096)
def _variants(char: str) -> Chars:
    """Return the node that matches a character in any case."""
    return Chars(CharSet.of(folds().variants.get(char, char)))


def _letter_by_letter(text: str) -> Node:
    """Return the tree that matches each character of `text` in any case, one for one."""
    return concat(*map(_variants, text))


def caseless_text(text: str, keep_length: bool) -> Node:
    """Return the tree that matches `text` in any case.

    Unless `keep_length`, `ss` and `ß` also match each other. The text is cut from the left, longest
    fold first, so `sss` matches `ßs` but not `sß`.
    """
    if keep_length:
        return _letter_by_letter(text)
    variants, expansions, contractions = folds()
    text = "".join(variants.get(char, char)[0] for char in text)
    parts = []
    at = 0
    while at < len(text):
        piece = next((p for p in (text[at : at + 3], text[at : at + 2]) if p in contractions), None)
        piece = piece or text[at]
        other = contractions.get(piece) or expansions.get(piece)
        parts.append(
            either(_letter_by_letter(piece), _letter_by_letter(other))
            if other
            else _letter_by_letter(piece)
        )
        at += len(piece)
    return concat(*parts)


def in_any_case(chars: CharSet) -> CharSet:
    """Return the set with every case variant of its characters added."""
    groups = (group for char, group in folds().variants.items() if char in chars)
    return chars | CharSet.of("".join(groups))


def caseless_class(chars: CharSet) -> Node:
    """Return the tree for one of `chars` in any case, or for its longer fold, as `ss` for `ß`."""
    chars = in_any_case(chars)
    longer = sorted((text for char, text in folds().expansions.items() if char in chars), key=len)
    return either(Chars(chars), *map(_letter_by_letter, longer))
