"""Delimited text under a header. Every value stays the string that was written."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from .columns import Selection, bytes_array
from .interface import (
    DOCUMENT_LIMIT,
    BadFileError,
    Batch,
    Block,
    InputFile,
    Layout,
    Problem,
    Section,
    whole_section,
)
from .names import find_name, listed
from .streams import check_encoding, decoded_size, open_stream

_SEPARATORS = ",\t;|"
# Parsing is most of the work, and each reader has to do all of it.
_READERS = 2
_QUOTING = "double each one inside a quoted value"


class _Record(NamedTuple):
    line: int
    cells: list[str]
    fault: str = ""


def scan(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    check_encoding(file)
    with closing(_records(file, selection)) as records:
        names = _header(records) or selection.texts
    schema = pa.schema([(name, pa.string()) for name in names])
    section = whole_section(decoded_size(file), part_size, _READERS)
    if find_name(selection.texts[0], names) is None:
        raise BadFileError(
            f"its first line names no column {selection.texts[0]!r}. Remove any lines above the "
            f"header, or set column to one of these: {listed(names)}"
        )
    return selection.layout(schema, [section])


def blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[Block]:
    records = _records(file, selection)
    load = partial(_load, file, _header(records), columns)
    block_size = section.block_size
    held: list[_Record] = []
    size = 0
    for record in records:
        held.append(record)
        size += sum(map(len, record.cells)) + len(record.cells)
        if size >= block_size:
            yield Block(size, partial(load, held))
            held, size = [], 0
    if held:
        yield Block(size, partial(load, held))


def _header(records: Iterator[_Record]) -> list[str]:
    header = next(records, _Record(0, []))
    try:
        "".join(header.cells).encode()
    except UnicodeEncodeError:
        raise BadFileError("its header is not valid UTF-8: save the file as UTF-8") from None
    if header.fault:
        raise BadFileError(f"line {header.line}: {header.fault}")
    names = [name.strip() for name in header.cells]
    while names and not names[-1]:  # a spreadsheet's unused columns
        names.pop()
    return names


def _records(file: InputFile, selection: Selection) -> Generator[_Record, None, None]:
    """Yield the header and the rows, but for blank ones."""
    csv.field_size_limit(DOCUMENT_LIMIT)
    with open_stream(file) as stream:
        # Invalid bytes are let through, to be refused with their row.
        text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")
        lines = enumerate(text)
        skipped, first = next(((at, line) for at, line in lines if line.strip()), (0, ""))
        if declared := re.fullmatch(r"sep=(.)\s*", first):  # as Excel writes
            separator, first = declared[1], ""
        else:
            separator = _separator(first, file, selection)
        # A header such as `id, text` shows that the space belongs to the separator.
        spaced = 0 < first.count(separator) == first.count(f"{separator} ")
        reader = csv.reader(
            chain([first], text), delimiter=separator, skipinitialspace=spaced, strict=True
        )
        while True:
            line = skipped + reader.line_num + 1
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                last = skipped + reader.line_num
                reach = f", and take in all lines up to {last}" if last > line else ""
                fault = f"its quotes do not pair up ({error}){reach}: {_QUOTING}"
                yield _Record(line, [], fault)
                continue
            if cells == [""] or any(cell and not cell.isspace() for cell in cells):
                yield _Record(line, cells)


def _separator(header: str, file: InputFile, selection: Selection) -> str:
    """Choose the separator under which the header names the text, and else has the most columns."""
    # A header of one column shows none, and then the file's name decides.
    named = "\t" if re.search(r"\.tsv(\.\w+)?$", file.label, re.IGNORECASE) else ","

    def merit(separator: str) -> tuple[bool, int, bool]:
        names = next(csv.reader([header], delimiter=separator), [])
        return find_name(selection.texts[0], names) is not None, len(names), separator == named

    return max(_SEPARATORS, key=merit)


def _load(
    file: InputFile, header: list[str], columns: dict[str, str], records: list[_Record]
) -> Batch:
    positions = [header.index(name) for name in columns]
    rows, lines, problems = [], [], []
    for line, cells, fault in records:
        if not fault and (len(cells) < len(header) or any(cells[len(header) :])):
            fault = (
                f"it has {len(cells)} values under a header of {len(header)}: "
                "give every value, and quote those that hold the separator"
            )
        try:
            row = [] if fault else [cells[at].encode() for at in positions]
        except UnicodeEncodeError:
            fault = "it is not valid UTF-8: save the file as UTF-8"
        if fault:
            problems.append(Problem(file.url, f"line {line}", fault))
        else:
            rows.append(row)
            lines.append(line)
    arrays = [bytes_array([row[at] for row in rows]) for at in range(len(columns))]
    table = pa.Table.from_arrays(arrays, list(columns.values()))
    return Batch(table, lambda row: f"line {lines[row]}", problems)
