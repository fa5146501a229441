"""Parquet shards. Arrow's parquet module is slow to import, and other formats do without it."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from ....adapters.id_rows import IdRows
from ..blocks import Blocks, RowBlock, ShardFiles
from ..interface import Format, Opener, WriteOptions, Writer

SUFFIX = ".parquet"
_BUFFER_BYTES = 1 << 20
_FOOTER_GROWTH = 8  # in memory


def _writer(open: Opener, schema: pa.Schema, options: WriteOptions) -> Writer:
    from .writers import new_writer

    return new_writer(open, SUFFIX, schema, options)


def _stores(column: pa.Field) -> bool:
    from .settings import can_store

    return can_store(column.type)


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    import pyarrow.parquet as pq

    with open(SUFFIX) as file:
        shard = pq.ParquetFile(file, pre_buffer=False, buffer_size=_BUFFER_BYTES)
        for group in range(shard.num_row_groups):
            table = shard.read_row_group(group, ["input_ids"], use_threads=False)
            yield from map(IdRows.of, table["input_ids"].chunks)


def _tables(files: ShardFiles, columns: list[str] | None) -> Iterator[pa.Table]:
    import pyarrow.parquet as pq

    with files.open(SUFFIX) as file:
        shard = pq.ParquetFile(file, pre_buffer=False)
        for group in range(shard.num_row_groups):
            table = shard.read_row_group(group, columns, use_threads=False)
            yield table.select(columns) if columns else table


def _blocks(files: ShardFiles, options: WriteOptions) -> Blocks:
    import pyarrow.parquet as pq

    with files.open(SUFFIX) as file:
        footer = pq.read_metadata(file)

    def load(number: int) -> RowBlock:
        with files.open(SUFFIX) as file:
            shard = pq.ParquetFile(file, metadata=footer, pre_buffer=False)
            table = shard.read_row_group(number, ["input_ids"], use_threads=False)
        return RowBlock.of(IdRows.of(table["input_ids"].combine_chunks()))

    paths = [column.path for column in footer.schema]
    leaf = next(at for at, path in enumerate(paths) if path.startswith("input_ids.list."))
    groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
    sizes = [(group.num_rows, group.column(leaf).num_values) for group in groups]
    # The footer counts a row without tokens as one value.
    if sum(values for _, values in sizes) != files.shard.tokens:
        blocks = (load(number).rows for number in range(len(groups)))
        sizes = [(len(rows.starts) + 1, rows.size) for rows in blocks if rows]
    return Blocks.sized(sizes, load, _FOOTER_GROWTH * footer.serialized_size)


PARQUET = Format("parquet", (SUFFIX,), _writer, read_ids, _blocks, _tables, stores=_stores)
