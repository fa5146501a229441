"""Reads conversations and tools, from Arrow or Python, as the plain data that a template takes."""

from __future__ import annotations

import dataclasses
import json
import reprlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise
from typing import Any

import pyarrow as pa

from ...adapters.arrays import Column
from ...errors import InputError, RowError

SHAPE = "a list of messages, each with a 'role' and its 'content', or with 'from' and 'value'"
_PLAIN = frozenset({str, int, float, bool, bytes, type(None)})
_TEXT_IDS = (pa.string().id, pa.large_string().id)


def read_rows(
    values: Column | Iterable[Any], has_real_nulls: Callable[[Any], bool] | None = None
) -> list[Any]:
    """Return each row of an Arrow column, or of Python values, as plain data.

    Arrow gives each struct the fields of all the others, as nulls, and those are left out. Python
    dicts may have been structs, as in a streamed dataset, unless `has_real_nulls` can tell not.
    Raises `RowError` for a row that cannot be read.
    """
    is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
    if is_arrow:
        with suppress(ValueError, RecursionError):  # the loop below finds the row
            return _from_arrow(values)
    rows: list[Any] = []
    for row, value in enumerate(values):
        try:
            if is_arrow:
                rows += _from_arrow(values[row : row + 1])  # type: ignore[index]
            else:
                nulls: list[tuple[dict[Any, Any], Any]] = []
                rows.append(_from_python(value, nulls))
                if nulls and not (has_real_nulls and has_real_nulls(rows[-1])):
                    for holder, key in nulls:
                        del holder[key]
        except (ValueError, RecursionError) as error:
            raise RowError(row, f"it cannot be read: {error}") from None
    return rows


def messages_differ_in_keys(chat: Any) -> bool:
    """Whether the messages, or their tool calls, have different keys from one another.

    If so they were never Arrow structs, and their nulls are real.
    """
    level = chat if type(chat) is list else []
    for key in ("tool_calls", "function", "arguments", ""):
        level = [each for each in level if type(each) is dict]
        if len({frozenset(each) for each in level}) > 1:
            return True
        inner = [each.get(key) for each in level]
        level = [item for each in inner for item in (each if type(each) is list else [each])]
    return False


def has_only_null_defaults(schema: Any) -> bool:
    """Whether a JSON schema has no null fields, other than under "default" or "const".

    Nulls are meant there, and are no padding from Arrow.
    """
    if type(schema) is list:
        return all(map(has_only_null_defaults, schema))
    return type(schema) is not dict or all(
        key in ("default", "const") or (value is not None and has_only_null_defaults(value))
        for key, value in schema.items()
    )


def _from_arrow(column: Column) -> list[Any]:
    """Convert an Arrow column to a list of plain Python values, leaving out null struct fields."""
    if isinstance(column, pa.ChunkedArray):
        if column.num_chunks == 1:
            return _from_arrow(column.chunk(0))
        if column.num_chunks > 16:  # a shuffled dataset has a chunk for each row
            column = pa.table([column], ["rows"]).combine_chunks()["rows"]
        return [row for chunk in column.chunks for row in _from_arrow(chunk)]
    kind = column.type
    if kind.id in _TEXT_IDS:
        return column.to_pylist()  # type: ignore[no-any-return]
    if getattr(kind, "extension_name", None) == "arrow.json":
        return [None if text is None else json.loads(text) for text in column.storage.to_pylist()]
    if isinstance(kind, pa.StructType):
        rows: list[Any] = [{} for _ in range(len(column))]
        for member, values in zip(kind, column.flatten(), strict=True):
            if values.null_count < len(values):
                name = member.name
                for row, value in zip(rows, _from_arrow(values), strict=True):
                    if value is not None:
                        row[name] = value
    elif pa.types.is_map(kind):
        entries = pa.list_(pa.struct([kind.key_field, kind.item_field]))
        key, item = kind.key_field.name, kind.item_field.name
        rows = _from_arrow(column.cast(entries))
        rows = [{entry[key]: entry.get(item) for entry in row or ()} for row in rows]
    elif isinstance(kind, pa.ListType | pa.LargeListType):
        ends = column.offsets.to_pylist() if len(column) else [0]
        values = _from_arrow(column.values.slice(first := ends[0], ends[-1] - first))
        rows = [values[start - first : end - first] for start, end in pairwise(ends)]
    elif isinstance(kind, pa.FixedSizeListType):
        return _from_arrow(column.cast(pa.large_list(kind.value_field)))
    else:
        return read_rows(column.to_pylist())
    if column.null_count:
        nulls = column.is_null().to_pylist()
        return [None if is_null else row for row, is_null in zip(rows, nulls, strict=True)]
    return rows


