"""Lays out an output row as slots: the post-processor's, with `bos` and `eos` around them."""

from __future__ import annotations

from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from ...errors import warn
from ...processors.base import layout_of
from ...processors.layout import Special
from ...processors.trimming import Trim

if TYPE_CHECKING:
    from ...processors.layout import Item
    from ...tokenizer import Tokenizer
    from ...tokenizer.loaders.defaults import Defaults
    from .settings import Settings


class Slot(NamedTuple):
    """One place in a row: a text's tokens, or one special token if `sequence` is None."""

    sequence: int | None
    type_id: int
    # The type id in overflow windows of the template's `follows`-th sequence.
    overflow_type_id: int
    follows: int | None = None
    trims: tuple[Trim, ...] = ()
    id: int = 0
    token: str = ""
    special_mask: int = 0


class Template(NamedTuple):
    """The slots of an output row, in their order."""

    slots: tuple[Slot, ...]
    reserved: int  # the places that truncation leaves for special tokens
    # With no post-processor, `tokenizers` counts a single text's padding as part of it.
    padding_sequence: int = -1

    @property
    def trims(self) -> tuple[Trim, ...]:
        """The steps that trim the texts' offsets. Slots differ only in `spares_first`."""
        return max((slot.trims for slot in self.slots), default=())

    @property
    def sides(self) -> list[int]:
        """The texts in a row, in their order: 0 for the first of a pair, and 1 for the second."""
        return [slot.sequence for slot in self.slots if slot.sequence is not None]

    def around(self) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
        """Return the ids before and after the text, or None unless there is just one text."""
        places = [place for place, slot in enumerate(self.slots) if slot.sequence is not None]
        if len(places) != 1:
            return None
        ids = tuple(slot.id for slot in self.slots)
        return ids[: places[0]], ids[places[0] + 1 :]


def template_of(tokenizer: Tokenizer, options: Settings, pair: bool) -> Template:
    """Return the template for one text or a pair, adding any `bos` or `eos` that it lacks."""
    layout = layout_of(tokenizer.post_processor, pair, options.add_special_tokens)
    slots: list[Slot] = []
    for group in layout.groups:
        follows = sum(slot.sequence is not None for slot in slots) if group.part else None
        slots += (_slot(item, follows) for item in group.items)
    before, after = (
        _lacking(tokenizer, options.bos, slots),
        _lacking(tokenizer, options.eos, slots[::-1]),
    )
    reserved = layout.reserved + len(before) + len(after)
    return Template((*before, *slots, *after), reserved, -1 if pair or layout.sets_types else 0)


def warn_of_missing_tokens(template: Template, options: Settings, defaults: Defaults) -> None:
    """Warn if the config asks for a BOS or EOS that the tokenizer's template does not add.

    `transformers` follows the template too, though its older versions followed the config.
    """
    for role in defaults.added_roles if options.add_special_tokens and template.slots else ():
        if template.slots[0 if role == "bos" else -1].sequence is not None and defaults.token(role):
            warn(
                f"the tokenizer's config has add_{role}_token, but its tokenizer.json adds no such "
                f"token and is followed. Pass {role}='auto' (--{role} auto) to add it"
            )


def _slot(item: Item, follows: int | None) -> Slot:
    """Convert an item of a post-processor's layout to a slot.

    `follows` is the number of the template's sequence whose overflow windows change its type id, if
    any.
    """
    types = item.type_id, item.overflow_type_id, follows
    if isinstance(item, Special):
        return Slot(None, *types, id=item.id, token=item.token, special_mask=int(not item.wrapped))
    return Slot(item.sequence, *types, trims=item.trims)


def _lacking(tokenizer: Tokenizer, id: int | None, slots: list[Slot]) -> list[Slot]:
    """Return a list of one slot for the special token `id`, or [] if none is needed.

    None is needed if `id` is None, or is among the special tokens that `slots` begins with.
    """
    specials = takewhile(lambda slot: slot.sequence is None, slots)
    if id is None or any(slot.id == id for slot in specials):
        return []
    type_id = slots[0].type_id if slots else 0
    token = tokenizer.id_to_token(id) or ""
    return [Slot(None, type_id, type_id, id=id, token=token, special_mask=1)]
