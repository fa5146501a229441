"""Finds the tokens that lie in the overlaps of rows.

An encoder's own offsets may be missing, trimmed, or in another unit. So the few rows that have an
overlap are encoded again with exact ones, and each must then have the ids that it has now.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from ...adapters.arrays import int64_values, one_array
from ...adapters.id_rows import flat_values
from ...adapters.lookup import any_column, text_column
from ...adapters.text_arrays import whole_texts
from ...errors import InputError, RowError
from ...options import as_names
from ..encode.settings import OVERFLOW
from .chat_spans import rendered_spans

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...adapters.arrays import Columns
    from ...engine.interface import Texts
    from ..chat.step import ChatEncoder
    from ..encode.step import Encoder
    from ..rows import Rows
    from ..step import Context
    from .index import OverlapIndex

Ints: TypeAlias = "NDArray[np.int64]"

_IN_A_PIPELINE = "put the encoder and then the decontaminator in one streamtok.Pipeline"


class _Overlapping(NamedTuple):
    """A text that has overlaps, and the start and end of each in its bytes."""

    text: NDArray[np.uint8]
    spans: Ints

    def in_chars(self, places: Any) -> Ints:
        """Convert places in the text from bytes to characters."""
        tails = np.flatnonzero(self.text & 0xC0 == 0x80)
        converted: Ints = places - np.searchsorted(tails, places)
        return converted


class _EncodedRow(NamedTuple):
    """A row that a document was encoded into, and which of its tokens lie in an overlap."""

    document: int
    ids: NDArray[Any]
    masked: NDArray[np.bool_]


class TokenFinder(ABC):
    """The base of the ways to find which tokens of encoded rows lie in their texts' overlaps."""

    def check(self, rows: Rows) -> None:  # noqa: B027
        """Raise `InputError` if this finder cannot serve such rows, even ones with no overlap.

        The base class accepts all rows.
        """

    @abstractmethod
    def masked_tokens(
        self, rows: Rows, texts: Texts, spans: Ints, ids: NDArray[Any], starts: Ints
    ) -> Ints:
        """Return the places in `ids` of the tokens that cover any part of the `spans`.

        `spans` are those of `TextOverlaps` in `texts`, and `starts` has each row's first token.
        """


class OffsetFinder(TokenFinder):
    """Finds the tokens in overlaps by the column `offset_mapping`, for rows encoded elsewhere."""

    def check(self, rows: Rows) -> None:
        """Raise `InputError` unless the rows have `input_ids` and `offset_mapping`."""
        if not {"input_ids", "offset_mapping"} <= {*rows.names}:
            raise InputError(
                "on_overlap='mask' needs the columns input_ids and offset_mapping: encode with "
                f"those fields first, or {_IN_A_PIPELINE}"
            )

    def masked_tokens(
        self, rows: Rows, texts: Texts, spans: Ints, ids: NDArray[Any], starts: Ints
    ) -> Ints:
        """Return the places in `ids` of the tokens whose stored offsets touch a span.

        Raises `RowError` if a row's offsets do not fit its ids or its text.
        """
        found, column = [], any_column(rows, "offset_mapping")
        for row, each in _by_row(texts, spans).items():
            offsets = np.array(column[row].as_py() or [], np.int64).reshape(-1, 2)
            ends = offsets[offsets[:, 1] > 0, 1]
            fits = len(offsets) == starts[row + 1] - starts[row] and (np.diff(ends) >= 0).all()
            if not fits or ends.max(initial=0) > each.in_chars(len(each.text)):
                cause = "its offsets do not count the characters of its text alone"
                raise RowError(row, f"{cause}: {_IN_A_PIPELINE}")
            found.append(starts[row] + np.flatnonzero(_covers(offsets, each.in_chars(each.spans))))
        return np.concatenate(found)


