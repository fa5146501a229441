"""Splits by counting characters."""

from __future__ import annotations

from typing import Any, ClassVar

from ..errors import TokenizerError
from ..text.normalized import NormalizedString
from ..text.stage import Json
from ..text.stage.fields import field, unsigned
from ..text.stages import Kinds
from .base import PreTokenizer


class FixedLength(PreTokenizer):
    """Cuts each piece after every `length` characters."""

    _kinds: ClassVar[Kinds] = {"length": (int,)}

    def __init__(self, length: int = 5) -> None:
        self.length = length

    def __setattr__(self, name: str, value: Any) -> None:
        """Set an attribute, refusing a `length` that is not a whole number of at least 1."""
        if name == "length" and not (value := unsigned(value, name)):
            raise TokenizerError("length must be at least 1")
        super().__setattr__(name, value)

    @classmethod
    def _from_json(cls, fields: Json) -> FixedLength:
        """Build the pre-tokenizer from its JSON, whose "length" defaults to 5."""
        return cls(field(fields, "length", int, 5))

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Return the piece in slices of `length` characters. The last may be shorter."""
        starts = range(0, len(piece.normalized), self.length)
        return [piece._slice(start, start + self.length) for start in starts]
