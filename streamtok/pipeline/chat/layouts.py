"""Reuses what a template gives for one conversation for all others of the same shape.

A shape is a conversation without its words. It is rendered once, with stand-ins for the words,
while `watching` notes for which words the template would do the same. Rows of such words are then
only filled in, which is many times quicker than Jinja. All others are rendered.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

from ...errors import InputError
from .rows import ChatRow
from .sandbox import to_json
from .shapes import Sample, Words, has_calls
from .stand_ins import Gap, find_gaps
from .watching import watching

_MOST_CHARACTERS = 1 << 22  # of all layouts of one cache
_SHAPE_CHARACTERS = 64  # what a message of a cached shape counts as
# Chats with calls or tools may each have a shape of their own, or a template that looks into their
# objects. Layouts are given up for them once more time is lost than saved, beyond a first credit.
# The unit is the time that finding a shape takes.
_CREDIT, _SAVED_BY_A_LAYOUT, _COST_OF_A_LAYOUT = 2000, 6, 30
_ROLE, _CONTENT = itemgetter("role"), itemgetter("content")


class RowLayout(NamedTuple):
    """One rendered row, with gaps where the messages' words go."""

    pieces: list[str]  # the odd ones are the gaps
    order: list[int] | None  # which words go into each gap, unless all do in their order
    # For each border of a learned span: how many gaps, and how many other characters, precede it.
    borders: list[tuple[int, int]]


class ShapeLayout(NamedTuple):
    """The rows of a shape, for any words that have none of the `barred` strings."""

    rows: list[RowLayout]
    barred: list[tuple[str, list[str]]]  # by their first character, which is quick to rule out
    in_json: list[Gap]  # the words that are written as JSON, which are numbered after the others

    def fill(self, words: list[str], objects: dict[int, Any]) -> list[ChatRow] | None:
        """Return the rows of a conversation with these words, or None if it must be rendered.

        `objects` has the conversation's JSON objects, by their numbers among the words.
        """
        if self.in_json:
            try:
                words = words + [_json_text(gap, words, objects) for gap in self.in_json]
            except (TypeError, ValueError, InputError):  # rendering names the fault
                return None
        every = "".join(words)
        for first, strings in self.barred:
            if first in every and any(string in every for string in strings):
                return None
        rows = []
        for pieces, order, borders in self.rows:
            pieces = pieces.copy()
            pieces[1::2] = used = words if order is None else [words[at] for at in order]
            sums = [0, *accumulate(map(len, used))]
            rows.append(ChatRow("".join(pieces), [sums[gaps] + rest for gaps, rest in borders]))
        return rows


