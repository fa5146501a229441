"""Parses delimited text: in the kernel, or with `csv`, which defines the result."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from .. import kernel
from .arrays import bytes_array, kernel_array
from .buffers import Buffer
from .interface import DOCUMENT_LIMIT, InputFile
from .streams import Stream, rewound

if kernel.AVAILABLE:
    from ..kernel import _native

_PIECE_BYTES = 1 << 19


class Dialect(NamedTuple):
    separator: str
    quoted: bool
    spaced: bool = False  # whether spaces after a separator belong to it

    def options(self) -> dict[str, Any]:
        quoting = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return {"delimiter": self.separator, "skipinitialspace": self.spaced, "quoting": quoting}


class Fault(IntEnum):
    """As in kernel/read/csv_rows.h."""

    NONE = 0
    AFTER_QUOTE = 1
    OPEN_QUOTE = 2
    COUNT = 3
    ENCODING = 4
    TOO_LONG = 5


class Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]
    fault: int = Fault.NONE


class OddRow(NamedTuple):
    """A row that is bad, or that seems to be several rows within stray quotes."""

    fault: int
    row: int  # in the block, bad ones included
    line: int
    last_line: int
    values: int
    holds_rows: bool


class Rows(NamedTuple):
    arrays: Callable[[], list[pa.Array]]
    lines: Sequence[int] | Any  # of the good rows
    odd_rows: list[OddRow]
    total: int  # bad ones included
    size: int  # in characters, and one more for each value


class Table(NamedTuple):
    """What to read from a stream whose header has been read."""

    dialect: Dialect
    width: int
    positions: list[int]  # of the columns to read
    lines: int  # before the first row
    block_size: int


def quote_fault(fault: int, line: int, last_line: int, dialect: Dialect) -> str:
    cause = f"{dialect.separator!r} expected after '\"'"
    if fault != Fault.AFTER_QUOTE:
        cause = "unexpected end of data"
    reach = f", and take in all lines up to {last_line}" if last_line > line else ""
    return (
        f"its quotes do not pair up ({cause}){reach}: double each one inside a quoted value, "
        "or use --quoting none if they are text"
    )


def read_records(lines: Iterable[str], dialect: Dialect, before: int) -> Iterator[Record]:
    """Yield the records that are not blank. `before` counts the lines above these."""
    csv.field_size_limit(DOCUMENT_LIMIT)
    reader = csv.reader(lines, **dialect.options(), strict=True)
    while True:
        line = before + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            fault = Fault.OPEN_QUOTE if "end of data" in str(error) else Fault.AFTER_QUOTE
            fault = Fault.TOO_LONG if "field limit" in str(error) else fault
            yield Record(line, before + reader.line_num, [], fault)
            continue
        if cells == [""] or any(cell and not cell.isspace() for cell in cells):
            yield Record(line, before + reader.line_num, cells)


def read_rows(head: bytes, stream: Stream, file: InputFile, table: Table) -> Iterator[Rows]:
    """`head` has been read from the stream already."""
    separator = table.dialect.separator
    if kernel.AVAILABLE and separator.isascii() and separator not in '" \r':
        return _read_in_kernel(head, stream, file, table)
    return _read_in_python(rewound(head, stream), table)


def _read_in_kernel(head: bytes, stream: Stream, file: InputFile, table: Table) -> Iterator[Rows]:
    columns = {position: column for column, position in enumerate(table.positions)}
    targets = [columns.get(position, -1) for position in range(table.width)]
    separator, quoted, spaced = table.dialect
    parser = _native.read.CsvParser(
        ord(separator), quoted, spaced, targets, table.lines + 1, table.block_size, DOCUMENT_LIMIT
    )

    def take() -> Rows:
        columns, lines, odd_rows, total, size = parser.take()
        arrays = lambda: [kernel_array(column, pa.string()) for column in columns]  # noqa: E731
        return Rows(arrays, lines, [*map(OddRow._make, odd_rows)], total, size)

    buffer = Buffer(file, _PIECE_BYTES)
    buffer.append(head)
    goes_on = True
    while goes_on:
        goes_on, start = buffer.read(stream, _PIECE_BYTES - buffer.size), 0
        while start < buffer.size:
            start += parser.feed(buffer.padded(start))
            if parser.full():
                yield take()
        buffer.size = 0
    parser.finish()
    if (rows := take()).total:
        yield rows


def _read_in_python(stream: Stream, table: Table) -> Iterator[Rows]:
    # Invalid bytes are let through, to be refused with their row.
    text = io.TextIOWrapper(stream, "utf-8", "surrogateescape", newline="")
    lines = iter(partial(text.readline, DOCUMENT_LIMIT + 1), "")
    held: list[tuple[Record, bool]] = []
    size, doubles_quotes = 0, False  # if it does, the file's quotes are meant
    for record in read_records(lines, table.dialect, table.lines):
        several = [at for at, cell in enumerate(record.cells) if "\n" in cell or "\r" in cell]
        doubles_quotes |= any('"' in record.cells[at] for at in several)
        unsure = bool(several) and not doubles_quotes
        held.append((record, unsure and _holds_rows(record.cells, several[-1], table)))
        size += sum(map(len, record.cells)) + len(record.cells)
        if size >= table.block_size or record.fault == Fault.TOO_LONG:
            yield _rows(held, size, table)
            held, size = [], 0
    if held:
        yield _rows(held, size, table)


def _rows(records: list[tuple[Record, bool]], size: int, table: Table) -> Rows:
    rows, lines, odd_rows = [], [], []
    for index, ((line, last_line, cells, fault), holds_rows) in enumerate(records):
        if sum(map(len, cells)) > DOCUMENT_LIMIT:
            fault = Fault.TOO_LONG
        elif not fault and (len(cells) < table.width or any(cells[table.width :])):
            fault = Fault.COUNT
        try:
            if not fault:
                rows.append([cells[at].encode() for at in table.positions])
                lines.append(line)
        except UnicodeEncodeError:
            fault = Fault.ENCODING
        if fault or holds_rows:
            odd_rows.append(OddRow(fault, index, line, last_line, len(cells), holds_rows))
    columns = [[row[at] for row in rows] for at in range(len(table.positions))]
    arrays = [bytes_array(column).cast(pa.string()) for column in columns]
    return Rows(arrays.copy, lines, odd_rows, len(records), size)


def _holds_rows(cells: list[str], position: int, table: Table) -> bool:
    """Tell whether each line of a quoted value would be a whole row, were its quotes text."""
    value, (separator, _, spaced) = cells[position], table.dialect
    # Prose has a space after its commas, and code has tabs where its lines begin.
    if separator != "\t" and (table.width == 1 or (not spaced and f"{separator} " in value)):
        return False
    lines = re.split("[\r\n]+", value)
    if value.endswith((separator, "\r", "\n")):
        return False
    if table.width == 2 and any(line.startswith(separator) for line in lines[1:]):
        return False
    widths = [line.count(separator) + 1 for line in lines]
    widths[0] += position
    widths[-1] += len(cells) - position - 1
    return all(width == table.width for width in widths)
