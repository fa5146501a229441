"""Encodes one text or pair: its ids at once, and the rest only if it is asked for."""

from __future__ import annotations

from typing import TypeVar

from ..encoding.table import Table, concatenate
from ..encoding.truncation import Truncation
from ..processors.layout import Layout
from ..processors.trimming import Blanks, count_blanks
from ..text.spans import Span
from .compiled import Compiled

T = TypeVar("T")

# A text, or the words of a pre-tokenized one.
Text = str | tuple[str, ...]


def arrange(sequences: list[Table], truncation: Truncation | None, layout: Layout) -> Table:
    """Truncate and post-process."""
    if truncation is not None:
        sequences = truncation.apply(sequences, layout.reserved)
    return layout.apply(sequences)


class Reading:
    """The `Deferred` part of an encoding. It reads the texts again for what it lacks."""

    __slots__ = (
        "_compiled",
        "_layout",
        "_sequences",
        "_spans",
        "_split_special",
        "_texts",
        "_truncation",
    )

    def __init__(
        self,
        texts: tuple[Text, ...],
        compiled: Compiled,
        split_special_tokens: bool,
        truncation: Truncation | None,
        layout: Layout,
    ) -> None:
        self._texts = texts
        self._compiled = compiled
        self._split_special = split_special_tokens
        self._truncation = truncation
        self._layout = layout
        self._spans: list[list[Span]] | None = None

    def ids(self) -> list[int]:
        """Must be called before `offsets` and `outline`."""
        compiled = self._compiled
        if compiled.expects_offsets:
            compiled.expects_offsets = False
            self._sequences, self._spans = self._read_offsets()
        else:
            self._sequences = self._read_ids()
        return self._layout.apply_to_ids(self._kept(self._sequences))

    def offsets(self) -> list[Span]:
        self._compiled.expects_offsets = True
        offsets = self._kept(self._spans or self._read_offsets()[1])
        counts = self._kept(self._blanks()) if self._layout.is_trimmed else []
        return self._layout.apply_to_offsets(offsets, counts)

    def outline(self) -> Table:
        sides = enumerate(self._kept(self._sequences))
        return self._layout.apply([Table.blank(ids, side) for side, ids in sides])

    def table(self) -> Table:
        return arrange(self._tables(), self._truncation, self._layout)

    def _blanks(self) -> list[list[Blanks]]:
        """The ids tell their blanks, unless one of them stands for more than one string."""
        compiled = self._compiled
        if all(map(compiled.blanks.varied.isdisjoint, self._sequences)):
            count = compiled.blanks.__getitem__
            return [list(map(count, ids)) for ids in self._sequences]
        return [list(map(count_blanks, table.tokens)) for table in self._tables()]

    def _read_ids(self) -> list[list[int]]:
        read = self._compiled.engine.encode_ids
        return [
            read(text, self._split_special)
            if isinstance(text, str)
            else [id for word in text for id in read(word, self._split_special)]
            for text in self._texts
        ]

    def _read_offsets(self) -> tuple[list[list[int]], list[list[Span]]]:
        read = self._compiled.engine.encode_offsets
        sequences, spans = [], []
        for text in self._texts:
            if isinstance(text, str):
                ids, offsets = read(text, self._split_special)
            else:
                words = [read(word, self._split_special) for word in text]
                ids = [id for word in words for id in word[0]]
                offsets = [span for word in words for span in word[1]]
            sequences.append(ids)
            spans.append(offsets)
        return sequences, spans

    def _kept(self, sequences: list[list[T]]) -> list[list[T]]:
        truncation = self._truncation
        if truncation is None:
            return sequences
        lengths = list(map(len, sequences))
        if sum(lengths) + self._layout.reserved <= truncation.max_length:
            return sequences
        counts = truncation.kept(lengths, self._layout.reserved)
        return [
            values[slice(*truncation.first_window(len(values), count))]
            for values, count in zip(sequences, counts, strict=True)
        ]

    def _tables(self) -> list[Table]:
        return [
            self._table(text, side)
            if isinstance(text, str)
            else concatenate(self._table(word, side, number) for number, word in enumerate(text))
            for side, text in enumerate(self._texts)
        ]

    def _table(self, text: str, side: int, word: int | None = None) -> Table:
        ids, tokens, offsets, words = self._compiled.engine.encode_row(text, self._split_special)
        size = len(ids)
        numbers: list[int | None] = [*words] if word is None else [word] * size
        return Table(ids, [side] * size, tokens, numbers, offsets, [0] * size, [1] * size)


class BlankReading(Reading):
    """For `encode_batch_fast`, which leaves all but ids blank, and starts both sides as type 0."""

    __slots__ = ()

    def offsets(self) -> list[Span]:
        return self.table().offsets

    def outline(self) -> Table:
        return self.table()

    def _tables(self) -> list[Table]:
        return [Table.blank(ids, 0) for ids in self._sequences]
