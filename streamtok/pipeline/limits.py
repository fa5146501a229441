"""The step behind `--min-tokens` and `--max-tokens`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..adapters.arrays import one_array
from ..adapters.id_rows import IdRows
from ..errors import InputError
from ..options import check_number, option
from .counts import Counts
from .encode.settings import OVERFLOW
from .rows import Rows
from .step import Context, Operator, Step, count_unused

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, repr=False)
class TokenLimits(Step):
    """Drops the documents that have too few or too many tokens, padding apart."""

    name: ClassVar = "limits"

    min_tokens: int | None = option(None, "Drop documents with fewer tokens.", "N", parse=int)
    max_tokens: int | None = option(None, "Drop documents with more tokens.", "N", parse=int)

    def bind(self, context: Context) -> Sequence[Operator]:
        """Return an operator for each limit that is set. Raises `InputError` for bad limits."""
        low, high = self.min_tokens, self.max_tokens
        made = context.made.names if context.made else ()
        limits = [
            _Limit(name, allows, limit, "attention_mask" in made, OVERFLOW in made)
            for name, allows, limit in (
                ("min_tokens", np.greater_equal, low),
                ("max_tokens", np.less_equal, high),
            )
            if limit is not None
        ]
        for each in limits:
            check_number(each.name, each.limit, "a whole number from 0", high=2**63)
        if low is not None and high is not None and low > high:
            raise InputError(f"min_tokens ({low}) is above max_tokens ({high}), so no row is left")
        return limits


@dataclass(frozen=True)
class _Limit(Operator):
    """Drops the documents beyond one token limit, each with all its rows of overflow."""

    name: str
    allows: Any  # compares lengths with the limit
    limit: int
    has_mask: bool
    overflows: bool

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows of the documents whose tokens, less masked padding, meet the limit."""
        if self.has_mask:
            mask, lengths = IdRows.of(one_array(rows["attention_mask"]))
            ones = np.concatenate([[0], np.cumsum(mask, dtype=np.int64)])
            lengths = np.diff(ones[np.cumsum(lengths)], prepend=0)
        else:
            lengths = IdRows.lengths_of(rows["input_ids"])
        firsts = self._begins_document(rows)
        totals = np.add.reduceat(lengths, np.flatnonzero(firsts))
        return rows.filter(self.allows(totals, self.limit)[np.cumsum(firsts) - 1])

    def count_rows(self, before: Rows, after: Rows, counts: Counts) -> None:
        """Count documents, and not their rows of overflow."""
        if len(after) < len(before):
            old, new = (np.count_nonzero(self._begins_document(each)) for each in (before, after))
            counts.dropped[self.name] += int(old - new)
            count_unused(before, after, counts)

    def _begins_document(self, rows: Rows) -> NDArray[np.bool_]:
        """Tell for each row whether it is its document's first, and so no row of overflow."""
        if not self.overflows or not len(rows):
            return np.ones(len(rows), bool)
        return np.diff(np.from_dlpack(one_array(rows[OVERFLOW])), prepend=-1).astype(bool)
