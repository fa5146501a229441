"""Matches any pattern tree, by translating it for the `regex` package.

That package is given explicit sets only, so its own Unicode version plays no part. Long lists of
ranges make it slow, so where it can, it reads the text with each character replaced by its class.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import regex

from ..charset import CharSet
from .alphabet import Alphabet, partition
from .tree import (
    Atomic,
    Backreference,
    Call,
    Captured,
    CaptureGroup,
    Chars,
    Concat,
    Either,
    Look,
    MatchStart,
    Node,
    Repeat,
    SearchStart,
    may_be_empty,
    walk,
)

_MAX_SETS = 1000  # the cost of a partition grows with the square of this
_MAX_REMEMBERED = 1 << 16

# Processor time after which a search is given up, as the reference does past its retry limit.
BASE_SECONDS = 10.0
_SECONDS_PER_CHARACTER = 1e-4


class _Classes(dict[int, int]):
    """A lazily filled `str.translate` table from a code point to its class in an alphabet."""

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet

    def __missing__(self, code: int) -> int:
        """Return a code point's class, and remember it unless the table is full."""
        number = self._alphabet.classes[bisect_right(self._alphabet.edges, code) - 1]
        if len(self) < _MAX_REMEMBERED:
            self[code] = number
        return number


class Backtracker:
    """A pattern tree compiled for the `regex` package, which matches by backtracking."""

    def __init__(self, tree: Node) -> None:
        """Compile the tree for `regex`, over the few classes of characters that it tells apart.

        With a backreference, or very many character sets, it is compiled over code points.
        """
        nodes = list(walk(tree))
        sets = dict.fromkeys(node.chars for node in nodes if isinstance(node, Chars))
        self._classes = None
        if len(sets) > _MAX_SETS or any(isinstance(node, Backreference) for node in nodes):
            set_sources = {chars: chars.as_regex() for chars in sets}
        else:
            alphabet = partition(sets)
            self._classes = _Classes(alphabet)
            set_sources = {
                chars: CharSet.of(map(chr, members)).as_regex()
                for chars, members in alphabet.members.items()
            }
        source = _source_of(tree, set_sources.__getitem__)
        self._compiled: Any = regex.compile(source, regex.V0, cache_pattern=False)
        # Whether `finditer` moves from one match to the next as the reference does.
        self._steps_alike = not may_be_empty(tree) and not any(
            isinstance(node, MatchStart) for node in nodes
        )

    def find(self, text: str) -> list[tuple[int, int]]:
        """Return the spans of successive matches. Raises `TimeoutError` if that takes too long."""
        if self._classes is not None:
            text = text.translate(self._classes)
        timeout = BASE_SECONDS + len(text) * _SECONDS_PER_CHARACTER
        if self._steps_alike:
            return [match.span() for match in self._compiled.finditer(text, timeout=timeout)]
        # After an empty match `finditer` looks for a longer one in the same place. The reference
        # moves on by a character, and also drops an empty match that touches the one before.
        spans: list[tuple[int, int]] = []
        at = 0
        while at <= len(text) and (match := self._compiled.search(text, at, timeout=timeout)):
            start, end = match.span()
            if start == end and spans and spans[-1][1] == end:
                at += 1
            else:
                spans.append((start, end))
                at = end
        return spans


def _source_of(node: Node, set_source: Callable[[CharSet], str]) -> str:
    """Return a tree in the syntax of `regex`. `set_source` gives the text for a character set."""
    match node:
        case Chars(chars):
            return set_source(chars)
        case Concat(parts):
            return "".join([_source_of(part, set_source) for part in parts])
        case Either(parts):
            return f"(?:{'|'.join([_source_of(part, set_source) for part in parts])})"
        case Repeat(body, least, most, lazy):
            count = f"{{{least},{'' if most is None else most}}}{'?' * lazy}"
            return f"(?:{_source_of(body, set_source)}){count}"
        case Atomic(body):
            return f"(?>{_source_of(body, set_source)})"
        case Look(body, behind, negated):
            return f"(?{'<' * behind}{'!' if negated else '='}{_source_of(body, set_source)})"
        case CaptureGroup(body, number):
            return f"(?P<g{number}>{_source_of(body, set_source)})"
        case Backreference(number, ignore_case):
            return f"(?{'i' * ignore_case}:(?P=g{number}))"
        case Call(number):
            return f"(?&g{number})" if number else "(?R)"
        case Captured(number):
            return f"(?(g{number})|(?!))"
        case SearchStart():
            return r"\G"
        case MatchStart():
            return r"\K"
