"""What a post-processor does, as plain data: the same for every row of a batch.

`ProcessorLayout.apply` runs it on one input, and so defines what the data means.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ..text.encoding.table import Table, concatenate
from ..text.spans import Span
from .trimming import Trim, count_blanks


class SequenceSlot(NamedTuple):
    """The place in a layout where the tokens of input sequence 0 (A) or 1 (B) go."""

    sequence: int
    type_id: int
    # A template's type ids do not reach overflow windows.
    overflow_type_id: int
    trims: tuple[Trim, ...] = ()
    # Put between special tokens by Bert or Roberta, which forget its masks and ranges.
    wrapped: bool = False
    # Roberta overwrites the type ids of overflow windows, even where they would seem to be right.
    resets_overflow: bool = False


class Special(NamedTuple):
    """An inserted token. It has offsets (0, 0), no word, and a special mask of 1 - `wrapped`."""

    id: int
    token: str
    type_id: int
    overflow_type_id: int
    wrapped: bool = False


Item = SequenceSlot | Special


@dataclass(frozen=True)
class ItemGroup:
    """Consecutive items of a layout that a later post-processor sees as one sequence.

    At most one is a `SequenceSlot`. Where that holds an overflow window, all the items take their
    `overflow_type_id`.
    """

    items: tuple[Item, ...]
    # The items that each sequence id covers, as (start, stop).
    ranges: dict[int, Span]
    overflow_ranges: dict[int, Span]

    @cached_property
    def part(self) -> SequenceSlot | None:
        """The item that holds an input sequence, or None if all are special tokens."""
        return next((item for item in self.items if isinstance(item, SequenceSlot)), None)

    def with_type(self, type_id: int) -> ItemGroup:
        """Return a copy in which every item has this type id.

        Their overflow type ids change too only if all are special tokens.
        """
        items = tuple(item._replace(type_id=type_id) for item in self.items)
        if self.part is None:
            items = tuple(item._replace(overflow_type_id=type_id) for item in items)
        return replace(self, items=items)

    def as_sequence(self, sequence: int) -> ItemGroup:
        """Return a copy in which all the items count as this sequence id."""
        return replace(self, ranges={**self.ranges, sequence: (0, len(self.items))})

    def trimmed(self, add_prefix_space: bool) -> ItemGroup:
        """Return a copy that trims blanks from the offsets of its input sequence."""
        items = (
            item._replace(trims=(*item.trims, Trim(add_prefix_space, index == 0)))
            if isinstance(item, SequenceSlot)
            else item
            for index, item in enumerate(self.items)
        )
        return replace(self, items=tuple(items))

    def between(self, before: tuple[Special, ...], after: Special, sequence: int) -> ItemGroup:
        """Return this group wrapped in special tokens. Its present items count as `sequence`."""
        inner = (item._replace(wrapped=True) for item in self.items)
        ranges = {sequence: (len(before), len(before) + len(self.items))}
        return ItemGroup((*before, *inner, after), ranges, ranges)


@dataclass(frozen=True)
class ProcessorLayout:
    """The arrangement of input sequences and special tokens that a post-processor outputs."""

    groups: tuple[ItemGroup, ...]
    # How many places truncation leaves for special tokens.
    reserved: int = 0
    # False with no post-processor, when the sequences keep the type ids that they came with.
    sets_types: bool = True

    @staticmethod
    def plain(is_pair: bool) -> ProcessorLayout:
        """The layout of a tokenizer that has no post-processor."""
        sides = (0, 1) if is_pair else (0,)
        groups = (
            ItemGroup((SequenceSlot(n, n, n),), {n: (0, 1)} if is_pair else {}, {}) for n in sides
        )
        return ProcessorLayout(tuple(groups), sets_types=False)

    @cached_property
    def items(self) -> tuple[Item, ...]:
        """The items of all the groups, in order."""
        return tuple(item for group in self.groups for item in group.items)

    def apply(self, sequences: list[Table]) -> Table:
        """Arrange one input's sequences by this layout, and return the table with its overflow."""
        if not any(sequence.overflowing for sequence in sequences):
            return self._fill(self.groups, sequences)
        tables = []
        for group in self.groups:
            table = self._fill([group], sequences)
            windows = sequences[group.part.sequence].overflowing if group.part else []
            table.overflowing = [self._fill([group], [each, each], True) for each in windows]
            tables.append(table)
        return concatenate(tables)

    def _fill(
        self, groups: Iterable[ItemGroup], sequences: list[Table], is_overflow: bool = False
    ) -> Table:
        """Return the table that these groups make of the sequences, ignoring their overflow.

        `is_overflow` says that the sequences are themselves overflow windows.
        """
        whole = Table.empty()
        for group in groups:
            edges = [len(whole.ids)]
            for item in group.items:
                type_id = item.overflow_type_id if is_overflow else item.type_id
                if isinstance(item, Special):
                    whole.add_inserted(item.id, item.token, type_id)
                else:
                    whole.add(sequences[item.sequence], keep_ranges=not item.wrapped)
                    self._rework(whole, edges[-1], item, type_id, is_overflow)
                if item.wrapped:
                    count = len(whole.ids) - edges[-1]
                    whole.special_tokens_mask[edges[-1] :] = [0] * count
                    whole.attention_mask[edges[-1] :] = [1] * count
                edges.append(len(whole.ids))
            ranges = group.overflow_ranges if is_overflow else group.ranges
            for sequence, (start, stop) in ranges.items():
                whole.ranges[sequence] = (edges[start], edges[stop])
        return whole

    def _rework(
        self, table: Table, start: int, part: SequenceSlot, type_id: int, is_overflow: bool
    ) -> None:
        """Set, in place, the type ids of a table's tokens from `start` on, and trim offsets.

        `part` is the slot that they fill, which says how to trim. They keep their type ids if the
        layout sets none, or if they are an overflow window whose ids are not reset.
        """
        # An overflow window keeps the type ids that it came with, unless they were reset.
        keeps_types = is_overflow and type_id == part.sequence and not part.resets_overflow
        if self.sets_types and not keeps_types:
            table.type_ids[start:] = [type_id] * (len(table.ids) - start)
        for trim in part.trims:
            counts = list(map(count_blanks, table.tokens[start:]))
            table.offsets[start:] = trim.apply(counts, table.offsets[start:])
