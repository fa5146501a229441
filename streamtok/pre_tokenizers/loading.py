"""Builds a pre-tokenizer from its JSON."""

from typing import Any

from .. import pre_tokenizers
from ..text.loading import kinds_in, load_stage
from .base import PreTokenizer

_KINDS = kinds_in(pre_tokenizers, PreTokenizer)


def load_pre_tokenizer(value: Any) -> PreTokenizer:
    return load_stage(value, _KINDS, telltales={})
