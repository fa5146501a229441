"""Bounds that keep any pattern from hanging, filling memory or matching wrongly."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from .tree import (
    Atomic,
    Call,
    CaptureGroup,
    Concat,
    Either,
    Look,
    MatchStart,
    Node,
    Repeat,
    children,
    may_be_empty,
    walk,
)

MAX_LENGTH = 200_000
MAX_NESTING = 64  # of groups, brackets and stacked repeats
MAX_RANGES = 500_000  # over all uses of character classes
MAX_REPEAT = 100_000  # Oniguruma's own
MAX_NODES = 500_000  # once the required rounds of each repeat are written out
MAX_REFERENCED = 100  # groups

# A group adds a choice, a sequence and itself to the tree, and anchors add a few levels more.
_MAX_DEPTH = 2 * MAX_NESTING


def excess(tree: Node) -> str | None:
    """Return the reason why a pattern tree is too large or too deep, or None if it is not."""
    nodes = 0
    stack = [(tree, 1, 1)]
    while stack:
        node, copies, depth = stack.pop()
        nodes += copies
        if nodes > MAX_NODES:
            return f"written out, its repeats come to more than {MAX_NODES:,} items"
        if depth > _MAX_DEPTH:
            return "its groups and repeats nest too deep"
        if isinstance(node, Repeat):
            copies *= node.least + (node.least != node.most) or 1
        stack += ((child, copies, depth + 1) for child in children(node))
    return None


def misplaced(tree: Node) -> str | None:
    """Return why a look-around in the tree would not match as in the reference, or None."""
    stack = [(tree, False, False)]
    while stack:
        node, looking, behind = stack.pop()
        if looking and isinstance(node, MatchStart | Call):
            return r"streamtok does not run \K or a call in a lookaround"
        # The reference matches a lookbehind forwards and `regex` backwards. With these nodes the
        # two could differ.
        if behind and isinstance(node, Atomic | CaptureGroup):
            return (
                "streamtok does not run a lookbehind that holds anything atomic or possessive, "
                "or a group that is referred to"
            )
        # The reference takes such a test for empty text, and fails the lookbehind around it.
        if behind and isinstance(node, Look) and node.negated and _always_matches(node.body):
            return "streamtok does not run a lookbehind that holds one which can never succeed"
        if isinstance(node, Look):
            looking, behind = True, behind or node.behind
        stack += ((child, looking, behind) for child in children(node))
    return None


def _always_matches(node: Node) -> bool:
    """Whether the node surely matches at every position, as the empty string. Unsure is False."""
    match node:
        case Concat(parts):
            return all(map(_always_matches, parts))
        case Either(parts):
            return any(map(_always_matches, parts))
        case Repeat(body, least):
            return least == 0 or _always_matches(body)
    return False


def recurses_forever(tree: Node) -> bool:
    """Tell whether a group can call itself without having taken a character."""
    groups = {0: tree} | {
        node.number: node.body for node in walk(tree) if isinstance(node, CaptureGroup)
    }
    solid: set[int] = set()
    while more := {n for n, body in groups.items() if not may_be_empty(body, solid)} - solid:
        solid |= more

    def entered_first(node: Node) -> Iterator[int]:
        """Yield the groups that a node can enter or call before it has taken a character."""
        if isinstance(node, Call | CaptureGroup):
            yield node.number
            return
        for child in children(node):
            yield from entered_first(child)
            if isinstance(node, Concat) and not may_be_empty(child, solid):
                return

    try:
        TopologicalSorter({n: set(entered_first(body)) for n, body in groups.items()}).prepare()
    except CycleError:
        return True
    return False
