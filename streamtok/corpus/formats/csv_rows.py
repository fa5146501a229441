"""Parses CSV rows: in the kernel, or with Python's `csv`, which defines the right result."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ... import kernel
from ...adapters.arrays import bytes_array
from ..arrays import kernel_array
from ..buffers import Buffer
from ..interface import DOCUMENT_LIMIT, InputFile
from ..streams import Stream, rewound

if kernel.AVAILABLE:
    from ...kernel import _native

_PIECE_BYTES = 1 << 19
_LINE_END = re.compile("\r\n|\r|\n")
_THOUSANDS = re.compile("[0-9],[0-9]{3}")
# Each line that stray quotes take in is a bad row. Past this many, the file is bad.
_MOST_LINES_TAKEN = 100_000
# Blank rows do not count towards a block's size, since stored jobs depend on where blocks end. Past
# this many characters of them, they do count.
_UNSIZED_BLANKS = 16 << 20


class Dialect(NamedTuple):
    """How a CSV file separates and quotes its values."""

    separator: str
    quoted: bool
    spaced: bool = False  # whether spaces after a separator belong to it
    quotes_meant: bool = False  # whether they may enclose lines that each look like a row

    def options(self) -> dict[str, Any]:
        """Return the keywords for `csv.reader`."""
        quoting = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return {"delimiter": self.separator, "skipinitialspace": self.spaced, "quoting": quoting}


class Fault(IntEnum):
    """Why a row is left out. The numbers are those of kernel/read/csv_rows.h."""

    NONE = 0
    AFTER_QUOTE = 1  # text follows a closing quote
    OPEN_QUOTE = 2  # the file ends within quotes
    COUNT = 3  # it has too few or too many values
    ENCODING = 4
    TOO_LONG = 5
    JOINED = 6  # quotes make it of several lines that each look like a row
    TAKEN = 7  # it is a line that a stray quote in an earlier one takes in
    TAKES_TOO_MANY = 8
    BLANK = 9  # it has only separators and spaces, which is no error
    HEADER = 10  # it repeats the header, as after `cat *.csv`, and is no row at all
    LONE_NAME = 11  # it repeats a header of one column, and may as well be a document
    REORDERED = 12  # it has the header's names in another order


class Record(NamedTuple):
    """One row as Python's `csv` parsed it, from one line or several."""

    line: int
    last_line: int
    cells: list[str]
    fault: int = Fault.NONE
    text: str = ""  # as it is written, if it has a fault or is blank

    @property
    def is_blank(self) -> bool:
        """Whether the row has no fault, and nothing but white space in its values."""
        return not self.fault and not any(cell and not cell.isspace() for cell in self.cells)


class LeftOutRow(NamedTuple):
    """A bad or blank row, with its `Fault`, its position and its number of values."""

    fault: int
    row: int  # in the block
    line: int
    other_line: int  # its last line or, if it is `TAKEN`, the first line of the row that took it in
    values: int


class CsvRows(NamedTuple):
    """The parsed rows of one block: the columns of the good rows, and facts about the others."""

    arrays: Callable[[], list[pa.Array]]
    lines: Sequence[int] | Any  # the line number of each good row
    left_out: NDArray[np.uint64]  # the fields of a `LeftOutRow` for each other row
    total: int  # good and left out
    size: int  # in characters, and one more for each value


class CsvSpec(NamedTuple):
    """How to parse the rows that follow a CSV header, and which columns to keep."""

    dialect: Dialect
    width: int
    positions: list[int]  # of the columns to read
    lines: int  # the number of lines before the first row
    block_size: int
    names: list[bytes]  # the header's, each as `as_name` gives it
    names_given: bool  # whether the user gave them, and so says that the file has no header


def as_name(value: str) -> bytes:
    """Return a value as it is compared with the header's names: as bytes, in lower case.

    A later file's byte order mark comes before its first quote, and makes the quotes text. It loses
    a byte order mark, and the spaces, tabs and quotes around it.
    """
    return value.removeprefix("\ufeff").strip(' \t"').encode(errors="surrogateescape").lower()


def quote_fault(fault: int, line: int, last_line: int, dialect: Dialect) -> str:
    """Return the cause and remedy for a row, from `line` to `last_line`, with unpaired quotes."""
    cause = f"{dialect.separator!r} expected after '\"'"
    if fault != Fault.AFTER_QUOTE:
        cause = "unexpected end of data"
    reach = f", and take in all lines up to {last_line}" if last_line > line else ""
    return (
        f"its quotes do not pair up ({cause}){reach}: double each one inside a quoted value, "
        "or use --quoting none if they are text"
    )


def split_line(line: str, dialect: Dialect) -> list[str]:
    """Return the values of one line, whether or not its quotes pair up."""
    csv.field_size_limit(DOCUMENT_LIMIT)
    return next(csv.reader([line], **dialect.options()), [])


