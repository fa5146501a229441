"""Decoders turn the strings of tokens back into text."""

from . import loading as loading  # unpickling needs it
from .base import Decoder, Fuse, Sequence
from .byte_tokens import ByteFallback, ByteLevel
from .ctc import CTC
from .edits import Metaspace, Replace, Strip
from .stream import DecodeStream
from .subwords import BPEDecoder, WordPiece

__all__ = [
    "CTC",
    "BPEDecoder",
    "ByteFallback",
    "ByteLevel",
    "DecodeStream",
    "Decoder",
    "Fuse",
    "Metaspace",
    "Replace",
    "Sequence",
    "Strip",
    "WordPiece",
]
