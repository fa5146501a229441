"""Plain text: a document for each line that is not blank, or for each file."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from .columns import Selection, bytes_array
from .interface import (
    DOCUMENT_LIMIT,
    BadFileError,
    Batch,
    Block,
    InputFile,
    Layout,
    Section,
    whole_section,
)
from .streams import Lines, check_encoding, decoded_size, line_sections, open_stream, read_lines


def scan(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    if len(selection.texts) > 1:
        raise BadFileError("plain text has no second column to pair with the first")
    check_encoding(file)
    if selection.read.whole_files:
        sections = [whole_section(decoded_size(file), part_size, readers=1)]
    else:
        sections = line_sections(file, part_size)
    return selection.layout(pa.schema({selection.texts[0]: pa.string()}), sections)


def blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[Block]:
    name = selection.texts[0]
    if selection.read.whole_files:
        data = _read_whole(file)
        table = pa.Table.from_arrays([bytes_array([data])], [name])
        yield Block(len(data), lambda: Batch(table, lambda row: ""))
        return
    for lines in read_lines(file, section):
        yield Block(len(lines.data), partial(_load, lines, name))


def _load(lines: Lines, name: str) -> Batch:
    indices, texts = lines.split()
    table = pa.Table.from_arrays([bytes_array(texts)], [name])
    return Batch(table, lambda row: lines.place(indices[row]))


def _read_whole(file: InputFile) -> bytes:
    data = bytearray()
    with open_stream(file) as stream:
        while chunk := stream.read(1 << 20):
            data += chunk
            if len(data) > DOCUMENT_LIMIT:
                raise BadFileError("it is larger than 1 GiB: split it, or read it by lines")
    return bytes(data).removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
