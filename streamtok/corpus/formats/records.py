"""Reads a stream in blocks of whole records: lines, JSON values, or separated texts."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..buffers import SLACK, Buffer, Padded
from ..columns import Selection
from ..interface import (
    DOCUMENT_LIMIT,
    LONG_DOCUMENT,
    TOO_LONG,
    BadFileError,
    FileBatch,
    FileBlock,
    InputFile,
    Section,
    even_sections,
    whole_section,
)
from ..streams import HEAD_BYTES, Stream, decoded_size, open_stream
from .cutting import Cut, Spans, count_lines, cut_lines

# A line's number needs a count of the lines before its section, which past here is too slow.
_COUNTING_LIMIT = 1 << 30


class Records(NamedTuple):
    """A block of bytes that holds whole records, not yet parsed."""

    data: Padded
    size: int
    # Finds the records. That is costly for lines, and so is left to the thread that loads them.
    cut: Callable[[], Spans]
    # Given how many lines of the block precede a line, returns its place in the file, as "line 7".
    place: Callable[[int], str]
    first_row: int  # in the file, if the rows are numbered

    def block(self, load: Callable[[Records], FileBatch]) -> FileBlock:
        """Return a `FileBlock` that calls `load` on these records when it is loaded."""
        # A long document is decoded where it lies, which can be done only once.
        task = partial(load, self)
        return FileBlock(self.size, cache(task) if self.size > LONG_DOCUMENT else task)


def is_long(spans: Spans) -> bool:
    """Whether the spans are a single record of over 16 MiB, which is too long to be copied."""
    return len(spans) == 1 and int(spans[0, 1] - spans[0, 0]) > LONG_DOCUMENT


def runs(spans: Spans) -> list[tuple[int, int]]:
    """Divide records into (start, stop) ranges of indices, with each one of over 16 MiB alone."""
    if len(spans) < 2 or spans[-1, 1] <= LONG_DOCUMENT:
        return [(0, len(spans))]
    long = np.flatnonzero(spans[:, 1] - spans[:, 0] > LONG_DOCUMENT)
    return list(pairwise(sorted({0, len(spans), *long.tolist(), *(long + 1).tolist()})))


def line_sections(file: InputFile, selection: Selection, part_size: int | None) -> list[Section]:
    """Divide a file of lines into sections by bytes.

    A compressed file is one section, and so is one whose rows must be numbered.
    """
    if file.codec or selection.numbers_rows:
        return [whole_section(decoded_size(file), part_size)]
    return even_sections(file.size, file.size, part_size)


def read_lines(file: InputFile, section: Section, numbered: bool) -> Iterator[Records]:
    """Yield blocks of the lines that begin within a section of a file.

    With `numbered`, each block's `first_row` counts the non-blank lines before it.
    """
    offset = max(0, section.start - 1)
    with open_stream(file, offset, section.stop) as stream:
        if section.start and section.stop is not None:
            offset += sum(map(len, _rest_of_line(stream, section.stop - offset)))
        yield from lines_of(stream, file, section, numbered, offset)


def lines_of(
    stream: Stream, file: InputFile, section: Section, numbered: bool, offset: int = 0
) -> Iterator[Records]:
    """Yield blocks of whole lines from a stream that is at byte `offset`, to the section's end.

    With `numbered`, each block's `first_row` counts the non-blank lines before it. Raises
    `BadFileError` for a line of over 1 GiB.
    """
    origin, stop = _LineNumbers(file, offset), section.stop
    lines = rows = 0
    while stop is None or offset < stop:
        size = section.block_size if stop is None else min(section.block_size, stop - offset)
        buffer = Buffer(file, size)
        goes_on = buffer.read(stream, size)
        if not buffer.size:
            return
        line_ends = count_lines(buffer.padded())
        if goes_on and buffer.view()[-1] != ord("\n"):
            for piece in _rest_of_line(stream, DOCUMENT_LIMIT):
                buffer.append(piece)
            if buffer.size >= size + DOCUMENT_LIMIT:
                raise BadFileError(f"{origin.place(lines, line_ends)} {TOO_LONG}")
            line_ends += buffer.view()[-1] == ord("\n")
        data = buffer.padded(0 if offset else _mark_size(buffer))
        cut: Callable[[], Spans] = partial(cut_lines, data)
        cut = cache(cut) if numbered else cut
        first_row, rows = rows, rows + (len(cut()) if numbered else 0)
        yield Records(data, len(data) - SLACK, cut, partial(origin.place, lines), first_row)
        if not goes_on:
            return
        offset += buffer.size
        lines += line_ends


def _rest_of_line(stream: Stream, limit: int) -> Iterator[bytes]:
    """Yield the stream's bytes through the next line feed, but at most `limit`, in pieces."""
    while limit and (piece := stream.readline(min(limit, 4 * HEAD_BYTES))):
        yield piece
        limit = 0 if piece.endswith(b"\n") else limit - len(piece)


