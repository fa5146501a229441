"""Oniguruma's Unicode 16 tables, frozen so that no installed library's version matters."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from ..charset import CharSet


class Folds(NamedTuple):
    """Which characters and strings are equal when case is ignored."""

    # Maps a character to all that equal it, itself included, in order. The first is the canonical
    # one.
    variants: dict[str, str]
    # Maps a canonical character to the longer canonical string that equals it: ß to SS.
    expansions: dict[str, str]
    # The reverse of `expansions`.
    contractions: dict[str, str]


def _rows(file: str) -> Iterator[list[str]]:
    """Yield the colon-separated fields of each line of a table file in this folder."""
    lines = Path(__file__).with_name(file).read_text("ascii").splitlines()
    return (line.split(":") for line in lines if not line.startswith("#"))


@cache
def _classes() -> dict[str, str]:
    """Return each named character class as stored: the gaps between its edges, in hexadecimal."""
    return {name: steps for names, steps in _rows("classes.txt") for name in names.split()}


def is_class(name: str) -> bool:
    """Whether `named_class` knows this name."""
    return name in _classes()


@cache
def named_class(name: str) -> CharSet:
    """Return the set of a category, script, block or property, named in bare lower case.

    Raises `KeyError` for a name that `is_class` does not know.
    """
    return CharSet(tuple(accumulate(int(step, 16) for step in _classes()[name].split())))


def _chars(codes: str) -> str:
    """Convert space-separated hexadecimal code points to a string."""
    return codes and "".join([chr(int(code, 16)) for code in codes.split()])


@cache
def folds() -> Folds:
    """Return the case folding tables, which are loaded on first use."""
    rows = [(_chars(group), _chars(longer)) for group, longer in _rows("folds.txt")]
    variants = {char: group for group, _ in rows for char in group}
    expansions = {
        group[0]: "".join(variants.get(char, char)[0] for char in longer)
        for group, longer in rows
        if longer
    }
    return Folds(variants, expansions, {longer: char for char, longer in expansions.items()})