class _EncodingAgain(TokenFinder):
    """Finds the tokens in overlaps by encoding their documents again, and matching rows by ids."""

    pad_id: int | None = None

    def __init__(self, step: Encoder | ChatEncoder) -> None:
        """Raise `InputError` if the step's tokenizer may give other tokens the second time."""
        if step.tokenizer.tokenizer.model._is_random:
            raise InputError(
                "on_overlap='mask' needs a tokenizer that always gives the same tokens: turn off "
                "its dropout or sampling, or set on_overlap to drop"
            )

    @abstractmethod
    def _encoded(self, documents: Rows, overlaps: list[_Overlapping]) -> Iterator[_EncodedRow]:
        """Encode the documents, and yield each row's ids and which of them lie in an overlap.

        `overlaps` has the searched text and the spans of each document.
        """

    def masked_tokens(
        self, rows: Rows, texts: Texts, spans: Ints, ids: NDArray[Any], starts: Ints
    ) -> Ints:
        """Encode the overlapping documents again, and return the places in `ids` to mask.

        Raises `RowError` if a row's ids are not among those that its document gives now.
        """
        overlaps, origins = _by_row(texts, spans), rows.origins
        firsts, documents = list[int](), {}  # the rows of one document all have its text
        for row, each in overlaps.items():
            is_same = firsts and origins[row] == origins[firsts[-1]]
            if not (is_same and np.array_equal(each.text, overlaps[firsts[-1]].text)):
                firsts.append(row)
            documents[row] = len(firsts) - 1
        try:
            encoded = [*self._encoded(rows.take(np.array(firsts)), [overlaps[at] for at in firsts])]
        except RowError as error:
            raise RowError(firsts[error.row], error.cause) from None
        places: dict[tuple[int, bytes], list[Ints]] = {}  # two windows may have the same ids
        for document, own, masked in encoded:
            first, key = self._unpadded(own)
            places.setdefault((document, key), []).append(np.flatnonzero(masked) - first)
        found = []
        for row, document in documents.items():
            first, key = self._unpadded(ids[starts[row] : starts[row + 1]])
            if (document, key) not in places:
                raise RowError(
                    row,
                    "its text or ids have changed since it was encoded, so its overlap cannot be "
                    "masked: put the decontaminator right after the encoder",
                )
            found.append(starts[row] + first + np.unique(np.concatenate(places[document, key])))
        return np.concatenate(found)

    def _unpadded(self, ids: NDArray[Any]) -> tuple[int, bytes]:
        """Return where a row's ids start after any padding, and their bytes without it.

        A row that is all padding is taken whole.
        """
        real = np.flatnonzero(ids != self.pad_id) if self.pad_id is not None else ids[:0]
        first, stop = (int(real[0]), int(real[-1]) + 1) if len(real) else (0, len(ids))
        return first, ids[first:stop].astype(np.int32).tobytes()


class TextFinder(_EncodingAgain):
    """Finds the tokens in overlaps for an `Encoder`: of texts, pairs or prompted completions."""

    def __init__(self, step: Encoder, context: Context) -> None:
        """Bind a copy of the encoder that gives exact offsets in characters.

        Raises `InputError` for lists of words, or for padding that no field tells from tokens.
        """
        super().__init__(step)
        if step.label_column is not None:
            raise InputError("on_overlap='mask' is not for lists of words: set it to drop")
        self._step = step
        overflow = {OVERFLOW}.intersection(as_names(step.fields))
        fields = ("input_ids", "offset_mapping", "attention_mask", "sequence_ids", *overflow)
        twin = replace(step, fields=fields, offset_unit="char", exact_offsets=True)
        encoding: Any = twin.bind(context)[0]
        self._encoder = encoding.encoder
        if padding := self._encoder.options.padding:
            self.pad_id = padding.pad_id
            if step.fields and {"attention_mask", "labels"}.isdisjoint(as_names(step.fields)):
                raise InputError(
                    "on_overlap='mask' needs attention_mask to tell padding from tokens: add that "
                    "to the fields, or leave out padding"
                )

    def check(self, rows: Rows) -> None:
        """Raise `InputError` if the encoded column holds lists of words."""
        if rows.holds_lists(self._step.column):
            raise InputError("on_overlap='mask' is not for lists of words: set it to drop")

    def _encoded(self, documents: Rows, overlaps: list[_Overlapping]) -> Iterator[_EncodedRow]:
        """Encode the documents, and yield each row's ids and which of them lie in an overlap."""
        step = self._step
        first, other = (
            text_column(documents, step.column),
            step.completion_column or step.pair_column,
        )
        second = None if other is None else text_column(documents, other)
        encode = self._encoder.completed if step.completion_column else self._encoder.columns
        made = encode(first, second)
        sources = int64_values(made[OVERFLOW]).tolist() if OVERFLOW in made else range(len(first))
        seams = np.diff(whole_texts(first).starts)
        in_chars = [
            each.in_chars(np.append(each.spans, seams[at])) for at, each in enumerate(overlaps)
        ]
        if step.pair_column:
            sides = flat_values(one_array(made["sequence_ids"]))[0].fill_null(0)
            is_second = np.from_dlpack(sides) == 1
        for document, (tokens, ids, offsets) in zip(sources, _token_rows(made), strict=True):
            spans, seam = in_chars[document][:-1].reshape(-1, 2), in_chars[document][-1]
            # In the searched text, one character lies between the two columns.
            if step.completion_column:
                masked = _covers(offsets, spans - (spans > seam))
            elif step.pair_column:
                later = _covers(offsets, np.maximum(spans - seam - 1, 0))
                masked = np.where(is_second[tokens], later, _covers(offsets, spans))
            else:
                masked = _covers(offsets, spans)
            yield _EncodedRow(document, ids, masked)


