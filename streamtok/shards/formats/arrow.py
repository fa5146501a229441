"""Arrow IPC shards, in the stream layout that `datasets.Dataset.from_file` maps into memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from ...adapters.id_rows import IdRows
from .blocks import MAP_BYTES, Blocks, LossBlock, RowBlock, ShardFiles
from .interface import Format, Opener, WriteOnly, WriteOptions, Writer
from .labels import loss_names

SUFFIX = ".arrow"


class ArrowWriter(Writer):
    """Writes a shard as one Arrow IPC stream, compressed with zstd if that is asked for."""

    def __init__(self, open: Opener, schema: pa.Schema, options: WriteOptions) -> None:
        """Note the schema, and whether to use zstd. No file is opened until the first row."""
        super().__init__(open)
        self._schema = schema
        self._compression = "zstd" if options.compression == "zstd" else None

    def _start(self) -> None:
        """Open the shard's file, and begin the stream."""
        sink = WriteOnly(self._open(SUFFIX))
        settings = pa.ipc.IpcWriteOptions(compression=self._compression, use_threads=False)
        self._stream = pa.ipc.new_stream(sink, self._schema, options=settings)

    def _append(self, table: pa.Table) -> None:
        """Write the table's record batches to the stream."""
        self._stream.write_table(table)

    def _finish(self) -> None:
        """Write the stream's end marker."""
        self._stream.close()


def _checked_ids(batch: pa.RecordBatch) -> IdRows:
    """Return a batch's `input_ids`, or raise `ArrowInvalid` if their offsets are damaged.

    Arrow's reader trusts the offsets in a file.
    """
    batch["input_ids"].validate(full=True)
    return IdRows.of(batch["input_ids"])


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    """Yield the ids of each batch of a shard."""
    with open(SUFFIX) as file:
        for batch in pa.ipc.open_stream(file):
            yield _checked_ids(batch)


def _tables(files: ShardFiles, columns: list[str] | None) -> Iterator[pa.Table]:
    """Yield each batch of a shard, with these columns or all."""
    with files.open(SUFFIX) as file:
        for batch in pa.ipc.open_stream(file):
            yield pa.Table.from_batches([batch.select(columns) if columns else batch])


def _stream_of(file: Any, schema: pa.Schema, names: Sequence[str]) -> pa.RecordBatchReader:
    """Rewind an Arrow stream of this `schema`; return a reader of `input_ids` and of `names`."""
    file.seek(0)
    fields = [schema.get_field_index(name) for name in ("input_ids", *names)]
    return pa.ipc.open_stream(
        file, options=pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    )


def _blocks(files: ShardFiles, options: WriteOptions) -> Blocks:
    """Open a shard with a block for each batch. The stream has no index, so it is read through."""
    mapped = files.folder.local and options.compression != "zstd"
    places, sizes, kept = [], [], []
    with files.open(SUFFIX) as file:
        schema = pa.ipc.open_stream(file).schema
        stream = _stream_of(file, schema, loss_names(schema.names) if mapped else [])
        place = file.tell()
        for batch in stream:
            if batch.num_rows:
                rows = _checked_ids(batch)
                places.append(place)
                sizes.append((batch.num_rows, len(rows.ids)))
                kept += [batch] * mapped
            place = file.tell()
    has_dictionary = any("dictionary<" in str(kind) for kind in schema.types)

    def read(number: int, names: Sequence[str]) -> pa.RecordBatch:
        """Return batch `number` with its ids and the columns `names`, from the map or the file."""
        if mapped:
            return kept[number]
        with files.open(SUFFIX) as file:
            stream = _stream_of(file, schema, names)
            if number and has_dictionary:
                stream.read_next_batch()  # the reader insists on the dictionaries before it
            file.seek(places[number])
            return stream.read_next_batch()

    def load(number: int) -> RowBlock:
        """Return the ids and row borders of batch `number`."""
        return RowBlock.of(IdRows.of(read(number, [])["input_ids"]), mapped)

    def load_loss(number: int, names: Sequence[str]) -> LossBlock:
        """Return the labels or loss masks `names` of batch `number`."""
        return LossBlock.of(read(number, names), names, mapped)

    return Blocks.sized(sizes, load, MAP_BYTES + 1000 * len(kept))._replace(load_loss=load_loss)


ARROW = Format("arrow", (SUFFIX,), ArrowWriter, read_ids, _blocks, _tables)
