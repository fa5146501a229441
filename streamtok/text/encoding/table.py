"""The columns of an encoding, as plain lists."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

# Where a token starts and ends in its text.
Span = tuple[int, int]


@dataclass(slots=True)
class Table:
    """The columns of one encoding, as lists with one entry per token.

    Only the code that makes a table may change it.
    """

    ids: list[int]
    type_ids: list[int]
    tokens: list[str]
    words: list[int | None]
    offsets: list[Span]
    special_tokens_mask: list[int]
    attention_mask: list[int]
    overflowing: list[Table] = field(default_factory=list)
    # The tokens of each sequence. With no entry, all tokens belong to sequence 0.
    ranges: dict[int, Span] = field(default_factory=dict)

    @staticmethod
    def empty() -> Table:
        """Return a new table with no tokens."""
        return Table([], [], [], [], [], [], [])

    @staticmethod
    def blank(ids: list[int], type_id: int) -> Table:
        """Return a table of these ids, with placeholders for token strings, words and offsets."""
        n = len(ids)
        return Table(ids, [type_id] * n, [""] * n, [None] * n, [(0, 0)] * n, [0] * n, [1] * n)

    def add_inserted(
        self, id: int, token: str, type_id: int, count: int = 1, attention: int = 1
    ) -> None:
        """Append `count` copies of a special or padding token, which comes from no text."""
        self.ids += [id] * count
        self.type_ids += [type_id] * count
        self.tokens += [token] * count
        self.words += [None] * count
        self.offsets += [(0, 0)] * count
        self.special_tokens_mask += [1] * count
        self.attention_mask += [attention] * count

    def add(self, other: Table, keep_ranges: bool = True) -> None:
        """Append the tokens of another table, but not its overflow windows.

        With `keep_ranges`, its sequences' ranges are taken over, moved to their new place.
        """
        if keep_ranges:
            for sequence, (start, stop) in other.ranges.items():
                self.ranges[sequence] = (len(self.ids) + start, len(self.ids) + stop)
        self.ids += other.ids
        self.type_ids += other.type_ids
        self.tokens += other.tokens
        self.words += other.words
        self.offsets += other.offsets
        self.special_tokens_mask += other.special_tokens_mask
        self.attention_mask += other.attention_mask

    def window(self, start: int, stop: int) -> Table:
        """Return a new table of the tokens from `start` to `stop`, without ranges or overflow."""
        cut = slice(start, stop)
        return Table(
            self.ids[cut],
            self.type_ids[cut],
            self.tokens[cut],
            self.words[cut],
            self.offsets[cut],
            self.special_tokens_mask[cut],
            self.attention_mask[cut],
        )


def concatenate(tables: Iterable[Table], growing_offsets: bool = False) -> Table:
    """Join tables end to end. Each overflow window of one is joined with each of the others.

    With `growing_offsets`, each table's offsets are moved on by the end of the token before it.
    """
    whole = Table.empty()
    for table in tables:
        if whole.overflowing or table.overflowing:
            pairs = [(a, b) for a in whole.overflowing for b in (table, *table.overflowing)]
            pairs += [(whole, b) for b in table.overflowing]
            whole.overflowing = [concatenate(pair, growing_offsets) for pair in pairs]

        length = len(whole.ids)
        whole.add(table)
        if growing_offsets and length:
            shift = whole.offsets[length - 1][1]
            whole.offsets[length:] = [(start + shift, end + shift) for start, end in table.offsets]
    return whole
