"""Turns encoded rows into the files of one shard, packing them on the way if asked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from ..columns.pack import Packer
from ..shards import Opener, WriteOptions, Writer, Written, format_named


class Sink(Protocol):
    def write(self, table: pa.Table) -> None: ...

    def close(self) -> Written: ...


@dataclass(frozen=True)
class Output:
    format: str
    schema: pa.Schema  # of the stored rows
    options: WriteOptions
    pack: int | None
    pack_strategy: str

    def sink(self, open: Opener) -> Sink:
        writer = format_named(self.format).writer(open, self.schema, self.options)
        if self.pack is None:
            return writer
        return _PackingSink(Packer(self.pack, self.pack_strategy), writer)


class _PackingSink:
    def __init__(self, packer: Packer, writer: Writer) -> None:
        self._packer = packer
        self._writer = writer
        self._null_rows = 0

    def write(self, table: pa.Table) -> None:
        self._null_rows += table["input_ids"].null_count
        self._writer.write(self._packer.feed(table))

    def close(self) -> Written:
        self._writer.write(self._packer.flush())
        empty_rows = self._packer.skipped - self._null_rows
        return self._writer.close()._replace(null_rows=self._null_rows, empty_rows=empty_rows)
