"""Builds a decoder from its JSON."""

from typing import Any

from ..text.loading import load_stage
from .base import Decoder, Fuse, Sequence
from .byte_tokens import ByteFallback, ByteLevel
from .ctc import CTC
from .edits import Metaspace, Replace, Strip
from .subwords import BPEDecoder, WordPiece

_KINDS: tuple[type[Decoder], ...] = (
    CTC,
    BPEDecoder,
    ByteFallback,
    ByteLevel,
    Fuse,
    Metaspace,
    Replace,
    Sequence,
    Strip,
    WordPiece,
)

# The fields that identify a decoder whose JSON has no known type.
_FIELDS = {
    "BPEDecoder": {"suffix"},
    "WordPiece": {"prefix", "cleanup"},
    "CTC": {"pad_token", "word_delimiter_token", "cleanup"},
    "Replace": {"pattern", "content"},
    "Strip": {"content", "start", "stop"},
}


@Decoder._loaded_by
def load_decoder(value: Any) -> Decoder:
    """Build a decoder from its value in tokenizer.json."""
    return load_stage(value, _KINDS, _FIELDS)
