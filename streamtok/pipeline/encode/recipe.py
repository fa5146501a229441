"""Works out once what an encoder asks of the engine, and how it arranges the answer."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...engine.interface import Request
from ...errors import InputError
from .template import Template, template_of
from .text_ends import TextEnds

if TYPE_CHECKING:
    from ...models import Model
    from ...tokenizer import Tokenizer
    from ...tokenizer.blanks import BlanksById
    from .settings import Settings

# The engine can put ids around a text, but cannot spell them, nor number rows across chunks.
_NEED_ARRANGING = {"tokens", "overflow_to_sample_mapping"}


@dataclass(frozen=True)
class Recipe:
    """An encoder's settings, template and engine request: all that is fixed across batches."""

    options: Settings
    template: Template
    request: Request
    model: Model
    blanks: BlanksById | None  # if offsets are trimmed
    sides: int  # 1, or 2 for pairs
    # Whether the engine's rows are the output rows already, so that no token has to move.
    in_place: bool
    text_ends: TextEnds

    def bare(self, **changes: Any) -> Recipe:
        """Return a recipe for the same rows, in which the engine itself adds no special token.

        `changes` replace further fields of the engine's request.
        """
        request = self.request._replace(prefix=(), suffix=(), **changes)
        return replace(self, request=request, in_place=False)


def recipe_of(tokenizer: Tokenizer, options: Settings, sides: int) -> Recipe:
    """Return the recipe for single texts if `sides` is 1, or for pairs if it is 2."""
    template = template_of(tokenizer, options, pair=sides == 2)
    _check_room(tokenizer, template, options)
    fields = options.fields
    if "token_type_ids" in fields:
        _check_type_ids(template, options)
    with_offsets = "offset_mapping" in fields
    trimmed = with_offsets and bool(template.trims)
    reshaped = options.truncation or options.padding or sides == 2
    around = None if reshaped or _NEED_ARRANGING.intersection(fields) else template.around()
    prefix, suffix = around or ((), ())
    compiled = tokenizer._current().compiled
    # Only the kernel trims bytes. Without it, they are worked out from trimmed characters.
    unit = "char" if trimmed and compiled.kernel is None else options.offset_unit
    request = Request(
        offsets=unit if with_offsets else None,
        words="word_ids" in fields,
        # Trimming needs few spellings, and gets them later if it can.
        spellings="tokens" in fields or (trimmed and not compiled.can_read_twice),
        split_special_tokens=options.split_special_tokens,
        exact_offsets=options.exact_offsets,
        prefix=prefix,
        suffix=suffix,
    )
    blanks = compiled.blanks if trimmed else None
    model = compiled.pipeline.model
    text_ends = TextEnds(compiled.pipeline, template, options, sides)
    return Recipe(options, template, request, model, blanks, sides, around is not None, text_ends)


def _check_room(tokenizer: Tokenizer, template: Template, options: Settings) -> None:
    """Raise `InputError` if `max_length` is less than the template's special tokens.

    Such a length would cut nothing. It is allowed in a tokenizer's own truncation settings, where
    `tokenizers` gives it that meaning.
    """
    cut = options.truncation
    if cut and cut.max_length < template.reserved and asdict(cut) != tokenizer.truncation:
        raise InputError(
            f"max_length={cut.max_length} is less than the {template.reserved} special tokens of "
            "each row: raise it, or pass add_special_tokens=False"
        )


def _check_type_ids(template: Template, options: Settings) -> None:
    """Raise `InputError` if a type id does not fit the 8 bits of `token_type_ids`."""
    type_ids = [slot.type_id for slot in template.slots]
    if options.padding:
        type_ids.append(options.padding.pad_type_id)
    if max(type_ids, default=0) > np.iinfo(np.int8).max:
        raise InputError(
            f"the tokenizer uses the type id {max(type_ids)}, and token_type_ids holds up to 127: "
            "leave that field out"
        )
