"""JSON Lines. Their fields vary from line to line, so most go into one column of JSON text."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

import pyarrow as pa

from .columns import Selection, bytes_array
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
from .json_values import common_type, dumps, fits, loads, with_numbers
from .names import find_name, listed
from .streams import Lines, check_encoding, line_sections, read_lines

METADATA = "metadata"

_SAMPLE_BYTES = 1 << 20


class _BadLineError(Exception):
    """The message gives the cause and the remedy."""


def scan(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    check_encoding(file)
    sample = _sample(file, selection)
    kept = _kept_fields(selection)
    with_metadata = selection.carry and not find_name(METADATA, selection.drop)
    is_field = METADATA in selection.texts or any(METADATA in record for record in sample)
    if is_field and METADATA in selection.keep:
        raise BadFileError(
            f"a field named {METADATA!r} cannot be kept, since that column takes all the other "
            "fields. Leave it out of keep: it will be in that column, under its own name"
        )
    types = dict.fromkeys(selection.kept_texts, pa.string())
    types |= {name: common_type([_take(record, name) for record in sample]) for name in kept}
    if with_metadata:
        types[METADATA] = pa.string()
    columns = {name: name for name in (*selection.texts, *types)}
    return Layout(line_sections(file, part_size), columns, pa.schema(types), None)


def _kept_fields(selection: Selection) -> list[str]:
    """The fields that get a column of their own."""
    return [name for name in selection.kept_others if name != METADATA]


def _sample(file: InputFile, selection: Selection) -> list[dict[str, Any]]:
    """Return the first good records, without their text. Refuse a file that begins with none."""
    with closing(read_lines(file, whole_section(0, _SAMPLE_BYTES))) as stream:
        lines = next(stream, None)
    if lines is None:
        return []
    records, faults = [], []
    for index, line in zip(*lines.split(), strict=True):
        try:
            record = _parse(line)
            _take_texts(record, selection)
        except _BadLineError as error:
            faults.append(f"{lines.place(index)}: {error}")
            continue
        records.append(record)
        if not selection.kept_others:
            break
    if lines.data.lstrip().startswith(b"[") and len(records) <= 1 and _is_one_array(lines):
        raise BadFileError("it is one JSON array, not JSON Lines: convert it, as with jq -c '.[]'")
    # A block that ends the file, or has many lines, is evidence about all of it.
    if faults and not records and (len(faults) > 1 or len(lines.data) < _SAMPLE_BYTES):
        raise BadFileError(faults[0])
    return records


def _is_one_array(lines: Lines) -> bool:
    """Tell an array that spans the file from a bad first line that holds one."""
    _, found = lines.split()
    return len(found) == 1 or not found[0].rstrip().endswith(b"]")


def blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[Block]:
    for lines in read_lines(file, section):
        yield Block(len(lines.data), partial(_load, file, lines, METADATA in columns, selection))


def _load(file: InputFile, lines: Lines, has_metadata: bool, selection: Selection) -> Batch:
    kept = {name: selection.types[name] for name in _kept_fields(selection)}
    names = [*selection.texts, *kept]
    has_metadata = has_metadata and METADATA not in names
    rows, indices, problems = [], [], []
    for index, line in zip(*lines.split(), strict=True):
        try:
            record = _parse(line)
            row: list[Any] = _take_texts(record, selection)
            for name, kind in kept.items():
                row.append(_cell(name, _take(record, name), kind))
            if has_metadata:
                for name in selection.drop:
                    _take(record, name)
                row.append(_json_bytes(record))
        except _BadLineError as error:
            problems.append(Problem(file.url, lines.place(index), str(error)))
        else:
            rows.append(row)
            indices.append(index)
    names += [METADATA] * has_metadata
    arrays = [_array([row[at] for row in rows], kept.get(name)) for at, name in enumerate(names)]
    return Batch(
        pa.Table.from_arrays(arrays, names), lambda row: lines.place(indices[row]), problems
    )


def _parse(line: bytes) -> dict[str, Any]:
    try:
        record = loads(line.removeprefix(codecs.BOM_UTF8).decode())
    except UnicodeDecodeError:
        raise _BadLineError("it is not valid UTF-8: save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("line 1 ", "").partition(" (char")[0]
        raise _BadLineError(f"it is not JSON ({cause}): each line must hold one object") from None
    if not isinstance(record, dict):
        raise _BadLineError(f"it holds {_shown(record)}: each line must hold one JSON object")
    return record


def _take(record: dict[str, Any], name: str) -> Any:
    found = find_name(name, record)
    return None if found is None else record.pop(found)


def _take_texts(record: dict[str, Any], selection: Selection) -> list[bytes | None]:
    texts = []
    for name in selection.texts:
        if (found := find_name(name, record)) is None:
            fields = listed(record) or "none"
            raise _BadLineError(f"there is no field {name!r}. Set column to one of these: {fields}")
        text = record.pop(found)
        if not (isinstance(text, str) or text is None):
            raise _BadLineError(f"{found!r} is {_shown(text)}: it must be a string or null")
        try:
            texts.append(None if text is None else text.encode())
        except UnicodeEncodeError:
            raise _BadLineError(f"{found!r} has half of a surrogate pair: remove it") from None
    return texts


def _cell(name: str, value: Any, kind: pa.DataType) -> Any:
    if kind == pa.string() and value is not None:
        return value.encode() if fits(value, kind) else _json_bytes(value)
    if not fits(value, kind):
        raise _BadLineError(
            f"{name!r} is {_shown(value)}, but the first lines made it a column of {kind}. "
            f"Leave it out of keep, and it goes into {METADATA!r}"
        )
    return with_numbers(value)


def _array(cells: list[Any], kind: pa.DataType | None) -> pa.Array:
    return bytes_array(cells) if kind in (None, pa.string()) else pa.array(cells, kind)


def _json_bytes(value: Any) -> bytes:
    try:
        return dumps(value)
    except RecursionError:
        raise _BadLineError("it is nested too deeply: flatten it") from None


def _shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return dumps(value).decode()[:40]
