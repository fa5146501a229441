"""Pre-tokenizers that split at a delimiter of the user's choice."""

from __future__ import annotations

import reprlib
from typing import Any, ClassVar

from ..errors import TokenizerError
from ..text.normalized import NormalizedString
from ..text.pattern import Regex
from ..text.splitting import Behavior
from ..text.stage import Json
from ..text.stage.fields import field
from ..text.stages import Kinds, Patterned, check_char
from .base import PreTokenizer


class Delimited(PreTokenizer):
    """A pre-tokenizer that lets users choose what becomes of the delimiters."""

    @property
    def behavior(self) -> str:
        """What becomes of the delimiters. It reads back without underscores, as in `tokenizers`."""
        return self._behavior.value.lower()

    @behavior.setter
    def behavior(self, name: str) -> None:
        """Set the behavior by its name in Python calls, such as "merged_with_next"."""
        self._behavior = Behavior.named(name)

    @staticmethod
    def _read_behavior(value: str) -> str:
        """Convert a behavior's name in tokenizer.json to Python's, or raise `TokenizerError`."""
        names = {behavior.value: behavior.name for behavior in Behavior}
        if value not in names:
            raise TokenizerError(
                f"the behavior {reprlib.repr(value)} is unknown; use one of {', '.join(names)}"
            )
        return names[value]


class Split(Patterned, Delimited):
    """Splits at the matches of a string or `Regex`, or with `invert`, at the gaps between them.

    For the delimiter `-`, each `behavior` makes this of `a--b`:

        removed               a  b
        isolated              a  -  -  b
        merged_with_previous  a-  -  b
        merged_with_next      a  -  -b
        contiguous            a  --  b
    """

    _kinds: ClassVar[Kinds] = {"invert": (bool,)}

    def __init__(self, pattern: str | Regex, behavior: str, invert: bool = False) -> None:
        super().__init__(pattern)
        self.behavior = behavior
        self.invert = invert

    def to_json(self) -> Json:
        """Return the pre-tokenizer's JSON, with its pattern, behavior and `invert`."""
        return {
            "type": "Split",
            "pattern": self._pattern.to_json(),
            "behavior": self._behavior.value,
            "invert": self.invert,
        }

    @classmethod
    def _from_json(cls, fields: Json) -> Split:
        """Build the pre-tokenizer from the "pattern", "behavior" and "invert" of its JSON."""
        behavior = cls._read_behavior(field(fields, "behavior", str))
        return cls(cls._read_pattern(fields), behavior, field(fields, "invert", bool))

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Split the piece at the pattern's matches, as `behavior` and `invert` say."""
        return piece._split(self._pattern.find(piece.normalized), self._behavior, self.invert)


class CharDelimiterSplit(PreTokenizer):
    """Splits at one character, which is removed."""

    _kinds: ClassVar[Kinds] = {"delimiter": (str,)}

    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter

    def __setattr__(self, name: str, value: Any) -> None:
        """Set an attribute, refusing a `delimiter` that is not one character."""
        if name == "delimiter":
            check_char(name, value)
        super().__setattr__(name, value)

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Return the parts of the piece between the delimiters."""
        return piece._split(piece._find(self.delimiter), Behavior.removed)
