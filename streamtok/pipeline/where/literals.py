"""Checks the literals and patterns of a condition, and writes them in DuckDB's SQL."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from .syntax import MATCHES, Node

# Numbers as programs write them. A code such as 007 is none.
INTEGER = r"-?(0|[1-9][0-9]*)"
PLAIN_NUMBER = r"\s*[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?\s*"
DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"

# Common Latin, Greek and Cyrillic letters, whose cases are long settled, and scripts with no case.
_WORDS = re.compile("[ 0-9A-Za-zÀ-ÿΑ-ωА-я\u0590-\u109f\u3040-\u9fff\uac00-\ud7a3]{2,}")

_TIME = re.compile(rf"({DATE})(?:[ T]([0-9:.]+) ?(Z|UTC|[-+][0-9:]+)?)?")
_WILDCARDS = {"%": ".*", "_": "."}
_MOST_EXACT_DIGITS = 15


def quoted(text: str) -> str:
    """Return text as a SQL string literal."""
    return "'" + text.replace("'", "''") + "'"


def is_integer(node: Node) -> bool:
    """Whether a node is an integer literal."""
    return node.name == "number" and node.value.removeprefix("-").isdigit()


def is_short_literal(node: Node) -> bool:
    """Whether a node is a number literal, quoted or not, so short that a double identifies it."""
    with suppress(ValueError):
        if node.name in ("number", "string", "double"):
            return len(node.value) <= _MOST_EXACT_DIGITS and abs(float(node.value)) < 2**53
    return False


def check_numbers(operands: Sequence[Node], types: Sequence[pa.DataType]) -> None:
    """Raise `InputError` if one of a comparison's `operands` is a fraction in quotes, as '1.5'.

    `types` are those of the operands that are columns. If one of them is a float, nothing is
    refused. DuckDB would otherwise round the fraction to the columns' type.
    """
    if not any(map(pa.types.is_floating, types)):
        for name, _, text in operands:
            if name == "string" and re.fullmatch(r"[-+]?[0-9]*\.[0-9]+", text):
                raise InputError(f"in where, write the number {text[:40]} without quotes")


def check_times(operands: Sequence[Node], types: Sequence[pa.DataType]) -> None:
    """Raise `InputError` if a string among a comparison's `operands` is no date or says too much.

    `types` are those of the operands that are columns. If there are any, a time of day is refused
    where all are dates, and a zone other than UTC where none has a zone.
    """
    only_dates = all(map(pa.types.is_date, types))
    has_zone = any(getattr(kind, "tz", None) for kind in types)
    for text in (node.value for node in operands if node.name == "string"):
        match = _TIME.fullmatch(text.strip())
        day, *rest = match.groups("") if match else ("",)
        try:
            date.fromisoformat(day)
        except ValueError:
            raise InputError(f"where needs a date such as 2024-01-31, not {text[:40]!r}") from None
        clock, zone = (re.search("[1-9]", part) for part in rest)
        if types and ((clock and only_dates) or (zone and not has_zone)):
            raise InputError(
                f"in where, {text[:40]!r} says more than a column of {types[0]} holds: "
                "write it as that column would, in UTC"
            )


def match_sql(name: str, text: str, pattern: str, escape: str | None = None) -> str:
    """Return SQL that tests the SQL `text` against `pattern` by the operator or function `name`.

    That is `like`, `ilike` or one of `MATCHES`.

    A faulty pattern is refused here, since DuckDB would report it as a fault of every row.
    """
    if name == "regexp_matches":
        try:
            pc.match_substring_regex(pa.nulls(1, pa.string()), pattern)  # also RE2
        except pa.ArrowInvalid as error:
            raise InputError(f"in where, regexp_matches has a faulty pattern ({error})") from None
    if name in MATCHES:
        return f"{name}({text}, {quoted(pattern)})"
    if escape is not None and (
        len(escape.encode()) != 1 or pattern.replace(escape * 2, "").endswith(escape)
    ):
        raise InputError("in where, an escape is one ASCII character, and ends no pattern")
    if escape is None and (pattern[:-1].count("%") < 2 or (name == "like" and "_" not in pattern)):
        return f"({text} {name} {quoted(pattern)})"
    # DuckDB would backtrack, in a time that is multiplied by the text's length for each %.
    pieces = re.findall(f"{re.escape(escape)}?." if escape else ".", pattern, re.DOTALL)
    regex = quoted("(?s)" + "".join(_WILDCARDS.get(x) or re.escape(x[-1]) for x in pieces))
    if name == "ilike":
        text, regex = f"lower({text})", f"lower({regex})"
    return f"regexp_full_match({text}, {regex})"


def needed_by_ilike(pattern: str) -> str:
    """Return a quick regex that every text which matches an `ilike` pattern contains, or ""."""
    words = _WORDS.findall(pattern)
    # İ is lowered to i, but not folded to it.
    return "(?i)" + re.sub("[iI]", "[iİ]", max(words, key=len)) if words else ""