class Layouts:
    """Caches the rendering of each shape of conversation, to be filled in with other words.

    `render` makes a conversation's rows from its messages, its tools and a key, and `cut`
    separates a text's words from its tags. Words that hold a `barred` string are always rendered.
    """

    def __init__(
        self,
        render: Callable[[list[Any], list[Any], Any], list[ChatRow]],
        cut: Callable[[str], list[str]],
        barred: Iterable[str],
    ) -> None:
        """Start with an empty cache, and with `_CREDIT` to spend on chats with calls or tools."""
        self._render, self._cut, self._barred = render, cut, set(barred)
        self._layouts: dict[Hashable, ShapeLayout | None] = {}
        self._seen_once: set[int] = set()  # the hashes of shapes
        self._characters = 0
        self._credit = _CREDIT

    def rows(self, messages: list[Any], tools: list[Any], key: Hashable) -> list[ChatRow]:
        """Return `render(messages, tools, key)`, from a layout if one serves."""
        try:
            # Most messages have only a role and words, and then the roles are the shape.
            texts = [*map(_CONTENT, messages)]
            if (
                not tools
                and sum(map(len, messages)) == 2 * len(texts)
                and [*map(str.strip, texts)] == texts
                and all(texts)
                and (layout := self._layouts.get((key, (), *map(_ROLE, messages))))
                and (rows := layout.fill(texts, {}))
            ):
                return rows
        except (KeyError, TypeError):
            pass
        words = Words(self._cut)
        is_given_up = self._credit < 0 and (tools or any(map(has_calls, messages)))
        if not is_given_up and (shape := words.take(messages, tools)):
            has_objects = bool(words.objects)
            layout = self._layouts.get((key, *shape)) or self._add(key, shape, has_objects)
            rows = layout and layout.fill(words.texts, words.objects)
            if has_objects:
                self._credit += _SAVED_BY_A_LAYOUT if rows else -1
            if rows:
                return rows
        return self._render(messages, tools, key)

    def _add(self, key: Hashable, shape: tuple[Any, ...], has_objects: bool) -> ShapeLayout | None:
        """Build, cache and return the layout of a shape under `key`, or return None.

        It is None if the shape has been tried before or can have no layout. Shapes with calls or
        tools (`has_objects`) are many, so such a one is laid out only when it comes a second time.
        """
        entry = (key, *shape)
        if entry in self._layouts:
            return None
        if self._characters > _MOST_CHARACTERS:
            self._layouts, self._seen_once, self._characters = {}, set(), 0
        self._characters += _SHAPE_CHARACTERS * len(shape)
        if has_objects and (digest := hash(entry)) not in self._seen_once:
            self._seen_once.add(digest)
            return None
        layout = self._layouts[entry] = self._layout(Sample(shape), key)
        self._credit -= _COST_OF_A_LAYOUT * has_objects
        return layout

    def _layout(self, sample: Sample, key: Hashable) -> ShapeLayout | None:
        """Render a shape's stand-ins and return its layout, or None if the words may matter."""
        try:
            with watching() as watch:
                rows = self._render(sample.messages, sample.tools, key)
        except InputError:
            return None
        self._characters += sum(len(row.text) for row in rows)
        numbers = {Gap(number): number for number in range(sample.count)}
        layouts = [layout for row in rows if (layout := _row_layout(row, sample, numbers))]
        if watch.is_unsure or len(layouts) < len(rows):
            return None
        everything = [*range(len(numbers))]
        layouts = [row._replace(order=None) if row.order == everything else row for row in layouts]
        barred: dict[str, list[str]] = {}
        for string in sorted(self._barred | watch.looked_for):
            barred.setdefault(string[0], []).append(string)
        return ShapeLayout(layouts, list(barred.items()), [*numbers][sample.count :])


def _row_layout(row: ChatRow, sample: Sample, numbers: dict[Gap, int]) -> RowLayout | None:
    """Convert a row rendered from a sample to a layout, or None if it cannot be reused.

    `numbers` has the number of the words that go into each gap, and gets those that are new.
    """
    if row.forged or row.seams or (found := find_gaps(row.text)) is None:
        return None
    if not {*range(len(sample.tools))} <= {gap.number for _, _, gap in found}:
        return None  # a tool is left out
    starts, ends = [start for start, _, _ in found], [end for _, end, _ in found]
    around = map(slice, [0, *ends], [*starts, len(row.text)])
    pieces = [piece for span in around for piece in ("", row.text[span])][1:]
    widths = [0, *accumulate(end - start for start, end, _ in found)]
    borders = []
    for border in row.borders:
        gaps = bisect_right(ends, border)
        if gaps < len(starts) and starts[gaps] < border:
            return None
        borders.append((gaps, border - widths[gaps]))
    order = [numbers.setdefault(gap, len(numbers)) for _, _, gap in found]
    return RowLayout(pieces, order, borders)


def _json_text(gap: Gap, words: list[str], objects: dict[int, Any]) -> str:
    """Return the text of a gap that a template fills through `tojson`."""
    if gap.form == "escaped":
        return to_json(words[gap.number])[1:-1]
    text = to_json(objects[gap.number], indent=gap.indent)
    return text.replace("\n", f"\n{gap.margin}") if gap.margin else text
