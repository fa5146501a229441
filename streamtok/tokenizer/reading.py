"""Encodes texts and pairs: their ids at once, and the rest only if it is asked for."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from ..engine.interface import Engine, Request, Row, Text
from ..processors.layout import Item, ProcessorLayout, SequenceSlot, Special
from ..text.encoding import Encoding
from ..text.encoding.padding import Fill
from ..text.encoding.table import Table, concatenate
from ..text.encoding.truncation import Truncation
from ..text.spans import Span
from .compiled import Compiled

if TYPE_CHECKING:
    from ..kernel._native.encode import Encoded

    # One input: a text, or a pair.
    Sides = tuple[Encoded, ...]

_new = object.__new__


def arrange(
    sequences: list[Table], truncation: Truncation | None, layout: ProcessorLayout
) -> Table:
    """Truncate the sequences, and lay them out with the post-processor's special tokens."""
    if truncation is not None:
        sequences = truncation.apply(sequences, layout.reserved)
    return layout.apply(sequences)


def read_table(engine: Engine, text: Text, side: int, split_special_tokens: bool) -> Table:
    """Encode a text, or a tuple of words, into a table of every column.

    `side` is 0 for an input's first text and 1 for its second, and becomes the type id.
    """
    if isinstance(text, str):
        return _table(engine.encode_row(text, split_special_tokens), side)
    rows = (engine.encode_row(word, split_special_tokens) for word in text)
    return concatenate(
        _table(row._replace(words=[number] * len(row.ids)), side) for number, row in enumerate(rows)
    )


def _table(row: Row, side: int) -> Table:
    """Return an engine's row as the table of side 0 or 1 of an input."""
    size = len(row.ids)
    return Table(
        row.ids, [side] * size, row.tokens, [*row.words], row.offsets, [0] * size, [1] * size
    )


