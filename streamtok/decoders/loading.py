"""Builds a decoder from its JSON."""

from typing import Any

from .. import decoders
from ..stage import Json
from ..text.stages import kinds_in, load_stage
from .base import Decoder

_KINDS = kinds_in(decoders, Decoder)

_FIELDS = {
    "BPEDecoder": {"suffix"},
    "WordPiece": {"prefix", "cleanup"},
    "CTC": {"pad_token", "word_delimiter_token", "cleanup"},
    "Replace": {"pattern", "content"},
    "Strip": {"content", "start", "stop"},
}


def _name_of(fields: Json) -> Any:
    """Old files give no type, or another spelling of it. Then the fields decide."""
    name = fields.get("type")
    if isinstance(name, str) and name in _KINDS:
        return name
    return next((known for known, keys in _FIELDS.items() if keys <= fields.keys()), name)


def load_decoder(value: Any) -> Decoder:
    return load_stage(value, _KINDS, _name_of)
