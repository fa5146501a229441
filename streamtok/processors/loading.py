"""Builds a post-processor from its JSON."""

import reprlib
from typing import Any

from ..errors import TokenizerError
from ..text.stage import Json
from ..text.stage.fields import checked, field
from .base import PostProcessor, Sequence
from .byte_level import ByteLevel
from .template import TemplateProcessing
from .wrapping import BertProcessing, RobertaProcessing

_PROCESSORS: dict[str, type[PostProcessor]] = {
    kind.__name__: kind
    for kind in (BertProcessing, ByteLevel, RobertaProcessing, Sequence, TemplateProcessing)
}


def _type_name(fields: Json) -> Any:
    """Return the name of the class that a post-processor's JSON describes.

    Its fields count for more than its "type", as in `tokenizers`: old files have wrong types.
    """
    if {"sep", "cls"} <= fields.keys():
        flags = (fields.get("trim_offsets"), fields.get("add_prefix_space"))
        has_flags = all(isinstance(flag, bool) for flag in flags)
        return "RobertaProcessing" if has_flags else "BertProcessing"
    if fields.get("type") != "ByteLevel" and {"single", "pair", "special_tokens"} <= fields.keys():
        return "TemplateProcessing"
    return fields.get("type")


@PostProcessor._loaded_by
def load_processor(value: Any) -> PostProcessor:
    """Build a post-processor from its value in tokenizer.json."""
    fields = checked(value, dict, "it")
    name = _type_name(fields)
    if not isinstance(name, str) or name not in _PROCESSORS:
        raise TokenizerError(
            f"the type {reprlib.repr(name)} is unknown; use one of {', '.join(_PROCESSORS)}"
        )
    if name == "Sequence":
        return Sequence(map(load_processor, field(fields, "processors", list)))
    return _PROCESSORS[name]._from_json(fields)
