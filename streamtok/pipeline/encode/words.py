"""Encodes rows that are lists of words, and aligns each word's label with its tokens."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...adapters.text_arrays import is_words, stacked, whole_texts
from ...engine.interface import Texts
from ...errors import InputError, RowError, TokenizerError
from .fields import IGNORED, FieldBuilder
from .settings import FIELD_TYPES

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...adapters.arrays import Column
    from ...engine.interface import Engine, TokenColumns
    from .arrangement import Ints
    from .recipe import Recipe

_SPACE = ord(" ")
_PROBES = ("in the", "in", "the", " the")


def needs_spaces(engine: Engine) -> bool:
    """Tell whether a word gets the tokens that it has in a sentence only with a space before it.

    That is so for most byte-level tokenizers, whose words would otherwise run together.
    """
    try:
        both, first, bare, spaced = (engine.encode_ids(text, False) for text in _PROBES)
    except TokenizerError:
        return False
    is_known = len(set(both)) > 1  # and not all the unknown token
    return is_known and both != first + bare and both == first + spaced


def _flat(column: Column) -> tuple[Column, Ints, NDArray[np.bool_]]:
    """Return the items of a list column, the count of each row, and which rows are not null."""
    import pyarrow.compute as pc

    if pa.types.is_null(column.type) or not len(column):
        return pa.nulls(0), np.zeros(len(column), np.int64), np.zeros(len(column), bool)
    counts = np.asarray(pc.list_value_length(column).fill_null(-1), np.int64)
    return pc.list_flatten(column), np.maximum(counts, 0), counts >= 0


class WordLists(NamedTuple):
    """Rows of words, with each word as a text of its own.

    Row i has the words from `starts[i]` to `starts[i + 1]`, and is null unless `valid[i]`.
    """

    texts: Texts
    starts: Ints
    valid: NDArray[np.bool_]
    spaced: NDArray[np.bool_] | None = None  # which words were given a space before them

    @classmethod
    def of(cls, *columns: Column) -> WordLists:
        """Read columns of word lists. The rows of each column follow those of the one before.

        Raises `InputError` for a column of another type, and `RowError` for a null word.
        """
        if not all(is_words(each.type) or pa.types.is_null(each.type) for each in columns):
            kinds = " and ".join(str(each.type) for each in columns)
            raise InputError(f"expected lists of words, but got {kinds}: split each text first")
        items, counts, valid = zip(*map(_flat, columns), strict=True)
        texts = [whole_texts(each) for each in items]
        words = cls(
            texts[0] if len(texts) == 1 else stacked(*texts),
            np.cumsum(np.concatenate([[0], *counts])),
            np.concatenate(valid),
        )
        if words.texts.valid is not None:
            raise words.error(int(words.texts.valid.argmin()), "it is null: remove or replace it")
        return words

    def with_spaces(self, special_tokens: list[str]) -> WordLists:
        """Return the words with a space put before each.

        Empty words, those that begin with a space, and `special_tokens` get none.
        """
        import pyarrow.compute as pc

        data, starts = self.texts.data, self.texts.starts
        if starts[0] == starts[-1]:
            return self
        buffers = [None, pa.py_buffer(starts), pa.py_buffer(data)]
        words = pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers)
        special = pc.is_in(words, pa.array(special_tokens, pa.large_binary()))
        spaced = (np.diff(starts) > 0) & (data.take(starts[:-1], mode="clip") != _SPACE)
        spaced &= ~special.to_numpy(zero_copy_only=False)
        texts = Texts(
            np.insert(data[starts[0] : starts[-1]], starts[:-1][spaced] - starts[0], _SPACE),
            starts - starts[0] + np.append(0, np.cumsum(spaced)),
        )
        return self._replace(texts=texts, spaced=spaced)

    def error(self, word: int, cause: str) -> RowError:
        """Return the `RowError` for a word, given its index among the words of all rows."""
        row = int(np.searchsorted(self.starts, word, side="right")) - 1
        return RowError(row, f"word {word - self.starts[row]}: {cause}")

    def grouped(self, tokens: TokenColumns) -> TokenColumns:
        """Regroup tokens from one row per word to one per list, and set their word ids."""
        firsts = np.repeat(self.starts[:-1], np.diff(self.starts))
        places = (np.arange(len(firsts)) - firsts).astype(np.int32)
        numbers = np.repeat(places, np.diff(tokens.starts))
        return replace(tokens, starts=tokens.starts[self.starts], words=numbers)


class WordLabels(NamedTuple):
    """The label of each word, for all rows end to end, and which rows have labels.

    Of a pair, only the first list of words has labels.
    """

    values: NDArray[np.int32]
    valid: NDArray[np.bool_]

    @classmethod
    def of(cls, column: Column, words: WordLists, rows: int) -> WordLabels:
        """Read a column of label lists for the first `rows` rows of `words`.

        Raises `RowError` for a row that does not have one label for each word.
        """
        items, counts, valid = _flat(column)
        if len(counts) != rows:
            raise InputError(f"there are {rows} lists of words but {len(counts)} of labels")
        wanted = np.diff(words.starts[: rows + 1])
        both = valid & words.valid[:rows]
        if (wrong := both & (counts != wanted)).any():
            row = int(wrong.argmax())
            raise RowError(
                row, f"there are {wanted[row]} words but {counts[row]} labels: give each word one"
            )
        try:
            given = np.asarray(items.cast(pa.int32()).fill_null(IGNORED))
        except pa.ArrowInvalid as error:
            raise InputError(f"labels must be 32-bit integers: {error}") from None
        values = np.full(words.starts[rows], IGNORED, np.int32)
        values[np.repeat(both, wanted)] = given[np.repeat(both, counts)]
        return cls(values, both)


class WordFields(FieldBuilder):
    """Builds the output fields for rows of words.

    A token's offsets count from the start of its word, as in `tokenizers`.
    """

    def __init__(
        self, recipe: Recipe, words: WordLists, tokens: TokenColumns, labels: WordLabels | None
    ) -> None:
        self._words, self._labels = words, labels
        super().__init__(recipe, words.texts, tokens)

    def labels(self) -> Column:
        """Return each word's label at its first token in the row, and -100 elsewhere.

        Raises `InputError` if no labels were given.
        """
        if self._labels is None:
            raise InputError("the labels of words come from a column: set label_column")
        words = np.where(self._sides() == 0, self._word_places, -1)
        first = np.diff(words, prepend=-1) != 0
        runs = self._arrangement.run_starts[self._arrangement.lengths > 0]
        first[runs] = True
        labels = np.append(self._labels.values, np.int32(IGNORED))[np.where(first, words, -1)]
        valid = self._labels.valid[self._arrangement.samples]
        if self._valid is not None:
            valid &= self._valid
        values = arrays.integers(labels, pa.int32())
        return arrays.lists(FIELD_TYPES["labels"], values, self._starts, valid)

    def _offsets(self) -> NDArray[np.int32]:
        """Return the tokens' offsets, not counting a space that was put before their word."""
        offsets = super()._offsets()
        if self._words.spaced is None or not len(self._tokens.ids):
            return offsets
        return np.maximum(offsets - self._words.spaced[self._word_places, None], 0)

    @cached_property
    def _word_places(self) -> NDArray[Any]:
        """The index among all words of each output token's word. Arbitrary for special tokens."""
        assert self._tokens.words is not None
        firsts = np.repeat(self._words.starts[:-1], np.diff(self._tokens.starts))
        return self._gather(firsts + self._tokens.words)

    def _valid_inputs(self) -> NDArray[np.bool_] | None:
        """Return which lists of words are not null, or None if none is null."""
        return None if self._words.valid.all() else self._words.valid

    def _sources(self) -> tuple[Ints, Ints]:
        """Return the output as runs of one token, each with its word's index among all words."""
        return np.ones_like(self._word_places), self._word_places
