"""The columns of an encoding, as plain lists."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

Span = tuple[int, int]


@dataclass(slots=True)
class Table:
    """One entry per token in each column. Tables share lists, so none changes once it is made."""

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
        return Table([], [], [], [], [], [], [])

    @staticmethod
    def blank(ids: list[int], type_id: int) -> Table:
        """Tokens of a text, of which only the ids are known."""
        n = len(ids)
        return Table(ids, [type_id] * n, [""] * n, [None] * n, [(0, 0)] * n, [0] * n, [1] * n)

    @staticmethod
    def inserted(id: int, token: str, type_id: int, count: int = 1, attention: int = 1) -> Table:
        """Copies of a token that comes from no text."""
        return Table(
            [id] * count,
            [type_id] * count,
            [token] * count,
            [None] * count,
            [(0, 0)] * count,
            [1] * count,
            [attention] * count,
        )

    def window(self, start: int, stop: int) -> Table:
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
    """Join tables end to end. Each overflow window of one is joined with each of the others."""
    whole = Table.empty()
    for table in tables:
        if whole.overflowing or table.overflowing:
            pairs = [(a, b) for a in whole.overflowing for b in (table, *table.overflowing)]
            pairs += [(whole, b) for b in table.overflowing]
            whole.overflowing = [concatenate(pair, growing_offsets) for pair in pairs]

        length = len(whole.ids)
        for sequence, (start, stop) in table.ranges.items():
            whole.ranges[sequence] = (length + start, length + stop)
        if growing_offsets and length:
            shift = whole.offsets[-1][1]
            whole.offsets += [(start + shift, end + shift) for start, end in table.offsets]
        else:
            whole.offsets += table.offsets
        whole.ids += table.ids
        whole.type_ids += table.type_ids
        whole.tokens += table.tokens
        whole.words += table.words
        whole.special_tokens_mask += table.special_tokens_mask
        whole.attention_mask += table.attention_mask
    return whole
