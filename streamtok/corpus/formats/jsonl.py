"""JSON objects: one a line, in an array, or pretty-printed one after another.

Their fields vary from object to object, so most go into one column of JSON text.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Generator, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...options import listed
from ..columns import Selection
from ..interface import (
    DOCUMENT_LIMIT,
    LONG_DOCUMENT,
    METADATA,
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
from ..names import find_name
from ..streams import HEAD_BYTES, Stream, decoded_size, open_stream, read_head, rewound
from .cutting import Spans, cut_values
from .json_columns import JsonColumns, JsonPasses
from .json_rows import BadRowError, JsonField, cells_of, parse, paths_in
from .json_values import common_type, loads
from .records import Records, line_sections, lines_of, read_lines, records_of

# The form of a file whose objects are not one a line.
_VALUES = "values"
_SAMPLE_BYTES = 1 << 20
_ARRAY = re.compile(rb'\[\s*([{\]"]|null\s*,|\Z)')
# Within an array, only a comma, a colon or an opening bracket can come before an object.
_BAD_LINE_THEN_OBJECT = re.compile(rb"[^\r\n]*[^\s,:[][ \t]*[\r\n]\s*\{")


def survey(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    """Sample a JSON file, and return its columns with their types, and its sections.

    Raises `BadFileError` if no object has the text, or if a field named `metadata` is to be kept.
    """
    kept = _kept_fields(selection)
    with open_stream(file, 0, HEAD_BYTES) as stream:
        head = read_head(stream)
        start = head.removeprefix(codecs.BOM_UTF8).lstrip()
        settled = _first_line_has_texts(start, selection)
        form = _VALUES if not settled and _holds_values(start, len(head) == HEAD_BYTES) else ""
        found = {}
        if selection.kept_others or not settled:
            found = _sample(rewound(head, stream), file, form, selection)
    if METADATA in selection.keep and (METADATA in selection.texts or METADATA in found):
        raise BadFileError(
            f"a field named {METADATA!r} cannot be kept, since that column takes all the other "
            "fields. Leave it out of keep: it will be in that column, under its own name. "
            f"Or keep its members, as in {METADATA}.url"
        )
    types = dict.fromkeys(selection.kept_texts, pa.string())
    types |= {name: found.get(name, pa.null()) for name in kept}
    if selection.carry and not find_name(METADATA, selection.drop):
        types[METADATA] = pa.string()
    columns = {name: name for name in (*selection.sources, *types)}
    if form:
        sections = [whole_section(decoded_size(file), part_size)._replace(form=form)]
    else:
        sections = line_sections(file, selection, part_size)
    dropped = tuple(name for name in selection.asked_drop if find_name(METADATA, [name]))
    return Layout(sections, columns, pa.schema(types), None, dropped)


def _kept_fields(selection: Selection) -> list[str]:
    """Return the names of the JSON fields in `keep` that get a column of their own."""
    return [name for name in selection.kept_others if name != METADATA]


def _first_line_has_texts(start: bytes, selection: Selection) -> bool:
    """Whether the file's first line is a JSON object that has every source field."""
    try:
        record = parse(start.partition(b"\n")[0])
        return None not in cells_of(record, _sample_fields(selection, []), False)
    except BadRowError:
        return False


def _holds_values(start: bytes, goes_on: bool) -> bool:
    """Whether a file that begins with `start` is an array, or objects that are not one a line.

    JSON Lines with a bad first line gives False. `goes_on` says that the file is longer than
    `start`.
    """
    if _ARRAY.match(start):
        return not _BAD_LINE_THEN_OBJECT.match(start)
    if not start.startswith(b"{"):
        return False
    text = start.decode(errors="replace").replace("\r", "\n").rstrip()
    try:
        _, end = json.JSONDecoder(parse_int=str).raw_decode(text)
    except json.JSONDecodeError as error:
        at_end = error.msg.startswith("Unterminated") or len(text) - error.pos < len("-Infinity")
        return goes_on and at_end and "\n" in text
    except RecursionError:
        return False
    return "\n" in text[:end] or ("\n" not in text and text[end:].lstrip(", ").startswith("{"))


def _sample_fields(selection: Selection, kept: list[str]) -> list[JsonField]:
    """Return the fields that a survey reads: the sources of text, and the `kept` names.

    Of a text that must be a string it reads only the presence, and of the others an example.
    """
    texts = selection.strict_texts
    names = dict.fromkeys([*selection.sources, *kept])
    return [JsonField(name, "presence" if name in texts else "example") for name in names]


def _sample(
    stream: Stream, file: InputFile, form: str, selection: Selection
) -> dict[str, pa.DataType]:
    """Return the kept fields' types, as the first block shows them, and check the source fields.

    Raises `BadFileError` if some source field is in no object of the file's first GiB, or if the
    first records are all bad. `form` is empty for JSON Lines.
    """
    reader = JsonColumns(_sample_fields(selection, selection.kept_others), False, _unit(form))
    section = whole_section(0, _SAMPLE_BYTES if selection.kept_others else HEAD_BYTES)
    found = _values_of(stream, file, section) if form else lines_of(stream, file, section, False)
    types: dict[str, pa.DataType] = {}
    faults: list[str] = []
    missing, fields = list(selection.sources), None
    size = rows = 0
    for records in found:
        spans = records.cut()
        table, causes = reader.read(records.data, spans)
        if not rows and not faults:
            types = _types(table, selection.kept_others)
        missing = [name for name in missing if table[name].null_count == table.num_rows]
        if not missing:
            return types
        faults += [f"{_place(records, spans, form, at)}: {causes[at]}" for at in [*causes][:2]]
        if table.num_rows and fields is None:
            fields = _fields_of(records, spans, causes)
        size, rows = size + records.size, rows + table.num_rows
        if size >= (DOCUMENT_LIMIT if rows else _SAMPLE_BYTES) and (rows or len(faults) > 1):
            break
    if rows:
        scope = f"{_unit(form)}{' of its first GiB' if size >= DOCUMENT_LIMIT else ''}"
        remedy = "Set column to one of" if missing[0] in selection.plain_texts else "It has"
        first_fault = f". The first bad one is {faults[0]}" if faults else ""
        raise BadFileError(
            f"there is no field {missing[0]!r} in any {'good ' * bool(faults)}{scope}. "
            f"{remedy} these: {fields or 'none'}{first_fault}"
        )
    if faults:
        raise BadFileError(faults[0])
    return types


