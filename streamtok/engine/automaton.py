"""Compiles a pattern's tree into a table that finds the match a backtracking engine would.

The tree becomes a graph of steps whose branches are ordered. A state of the table is the list of
steps that are still alive, best first; when one of them completes a match, all worse ones die.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import UnsupportedError
from ..text.pattern.alphabet import Alphabet, partition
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
    walk,
)

MAX_CLASSES = 255
MAX_STATES = 4096
_MAX_SETS = 2000
_MAX_STEPS = 20_000
_MAX_WORK = 1_000_000  # steps visited while making states


@dataclass(frozen=True)
class Automaton:
    """A minimal automaton for one attempt at a match. The last accept before it dies wins.

    Code points from `edges[i]` up to the next edge are in class `classes[i]`. The last column of
    each table stands for the end, or the start, of the text. State 0 is dead.
    """

    edges: NDArray[np.uint32]
    classes: NDArray[np.uint16]
    next: NDArray[np.uint16]  # [state, class]
    accept: NDArray[np.bool_]  # [state, class]: a match ends just before this character
    start: NDArray[np.uint16]  # by the class of the character before the attempt


def build_automaton(tree: Node) -> Automaton:
    """Raise `UnsupportedError` if the pattern needs more than a table of modest size."""
    sets = dict.fromkeys(node.chars for node in walk(tree) if isinstance(node, Chars))
    if len(sets) > _MAX_SETS or (alphabet := partition(sets)).size > MAX_CLASSES:
        raise UnsupportedError(f"a regex tells more than {MAX_CLASSES} kinds of character apart")
    graph = _Graph(alphabet)
    entry = graph.add(tree, _DONE, last=True)
    return _merge_classes(alphabet, *_minimize(*_determinize(graph, entry)))


class _Step(NamedTuple):
    """Take a character of `classes`, or else go to each of `targets` where `test` allows it.

    Sets of classes are bit masks. A test has one for the next character, by the previous class.
    """

    targets: list[int]
    classes: int | None = None
    test: tuple[int, ...] | None = None


_DONE = 0  # the step that completes a match


class _Graph:
    def __init__(self, alphabet: Alphabet) -> None:
        self.columns = alphabet.size + 1
        self.everything = (1 << self.columns) - 1
        self.steps = [_Step([])]
        self._masks = {
            chars: sum(1 << number for number in members)
            for chars, members in alphabet.members.items()
        }
        self._budget = 4 * _MAX_STEPS

    def _new(self, step: _Step) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def _spend(self) -> None:
        self._budget -= 1
        if self._budget < 0 or len(self.steps) > _MAX_STEPS:
            raise UnsupportedError("a regex is too long, or repeats too often, for a table")

    def add(self, node: Node, then: int, last: bool = False) -> int:
        """Return a step that matches `node` and goes on to `then`, which if `last` cannot fail."""
        self._spend()
        match node:
            case Chars(chars):
                return self._new(_Step([then], classes=self._masks[chars]))
            case Concat(parts):
                for part in reversed(parts):
                    then = self.add(part, then, last)
                    last = last and isinstance(part, Repeat) and part.least == 0
                return then
            case Either(parts):
                return self._new(_Step([self.add(part, then, last) for part in parts]))
            case Repeat():
                return self._add_repeat(node, then)
            case Atomic(body):
                return self.add(body if last else _without_choice(body), then, last)
            case Look():
                return self._new(_Step([then], test=self._test(node, node.behind)))
        raise UnsupportedError(r"a regex uses a backreference, a call, \G or \K")

    def _add_repeat(self, node: Repeat, then: int) -> int:
        if node.most not in (0, 1) and may_be_empty(node.body):
            raise UnsupportedError("a regex repeats something that may be empty")
        order = -1 if node.lazy else 1
        entry = then
        if node.most is None:
            entry = self._new(_Step([]))
            self.steps[entry].targets.extend([self.add(node.body, entry), then][::order])
        else:
            for _ in range(node.most - node.least):
                entry = self._new(_Step([self.add(node.body, entry), then][::order]))
        for _ in range(node.least):
            entry = self.add(node.body, entry)
        return entry

    def _test(self, node: Node, behind: bool) -> tuple[int, ...]:
        """Say where `node` matches next to the position, if one character each way decides it."""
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
        raise UnsupportedError("a regex looks more than one character ahead or behind")


def _without_choice(node: Node) -> Node:
    """Rewrite `node` to match only in the way that it would match first."""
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
    """Tell that all ways of matching `node` end in the same place."""
    match node:
        case Concat(parts):
            return all(map(_is_rigid, parts))
        case Either(parts):
            return all(isinstance(part, Chars) for part in parts)
        case Repeat(body, least, most):
            return least == most and _is_rigid(body)
    return isinstance(node, Chars | Look)


_Table = NDArray[np.int64]


def _determinize(graph: _Graph, entry: int) -> tuple[_Table, NDArray[np.bool_], _Table]:
    # A state also holds the class of the previous character, as far as any test can tell.
    tests = {step.test for step in graph.steps if step.test}
    kinds: dict[tuple[int, ...], int] = {}
    kind = [kinds.setdefault(tuple(test[i] for test in tests), i) for i in range(graph.columns)]
    states: list[tuple[tuple[int, ...], int]] = [((), 0)]
    numbers = {states[0]: 0}

    def number(alive: Iterable[int], column: int) -> int:
        steps = tuple(dict.fromkeys(alive))
        state = (steps, kind[column] if steps else 0)
        if state not in numbers:
            numbers[state] = len(states)
            states.append(state)
        return numbers[state]

    start = [number([entry], column) for column in range(graph.columns)]
    moves, accepts = [], []
    work = 0
    for alive, previous in states:
        successors, accepted, visited = _advance(graph, alive, previous)
        moves.append([number(steps, i) if steps else 0 for i, steps in enumerate(successors)])
        accepts.append([accepted >> column & 1 for column in range(graph.columns)])
        work += visited + sum(map(len, successors))
        if len(states) > MAX_STATES or work > _MAX_WORK:
            raise UnsupportedError("a regex needs too many states for a table")
    return np.array(moves), np.array(accepts, bool), np.array(start)


def _advance(
    graph: _Graph, alive: tuple[int, ...], previous: int
) -> tuple[list[list[int]], int, int]:
    """Follow the steps depth first, for every class of next character at once.

    Return the steps alive after each class, the classes before which a match ends, and the cost.
    """
    successors: list[list[int]] = [[] for _ in range(graph.columns)]
    seen: dict[int, int] = {}
    accepted = visited = 0
    stack = [(step, graph.everything) for step in reversed(alive)]
    while stack:
        index, classes = stack.pop()
        visited += 1
        classes &= ~(accepted | seen.get(index, 0))
        if not classes:
            continue
        seen[index] = seen.get(index, 0) | classes
        step = graph.steps[index]
        if index == _DONE:
            accepted |= classes
        elif step.classes is None:
            classes &= step.test[previous] if step.test else classes
            stack += [(target, classes) for target in reversed(step.targets)]
        else:
            classes &= step.classes
            while classes:
                column = classes.bit_length() - 1
                successors[column] += step.targets
                classes ^= 1 << column
    return successors, accepted, visited


def _number_rows(rows: NDArray[np.generic]) -> tuple[_Table, _Table]:
    """Number equal rows alike, in order of appearance. Also return where each number is first."""
    numbers: dict[bytes, int] = {}
    labels = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(labels), prepend=-1))
    return labels, firsts


def _minimize(
    moves: _Table, accept: NDArray[np.bool_], start: _Table
) -> tuple[_Table, NDArray[np.bool_], _Table]:
    """Merge the states that no text tells apart, by splitting groups until none is mixed."""
    groups, firsts = _number_rows(accept)
    for _ in range(2 * _MAX_WORK // len(moves)):
        count = len(firsts)
        groups, firsts = _number_rows(np.column_stack([groups, groups[moves]]).astype(np.uint16))
        if len(firsts) == count:
            return groups[moves[firsts]], accept[firsts], groups[start]
    raise UnsupportedError("a regex repeats too often for a table")


def _merge_classes(
    alphabet: Alphabet, moves: _Table, accept: NDArray[np.bool_], start: _Table
) -> Automaton:
    """Merge the classes that every state treats alike, and then neighbouring ranges."""
    merged, firsts = _number_rows(np.vstack([moves, accept, start]).T[:-1])
    columns = [*firsts, alphabet.size]
    classes = merged[alphabet.classes]
    changes = np.flatnonzero(np.diff(classes, prepend=-1))
    return Automaton(
        np.array(alphabet.edges, np.uint32)[changes],
        classes[changes].astype(np.uint16),
        np.ascontiguousarray(moves[:, columns], np.uint16),
        np.ascontiguousarray(accept[:, columns]),
        start[columns].astype(np.uint16),
    )
