"""Finds which strings of a set start at a place in a text."""

from bisect import bisect_left
from collections.abc import Iterable


class PrefixIndex:
    """A sorted list serves as the trie: it is built at once, and takes no memory of its own."""

    def __init__(self, strings: Iterable[str]) -> None:
        self._sorted = sorted(strings)

    def matches(self, text: str, start: int, lead: str = "") -> list[str]:
        """Return each string that is `lead` plus some text from `start`, the shortest first."""
        strings = self._sorted
        found = []
        index = 0
        for position in range(start, len(text)):
            lead += text[position]
            index = bisect_left(strings, lead, index)
            if index == len(strings) or not strings[index].startswith(lead):
                break
            if strings[index] == lead:
                found.append(lead)
        return found
