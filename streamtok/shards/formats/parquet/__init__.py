"""Parquet shards. Arrow's parquet module is slow to import, and other formats do without it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa

from ....adapters.id_rows import IdRows
from ..blocks import Blocks, LossBlock, RowBlock, ShardFiles
from ..interface import Format, Opener, WriteOptions, Writer

SUFFIX = ".parquet"
_BUFFER_BYTES = 1 << 20
_FOOTER_GROWTH = 8  # in memory


def _writer(open: Opener, schema: pa.Schema, options: WriteOptions) -> Writer:
    """Return a writer of a Parquet shard, importing Arrow's parquet module only now."""
    from .writers import new_writer

    return new_writer(open, SUFFIX, schema, options)


def _stores(column: pa.Field) -> bool:
    """Tell whether Parquet has a type for this column."""
    from .settings import can_store

    return can_store(column.type)


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    """Yield the ids of each row group of a shard."""
    import pyarrow.parquet as pq

    with open(SUFFIX) as file:
        shard = pq.ParquetFile(file, pre_buffer=False, buffer_size=_BUFFER_BYTES)
        for group in range(shard.num_row_groups):
            table = shard.read_row_group(group, ["input_ids"], use_threads=False)
            yield from map(IdRows.of, table["input_ids"].chunks)


def _tables(files: ShardFiles, columns: list[str] | None) -> Iterator[pa.Table]:
    """Yield each row group of a shard, with these columns or all."""
    import pyarrow.parquet as pq

    with files.open(SUFFIX) as file:
        shard = pq.ParquetFile(file, pre_buffer=False)
        for group in range(shard.num_row_groups):
            table = shard.read_row_group(group, columns, use_threads=False)
            yield table.select(columns) if columns else table


def _blocks(files: ShardFiles, options: WriteOptions) -> Blocks:
    """Open a shard with a block for each row group."""
    import pyarrow.parquet as pq

    with files.open(SUFFIX) as file:
        footer = pq.read_metadata(file)

    def read(number: int, names: Sequence[str]) -> pa.RecordBatch:
        """Read the ids and the columns `names` of row group `number`, as one batch."""
        with files.open(SUFFIX) as file:
            shard = pq.ParquetFile(file, metadata=footer, pre_buffer=False)
            table = shard.read_row_group(number, ["input_ids", *names], use_threads=False)
        columns = [column.combine_chunks() for column in table.columns]
        return pa.RecordBatch.from_arrays(columns, table.column_names)

    def load(number: int) -> RowBlock:
        """Return the ids and row borders of row group `number`."""
        return RowBlock.of(IdRows.of(read(number, [])["input_ids"]))

    def load_loss(number: int, names: Sequence[str]) -> LossBlock:
        """Return the labels or loss masks `names` of row group `number`."""
        return LossBlock.of(read(number, names), names)

    paths = [column.path for column in footer.schema]
    leaf = next(at for at, path in enumerate(paths) if path.startswith("input_ids.list."))
    groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
    sizes = [(group.num_rows, group.column(leaf).num_values) for group in groups]
    # The footer counts a row without tokens as one value.
    if sum(values for _, values in sizes) != files.shard.tokens:
        blocks = (load(number).rows for number in range(len(groups)))
        sizes = [(len(rows.starts) + 1, rows.size) for rows in blocks if rows]
    memory = _FOOTER_GROWTH * footer.serialized_size
    return Blocks.sized(sizes, load, memory)._replace(load_loss=load_loss)


PARQUET = Format("parquet", (SUFFIX,), _writer, read_ids, _blocks, _tables, stores=_stores)