class ChatFinder(_EncodingAgain):
    """Finds the tokens in overlaps for a `ChatEncoder`, in the text that its template renders."""

    def __init__(self, step: ChatEncoder, context: Context, index: OverlapIndex) -> None:
        """Bind a copy of the chat encoder that also gives `input_ids` and `offset_mapping`."""
        super().__init__(step)
        own = as_names(step.fields) or step.default_fields()
        fields = tuple(dict.fromkeys((*own, "input_ids", "offset_mapping")))
        encoding: Any = replace(step, fields=fields).bind(context)[0]
        self._chats, self._index = encoding.chats, index

    def _encoded(self, documents: Rows, overlaps: list[_Overlapping]) -> Iterator[_EncodedRow]:
        """Render and encode the chats, and yield each row's ids and which lie in an overlap."""
        names = self._chats.reads(documents.names)
        made = self._chats.encode({name: documents.cells(name) for name in names})
        sources = range(len(overlaps)) if made.sources is None else made.sources.tolist()
        # A template may change a message so that only its words are left to know it by.
        by_words = _by_row(made.texts, self._index.search(made.texts).spans)
        texts = (made.texts.data[slice(*span)] for span in pairwise(made.texts.starts.tolist()))
        for row, (text, (_, ids, offsets)) in enumerate(
            zip(texts, _token_rows(made.columns), strict=True)
        ):
            source, spans = overlaps[sources[row]]
            excerpts = (str(source[start:end].data, "utf-8", "replace") for start, end in spans)
            found = rendered_spans(str(text.data, "utf-8"), excerpts)
            masked = _covers(offsets, np.array(found, np.int64).reshape(-1, 2))
            if own := by_words.get(row):
                masked |= _covers(offsets, own.in_chars(own.spans))
            yield _EncodedRow(sources[row], ids, masked)


def _by_row(texts: Texts, spans: Ints) -> dict[int, _Overlapping]:
    """Return the text and the overlaps of each row that has any, by the row's number.

    Each of `spans` is a row, a start and an end, and they are sorted by row.
    """
    firsts = np.flatnonzero(np.diff(spans[:, 0], prepend=-1))
    groups = zip(spans[firsts, 0].tolist(), np.split(spans[:, 1:], firsts[1:]), strict=False)
    data, starts = texts.data, texts.starts
    return {row: _Overlapping(data[starts[row] : starts[row + 1]], own) for row, own in groups}


def _token_rows(made: Columns) -> Iterator[tuple[slice, NDArray[Any], NDArray[Any]]]:
    """Yield for each encoded row its place among all the tokens, its ids and its offsets."""
    values, starts = flat_values(one_array(made["input_ids"]))
    pairs = flat_values(one_array(made["offset_mapping"]))[0]
    ids, offsets = np.from_dlpack(values), np.from_dlpack(pairs.flatten()).reshape(-1, 2)
    for tokens in (slice(*span) for span in pairwise(starts.tolist())):
        yield tokens, ids[tokens], offsets[tokens]


def _covers(offsets: NDArray[Any], spans: Ints) -> NDArray[np.bool_]:
    """Tell for each token whether it covers a part of any span, or is empty and lies within one."""
    spans = spans[spans[:, 0] < spans[:, 1]]
    begun = np.searchsorted(np.sort(spans[:, 0]), offsets[:, 1], "left")
    ended = np.searchsorted(np.sort(spans[:, 1]), offsets[:, 0], "right")
    return begun > ended
