"""Arrow IPC shards, in the stream layout that `datasets.Dataset.from_file` maps into memory."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from ..columns.id_rows import IdRows
from .interface import Format, Opener, WriteOnly, WriteOptions, Writer

SUFFIX = ".arrow"


class ArrowWriter(Writer):
    def __init__(self, open: Opener, schema: pa.Schema, options: WriteOptions) -> None:
        super().__init__(open)
        self._schema = schema
        self._compression = "zstd" if options.compression == "zstd" else None

    def _start(self) -> None:
        sink = WriteOnly(self._open(SUFFIX))
        settings = pa.ipc.IpcWriteOptions(compression=self._compression, use_threads=False)
        self._stream = pa.ipc.new_stream(sink, self._schema, options=settings)

    def _append(self, table: pa.Table) -> None:
        self._stream.write_table(table)

    def _finish(self) -> None:
        self._stream.close()


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    with open(SUFFIX) as file:
        for batch in pa.ipc.open_stream(file):
            yield IdRows.of(batch["input_ids"])


ARROW = Format("arrow", (SUFFIX,), ArrowWriter, read_ids)
