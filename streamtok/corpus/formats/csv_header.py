"""Finds a CSV file's header and separator."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from itertools import count, islice, takewhile
from typing import NamedTuple

from ...options import listed
from ..columns import Selection
from ..interface import LONG_DOCUMENT, BadFileError, InputFile
from ..names import find_name
from ..streams import Stream, read_head
from .csv_rows import Dialect, Record, quote_fault, read_records, split_line

_SEPARATORS = ",\t;|"
_LINE_END = re.compile(rb"\r\n|\n|\r(?!\Z)")
_TITLE_ROWS = 50
_SAMPLE_ROWS = 5


class Header(NamedTuple):
    """A CSV file's column names and dialect, and where its rows begin."""

    names: list[str]
    dialect: Dialect
    lines: int  # the number of lines before the first row
    rest: bytes  # the bytes after those lines that have been read already


class _Head:
    """Random access to the first lines of a stream, which are read on demand."""

    def __init__(self, stream: Stream) -> None:
        """Read the stream's first bytes, without a byte order mark. UTF-16 is refused."""
        self._stream = stream
        self._data = read_head(stream).removeprefix(codecs.BOM_UTF8)
        self._starts = [0]

    def line(self, number: int) -> str:
        """Return line `number`, from 0, with its ending, or "" past the stream or about 16 MiB."""
        while len(self._starts) <= number + 1:
            if end := _LINE_END.search(self._data, self._starts[-1]):
                self._starts.append(end.end())
            elif len(self._data) < LONG_DOCUMENT and (more := self._stream.read(len(self._data))):
                self._data += more
            else:
                self._starts.append(len(self._data))
        line = self._data[self._starts[number] : self._starts[number + 1]]
        return line.decode(errors="surrogateescape")

    def lines(self, first: int) -> Iterator[str]:
        """Yield the lines from number `first` on."""
        return takewhile(bool, map(self.line, count(first)))

    def records(self, first: int, dialect: Dialect) -> Iterator[Record]:
        """Yield the CSV records from line `first` on, skipping a spreadsheet's unused rows."""
        records = read_records(self.lines(first), dialect, first)
        return (record for record in records if not record.is_blank or record.cells == [""])

    def header(self, names: list[str], dialect: Dialect, lines: int) -> Header:
        """Return the `Header` of a file whose rows begin after this many `lines`.

        Raises `BadFileError` if that is past 16 MiB.
        """
        self.line(max(0, lines - 1))
        if self._starts[lines] >= LONG_DOCUMENT - len(codecs.BOM_UTF8):
            raise BadFileError("its header does not end within 16 MiB: use --column-names")
        return Header(names, dialect, lines, self._data[self._starts[lines] :])


def read_header(stream: Stream, file: InputFile, selection: Selection) -> Header:
    """Read a stream up to its first row, and return its column names and dialect.

    Raises `BadFileError` if the header is malformed, or lacks the first column of text.
    """
    head = _Head(stream)
    first = next((at for at, line in enumerate(head.lines(0)) if line.strip()), 0)
    # A header of one column shows no separator, and then the file's name decides.
    is_tsv = file.kind == "tsv" or re.search(r"\.tsv(\.\w+)?$", file.label, re.IGNORECASE)
    named = "\t" if is_tsv else ","
    separators = sorted(_SEPARATORS, key=lambda separator: separator != named)
    declared = re.fullmatch(r"sep=(.)\s*", head.line(first))  # as Excel writes
    if declared:
        separators, first = [declared[1]], first + 1
    quoting, wanted = selection.read.quoting, selection.sources[0]
    dialects = [Dialect(each, quoting != "none", False, quoting == "excel") for each in separators]
    if names := list(selection.read.column_names or ()):
        return _given(head, first, dialects, names)

    def dialect_of(line: str) -> Dialect:
        """Return the dialect that the file declares, or else the one that this line suggests."""
        return dialects[0] if declared else _dialect(line, dialects, wanted)

    dialect = dialect_of(head.line(first))
    above: list[Record] = []
    # Look for the header below any title lines. What seems to be a title may be a row, so the
    # search goes by records, and never starts inside a quoted value.
    for record in islice(head.records(first, dialect), _TITLE_ROWS):
        header, own = record, dialect
        if above:
            own = dialect_of(head.line(record.line - 1))
            header = next(head.records(record.line - 1, own), record)
        names = _names(header)
        if find_name(wanted, names) is not None and all(
            _is_title(head, earlier.line, dialect_of(head.line(earlier.line - 1)), header, own)
            for earlier in above
        ):
            _check(header, own)
            return head.header(names, own, header.last_line)
        above.append(record)
    if not any(map(_names, above)) and not any(record.fault for record in above):
        return head.header(
            list(selection.sources), dialect, above[-1].last_line if above else first
        )
    _check(above[0], dialect)
    raise BadFileError(
        f"its first line names no column {wanted!r}. Remove any lines above the header, give "
        f"--column-names if it has none, or set column to one of these: {listed(_names(above[0]))}"
    )


