"""Anchors and other fixed escapes, expanded into look-arounds and character sets."""

from __future__ import annotations

from functools import cache

from ..charset import CharSet
from .tables import named_class
from .tree import (
    ANY,
    Atomic,
    Chars,
    Look,
    MatchStart,
    Node,
    Repeat,
    SearchStart,
    concat,
    either,
    literal,
)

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
    r"""Return the tree for `\b`, or if `negated` for `\B`, given the set of word characters."""
    chars = Chars(word)
    ends = concat(Look(chars, behind=True), Look(chars, negated=True))
    starts = concat(Look(chars, behind=True, negated=True), Look(chars))
    return Look(either(ends, starts), negated=negated)


@cache
def grapheme_escapes() -> dict[str, Node]:
    r"""Return the trees for `\X` (a grapheme cluster), `\y` (its boundary) and `\Y` (none)."""

    def named(name: str) -> Node:
        """Return the node that matches one character of a named class."""
        return Chars(named_class(name))

    def between(before: Node, after: Node) -> Node:
        """Return a test that the position has `before` behind it and `after` ahead."""
        return concat(Look(after), Look(before, behind=True))

    ordinary = Chars(~named_class("grapheme_control"))
    picture, flag_half = named("extendedpictographic"), named("regionalindicator")
    joined_picture = concat(
        picture, Repeat(named("grapheme_extending"), 0, None), literal("\u200d")
    )
    odd_flag_halves = concat(
        Look(flag_half, behind=True, negated=True),
        Repeat(Repeat(flag_half, 2, 2), 0, None),
        flag_half,
    )
    within = either(
        between(literal("\r"), _NEWLINE),
        between(ordinary, named("grapheme_attached")),
        between(named("grapheme_prepended"), ordinary),
        between(named("before_lead"), named("after_lead")),
        between(
            Chars(named_class("before_vowel") - named_class("before_lead")), named("after_vowel")
        ),
        between(named("before_tail"), named("after_tail")),
        between(joined_picture, picture),
        between(odd_flag_halves, flag_half),
    )
    cluster = Atomic(concat(ANYTHING, Repeat(concat(Look(within), ANYTHING), 0, None)))
    return {"X": cluster, "y": Look(within, negated=True), "Y": Look(within)}
