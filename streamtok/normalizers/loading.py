"""Builds a normalizer from its JSON."""

from typing import Any

from .. import normalizers
from ..stage import Json
from ..text.stages import kinds_in, load_stage
from .base import Normalizer

_KINDS = kinds_in(normalizers, Normalizer)

_FIELDS = {
    "BertNormalizer": {"clean_text", "handle_chinese_chars", "lowercase"},
    "Strip": {"strip_left", "strip_right"},
    "Sequence": {"normalizers"},
    "Precompiled": {"precompiled_charsmap"},
    "Replace": {"pattern", "content"},
    "Prepend": {"prepend"},
}


def _name_of(fields: Json) -> Any:
    """Old files give no type, or another spelling of it. Then the fields decide."""
    name = fields.get("type")
    if isinstance(name, str) and name in _KINDS:
        return name
    return next((known for known, keys in _FIELDS.items() if keys <= fields.keys()), name)


def load_normalizer(value: Any) -> Normalizer:
    return load_stage(value, _KINDS, _name_of)
