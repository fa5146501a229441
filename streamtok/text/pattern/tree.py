"""What a pattern means, free of syntax: options, case and anchors are already written out."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass

from ..charset import CharSet


@dataclass(frozen=True)
class Chars:
    """One character out of a set."""

    chars: CharSet


@dataclass(frozen=True)
class Concat:
    parts: tuple[Node, ...]


@dataclass(frozen=True)
class Either:
    """The first of `parts` that lets the rest of the pattern match."""

    parts: tuple[Node, ...]


@dataclass(frozen=True)
class Repeat:
    body: Node
    least: int
    most: int | None
    lazy: bool = False


@dataclass(frozen=True)
class Atomic:
    """The first way in which `body` matches; no other is tried afterwards."""

    body: Node


@dataclass(frozen=True)
class Look:
    """A test of the text after, or `behind`, the position."""

    body: Node
    behind: bool = False
    negated: bool = False


@dataclass(frozen=True)
class Group:
    """A capturing group. Only those that the pattern refers to are kept."""

    body: Node
    number: int


@dataclass(frozen=True)
class Backreference:
    number: int
    ignore_case: bool


@dataclass(frozen=True)
class Call:
    """The pattern of a group, run again. Group 0 is the whole pattern."""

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
    | Group
    | Backreference
    | Call
    | Captured
    | SearchStart
    | MatchStart
)

ANY = ~CharSet()
NEVER = Chars(CharSet())


def concat(*parts: Node) -> Node:
    flat = [node for part in parts for node in (part.parts if isinstance(part, Concat) else [part])]
    return flat[0] if len(flat) == 1 else Concat(tuple(flat))


def either(*parts: Node) -> Node:
    return parts[0] if len(parts) == 1 else Either(parts)


def literal(text: str) -> Node:
    nodes = {char: Chars(CharSet((ord(char), ord(char) + 1))) for char in set(text)}
    return concat(*(nodes[char] for char in text))


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Concat | Either):
        return node.parts
    return (node.body,) if isinstance(node, Repeat | Atomic | Look | Group) else ()


def walk(tree: Node) -> Iterator[Node]:
    """Yield every node, each before its children."""
    stack = [tree]
    while stack:
        yield (node := stack.pop())
        stack += reversed(children(node))


def may_be_empty(node: Node, solid_groups: Container[int] = ()) -> bool:
    """Return False only if every match takes a character, as each of `solid_groups` does."""
    match node:
        case Chars():
            return False
        case Concat(parts):
            return all(may_be_empty(part, solid_groups) for part in parts)
        case Either(parts):
            return any(may_be_empty(part, solid_groups) for part in parts)
        case Repeat(body, least):
            return least == 0 or may_be_empty(body, solid_groups)
        case Atomic(body) | Group(body):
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
        case Atomic(body) | Group(body):
            return width(body)
        case Backreference() | Call():
            return None
    return 0