class Reading:
    """Encodes inputs on the kernel with one set of options, and makes their columns on demand.

    It is the `Deferred` source of those encodings.

    Each of them keeps its texts and their ids in the kernel, and they are read again for the rest.
    """

    def __init__(
        self,
        compiled: Compiled,
        split_special_tokens: bool,
        truncation: Truncation | None,
        layout: ProcessorLayout,
    ) -> None:
        """Prepare the kernel's encoders, and the value of each layout item in each column."""
        from ..kernel._native.encode import Lister

        assert compiled.kernel is not None
        self._compiled, self._kernel = compiled, compiled.kernel
        self._truncation, self._layout = truncation, layout
        self._room = None if truncation is None else truncation.max_length - layout.reserved
        self._with_ids = Request(split_special_tokens=split_special_tokens)
        self._with_offsets = self._with_ids._replace(offsets="char")
        self._with_words = self._with_ids._replace(words=True)
        self._with_all = self._with_offsets._replace(words=True, spellings=True)
        self.request = self._first_request()
        # Whether more than ids was read since the last encoding, and so is likely to be wanted of
        # the next. Only speed depends on it, so threads may race.
        self.expects_more = False
        self._encode = self._kernel.text_encoder(self.request)
        with_offsets = self.request if self.request.offsets else self._with_offsets
        self._encode_with_offsets = self._kernel.text_encoder(with_offsets)

        items = layout.items
        parts = [
            (item.sequence, item.trims) if type(item) is SequenceSlot else (None, ())
            for item in items
        ]
        self._is_trimmed = any(trims for _, trims in parts)
        self._lister = Lister(parts)
        self.length: Callable[[Sides], int] = self._lister.length
        # Each item's value in each column.
        self._values: dict[str, tuple[Any, ...]] = {
            "ids": tuple(item.id if isinstance(item, Special) else None for item in items),
            "words": (None,) * len(items),
            "offsets": ((0, 0),) * len(items),
            "type_ids": tuple(map(self._type_id, items)),
            "attention_mask": (1,) * len(items),
            "special_tokens_mask": tuple(
                int(isinstance(item, Special) and not item.wrapped) for item in items
            ),
        }
        self.ids: Callable[[Sides, Fill | None], list[int]]
        self.ids = partial(self._lister.ids, self._values["ids"])

    def _first_request(self) -> Request:
        """Return the `Request` for the first encoding: ids alone, or all if tokens are random."""
        return self._with_ids if self._compiled.can_read_twice else self._with_all

    def _type_id(self, item: Item) -> int:
        """Return the type id of the tokens of one item of the layout."""
        return item.type_id

    def encode(self, text: Text, pair: Text | None = None) -> Encoding:
        """Encode a text or pair, truncated but not padded, into an encoding with lazy columns.

        Its offsets are found at once, if those of the last encoding were asked for.
        """
        self.expects_more, encode = False, self._encode
        if self._compiled.expects_offsets:
            self._compiled.expects_offsets, encode = False, self._encode_with_offsets
        sides: Sides = (encode(text),) if pair is None else (encode(text), encode(pair))
        if self._room is not None and (pair is not None or len(sides[0]) > self._room):
            [sides] = self.truncated([sides])
        # This is `Encoding._deferred`, whose call would take a tenth of the time of a short text.
        encoding = _new(Encoding)
        encoding._source = self
        encoding._row = sides
        return encoding

    def short_reading(self) -> ShortReading | None:
        """Return this reading's form for short single texts, or None if it can have none."""
        ids = self._values["ids"]
        if ids.count(None) != 1 or not self._compiled.can_read_twice or (self._room or 0) < 0:
            return None
        place = ids.index(None)
        request = self.request._replace(prefix=ids[:place], suffix=ids[place + 1 :])
        most = sys.maxsize if self._room is None else min(self._room, sys.maxsize)
        return ShortReading(self, self._kernel.short_encoder(request, most), self._encode)

    def truncated(self, rows: list[Sides]) -> list[Sides]:
        """Truncate the rows in place and return them. Raises `InputError` if one cannot be cut."""
        cut, reserved, room = self._truncation, self._layout.reserved, self._room
        if cut is None or room is None:
            return rows
        for number, sides in enumerate(rows):
            first = sides[0]
            lengths = [len(first)] if len(sides) == 1 else [len(first), len(sides[1])]
            if sum(lengths) > room:
                kept = cut.kept(lengths, reserved)
                row: Sides = (first.window(*cut.first_window(lengths[0], kept[0])),)
                if len(sides) == 2:
                    row += (sides[1].window(*cut.first_window(lengths[1], kept[1])),)
                rows[number] = row
        return rows

    def _read_again(self, sides: Sides, request: Request) -> Sides:
        """Encode an input's texts again for more columns, and truncate them as before."""
        encode = self._kernel.text_encoder(request)
        return self.truncated([tuple([encode(each.text) for each in sides])])[0]

    def mask(self, sides: Sides, name: str, fill: Fill | None = None) -> list[int]:
        """Return a column that has one value for all the tokens of a text, such as type ids.

        `name` is the column's name, and `fill` is any padding to add.
        """
        self.expects_more = True
        return self._lister.mask(self._values[name], sides, fill)

    def words(self, sides: Sides, fill: Fill | None = None) -> list[int | None]:
        """Return each token's word id, or None for a special one, encoding again if needed."""
        self.expects_more = True
        if not (sides[0].has_words and sides[-1].has_words):
            sides = self._read_again(sides, self._with_words)
        return self._lister.words(self._values["words"], sides, fill)

    def offsets(self, sides: Sides, fill: Fill | None = None) -> list[Span] | None:
        """Return the offsets, or None if trimming them needs the tokens' spellings."""
        self.expects_more = self._compiled.expects_offsets = True
        if not (sides[0].has_offsets and sides[-1].has_offsets):
            sides = self._read_again(sides, self._with_offsets)
        blanks = self._compiled.blanks.of_ids if self._is_trimmed else None
        return self._lister.offsets(self._values["offsets"], sides, fill, blanks)

    def ranges(self, sides: Sides) -> dict[int, Span]:
        """Return the range of tokens that each sequence covers."""
        kept, cut = [*map(len, sides)], self._truncation
        if cut is not None:
            kept = cut.kept(kept, self._layout.reserved)
        counts = (
            kept[item.sequence] if type(item) is SequenceSlot else 1 for item in self._layout.items
        )
        edges = [0, *accumulate(counts)]
        ranges, first = {}, 0
        for group in self._layout.groups:
            for sequence, (start, stop) in group.ranges.items():
                ranges[sequence] = (edges[first + start], edges[first + stop])
            first += len(group.items)
        return ranges

    def table(self, sides: Sides) -> Table:
        """Return every column of an input as a table, truncated and with its special tokens."""
        tables = [self._table(each, side) for side, each in enumerate(sides)]
        return arrange(tables, self._truncation, self._layout)

    def _table(self, encoded: Encoded, side: int) -> Table:
        """Return every column of one text's tokens, encoding it again unless all were computed."""
        if self.request != self._with_all:
            encoded = self._kernel.encode_text(encoded.text, self._with_all)
        return _table(self._kernel.row_of(encoded), side)


