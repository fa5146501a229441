"""Pre-tokenizers that split at a fixed class of characters."""

from __future__ import annotations

from typing import ClassVar

from ..text.normalized import NormalizedString
from ..text.searching import find_class, find_words
from ..text.splitting import Behavior
from ..text.stage import Json
from ..text.stage.fields import field
from ..text.stages import Kinds
from .base import PreTokenizer
from .split import Delimited


def _split_at(name: str, behavior: Behavior, piece: NormalizedString) -> list[NormalizedString]:
    """Split a piece at each character of the class `name`, such as "punctuation"."""
    return piece._split(find_class(name, piece.normalized), behavior)


class Whitespace(PreTokenizer):
    """Splits into runs of word characters and runs of other characters, dropping white space."""

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Return the runs of word characters and of other characters, without white space."""
        return piece._split(find_words(piece.normalized), Behavior.removed, invert=True)


class WhitespaceSplit(PreTokenizer):
    """Splits at white space, which is removed."""

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Return the parts of the piece between white space."""
        return _split_at("white_space", Behavior.removed, piece)


class BertPreTokenizer(PreTokenizer):
    """Splits at white space, and makes each punctuation mark a word."""

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Return the parts between white space, with each punctuation mark as one of its own."""
        words = _split_at("white_space", Behavior.removed, piece)
        return [
            part for word in words for part in _split_at("punctuation", Behavior.isolated, word)
        ]


class Punctuation(Delimited):
    """Splits at punctuation marks and ASCII symbols. `behavior` is as for `Split`."""

    def __init__(self, behavior: str = "isolated") -> None:
        self.behavior = behavior

    def to_json(self) -> Json:
        """Return the pre-tokenizer's JSON, with its behavior as tokenizer.json spells it."""
        return {"type": "Punctuation", "behavior": self._behavior.value}

    @classmethod
    def _from_json(cls, fields: Json) -> Punctuation:
        """Build the pre-tokenizer from its JSON, whose "behavior" defaults to "Isolated"."""
        return cls(cls._read_behavior(field(fields, "behavior", str, "Isolated")))

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Split the piece at punctuation, which is kept, joined or removed by `behavior`."""
        return _split_at("punctuation", self._behavior, piece)


class Digits(PreTokenizer):
    """Splits off runs of numeric characters or, with `individual_digits`, each of them."""

    _kinds: ClassVar[Kinds] = {"individual_digits": (bool,)}

    def __init__(self, individual_digits: bool = False) -> None:
        self.individual_digits = individual_digits

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Split off each run of numeric characters or, with `individual_digits`, each one."""
        behavior = Behavior.isolated if self.individual_digits else Behavior.contiguous
        return _split_at("numeric", behavior, piece)