def read_records(lines: Iterable[str], dialect: Dialect, before: int) -> Iterator[Record]:
    """Parse lines into records, skipping empty lines. `before` counts the lines above these."""
    csv.field_size_limit(DOCUMENT_LIMIT)
    written: list[str] = []

    def noted() -> Iterator[str]:
        """Yield the lines, keeping those of the current record in `written`."""
        for line in lines:
            written.append(line)
            yield line

    reader = csv.reader(noted(), **dialect.options(), strict=True)
    while True:
        line, fault = before + reader.line_num + 1, Fault.NONE
        written.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            fault = Fault.OPEN_QUOTE if "end of data" in str(error) else Fault.AFTER_QUOTE
            cells, fault = [], Fault.TOO_LONG if "field limit" in str(error) else fault
        record = Record(line, before + reader.line_num, cells, fault)
        if cells or fault:
            yield record._replace(text="".join(written)) if fault or record.is_blank else record


def read_rows(head: bytes, stream: Stream, file: InputFile, table: CsvSpec) -> Iterator[CsvRows]:
    """Yield the rows after a header in blocks. `head` has been read from `stream` already."""
    separator = table.dialect.separator
    if kernel.AVAILABLE and separator.isascii() and separator not in '" \r':
        return _read_in_kernel(head, stream, file, table)
    return _read_in_python(rewound(head, stream), table)


def _read_in_kernel(
    head: bytes, stream: Stream, file: InputFile, table: CsvSpec
) -> Iterator[CsvRows]:
    """Yield blocks of the CSV rows in `head` and then `stream`, parsed by the kernel."""
    columns = {position: column for column, position in enumerate(table.positions)}
    targets = [columns.get(position, -1) for position in range(table.width)]
    separator, quoted, spaced, meant = table.dialect
    limits = table.block_size, DOCUMENT_LIMIT
    header = table.names, table.names_given
    parser = _native.read.CsvParser(
        ord(separator), quoted, spaced, meant, targets, *header, table.lines + 1, *limits
    )

    def take() -> CsvRows:
        """Return the rows that the parser has gathered since the last call, as one block."""
        columns, lines, left_out, total, size = parser.take()
        arrays = lambda: [kernel_array(column, pa.string()) for column in columns]  # noqa: E731
        return CsvRows(arrays, lines, left_out.reshape(-1, len(LeftOutRow._fields)), total, size)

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
    if (rows := take()).total or rows.size:
        yield rows


def _read_in_python(stream: Stream, table: CsvSpec) -> Iterator[CsvRows]:
    """Yield blocks of the rows of a stream that starts at the first, parsed by Python's `csv`."""
    # Invalid bytes are let through, to be refused with their row.
    text = io.TextIOWrapper(stream, "utf-8", "surrogateescape", newline="")
    lines = iter(partial(text.readline, DOCUMENT_LIMIT + 1), "")
    held: list[tuple[Record, list[int]]] = []
    size = blank_size = 0
    meant = table.dialect.quotes_meant
    for record in read_records(lines, table.dialect, table.lines):
        several = [at for at, cell in enumerate(record.cells) if "\n" in cell or "\r" in cell]
        # A value of several lines with a doubled quote in it shows that the file really uses
        # quoting.
        meant |= any('"' in record.cells[at] for at in several)
        held.append((record, _lines_taken(record, None if meant else several, table)))
        own = sum(map(len, record.cells)) + len(record.cells)
        is_sized = record.cells == [""] or not record.is_blank
        blank_size += 0 if is_sized else own
        size += own if is_sized or blank_size > _UNSIZED_BLANKS else 0
        if size >= table.block_size or record.fault == Fault.TOO_LONG:
            yield _rows(held, size, table)
            held, size = [], 0
    if (rows := _rows(held, size, table)).total or size:
        yield rows


def _rows(records: list[tuple[Record, list[int]]], size: int, table: CsvSpec) -> CsvRows:
    """Build a block from records, each paired with the later lines that a stray quote took in.

    Bad and blank rows are listed as left out. `size` is stored as the block's size.
    """
    rows: list[list[bytes]] = []
    lines: list[int] = []
    left_out: list[LeftOutRow] = []

    def leave_out(fault: int, line: int, other_line: int, values: int) -> None:
        """Record the block's next row as left out for `fault`."""
        left_out.append(LeftOutRow(fault, len(rows) + len(left_out), line, other_line, values))

    for record, taken in records:
        line, last_line, cells, _, text = record
        fault = _fault_of(record, taken, table)
        try:
            if not fault:
                rows.append([cells[at].encode() for at in table.positions])
                lines.append(line)
        except UnicodeEncodeError:
            fault = Fault.ENCODING
        is_blank_line = fault == Fault.BLANK and len(cells) == 1 and '"' not in text
        if fault and fault != Fault.HEADER and not is_blank_line:
            leave_out(fault, line, last_line, len(cells))
        for later in () if fault in (Fault.TOO_LONG, Fault.TAKES_TOO_MANY) else taken:
            leave_out(Fault.TAKEN, later, line, len(cells))
    columns = [[row[at] for row in rows] for at in range(len(table.positions))]
    arrays = [bytes_array(column).cast(pa.string()) for column in columns]
    facts = np.array(left_out, np.uint64).reshape(-1, len(LeftOutRow._fields))
    return CsvRows(arrays.copy, lines, facts, len(rows) + len(left_out), size)


