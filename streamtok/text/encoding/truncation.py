"""Truncates sequences, and puts what is cut off into overflow windows."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...errors import InputError
from ..stage import Json
from ..stage.fields import field
from .choices import DIRECTIONS, choice_from_json, choice_to_json, choose
from .table import Span, Table

STRATEGIES = ("longest_first", "only_first", "only_second")


@dataclass(frozen=True)
class Truncation:
    """A tokenizer's truncation settings.

    `direction` is the side that is cut off. Windows overlap by `stride` tokens.
    """

    max_length: int
    stride: int = 0
    strategy: str = "longest_first"
    direction: str = "right"

    def __post_init__(self) -> None:
        """Raise `InputError` for an unknown `strategy` or `direction`."""
        choose(self.strategy, STRATEGIES, "strategy")
        choose(self.direction, DIRECTIONS, "direction")

    @staticmethod
    def from_json(fields: Json) -> Truncation:
        """Return the settings of a JSON "truncation" object, or raise `TokenizerError`."""
        return Truncation(
            field(fields, "max_length", int),
            field(fields, "stride", int),
            choice_from_json(field(fields, "strategy", str), STRATEGIES, "strategy"),
            choice_from_json(fields.get("direction", "Right"), DIRECTIONS, "direction"),
        )

    def to_json(self) -> Json:
        """Return the settings as tokenizer.json's "truncation" object."""
        return {
            "direction": choice_to_json(self.direction),
            "max_length": self.max_length,
            "strategy": choice_to_json(self.strategy),
            "stride": self.stride,
        }

    def kept(self, lengths: list[int], reserved: int) -> list[int]:
        """Return how many tokens truncation keeps of one sequence, or of each of a pair.

        `reserved` places go to special tokens. If they alone exceed `max_length`, nothing is cut,
        as in `tokenizers`. Raises `InputError` if the sequences cannot be cut as asked.
        """
        budget = self.max_length - reserved
        excess = sum(lengths) - budget
        if budget < 0 or excess <= 0:
            return lengths
        if budget == 0:
            return [0] * len(lengths)

        if self.strategy != "longest_first":
            kept = self._cut_one(lengths, excess)
        elif len(lengths) == 1:
            kept = [budget]
        else:
            shorter = min(*lengths, budget // 2)
            kept = [shorter, budget - shorter]
            if lengths[0] > lengths[1]:
                kept.reverse()
        for length, count in zip(lengths, kept, strict=True):
            if 0 < count < length and self.stride >= count:
                raise InputError(
                    f"stride {self.stride} must be less than the {count} tokens that stay of a "
                    "sequence; lower stride or raise max_length"
                )
        return kept

    def _cut_one(self, lengths: list[int], excess: int) -> list[int]:
        """Return `lengths` with `excess` tokens cut from the sequence that `strategy` names.

        Raises `InputError` if that sequence is missing, or would keep no token.
        """
        side = 0 if self.strategy == "only_first" else 1
        if side >= len(lengths):
            raise InputError("truncation by only_second needs a pair; use longest_first")
        if lengths[side] <= excess:
            raise InputError(
                f"truncation by {self.strategy} must cut {excess} tokens from a sequence of "
                f"{lengths[side]}; raise max_length or use longest_first"
            )
        return [length - excess * (index == side) for index, length in enumerate(lengths)]

    def first_window(self, length: int, kept: int) -> Span:
        """Return the (start, stop) of the `kept` tokens that stay of a sequence of `length`."""
        return (0, kept) if self.direction == "right" else (length - kept, length)

    def windows(self, length: int, kept: int) -> list[Span]:
        """Return the spans of the `kept` tokens out of `length`, then of each overflow window."""
        if kept >= length:
            return [(0, length)]
        if kept == 0:
            return [(0, 0), (0, length)]
        starts = range(0, length - self.stride, kept - self.stride)
        spans = [(start, min(start + kept, length)) for start in starts]
        if self.direction == "right":
            return spans
        return [(length - stop, length - start) for start, stop in spans]

    def apply(self, tables: list[Table], reserved: int) -> list[Table]:
        """Return the truncated tables of one input, leaving room for `reserved` special tokens."""
        kept = self.kept([len(table.ids) for table in tables], reserved)
        return [self._cut(table, count) for table, count in zip(tables, kept, strict=True)]

    def _cut(self, table: Table, kept: int) -> Table:
        """Return the table cut to at most `kept` tokens, with the rest in its overflow windows."""
        if kept >= len(table.ids):
            return table
        if kept == 0:
            return replace(Table.empty(), overflowing=[table])
        first, *rest = (table.window(*span) for span in self.windows(len(table.ids), kept))
        return replace(first, overflowing=rest)
