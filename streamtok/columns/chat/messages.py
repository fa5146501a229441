"""Reads conversations and tools, from Arrow or Python, as the plain data that a template takes."""

from __future__ import annotations

import dataclasses
import json
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import InputError, RowError
from ..arrays import Column

SHAREGPT_ROLES = {
    **dict.fromkeys(["human", "user"], "user"),
    **dict.fromkeys(["gpt", "assistant", "chatgpt", "bard", "bing", "model"], "assistant"),
    **dict.fromkeys(["tool", "observation", "function_response"], "tool"),
    "system": "system",
    "function_call": "assistant",
}
_REASONING = ("reasoning_content", "thinking", "reasoning")
_SHAPE = "a list of messages, each with a 'role' and its 'content', or with 'from' and 'value'"


def read_rows(values: Column | Iterable[Any]) -> list[Any]:
    """Return each row of an Arrow column, or of Python values, as plain data."""
    is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
    if is_arrow:
        with suppress(ValueError, RecursionError):  # the loop below finds the row
            return _from_arrow(values)
    rows: list[Any] = []
    for row, value in enumerate(values):
        try:
            rows += _from_arrow(values[row : row + 1]) if is_arrow else [_from_python(value)]  # type: ignore[index]
        except (ValueError, RecursionError) as error:
            raise RowError(row, f"it cannot be read: {error}") from None
    return rows


def _from_arrow(column: Column) -> list[Any]:
    """Leave out null fields of structs: Arrow gives each struct the fields of all the others."""
    if isinstance(column, pa.ChunkedArray):
        if column.num_chunks > 16:  # a shuffled dataset has a chunk for each row
            column = pa.table([column], ["rows"]).combine_chunks()["rows"]
        return [row for chunk in column.chunks for row in _from_arrow(chunk)]
    kind = column.type
    if getattr(kind, "extension_name", None) == "arrow.json":
        return [None if text is None else json.loads(text) for text in column.storage.to_pylist()]
    if pa.types.is_struct(kind):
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
    elif isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        values = _from_arrow(column.flatten())
        ends = np.cumsum([0, *(size or 0 for size in column.value_lengths().to_pylist())])
        rows = [values[start:end] for start, end in pairwise(ends.tolist())]
    else:
        is_plain = kind in (pa.string(), pa.large_string()) or pa.types.is_integer(kind)
        return column.to_pylist() if is_plain else [*map(_from_python, column.to_pylist())]
    if column.null_count:
        nulls = column.is_null().to_pylist()
        return [None if is_null else row for row, is_null in zip(rows, nulls, strict=True)]
    return rows


def _from_python(value: Any) -> Any:
    """Drop null fields here too, since a streamed dataset's dicts were structs before.

    No other object may reach a template, which could call its methods.
    """
    kind = type(value)
    if value is None or kind in (str, int, float, bool, bytes):
        return value
    if kind is list or isinstance(value, list | tuple):
        return [_from_python(item) for item in value]
    if kind is dict or isinstance(value, Mapping):
        return {
            _from_python(key): _from_python(item) for key, item in value.items() if item is not None
        }
    if isinstance(value, str):
        return str.__str__(value)
    if hasattr(value, "tolist"):
        return _from_python(value.tolist())
    if isinstance(value, int | float | Decimal):
        return int(value) if isinstance(value, int) else float(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _from_python(dataclasses.asdict(value))
    if hasattr(value, "model_dump"):
        return _from_python(value.model_dump())
    if hasattr(value, "isoformat"):  # Arrow's JSON reader takes text such as 2024-05-01 for a time
        raise InputError(
            f"a message holds the {kind.__name__} {value}, which was probably text before the data "
            "was loaded: keep the conversation, or its tool calls' arguments, as JSON text"
        )
    return f"<{kind.__name__}>"  # an image or the like, of which a template only asks if it exists


def conversation(value: Any) -> list[dict[str, Any]]:
    """Take a list of messages or its JSON text, whose nulls are real below the messages' own."""
    if isinstance(value, str | bytes):
        value = _parsed(value, f"the conversation must be {_SHAPE}")
    if type(value) is not list:
        raise InputError(f"the conversation must be {_SHAPE}, not {reprlib.repr(value)}")
    if not value:
        raise InputError("the conversation has no messages: remove the row")
    return [
        message
        if type(message) is dict
        and len(message) == 2
        and type(message.get("role")) is str
        and message.get("content") is not None
        else _message(message)
        for message in value
    ]


def tool_list(value: Any) -> list[Any] | None:
    wanted = "the tools must be a list of JSON schemas"
    if isinstance(value, str | bytes):
        value = _parsed(value, wanted) if value.strip() else None
    if value is None:
        return None
    if type(value) is list:
        value = [_parsed(tool, wanted) if type(tool) is str else tool for tool in value]
        if all(type(tool) is dict for tool in value):
            return value  # type: ignore[no-any-return]
    raise InputError(f"{wanted}, not {reprlib.repr(value)}")


def _message(given: Any) -> dict[str, Any]:
    if type(given) is not dict:
        raise InputError(f"the conversation must be {_SHAPE}, but it holds {reprlib.repr(given)}")
    message = {key: value for key, value in given.items() if value is not None}
    if "role" not in message and "from" in message:
        message = _from_sharegpt(message)
    elif message.keys() == {"role", "value"}:
        message["content"] = message.pop("value")
    if type(message.get("role")) is not str:
        raise InputError(f"the conversation must be {_SHAPE}, but it holds {reprlib.repr(given)}")
    # Templates know reasoning by different names, so `transformers` gives it under both.
    for name in _REASONING:
        if name in message:
            return {"thinking": message[name], **message, "reasoning_content": message[name]}
    return message


def _from_sharegpt(message: dict[str, Any]) -> dict[str, Any]:
    speaker = str(message.pop("from")).lower()
    if speaker not in SHAREGPT_ROLES:
        raise InputError(
            f"a message is from {reprlib.repr(speaker)}: make that one of "
            f"{', '.join(SHAREGPT_ROLES)}"
        )
    if "value" in message:
        message["content"] = message.pop("value")
    if speaker == "function_call":
        wanted = "a function_call must be an object with a 'name' and 'arguments'"
        calls = message.get("content")
        calls = _parsed(calls, wanted) if type(calls) is str else calls
        calls = calls if type(calls) is list else [calls]
        if not all(type(call) is dict and "name" in call for call in calls):
            raise InputError(wanted)
        message["content"] = ""
        message["tool_calls"] = [{"type": "function", "function": call} for call in calls]
    return {"role": SHAREGPT_ROLES[speaker], **message}


def _parsed(text: str | bytes, wanted: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{wanted}, or that as JSON, not {reprlib.repr(text)} ({error})") from None
