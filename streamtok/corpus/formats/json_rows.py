"""Converts one JSON object to a row. This defines the result; the kernel does only plain rows."""

from __future__ import annotations

import codecs
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from ...adapters.arrays import bytes_array
from ..interface import METADATA, NOT_UTF8
from ..names import find_name, folded
from .json_values import dumps, fits, loads, with_numbers


class BadRowError(Exception):
    """A JSON record cannot be used. The message gives the cause and the remedy."""


class JsonField(NamedTuple):
    """A field to take out of each object.

    A survey asks for the `presence` of a text, or an `example`: JSON that fits the same types as
    the value. Both are null only where the object lacks the field.
    """

    name: str
    use: Literal["text", "kept", "dropped", "presence", "example"]
    kind: pa.DataType = pa.string()


def parse(record: bytes, unit: str = "line") -> dict[str, Any]:
    """Parse one record as a JSON object, or raise `BadRowError`, which calls it a `unit`."""
    try:
        value = loads(record.removeprefix(codecs.BOM_UTF8).decode())
    except UnicodeDecodeError:
        raise BadRowError(NOT_UTF8) from None
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("line 1 ", "").partition(" (char")[0]
        if lines := record.count(b"\n"):
            cause = f"{cause} of its {lines + 1} lines"
        raise BadRowError(f"it is not JSON ({cause}): each {unit} must hold one object") from None
    if not isinstance(value, dict):
        raise BadRowError(f"it holds {_shown(value)}: each {unit} must hold one JSON object")
    return value


def cells_of(record: dict[str, Any], fields: Sequence[JsonField], with_rest: bool) -> list[Any]:
    """Remove the fields from the JSON object `record`, and return a cell for each, None if absent.

    With `with_rest`, a last cell holds the remaining members as JSON. Raises `BadRowError` for a
    value that does not suit its field.
    """
    members = [None if find_name(name, record) else _member(record, name) for name, _, _ in fields]
    cells = []
    for field, member in zip(fields, members, strict=True):
        if member:
            cells.append(_cell(field, field.name, member[0][member[1]]))
        elif (key := find_name(field.name, record)) is not None:
            cells.append(_cell(field, key, record.pop(key)))
        else:
            cells.append(None)
    # Nested fields are removed last, since the object that holds one may itself be a field.
    for holder, key in filter(None, members):
        holder.pop(key, None)
    for field in fields:
        if field.use == "dropped":
            _drop(record, field.name)
    return [*cells, _json_bytes(record)] if with_rest else cells


def _drop(record: dict[str, Any], path: str) -> None:
    """Delete a field from `record` in every letter case, whether `path` is a key or a path."""
    first, _, rest = path.partition(".")
    for key, value in [*record.items()]:
        if folded(key) == path.casefold():
            del record[key]
        elif rest and folded(key) == first.casefold() and isinstance(value, dict):
            _drop(value, rest)


def _member(record: dict[str, Any], path: str) -> tuple[dict[str, Any], str] | None:
    """Return the object that holds the last step of a path such as `page.body`, and its key.

    Return None if the path leads nowhere. Each step may be in another letter case.
    """
    value: Any = record
    found = None
    for step in path.split("."):
        if not isinstance(value, dict) or (key := find_name(step, value)) is None:
            return None
        found, value = (value, key), value[key]
    return found


def paths_in(record: dict[str, Any], depth: int = 3) -> Iterator[str]:
    """Yield the dotted path of each innermost field of a JSON object, with at most `depth` dots."""
    for key, value in record.items():
        if isinstance(value, dict) and value and depth:
            yield from (f"{key}.{path}" for path in paths_in(value, depth - 1))
        else:
            yield key


def _cell(field: JsonField, key: str, value: Any) -> Any:
    """Return what a field's column stores for the JSON `value`, or raise `BadRowError` if unfit.

    That is JSON for an `example`, empty bytes for a `presence`, None for a null or a dropped field,
    and else the value, with strings as UTF-8. `key` names it in errors.
    """
    if field.use == "example":
        return _json_bytes(value)
    if field.use == "presence":
        _text(key, value)
        return b""
    if value is None or field.use == "dropped":
        return None
    if field.use == "text":
        return _text(key, value)
    if field.kind == pa.string():
        return value.encode() if fits(value, field.kind) else _json_bytes(value)
    if not fits(value, field.kind):
        raise BadRowError(
            f"{field.name!r} is {_shown(value)}, but the first lines made it a column of "
            f"{field.kind}. Leave it out of keep, and it goes into {METADATA!r}"
        )
    return with_numbers(value)


def _text(key: str, value: Any) -> bytes | None:
    """Return the JSON string `value` as UTF-8, or None for null.

    Another type, or half of a surrogate pair, raises a `BadRowError` that names `key`.
    """
    if not (isinstance(value, str) or value is None):
        raise BadRowError(f"{key!r} is {_shown(value)}: it must be a string or null")
    try:
        return None if value is None else value.encode()
    except UnicodeEncodeError:
        raise BadRowError(f"{key!r} has half of a surrogate pair: remove it") from None


def array_of(cells: list[Any], kind: pa.DataType) -> pa.Array:
    """Build an Arrow array of type `kind` from cells. Strings are given as UTF-8 bytes."""
    return bytes_array(cells).cast(kind) if kind == pa.string() else pa.array(cells, kind)


def _json_bytes(value: Any) -> bytes:
    """Return a value as JSON, or raise `BadRowError` if it is nested too deeply."""
    try:
        return dumps(value)
    except RecursionError:
        raise BadRowError("it is nested too deeply: flatten it") from None


def _shown(value: Any) -> str:
    """Describe a JSON value briefly, for an error message."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return dumps(value).decode()[:40]
