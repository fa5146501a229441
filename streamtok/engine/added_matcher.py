"""Finds added tokens in text, in plain Python."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ..text.charset import CharSet
from ..text.unicode import charset
from .interface import Added


class AddedMatcher:
    """Finds a set of added tokens in text, by binary search in their sorted patterns."""

    def __init__(self, tokens: Iterable[Added]) -> None:
        """Sort the tokens' patterns, and index them by their prefixes and first characters."""
        self._tokens = {token.pattern: token for token in tokens}
        # The empty string comes first, and stands for no match.
        self._patterns = ["", *sorted(self._tokens)]
        self._reach = max(map(len, self._patterns))
        # For each pattern, all that it starts with, the longest first.
        self._prefixes = {"": [""]}
        for previous, pattern in pairwise(self._patterns):
            shorter = self._prefixes[previous]
            self._prefixes[pattern] = [pattern, *filter(pattern.startswith, shorter)]
        self._first_char = re.compile(CharSet.of(pattern[0] for pattern in self._tokens).as_regex())

    def _longest(self, text: str, start: int) -> str:
        """Return the longest pattern that the text has at `start`, or "" if it has none.

        Every pattern that the text starts with also starts the last one that sorts before it.
        """
        ahead = text[start : start + self._reach]
        candidates = self._prefixes[self._patterns[bisect_right(self._patterns, ahead) - 1]]
        return candidates[bisect_left(candidates, True, key=ahead.startswith)]

    def _matches(self, text: str) -> Iterator[tuple[int, int, Added]]:
        """Yield the start, end and token of each match: leftmost, longest, never overlapping."""
        position = 0
        while candidate := self._first_char.search(text, position):
            start = candidate.start()
            found = self._longest(text, start)
            position = start + (len(found) or 1)
            if found:
                yield start, position, self._tokens[found]

    def split(self, text: str, skip_special: bool) -> Iterator[tuple[int, int, int | None]]:
        """Yield each part of the text as its start, its end, and an added token's id or None.

        A match that is turned down is still consumed, so no shorter token is tried there. The
        search goes on from a token's own end, so another may overlap the spaces that it swallowed.

        `skip_special` turns down every special token, which then counts as plain text.
        """
        word, space = charset("rust_word"), charset("white_space")
        done = swallowed = 0  # a run of spaces is read only once
        for start, end, token in self._matches(text):
            if skip_special and token.special:
                continue
            neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
            if token.single_word and any(char in word for char in neighbours):
                continue
            if token.lstrip:
                start = max(start, done)
                while start > done and text[start - 1] in space:
                    start -= 1
            if token.rstrip:
                end = max(end, swallowed)
                while end < len(text) and text[end] in space:
                    end += 1
                swallowed = end
            if done < start:
                yield done, start, None
            if start < end:
                yield start, end, token.id
                done = end
        if done < len(text):
            yield done, len(text), None
