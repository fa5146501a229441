"""The base of all pre-tokenizers, a chain of them, and those written by users."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..text.normalized import NormalizedString
from ..text.pretokenized import PreTokenizedString
from ..text.spans import Span
from ..text.stages import Chain, Custom, TextStage


class PreTokenizer(TextStage):
    """The base of all pre-tokenizers. Each sees one piece at a time, and none of its neighbours."""

    @staticmethod
    def custom(pretok: Any) -> PreTokenizer:
        """Wrap an object that has a method `pre_tokenize(PreTokenizedString)`."""
        return CustomPreTokenizer(pretok)

    def pre_tokenize(self, pretok: PreTokenizedString) -> None:
        """Split the pieces of the text in place."""
        if not isinstance(pretok, PreTokenizedString):
            raise TypeError(
                "`pre_tokenize` takes a PreTokenizedString; for a str, use `pre_tokenize_str`"
            )
        self._pre_tokenize(pretok)

    def pre_tokenize_str(self, sequence: str) -> list[tuple[str, Span]]:
        """Return the words of a string, with their offsets in characters."""
        text = PreTokenizedString(sequence)
        self.pre_tokenize(text)
        return [(word, span) for word, span, _ in text.get_splits()]

    def _pre_tokenize(self, text: PreTokenizedString) -> None:
        """Split each piece of the text in place, by default with `_split`."""
        text._divide(lambda _, piece: self._split(piece))

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Return the words into which one piece of text splits."""
        raise NotImplementedError


class Sequence(Chain[PreTokenizer], PreTokenizer):
    """Runs pre-tokenizers one after another."""

    _key = "pretokenizers"
    _family = PreTokenizer

    def __init__(self, pre_tokenizers: Iterable[PreTokenizer]) -> None:
        super().__init__(pre_tokenizers)

    def _pre_tokenize(self, text: PreTokenizedString) -> None:
        """Apply each pre-tokenizer to the text in turn, in place."""
        for step in self:
            step.pre_tokenize(text)


class CustomPreTokenizer(Custom, PreTokenizer):
    """A pre-tokenizer that calls the `pre_tokenize` method of a user's object."""

    def _pre_tokenize(self, text: PreTokenizedString) -> None:
        """Have the user's object split the text in place."""
        self._object.pre_tokenize(text)
