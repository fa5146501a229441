"""The list of pieces that pre-tokenizers work on, and the tokens that a model makes of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

from ..errors import TokenizerError
from .normalized import NormalizedString, check_callable
from .spans import Span, in_chars
from .stage.fields import any_id, unsigned

if TYPE_CHECKING:
    from .encoding import Encoding


@dataclass(frozen=True, slots=True)
class Token:
    """A token that a model made. Its offsets count bytes from the start of its piece of text."""

    id: int
    value: str
    offsets: Span

    def __post_init__(self) -> None:
        """Raise unless the id fits 32 bits, the value is a str and the offsets are unsigned."""
        any_id(self.id)
        if not isinstance(self.value, str) or not isinstance(self.offsets, tuple):
            raise TypeError("a token takes an id, a str and a tuple (start, end)")
        start, end = self.offsets
        unsigned(start, "an offset")
        unsigned(end, "an offset")

    def as_tuple(self) -> tuple[int, str, Span]:
        """Return (id, value, offsets)."""
        return self.id, self.value, self.offsets


class TextPiece(NamedTuple):
    """A piece of the text. Once it has tokens, later stages leave it alone."""

    text: NormalizedString
    tokens: list[Token] | None = None


def _check_choice(name: str, value: str, *choices: str) -> None:
    """Raise `ValueError` about the argument `name` unless its `value` is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")


def _check_list(kind: type, items: Iterable[object], method: str) -> None:
    """Raise `TypeError` unless `items`, from `method`'s callback, is a list or tuple of `kind`."""
    if not isinstance(items, list | tuple) or not all(isinstance(item, kind) for item in items):
        raise TypeError(f"the function given to `{method}` must return a list of {kind.__name__}")


class PreTokenizedString:
    """A text on its way to tokens: pieces that can be split further, normalized and tokenized."""

    def __init__(self, sequence: str) -> None:
        """Start with the whole text as one piece, which has no tokens."""
        self._original = sequence
        self._splits = [TextPiece(NormalizedString(sequence))]

    @staticmethod
    def _of(original: str, splits: list[TextPiece]) -> PreTokenizedString:
        """Return an instance that already has these pieces of `original`."""
        text = PreTokenizedString.__new__(PreTokenizedString)
        text._original, text._splits = original, splits
        return text

    def split(self, func: Callable[[int, NormalizedString], list[NormalizedString]]) -> None:
        """Replace each piece that has no tokens with the non-empty ones of `func(index, piece)`."""
        check_callable(func, "(index, NormalizedString) -> list[NormalizedString]")

        def copies(index: int, text: NormalizedString) -> Iterable[NormalizedString]:
            """Call `func`, check its result, and copy the pieces, which it may still hold."""
            pieces = func(index, text)
            _check_list(NormalizedString, pieces, "split")
            return map(copy, pieces)

        self._divide(copies)

    def _divide(self, func: Callable[[int, NormalizedString], Iterable[NormalizedString]]) -> None:
        """Replace each piece that has no tokens yet with the non-empty pieces from `func`."""
        splits = []
        for index, split in enumerate(self._splits):
            if split.tokens is None:
                splits += [
                    TextPiece(piece) for piece in func(index, split.text) if piece.normalized
                ]
            else:
                splits.append(split)
        self._splits = splits

    def normalize(self, func: Callable[[NormalizedString], object]) -> None:
        """Let `func` change, in place, each piece that has no tokens yet."""
        check_callable(func, "(NormalizedString)")
        for text, tokens in self._splits:
            if tokens is None:
                func(text)

    def tokenize(self, func: Callable[[str], list[Token]]) -> None:
        """Give each piece that has no tokens yet those that `func` makes of its text."""
        check_callable(func, "(str) -> list[Token]")
        for index, (text, tokens) in enumerate(self._splits):
            if tokens is None:
                tokens = func(text.normalized)
                _check_list(Token, tokens, "tokenize")
                self._splits[index] = TextPiece(text, list(tokens))

    def get_splits(
        self, offset_referential: str = "original", offset_type: str = "char"
    ) -> list[tuple[str, Span, list[Token] | None]]:
        """Return the text, offsets and tokens of each piece.

        Offsets are in the `"original"` or the `"normalized"` text, by `"char"` or by `"byte"`.
        """
        _check_choice("offset_referential", offset_referential, "original", "normalized")
        _check_choice("offset_type", offset_type, "char", "byte")
        if offset_referential == "original":
            spans = [text._extent for text, _ in self._splits]
        else:
            sizes = (len(text.normalized.encode()) for text, _ in self._splits)
            spans = list(pairwise(accumulate(sizes, initial=0)))
        if offset_type == "char":
            # `tokenizers` counts the characters of the original for either referential.
            spans = in_chars(self._original, spans)
        return [
            (text.normalized, span, None if tokens is None else list(tokens))
            for (text, tokens), span in zip(self._splits, spans, strict=True)
        ]

    def to_encoding(self, type_id: int = 0, word_idx: int | None = None) -> Encoding:
        """Return the tokens as an `Encoding`. Each piece is a word, unless `word_idx` names one."""
        from .encoding import Encoding
        from .encoding.table import Table

        found: list[Token] = []
        spans: list[Span] = []
        words: list[int | None] = []
        for index, (text, tokens) in enumerate(self._splits):
            if tokens is None:
                raise TokenizerError("some pieces have no tokens yet; call `tokenize` first")
            found += tokens
            spans += text._locate(token.offsets for token in tokens)
            words += [index if word_idx is None else unsigned(word_idx, "word_idx")] * len(tokens)
        table = Table(
            ids=[token.id for token in found],
            type_ids=[unsigned(type_id, "type_id")] * len(found),
            tokens=[token.value for token in found],
            words=words,
            offsets=in_chars(self._original, spans),
            special_tokens_mask=[0] * len(found),
            attention_mask=[1] * len(found),
        )
        return Encoding._of(table)
