"""BERT's normalizer."""

from __future__ import annotations

from typing import ClassVar

from ..text.normalized import NormalizedString
from ..text.searching import find_class, members
from ..text.stage import Json
from ..text.stage.fields import field, optional_field
from ..text.stages import Kinds
from .base import Normalizer


class BertNormalizer(Normalizer):
    """BERT's normalizer: cleans, spaces out Chinese, strips accents and lowercases, in that order.

    `clean_text` deletes control characters and turns white space into spaces.
    `handle_chinese_chars` puts a space on each side of an ideograph. `strip_accents` decomposes and
    deletes non-spacing marks; None means the same as `lowercase`, which comes last.
    """

    _kinds: ClassVar[Kinds] = {
        "clean_text": (bool,),
        "handle_chinese_chars": (bool,),
        "strip_accents": (bool, type(None)),
        "lowercase": (bool,),
    }

    def __init__(
        self,
        clean_text: bool = True,
        handle_chinese_chars: bool = True,
        strip_accents: bool | None = None,
        lowercase: bool = True,
    ) -> None:
        self.clean_text = clean_text
        self.handle_chinese_chars = handle_chinese_chars
        self.strip_accents = strip_accents
        self.lowercase = lowercase

    @classmethod
    def _from_json(cls, fields: Json) -> BertNormalizer:
        """Build the normalizer from its JSON, in which only "strip_accents" is optional."""
        return cls(
            field(fields, "clean_text", bool),
            field(fields, "handle_chinese_chars", bool),
            optional_field(fields, "strip_accents", bool),
            field(fields, "lowercase", bool),
        )

    def _normalize(self, text: NormalizedString) -> None:
        """Clean, space out Chinese, strip accents and lowercase in place, as the options say."""
        if self.clean_text:
            text._delete(find_class("bert_control", text.normalized))
            text._translate(dict.fromkeys(map(ord, members("white_space")), " "))
        if self.handle_chinese_chars:
            chars = text.normalized
            chinese = {chars[start] for start, _ in find_class("bert_chinese", chars)}
            text._translate({ord(char): f" {char} " for char in chinese})
        if self.lowercase if self.strip_accents is None else self.strip_accents:
            text.nfd()
            text._delete(find_class("nonspacing_mark", text.normalized))
        if self.lowercase:
            text.lowercase()
