"""Builds a normalizer, pre-tokenizer or decoder from its JSON."""

import reprlib
from collections.abc import Mapping
from types import ModuleType
from typing import Any, TypeVar

from ..errors import TokenizerError
from ..stage.fields import checked, field
from .stages import Chain, TextStage

T = TypeVar("T", bound=TextStage)

MAX_NESTING = 64


def kinds_in(package: ModuleType, family: type[T]) -> dict[str, type[T]]:
    """Return the stages that a package exports, by name."""
    exports = {name: getattr(package, name) for name in package.__all__}
    return {
        name: kind
        for name, kind in exports.items()
        if isinstance(kind, type) and issubclass(kind, family) and kind is not family
    }


def load_stage(
    value: Any, kinds: Mapping[str, type[T]], telltales: Mapping[str, set[str]], depth: int = 0
) -> T:
    """Build a stage from its JSON.

    Old files give no type, or another spelling of it. Then the stage is the first of `telltales`
    whose fields it has.
    """
    fields = checked(value, dict, "it")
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
        chain: T = kind._of([load_stage(step, kinds, telltales, depth + 1) for step in steps])
        return chain
    try:
        return kind._from_json(fields)
    except ValueError as error:
        raise TokenizerError(f"in {name}, {error}") from None
