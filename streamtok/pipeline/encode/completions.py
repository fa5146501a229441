"""Encodes a prompt and its completion as one text, and labels only the completion's tokens."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...adapters.text_arrays import plain_array, whole_texts
from ...errors import InputError, warn
from .fields import IGNORED, FieldBuilder

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...adapters.arrays import Column
    from ...engine.interface import Texts, TokenColumns
    from .recipe import Recipe


class Joined(NamedTuple):
    """Each prompt and its completion as one text, with the prompts alone to mark the seams."""

    texts: Texts
    prompts: Texts

    @classmethod
    def of(cls, prompts: Column, completions: Column) -> Joined:
        """Join two columns row by row. A row is null if either of its values is.

        Raises `InputError` if they differ in length.
        """
        import pyarrow.compute as pc

        if len(prompts) != len(completions):
            raise InputError(f"there are {len(prompts)} prompts but {len(completions)} completions")
        first, second = (
            plain_array(each).cast(pa.large_binary()) for each in (prompts, completions)
        )
        joined = pc.binary_join_element_wise(first, second, pa.scalar(b"", pa.large_binary()))
        return cls(whole_texts(joined), whole_texts(first))

    def learned(self, tokens: TokenColumns, unit: str | None) -> NDArray[np.bool_]:
        """Return for each token whether it covers any part of its row's completion.

        The tokens' offsets must be exact and untrimmed, and count in `unit`: char or byte.
        """
        assert tokens.offsets is not None
        starts = self.prompts.starts
        if unit == "char":
            begins = self.prompts.data[starts[0] : starts[-1]] & 0xC0 != 0x80
            starts = np.searchsorted(np.flatnonzero(begins), starts - starts[0])
        seams = np.repeat(np.diff(starts).astype(np.int32), np.diff(tokens.starts))
        learned: NDArray[np.bool_] = tokens.offsets[:, 1] > seams
        return learned | (tokens.offsets[:, 0] >= seams)


class CompletionFields(FieldBuilder):
    """Builds the output fields of joined texts. `learned` flags the completions' tokens."""

    def __init__(
        self, recipe: Recipe, texts: Texts, tokens: TokenColumns, learned: NDArray[np.bool_]
    ) -> None:
        super().__init__(recipe, texts, tokens)
        self._learned = learned

    def labels(self) -> Column:
        """Return the ids of each completion, with -100 for the prompt and for padding.

        Closing tokens such as the EOS are learned too, unless truncation cut off the text's end.
        """
        arrangement, tokens = self._arrangement, self._tokens
        closing = np.zeros(arrangement.lengths.shape, bool)
        if read := [at for at, slot in enumerate(self._slots, 1) if slot.sequence is not None]:
            ends = arrangement.origins[:, read[-1]] + arrangement.lengths[:, read[-1]]
            closing[ends == tokens.starts[arrangement.samples + 1], read[-1] + 1 : -1] = True
        learned = self._gather(self._learned) | arrangement.spread(closing)
        self._warn_of_lost_completions(learned)
        labels = np.where(learned, self._ids, np.int32(IGNORED))
        return self._lists("labels", arrays.integers(labels, pa.int32()))

    def _warn_of_lost_completions(self, learned: NDArray[np.bool_]) -> None:
        """Warn if truncation leaves a row with nothing to learn, though it had a completion.

        `learned` flags the output tokens that are learned, after truncation. There is no warning if
        overflow rows keep what was cut off.
        """
        options = self._recipe.options
        if not options.truncation or "overflow_to_sample_mapping" in options.fields:
            return
        had = np.diff(np.searchsorted(np.flatnonzero(self._learned), self._tokens.starts))
        kept = np.diff(np.searchsorted(np.flatnonzero(learned), self._starts))
        if len(lost := np.flatnonzero((had > 0) & (kept == 0))):
            warn(
                f"truncation at {options.truncation.max_length} tokens leaves nothing to learn in "
                f"{len(lost)} of a batch's {len(had)} rows, first in row {lost[0]}: raise "
                f"max_length, or filter out rows whose labels are all {IGNORED}"
            )
