"""Anchors and other fixed escapes, spelled out as plain tests and sets."""

from __future__ import annotations

from ..charset import CharSet
from .tree import ANY, Chars, Look, MatchStart, Node, Repeat, SearchStart, concat, either, literal

ANYTHING = Chars(ANY)
NOT_NEWLINE = Chars(~CharSet.of("\n"))
_NEWLINE = literal("\n")
_TEXT_START = Look(ANYTHING, behind=True, negated=True)
_TEXT_END = Look(ANYTHING, negated=True)

# No line starts after a final newline.
LINE_START = Look(either(_TEXT_START, concat(Look(_NEWLINE, behind=True), Look(ANYTHING))))
LINE_END = Look(NOT_NEWLINE, negated=True)

ESCAPES: dict[str, Node] = {
    "A": _TEXT_START,
    "z": _TEXT_END,
    "Z": Look(concat(Repeat(_NEWLINE, 0, 1), _TEXT_END)),
    "G": SearchStart(),
    "K": MatchStart(),
    "N": NOT_NEWLINE,
    "O": ANYTHING,
    "R": either(
        literal("\r\n"),
        concat(literal("\r"), Look(_NEWLINE, negated=True)),
        Chars(CharSet.of("\n\v\f\x85\u2028\u2029")),
    ),
}


def word_boundary(word: CharSet, negated: bool) -> Node:
    chars = Chars(word)
    ends = concat(Look(chars, behind=True), Look(chars, negated=True))
    starts = concat(Look(chars, behind=True, negated=True), Look(chars))
    return Look(either(ends, starts), negated=negated)
