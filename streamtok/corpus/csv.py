"""Delimited text. Every value stays the string that was written."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from .columns import Selection
from .csv_header import read_header
from .csv_rows import Fault, OddRow, Rows, Table, quote_fault, read_rows
from .interface import (
    BadFileError,
    Batch,
    Block,
    InputFile,
    Layout,
    Problem,
    Section,
    whole_section,
)
from .streams import HEAD_BYTES, decoded_size, open_stream

_READERS = 2
# Each line that stray quotes take in is a bad row. Past this many, the file is bad.
_MOST_LINES_TAKEN = 100_000


def scan(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    with open_stream(file, 0, HEAD_BYTES) as stream:
        names = read_header(stream, file, selection).names
    schema = pa.schema([(name, pa.string()) for name in names])
    return selection.layout(schema, [whole_section(decoded_size(file), part_size, _READERS)])


def blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[Block]:
    with open_stream(file) as stream:
        names, dialect, lines, rest = read_header(stream, file, selection)
        positions = {name: at for at, name in enumerate(names)}
        wanted = [positions[name] for name in columns]
        table = Table(dialect, len(names), wanted, lines, section.block_size)
        load = partial(_load, file, table, list(columns.values()), selection)
        first_row, unsure = 0, selection.read.quoting is None
        for rows in read_rows(rest, stream, file, table):
            for row in rows.odd_rows:
                if row.fault == Fault.TOO_LONG or len(_lines_taken(row)) > _MOST_LINES_TAKEN:
                    raise BadFileError(f"line {row.line}: {_cause(row, table)}")
                if unsure and not row.fault:
                    unsure = False
                    _warn_of_quotes(file, row)
            yield Block(rows.size, partial(load, rows, first_row))
            first_row += rows.total


def _load(
    file: InputFile, table: Table, names: list[str], selection: Selection, rows: Rows, first: int
) -> Batch:
    bad = [row for row in rows.odd_rows if row.fault]
    problems = []
    for row in bad:
        problems.append(Problem(file.url, f"line {row.line}", _cause(row, table)))
        cause = f"a quote in line {row.line} takes it in: use --quoting none if quotes are text"
        problems += [Problem(file.url, f"line {line}", cause) for line in _lines_taken(row)]
    values = selection.finish(
        pa.Table.from_arrays(rows.arrays(), names),
        file,
        lambda: first + np.delete(np.arange(rows.total), [row.row for row in bad]),
    )
    lines = rows.lines
    doubts = len(rows.odd_rows) - len(bad) if selection.read.quoting is None else 0
    return Batch(values, lambda row: f"line {lines[row]}", problems, [r.row for r in bad], doubts)


def _lines_taken(row: OddRow) -> range:
    """The later lines of a bad row that may be rows of their own."""
    strays = row.fault in (Fault.AFTER_QUOTE, Fault.OPEN_QUOTE) or (row.fault and row.holds_rows)
    return range(row.line + 1, row.last_line + 1 if strays else 0)


def _cause(row: OddRow, table: Table) -> str:
    if row.fault == Fault.ENCODING:
        return "it is not valid UTF-8: save the file as UTF-8"
    if row.fault == Fault.TOO_LONG:
        return (
            "the row is longer than 1 GiB: split that document, or use --quoting none if it "
            "begins with a stray quote"
        )
    if row.fault != Fault.COUNT:
        return quote_fault(row.fault, row.line, row.last_line, table.dialect)
    counts = f"it has {row.values} values under a header of {table.width}"
    if row.last_line > row.line:
        return (
            f"{counts}, and its quotes take in all lines up to {row.last_line}: "
            "give every value, or use --quoting none if quotes are text"
        )
    remedy = "quote those that hold the separator" if table.dialect.quoted else "no more"
    return f"{counts}: give every value, and {remedy}"


def _warn_of_quotes(file: InputFile, row: OddRow) -> None:
    warnings.warn(
        f"{file.url}, line {row.line}: quotes make one row of all lines up to {row.last_line}, "
        "though each looks like a row. If quotes are text in this file, run again with "
        "--quoting none. If they enclose values, --quoting excel silences this warning",
        stacklevel=2,
    )
