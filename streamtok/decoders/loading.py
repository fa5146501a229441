"""Builds a decoder from its JSON."""

import reprlib
from typing import Any

from ..errors import TokenizerError
from ..fields import checked, field
from . import (
    CTC,
    BPEDecoder,
    ByteFallback,
    ByteLevel,
    Decoder,
    Fuse,
    Metaspace,
    Replace,
    Sequence,
    Strip,
    WordPiece,
)

MAX_NESTING = 64

# Old files have no type, or another name for it. These decoders are then known by their fields.
_BY_FIELDS: dict[type[Decoder], set[str]] = {
    BPEDecoder: {"suffix"},
    WordPiece: {"prefix", "cleanup"},
    CTC: {"pad_token", "word_delimiter_token", "cleanup"},
    Replace: {"pattern", "content"},
    Strip: {"content", "start", "stop"},
}
_BY_NAME: dict[str, type[Decoder]] = {
    kind.__name__: kind
    for kind in (*_BY_FIELDS, ByteFallback, ByteLevel, Fuse, Metaspace, Sequence)
}


def load_decoder(value: Any, depth: int = 0) -> Decoder:
    fields = checked(value, dict, "it")
    name = fields.get("type")
    if name == "Sequence":
        if depth == MAX_NESTING:
            raise TokenizerError(f"sequences nest more than {MAX_NESTING} deep; flatten them")
        return Sequence([load_decoder(step, depth + 1) for step in field(fields, "decoders", list)])
    if isinstance(name, str) and name in _BY_NAME:
        return _BY_NAME[name]._from_json(fields)
    for kind, keys in _BY_FIELDS.items():
        if keys <= fields.keys():
            return kind._from_json(fields)
    raise TokenizerError(
        f"the type {reprlib.repr(name)} is unknown; use one of {', '.join(sorted(_BY_NAME))}"
    )
