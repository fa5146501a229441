"""Packs documents into rows of a fixed length."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from ...errors import InputError, RowError
from ...options import changed, in_use, option
from ...pipeline.pack.documents import Documents
from ...pipeline.pack.loss_masks import LOSS_COLUMNS
from ...pipeline.pack.packing import (
    PIECE_ORIGINS,
    REFUSE_MASKED,
    Packer,
    PackOptions,
    check_prompts,
)
from ...shards.origins import ORIGIN
from ..coverage import LOST_IN_PACKING, OVERLONG_ROWS
from .base import DROPPED, Context, Step

UNLABELLED_ROWS = "truncated rows with nothing to learn"
# Under "refuse-masked". A shard with none is the same under every value of `pack_overlong`.
SPLIT_ROWS = "split rows"

# How plain text is packed.
_PLAIN = {"pack_strategy": "concatenate", "pack_overlong": "split", "position_ids": False}


@dataclass(frozen=True)
class Pack(Step):
    """The options of a job's packing. Their defaults follow from the columns in `Context.made`."""

    name: ClassVar = "pack"
    ids_only: ClassVar = "packing"

    pack: int | None = option(None, "Pack documents into rows of N tokens.", "N", parse=int)
    pack_strategy: str | None = option(
        None,
        "concatenate, or best-fit to keep documents whole. Default: best-fit for documents with "
        "labels or a loss mask, else concatenate.",
        "S",
    )
    pack_overlong: str | None = option(
        None,
        "For a document longer than a row: split, truncate or drop. Default: refuse-masked, which "
        "splits it unless it has a masked prompt.",
        "S",
    )
    position_ids: bool | None = option(
        None,
        "Store positions that restart with each packed document, and mask its first label. "
        "Default: only for documents with labels or a loss mask.",
    )

    def __post_init__(self) -> None:
        if self.pack is None:  # then these values ask for nothing
            vars(self).update({n: None for n, value in _PLAIN.items() if getattr(self, n) == value})

    def prepare(self, context: Context) -> Sequence[Step]:
        if self.pack is None:
            if options := changed(self):
                raise InputError(f"{next(iter(options))} needs pack, the number of tokens in a row")
            return []
        if self.position_ids and context.format_ids_only:
            raise InputError(f"{context.format_ids_only} stores ids alone: leave out position_ids")
        if context.padded:
            raise InputError("packed rows hold no padding: leave out padding, or pack")
        asked = PackOptions(self.pack, self.pack_strategy, self.pack_overlong, self.position_ids)
        left = tuple(name for name in _PLAIN if getattr(self, name) is None)
        return [Packing(asked.settled(context.made), context.made, left)]


class Packing(Step):
    """`Pack`, with its options settled. It carries every column, which has a value for each token.

    `columns` are those of the documents, and `left` the options that were left to streamtok.
    """

    name: ClassVar = Pack.name
    has_state: ClassVar = True
    ids_only: ClassVar = Pack.ids_only

    def __init__(self, options: PackOptions, columns: Sequence[str], left: Sequence[str]) -> None:
        self._options, self._columns, self._left = options, columns, left
        self._packer = Packer(options)

    def chosen(self) -> dict[str, Any]:
        """Return the value of each option that was left to streamtok, as `Pack` takes it."""
        return {name: value for name, value in self._values().items() if name in self._left}

    def identity(self) -> dict[str, Any]:
        return in_use({"pack": self._options.length} | self._values())

    def checks(self) -> Sequence[Step]:
        masks = [name for name in self._columns if name in LOSS_COLUMNS]
        if not masks or self._options.overlong != REFUSE_MASKED:
            return []
        return [_CheckPrompts(self._options.length, ("input_ids", *masks))]

    def schema(self, schema: pa.Schema) -> pa.Schema:
        columns = {column.name: pa.nulls(0, column.type) for column in schema}
        return _table(Packer(self._options).feed(Documents.of(columns), last=True)).schema

    def start(self) -> Step:
        return Packing(self._options, self._columns, self._left)

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        packer = self._packer
        packer.split_rows = packer.overlong_rows = packer.lost_tokens = packer.unlabelled_rows = 0
        tables = []
        for rows in filter(len, batch.to_batches()):
            columns = dict(zip(rows.schema.names, rows.columns, strict=True))
            origins = np.asarray(np.from_dlpack(columns.pop(ORIGIN)), np.int64)
            try:
                tables.append(_table(packer.feed(Documents.of(columns, origins))))
            except RowError as error:  # the rows are no longer numbered as in any input
                raise InputError(f"a document cannot be packed: {error.cause}") from None
        return [pa.concat_tables(tables)]

    def flush(self) -> Iterable[pa.Table]:
        return [_table(self._packer.flush())] if self._packer.held else []

    def count(self, batch: pa.Table, results: Sequence[pa.Table]) -> Mapping[str, int]:
        packer = self._packer
        counts = {
            SPLIT_ROWS: packer.split_rows,
            OVERLONG_ROWS: packer.overlong_rows,
            LOST_IN_PACKING: packer.lost_tokens,
            DROPPED + self.name: packer.overlong_rows if self._options.overlong == "drop" else 0,
            UNLABELLED_ROWS: packer.unlabelled_rows,
        }
        return {name: count for name, count in counts.items() if count}

    def _values(self) -> dict[str, Any]:
        options = self._options
        values = options.strategy, options.overlong, options.position_ids
        return dict(zip(_PLAIN, values, strict=True))


@dataclass(frozen=True)
class _CheckPrompts(Step):
    """Refuses a document with a masked prompt that is longer than a packed row."""

    name: ClassVar = Pack.name

    length: int
    columns: tuple[str, ...]  # the ids, and the labels or loss masks

    def identity(self) -> dict[str, Any]:
        return {}

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        columns = {name: batch[name].combine_chunks() for name in self.columns}
        check_prompts(Documents.of(columns), self.length)
        return [batch]


def _table(columns: Mapping[str, Any]) -> pa.Table:
    names = [ORIGIN if name == PIECE_ORIGINS else name for name in columns]
    return pa.Table.from_arrays([*columns.values()], names)
