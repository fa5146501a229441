"""Builds a normalizer from its JSON."""

from typing import Any

from ..text.loading import load_stage
from .base import Normalizer, Sequence
from .bert import BertNormalizer
from .characters import ByteLevel, Lowercase, StripAccents
from .editing import Prepend, Replace, Strip
from .forms import NFC, NFD, NFKC, NFKD
from .nmt import Nmt
from .precompiled import Precompiled

_KINDS: tuple[type[Normalizer], ...] = (
    NFC,
    NFD,
    NFKC,
    NFKD,
    BertNormalizer,
    ByteLevel,
    Lowercase,
    Nmt,
    Precompiled,
    Prepend,
    Replace,
    Sequence,
    Strip,
    StripAccents,
)

# The fields that identify a normalizer whose JSON has no known type.
_FIELDS = {
    "BertNormalizer": {"clean_text", "handle_chinese_chars", "lowercase"},
    "Strip": {"strip_left", "strip_right"},
    "Sequence": {"normalizers"},
    "Precompiled": {"precompiled_charsmap"},
    "Replace": {"pattern", "content"},
    "Prepend": {"prepend"},
}


@Normalizer._loaded_by
def load_normalizer(value: Any) -> Normalizer:
    """Build a normalizer from its value in tokenizer.json."""
    return load_stage(value, _KINDS, _FIELDS)