class ShortReading:
    """Makes the other columns of encodings of short texts, which hold their ids as a list.

    Their row is the text itself. Keeping its tokens in the kernel would cost as much as finding
    them, so it is read again for any other column.
    """

    def __init__(
        self,
        reading: Reading,
        find_ids: Callable[[str], list[int] | None],
        encode: Callable[[Text], Encoded],
    ) -> None:
        self.reading, self._encode = reading, encode
        self.find_ids = find_ids
        self._last: Sides | None = None

    def _sides(self, text: str) -> Sides:
        """Return the text's tokens in the kernel, encoding it unless it was the last one."""
        sides = self._last
        if sides is None or sides[0].text is not text:
            sides = self._last = (self._encode(text),)
        return sides

    def length(self, text: str) -> int:
        """Return the number of a text's tokens, special ones included."""
        return self.reading.length(self._sides(text))

    def ids(self, text: str, fill: Fill | None) -> list[int]:
        """Return a text's ids, special ones included, with any padding that `fill` gives."""
        return self.reading.ids(self._sides(text), fill)

    def mask(self, text: str, name: str, fill: Fill | None) -> list[int]:
        """Return the column `name`, such as "type_ids", for a text, as `Reading.mask` does."""
        return self.reading.mask(self._sides(text), name, fill)

    def words(self, text: str, fill: Fill | None) -> list[int | None]:
        """Return the word id of each of a text's tokens, or None for a special one."""
        return self.reading.words(self._sides(text), fill)

    def offsets(self, text: str, fill: Fill | None) -> list[Span] | None:
        """Return a text's offsets, or None if trimming them needs the tokens' spellings."""
        return self.reading.offsets(self._sides(text), fill)

    def ranges(self, text: str) -> dict[int, Span]:
        """Return the range of tokens that the text covers, by its sequence id."""
        return self.reading.ranges(self._sides(text))

    def table(self, text: str) -> Table:
        """Return every column of a text's tokens as a table, with its special tokens."""
        return self.reading.table(self._sides(text))


class BlankReading(Reading):
    """The `Reading` of `encode_batch_fast`: all but ids is blank, and type ids start as 0."""

    def _first_request(self) -> Request:
        """Return the request for ids alone, since no text is read again."""
        return self._with_ids

    def _type_id(self, item: Item) -> int:
        """Return an item's type id if the post-processor sets types, or else 0."""
        return item.type_id if self._layout.sets_types else 0

    def words(self, sides: Sides, fill: Fill | None = None) -> list[Any]:
        """Return None for each token."""
        return self.mask(sides, "words", fill)

    def offsets(self, sides: Sides, fill: Fill | None = None) -> list[Any]:
        """Return (0, 0) for each token."""
        return self.mask(sides, "offsets", fill)

    def _table(self, encoded: Encoded, side: int) -> Table:
        """Return a table of one text's ids, with the other columns blank."""
        return Table.blank(self._kernel.ids_of(encoded), 0)
