"""Turns a pattern's tree into a graph of steps whose branches are ordered."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import UnsupportedError
from ..text.pattern.alphabet import Alphabet
from ..text.pattern.tree import (
    Atomic,
    Chars,
    Concat,
    Either,
    Look,
    Node,
    Repeat,
    concat,
    either,
    may_be_empty,
)

_MAX_STEPS = 20_000


class GraphStep(NamedTuple):
    """A node of the graph: it takes a character of `classes`, or branches where `test` allows.

    Sets of classes are bit masks. A test has one for the next character, by the previous class.
    A `look` is a test of more: the step at which a look-ahead starts, and whether it is negated.
    """

    targets: list[int]
    classes: int | None = None
    test: tuple[int, ...] | None = None
    look: tuple[int, bool] | None = None


DONE = 0  # the step that completes a match


class _TooFarError(Exception):
    """Raised when a look-around depends on more than the neighbouring characters."""


class Graph:
    """The steps of one pattern, which `add` builds from its tree."""

    def __init__(self, alphabet: Alphabet) -> None:
        """Start a graph with only the step `DONE`, and a bit mask for each set of characters."""
        self.columns = alphabet.size + 1
        self.steps = [GraphStep([])]
        self.looking: set[int] = set()  # the steps inside look-aheads
        self._looks: dict[Node, int] = {}
        self._masks = {
            chars: sum(1 << number for number in members)
            for chars, members in alphabet.members.items()
        }
        self._budget = 4 * _MAX_STEPS

    @property
    def everything(self) -> int:
        """The bit mask of all classes, and the edge of the text."""
        return (1 << self.columns) - 1

    def _new(self, step: GraphStep) -> int:
        """Add a step and return its number."""
        self.steps.append(step)
        return len(self.steps) - 1

    def _spend(self) -> None:
        """Count one unit of work, and raise `UnsupportedError` once there has been too much."""
        self._budget -= 1
        if self._budget < 0 or len(self.steps) > _MAX_STEPS:
            raise UnsupportedError("a regex is too long, or repeats too often, for a table")

    def add(self, node: Node, then: int, last: bool = False) -> int:
        """Add steps that match `node` and go on to the step `then`; return the first's number.

        `last` says that `then` cannot fail. Raises `UnsupportedError` for what no table can do.
        """
        self._spend()
        match node:
            case Chars(chars):
                return self._new(GraphStep([then], classes=self._masks[chars]))
            case Concat(parts):
                for part in reversed(parts):
                    then = self.add(part, then, last)
                    last = last and isinstance(part, Repeat) and part.least == 0
                return then
            case Either(parts):
                return self._new(GraphStep([self.add(part, then, last) for part in parts]))
            case Repeat():
                return self._add_repeat(node, then)
            case Atomic(body):
                return self.add(body if last else _without_choice(body), then, last)
            case Look():
                return self._add_look(node, then)
        raise UnsupportedError(r"a regex uses a backreference, a call, \G or \K")

    def _add_look(self, node: Look, then: int) -> int:
        """Add a step that tests a look-around and goes on to `then`, and return its number.

        Raises `UnsupportedError` for a look-behind of more than one character.
        """
        try:
            return self._new(GraphStep([then], test=self._test(node, node.behind)))
        except _TooFarError:
            if node.behind:
                raise UnsupportedError("a regex looks more than one character behind") from None
        if node.body not in self._looks:
            first = len(self.steps)
            self._looks[node.body] = self.add(node.body, DONE, last=True)
            self.looking.update(range(first, len(self.steps)))
        return self._new(GraphStep([then], look=(self._looks[node.body], node.negated)))

    def _add_repeat(self, node: Repeat, then: int) -> int:
        """Add the steps of a repeat that goes on to `then`, and return the first one's number.

        Raises `UnsupportedError` if its body may be empty and can occur more than once.
        """
        if node.most not in (0, 1) and may_be_empty(node.body):
            raise UnsupportedError("a regex repeats something that may be empty")
        order = -1 if node.lazy else 1
        entry = then
        if node.most is None:
            entry = self._new(GraphStep([]))
            self.steps[entry].targets.extend([self.add(node.body, entry), then][::order])
        else:
            for _ in range(node.most - node.least):
                entry = self._new(GraphStep([self.add(node.body, entry), then][::order]))
        for _ in range(node.least):
            entry = self.add(node.body, entry)
        return entry

    def _test(self, node: Node, behind: bool) -> tuple[int, ...]:
        """Return, by the previous class, a bit mask of the next classes at which `node` matches.

        `node` is a look-around or part of one, and `behind` says that it reads backwards.

        Raises `_TooFarError` unless one character each way decides it.
        """
        self._spend()
        test = (self.everything,) * self.columns
        match node:
            case Chars(chars) if behind:
                mask = self._masks[chars]
                return tuple(self.everything * (mask >> i & 1) for i in range(self.columns))
            case Chars(chars):
                return (self._masks[chars],) * self.columns
            case Look(body, inner_behind, negated):
                return tuple(m ^ self.everything * negated for m in self._test(body, inner_behind))
            case Either(parts):
                test = (0,) * self.columns
                for part in parts:
                    test = tuple(map(int.__or__, test, self._test(part, behind)))
                return test
            case Repeat(least=0):
                return test
            case Repeat(body, least=1):
                return self._test(body, behind)
            case Concat(parts):
                near_first = list(parts[::-1] if behind else parts)
                while near_first and isinstance(far := near_first[-1], Repeat) and not far.least:
                    near_first.pop()
                if all(isinstance(part, Look) for part in near_first[:-1]):
                    for part in near_first:
                        test = tuple(map(int.__and__, test, self._test(part, behind)))
                    return test
        raise _TooFarError


def _without_choice(node: Node) -> Node:
    """Rewrite an atomic group's body to match only its first way, or raise `UnsupportedError`."""
    match node:
        case _ if _is_rigid(node):
            return node
        case Atomic(body) | Concat((body,)):
            return _without_choice(body)
        case Concat((*head, tail)) if all(map(_is_rigid, head)):
            return concat(*head, _without_choice(tail))
        case Repeat(body, least, _, lazy=True) if _is_rigid(body):
            return Repeat(body, least, least)
        case Repeat(Chars() | Concat((Chars(),)) as body, least, most):
            stop = Look(body, negated=True)
            if most is None:
                return concat(node, stop)
            return either(Repeat(body, most, most), concat(Repeat(body, least, most - 1), stop))
    raise UnsupportedError("a regex has an atomic group or possessive repeat of several characters")


def _is_rigid(node: Node) -> bool:
    """Whether all ways of matching `node` surely end in the same place. False if in doubt."""
    match node:
        case Concat(parts):
            return all(map(_is_rigid, parts))
        case Either(parts):
            return all(isinstance(part, Chars) for part in parts)
        case Repeat(body, least, most):
            return least == most and _is_rigid(body)
    return isinstance(node, Chars | Look)
