"""Pre-tokenizers: the stages that split text into the words that a model sees one at a time."""

from . import loading as loading  # unpickling needs it
from .base import PreTokenizer, Sequence
from .byte_level import ByteLevel
from .classes import BertPreTokenizer, Digits, Punctuation, Whitespace, WhitespaceSplit
from .fixed_length import FixedLength
from .metaspace import Metaspace
from .scripts import UnicodeScripts
from .split import CharDelimiterSplit, Split

__all__ = [
    "BertPreTokenizer",
    "ByteLevel",
    "CharDelimiterSplit",
    "Digits",
    "FixedLength",
    "Metaspace",
    "PreTokenizer",
    "Punctuation",
    "Sequence",
    "Split",
    "UnicodeScripts",
    "Whitespace",
    "WhitespaceSplit",
]
