"""The Unicode normalization forms, as edits that keep track of positions."""

from collections.abc import Iterable
from functools import cache
from itertools import groupby

from . import unicode

# A character of the output, and by how much it lengthens the text: 1 if it is inserted, 0 if it
# replaces one character of the input, -1 if it replaces two, and so on.
Edit = tuple[str, int]

_SYLLABLES = range(0xAC00, 0xD7A4)
_LEADS = range(0x1100, 0x1113)
_VOWELS = range(0x1161, 0x1176)
_TAILS = range(0x11A8, 0x11C3)
_ENDINGS = len(_TAILS) + 1


def _jamo(syllable: int) -> str:
    """Decompose a Hangul syllable, given by its code point, into its letters (jamo)."""
    head, ending = divmod(syllable - _SYLLABLES.start, _ENDINGS)
    lead, vowel = divmod(head, len(_VOWELS))
    return chr(_LEADS[lead]) + chr(_VOWELS[vowel]) + (chr(_TAILS[ending - 1]) if ending else "")


def _composite(first: int, second: int) -> int | None:
    """Return the code point that two code points compose to, or None."""
    if first in _LEADS and second in _VOWELS:
        return _SYLLABLES[(_LEADS.index(first) * len(_VOWELS) + _VOWELS.index(second)) * _ENDINGS]
    if second in _TAILS and first in _SYLLABLES[::_ENDINGS]:
        return first + _TAILS.index(second) + 1
    return unicode.compositions().get((first, second))


@cache
def _changeable(compat: bool) -> frozenset[int]:
    """Return the code points that NFC or NFD can change, or with `compat`, NFKC or NFKD."""
    seconds = (second for _, second in unicode.compositions())
    tabled = [*unicode.decompositions(compat), *unicode.combining_classes(), *seconds]
    return frozenset([*tabled, *_SYLLABLES, *_VOWELS, *_TAILS])


def is_inert(text: str, compat: bool) -> bool:
    """Whether no character of the text decomposes, moves, or composes with the one before it."""
    return text.isascii() or _changeable(compat).isdisjoint(map(ord, text))


def decompose(text: str, compat: bool) -> list[Edit]:
    """Return the NFD of a text, or with `compat` its NFKD, as edits.

    A combining mark that is reordered takes its edit's change of length along.
    """
    table, classes = unicode.decompositions(compat), unicode.combining_classes()
    edits: list[Edit] = []
    for char in text:
        code = ord(char)
        parts = _jamo(code) if code in _SYLLABLES else table.get(code, char)
        edits.append((parts[0], 0))
        if len(parts) > 1:
            edits += [(part, 1) for part in parts[1:]]

    ordered: list[Edit] = []
    for _, run in groupby(edits, lambda edit: ord(edit[0]) in classes):
        ordered += sorted(run, key=lambda edit: classes.get(ord(edit[0]), 0))
    return ordered


def compose(decomposed: Iterable[Edit]) -> list[Edit]:
    """Turn the edits of NFD into those of NFC, or those of NFKD into those of NFKC."""
    classes = unicode.combining_classes()
    edits: list[Edit] = []
    starter = None
    blocking_class = -1  # of the last mark that stayed after the starter
    for char, change in decomposed:
        combining_class = classes.get(ord(char), 0)
        if starter is not None and blocking_class < combining_class:
            base, base_change = edits[starter]
            if composite := _composite(ord(base), ord(char)):
                edits[starter] = (chr(composite), base_change + change - 1)
                continue
        if combining_class:
            blocking_class = combining_class
        else:
            starter, blocking_class = len(edits), -1
        edits.append((char, change))
    return edits
