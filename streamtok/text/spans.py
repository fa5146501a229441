"""Positions in text, in bytes of UTF-8 and in characters."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from .encoding.table import Span as Span


def byte_spans(text: str) -> list[Span]:
    """Return the (start, stop) bytes of each character in the text's UTF-8."""
    return list(pairwise(accumulate(map(len, map(str.encode, text)), initial=0)))


def byte_owners(text: str) -> Sequence[int]:
    """Return, for each byte of the text's UTF-8, the index of its character."""
    if text.isascii():
        return range(len(text))
    return [index for index, char in enumerate(text) for _ in char.encode()]


def in_chars(text: str, spans: Iterable[Span]) -> list[Span]:
    """Convert spans of bytes to spans of characters.

    A model's offsets can overrun the text. As in `tokenizers`, a span that starts beyond the text
    is left as it is, and one that only ends beyond it is given two characters.
    """
    owners = byte_owners(text)
    size = len(owners)

    def convert(start: int, end: int) -> Span:
        """Return one span of bytes as a span of characters."""
        if start >= size:
            return start, end
        if end < size:
            return owners[start], owners[end]
        return owners[start], len(text) if end == size else owners[start] + 2

    return [convert(start, end) for start, end in spans]
