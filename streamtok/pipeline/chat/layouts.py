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
from .conversation import REASONING_KEYS
from .rows import ChatRow
from .watching import MOST_STAND_INS, split_at_stand_ins, stand_in, watching

_TEXT_KEYS = frozenset({"content", "value", *REASONING_KEYS})
_SCALARS = (str, int, float, bool, type(None))
_MOST_CHARACTERS = 1 << 22  # of all layouts of one cache
_ROLE, _CONTENT = itemgetter("role"), itemgetter("content")
_UNSEEN: Any = object()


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

    def fill(self, words: list[str]) -> list[ChatRow] | None:
        """Return the rows of a conversation with these words, or None if it must be rendered."""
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

    `render` makes a conversation's rows from its messages and a key, and `cut` separates a text's
    words from its tags. Words that hold a `barred` string are always rendered.
    """

    def __init__(
        self,
        render: Callable[[list[Any], Any], list[ChatRow]],
        cut: Callable[[str], list[str]],
        barred: Iterable[str],
    ) -> None:
        self._render, self._cut, self._barred = render, cut, set(barred)
        self._layouts: dict[Hashable, ShapeLayout | None] = {}
        self._characters = 0

    def rows(self, messages: list[Any], key: Hashable) -> list[ChatRow]:
        """Return `render(messages, key)`, from a layout if one serves."""
        try:
            # Most messages have only a role and words, and then the roles are the shape.
            words = [*map(_CONTENT, messages)]
            if (
                sum(map(len, messages)) == 2 * len(words)
                and [*map(str.strip, words)] == words
                and all(words)
                and (layout := self._layouts.get((key, *map(_ROLE, messages))))
                and (rows := layout.fill(words))
            ):
                return rows
        except (KeyError, TypeError):
            pass
        words = []
        if (shape := self._shape(messages, words)) is not None:
            layout = self._layouts.get((key, *shape), _UNSEEN)
            if layout is _UNSEEN:
                layout = self._layouts[(key, *shape)] = self._layout(shape, key)
            if layout and (rows := layout.fill(words)):
                return rows
        return self._render(messages, key)

    def _shape(self, messages: list[Any], words: list[str]) -> list[Any] | None:
        """Return the messages without their words, as a cache key, and append those to `words`.

        Return None if a message holds a list or a dict.
        """
        shape = []
        for message in messages:
            if type(message) is not dict:
                return None
            fields: list[tuple[str, type, Any]] = []
            for name, value in message.items():
                if type(value) is str and name in _TEXT_KEYS:
                    pieces = self._cut(value)
                    words += pieces[1::2]
                    value = tuple(pieces[::2])
                elif type(value) not in _SCALARS:
                    return None
                fields.append((name, type(value), value))
            role = message.get("role")
            is_bare = len(fields) == 2 and ("content", tuple, ("", "")) in fields
            shape.append(role if is_bare and type(role) is str else tuple(fields))
        return shape if len(words) < MOST_STAND_INS else None

    def _layout(self, shape: list[Any], key: Hashable) -> ShapeLayout | None:
        """Render a shape with stand-ins and return its layout, or None if the words may matter."""
        messages, count = [], 0
        for fields in shape:
            if type(fields) is str:
                fields = ("role", str, fields), ("content", tuple, ("", ""))
            messages.append({name: value for name, _, value in fields})
            for name, kind, around in fields:
                if kind is tuple:
                    filled = (stand_in(count + at) + text for at, text in enumerate(around[1:]))
                    messages[-1][name] = around[0] + "".join(filled)
                    count += len(around) - 1
        self._characters += len(repr(messages))
        try:
            with watching() as watch:
                rows = self._render(messages, key)
        except InputError:
            rows = []
        self._characters += sum(len(row.text) for row in rows)
        if self._characters > _MOST_CHARACTERS:
            self._layouts, self._characters = {}, 0
        layouts = [layout for row in rows if (layout := _row_layout(row, count))]
        if watch.is_unsure or not rows or len(layouts) < len(rows):
            return None
        barred: dict[str, list[str]] = {}
        for string in sorted(self._barred | watch.looked_for):
            barred.setdefault(string[0], []).append(string)
        return ShapeLayout(layouts, list(barred.items()))


def _row_layout(row: ChatRow, count: int) -> RowLayout | None:
    """Convert a row rendered with `count` stand-ins to a layout, or None if it cannot be reused."""
    if row.forged or row.seams or (split := split_at_stand_ins(row.text)) is None:
        return None
    around, order = split
    width = len(stand_in(0))
    ends = list(accumulate(len(text) + width for text in around[:-1]))
    gaps = [bisect_right(ends, border) for border in row.borders]
    pieces = [piece for text in around for piece in ("", text)][1:]
    borders = [(gap, border - gap * width) for gap, border in zip(gaps, row.borders, strict=True)]
    return RowLayout(pieces, None if order == list(range(count)) else order, borders)