def _fault_of(record: Record, taken: list[int], table: CsvSpec) -> int:
    """Return the `Fault` for which a record is left out, or NONE. Encoding is not checked here.

    `taken` has the numbers of the later lines that a stray quote pulled into it.
    """
    cells = record.cells
    if record.fault == Fault.TOO_LONG or sum(map(len, cells)) > DOCUMENT_LIMIT:
        return Fault.TOO_LONG
    if len(taken) > _MOST_LINES_TAKEN:
        return Fault.TAKES_TOO_MANY
    if record.fault:
        return record.fault
    fits = len(cells) >= table.width and not any(cells[table.width :])
    if taken:
        return Fault.JOINED if fits else Fault.COUNT
    # Quotes show that a blank value was written, and is not a spreadsheet's unused row.
    if record.is_blank and not (fits and '"' in record.text):
        return Fault.BLANK
    return _header_fault(cells, table) if fits else Fault.COUNT


def _header_fault(cells: list[str], table: CsvSpec) -> int:
    """Return HEADER, REORDERED or LONE_NAME for a row that repeats the header's names, or NONE.

    If the user gave the names, only an exact repeat of two or more counts.
    """
    if as_name(cells[0]) not in table.names:
        return Fault.NONE
    values = [*map(as_name, cells[: table.width])]
    if values == table.names and table.width > 1:
        return Fault.HEADER
    if table.names_given or sorted(values) != sorted(table.names):
        return Fault.NONE
    return Fault.REORDERED if table.width > 1 else Fault.LONE_NAME


def _lines_taken(record: Record, several: list[int] | None, table: CsvSpec) -> list[int]:
    """Return the numbers of the non-blank lines that a stray quote pulled into a record.

    `several` has the positions of the record's values that span lines, or is None if the file's
    quotes are trusted.
    """
    if record.fault in (Fault.AFTER_QUOTE, Fault.OPEN_QUOTE):
        lines = _LINE_END.split(_from_faulty_value(record.text, table.dialect))
        lines = lines if lines[-1] else lines[:-1]
    elif several and _holds_rows(record.cells, several[-1], table):
        lines = _LINE_END.split(f'{record.cells[several[-1]]}"')
    else:
        return []
    later = enumerate(lines[1:], record.last_line - len(lines) + 2)
    return [number for number, line in later if not _is_blank_line(line, table.dialect)]


def _from_faulty_value(text: str, dialect: Dialect) -> str:
    """Return a record's text from its first value with malformed quotes on."""
    separator, spaces = re.escape(dialect.separator), " *(?! )" if dialect.spaced else ""
    value = rf'{spaces}(?:"[^"]*(?:""[^"]*)*"|(?!")[^{separator}\r\n]*)'
    return re.sub(rf"\A(?:{value}{separator})*", "", text, count=1)


def _is_blank_line(line: str, dialect: Dialect) -> bool:
    """Whether a line has only white space, and no separator such as a tab."""
    return not line.strip() and dialect.separator not in line


def _holds_rows(cells: list[str], position: int, table: CsvSpec) -> bool:
    """Whether the multi-line value `cells[position]` looks like rows joined by stray quotes.

    It does if each of its lines would be a whole row, were the quotes plain text.
    """
    value, dialect = cells[position], table.dialect
    separator, is_tab = dialect.separator, dialect.separator == "\t"
    if table.width == 1 and not is_tab:
        return False
    # Prose has commas before spaces and in numbers. It takes three lines to tell it from rows.
    prose = None if is_tab or dialect.spaced else f"{separator} "
    ends_line = not is_tab and value.endswith((separator, "\r", "\n"))
    like_prose = ends_line or (prose is not None and prose in value)
    like_prose |= separator == "," and bool(_THOUSANDS.search(value))
    first, *middle, last = _LINE_END.split(value)
    later = [*(line for line in middle if not _is_blank_line(line, dialect)), last]
    # Code has tabs where its lines begin, and commas where they end.
    indented = table.width == 2 and all(line.startswith(separator) for line in later)
    listed = not is_tab and all(line.endswith(separator) for line in later)
    if indented or listed or (like_prose and len(later) < 2):
        return False
    widths = [
        line.count(separator) - (line.count(prose) if prose else 0) + 1 for line in (first, *later)
    ]
    widths[0] += position
    widths[-1] += len(cells) - position - 1
    return all(width == table.width for width in widths)
