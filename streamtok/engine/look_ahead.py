"""Turns look-aheads of any length into tests of the next character alone.

A pass from the end of the text gives each character a *symbol*: its class, and the steps of
look-aheads that can take it and go on to succeed. That follows from its class and the next symbol,
so the pass is a table. The pattern then reads symbols in place of classes.
"""

from __future__ import annotations

from functools import cache
from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from ..errors import UnsupportedError
from .pattern_graph import DONE, Graph, GraphStep

MAX_SYMBOLS = 256  # the kernel keeps one in a byte
_MAX_WORK = 1_000_000


def resolve_look_aheads(graph: Graph) -> NDArray[np.uint8]:
    """Rewrite the graph in place to read symbols, and return their table by [next symbol, class].

    The last symbol is the edge of the text.
    """
    table, classes, reaches = _find_symbols(graph)

    @cache
    def symbols_in(mask: int) -> int:
        """Convert a bit mask of classes to the bit mask of the symbols of those classes."""
        return _mask([mask >> number & 1 for number in classes])

    @cache
    def look_test(entry: int, negated: bool) -> tuple[int, ...]:
        """Return, by the previous symbol, a bit mask of next symbols that pass a look-ahead.

        `entry` is the step at which the look-ahead starts.
        """
        by_class = [
            _mask([(reach[entry] >> previous & 1) ^ negated for reach in reaches])
            for previous in range(graph.columns)
        ]
        return tuple(by_class[number] for number in classes)

    def translated(step: GraphStep) -> GraphStep:
        """Return the step with its classes, test or look-ahead put in terms of symbols."""
        if step.look:
            return GraphStep(step.targets, test=look_test(*step.look))
        if step.test:
            return GraphStep(step.targets, test=tuple(symbols_in(step.test[n]) for n in classes))
        return step if step.classes is None else GraphStep(step.targets, symbols_in(step.classes))

    graph.steps = [
        GraphStep([]) if index in graph.looking else translated(step)
        for index, step in enumerate(graph.steps)
    ]
    graph.columns = len(classes)
    return table


def _mask(bits: list[int]) -> int:
    """Return the integer that has these bits, lowest first."""
    return sum(bit << place for place, bit in enumerate(bits))


def _find_symbols(graph: Graph) -> tuple[NDArray[np.uint8], list[int], list[dict[int, int]]]:
    """Return the table of symbols, and for each its class and what `_reach` gives before it.

    Raises `UnsupportedError` if there are too many.
    """
    taking = [index for index in sorted(graph.looking) if graph.steps[index].classes is not None]
    needs = {
        index: [*step.targets, *(step.look or ())[:1]]
        for index in graph.looking
        if (step := graph.steps[index]).classes is None
    }
    order = [index for index in TopologicalSorter(needs).static_order() if index in needs]
    edge = graph.columns - 1
    symbols: list[tuple[int, tuple[int, ...]]] = [(edge, ())]
    numbers = {symbols[0]: 0}
    rows, reaches = [], []
    for following, alive in symbols:
        reach = dict.fromkeys(taking, 0) | dict.fromkeys([DONE, *alive], graph.everything)
        _reach(graph, order, following, reach)
        steps = (graph.steps[index] for index in taking)
        takes = [(step.classes or 0) & reach[step.targets[0]] for step in steps]
        row = []
        for number in range(edge):
            symbol = number, tuple(i for i, m in zip(taking, takes, strict=True) if m >> number & 1)
            if symbol not in numbers:
                numbers[symbol] = len(symbols)
                symbols.append(symbol)
            row.append(numbers[symbol])
        rows.append(row)
        reaches.append(reach)
        if len(symbols) > MAX_SYMBOLS or len(rows) * len(reach) * edge > _MAX_WORK:
            raise UnsupportedError("a regex looks ahead in too many ways for a table")
    table = (len(symbols) - 1 - np.array(rows[::-1])).astype(np.uint8)
    return table, [number for number, _ in reversed(symbols)], reaches[::-1]


def _reach(graph: Graph, order: list[int], following: int, reach: dict[int, int]) -> None:
    """Set `reach[step]`, for each in `order`, to a bit mask of previous classes that let it match.

    `following` is the class of the next character.
    """
    for index in order:
        step = graph.steps[index]
        mask = 0
        for target in step.targets:
            mask |= reach[target]
        if mask and step.test:
            mask &= _mask([allowed >> following & 1 for allowed in step.test])
        if step.look:
            entry, negated = step.look
            mask &= ~reach[entry] if negated else reach[entry]
        reach[index] = mask
