"""Brings values to one type. JSON and CSV give text, which becomes what it is compared with."""

from __future__ import annotations

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from ...columns.texts import is_text, plain_array
from ...corpus.arrays import bytes_array
from ...errors import InputError

types = pa.types


class BadValueError(Exception):
    """Some row has a value that cannot be used. The message is right if there is one row."""


def text_array(*texts: str | None) -> pa.Array:
    values = [None if text is None else text.encode(errors="replace") for text in texts]
    return bytes_array(values).cast(pa.large_string())


def plain(column: pa.ChunkedArray) -> pa.Array:
    """Return one array, with text as strings. An input that lacks a column has null strings."""
    if is_text(column.type):
        try:
            return plain_array(column).cast(pa.large_string())
        except pa.ArrowInvalid:
            raise BadValueError("a value is not valid UTF-8") from None
    kind = column.type.value_type if types.is_dictionary(column.type) else column.type
    return column.cast(kind).combine_chunks()


def as_text(values: pa.Array) -> pa.Array:
    if values.type.num_fields:
        raise InputError(f"where needs text, but has {values.type}")
    return values.cast(pa.large_string())


def as_number(values: pa.Array) -> pa.Array:
    kind = values.type
    if is_text(kind) or types.is_decimal(kind):
        return _parsed(as_text(values), "a number", pa.int64(), pa.uint64(), pa.float64())
    if types.is_floating(kind):
        return values if kind == pa.float64() else values.cast(pa.float32())
    if types.is_integer(kind) or types.is_boolean(kind):
        return values if kind == pa.uint64() else values.cast(pa.int64())
    raise InputError(f"where needs a number, but has {kind}")


def as_boolean(values: pa.Array) -> pa.Array:
    if is_text(values.type) or types.is_integer(values.type):
        return _parsed(as_text(values), "true or false", pa.bool_())
    if not types.is_boolean(values.type):
        raise InputError(f"where needs true or false, but has {values.type}: compare it")
    return values


def as_double(values: pa.Array) -> pa.Array:
    return values.cast(pa.float64(), safe=False)


def comparable(first: pa.Array, second: pa.Array) -> tuple[pa.Array, pa.Array]:
    kinds = first.type, second.type
    if any(kind.num_fields for kind in kinds):
        raise InputError(f"where cannot compare {kinds[0]} with {kinds[1]}: name a member")
    if kinds[0] == kinds[1] and kinds[0] != pa.float16():
        return first, second
    if any(map(types.is_temporal, kinds)):
        return _as_time(first, kinds[1]), _as_time(second, kinds[0])
    if pa.bool_() in kinds and any(map(is_text, kinds)):
        return as_boolean(first), as_boolean(second)
    first, second = as_number(first), as_number(second)
    kinds = first.type, second.type
    # The 0.7 of a float32 column is less than that of a double.
    for kind in (pa.float32(), pa.float64()):
        if kind in kinds:
            return first.cast(kind, safe=False), second.cast(kind, safe=False)
    kind = pa.int64() if pa.uint64() not in kinds else pa.decimal128(20)
    return first.cast(kind), second.cast(kind)


def _as_time(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """A time without a zone is in UTC."""
    if not is_text(values.type):
        return values
    forms = [pa.timestamp("us"), pa.timestamp("us", "UTC")]
    return _parsed(values, "a date such as 2024-01-31", *forms).cast(
        pa.timestamp("us", getattr(kind, "tz", None))
    )


def _parsed(texts: pa.Array, meaning: str, *kinds: pa.DataType) -> pa.Array:
    """Return them in the first of the types that holds them all. An empty one is null."""
    texts = pc.utf8_trim_whitespace(texts)
    empty, null = text_array("", None)
    texts = pc.if_else(pc.equal(texts, empty), null, texts)
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            # Arrow is slow to fail, since it goes on to the last value.
            texts[:64].cast(kind)
            return texts.cast(kind)
    raise BadValueError(f"{str(texts[0])[:40]!r} is not {meaning}")
