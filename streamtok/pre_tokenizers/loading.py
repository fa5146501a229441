"""Builds a pre-tokenizer from its JSON."""

from typing import Any

from ..text.loading import load_stage
from .base import PreTokenizer, Sequence
from .byte_level import ByteLevel
from .classes import BertPreTokenizer, Digits, Punctuation, Whitespace, WhitespaceSplit
from .fixed_length import FixedLength
from .metaspace import Metaspace
from .scripts import UnicodeScripts
from .split import CharDelimiterSplit, Split

_KINDS: tuple[type[PreTokenizer], ...] = (
    BertPreTokenizer,
    ByteLevel,
    CharDelimiterSplit,
    Digits,
    FixedLength,
    Metaspace,
    Punctuation,
    Sequence,
    Split,
    UnicodeScripts,
    Whitespace,
    WhitespaceSplit,
)


@PreTokenizer._loaded_by
def load_pre_tokenizer(value: Any) -> PreTokenizer:
    """Build a pre-tokenizer from its value in tokenizer.json."""
    return load_stage(value, _KINDS, telltales={})
