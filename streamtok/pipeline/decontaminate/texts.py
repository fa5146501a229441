"""Gives each row one text to search, whether its columns hold strings, lists or conversations."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from ...adapters.arrays import bytes_array
from ...adapters.lookup import text_column
from ...adapters.mapping import is_scalar
from ...adapters.text_arrays import is_text, plain_array, whole_texts
from ...engine.interface import Texts
from ..chat.reading import read_rows

if TYPE_CHECKING:
    from ...adapters.arrays import Column
    from ..rows import Rows

# It lies between the strings of a row. Like white space it parts words, and ends no run.
BETWEEN = "\0"

_JSON_START = re.compile(r"\s*[\[{]")
_MAY_START_JSON = np.array([chr(byte) in "[{ \t\r\n" for byte in range(256)])
# In a message, these keys lead to more of its frame, and those others to no text of its own.
_FRAME_KEYS = ("content", "tool_calls", "function", "function_call")
_LABEL_KEYS = ("role", "from", "type", "id", "tool_call_id", "weight", "train")


class SearchedColumn(NamedTuple):
    """A column to search. Unless it holds `text`, a string in it may be JSON for other strings."""

    name: str
    holds: Literal["text", "chat", "any"] = "text"
    is_optional: bool = False


def row_texts(rows: Rows, columns: Sequence[SearchedColumn]) -> Texts:
    """Return one text for each row: all its strings in these columns, joined by `BETWEEN`."""
    present = [each for each in columns if not each.is_optional or each.name in rows.names]
    for name in [each.name for each in present if each.holds == "chat" and not each.is_optional][
        :1
    ]:
        if name in rows.names:
            rows.settle_shape(name, _is_one_conversation)
    first, *others = (_column_strings(rows, column) for column in present)
    if not others:
        return whole_texts(first)
    import pyarrow.compute as pc

    parts = (plain_array(each).cast(pa.large_binary()) for each in (first, *others))
    between = bytes_array([BETWEEN.encode()])[0]
    return whole_texts(pc.binary_join_element_wise(*parts, between, null_handling="replace"))


def strings_in(column: Column) -> Column:
    """Return a column with one text a row: the strings in its value, with any JSON unpacked."""
    if not is_text(column.type):
        return bytes_array([*map(_joined, read_rows(column))])
    texts = whole_texts(column)
    if (
        not len(texts.data)
        or not _MAY_START_JSON[texts.data.take(texts.starts[:-1], mode="clip")].any()
    ):
        return column
    values = plain_array(column).cast(pa.large_binary()).to_pylist()
    return bytes_array(
        [
            _joined(value) if value and _MAY_START_JSON[value[0]] else value or b""
            for value in values
        ]
    )


def _column_strings(rows: Rows, column: SearchedColumn) -> Column:
    """Return one text a row for a searched column, joining the strings of lists and chats."""
    name = column.name
    if name in rows.names and (column.holds == "chat" or rows.holds_lists(name)):
        cells = rows.cells(name)
        if isinstance(cells, pa.Array | pa.ChunkedArray):
            return strings_in(cells)
        return bytes_array([*map(_joined, read_rows(cells))])
    texts = text_column(rows, name)
    return texts if column.holds == "text" else strings_in(texts)


def _is_one_conversation(value: Any) -> bool:
    """Whether a value is one row's conversation, and not a batch's list of them."""
    return is_scalar(value) or isinstance(next(iter(value), {}), Mapping)


def _joined(value: Any) -> bytes:
    """Return the strings within a value as UTF-8, with `BETWEEN` between them."""
    text = BETWEEN.join(_strings(value))
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # JSON may spell half of a surrogate pair
        return text.encode(errors="replace")


def _strings(value: Any) -> Iterator[str]:
    """Yield as text the strings, numbers and keys within a value, in order, unpacking JSON.

    A chat message's own keys, and labels such as its role, are left out.
    """
    waiting = [(value, False)]  # each with whether it is part of the frame of a message
    while waiting:
        value, is_frame = waiting.pop()
        if isinstance(value, bytes):
            value = value.decode(errors="surrogateescape")
        if isinstance(value, str) and _JSON_START.match(value):
            with suppress(ValueError, RecursionError):
                value, is_frame = json.loads(value, parse_int=str, parse_float=str), False
        if isinstance(value, list):
            waiting += ((item, is_frame) for item in reversed(value))
        elif not isinstance(value, dict):
            yield from () if value is None else (str(value),)
        elif is_frame or "role" in value or {"from", "value"} <= value.keys():
            own = [key for key in value if key not in _LABEL_KEYS or " " in str(value[key])]
            waiting += ((value[key], key in _FRAME_KEYS) for key in reversed(own))
        else:
            waiting += ((part, False) for pair in reversed(value.items()) for part in pair[::-1])


def excerpts_of(texts: Texts, places: np.ndarray[Any, np.dtype[np.int64]], most: int) -> pa.Array:
    """Return a string array of the text at each of `places`, cut to `most` bytes.

    A place is a row, and a start and an end in its bytes. `BETWEEN` becomes a line break.
    """
    data, starts = texts.data.data, texts.starts[places[:, 0]]
    spans = zip((starts + places[:, 1]).tolist(), (starts + places[:, 2]).tolist(), strict=True)
    strings = (str(data[start : min(end, start + most)], "utf-8", "ignore") for start, end in spans)
    excerpts = bytes_array([each.replace(BETWEEN, "\n").encode() for each in strings])
    return excerpts.view(pa.large_string())
