"""Builds a decoder from its JSON."""

from typing import Any

from .. import decoders
from ..text.loading import kinds_in, load_stage
from .base import Decoder

_KINDS = kinds_in(decoders, Decoder)

_FIELDS = {
    "BPEDecoder": {"suffix"},
    "WordPiece": {"prefix", "cleanup"},
    "CTC": {"pad_token", "word_delimiter_token", "cleanup"},
    "Replace": {"pattern", "content"},
    "Strip": {"content", "start", "stop"},
}


def load_decoder(value: Any) -> Decoder:
    return load_stage(value, _KINDS, _FIELDS)
