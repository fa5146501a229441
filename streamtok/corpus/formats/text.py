"""Plain text: a document for each line that is not blank, between separators, or for each file."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from ... import kernel
from ...adapters.arrays import bytes_array
from ..arrays import kernel_array, one_value
from ..buffers import Buffer, Padded
from ..columns import Selection
from ..interface import (
    DOCUMENT_LIMIT,
    LONG_DOCUMENT,
    BadFileError,
    FileBatch,
    FileBlock,
    InputFile,
    Layout,
    Section,
    whole_section,
)
from ..streams import HEAD_BYTES, as_plain_text, decoded_size, open_stream, read_head
from ..template import unescaped
from .cutting import Cut, Spans, cut_separated
from .records import Records, line_sections, read_lines, records_of, runs

if kernel.AVAILABLE:
    from ...kernel import _native


def survey(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    """Return a text file's one column and its sections. UTF-16 and a pair column are refused."""
    if len(selection.texts) > 1:
        raise BadFileError("plain text has no second column to pair with the first")
    with open_stream(file, 0, HEAD_BYTES) as stream:
        read_head(stream)
    if selection.read.whole_files:
        sections = [whole_section(decoded_size(file), part_size, readers=1)]
    elif selection.read.separator:
        sections = [whole_section(decoded_size(file), part_size)]
    else:
        sections = line_sections(file, selection, part_size)
    return selection.layout(pa.schema({selection.texts[0]: pa.string()}), sections)


def blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[FileBlock]:
    """Yield the documents in one section of a text file, in blocks."""
    if selection.read.whole_files:
        found = _read_whole(file)
    elif selection.read.separator:
        found = _read_separated(file, section, selection.read.separator)
    else:
        found = read_lines(file, section, selection.numbers_rows)
    for records in found:
        yield records.block(partial(_load, file, selection))


def _read_whole(file: InputFile) -> Iterator[Records]:
    """Yield a whole file as one block of one record, or raise `BadFileError` past 1 GiB."""
    buffer = Buffer(file, LONG_DOCUMENT if file.codec else min(file.size, DOCUMENT_LIMIT) + 1)
    with open_stream(file) as stream:
        if buffer.read(as_plain_text(stream), DOCUMENT_LIMIT + 1):
            raise BadFileError("it is larger than 1 GiB: split it, or read it by lines")
    spans = np.array([[0, buffer.size, 0]], np.uint32)
    yield Records(buffer.padded(), buffer.size, spans.view, lambda line: "", 0)


def _read_separated(file: InputFile, section: Section, separator: str) -> Iterator[Records]:
    """Yield blocks of the documents between the occurrences of `separator` in a file."""
    between = unescaped(separator).replace("\r\n", "\n").encode(errors="surrogateescape")

    def cut(data: Padded, in_array: bool, last: bool) -> Cut:
        """Find the documents between separators in a block. `in_array` is only for JSON."""
        return cut_separated(data, between, last)

    with open_stream(file) as stream:
        yield from records_of(as_plain_text(stream), file, section.block_size, cut)


def _load(file: InputFile, selection: Selection, records: Records) -> FileBatch:
    """Convert a block of text records to a batch with one row for each."""
    spans = records.cut()
    texts = pa.chunked_array(
        [_texts(records.data, spans[start:stop]) for start, stop in runs(spans)]
    )
    table = pa.Table.from_arrays([texts], selection.sources)
    table = selection.finish(table, file, lambda: records.first_row + np.arange(len(spans)))
    place = records.place
    return FileBatch(table, lambda row: place(int(spans[row, 2])))


def _texts(data: Padded, spans: Spans) -> pa.Array:
    """Return the bytes at `spans` as an Arrow binary array. A single span is not copied."""
    if len(spans) == 1:
        return one_value(data[spans[0, 0] : spans[0, 1]], pa.binary())
    if kernel.AVAILABLE:
        return kernel_array(_native.read.gather(data, spans.reshape(-1)), pa.binary())
    texts = [data[start:stop].tobytes() for start, stop, _ in spans.tolist()]
    return bytes_array(texts).cast(pa.binary())
