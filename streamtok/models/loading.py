"""Builds a model from its JSON."""

import reprlib
from typing import Any

from ..errors import TokenizerError
from ..text.stage import Json
from ..text.stage.fields import checked
from .base import Model
from .bpe import BPE
from .unigram import Unigram
from .word_level import WordLevel
from .word_piece import WordPiece

_MODELS: dict[str, type[Model]] = {
    model.__name__: model for model in (BPE, WordPiece, WordLevel, Unigram)
}


def type_of(fields: Json) -> Any:
    """Return a model's type from its JSON, inferring it for old files that do not name it."""
    if fields.get("type") is not None:
        return fields["type"]
    if "merges" in fields:
        return "BPE"
    if isinstance(fields.get("vocab"), list):
        return "Unigram"
    is_word_piece = {"continuing_subword_prefix", "max_input_chars_per_word"} <= fields.keys()
    return "WordPiece" if is_word_piece else "WordLevel"


def load_model(value: Any) -> Model:
    """Build a model from its value in tokenizer.json, or raise `TokenizerError`."""
    fields = checked(value, dict, "it")
    name = type_of(fields)
    if not isinstance(name, str) or name not in _MODELS:
        raise TokenizerError(
            f"the type {reprlib.repr(name)} is unknown; use one of {', '.join(_MODELS)}"
        )
    return _MODELS[name]._from_json(fields)
