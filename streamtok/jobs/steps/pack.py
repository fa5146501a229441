"""Packs documents into rows of a fixed length."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa

from ...columns.pack import Packer
from ...errors import InputError
from ...errors.warning import warn
from ...options.declaring import changed, option
from ...shards.origins import ORIGIN
from ..coverage import LOST_IN_PACKING, OVERLONG_ROWS
from .base import DROPPED, Context, Step

UNLABELLED_ROWS = "truncated rows with nothing to learn"
PACKS_PADDING = "padding is packed as if it were text: encode with --padding false"


@dataclass(frozen=True)
class Pack(Step):
    """Every column that reaches it has a value for each token, and is carried."""

    name: ClassVar = "pack"
    has_state: ClassVar = True
    ids_only: ClassVar = "packing"

    pack: int | None = option(None, "Pack documents into rows of N tokens.", "N", parse=int)
    pack_strategy: str = option(
        "concatenate", "concatenate (the default), or best-fit to keep documents whole.", "S"
    )
    pack_overlong: str = option(
        "split", "For a document longer than a row: split (the default), truncate or drop.", "S"
    )
    position_ids: bool = option(
        False, "Store positions that restart with each packed document, and mask its first label."
    )

    def prepare(self, context: Context) -> Sequence[Step]:
        if (options := changed(self)) and self.pack is None:
            raise InputError(f"{next(iter(options))} needs pack, the number of tokens in a row")
        if self.position_ids and context.format_ids_only:
            raise InputError(f"{context.format_ids_only} stores ids alone: leave out position_ids")
        if context.padded and self.pack is not None:
            warn(PACKS_PADDING)
        return super().prepare(context)

    def schema(self, schema: pa.Schema) -> pa.Schema:
        return self.packer(schema).schema

    def start(self) -> Step:
        return _Packing(self)

    def packer(self, schema: pa.Schema) -> Packer:
        assert self.pack is not None
        return Packer(
            self.pack,
            self.pack_strategy,
            tag=ORIGIN,
            overlong=self.pack_overlong,
            carried=[column for column in schema if column.name not in ("input_ids", ORIGIN)],
            position_ids=self.position_ids,
        )


class _Packing(Step):
    """The packing of one shard."""

    name: ClassVar = Pack.name
    has_state: ClassVar = True

    def __init__(self, options: Pack) -> None:
        self._options = options
        self._packer: Packer | None = None

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        self._packer = self._packer or self._options.packer(batch.schema)
        self._packer.overlong_rows = self._packer.lost_tokens = self._packer.unlabelled_rows = 0
        return [self._packer.feed(batch)]

    def flush(self) -> Iterable[pa.Table]:
        return [self._packer.flush()] if self._packer else []

    def count(self, batch: pa.Table, results: Sequence[pa.Table]) -> Mapping[str, int]:
        if not self._packer or not (rows := self._packer.overlong_rows):
            return {}
        counts = {OVERLONG_ROWS: rows, LOST_IN_PACKING: self._packer.lost_tokens}
        if self._options.pack_overlong == "drop":
            counts[DROPPED + self.name] = rows
        if self._packer.unlabelled_rows:
            counts[UNLABELLED_ROWS] = self._packer.unlabelled_rows
        return counts
