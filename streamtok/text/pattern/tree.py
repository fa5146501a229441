"""The syntax tree of a pattern. Options, case folding and anchors are already expanded in it."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass

from ..charset import CharSet


@dataclass(frozen=True)
class Chars:
    """Matches one character of a set."""

    chars: CharSet


@dataclass(frozen=True)
class Concat:
    """Matches its parts one after another."""

    parts: tuple[Node, ...]


@dataclass(frozen=True)
class Either:
    """An alternation: matches the first of `parts` that lets the rest of the pattern match."""

    parts: tuple[Node, ...]


@dataclass(frozen=True)
class Repeat:
    """Matches `body` from `least` to `most` times. None is unbounded."""

    body: Node
    least: int
    most: int | None
    lazy: bool = False


@dataclass(frozen=True)
class Atomic:
    """An atomic group: takes the first match of `body`, and never backtracks into it."""

    body: Node


@dataclass(frozen=True)
class Look:
    """A look-around: tests that `body` matches ahead of, or `behind`, the position."""

    body: Node
    behind: bool = False
    negated: bool = False


@dataclass(frozen=True)
class CaptureGroup:
    """A capturing group. Only those that the pattern refers to are kept."""

    body: Node
    number: int


@dataclass(frozen=True)
class Backreference:
    """Matches the text that a group has captured."""

    number: int
    ignore_case: bool


@dataclass(frozen=True)
class Call:
    """Matches the pattern of a group again. Group 0 is the whole pattern."""

    number: int


@dataclass(frozen=True)
class Captured:
    """A test that a group has matched."""

    number: int


@dataclass(frozen=True)
class SearchStart:
    r"""`\G`: a test that the search began at this position."""


@dataclass(frozen=True)
class MatchStart:
    r"""`\K`: the match is reported from this position."""


Node = (
    Chars
    | Concat
    | Either
    | Repeat
    | Atomic
    | Look
    | CaptureGroup
    | Backreference
    | Call
    | Captured
    | SearchStart
    | MatchStart
)

ANY = ~CharSet()
NEVER = Chars(CharSet())


def concat(*parts: Node) -> Node:
    """Return the node that matches the parts in sequence, with nested sequences flattened."""
    flat = [node for part in parts for node in (part.parts if isinstance(part, Concat) else [part])]
    return flat[0] if len(flat) == 1 else Concat(tuple(flat))


def either(*parts: Node) -> Node:
    """Return the node that matches any one of the parts. A single part is returned as it is."""
    return parts[0] if len(parts) == 1 else Either(parts)


def literal(text: str) -> Node:
    """Return the tree that matches exactly this text."""
    nodes = {char: Chars(CharSet((ord(char), ord(char) + 1))) for char in set(text)}
    return concat(*(nodes[char] for char in text))


def children(node: Node) -> tuple[Node, ...]:
    """Return the nodes directly below a node of the syntax tree."""
    if isinstance(node, Concat | Either):
        return node.parts
    return (node.body,) if isinstance(node, Repeat | Atomic | Look | CaptureGroup) else ()


def walk(tree: Node) -> Iterator[Node]:
    """Yield every node, each before its children."""
    stack = [tree]
    while stack:
        yield (node := stack.pop())
        stack += reversed(children(node))


def may_be_empty(node: Node, solid_groups: Container[int] = ()) -> bool:
    """Whether a node might match the empty string. When unsure, it says True.

    `solid_groups` are the numbers of the groups that are known to take a character.
    """
    match node:
        case Chars():
            return False
        case Concat(parts):
            return all(may_be_empty(part, solid_groups) for part in parts)
        case Either(parts):
            return any(may_be_empty(part, solid_groups) for part in parts)
        case Repeat(body, least):
            return least == 0 or may_be_empty(body, solid_groups)
        case Atomic(body) | CaptureGroup(body):
            return may_be_empty(body, solid_groups)
        case Call(number):
            return number not in solid_groups
    return True


def width(node: Node) -> int | None:
    """Return how many characters every match takes, or None if that may vary."""
    match node:
        case Chars():
            return 1
        case Concat(parts):
            widths = [size for part in parts if (size := width(part)) is not None]
            return sum(widths) if len(widths) == len(parts) else None
        case Either(parts):
            choices = set(map(width, parts))
            return choices.pop() if len(choices) == 1 else None
        case Repeat(body, least, most):
            size = width(body)
            return size * least if size is not None and least == most else None
        case Atomic(body) | CaptureGroup(body):
            return width(body)
        case Backreference() | Call():
            return None
    return 0
