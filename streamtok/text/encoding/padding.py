"""Pads encodings to one length."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...errors import InputError, TokenizerError
from ..stage import Json
from ..stage.fields import checked_id, field, optional_field
from .choices import DIRECTIONS, choice_from_json, choice_to_json, choose
from .table import Table

# How to pad one column: the value, the length to reach, and whether it goes on the left.
Fill = tuple[Any, int, bool]

# Far above any model's context. Without it, a number in a file could ask for all memory.
MAX_LENGTH = 2**24


@dataclass(frozen=True)
class Padding:
    """A tokenizer's padding settings. With no `length`, it pads to the batch's longest encoding."""

    length: int | None = None
    pad_to_multiple_of: int | None = None
    pad_id: int = 0
    pad_token: str = "[PAD]"
    pad_type_id: int = 0
    direction: str = "right"

    def __post_init__(self) -> None:
        """Raise unless `direction` is "left" or "right", and `pad_token` is a str."""
        choose(self.direction, DIRECTIONS, "direction")
        if not isinstance(self.pad_token, str):
            raise TypeError(f"pad_token must be str, not {type(self.pad_token).__name__}")

    @staticmethod
    def from_json(fields: Json) -> Padding:
        """Return the settings of a JSON "padding" object, or raise `TokenizerError`."""
        strategy = fields.get("strategy")
        if isinstance(strategy, dict):
            length = field(strategy, "Fixed", int)
        elif strategy == "BatchLongest":
            length = None
        else:
            raise TokenizerError('"strategy" must be "BatchLongest" or {"Fixed": length}')
        return Padding(
            length,
            optional_field(fields, "pad_to_multiple_of", int),
            checked_id(field(fields, "pad_id", int), '"pad_id"'),
            field(fields, "pad_token", str),
            checked_id(field(fields, "pad_type_id", int), '"pad_type_id"'),
            choice_from_json(field(fields, "direction", str), DIRECTIONS, "direction"),
        )

    def to_json(self) -> Json:
        """Return the settings as tokenizer.json's "padding" object."""
        return {
            "strategy": "BatchLongest" if self.length is None else {"Fixed": self.length},
            "direction": choice_to_json(self.direction),
            "pad_to_multiple_of": self.pad_to_multiple_of,
            "pad_id": self.pad_id,
            "pad_type_id": self.pad_type_id,
            "pad_token": self.pad_token,
        }

    def target(self, longest: int) -> int:
        """Return the length to pad to, in a batch whose longest encoding has this many tokens.

        Raises `InputError` if the settings ask for more than `MAX_LENGTH`.
        """
        asked = max(self.length or 0, self.pad_to_multiple_of or 0)
        if asked > MAX_LENGTH:
            raise InputError(
                f"padding to {asked} tokens is over the limit of {MAX_LENGTH}; "
                "set a smaller length, or turn padding off"
            )
        length = longest if self.length is None else self.length
        return length + -length % (self.pad_to_multiple_of or 1)

    def fills(self, target: int) -> dict[str, Fill]:
        """Return the `Fill` that pads each column of a table to `target` tokens, by column name."""
        left = self.direction == "left"
        return {
            "ids": (self.pad_id, target, left),
            "type_ids": (self.pad_type_id, target, left),
            "words": (None, target, left),
            "offsets": ((0, 0), target, left),
            "special_tokens_mask": (1, target, left),
            "attention_mask": (0, target, left),
        }

    def apply(self, table: Table, target: int) -> Table:
        """Return a copy of a table and its overflow windows, padded to at least `target` tokens."""
        padded = Table.empty()
        if self.direction == "right":
            padded.add(table)
        count = target - len(table.ids)
        padded.add_inserted(self.pad_id, self.pad_token, self.pad_type_id, count, attention=0)
        if self.direction == "left":
            padded.add(table)
        padded.overflowing = [self.apply(window, target) for window in table.overflowing]
        return padded
