"""GPT-2's pre-tokenizer."""

from __future__ import annotations

from functools import cache
from typing import Any, ClassVar

from ..text.byte_alphabet import BYTE_CHARS, as_byte_chars
from ..text.normalized import NormalizedString
from ..text.pattern import Pattern, Regex
from ..text.splitting import Behavior
from ..text.stage import Json
from ..text.stage.fields import field
from ..text.stages import Kinds
from .base import PreTokenizer

PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


@cache
def _pattern() -> Pattern:
    """Return GPT-2's splitting pattern, which is parsed on first use."""
    return Pattern.of(Regex(PATTERN))


class ByteLevel(PreTokenizer):
    """Writes each byte as a printable character, so that 256 tokens cover any text.

    First, `add_prefix_space` makes every piece start with a space, and `use_regex` splits it as
    GPT-2 does. `trim_offsets` is only kept: it is the post-processor's option that has an effect.
    Other keywords are ignored, so that the stage's own JSON can be passed back.
    """

    _kinds: ClassVar[Kinds] = {
        "add_prefix_space": (bool,),
        "trim_offsets": (bool,),
        "use_regex": (bool,),
    }

    def __init__(
        self,
        add_prefix_space: bool = True,
        trim_offsets: bool = True,
        use_regex: bool = True,
        **_: Any,
    ) -> None:
        self.add_prefix_space = add_prefix_space
        self.trim_offsets = trim_offsets
        self.use_regex = use_regex

    @staticmethod
    def alphabet() -> list[str]:
        """Return the 256 characters that stand for bytes."""
        return list(BYTE_CHARS)

    @classmethod
    def _from_json(cls, fields: Json) -> ByteLevel:
        """Build the pre-tokenizer from its JSON, whose "use_regex" defaults to true."""
        return cls(
            field(fields, "add_prefix_space", bool),
            field(fields, "trim_offsets", bool),
            field(fields, "use_regex", bool, True),
        )

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Return the piece's words in byte-level characters, after any prefix space and regex."""
        if self.add_prefix_space and not piece.normalized.startswith(" "):
            piece.prepend(" ")
        words = [piece]
        if self.use_regex:
            words = piece._split(_pattern().find(piece.normalized), Behavior.isolated)
        for word in words:
            word._expand(as_byte_chars)
        return words
