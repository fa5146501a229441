r"""The syntax of character classes: `\d`, `\p{L}`, `[a-z&&[^aeiou]]`, `[[:alpha:]]`."""

from __future__ import annotations

import re
from functools import cache

from ..charset import CODE_POINTS, CharSet
from .reader import PatternReader, StrayByte
from .tables import is_class, named_class

_SHORTHANDS = {"d": "digit", "h": "xdigit", "s": "space", "w": "word"}
_SHORTHAND = re.compile(r"\\([dhswDHSW])")
_PROPERTY = re.compile(r"\\([pP])\{(\^?)([^}]*)(\}?)")
_POSIX = re.compile(r"\[:(\^?)([^\W\d_]+):\]")
_POSIX_NAMES = {
    *("alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph"),
    *("lower", "print", "punct", "space", "upper", "word", "xdigit"),
}
_ASCII_OPTIONS = {"digit": "D", "space": "S", "word": "W"}
_ASCII = CharSet((0, 0x80))
# A marker in a set, for the lead bytes of multi-byte characters. No text holds this surrogate.
_LEAD_BYTES = CharSet((0xDFFF, 0xE000))


@cache
def _lookup(name: str, ascii_only: bool, negated: bool, bare_word: bool) -> CharSet:
    r"""Return a named character class, restricted to ASCII or negated if asked.

    `bare_word` adds the characters that Oniguruma counts as `\w` only outside brackets.
    """
    chars = named_class(name)
    if bare_word:
        chars |= CharSet.of("²³¹¼½¾")
    if ascii_only:
        chars &= _ASCII
    return ~chars if negated else chars


def class_by_name(name: str, options: frozenset[str], negated: bool, bracketed: bool) -> CharSet:
    """Return a named character class under the pattern's options, which may limit it to ASCII.

    `bracketed` says that the class stands inside `[…]`.
    """
    posix = name in _POSIX_NAMES or name == "posixpunct"
    ascii_only = posix and ("P" in options or _ASCII_OPTIONS.get(name) in options)
    return _lookup(name, ascii_only, negated, name == "word" and not bracketed)


def take_named_class(
    reader: PatternReader, options: frozenset[str], bracketed: bool
) -> CharSet | None:
    r"""Read a class such as `\d`, `\p{L}` or `[:alpha:]`, or return None if none comes next.

    The POSIX form is read only if `bracketed`.
    """
    if match := reader.take_match(_SHORTHAND):
        name, negated = _SHORTHANDS[match[1].lower()], match[1].isupper()
    elif match := reader.take_match(_PROPERTY):
        name, negated = re.sub("[ _-]", "", match[3]).lower(), (match[1] == "P") != bool(match[2])
        if not (match[4] and match[3].isascii() and is_class(name)):
            raise reader.error(rf"{match[0][:60]!r} is no property; write \p{{Lu}} or \p{{Greek}}")
    elif bracketed and (match := reader.take_match(_POSIX)):
        if match[2] not in _POSIX_NAMES:
            raise reader.error(f"{match[0][:60]!r} is no POSIX class")
        # Unlike \p{Punct}, the bracket form includes symbols.
        name, negated = match[2].replace("punct", "posixpunct"), bool(match[1])
    else:
        return None
    chars = class_by_name(name, options, negated, bracketed)
    reader.charge(len(chars.edges) // 2)
    return chars


def take_brackets(reader: PatternReader, options: frozenset[str]) -> tuple[CharSet, bool]:
    """Read a class from just after its `[`. Return what it lists, and whether it is negated."""
    reader.enter()
    negated = reader.take("^")
    chars = _take_union(reader, options, first=True)
    while reader.take("&&"):
        reader.charge(len(chars.edges) // 2)
        chars &= _take_union(reader, options, first=False)
    reader.take("]")
    reader.leave()
    return chars, negated


def _take_union(reader: PatternReader, options: frozenset[str], first: bool) -> CharSet:
    """Read the members of a bracketed class up to `]` or `&&`, and return their union.

    At the `first` place in the class, `]` is an ordinary character.
    """
    ranges: list[tuple[int, int]] = []
    last: int | CharSet | None = None  # what a hyphen would make the start of a range
    in_range = False
    while first or not reader.sees("]", "&&"):
        if first and reader.sees("&&"):
            break
        first = False
        if reader.sees("-") and last is not None and not in_range and not reader.sees("-]", "-&&"):
            if isinstance(last, CharSet):
                raise reader.error(r"a range starts with a class; write \- for a hyphen")
            in_range = reader.take("-")
            ranges.pop()
        elif (chars := take_named_class(reader, options, bracketed=True)) is not None:
            if in_range:
                raise reader.error(r"a range ends with a class; write \- for a hyphen")
            ranges += chars.ranges()
            last = chars
        elif reader.take("["):
            # A range that is open here is dropped, with its start, as in the reference.
            chars, negated = take_brackets(reader, options)
            reader.charge(len(chars.edges) // 2)
            ranges += (~chars if negated else chars).ranges()
            last, in_range = None, False
        else:
            for code in _take_members(reader):
                start = last if in_range and isinstance(last, int) else code
                ranges += _spans(reader, start, code)
                last, in_range = None if in_range else code, False
    return CharSet.from_ranges(ranges)


def _take_members(reader: PatternReader) -> list[int]:
    """Read one character or escape inside brackets, and return its code points."""
    if reader.take(r"\b"):
        return [8]
    return reader.take_escaped(bracketed=True) if reader.take("\\") else [ord(reader.take_char())]


def _spans(reader: PatternReader, start: int, end: int) -> list[tuple[int, int]]:
    """Return the half-open code point ranges of `start-end` in brackets. Raises if reversed."""
    if start > end:
        raise reader.error("a range ends before it starts")
    if isinstance(end, StrayByte) and (start < 0x80 or isinstance(start, StrayByte)):
        # A range of bytes matches only characters of one byte.
        leads = list(_LEAD_BYTES.ranges()) if start < 0xC2 < end else []
        return [*leads, (min(start, 0x80), 0x80)]
    return [(min(start, CODE_POINTS), min(end + 1, CODE_POINTS))]


def complement(listed: CharSet) -> CharSet:
    r"""Return the set that an outermost `[^…]` matches, given the set that it lists.

    If it lists only bytes, the reference tests a character's first byte against them, so that
    `[^\x00-\xff]` matches nothing.
    """
    if listed.edges[-2:] == _LEAD_BYTES.edges and listed - _ASCII == _LEAD_BYTES:
        return _ASCII - listed
    return ~listed
