"""Frozen Unicode tables, so that no result depends on the Unicode version of the installed Python.

Each table has the version that `tokenizers` 0.23.3 was built with, and those differ from table to
table. `scripts/make_unicode_tables.py` writes them. They load on first use and are shared, so
callers must not change them.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from .charset import CharSet

_TABLES = Path(__file__).with_name("unicode_tables")


def _rows(table: str) -> Iterator[list[str]]:
    """Yield the fields of each line of a table file, without its comments."""
    lines = (_TABLES / f"{table}.txt").read_text("ascii").splitlines()
    return (line.split() for line in lines if not line.startswith("#"))


def _sets(table: str) -> dict[str, CharSet]:
    """Load a table of named character sets. A row is a name and inclusive hexadecimal ranges.

    A name may take several rows.
    """
    edges: dict[str, list[int]] = {}
    for name, *ranges in _rows(table):
        found = edges.setdefault(name, [])
        for item in ranges:
            first, _, last = item.partition("-")
            found += (int(first, 16), int(last or first, 16) + 1)
    return {name: CharSet(tuple(found)) for name, found in edges.items()}


def _mapping(table: str) -> dict[int, str]:
    """Return the table file of this name as a dict from code points to strings."""
    return {
        int(source, 16): "".join([chr(int(code, 16)) for code in result])
        for source, *result in _rows(table)
    }


@cache
def _classes() -> dict[str, CharSet]:
    """Return all the character sets that `charset` offers, by name."""
    return _sets("classes")


def charset(name: str) -> CharSet:
    """Return one of the classes that stages test characters against.

    - `white_space`: the White_Space property.
    - `rust_word`: word characters, for `Whitespace` and the `single_word` flag of added tokens.
    - `numeric`: what `Digits` splits off.
    - `punctuation`: what `Punctuation` splits off, ASCII symbols included.
    - `bert_control`, `bert_chinese`, `nonspacing_mark`: what `BertNormalizer` deletes when it
      cleans, pads with spaces, and deletes as an accent.
    - `combining_mark`: what `StripAccents` deletes.
    """
    return _classes()[name]


@cache
def lowercase() -> dict[int, str]:
    """Return the full, context-free lower case of each character that has one."""
    return _mapping("lowercase")


@cache
def uppercase() -> dict[int, str]:
    """Return the full, context-free upper case of each character that has one."""
    return _mapping("uppercase")


@cache
def decompositions(compat: bool) -> dict[int, str]:
    """Return each code point's full canonical or, with `compat`, compatibility decomposition.

    Those of Hangul syllables are left out, since they are arithmetic.
    """
    if compat:
        return decompositions(False) | _mapping("compatibility_decompositions")
    return _mapping("canonical_decompositions")


@cache
def combining_classes() -> dict[int, int]:
    """Return the canonical combining class of each code point for which it is not zero."""
    return {
        code: int(number)
        for number, members in _sets("combining_classes").items()
        for start, stop in members.ranges()
        for code in range(start, stop)
    }


@cache
def compositions() -> dict[tuple[int, int], int]:
    """Return the character that each pair composes to, but for Hangul, which is arithmetic."""
    return {(ord(pair[0]), ord(pair[1])): code for code, pair in _mapping("compositions").items()}


@cache
def graphemes() -> dict[str, CharSet]:
    """Return the character set of each property that grapheme clusters (UAX #29) depend on."""
    return _sets("graphemes")


@cache
def scripts() -> dict[str, CharSet]:
    """Return the scripts that `UnicodeScripts` tells apart, each named by its first code point.

    Kana count as Han. The space and unlisted characters are in no script.
    """
    return _sets("scripts")
