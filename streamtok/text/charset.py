"""Sets of code points."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

CODE_POINTS = 0x110000


@dataclass(frozen=True)
class CharSet:
    """A set of code points: those in `[edges[0], edges[1])`, `[edges[2], edges[3])` and so on."""

    edges: tuple[int, ...] = ()

    @staticmethod
    def from_ranges(ranges: Iterable[tuple[int, int]]) -> CharSet:
        """Make a set from half-open ranges, which may overlap and come in any order."""
        edges: list[int] = []
        for start, stop in sorted(ranges):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], stop)
            elif start < stop:
                edges += (start, stop)
        return CharSet(tuple(edges))

    @staticmethod
    def of(chars: Iterable[str]) -> CharSet:
        """Return the set of these characters."""
        return CharSet.from_ranges((ord(char), ord(char) + 1) for char in chars)

    def ranges(self) -> Iterator[tuple[int, int]]:
        """Yield the set's half-open (start, stop) ranges of code points, in order."""
        return zip(self.edges[::2], self.edges[1::2], strict=True)

    def as_regex(self) -> str:
        """Return a pattern for one character of the set, as `re` and `regex` read it."""
        ranges = (
            rf"\U{start:08x}" if start + 1 == stop else rf"\U{start:08x}-\U{stop - 1:08x}"
            for start, stop in self.ranges()
        )
        return f"[{''.join(ranges)}]" if self else "(?!)"

    def __contains__(self, char: str) -> bool:
        """Whether a character is in the set."""
        return bisect_right(self.edges, ord(char)) % 2 == 1

    def __bool__(self) -> bool:
        return bool(self.edges)

    def __invert__(self) -> CharSet:
        """Return the set of all other code points."""
        return CharSet(tuple(sorted(set(self.edges) ^ {0, CODE_POINTS})))

    def __or__(self, other: CharSet) -> CharSet:
        """Return the union."""
        return CharSet.from_ranges([*self.ranges(), *other.ranges()])

    def __and__(self, other: CharSet) -> CharSet:
        """Return the intersection."""
        return ~(~self | ~other)

    def __sub__(self, other: CharSet) -> CharSet:
        """Return the code points that are in this set and not in `other`."""
        return self & ~other
