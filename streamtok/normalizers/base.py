"""The base of all normalizers, a chain of them, and those written by users."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..text.normalized import NormalizedString
from ..text.stages import Chain, Custom, TextStage


class Normalizer(TextStage):
    """The base of all normalizers."""

    @staticmethod
    def custom(normalizer: Any) -> Normalizer:
        """Wrap an object that has a method `normalize(NormalizedString)`."""
        return CustomNormalizer(normalizer)

    def normalize(self, normalized: NormalizedString) -> None:
        """Change the text in place."""
        if not isinstance(normalized, NormalizedString):
            raise TypeError("`normalize` takes a NormalizedString; for a str, use `normalize_str`")
        self._normalize(normalized)

    def normalize_str(self, sequence: str) -> str:
        """Return the normalized form of a string."""
        text = NormalizedString(sequence)
        self.normalize(text)
        return text.normalized

    def _normalize(self, text: NormalizedString) -> None:
        """Normalize the text in place. Each subclass implements this."""
        raise NotImplementedError


class Sequence(Chain[Normalizer], Normalizer):
    """Runs normalizers one after another."""

    _key = "normalizers"
    _family = Normalizer

    def __init__(self, normalizers: Iterable[Normalizer]) -> None:
        super().__init__(normalizers)

    def _normalize(self, text: NormalizedString) -> None:
        """Apply each normalizer to the text in turn, in place."""
        for step in self:
            step.normalize(text)


class CustomNormalizer(Custom, Normalizer):
    """A normalizer that calls the `normalize` method of a user's object."""

    def _normalize(self, text: NormalizedString) -> None:
        """Have the user's object normalize the text in place."""
        self._object.normalize(text)
