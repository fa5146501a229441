"""Delimited text. Every value stays the string that was written."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from ..columns import Selection
from ..interface import (
    NOT_UTF8,
    BadFileError,
    FileBatch,
    FileBlock,
    InputFile,
    Layout,
    Problem,
    Section,
    packed_problems,
    whole_section,
)
from ..streams import HEAD_BYTES, decoded_size, open_stream
from .csv_header import read_header
from .csv_rows import CsvRows, CsvSpec, Fault, LeftOutRow, as_name, quote_fault, read_rows

_READERS = 2
# After these, no later row can be trusted.
_ENDS_FILE = (Fault.TOO_LONG, Fault.TAKES_TOO_MANY, Fault.REORDERED)


def survey(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    """Read a CSV file's header, and return its columns with one section for the whole file."""
    with open_stream(file, 0, HEAD_BYTES) as stream:
        names = read_header(stream, file, selection).names
    schema = pa.schema([(name, pa.string()) for name in names])
    return selection.layout(schema, [whole_section(decoded_size(file), part_size, _READERS)])


def blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[FileBlock]:
    """Yield the rows of a CSV file in blocks, with only the given columns.

    Raises `BadFileError` at a bad row after which no other can be trusted.
    """
    with open_stream(file) as stream:
        names, dialect, lines, rest = read_header(stream, file, selection)
        positions = {name: at for at, name in enumerate(names)}
        wanted = [positions[name] for name in columns]
        header = [*map(as_name, names)], bool(selection.read.column_names)
        table = CsvSpec(dialect, len(names), wanted, lines, section.block_size, *header)
        load = partial(_load, file, table, list(columns.values()), selection)
        first_row = 0
        for rows in read_rows(rest, stream, file, table):
            if len(rows.left_out) and (ends_file := np.isin(rows.left_out[:, 0], _ENDS_FILE)).any():
                row = LeftOutRow._make(rows.left_out[ends_file][0].tolist())
                raise BadFileError(f"line {row.line}: {_cause(row, table)}")
            yield FileBlock(rows.size, partial(load, rows, first_row))
            first_row += rows.total


def _load(
    file: InputFile,
    table: CsvSpec,
    names: list[str],
    selection: Selection,
    rows: CsvRows,
    first: int,
) -> FileBatch:
    """Convert a parsed block to a batch, with a problem for each bad row.

    `first` is the number in the file of the block's first row.
    """
    left_out = rows.left_out[:, 1].astype(np.int64)
    bad = rows.left_out[rows.left_out[:, 0] != Fault.BLANK]
    problems = packed_problems(
        Problem(file.url, f"line {row.line}", _cause(row, table))
        for row in map(LeftOutRow._make, map(np.ndarray.tolist, bad))
    )
    values = selection.finish(
        pa.Table.from_arrays(rows.arrays(), names),
        file,
        lambda: first + np.delete(np.arange(rows.total), left_out),
    )
    lines = rows.lines
    blank = left_out[rows.left_out[:, 0] == Fault.BLANK].tolist()
    return FileBatch(
        values, lambda row: f"line {lines[row]}", problems, left_out.tolist(), blank=blank
    )


def _cause(row: LeftOutRow, table: CsvSpec) -> str:
    """Return why a row is bad, with the remedy."""
    if row.fault == Fault.ENCODING:
        return NOT_UTF8
    if row.fault == Fault.TAKEN:
        return (
            f"a quote in line {row.other_line} takes it in: use --quoting none if quotes are text"
        )
    if row.fault == Fault.JOINED:
        return (
            f"its quotes make one row of all lines up to {row.other_line}, though each looks like "
            "a row: use --quoting none if quotes are text, or --quoting excel if they are meant"
        )
    if row.fault == Fault.TAKES_TOO_MANY:
        return (
            f"a quote takes in all lines up to {row.other_line}: close it, or use --quoting none "
            "if quotes are text"
        )
    if row.fault == Fault.TOO_LONG:
        return (
            "the row is longer than 1 GiB: split that document, or use --quoting none if it "
            "begins with a stray quote"
        )
    if row.fault == Fault.LONE_NAME:
        return (
            "it repeats the header, and may be that of a joined file or a document: leave it out "
            "with --on-error skip, or read it by naming the column with --column-names"
        )
    if row.fault == Fault.REORDERED:
        return (
            "it has the header's names in another order, as if files were joined: name those "
            "files as separate inputs or, if it is a row, give the names with --column-names"
        )
    if row.fault != Fault.COUNT:
        return quote_fault(row.fault, row.line, row.other_line, table.dialect)
    counts = f"it has {row.values} values under a header of {table.width}"
    if row.other_line > row.line:
        return (
            f"{counts}, and its quotes take in all lines up to {row.other_line}: "
            "give every value, or use --quoting none if quotes are text"
        )
    remedy = "quote those that hold the separator" if table.dialect.quoted else "no more"
    return f"{counts}: give every value, and {remedy}"
