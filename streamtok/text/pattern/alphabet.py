"""The few classes of characters that a pattern can tell apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from ..charset import CODE_POINTS, CharSet


class Alphabet(NamedTuple):
    """A partition of all code points into `size` classes that a pattern treats alike.

    The code points from `edges[i]` up to the next edge are in class `classes[i]`.
    """

    edges: list[int]
    classes: list[int]
    size: int
    members: dict[CharSet, list[int]]  # the classes that make up each set, in order


def partition(sets: Collection[CharSet]) -> Alphabet:
    """Group code points into the fewest classes such that each of `sets` is a union of classes.

    The sets must be distinct.
    """
    toggles: dict[int, int] = defaultdict(int, {0: 0})
    for index, chars in enumerate(sets):
        bit = 1 << index
        for edge in chars.edges:
            toggles[edge] ^= bit
    toggles.pop(CODE_POINTS, None)
    edges = sorted(toggles)
    numbers: dict[int, int] = {}
    classes = []
    inside = 0
    for edge in edges:
        inside ^= toggles[edge]
        classes.append(numbers.setdefault(inside, len(numbers)))
    members = {
        chars: [number for inside, number in numbers.items() if inside >> index & 1]
        for index, chars in enumerate(sets)
    }
    return Alphabet(edges, classes, len(numbers), members)
