"""Placeholders for a conversation's words, and the gaps that they leave in a template's text.

A string's stand-in is a numbered run of private characters. A JSON object's is a dict of one item,
whose key tells it from others and whose value is a string's stand-in.
"""

from __future__ import annotations

import re
import secrets
from typing import Any, NamedTuple

# Characters for private use. No text holds these by chance, and they never reach a result.
START = "".join(chr(0xF0000 + secrets.randbelow(0xFFFE)) for _ in range(4))
ESCAPED_START = ascii(START)[1:-1]
_FIRST_NUMBER = 0x100000
MOST_STAND_INS = 0x7FFF
_IN_JSON = MOST_STAND_INS + 1  # is added to the number of a stand-in that `tojson` has written
STAND_IN = re.compile(f"{START}(.)")

OBJECT_KEY = START + chr(_FIRST_NUMBER + MOST_STAND_INS)
_OF_JSON = re.compile(f"{START}[{OBJECT_KEY[-1]}-\U0010ffff]")
_KEY = f"{START}[{OBJECT_KEY[-1]}\U0010ffff]"
_GAP = re.compile(
    rf'\{{(?:\n(?P<inner> +))?"{_KEY}": "{START}(?P<object>.)"(?:\n(?P<outer> *))?\}}'
    rf'|\{{ "{OBJECT_KEY}":"{START}(?P<text>.)"\}}'
    rf"|{START}(?P<words>.)"
)


class Gap(NamedTuple):
    """Tells which words a text has in a stand-in's place, and how they are written."""

    number: int
    form: str = "plain"  # or "escaped" as in a JSON string, or "object" as JSON
    indent: int | None = None  # of each level of an object
    margin: str = ""  # before each of its later lines


def stand_in(number: int) -> str:
    """Return the placeholder string that takes the place of the words with this number."""
    return START + chr(_FIRST_NUMBER + number)


def object_stand_in(number: int) -> dict[str, str]:
    """Return the placeholder for a JSON object that is not empty."""
    return {OBJECT_KEY: stand_in(number)}


def object_text_stand_in(number: int) -> str:
    """Return the placeholder for an object's JSON text. Its spacing shows if it is rewritten."""
    return f'{{ "{OBJECT_KEY}":"{stand_in(number)}"}}'


def is_object_stand_in(value: Any) -> bool:
    """Whether a value is the placeholder for a JSON object."""
    return type(value) is dict and OBJECT_KEY in value


def has_json(text: str) -> bool:
    """Whether a text has the placeholder of an object, or one that `as_in_json` has marked."""
    return _OF_JSON.search(text) is not None


def as_in_json(text: str) -> str:
    """Mark the stand-ins of a JSON text, so that their words will be escaped."""
    return STAND_IN.sub(lambda match: START + chr(ord(match[1]) | _IN_JSON), text)


def find_gaps(text: str) -> list[tuple[int, int, Gap]] | None:
    """Return the start, end and gap of each stand-in. None if one is printed in an unknown way."""
    gaps = []
    for match in _GAP.finditer(text):
        code = ord(match["object"] or match["text"] or match["words"]) - _FIRST_NUMBER
        gap = Gap(code % _IN_JSON, "escaped" if code >= _IN_JSON else "plain")
        if gap.number == MOST_STAND_INS:
            return None
        if match["object"]:
            margin = match["outer"] or ""
            indent = len(match["inner"]) - len(margin) if match["inner"] else None
            gap = Gap(gap.number, "object", indent, margin)
        gaps.append((*match.span(), gap))
    return None if ESCAPED_START in text else gaps
