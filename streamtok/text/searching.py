"""Finds characters of the frozen classes, and grapheme clusters, at the speed of `re`."""

import re
from functools import cache

from . import unicode
from .spans import Span


def _spans(pattern: re.Pattern[str], text: str) -> list[Span]:
    """Return the span of each match of `pattern` in the text."""
    return [match.span() for match in pattern.finditer(text)]


@cache
def _class_pattern(name: str) -> re.Pattern[str]:
    """Return the regex for one character of a class of `unicode.charset`."""
    return re.compile(unicode.charset(name).as_regex())


@cache
def _word_pattern() -> re.Pattern[str]:
    """Return the regex for a run of word characters, or of other non-space characters."""
    word, space = unicode.charset("rust_word"), unicode.charset("white_space")
    return re.compile(f"{word.as_regex()}+|{(~(word | space)).as_regex()}+")


@cache
def _cluster_pattern() -> re.Pattern[str]:
    """Return the regex for one extended grapheme cluster (UAX #29)."""
    sets = unicode.graphemes()
    control = sets["Control"] | sets["CR"] | sets["LF"]
    sets = sets | {
        "control": control,
        "base": ~control,
        "tail": sets["Extend"] | sets["ZWJ"] | sets["SpacingMark"],
        "link": sets["InCB_Extend"] | sets["InCB_Linker"],
    }
    rules = r"""
        \r\n | {control} | {Prepend}* (?:
            {L}* (?: {V}+ | {LV} {V}* | {LVT} ) {T}* | {L}+ | {T}+
            | {Regional_Indicator} {Regional_Indicator}
            | {Extended_Pictographic} (?: {Extend}* {ZWJ} {Extended_Pictographic} )*
            | {InCB_Consonant} (?: {InCB_Extend}* {InCB_Linker} {link}* {InCB_Consonant} )*
            | {base}
        ) {tail}*
    """
    brackets = {name: chars.as_regex() for name, chars in sets.items()}
    return re.compile(rules.format_map(brackets), re.VERBOSE)


@cache
def members(name: str) -> str:
    """Return all the characters of a small class of `unicode.charset`, as one string."""
    ranges = unicode.charset(name).ranges()
    return "".join(chr(code) for start, stop in ranges for code in range(start, stop))


def find_class(name: str, text: str) -> list[Span]:
    """Return the span of each character of the text that is in `unicode.charset(name)`."""
    return _spans(_class_pattern(name), text)


def find_words(text: str) -> list[Span]:
    """Return the spans of the runs of word characters, and of other non-space characters."""
    return _spans(_word_pattern(), text)


def clusters(text: str) -> list[str]:
    """Split text into extended grapheme clusters (UAX #29)."""
    return _cluster_pattern().findall(text)
