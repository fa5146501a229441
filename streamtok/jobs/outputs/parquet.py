"""Parquet shards, with an encoding chosen for each kind of column."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...batches.id_rows import IdRows
from .arrow import ArrowSink
from .interface import Format, Opener, WriteOptions, Writer

SUFFIX = ".parquet"

# Columns with an integer for each token. They are nearly all of a shard's bytes and writing time.
_PER_TOKEN = ("input_ids", "offset_mapping", "word_ids")


class ParquetWriter(Writer):
    """Each table becomes a row group."""

    def __init__(self, open: Opener, schema: pa.Schema, options: WriteOptions) -> None:
        super().__init__()
        self._open = open
        self._schema = schema
        self._compression = options.compression

    def _start(self) -> None:
        self._sink = ArrowSink(self._open(SUFFIX))
        settings = _settings(self._schema, self._compression)
        self._file = pq.ParquetWriter(self._sink, self._schema, **settings)

    def _append(self, table: pa.Table) -> None:
        self._file.write_table(table, row_group_size=table.num_rows)
        self._sink.drain()

    def _finish(self) -> None:
        self._file.close()
        self._sink.drain()


def _settings(schema: pa.Schema, compression: str | None) -> dict[str, Any]:
    """Choose encodings that Spark 3.5 and DuckDB read, which rules out BYTE_STREAM_SPLIT."""
    encodings, codecs, others = {}, {}, []
    for leaf in _leaves(schema):
        name = leaf.path.partition(".")[0]
        if name in _PER_TOKEN and leaf.physical_type == "INT32":
            # Ids repeat as whole values, which zstd finds only if they are not bit-packed.
            plain = compression == "zstd" and name == "input_ids"
            encodings[leaf.path] = "PLAIN" if plain else "DELTA_BINARY_PACKED"
            codecs[leaf.path] = compression or "none"
        else:
            others.append(leaf.path)
            codecs[leaf.path] = compression or "zstd"
    return {
        "column_encoding": encodings,
        "compression": codecs,
        "use_dictionary": others,
        "write_statistics": others,
        "write_batch_size": 8192,
    }


def _leaves(schema: pa.Schema) -> list[pq.ColumnSchema]:
    """The physical columns that hold `schema`, whose paths the writer's options must name."""
    empty = pa.BufferOutputStream()
    pq.write_metadata(schema, empty)
    return list(pq.read_metadata(pa.BufferReader(empty.getvalue())).schema)


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    with open(SUFFIX) as file:
        shard = pq.ParquetFile(file)
        for group in range(shard.num_row_groups):
            table = shard.read_row_group(group, ["input_ids"], use_threads=False)
            yield from map(IdRows.of, table["input_ids"].chunks)


PARQUET = Format("parquet", (SUFFIX,), ParquetWriter, read_ids)
