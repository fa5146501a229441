"""Parses and writes JSON values, and checks them against Arrow types.

A number stays the `bytes` as written, since JSON's numbers have any size and precision.
"""

from __future__ import annotations

import json
import math
from contextlib import suppress
from json.encoder import encode_basestring
from typing import Any

import pyarrow as pa

_SCALARS = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_EXACT_INTEGERS = {pa.int64(): 1 << 63, pa.float64(): 1 << 53}
_INT64_CHARACTERS = 20
_DOUBLE_DIGITS = 17  # enough to tell all doubles apart

_DECODER = json.JSONDecoder(parse_int=str.encode, parse_float=str.encode)
_WORDS = {None: "null", True: "true", False: "false"}


def loads(text: str) -> Any:
    """Parse JSON text, keeping each number as the bytes that were written."""
    # `decode` searches for white space at both ends, which few lines have.
    if text.startswith("{"):
        value, end = _DECODER.raw_decode(text)
        if end == len(text):
            return value
    return _DECODER.decode(text)


def dumps(value: Any) -> bytes:
    """Return a value from `loads` as JSON in UTF-8."""
    # Python's escape for half of a surrogate pair is also JSON's.
    return _written(value).encode(errors="backslashreplace")


def _written(value: Any) -> str:
    """Return a value from `loads` as JSON text."""
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list):
        items = [*map(_written, value)]
        return f"[{', '.join(items)}]"
    if isinstance(value, dict):
        members = [*zip(map(encode_basestring, value), map(_written, value.values()), strict=True)]
        return f"{{{', '.join(map(': '.join, members))}}}"
    return _WORDS.get(value) or json.dumps(value)  # NaN and Infinity


def common_type(values: list[Any]) -> pa.DataType:
    """Return the Arrow type that fits all these JSON values, or string if none does.

    Numbers, booleans, and lists of those or of strings keep their type. With no value but null, it
    is the null type.
    """
    lists = [value for value in values if isinstance(value, list)]
    candidates = [pa.null(), *_SCALARS.values()]
    if any(item is not None for value in lists for item in value):
        candidates += [pa.list_(kind) for kind in _SCALARS.values()]
    fitting = (kind for kind in candidates if all(fits(value, kind) for value in values))
    return next(fitting, pa.string())


def fits(value: Any, kind: pa.DataType) -> bool:
    """Whether a JSON value can be stored in a column of type `kind` without loss."""
    if isinstance(value, list):
        return pa.types.is_list(kind) and all(fits(item, kind.value_type) for item in value)
    value = with_numbers(value)
    if type(value) is int:
        return abs(value) < _EXACT_INTEGERS.get(kind, 0)
    if isinstance(value, str):
        with suppress(UnicodeEncodeError):
            value.encode()
            return bool(kind == pa.string())
        return False
    return value is None or _SCALARS.get(type(value)) == kind


def with_numbers(value: Any) -> Any:
    """Convert a JSON number from bytes to int or float, or each number in a list.

    One that needs more than 64 bits or a double stays `bytes`.
    """
    if isinstance(value, list):
        return list(map(with_numbers, value))
    if not isinstance(value, bytes):
        return value
    if value.lstrip(b"-").isdigit():
        return int(value) if len(value) <= _INT64_CHARACTERS else value
    number = float(value)
    digits = value.lower().partition(b"e")[0].replace(b".", b"").strip(b"-0")
    in_range = 0 < abs(number) < math.inf or not digits
    return number if in_range and len(digits) <= _DOUBLE_DIGITS else value
