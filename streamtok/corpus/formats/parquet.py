"""Parquet files. A section is a run of row groups, or a single one of several parts."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from ..columns import Selection
from ..interface import (
    DOCUMENT_LIMIT,
    LONG_DOCUMENT,
    TOO_LONG,
    BadFileError,
    FileBlock,
    InputFile,
    Layout,
    Section,
    choose_part_size,
    whole_section,
)
from ..opening import announce, open_for_arrow
from .tables import Take, rows_ahead, table_blocks
from .wide_tables import decoding_ahead, is_wide

_BUFFER_BYTES = 1 << 20


def survey(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    """Read a Parquet file's footer, and return its columns and its sections of row groups.

    Raises `BadFileError` if the footer shows a value of over 1 GiB.
    """
    with open_for_arrow(file) as source:
        parquet = pq.ParquetFile(source)
        layout = selection.layout(parquet.schema_arrow, [])
    leaves, metadata = _leaves(parquet, layout.columns), parquet.metadata
    sizes = []
    for number in range(metadata.num_row_groups):
        chunks = _chunks(metadata.row_group(number), leaves)
        sizes.append(sum(chunk.total_uncompressed_size for chunk in chunks))
        # Arrow decodes a whole value at once, so the footer is the only earlier sign of its size.
        if sizes[-1] > DOCUMENT_LIMIT and any(map(_has_long_value, chunks)):
            raise BadFileError(f"a value in row group {number} {TOO_LONG}")
    return layout._replace(sections=_sections(sizes, part_size))


def _leaves(parquet: pq.ParquetFile, paths: Collection[str]) -> list[int]:
    """Return the indices of the Parquet leaf columns behind these columns or struct members."""
    names = set(parquet.schema_arrow.names)
    members = tuple(f"{path}." for path in paths if path not in names)
    return [
        at
        for at, path in enumerate(leaf.path for leaf in parquet.metadata.schema)
        if path in paths or path.partition(".")[0] in paths or path.startswith(members)
    ]


def _chunks(group: pq.RowGroupMetaData, leaves: list[int]) -> list[pq.ColumnChunkMetaData]:
    """Return a row group's column chunk metadata for these leaf columns."""
    return [group.column(at) for at in leaves]


def _has_long_value(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether a column chunk's average value is over the size limit of a document."""
    return bool(
        chunk.total_uncompressed_size > max(1, chunk.num_values) * (DOCUMENT_LIMIT + _BUFFER_BYTES)
    )


def _stored_range(chunk: pq.ColumnChunkMetaData) -> tuple[int, int]:
    """Return the (start, stop) bytes of a column chunk in its file."""
    start = min(chunk.data_page_offset, chunk.dictionary_page_offset or chunk.data_page_offset)
    return start, start + chunk.total_compressed_size


def _chunks_of(
    parquet: pq.ParquetFile, groups: range, paths: Collection[str]
) -> Iterator[pq.ColumnChunkMetaData]:
    """Yield the metadata of the column chunks that hold these columns in these row groups."""
    leaves = _leaves(parquet, paths)
    for number in groups:
        yield from _chunks(parquet.metadata.row_group(number), leaves)


def _is_wide_and_full(parquet: pq.ParquetFile, groups: range, paths: Collection[str]) -> bool:
    """Whether `paths` are 32 or more flat columns, with no nulls by these groups' statistics."""
    schema = parquet.schema_arrow
    types = dict(zip(schema.names, schema.types, strict=True))
    if not is_wide([types.get(path, pa.null()) for path in paths]):
        return False
    facts = (chunk.statistics for chunk in _chunks_of(parquet, groups, paths))
    return all(known is not None and known.null_count == 0 for known in facts)


def _sections(sizes: list[int], asked: int | None) -> list[Section]:
    """Group consecutive row groups, given by their sizes, into sections of about a part each.

    `asked` is the user's part size, if any. A large row group becomes one section of several parts.
    """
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
) -> Iterator[FileBlock]:
    """Yield the rows of one section of a Parquet file in blocks, with only the given columns.

    A block of over 16 MiB is held back until Arrow has freed the pages that it was decoded from.
    """
    held: list[FileBlock] = []
    try:
        # Arrow keeps two more copies of a long document until it has read past its pages. So that
        # block waits for the end, or for a full block after it.
        for block in _blocks(file, section, columns, selection):
            if held and block.size >= section.block_size:
                pa.default_memory_pool().release_unused()
                yield held.pop()
            if held or block.size > LONG_DOCUMENT:
                held.append(block)
            else:
                yield block
    except Exception:
        yield from held
        raise
    if held:
        pa.default_memory_pool().release_unused()
    yield from held


def _blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[FileBlock]:
    """Yield the rows of one section's row groups in blocks, as soon as they are decoded."""
    with open_for_arrow(file) as source:
        # By default Arrow would hold a whole row group, however large.
        parquet = pq.ParquetFile(
            source, pre_buffer=False, buffer_size=_BUFFER_BYTES, page_checksum_verification=True
        )
        groups = range(parquet.num_row_groups)[section.start : section.stop]
        if not groups:
            return
        first_row = sum(parquet.metadata.row_group(at).num_rows for at in range(section.start))
        announce(source, map(_stored_range, _chunks_of(parquet, groups, columns)))
        batches = parquet.iter_batches(1, groups, list(columns), use_threads=False)

        def decode(count: int) -> pa.RecordBatch | None:
            """Decode up to `count` more rows, or return None at the end."""
            parquet.reader.set_batch_size(count)
            return next(batches, None)

        take: Take = decode
        if _is_wide_and_full(parquet, groups, columns):
            take = decoding_ahead(decode, rows_ahead)
        yield from table_blocks(take, file, section, columns, selection, first_row)
