"""Arrow IPC shards, in the stream layout that `datasets.Dataset.from_file` maps into memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from ...batches.id_rows import IdRows
from .interface import Format, Opener, WriteOptions, Writer

SUFFIX = ".arrow"


class ArrowSink:
    """Lends a file to an Arrow writer, which may write to it only while it is being called.

    An Arrow writer that is dropped after a failure tries to finish its file, which by then is
    closed, or should stay visibly incomplete. So it gets a buffer, which `drain` empties.
    """

    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> None:
        self._pieces.append(data)

    def drain(self) -> None:
        pieces, self._pieces = self._pieces, []
        for piece in pieces:
            self._file.write(memoryview(piece).cast("B"))


class ArrowWriter(Writer):
    def __init__(self, open: Opener, schema: pa.Schema, options: WriteOptions) -> None:
        super().__init__()
        self._open = open
        self._schema = schema
        self._compression = "zstd" if options.compression == "zstd" else None

    def _start(self) -> None:
        self._sink = ArrowSink(self._open(SUFFIX))
        settings = pa.ipc.IpcWriteOptions(compression=self._compression, use_threads=False)
        self._stream = pa.ipc.new_stream(self._sink, self._schema, options=settings)

    def _append(self, table: pa.Table) -> None:
        self._stream.write_table(table)
        self._sink.drain()

    def _finish(self) -> None:
        self._stream.close()
        self._sink.drain()


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    with open(SUFFIX) as file:
        for batch in pa.ipc.open_stream(file):
            yield IdRows.of(batch["input_ids"])


ARROW = Format("arrow", (SUFFIX,), ArrowWriter, read_ids)