def _mark_size(buffer: Buffer) -> int:
    """Return the length of the UTF-8 byte order mark at the start of a buffer, or 0."""
    mark = codecs.BOM_UTF8
    return len(mark) if buffer.view()[: len(mark)] == mark else 0


class _LineNumbers:
    """Numbers the lines of a section that begins at byte `offset` of a file, for messages."""

    def __init__(self, file: InputFile, offset: int) -> None:
        """Note where the section begins. The lines before it are counted only when needed."""
        self._file = file
        self._offset = offset
        self._earlier_lines = None if offset else 0

    def place(self, lines_before: int, in_block: int) -> str:
        """Return "line N" for a line, counting the file's earlier lines on first use.

        `lines_before` counts the section's lines before the block, and `in_block` the block's
        before this one. In a section that begins past 1 GiB, it is "line N from byte OFFSET".
        """
        line = lines_before + in_block + 1
        if self._offset > _COUNTING_LIMIT:
            return f"line {line} from byte {self._offset}"
        if self._earlier_lines is None:
            with open_stream(self._file, 0, self._offset) as stream:
                steps = range(0, self._offset, HEAD_BYTES)
                chunks = (stream.read(min(HEAD_BYTES, self._offset - step)) for step in steps)
                self._earlier_lines = sum(chunk.count(b"\n") for chunk in chunks)
        return f"line {self._earlier_lines + line}"


def records_of(
    stream: Stream, file: InputFile, block_size: int, cut: Callable[[Padded, bool, bool], Cut]
) -> Iterator[Records]:
    """Yield blocks of the whole records that `cut` finds in a stream, such as JSON values.

    Such records can be found only by reading from the start. `cut` takes the bytes, whether they
    begin within a JSON array, and whether they end the file. Raises `BadFileError` for a record
    that is over 1 GiB or never ends.
    """
    origin = _LineNumbers(file, 0)
    lines = rows = 0
    in_array, goes_on = False, True
    rest = memoryview(stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8))
    while goes_on:
        buffer = Buffer(file, len(rest) + block_size)
        buffer.append(rest)
        step = block_size
        while True:
            goes_on = buffer.read(stream, step)
            spans, taken, ends_in_array = cut(buffer.padded(), in_array, not goes_on)
            too_long = spans[0, 1] - spans[0, 0] if len(spans) else buffer.size - taken
            if too_long > DOCUMENT_LIMIT:
                raise BadFileError(f"what begins in {origin.place(lines, 0)} {TOO_LONG}")
            if taken or not goes_on:
                break
            # Each try scans the record anew, so the steps grow with it.
            step = min(max(block_size, buffer.size // 4), DOCUMENT_LIMIT + 1 - buffer.size)
        data, rest, in_array = buffer.padded(), buffer.view(taken), ends_in_array
        line_ends = count_lines(data) - count_lines(buffer.padded(taken))
        yield Records(data, taken, spans.view, partial(origin.place, lines), rows)
        lines += line_ends
        rows += len(spans)
    if rest or in_array:
        raise BadFileError(
            f"it is cut short, or a quote or bracket from {origin.place(lines, 0)} on is never "
            "closed: replace it"
        )