def _dialect(line: str, dialects: list[Dialect], wanted: str) -> Dialect:
    """Return the dialect that splits a header line best: to show column `wanted`, then the most."""

    def merit(dialect: Dialect) -> tuple[bool, int]:
        """Score a dialect by whether it shows the wanted column, and then by its columns."""
        names = split_line(line, dialect)
        return find_name(wanted, names) is not None, len(names)

    best = max(dialects, key=merit)
    # A header such as `id, text` shows that the space belongs to the separator.
    return best._replace(spaced=0 < line.count(best.separator) == line.count(f"{best.separator} "))


def _given(head: _Head, first: int, dialects: list[Dialect], names: list[str]) -> Header:
    """Return the `Header` of a file whose column `names` the user gave, from line `first` on.

    The dialect is the one under which most of the first rows have a value for each name. A first
    row that repeats the names is skipped.
    """

    def merit(dialect: Dialect) -> int:
        """Return how many of the first rows fit the names under a dialect."""
        rows = islice(head.records(first, dialect), _SAMPLE_ROWS)
        return sum(_fits(row, len(names)) for row in rows)

    dialect = max(dialects, key=merit) if len(names) > 1 else dialects[0]
    row = next(head.records(first, dialect), None)
    # A row that repeats the names is a header after all.
    if row and [*map(str.casefold, _names(row))] == [*map(str.casefold, names)]:
        first = row.last_line
    return head.header(names, dialect, first)


def _names(header: Record) -> list[str]:
    """Return a record's cells as column names: stripped, and without empty ones at the end."""
    names = [name.strip() for name in header.cells]
    while names and not names[-1]:  # a spreadsheet's unused columns
        names.pop()
    return names


def _fits(row: Record, width: int) -> bool:
    """Whether a record has at least `width` cells, and only blank ones after those."""
    return len(_names(row)) <= width <= len(row.cells)


def _is_title(head: _Head, line: int, own: Dialect, header: Record, dialect: Dialect) -> bool:
    """Whether a line above `header` is a title or comment, and cannot be the header itself.

    It could be if `header` would be a row under it. `own` is the dialect that the line itself
    shows, and `dialect` that of `header`.
    """
    text = head.line(line - 1)
    if text.startswith("# ") and not dialect.spaced:
        separators = text.count(dialect.separator)
        if separators == text.count(f"{dialect.separator} "):  # a comment in prose
            return True
    for each in {own, dialect}:
        title = next(head.records(line - 1, each), None)
        rows = [*islice(head.records(header.line - 1, each), _SAMPLE_ROWS)]
        width = len(_names(title)) if title else 0
        # Under a separator that neither holds, any two lines have the same width.
        if not (title and width and rows) or (width == 1 and each != dialect):
            continue
        first, *later = rows
        has_number = any(map(str.isdigit, _names(first)))
        if _fits(first, width) or (has_number and len(title.cells) == len(first.cells)):
            return False
        if any(_fits(row, width) and not _fits(row, len(_names(first))) for row in later):
            return False
    return True


def _check(header: Record, dialect: Dialect) -> None:
    """Raise `BadFileError` if a header is not valid UTF-8, or has unbalanced quotes."""
    try:
        "".join(header.cells).encode()
    except UnicodeEncodeError:
        raise BadFileError("its header is not valid UTF-8: save the file as UTF-8") from None
    if header.fault:
        cause = quote_fault(header.fault, header.line, header.last_line, dialect)
        raise BadFileError(f"line {header.line}: {cause}")
