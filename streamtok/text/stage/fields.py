"""Checks on what users hand over: the fields of a JSON object, and arguments."""

import operator
import reprlib
import warnings
from collections.abc import Mapping
from typing import Any, TypeVar

from ...errors import TokenizerError

T = TypeVar("T")

MAX_ID = 2**31 - 1
_REQUIRED: Any = object()
_JSON_NAMES = {
    bool: "true or false",
    int: "a whole number from 0 up",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


def checked(value: Any, kind: type[T], what: str) -> T:
    """Return a JSON value if it has the type `kind`, or raise `TokenizerError` about `what`.

    An `int` may not be negative.
    """
    if kind is float and type(value) is int and abs(value) < 2**64:
        value = float(value)
    is_out_of_range = type(value) is int and not 0 <= value < 2**64
    if is_out_of_range or type(value) is not kind:
        raise TokenizerError(f"{what} must be {_JSON_NAMES[kind]}, not {reprlib.repr(value)}")
    return value


def field(fields: Mapping[str, Any], key: str, kind: type[T], default: T = _REQUIRED) -> T:
    """Return a JSON object's field, or raise `TokenizerError` if it is missing or not a `kind`.

    With a default, the field may be absent or null.
    """
    if fields.get(key) is None and default is not _REQUIRED:
        return default
    if key not in fields:
        raise TokenizerError(f'the field "{key}" is missing')
    return checked(fields[key], kind, f'"{key}"')


def optional_field(fields: Mapping[str, Any], key: str, kind: type[T]) -> T | None:
    """Return a JSON object's field, checked to be of type `kind`, or None if absent or null."""
    return None if fields.get(key) is None else field(fields, key, kind)


def checked_id(value: Any, what: str) -> int:
    """Return a JSON value if it is a valid id or type id, or else raise `TokenizerError`.

    Ids are kept in signed 32-bit columns.
    """
    number = checked(value, int, what)
    if number > MAX_ID:
        raise TokenizerError(f"{what} is {number}, but ids end at {MAX_ID}; renumber the tokens")
    return number


def unsigned(value: Any, what: str, limit: int = 2**64 - 1) -> int:
    """Return an argument as an `int` from 0 to `limit`.

    Like `tokenizers`, it raises `TypeError` for a non-integer and `OverflowError` out of range.
    """
    number = operator.index(value)
    if not 0 <= number <= limit:
        raise OverflowError(f"{what} must be from 0 to {limit}, not {number}")
    return number


def any_id(value: Any) -> int:
    """Return an argument as an unsigned 32-bit id, or raise `TypeError` or `OverflowError`.

    Like `tokenizers`, this accepts larger ids than a token can have.
    """
    return unsigned(value, "an id", 2**32 - 1)


def ignore_options(owner: str, options: Mapping[str, Any]) -> None:
    """Warn that `owner` ignores the keyword arguments `options`, if there are any.

    Scripts pass unknown ones because `tokenizers` allows them.
    """
    if options:
        warnings.warn(f"{owner} ignores unknown options: {', '.join(options)}", stacklevel=3)
