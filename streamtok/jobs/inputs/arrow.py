"""Arrow IPC, in the file format and in the stream format that `datasets` saves."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from .columns import Selection
from .interface import Block, InputFile, Layout, Section, whole_section
from .streams import open_for_arrow
from .tables import table_blocks

_FILE_MAGIC = b"ARROW1"


def survey(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    with open_for_arrow(file, mapped=True) as source:
        schema, _ = _open(source)
    return selection.layout(schema, [whole_section(file.size, part_size)])


def blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[Block]:
    # Mapped, since one record batch may be the whole file.
    with open_for_arrow(file, mapped=True) as source:
        _, batches = _open(source)
        rest: pa.RecordBatch | None = None

        def take(count: int) -> pa.RecordBatch | None:
            nonlocal rest
            while rest is None or not rest.num_rows:
                if (batch := next(batches, None)) is None:
                    return None
                rest = batch.select(list(columns))
                _check_positions(rest)
            taken, rest = rest.slice(0, count), rest.slice(min(count, rest.num_rows))
            return taken

        yield from table_blocks(take, section, columns)


def _open(source: Any) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    magic = source.read(len(_FILE_MAGIC))
    source.seek(0)
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if magic == _FILE_MAGIC:
        reader = pa.ipc.open_file(source, options=options)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    stream = pa.ipc.open_stream(source, options=options)
    return stream.schema, iter(stream)


def _check_positions(batch: pa.RecordBatch) -> None:
    """Arrow trusts a file's offsets. Text is checked as bytes, to be refused with its row later."""
    as_bytes = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}
    batch.validate()
    for column in batch.columns:
        (column.view(as_bytes[column.type]) if column.type in as_bytes else column).validate(
            full=True
        )
