"""Compiles a pattern's tree into a table that finds the match a backtracking engine would.

The tree becomes a graph of steps whose branches are ordered. A state of the table is the list of
steps that are still alive, best first; when one of them completes a match, all worse ones die.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import UnsupportedError
from ..text.pattern.alphabet import Alphabet, partition
from ..text.pattern.tree import (
    Chars,
    Node,
    walk,
)
from .look_ahead import resolve_look_aheads
from .pattern_graph import DONE, Graph

MAX_CLASSES = 255
MAX_STATES = 4096
_MAX_SETS = 2000
_MAX_WORK = 1_000_000  # steps visited while making states


@dataclass(frozen=True)
class Automaton:
    """A minimal automaton for one attempt at a match. The last accept before it dies wins.

    Code points from `edges[i]` up to the next edge are in class `classes[i]`. The last column of
    each table stands for the end, or the start, of the text. State 0 is dead.

    With `symbols`, the other columns are not classes but the symbols of `look_ahead.py`.
    """

    edges: NDArray[np.uint32]
    classes: NDArray[np.uint16]
    next: NDArray[np.uint16]  # [state, class]
    accept: NDArray[np.bool_]  # [state, class]: a match ends just before this character
    start: NDArray[np.uint16]  # by the class of the character before the attempt
    symbols: NDArray[np.uint8] | None = None  # [next character's symbol, class]


def build_automaton(tree: Node) -> Automaton:
    """Compile a pattern's tree into an automaton.

    Raises `UnsupportedError` if the pattern needs more than a table of modest size.
    """
    sets = dict.fromkeys(node.chars for node in walk(tree) if isinstance(node, Chars))
    if len(sets) > _MAX_SETS or (alphabet := partition(sets)).size > MAX_CLASSES:
        raise UnsupportedError(f"a regex tells more than {MAX_CLASSES} kinds of character apart")
    graph = Graph(alphabet)
    entry = graph.add(tree, DONE, last=True)
    if not any(step.look for step in graph.steps):
        return _merge_classes(alphabet, *_minimize(*_determinize(graph, entry)))
    symbols = resolve_look_aheads(graph)
    moves, accept, start = _minimize(*_determinize(graph, entry))
    return Automaton(
        np.array(alphabet.edges, np.uint32),
        np.array(alphabet.classes, np.uint16),
        moves.astype(np.uint16),
        accept,
        start.astype(np.uint16),
        symbols,
    )


_Table = NDArray[np.int64]


def _determinize(graph: Graph, entry: int) -> tuple[_Table, NDArray[np.bool_], _Table]:
    """Return the moves, accepts and start states of the graph's deterministic automaton.

    Raises `UnsupportedError` if that takes too many states or too much work.

    `entry` is the step at which a match starts.
    """
    # A state also holds the class of the previous character, as far as any test can tell.
    tests = {step.test for step in graph.steps if step.test}
    kinds: dict[tuple[int, ...], int] = {}
    kind = [kinds.setdefault(tuple(test[i] for test in tests), i) for i in range(graph.columns)]
    states: list[tuple[tuple[int, ...], int]] = [((), 0)]
    numbers = {states[0]: 0}

    def number(alive: Iterable[int], column: int) -> int:
        """Return the number of the state with these live steps after `column`; add it if new."""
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
    graph: Graph, alive: tuple[int, ...], previous: int
) -> tuple[list[list[int]], int, int]:
    """Return the steps alive after each class, a bit mask of accepting classes, and the work done.

    `alive` are a state's steps, best first, and `previous` is the class of the character before.
    They are followed depth first, for every class of next character at once. A class accepts if a
    match ends just before it.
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
        if index == DONE:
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
    """Return a number for each row, the same for equal rows, and the first row of each number.

    Numbers are given in order of appearance.
    """
    numbers: dict[bytes, int] = {}
    labels = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(labels), prepend=-1))
    return labels, firsts


def _minimize(
    moves: _Table, accept: NDArray[np.bool_], start: _Table
) -> tuple[_Table, NDArray[np.bool_], _Table]:
    """Return the three tables with the states that no text tells apart merged.

    It splits groups until none is mixed, and raises `UnsupportedError` if that takes too long.
    """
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
    """Build the `Automaton`, merging classes that all states treat alike, and adjacent ranges."""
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
