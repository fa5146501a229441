"""Builds a normalizer from its JSON."""

from typing import Any

from .. import normalizers
from ..text.loading import kinds_in, load_stage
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


def load_normalizer(value: Any) -> Normalizer:
    return load_stage(value, _KINDS, _FIELDS)
