"""Finds the columns to pack in a batch: ids, labels, loss masks and those that were asked for."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from ...adapters.id_rows import IdRows
from ...adapters.lookup import LIST_TYPES, any_column, id_column, list_array
from ...errors import InputError, warn
from .documents import Documents
from .loss_masks import LABELS, LOSS_COLUMNS
from .packing import PackOptions

if TYPE_CHECKING:
    from ...adapters.arrays import Columns
    from ...adapters.batch import BatchView

_INT32 = pa.int32()


class PackedColumns(NamedTuple):
    """The columns that a packer carries from a batch, and the options that they settle."""

    options: PackOptions  # settled
    sources: dict[str, str]  # the batch's column for each one that is carried
    aliases: tuple[tuple[str, str], ...]  # a second name for a carried column, and its first
    attention_mask: str | None

    def with_aliases(self, packed: Columns) -> Columns:
        """Return the columns, with each that has a second name repeated under it, right after."""
        for alias, name in self.aliases:
            items = [*packed.items()]
            items.insert([*packed].index(name) + 1, (alias, packed[name]))
            packed = dict(items)
        return packed


class PackRequest(NamedTuple):
    """A packer's options, with the column of ids to pack and the columns to carry along."""

    options: PackOptions
    column: str
    columns: tuple[str, ...]

    def columns_in(self, names: Iterable[str]) -> PackedColumns:
        """Return which of a batch's columns are packed, with the options settled by them."""
        return _columns_in(self, tuple(names))

    def read(self, batch: BatchView) -> tuple[PackedColumns, Documents]:
        """Return which columns of a batch are packed, and its documents without any padding.

        Raises `InputError` for a single row, or a column that lacks a value for each token.
        """
        ids = _ids(batch, self.column)
        if batch.is_row:
            raise InputError(
                "packing changes the number of rows, so it needs batches: pass batched=True"
            )
        if self.column == "input_ids" and "seq_lengths" in batch.names:
            _refuse_packed(_lists(batch, "seq_lengths"))
        found = self.columns_in(batch.names)
        if (name := found.sources.get(LABELS)) and self._labels_whole_rows(batch, name):
            warn(f"packing leaves out {name}, which has a value for each row and not each token")
            found = self.columns_in(other for other in batch.names if other != name)
        columns = {"input_ids": ids}
        for name, source in found.sources.items():
            columns[name] = _labels(batch, source) if name == LABELS else _lists(batch, source)
            _check_rows(columns[name], source, ids)
        documents = Documents.of(columns)
        if found.attention_mask:
            mask = _lists(batch, found.attention_mask)
            _check_rows(mask, found.attention_mask, ids)
            documents = documents.unpadded(mask)
        return found, documents

    def _labels_whole_rows(self, batch: BatchView, name: str) -> bool:
        """Whether the labels column `name` has one value for each row, and was not asked for.

        Such labels are classes of documents, and are not packed.
        """
        kind = any_column(batch, name, first=True).type
        return not (name in self.columns or pa.types.is_nested(kind) or pa.types.is_null(kind))


@lru_cache(maxsize=64)
def _columns_in(request: PackRequest, names: tuple[str, ...]) -> PackedColumns:
    """Choose the labels, masks and requested columns to carry, and settle the options. Cached."""
    column, asked = request.column, request.columns

    def beside(field: str) -> str | None:
        """Return the name of the column with that field for the packed ids, or None."""
        choices = [field]
        if column.endswith("input_ids"):
            own = column.removesuffix("input_ids") + field
            # Beside plain `input_ids`, a plain name is theirs.
            choices = [own] if "input_ids" in names and field not in asked else [own, field]
        return next((name for name in choices if name in names and name != column), None)

    sources: dict[str, str] = {}
    for name in (LABELS, *asked, *LOSS_COLUMNS):
        if name in LOSS_COLUMNS and (source := beside(name)):
            # Trainers look for the plain name, so `x_labels` become `labels`, unless that is taken.
            sources[source if name in asked else name] = source
        if name in asked and name not in sources.values():
            sources[name] = name
    aliases = tuple((old, new) for new, old in sources.items() if old != new and old in asked)
    return PackedColumns(
        request.options.settled(sources), sources, aliases, beside("attention_mask")
    )


def _refuse_packed(seq_lengths: pa.Array) -> None:
    """Raise `InputError` if any row holds several documents, whose borders would be lost."""
    if (IdRows.lengths_of(seq_lengths) > 1).any():
        raise InputError(
            "these rows are packed already, and packing them again would let their documents see "
            "each other: pack the documents instead, or remove the column seq_lengths first"
        )


def _check_rows(column: pa.Array, name: str, ids: pa.Array) -> None:
    """Raise `InputError` unless a column has as many rows as the ids."""
    if len(column) != len(ids):
        raise InputError(f"column {name!r} and the ids differ in their number of rows")


def _ids(batch: BatchView, name: str) -> pa.Array:
    """Return a column as lists of 32-bit integers, or raise `InputError`."""
    ids = id_column(batch, name)
    if ids.type.value_type == _INT32:
        return ids
    try:
        return ids.cast(pa.large_list(_INT32))
    except pa.ArrowInvalid as error:
        raise InputError(f"column {name!r} must hold 32-bit ids: {error}") from None


def _labels(batch: BatchView, name: str) -> pa.Array:
    """Return a column of labels as lists of floats if it holds those, or else of 32-bit ids."""
    if name in batch.names:
        kind = any_column(batch, name, first=True).type
        if not pa.types.is_floating(getattr(kind, "value_type", pa.null())):
            return _ids(batch, name)
    return _lists(batch, name)


def _lists(batch: BatchView, name: str) -> pa.Array:
    """Return a column of lists of any type. Raises `InputError` if it is missing or no lists."""
    if name not in batch.names:
        raise InputError(
            f"there is no column {name!r} to pack: choose among {', '.join(map(repr, batch.names))}"
        )
    values = any_column(batch, name)
    if pa.types.is_null(values.type):
        values = values.cast(pa.large_list(pa.null()))
    elif not isinstance(values.type, LIST_TYPES):
        raise InputError(
            f"column {name!r} holds {values.type}, not a value for each token: remove it first"
        )
    return list_array(values)
