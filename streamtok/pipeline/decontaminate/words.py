"""Defines the normalized words by which overlaps are found. The kernel gives the same ones.

A word is a run of letters and digits, in lower case, decomposed as by NFKD, and without accents or
invisible characters. In scripts without spaces each character is a word, or half of one.
"""

from __future__ import annotations

from enum import IntEnum
from functools import cache, reduce
from itertools import product
from operator import or_
from typing import NamedTuple

from ...text import unicode
from ...text.charset import CharSet
from ...text.pattern.tables import named_class

_IDEOGRAPHS = "han tangut nushu khitansmallscript yi"
# The blocks of kana also have the marks of length, which belong to no script.
_UNSPACED = (
    "hiragana katakana inhiragana inkatakana bopomofo thai lao khmer myanmar tibetan taile "
    "newtailue taitham taiviet balinese javanese"
)
_APOSTROPHE = "\N{MODIFIER LETTER APOSTROPHE}"  # a letter by its category
_FIRST_SYLLABLE = 0xAC00


class CharKind(IntEnum):
    """What a character is to a word. The kernel has the same numbers."""

    GAP = 0
    LETTER = 1
    IDEOGRAPH = 2  # a word alone
    UNSPACED = 3  # half a word alone
    IGNORED = 4


class Word(NamedTuple):
    """A normalized word, and the characters of its text that it covers."""

    letters: str
    start: int
    end: int
    halves: int = 2  # what it counts for


def words_of(text: str) -> list[Word]:
    """Return the words of a text. Each covers the ignored characters that follow it."""
    words: list[Word] = []
    is_open = False  # whether a letter would join the last word
    for at, char in enumerate(text):
        for part, kind in _parts(char):
            if kind is CharKind.LETTER and is_open:
                words[-1] = Word(words[-1].letters + part, words[-1].start, at + 1)
            elif kind is CharKind.IGNORED:
                if words and words[-1].end == at:
                    words[-1] = words[-1]._replace(end=at + 1)
            else:
                is_open = kind is CharKind.LETTER
                if kind is not CharKind.GAP:
                    words.append(Word(part, at, at + 1, 1 if kind is CharKind.UNSPACED else 2))
    return words


@cache
def kinds() -> dict[CharKind, CharSet]:
    """Return the characters of each kind. Any other is a gap."""
    ignored = _union("nonspacingmark enclosingmark defaultignorablecodepoint")
    # Han has radicals, which are symbols, and stand for ideographs in text from PDF files.
    letters = _union("letter number spacingmark han") - ignored - CharSet.of(_APOSTROPHE)
    ideographs = letters & _union(_IDEOGRAPHS)
    unspaced = letters & _union(_UNSPACED)
    return {
        CharKind.LETTER: letters - ideographs - unspaced,
        CharKind.IDEOGRAPH: ideographs,
        CharKind.UNSPACED: unspaced,
        CharKind.IGNORED: ignored,
    }


@cache
def normal_forms() -> dict[int, str]:
    """Return the normalized string of each code point that normalizing changes.

    It is not applied to a character that is a gap.
    """
    decomposed, lower, upper = (
        unicode.decompositions(True),
        unicode.lowercase(),
        unicode.uppercase(),
    )
    codes = sorted({*decomposed, *lower, *upper})
    # The way through upper case makes ß equal ss, and the two forms of sigma one.
    joined = "\0".join(map(chr, codes))
    forms = reduce(str.translate, (decomposed, lower, upper, lower), joined).split("\0")
    changed = {code: form for code, form in zip(codes, forms, strict=True) if form != chr(code)}
    leads, vowels, tails = (
        [*map(chr, range(first, first + count))]
        for first, count in ((0x1100, 19), (0x1161, 21), (0x11A8, 27))
    )
    syllables = map("".join, product(leads, vowels, ["", *tails]))
    return changed | dict(enumerate(syllables, _FIRST_SYLLABLE))


@cache
def _parts(char: str) -> list[tuple[str, CharKind]]:
    """Return the characters that one is normalized to, each with its kind."""
    form = char if _kind(char) is CharKind.GAP else normal_forms().get(ord(char), char)
    return [(part, _kind(part)) for part in form]


def _kind(char: str) -> CharKind:
    """Return what a character is to a word: a letter, an ideograph, a gap, and so on."""
    return next((kind for kind, members in kinds().items() if char in members), CharKind.GAP)


def _union(names: str) -> CharSet:
    """Return the characters in any of the Unicode classes whose `names` are parted by spaces."""
    return reduce(or_, map(named_class, names.split()))
