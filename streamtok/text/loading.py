"""Builds a normalizer, pre-tokenizer or decoder from its JSON."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from ..errors import TokenizerError
from .stage.fields import checked, field
from .stages import Chain, TextStage

T = TypeVar("T", bound=TextStage)

MAX_NESTING = 64


def load_stage(
    value: Any, family: Sequence[type[T]], telltales: Mapping[str, set[str]], depth: int = 0
) -> T:
    """Build a stage from its JSON, as one of the classes in `family`, or raise `TokenizerError`.

    Old files give no type, or another name for it. `telltales` maps class names to the fields that
    identify them, and the first whose fields are all present is used.
    """
    fields = checked(value, dict, "it")
    kinds = {kind.__name__: kind for kind in family}
    name = fields.get("type")
    if not isinstance(name, str) or name not in kinds:
        name = next((known for known, keys in telltales.items() if keys <= fields.keys()), name)
    if not isinstance(name, str) or name not in kinds:
        cause = '"type" is missing' if name is None else f"type {reprlib.repr(name)} is unknown"
        raise TokenizerError(f"the {cause}; use one of {', '.join(kinds)}")
    kind = kinds[name]
    if issubclass(kind, Chain):
        if depth == MAX_NESTING:
            raise TokenizerError(f"sequences are nested over {MAX_NESTING} deep; flatten them")
        steps = field(fields, kind._key, list)
        chain: T = kind._of([load_stage(step, family, telltales, depth + 1) for step in steps])
        return chain
    try:
        return kind._from_json(fields)
    except ValueError as error:
        raise TokenizerError(f"in {name}, {error}") from None
