"""The operators that search rows for overlaps, and drop or mask what they find."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...adapters.id_rows import IdRows
from ...adapters.lookup import id_column
from ...errors import InputError, RowError
from ...options import listed
from ..counts import Counts
from ..pack.loss_masks import IGNORED, LABELS, LOSS_COLUMNS, learned_tokens
from ..rows import Rows
from ..step import Operator, Reads, count_unused, with_fields
from .benchmark import FoundItems
from .index import OverlapIndex
from .texts import SearchedColumn, excerpts_of, row_texts

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...engine.interface import Texts
    from .tokens import TokenFinder

_EXCERPT_BYTES = 500
_LABELS_TYPE = pa.list_(pa.int32())


@dataclass(frozen=True)
class RowSearch:
    """Searches some columns of rows for the runs of an index."""

    index: OverlapIndex
    columns: tuple[SearchedColumn, ...]
    reads: Reads
    is_job: bool
    # With no column to go by, it takes "text" or else this one, which is the benchmarks' own.
    other_column: str | None = None

    def __call__(self, rows: Rows, counts: Counts) -> tuple[Texts, NDArray[np.int64]]:
        """Return each row's searched text, and the row, start and end of each overlap in bytes.

        In a job, it adds the benchmark items that were found to `counts`.
        """
        texts = row_texts(rows, self._columns_in(rows))
        spans, matches = self.index.search(texts)
        if self.is_job and len(matches):
            origins = rows.origins
            for benchmark, first in zip(self.index.benchmarks, self.index.firsts, strict=False):
                numbers = matches[:, 1] - first
                if (own := (numbers >= 0) & (numbers < len(benchmark.items))).any():
                    excerpts = excerpts_of(texts, matches[own][:, [0, 2, 3]], _EXCERPT_BYTES)
                    items, sources = benchmark.items[numbers[own]], origins[matches[own, 0]]
                    counts.found_items.append(
                        FoundItems(benchmark.checksum, items, sources, excerpts)
                    )
        return texts, spans

    def _columns_in(self, rows: Rows) -> Sequence[SearchedColumn]:
        """Return the columns to search in a batch.

        Raises `InputError` if a required one is missing, or if both "text" and `other_column` are
        there.
        """
        columns, names, other = self.columns, rows.names, self.other_column
        if other is not None and other in names:
            if columns[0].name in names:
                raise InputError(
                    f"the rows have both {columns[0].name!r} and {other!r}, and column names that "
                    "of the benchmarks: set text_column to the one to search"
                )
            return [columns[0]._replace(name=other)]
        for name in (each.name for each in columns if not each.is_optional):
            if name not in names:
                raise InputError(
                    f"there is no column {name!r} to search for overlaps: set the "
                    f"decontaminator's text_column to one of {listed(names)}"
                )
        return columns


class _Searching(Operator):
    """The base of the operators that search rows for overlaps, to drop or mask them."""

    def __init__(self, name: str, search: RowSearch) -> None:
        """Take the columns and index from the search. A search of chats holds the GIL."""
        self.name, self.search, self.reads = name, search, search.reads
        self.overlap_index = search.index
        self.holds_gil = any(each.holds == "chat" for each in search.columns)


class OverlapDropping(_Searching):
    """Drops each row that has an overlap.

    With `by_origin`, an encoder may have made several rows of a document, which count as one.
    """

    def __init__(self, name: str, search: RowSearch, by_origin: bool) -> None:
        super().__init__(name, search)
        self._by_origin = by_origin

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows that have no overlap with a benchmark."""
        texts, spans = self.search(rows, counts)
        kept = np.ones(len(texts.starts) - 1, bool)
        kept[spans[:, 0]] = False
        return rows.filter(kept)

    def count_rows(self, before: Rows, after: Rows, counts: Counts) -> None:
        """Count the dropped rows or, with `by_origin`, the documents that lost all their rows."""
        if not self._by_origin:
            super().count_rows(before, after, counts)
        elif len(after) < len(before):
            counts.dropped[self.name] += len({*before.origins.tolist()} - {*after.origins.tolist()})
            count_unused(before, after, counts)


class OverlapMasking(_Searching):
    """Gives rows `labels`, with -100 for the tokens in an overlap, and 0 in any loss mask.

    `made` are the columns that the encoder has made, or None if any of a row's may be its.
    """

    def __init__(
        self,
        name: str,
        search: RowSearch,
        finder: TokenFinder,
        prefix: str,
        made: Sequence[str] | None,
    ) -> None:
        super().__init__(name, search)
        self._finder, self._prefix, self._made = finder, prefix, made

    def schema(self, schema: pa.Schema) -> pa.Schema:
        """Return the schema with a column of `labels` as lists of int32."""
        name = self._prefix + LABELS
        is_made = name in schema.names and schema.field(name).type == _LABELS_TYPE
        return schema if is_made else with_fields(schema, pa.schema({name: _LABELS_TYPE}))

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows with `labels`, made from the ids if absent, and overlaps masked out."""
        texts, spans = self.search(rows, counts)
        self._finder.check(rows)
        column = id_column(rows, self._prefix + "input_ids")
        ids = IdRows.of(column)
        starts, valid = np.append(0, np.cumsum(ids.lengths)), arrays.validity(column)
        losses = {name: self._values(rows, name, ids) for name in self._present(rows, LOSS_COLUMNS)}
        if is_unlabelled := LABELS not in losses:
            masks = {n: self._values(rows, n, ids) for n in self._present(rows, ["attention_mask"])}
            labels = ids.ids.astype(np.int32, copy=False)
            if masks := masks | losses:
                labels = np.where(learned_tokens(masks), labels, np.int32(IGNORED))
            losses[LABELS] = labels
        if len(spans := spans if valid is None else spans[valid[spans[:, 0]]]):
            masked = self._finder.masked_tokens(rows, texts, spans, ids.ids, starts)
            counts.masked_tokens += int(np.count_nonzero(losses[LABELS][masked] != IGNORED))
            for name, values in losses.items():
                losses[name] = values.copy()
                losses[name][masked] = IGNORED if name == LABELS else 0
        elif self._made is not None and not is_unlabelled:
            return rows
        return rows.with_columns(
            {
                self._prefix + name: arrays.number_lists(values, starts, valid)
                for name, values in losses.items()
            }
        )

    def _present(self, rows: Rows, fields: Sequence[str]) -> list[str]:
        """Return those of these fields that the rows have as columns, under the prefix."""
        names = rows.names if self._made is None else self._made
        return [name for name in fields if self._prefix + name in names]

    def _values(self, rows: Rows, field: str, ids: IdRows) -> NDArray[Any]:
        """Return a field's value for each token, or raise `RowError` if it has another count."""
        values, lengths = IdRows.of(id_column(rows, name := self._prefix + field))
        for row in np.flatnonzero(lengths != ids.lengths)[:1].tolist():
            raise RowError(
                row,
                f"it has {ids.lengths[row]:,} ids but {lengths[row]:,} values in {name!r}: correct "
                "or remove that column",
            )
        return values.astype(np.int32, copy=False) if field == LABELS else values
