"""Arrow IPC, in the file format and in the stream format that `datasets` saves."""

from __future__ import annotations

import mmap
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from ...storage.addresses import is_remote
from ..columns import Selection
from ..interface import BadFileError, FileBlock, InputFile, Layout, Section, whole_section
from ..opening import open_for_arrow
from ..paths import roots
from ..streams import HEAD_BYTES
from .tables import table_blocks
from .wide_tables import WideRows, is_wide, measured

_FILE_MAGIC = b"ARROW1"


def survey(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    """Read an Arrow file's schema, and return its columns with one section for the whole file."""
    with _mapped(file)[0] as source:
        schema, _ = _open(source)
    return selection.layout(schema, [whole_section(file.size, part_size)])


def blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[FileBlock]:
    """Yield the rows of an Arrow file in blocks, with only the given columns."""
    source, release = _mapped(file)
    with source:
        schema, batches = _open(source)
        names = roots(columns, schema)
        rest: pa.RecordBatch | WideRows | None = None

        def take(count: int) -> pa.RecordBatch | WideRows | None:
            """Return up to `count` more rows from the record batches, or None at the end."""
            nonlocal rest
            while rest is None or not rest.num_rows:
                if (batch := next(batches, None)) is None:
                    return None
                rest = batch = batch.select(names)
                _check_positions(batch)
                if batch.num_rows and is_wide(batch.schema.types):
                    rest = measured(batch)
            taken, rest = rest.slice(0, count), rest.slice(min(count, rest.num_rows))
            return taken

        for block in table_blocks(take, file, section, columns, selection):
            yield block
            release()


def _mapped(file: InputFile) -> tuple[Any, Callable[[], None]]:
    """Open a file for Arrow. Also return a function that frees the pages read so far.

    A local file is memory-mapped, since one record batch may be all of it. Mapped pages count as
    our memory until they are freed.
    """
    if is_remote(file.url) or not file.size:
        return open_for_arrow(file), lambda: None
    with open(file.url, "rb") as local:
        pages = mmap.mmap(local.fileno(), 0, access=mmap.ACCESS_READ)

    def release() -> None:
        """Free the file's resident pages, except on Windows."""
        if sys.platform != "win32":
            pages.madvise(mmap.MADV_DONTNEED)

    return pa.BufferReader(pa.py_buffer(pages)), release


def _open(source: Any) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """Return the schema and record batches of an Arrow IPC file or stream."""
    magic = source.read(len(_FILE_MAGIC))
    source.seek(0)
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if magic == _FILE_MAGIC:
        reader = pa.ipc.open_file(source, options=options)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    stream = pa.ipc.open_stream(source, options=options)
    return stream.schema, _to_the_end(stream, source)


def _to_the_end(stream: pa.RecordBatchReader, source: Any) -> Iterator[pa.RecordBatch]:
    """Yield a stream's batches, and then raise `BadFileError` if more data follows it.

    Arrow would ignore that data.
    """
    yield from stream
    if bytes(source.read(HEAD_BYTES)).strip(b"\0"):
        raise BadFileError(
            "more data follows the end of its Arrow stream: save each stream as a file of its own"
        )


def _check_positions(batch: pa.RecordBatch) -> None:
    """Raise `ArrowInvalid` if a batch has invalid buffers or offsets, which Arrow's reader trusts.

    Text is checked as bytes, so that invalid UTF-8 is refused later, with its row.
    """
    as_bytes = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}
    batch.validate()
    for column in batch.columns:
        (column.view(as_bytes[column.type]) if column.type in as_bytes else column).validate(
            full=True
        )
