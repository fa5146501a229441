"""Normalizers that add, replace or trim parts of a text."""

from __future__ import annotations

from typing import ClassVar

from ..text.normalized import NormalizedString
from ..text.pattern import Regex
from ..text.stage import Json
from ..text.stage.fields import field
from ..text.stages import Kinds, Patterned
from .base import Normalizer


class Prepend(Normalizer):
    """Puts a string before each piece that is not empty, even if it starts with that already."""

    _kinds: ClassVar[Kinds] = {"prepend": (str,)}

    def __init__(self, prepend: str = "▁") -> None:
        self.prepend = prepend

    def _normalize(self, text: NormalizedString) -> None:
        """Put `prepend` before the text, in place, unless the text is empty."""
        text.prepend(self.prepend)


class Replace(Patterned, Normalizer):
    """Puts `content`, taken literally, in place of each match of a string or `Regex`."""

    _kinds: ClassVar[Kinds] = {"content": (str,)}

    def __init__(self, pattern: str | Regex, content: str) -> None:
        super().__init__(pattern)
        self.content = content

    def to_json(self) -> Json:
        """Return the normalizer's JSON, with its pattern and content."""
        return {"type": "Replace", "pattern": self._pattern.to_json(), "content": self.content}

    @classmethod
    def _from_json(cls, fields: Json) -> Replace:
        """Build the normalizer from the "pattern" and "content" of its JSON."""
        return cls(cls._read_pattern(fields), field(fields, "content", str))

    def _normalize(self, text: NormalizedString) -> None:
        """Replace each match of the pattern with `content`, in place."""
        text._replace(self._pattern.find(text.normalized), self.content)


class Strip(Normalizer):
    """Deletes white space at the ends of each piece."""

    _kinds: ClassVar[Kinds] = {"left": (bool,), "right": (bool,)}

    def __init__(self, left: bool = True, right: bool = True) -> None:
        self.left = left
        self.right = right

    def to_json(self) -> Json:
        """Return the normalizer's JSON, in which the options are "strip_left" and "strip_right"."""
        return {"type": "Strip", "strip_left": self.left, "strip_right": self.right}

    @classmethod
    def _from_json(cls, fields: Json) -> Strip:
        """Build the normalizer from the "strip_left" and "strip_right" of its JSON."""
        return cls(field(fields, "strip_left", bool), field(fields, "strip_right", bool))

    def _normalize(self, text: NormalizedString) -> None:
        """Delete the white space at the chosen ends of the text, in place."""
        text._strip(self.left, self.right)
