"""Opens inputs, and reads those that are made of lines in blocks of whole lines."""

from __future__ import annotations

import codecs
import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, NamedTuple

import pyarrow as pa

from .interface import (
    DOCUMENT_LIMIT,
    BadFileError,
    InputFile,
    Section,
    even_sections,
    whole_section,
)
from .opening import open_bytes

_BUFFER_BYTES = 1 << 16
_USUAL_COMPRESSION = 3
# A line's number needs a count of the lines before its section, which past here is too slow.
_COUNTING_LIMIT = 1 << 30


@contextmanager
def open_stream(file: InputFile) -> Iterator[IO[bytes]]:
    """Open a file for its decompressed bytes."""
    with open_bytes(file) as raw:
        if file.codec == "xz":
            import lzma

            try:
                yield lzma.open(raw)  # noqa: SIM115
            except (lzma.LZMAError, EOFError) as error:
                raise OSError(str(error)) from None
        else:
            # A buffer over a remote file too, whose own `readline` takes no limit.
            stream = pa.CompressedInputStream(raw, file.codec) if file.codec else raw
            yield io.BufferedReader(stream, _BUFFER_BYTES)


def check_encoding(file: InputFile) -> None:
    """Refuse UTF-16 at once, since most of its lines would pass for UTF-8."""
    with open_stream(file) as stream:
        if stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise BadFileError("it is in UTF-16 or UTF-32: save it as UTF-8")


def decoded_size(file: InputFile) -> int:
    return file.size * (_USUAL_COMPRESSION if file.codec else 1)


def line_sections(file: InputFile, part_size: int | None) -> list[Section]:
    if file.codec:
        return [whole_section(decoded_size(file), part_size)]
    return even_sections(file.size, file.size, part_size)


class _Origin:
    """Where a section's first line begins."""

    def __init__(self, file: InputFile, offset: int) -> None:
        self._file = file
        self._offset = offset

    def place(self, lines_before: int) -> str:
        if self._offset > _COUNTING_LIMIT:
            return f"line {lines_before + 1} from byte {self._offset}"
        return f"line {self._earlier_lines + lines_before + 1}"

    @cached_property
    def _earlier_lines(self) -> int:
        with open_stream(self._file) as stream:
            steps = range(0, self._offset, _BUFFER_BYTES)
            chunks = (stream.read(min(_BUFFER_BYTES, self._offset - step)) for step in steps)
            return sum(chunk.count(b"\n") for chunk in chunks)


class Lines(NamedTuple):
    data: bytes
    origin: _Origin
    lines_before: int  # in the section

    def split(self) -> tuple[list[int], list[bytes]]:
        """Return the index and the content of each line that is not blank."""
        lines = self.data.splitlines()
        indices = [index for index, line in enumerate(lines) if line and not line.isspace()]
        return indices, [lines[index] for index in indices]

    def place(self, index: int) -> str:
        return self.origin.place(self.lines_before + index)


def read_lines(file: InputFile, section: Section) -> Generator[Lines, None, None]:
    """Yield the lines that begin within the section."""
    stop = section.stop
    with open_stream(file) as stream:
        offset = lines_before = 0
        if stop is not None and section.start:
            offset = stream.seek(section.start - 1)
            offset += len(stream.readline(stop - offset))
        origin = _Origin(file, offset)
        while stop is None or offset < stop:
            size = section.block_size if stop is None else min(section.block_size, stop - offset)
            if not (data := stream.read(size)):
                return
            if not data.endswith(b"\n"):
                data += stream.readline(DOCUMENT_LIMIT)
            if len(data) >= size + DOCUMENT_LIMIT:
                place = origin.place(lines_before + data.count(b"\n", 0, size))
                raise BadFileError(f"{place} is longer than 1 GiB: split that document")
            yield Lines(
                data if offset else data.removeprefix(codecs.BOM_UTF8), origin, lines_before
            )
            offset += len(data)
            lines_before += data.count(b"\n")
