"""Builds the output columns from an engine's tokens and their arrangement into rows."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...processors.trimming import trim_batch
from ...text.encoding.padding import Padding
from ..pack.loss_masks import IGNORED as IGNORED
from .arrangement import Arrangement, Sequences, arrange
from .settings import FIELD_TYPES

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...adapters.arrays import Column, Columns
    from ...engine.interface import Texts, TokenColumns
    from ...tokenizer.blanks import BlanksById
    from ..counts import Counts
    from .recipe import Recipe


class FieldBuilder:
    """Builds output columns from an engine's tokens, each by the method of its name.

    For pairs, `texts` has the second texts last.
    """

    def __init__(self, recipe: Recipe, texts: Texts, tokens: TokenColumns) -> None:
        """Find where the output rows start and which are null, arranging the tokens if needed."""
        self._recipe, self._texts, self._tokens = recipe, texts, tokens
        self._slots = recipe.template.slots
        self._padding = recipe.options.padding or Padding()
        if recipe.in_place:
            self._starts, self._valid = tokens.starts, texts.valid
        else:
            self._starts, self._valid = self._arrangement.starts, self._arrangement.valid

    def build(self, counts: Counts | None = None) -> Columns:
        """Return the fields that were asked for, and add to `counts` what truncation cut off."""
        if counts is not None and self._recipe.options.truncation:
            cut = self._arrangement.cut_tokens
            counts.truncated_rows += int(np.count_nonzero(cut))
            counts.truncated_tokens += int(cut.sum())
        return {name: getattr(self, name)() for name in self._recipe.options.fields}

    def input_ids(self) -> Column:
        """Return each row's ids, with its special tokens and padding."""
        return self._lists("input_ids", arrays.integers(self._ids, pa.int32()))

    def labels(self) -> Column:
        """Return the ids as labels, with -100 for padding: a plain text is learned whole."""
        labels = self._gather(self._tokens.ids, [slot.id for slot in self._slots], IGNORED)
        return self._lists("labels", arrays.integers(labels, pa.int32()))

    def offset_mapping(self) -> Column:
        """Return each token's start and end in its text, or (0, 0) if it was inserted."""
        return self._lists("offset_mapping", arrays.spans(self._offsets()))

    def attention_mask(self) -> Column:
        """Return 0 for padding, and 1 for every other token."""
        return self._mask("attention_mask", [0, *(1 for _ in self._slots), 0])

    def special_tokens_mask(self) -> Column:
        """Return 1 for padding and the template's special tokens, and 0 for the others."""
        specials = (slot.special_mask for slot in self._slots)
        return self._mask("special_tokens_mask", [1, *specials, 1])

    def token_type_ids(self) -> Column:
        """Return each token's type id, which may differ in a row of overflow."""
        pad = self._padding.pad_type_id
        first = [pad, *(slot.type_id for slot in self._slots), pad]
        later = [pad, *(slot.overflow_type_id for slot in self._slots), pad]
        return self._mask("token_type_ids", np.where(self._arrangement.overflowed, later, first))

    def word_ids(self) -> Column:
        """Return the number of each token's word, or null for an inserted token or padding."""
        assert self._tokens.words is not None
        words = self._gather(self._tokens.words, -1, -1)
        return self._lists("word_ids", arrays.integers(words, pa.int32(), words >= 0))

    def sequence_ids(self) -> Column:
        """Return which text of a pair each token is from, 0 or 1, or null for neither.

        Padding gets 0 where `Template.padding_sequence` says so.
        """
        sides = self._sides(self._recipe.template.padding_sequence)
        return self._lists("sequence_ids", arrays.integers(sides, pa.int8(), sides >= 0))

    def tokens(self) -> Column:
        """Return each token's string, those of special tokens and padding included."""
        # Only the distinct strings of the batch pass through Python.
        coded = arrays.integers(self._tokens.ids, pa.int32()).dictionary_encode()
        strings = [self._recipe.model.id_to_token(id) or "" for id in coded.dictionary.to_pylist()]
        codes = coded.indices.to_numpy().copy()
        spellings = self._tokens.spellings
        codes[list(spellings)] = len(strings) + np.arange(len(spellings))
        strings += spellings.values()
        first_special = len(strings)
        strings += [*(slot.token for slot in self._slots), self._padding.pad_token]
        codes = self._gather(codes, range(first_special, len(strings) - 1), len(strings) - 1)
        values = pa.array(strings, pa.large_string()).take(arrays.integers(codes, pa.int32()))
        return arrays.string_lists(values, self._starts, self._valid)

    def length(self) -> Column:
        """Return the number of tokens in each row, padding included."""
        return arrays.integers(np.diff(self._starts).astype(np.int32), pa.int32(), self._valid)

    def overflow_to_sample_mapping(self) -> Column:
        """Return the number of the input row that each output row came from."""
        return arrays.integers(self._arrangement.samples.astype(np.int32), pa.int32())

    @property
    def _ids(self) -> NDArray[np.int32]:
        """The ids of all output rows, end to end, with special tokens and padding."""
        specials = [slot.id for slot in self._slots]
        return self._gather(self._tokens.ids, specials, self._padding.pad_id)

    def _offsets(self) -> NDArray[np.int32]:
        """Return the offsets of all output tokens, trimmed if the post-processor trims."""
        assert self._tokens.offsets is not None
        offsets = self._gather(self._tokens.offsets)
        return self._trimmed(offsets, self._recipe.blanks) if self._recipe.blanks else offsets

    def _sides(self, pad: int = -1) -> NDArray[np.int8]:
        """Return which text of a pair each output token comes from, or -1 for neither.

        Padding gets `pad`.
        """
        sides = (-1 if slot.sequence is None else slot.sequence for slot in self._slots)
        return self._arrangement.spread(np.array([pad, *sides, pad], np.int8))

    def _valid_inputs(self) -> NDArray[np.bool_] | None:
        """Return a mask of the input texts that are not null, or None if all count as valid."""
        return self._texts.valid

    @cached_property
    def _arrangement(self) -> Arrangement:
        """The plan of the output rows, after truncation, template and padding.

        A pair is null if either of its texts is.
        """
        recipe, options, starts = self._recipe, self._recipe.options, self._tokens.starts
        before, after = len(recipe.request.prefix), len(recipe.request.suffix)
        shape = recipe.sides, (len(starts) - 1) // recipe.sides
        lengths = np.diff(starts).reshape(shape) - before - after
        if (valid := self._valid_inputs()) is not None:
            valid = np.logical_and.reduce(valid.reshape(shape))
            lengths *= valid
        sequences = Sequences(starts[:-1].reshape(shape) + before, lengths, valid, int(starts[-1]))
        overflow = "overflow_to_sample_mapping" in options.fields
        return arrange(sequences, recipe.template, options.truncation, options.padding, overflow)

    def _gather(self, values: NDArray[Any], specials: Any = 0, pad: int = 0) -> NDArray[Any]:
        """Return a value for each output token, from `values`, which has one per engine token.

        The template's special tokens get `specials`, one value or one for each slot, and padding
        gets `pad`.
        """
        if self._recipe.in_place:
            return values
        slots = len(self._slots)
        extra_shape = slots + self._arrangement.most_padding, *values.shape[1:]
        extra = np.full(extra_shape, pad, values.dtype)
        extra[:slots] = specials
        return self._arrangement.gather(values, extra)

    def _trimmed(self, offsets: NDArray[np.int32], blanks: BlanksById) -> NDArray[np.int32]:
        """Return the offsets without their tokens' outer blanks, in the unit that was asked for.

        The given array is changed too.
        """
        arrangement, unit = self._arrangement, self._recipe.request.offsets
        table, codes = blanks.of_batch(self._tokens)
        codes = self._gather(codes)
        if not len(self._tokens.ids):
            return offsets
        for step, (add_prefix_space, _) in enumerate(self._recipe.template.trims):
            spares = [bool(slot.trims) and slot.trims[step].spares_first for slot in self._slots]
            firsts = arrangement.run_starts[(arrangement.lengths > 0) & [False, *spares, False]]
            arguments = offsets, codes, table, firsts, add_prefix_space
            if unit == "char":
                trim_batch(*arguments)
            else:
                from ...kernel._native.encode import trim_bytes

                trim_bytes(*arguments, self._texts.data, self._texts.starts, *self._sources())
        if unit == self._recipe.options.offset_unit:
            return offsets
        counts, sources = self._sources()
        return _to_bytes(offsets, self._texts, np.repeat(sources, counts))

    def _sources(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the output as runs: the count of each one's tokens, and the number of its text."""
        arrangement = self._arrangement
        rows = (len(self._texts.starts) - 1) // self._recipe.sides
        sides = np.array([0, *(slot.sequence or 0 for slot in self._slots), 0])
        return arrangement.lengths.ravel(), (arrangement.samples[:, None] + rows * sides).ravel()

    def _mask(self, name: str, values: Any) -> Column:
        """Return the int8 column `name`, given a value for each slot, or each row and slot."""
        mask = self._arrangement.spread(np.asarray(values, np.int8))
        return self._lists(name, arrays.integers(mask, pa.int8()))

    def _lists(self, name: str, values: pa.Array) -> Column:
        """Return a value for each output token as the list column `name`."""
        return arrays.lists(FIELD_TYPES[name], values, self._starts, self._valid)


def _to_bytes(
    offsets: NDArray[np.int32], texts: Texts, rows: NDArray[np.int64]
) -> NDArray[np.int32]:
    """Convert tokens' offsets from characters to bytes. Token i is from the text `rows[i]`."""
    starts = texts.starts - texts.starts[0]
    data = texts.data[texts.starts[0] : texts.starts[-1]]
    begins = np.append(data & 0xC0 != 0x80, True)
    begins[starts] = True  # a null row may hold any bytes
    positions = np.flatnonzero(begins)
    characters = np.searchsorted(positions, starts)[rows, None] + offsets
    in_bytes: NDArray[np.int64] = positions[characters] - starts[rows, None]
    return in_bytes.astype(np.int32)
