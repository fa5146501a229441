"""Normalizers: the stages that clean up text before it is split."""

from . import loading as loading  # unpickling needs it
from .base import Normalizer, Sequence
from .bert import BertNormalizer
from .characters import ByteLevel, Lowercase, StripAccents
from .editing import Prepend, Replace, Strip
from .forms import NFC, NFD, NFKC, NFKD, NORMALIZERS, unicode_normalizer_from_str
from .nmt import Nmt
from .precompiled import Precompiled

__all__ = [
    "NFC",
    "NFD",
    "NFKC",
    "NFKD",
    "NORMALIZERS",
    "BertNormalizer",
    "ByteLevel",
    "Lowercase",
    "Nmt",
    "Normalizer",
    "Precompiled",
    "Prepend",
    "Replace",
    "Sequence",
    "Strip",
    "StripAccents",
    "unicode_normalizer_from_str",
]
