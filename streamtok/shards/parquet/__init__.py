"""Parquet shards, with an encoding chosen for each kind of column."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...columns.id_rows import IdRows
from ..interface import Format, Opener, WriteOptions, Writer
from . import pages
from .splicing import SplicedFile

SUFFIX = ".parquet"

# Columns with integers for each token. They are nearly all of a shard's bytes and writing time.
_PER_TOKEN = ("input_ids", "offset_mapping", "word_ids")


class ParquetWriter(Writer):
    """Each table becomes a row group. Arrow encodes the columns that the kernel does not."""

    def __init__(self, open: Opener, schema: pa.Schema, options: WriteOptions) -> None:
        super().__init__(open)
        self._schema = schema
        paths = [leaf.path for leaf in _leaves(schema)]
        per_token = {
            column.name: leaf.path
            for column in schema
            if column.name in _PER_TOKEN and pa.types.is_list(column.type)
            for leaf in _leaves(pa.schema([column]))
            # Options go by path, which a column with dots in its name may share.
            if leaf.physical_type == "INT32" and paths.count(leaf.path) == 1
        }
        self._settings = _settings(paths, per_token, options.compression)
        # The kernel's pages are not compressed.
        spliced = {} if options.compression == "zstd" else per_token
        self._leaf_numbers = {name: paths.index(path) for name, path in spliced.items()}

    def _start(self) -> None:
        self._file = SplicedFile(self._open(SUFFIX))

    def _append(self, table: pa.Table) -> None:
        replacements = {}
        for name, leaf_number in self._leaf_numbers.items():
            field = self._schema.field(name)
            if pages.can_encode(field, table[name]):
                replacements[leaf_number] = pages.encode(table[name])
                # Arrow gets nulls in its place, and so still describes the column in the footer.
                place = self._schema.get_field_index(name)
                table = table.set_column(place, field, pa.nulls(table.num_rows, field.type))
        group = pa.BufferOutputStream()
        with pq.ParquetWriter(group, self._schema, **self._settings) as writer:
            writer.write_table(table, row_group_size=table.num_rows)
        self._file.add_row_group(memoryview(group.getvalue()).cast("B"), replacements)

    def _finish(self) -> None:
        self._file.finish()


def _settings(
    paths: list[str], per_token: dict[str, str], compression: str | None
) -> dict[str, Any]:
    """Choose encodings that Spark 3.5 and DuckDB read, which rules out BYTE_STREAM_SPLIT."""
    encodings = dict.fromkeys(per_token.values(), "DELTA_BINARY_PACKED")
    if compression == "zstd" and "input_ids" in per_token:
        # Ids repeat as whole values, which zstd finds only if they are not bit-packed.
        encodings[per_token["input_ids"]] = "PLAIN"
    others = [path for path in paths if path not in encodings]
    return {
        "column_encoding": encodings,
        "compression": compression
        or dict.fromkeys(encodings, "none") | dict.fromkeys(others, "zstd"),
        "use_dictionary": others,
        "write_statistics": others,
        "write_page_index": False,  # it would lie outside the row group, which is all that is kept
    }


def _leaves(schema: pa.Schema) -> list[pq.ColumnSchema]:
    """The physical columns that hold `schema`, whose paths the writer's options must name."""
    empty = pa.BufferOutputStream()
    pq.write_metadata(schema, empty)
    return list(pq.read_metadata(pa.BufferReader(empty.getvalue())).schema)


def _stores(column: pa.Field) -> bool:
    try:
        _leaves(pa.schema([column]))
    except pa.ArrowException:
        return False
    return True


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    with open(SUFFIX) as file:
        shard = pq.ParquetFile(file)
        for group in range(shard.num_row_groups):
            table = shard.read_row_group(group, ["input_ids"], use_threads=False)
            yield from map(IdRows.of, table["input_ids"].chunks)


PARQUET = Format("parquet", (SUFFIX,), ParquetWriter, read_ids, stores=_stores)