class FieldSearch(NamedTuple):
    """The progress of `search_fields` after one block."""

    missing: list[str]  # the names that no object so far has
    fields: str  # a list of some that the first objects have
    size: int  # the bytes of the latest block


def search_fields(
    file: InputFile, form: str, names: list[str]
) -> Generator[FieldSearch, None, None]:
    """Read a JSON file from its start, yielding after each block which `names` are unseen.

    `form` is that of the file's sections: empty for JSON Lines.
    """
    section, fields = whole_section(0, _SAMPLE_BYTES), ""
    with open_stream(file) as stream:
        found = (
            _values_of(stream, file, section) if form else lines_of(stream, file, section, False)
        )
        for records in found:
            spans = records.cut()
            for name in [*names]:
                reader = JsonColumns([JsonField(name, "example")], False, _unit(form))
                table, faults = reader.read(records.data, spans, last=False)
                fields = fields or _fields_of(records, spans, faults)
                if table[name].null_count < table.num_rows:
                    names = [other for other in names if other != name]
            yield FieldSearch(names, fields, records.size)


def _types(table: pa.Table, names: list[str]) -> dict[str, pa.DataType]:
    """Infer an Arrow type for each named column of example JSON values that is not all null."""
    examples = {name: {*table[name].to_pylist()} - {None} for name in names}
    return {name: common_type([*map(loads, found)]) for name, found in examples.items() if found}


def _fields_of(records: Records, spans: Spans, faults: dict[int, str]) -> str:
    """Return the field names of a block's first good objects, as a list for a message."""
    names: dict[str, None] = {}
    for at, (start, stop, _) in enumerate(spans[: len(faults) + 10].tolist()):
        if at not in faults and stop - start < LONG_DOCUMENT:
            names |= dict.fromkeys(paths_in(parse(records.data[start:stop].tobytes())))
    return listed(names)


def _unit(form: str) -> str:
    """Return what messages call a record: "line" if `form` is empty (JSON Lines), else "row"."""
    return "row" if form else "line"


def _place(records: Records, spans: Spans, form: str, at: int) -> str:
    """Return where record `at` of a block is in its file, such as "line 7", for a message."""
    line = records.place(int(spans[at, 2]))
    return f"{line} (row {records.first_row + at})" if form else line


def _values_of(stream: Stream, file: InputFile, section: Section) -> Iterator[Records]:
    """Yield blocks of JSON values from a stream whose objects are not one a line."""
    return records_of(
        stream, file, section.block_size, lambda data, inside, _: cut_values(data, inside)
    )


def blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[FileBlock]:
    """Yield the objects in one section of a JSON file, in blocks that are parsed on loading."""
    load = partial(_load, file, section.form, _reader(section.form, columns, selection), selection)
    if section.form:
        with open_stream(file) as stream:
            yield from (records.block(load) for records in _values_of(stream, file, section))
    else:
        lines = read_lines(file, section, selection.numbers_rows)
        yield from (records.block(load) for records in lines)


def _reader(form: str, columns: dict[str, str], selection: Selection) -> JsonPasses:
    """Build the parser that extracts the selected fields from blocks of JSON objects."""
    texts = selection.strict_texts
    fields = {
        name: JsonField(name, "text" if name in texts else "kept") for name in selection.sources
    }
    fields |= {
        name: JsonField(name, "kept", selection.types[name]) for name in _kept_fields(selection)
    }
    with_rest = METADATA in columns and METADATA not in fields
    had = [*fields, *selection.texts, *selection.origins]
    reads = [JsonField(name, "kept") for name in selection.reads if not find_name(name, had)]
    for name in selection.drop if with_rest else ():
        fields.setdefault(name, JsonField(name, "dropped"))
    distinct = len({field.name.casefold() for field in reads}) == len(reads)
    passes = [reads] if distinct and reads else [[field] for field in reads]
    main = JsonColumns(list(fields.values()), with_rest, _unit(form))
    return JsonPasses(main, [JsonColumns(each, False, _unit(form)) for each in passes])


def _load(
    file: InputFile, form: str, reader: JsonPasses, selection: Selection, records: Records
) -> FileBatch:
    """Parse a block of JSON records into a batch, with a problem for each bad record."""
    spans = records.cut()
    table, faults = reader.read(records.data, spans)
    # The batch may outlive the block, and must not hold its bytes.
    place = partial(
        _place, records._replace(data=np.empty(0, np.uint8), cut=spans.view), spans, form
    )
    problems = packed_problems(Problem(file.url, place(at), cause) for at, cause in faults.items())
    rows = np.delete(np.arange(len(spans)), list(faults)) if faults else None
    table = selection.finish(
        table, file, lambda: records.first_row + (np.arange(len(spans)) if rows is None else rows)
    )
    return FileBatch(
        table, lambda row: place(row if rows is None else int(rows[row])), problems, [*faults]
    )
