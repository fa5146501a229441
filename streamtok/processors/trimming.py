"""Takes the blanks at the ends of tokens out of their offsets."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..text.searching import members
from ..text.spans import Span

# How many blanks a token starts with, and ends with.
Blanks = tuple[int, int]
_NO_BLANKS, _ONE_LEADING = (0, 0), (1, 0)


@cache
def blank_characters() -> str:
    """Return the characters that trimming removes: white space, and ByteLevel's space."""
    return "Ġ" + members("white_space")


@cache
def _blank_set() -> frozenset[str]:
    """Return `blank_characters` as a set."""
    return frozenset(blank_characters())


def count_blanks(token: str) -> Blanks:
    """Return how many blanks a token's string starts with, and how many it ends with."""
    # `lstrip` is slow with so many characters to look for, and most tokens have at most one blank.
    blank = _blank_set()
    if token[1:2] not in blank and token[-1:] not in blank:
        return _ONE_LEADING if token[:1] in blank else _NO_BLANKS
    blanks = blank_characters()
    return len(token) - len(token.lstrip(blanks)), len(token) - len(token.rstrip(blanks))


class Trim(NamedTuple):
    """Takes the blanks at each end of a token's string out of its offsets."""

    # Keep a single leading blank on a token that starts at offset 0 ...
    add_prefix_space: bool
    # ... and on the first token of each window, unless a special token was put before it.
    spares_first: bool

    def apply(self, counts: list[Blanks], offsets: list[Span]) -> list[Span]:
        """Return the trimmed offsets of a sequence, given each token's `count_blanks`."""
        # The first two cases are nearly all tokens, and a call for each would double the time.
        trimmed = [
            span
            if count is _NO_BLANKS
            else (span[0] + 1, span[1])
            if count is _ONE_LEADING and 0 < span[0] < span[1]
            else self._trim(count, span, is_first=span[0] == 0)
            for count, span in zip(counts, offsets, strict=True)
        ]
        if offsets and offsets[0][0] and self.spares_first:
            trimmed[0] = self._trim(counts[0], offsets[0], is_first=True)
        return trimmed

    def _trim(self, count: Blanks, span: Span, is_first: bool) -> Span:
        """Return a token's span less its blanks, whose leading and trailing numbers are `count`.

        With `add_prefix_space`, a token that `is_first` keeps a single leading blank.
        """
        (leading, trailing), (start, end) = count, span
        if leading and not (is_first and leading == 1 and self.add_prefix_space):
            start = min(start + leading, end)
        if 0 < trailing <= end:
            end = max(end - trailing, start)
        return start, end


def trim_batch(
    offsets: NDArray[np.int32],
    codes: NDArray[np.int32],
    table: NDArray[np.int32],
    firsts: NDArray[np.int64],
    add_prefix_space: bool,
) -> None:
    """Trim blanks from the offsets of many sequences, in place, as `Trim.apply` does for one.

    The sequences begin at the token indices `firsts`.

    Token i has the blanks `table[codes[i]]`, or the last of the table if that is too short.
    """
    if kernel.AVAILABLE:
        from ..kernel._native import encode as native

        native.trim(offsets, codes, table, firsts, add_prefix_space)
        return
    for number, (start, stop) in enumerate(pairwise([0, *firsts, len(codes)])):
        if start < stop:
            counts = table.take(codes[start:stop], axis=0, mode="clip").tolist()
            step = Trim(add_prefix_space, spares_first=number > 0)
            offsets[start:stop] = step.apply(counts, offsets[start:stop].tolist())
