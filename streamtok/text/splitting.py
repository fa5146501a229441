"""The five things that a split can do with its delimiters."""

from collections.abc import Iterable, Iterator
from enum import Enum

from .spans import Span


class Behavior(Enum):
    """What a split does with its delimiters.

    Each member is named as in Python calls, and its value is its name in tokenizer.json.
    """

    removed = "Removed"
    isolated = "Isolated"
    merged_with_previous = "MergedWithPrevious"
    merged_with_next = "MergedWithNext"
    contiguous = "Contiguous"

    @staticmethod
    def named(name: str) -> "Behavior":
        """Return the behavior of this name, with or without underscores, or raise `ValueError`."""
        if not isinstance(name, str):
            raise TypeError(f"a behavior must be str, not {type(name).__name__}")
        for behavior in Behavior:
            if name in (behavior.name, behavior.value.lower()):
                return behavior
        raise ValueError(
            f"{name!r} is not a behavior; use one of {', '.join(Behavior.__members__)}"
        )


# When a stretch of text joins the one before it, as pairs: (that is a delimiter, this is one).
_JOINS = {
    Behavior.isolated: set(),
    Behavior.merged_with_previous: {(False, True)},
    Behavior.merged_with_next: {(True, False)},
    Behavior.contiguous: {(False, False), (True, True)},
}


def _segments(length: int, matches: Iterable[Span]) -> Iterator[tuple[int, int, bool]]:
    """Yield (start, end, is_match) for the matches in a text and for the gaps between them.

    An empty text is one gap.
    """
    position = 0
    for start, end in matches:
        if position < start:
            yield position, start, False
        yield start, end, True
        position = end
    if position < length or not length:
        yield position, length, False


def split_spans(
    length: int, matches: Iterable[Span], behavior: Behavior, invert: bool = False
) -> list[Span]:
    """Return the spans of the pieces that a text of `length` characters splits into.

    The delimiters are the matches or, with `invert`, the gaps between them.
    """
    segments = _segments(length, matches)
    if behavior is Behavior.removed:
        return [(start, end) for start, end, matched in segments if matched == invert]

    joins = _JOINS[behavior]
    pieces: list[Span] = []
    previous = False
    for start, end, matched in segments:
        delimiter = matched != invert
        if pieces and (previous, delimiter) in joins:
            pieces[-1] = (pieces[-1][0], end)
        else:
            pieces.append((start, end))
        previous = delimiter
    return pieces
