"""Arrow IPC shards, in the stream layout that `datasets.Dataset.from_file` maps into memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ...adapters.id_rows import IdRows
from .blocks import MAP_BYTES, Blocks, RowBlock, ShardFiles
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


def _checked_ids(batch: pa.RecordBatch) -> IdRows:
    """Return a batch's ids, after a check of their offsets, which Arrow trusts."""
    batch["input_ids"].validate(full=True)
    return IdRows.of(batch["input_ids"])


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    with open(SUFFIX) as file:
        for batch in pa.ipc.open_stream(file):
            yield _checked_ids(batch)


def _tables(files: ShardFiles, columns: list[str] | None) -> Iterator[pa.Table]:
    with files.open(SUFFIX) as file:
        for batch in pa.ipc.open_stream(file):
            yield pa.Table.from_batches([batch.select(columns) if columns else batch])


def _blocks(files: ShardFiles, options: WriteOptions) -> Blocks:
    """Find the batches by reading through the stream, which has no table of them."""
    mapped = files.folder.local and options.compression != "zstd"
    places, sizes, kept = [], [], []
    with files.open(SUFFIX) as file:
        schema = pa.ipc.open_stream(file).schema
        wanted = pa.ipc.IpcReadOptions(
            included_fields=[schema.get_field_index("input_ids")], use_threads=False
        )

        def stream_of(file: Any) -> pa.RecordBatchReader:
            file.seek(0)
            return pa.ipc.open_stream(file, options=wanted)

        stream, place = stream_of(file), file.tell()
        for batch in stream:
            if batch.num_rows:
                rows = _checked_ids(batch)
                places.append(place)
                sizes.append((batch.num_rows, len(rows.ids)))
                kept += [batch["input_ids"]] * mapped
            place = file.tell()
    has_dictionary = any("dictionary<" in str(kind) for kind in schema.types)

    def load(number: int) -> RowBlock:
        if mapped:
            return RowBlock.of(IdRows.of(kept[number]), mapped=True)
        with files.open(SUFFIX) as file:
            stream = stream_of(file)
            if number and has_dictionary:
                stream.read_next_batch()  # the reader insists on the dictionaries before it
            file.seek(places[number])
            return RowBlock.of(IdRows.of(stream.read_next_batch()["input_ids"]))

    return Blocks.sized(sizes, load, MAP_BYTES + 1000 * len(kept))


ARROW = Format("arrow", (SUFFIX,), ArrowWriter, read_ids, _blocks, _tables)