def _from_python(value: Any, nulls: list[tuple[dict[Any, Any], Any]]) -> Any:
    """Return a copy in plain types, and add each of its dicts' null fields to `nulls`.

    No other object may reach a template, which could call its methods. Raises `InputError` for a
    date or a time. An unknown object becomes its type's name in `<>`.
    """
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is list or isinstance(value, list | tuple):
        return [_from_python(item, nulls) for item in value]
    if kind is dict or isinstance(value, Mapping):
        copy: dict[Any, Any] = {}
        for key, item in value.items():
            key = key if type(key) is str else _from_python(key, nulls)
            copy[key] = item if type(item) is str else _from_python(item, nulls)
            if item is None:
                nulls.append((copy, key))
        return copy
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, pa.Scalar):
        return _from_python(value.as_py(), nulls)
    if hasattr(value, "tolist"):
        return _from_python(value.tolist(), nulls)
    if isinstance(value, int | float | Decimal):
        return int(value) if isinstance(value, int) else float(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _from_python(dataclasses.asdict(value), nulls)
    if hasattr(value, "model_dump"):
        return _from_python(value.model_dump(), nulls)
    if hasattr(value, "isoformat"):  # Arrow's JSON reader takes text such as 2024-05-01 for a time
        raise InputError(
            f"a message holds the {kind.__name__} {value}, which was probably text before the data "
            "was loaded: keep the conversation, or its tool calls' arguments, as JSON text"
        )
    return f"<{kind.__name__}>"  # an image or the like, of which a template only asks if it exists


def message_list(value: Any, name: str = "conversation") -> list[Any]:
    """Return the messages of a cell, which holds a list of them, one of them, or that as JSON.

    Raises `InputError` if it holds anything else, or no message. `name` is what that error calls
    the cell.
    """
    if isinstance(value, str | bytes):
        value = parsed(value, f"the {name} must be {SHAPE}")
    if type(value) is dict and ("role" in value or "from" in value):
        return [value]
    if type(value) is not list:
        raise InputError(f"the {name} must be {SHAPE}, not {reprlib.repr(value)}")
    if not value:
        raise InputError(f"the {name} has no messages: remove the row")
    return value


def tool_list(value: Any, name: str = "tools") -> list[Any]:
    """Return the tools of a cell, which holds a list of them, one of them, or that as JSON.

    An empty cell gives an empty list. Raises `InputError` for anything else.
    """
    wanted = f"the {name} must be a list of JSON schemas"
    try:
        if isinstance(value, str | bytes):
            value = parsed(value, wanted) if value.strip() else None
        tools = value if type(value) is list else [value] if value else []
        tools = [parsed(tool, wanted) if type(tool) is str else tool for tool in tools]
        if not all(type(tool) is dict for tool in tools):
            raise InputError(f"{wanted}, not {reprlib.repr(value)}")
    except InputError as error:
        raise InputError(
            f"{error}: if that column holds something else, set tools_column to None "
            "(--tools-column none)"
        ) from None
    return tools


def variables_of(value: Any) -> dict[str, Any]:
    """Return a template's variables from a cell or an option, which holds an object or its JSON.

    An empty one gives {}. Raises `InputError` for any other value, or one that sets `messages` or
    `add_generation_prompt`.
    """
    wanted = "chat_template_kwargs must be a dict of JSON values"
    if isinstance(value, str | bytes):
        value = parsed(value, wanted) if value.strip() else None
    if value is not None and type(value) is not dict:
        raise InputError(f"{wanted}, not {reprlib.repr(value)}")
    if taken := {"messages", "add_generation_prompt"}.intersection(value or ()):
        raise InputError(f"chat_template_kwargs cannot set {min(taken)}: leave it out")
    return value or {}


def parsed(text: str | bytes, wanted: str) -> Any:
    """Return the value of JSON text, or raise an `InputError` that says what is `wanted`."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{wanted}, or that as JSON, not {reprlib.repr(text)} ({error})") from None
