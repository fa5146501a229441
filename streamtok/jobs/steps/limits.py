"""Drops the documents that have too few or too many tokens."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...adapters.id_rows import IdRows
from ...adapters.text_arrays import whole_texts
from ...corpus.arrays import boolean_array
from ...errors import InputError
from ...options import check_number, option
from .base import DROPPED, Context, Step

# What was encoded, and then dropped.
UNUSED_TOKENS = "unused tokens"
UNUSED_BYTES = "unused text_bytes"

_OVERFLOW = "overflow_to_sample_mapping"


@dataclass(frozen=True)
class Limits(Step):
    min_tokens: int | None = option(None, "Drop documents with fewer tokens.", "N", parse=int)
    max_tokens: int | None = option(None, "Drop documents with more tokens.", "N", parse=int)

    def prepare(self, context: Context) -> Sequence[Step]:
        low, high = self.min_tokens, self.max_tokens
        asked = [(kind, n) for kind, n in ((_Least, low), (_Most, high)) if n is not None]
        for kind, limit in asked:
            check_number(kind.name, limit, "a whole number from 0", high=2**63)
        if low is not None and high is not None and low > high:
            raise InputError(f"min_tokens ({low}) is above max_tokens ({high}), so no row is left")
        if asked and context.padded and "attention_mask" not in context.made:
            raise InputError(
                f"{asked[0][0].name} needs attention_mask to tell padding from tokens: add that "
                "to the fields, or leave out padding"
            )
        return [kind(limit, context) for kind, limit in asked]


class _Least(Step):
    name: ClassVar = "min_tokens"
    allows: ClassVar[Any] = np.greater_equal

    def __init__(self, limit: int, context: Context) -> None:
        self._limit, self._context = limit, context

    def identity(self) -> dict[str, Any]:
        return {self.name: self._limit}

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        kept = self._kept(batch)
        return [batch if kept.all() else batch.filter(boolean_array(kept))]

    def count(self, batch: pa.Table, results: Sequence[pa.Table]) -> Mapping[str, int]:
        if results[0].num_rows == batch.num_rows:
            return {}
        lost = ~self._kept(batch)
        documents = lost & self._firsts(batch)
        tokens = int(_lengths(batch["input_ids"])[lost].sum())
        texts = [batch[name] for name in self._context.encoded]
        size = sum(int(np.diff(whole_texts(text).starts)[documents].sum()) for text in texts)
        return {
            DROPPED + self.name: int(documents.sum()),
            "tokens": -tokens,
            "null rows": results[0]["input_ids"].null_count - batch["input_ids"].null_count,
            UNUSED_TOKENS: tokens,
            UNUSED_BYTES: size,
        }

    def _kept(self, batch: pa.Table) -> NDArray[np.bool_]:
        """All rows of a document that overflows stay or go together."""
        if self._context.padded:
            mask, lengths = IdRows.of(batch["attention_mask"].combine_chunks())
            ones = np.concatenate([[0], np.cumsum(mask, dtype=np.int64)])
            lengths = np.diff(ones[np.cumsum(lengths)], prepend=0)
        else:
            lengths = _lengths(batch["input_ids"])
        firsts = self._firsts(batch)
        totals = np.add.reduceat(lengths, np.flatnonzero(firsts))
        kept: NDArray[np.bool_] = self.allows(totals, self._limit)[np.cumsum(firsts) - 1]
        return kept

    def _firsts(self, batch: pa.Table) -> NDArray[np.bool_]:
        """Which rows begin a document."""
        if _OVERFLOW not in self._context.made:
            return np.ones(batch.num_rows, bool)
        return np.diff(np.from_dlpack(batch[_OVERFLOW].combine_chunks()), prepend=-1).astype(bool)


class _Most(_Least):
    name: ClassVar = "max_tokens"
    allows: ClassVar[Any] = np.less_equal


def _lengths(column: pa.ChunkedArray) -> NDArray[np.int64]:
    return np.concatenate([IdRows.of(chunk).lengths for chunk in column.chunks])
