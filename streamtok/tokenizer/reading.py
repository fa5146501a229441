"""Encodes texts and pairs: their ids at once, and the rest only if it is asked for."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from ..encoding.table import Table, concatenate
from ..encoding.truncation import Truncation
from ..engine.interface import Engine, Request, Row, Text
from ..processors.layout import Item, Layout, Part, Special
from ..text.spans import Span
from .compiled import Compiled

if TYPE_CHECKING:
    from ..kernel._native.encode import Encoded

    # One input: a text, or a pair.
    Sides = tuple[Encoded, ...]

_ALL = 2**62
# The first token that truncation keeps of each side, and their count.
_WHOLE = ((0, _ALL), (0, _ALL))


def arrange(sequences: list[Table], truncation: Truncation | None, layout: Layout) -> Table:
    """Truncate and post-process."""
    if truncation is not None:
        sequences = truncation.apply(sequences, layout.reserved)
    return layout.apply(sequences)


def read_table(engine: Engine, text: Text, side: int, split_special_tokens: bool) -> Table:
    """Find every column at once, as the Python stages do."""
    if isinstance(text, str):
        return _table(engine.encode_row(text, split_special_tokens), side)
    rows = (engine.encode_row(word, split_special_tokens) for word in text)
    return concatenate(
        _table(row._replace(words=[number] * len(row.ids)), side) for number, row in enumerate(rows)
    )


def _table(row: Row, side: int) -> Table:
    size = len(row.ids)
    return Table(
        row.ids, [side] * size, row.tokens, [*row.words], row.offsets, [0] * size, [1] * size
    )


class Reading:
    """The `Deferred` part of all encodings that the kernel makes with the same options.

    Each of them keeps its texts and their ids in the kernel, and they are read again for the rest.
    """

    def __init__(
        self,
        compiled: Compiled,
        split_special_tokens: bool,
        truncation: Truncation | None,
        layout: Layout,
        is_pair: bool,
    ) -> None:
        assert compiled.kernel is not None
        self._compiled, self._kernel = compiled, compiled.kernel
        self._truncation, self._layout = truncation, layout
        self._may_refuse = truncation is not None and truncation.may_refuse
        ids = Request(split_special_tokens=split_special_tokens)
        self._with_offsets = ids._replace(offsets="char")
        self._with_words = ids._replace(words=True)
        self._with_all = self._with_offsets._replace(words=True, spellings=True)
        self.request = ids if compiled.can_read_twice else self._with_all

        # The parts of the layout, and the special tokens before, between and after them.
        self._parts: list[Part] = []
        gaps: list[list[Special]] = [[]]
        for item in layout.items:
            if isinstance(item, Part):
                self._parts.append(item)
                gaps.append([])
            else:
                gaps[-1].append(item)
        self._inserted = sum(map(len, gaps))
        self._gaps: dict[str, list[tuple[Any, ...]]] = {
            "ids": [tuple(special.id for special in gap) for gap in gaps],
            "words": [(None,) * len(gap) for gap in gaps],
            "offsets": [((0, 0),) * len(gap) for gap in gaps],
        }
        self._masks = {
            "type_ids": list(map(self._type_id, layout.items)),
            "special_tokens_mask": [
                int(isinstance(item, Special) and not item.wrapped) for item in layout.items
            ],
        }
        # The usual input is one text that keeps its start: this is how many of its tokens stay.
        self._most: int | None = None
        if [part.sequence for part in self._parts] == [0] and not is_pair:
            if truncation is None or truncation.max_length < layout.reserved:
                self._most = _ALL
            elif truncation.direction == "right":
                self._most = min(truncation.max_length - layout.reserved, _ALL)

    def _type_id(self, item: Item) -> int:
        return item.type_id

    def read(self, texts: tuple[Text, ...]) -> Sides:
        """Read one input. Its offsets are found too, if those of the last were asked for."""
        request, compiled = self.request, self._compiled
        if compiled.expects_offsets and not request.offsets:
            compiled.expects_offsets, request = False, self._with_offsets
        read = self._kernel.encode_text
        first = read(texts[0], request)
        sides = (first,) if len(texts) == 1 else (first, read(texts[1], request))
        if self._may_refuse:
            self._windows(sides)
        return sides

    def check(self, rows: Iterable[Sides]) -> None:
        """Raise `InputError` if an input cannot be truncated as asked."""
        if self._may_refuse:
            for sides in rows:
                self._windows(sides)

    def length(self, sides: Sides) -> int:
        if (most := self._most) is not None:
            length = len(sides[0])
            return (length if length < most else most) + self._inserted
        kept = self._kept(sides)
        return sum([kept[part.sequence] for part in self._parts], self._inserted)

    def ids(self, sides: Sides) -> list[int]:
        if self._most is not None:
            before, after = self._gaps["ids"]
            return sides[0].ids(0, self._most, before, after)
        return self._joined(sides, "ids")

    def column(self, sides: Sides, name: str) -> list[Any]:
        if name == "attention_mask":
            return [1] * self.length(sides)
        if name == "offsets":
            return self._offsets(sides)
        if name == "words":
            read, request = self._kernel.encode_text, self._with_words
            sides = tuple([each if each.has_words else read(each.text, request) for each in sides])
            return self._joined(sides, "words")
        values = self._masks[name]
        if not any(values):
            return [0] * self.length(sides)
        column = []
        for value, count in zip(values, self._counts(sides), strict=True):
            column += [value] * count
        return column

    def ranges(self, sides: Sides) -> dict[int, Span]:
        edges = [0, *accumulate(self._counts(sides))]
        ranges, first = {}, 0
        for group in self._layout.groups:
            for sequence, (start, stop) in group.ranges.items():
                ranges[sequence] = (edges[first + start], edges[first + stop])
            first += len(group.items)
        return ranges

    def table(self, sides: Sides) -> Table:
        return arrange(self._tables(sides), self._truncation, self._layout)

    def _tables(self, sides: Sides) -> list[Table]:
        kernel = self._kernel
        if self.request != self._with_all:
            sides = tuple(kernel.encode_text(each.text, self._with_all) for each in sides)
        return [_table(kernel.row_of(each), side) for side, each in enumerate(sides)]

    def _offsets(self, sides: Sides) -> list[Span]:
        self._compiled.expects_offsets = True
        read, request = self._kernel.encode_text, self._with_offsets
        if not (sides[0].has_offsets and sides[-1].has_offsets):
            sides = tuple([read(each.text, request) for each in sides])
        if not (self._parts and self._parts[0].trims):
            return self._joined(sides, "offsets")
        blanks, gaps = self._compiled.blanks.of_ids, self._gaps["offsets"]
        windows = self._windows(sides)
        offsets = list(gaps[0])
        for part, gap in zip(self._parts, gaps[1:], strict=True):
            side = part.sequence
            spans = sides[side].trimmed_offsets(*windows[side], (), gap, blanks, part.trims)
            if spans is None:
                return self.table(sides).offsets
            offsets += spans
        return offsets

    def _joined(self, sides: Sides, name: str) -> list[Any]:
        gaps = self._gaps[name]
        column: list[Any] | None = None
        if self._most is not None:
            whole: list[Any] = getattr(sides[0], name)(0, self._most, gaps[0], gaps[1])
            return whole
        windows = self._windows(sides)
        for place, part in enumerate(self._parts, 1):
            values, window = getattr(sides[part.sequence], name), windows[part.sequence]
            if column is None:
                column = values(*window, gaps[0], gaps[1])
            else:
                column += values(*window, (), gaps[place])
        return list(gaps[0]) if column is None else column

    def _counts(self, sides: Sides) -> list[int]:
        """How many tokens each item of the layout gives."""
        kept = self._kept(sides)
        return [kept[item.sequence] if type(item) is Part else 1 for item in self._layout.items]

    def _kept(self, sides: Sides) -> list[int]:
        lengths = [*map(len, sides)]
        cut = self._truncation
        return lengths if cut is None else cut.kept(lengths, self._layout.reserved)

    def _windows(self, sides: Sides) -> tuple[Span, ...]:
        cut = self._truncation
        if cut is None or sum(map(len, sides)) + self._layout.reserved <= cut.max_length:
            return _WHOLE
        counts = zip(sides, self._kept(sides), strict=True)
        return tuple([(cut.first_window(len(each), kept)[0], kept) for each, kept in counts])


class BlankReading(Reading):
    """For `encode_batch_fast`, which leaves all but ids blank, and starts both sides as type 0."""

    def __init__(self, compiled: Compiled, split_special_tokens: bool, *rest: Any) -> None:
        super().__init__(compiled, split_special_tokens, *rest)
        self.request = Request(split_special_tokens=split_special_tokens)

    def _type_id(self, item: Item) -> int:
        return item.type_id if self._layout.sets_types else 0

    def column(self, sides: Sides, name: str) -> list[Any]:
        if name in ("words", "offsets"):
            return [None if name == "words" else (0, 0)] * self.length(sides)
        return super().column(sides, name)

    def _tables(self, sides: Sides) -> list[Table]:
        return [Table.blank(each.ids(0, _ALL, (), ()), 0) for each in sides]
