"""Parquet files. A section is a run of row groups, or a single one of several parts."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from .columns import Selection
from .interface import Block, InputFile, Layout, Section, choose_part_size, whole_section
from .opening import open_for_arrow
from .tables import table_blocks

_BUFFER_BYTES = 1 << 20


def scan(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    with open_for_arrow(file) as source:
        parquet = pq.ParquetFile(source)
        layout = selection.layout(parquet.schema_arrow, [])
        sizes = _group_sizes(parquet.metadata, layout.columns)
    return layout._replace(sections=_sections(sizes, part_size))


def _group_sizes(metadata: pq.FileMetaData, columns: dict[str, str]) -> list[int]:
    """The uncompressed bytes that each row group has in the columns to read."""
    leaves = [
        at
        for at, leaf in enumerate(metadata.schema)
        if leaf.path in columns or leaf.path.partition(".")[0] in columns
    ]
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [sum(group.column(at).total_uncompressed_size for at in leaves) for group in groups]


def _sections(sizes: list[int], asked: int | None) -> list[Section]:
    part_size = choose_part_size(sum(sizes), asked)
    sections: list[Section] = []
    start = size = first_part = 0
    for stop, group_size in enumerate(sizes, 1):
        size += group_size
        if stop == len(sizes) or size + sizes[stop] // 2 >= part_size:
            parts = max(1, round(size / part_size))
            sections.append(Section(start, stop, size, max(1, size // parts), first_part, parts))
            start, size, first_part = stop, 0, first_part + parts
    # The sizes are those after dictionary encoding, which repeated texts far exceed. Where no later
    # section needs a first part number, the count of parts can be left to the reading.
    return sections if len(sections) > 1 else [whole_section(sum(sizes), asked)]


def blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[Block]:
    with open_for_arrow(file) as source:
        # By default Arrow would hold a whole row group, however large.
        parquet = pq.ParquetFile(source, pre_buffer=False, buffer_size=_BUFFER_BYTES)
        groups = range(parquet.num_row_groups)[section.start : section.stop]
        if not groups:
            return
        first_row = sum(parquet.metadata.row_group(at).num_rows for at in range(section.start))
        batches = parquet.iter_batches(1, groups, list(columns), use_threads=False)

        def take(count: int) -> pa.RecordBatch | None:
            parquet.reader.set_batch_size(count)
            return next(batches, None)

        yield from table_blocks(take, section, columns, first_row)
