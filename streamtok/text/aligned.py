"""Text in which each character knows the bytes of the original that it came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from .forms import Edit
from .spans import Span, byte_owners, byte_spans

A = TypeVar("A", bound="AlignedText")

# The source of a character that is inserted before all others. It gets an empty span.
_NOWHERE = -1


def _sources(edits: Iterable[Edit], cursor: int = 0) -> list[int]:
    """Return, for each edit, the index of the input character whose span it takes.

    `cursor` is the index of the first input character.
    """
    sources = []
    for _, change in edits:
        sources.append(cursor - 1 if change > 0 else cursor)
        cursor += 1 - change
    return sources


def _pick(spans: list[Span], sources: Iterable[int], start: int) -> list[Span]:
    """Return the spans at the indices `sources`. `_NOWHERE` gives an empty span at `start`."""
    return [(start, start) if source == _NOWHERE else spans[source] for source in sources]


class AlignedText:
    """A text with the span of original bytes behind each character, and edits that keep those.

    It is the base of `NormalizedString`, and normalizers are built from its operations.

    `_spans` are those that `tokenizers` keeps. Once they have drifted off their characters,
    `_true_spans` holds the right ones. The stages decide by `_spans` alone, so asking for exact
    offsets never changes an id. Neither list is ever changed in place.
    """

    __slots__ = ("_extent", "_source", "_spans", "_text", "_true_spans")

    def __init__(self, sequence: str) -> None:
        """Start with the original text, in which each character has the span of its own bytes."""
        self._source = str.encode(sequence)
        self._extent: Span = (0, len(self._source))  # the part of the source that this stands for
        self._text = sequence
        self._spans = byte_spans(sequence)
        self._true_spans: list[Span] | None = None

    def _slice(self: A, start: int, end: int, step: int = 1) -> A:
        """Return every `step`-th character from `start` to `end`, as a new text with its spans."""
        piece = object.__new__(type(self))
        piece._source = self._source
        piece._text = self._text[start:end:step]
        piece._spans = spans = self._spans[start:end:step]
        piece._true_spans = self._true_spans and self._true_spans[start:end:step]
        piece._extent = (spans[0][0], spans[-1][1]) if spans else (0, 0)
        return piece

    def _locate(self, ranges: Iterable[Span], exact: bool = False) -> list[Span]:
        """Map byte ranges of the current text to byte ranges of the original.

        A range that holds part of a character gets all of it. As in `tokenizers`, an empty range
        is only moved to where this piece starts, and one that overruns the text is left as it is.
        With `exact`, it uses `_true_spans` if there are any.
        """
        spans = (exact and self._true_spans) or self._spans
        owners = byte_owners(self._text)
        located = []
        for start, end in ranges:
            if start == end:
                located.append((self._extent[0] + start, self._extent[0] + end))
            elif start < end <= len(owners):
                located.append((spans[owners[start]][0], spans[owners[end - 1]][1]))
            else:
                located.append((start, end))
        return located

    def _rewrite(self, text: str, sources: Sequence[int]) -> None:
        """Replace the text. New character `i` takes the span of old character `sources[i]`."""
        self._text = text
        self._spans = _pick(self._spans, sources, self._extent[0])
        if self._true_spans is not None:
            self._true_spans = _pick(self._true_spans, sources, self._extent[0])

    def _transform(self, text: str, sources: Sequence[int]) -> None:
        """Replace the text like `_rewrite`, with a quirk of `tokenizers` for empty leading spans.

        `tokenizers` applies some operations by original position, which misses any characters at
        the front that have empty spans. Those stay, beside the new text that was made from them.
        Where `tokenizers` then panics, as it mostly does, we give the plain result.
        """
        count = len(self._spans)
        missed = next((n for n, (start, end) in enumerate(self._spans) if start < end), count)
        if missed and self._extent[0] == self._extent[1]:
            text += self._text
            sources = [0] * len(text)
        elif missed and (not sources or sources[-1] + missed < count):
            text = self._text[:missed] + text
            sources = [*range(missed), *(source + missed for source in sources)]
        self._rewrite(text, sources)

    def _edit(self, edits: list[Edit], unreported: int = 0) -> None:
        """Replace the text with the characters of `edits`, and move the spans as the edits say.

        `unreported` characters at the front were deleted with no edit to say so, which moves every
        span to the left by as many.
        """
        true_spans = self._true_spans or self._spans
        self._transform("".join([char for char, _ in edits]), _sources(edits))
        if unreported and len(self._text) == len(edits):
            self._true_spans = _pick(true_spans, _sources(edits, unreported), self._extent[0])

    def _expand(self, expansion: Callable[[str], str]) -> None:
        """Replace each character with the string `expansion(char)`, which takes over its span."""
        parts = list(map(expansion, self._text))
        self._transform("".join(parts), [n for n, part in enumerate(parts) for _ in part])

    def _translate(self, table: Mapping[int, str]) -> None:
        """Replace characters by a table from code points to strings, like `str.translate`."""
        if not table.keys().isdisjoint(map(ord, self._text)):
            self._expand(lambda char: table.get(ord(char), char))

    def _keep(self, indices: Sequence[int]) -> None:
        """Keep only the characters at these indices."""
        self._transform("".join([self._text[index] for index in indices]), indices)

    def _delete(self, chars: Iterable[Span]) -> None:
        """Delete single characters, given by their spans in the current text."""
        if deleted := {start for start, _ in chars}:
            self._keep([index for index in range(len(self._text)) if index not in deleted])

    def _replace(self, matches: Iterable[Span], content: str) -> None:
        """Replace each match with `content`, which takes the span of the match's last character."""
        kept: list[str] = []
        sources: list[int] = []
        position = 0
        for start, end in matches:
            kept.append(self._text[position:start])
            sources += range(position, start)
            sources += [end - 1] * len(content)
            position = end
        if kept:
            sources += range(position, len(self._text))
            self._rewrite(content.join([*kept, self._text[position:]]), sources)

    def _prepend(self, prefix: str) -> None:
        """Insert `prefix` with the span of the first character, unless the text is empty."""
        if self._text:
            # With an empty prefix, `tokenizers` takes the first character for an inserted one.
            front = [0] * (len(prefix) + 1) if prefix else [_NOWHERE]
            self._rewrite(prefix + self._text, [*front, *range(1, len(self._text))])
