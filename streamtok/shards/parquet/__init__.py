"""Parquet shards. Arrow's parquet module is slow to import, and other formats do without it."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from ...columns.id_rows import IdRows
from ..interface import Format, Opener, WriteOptions, Writer

SUFFIX = ".parquet"
_BUFFER_BYTES = 1 << 20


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


PARQUET = Format("parquet", (SUFFIX,), _writer, read_ids, stores=_stores)
