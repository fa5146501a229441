"""Thrift's compact protocol, in which Parquet writes its footer and its page headers.

A struct is a dict from field number to `ThriftField`. Since each field keeps its type, a footer
can be read, changed and written again without knowing the fields that stay as they are.
"""

from __future__ import annotations

from dataclasses import dataclass
from io import BytesIO
from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST = range(1, 10)
STRUCT = 12

_FIXED_SIZES = {TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8}


@dataclass
class ThriftField:
    """A value with its Thrift type."""

    type: int
    value: Any
    item_type: int = 0  # of a list


Struct = dict[int, ThriftField]


def loads(data: bytes) -> Struct:
    """Parse a struct in Thrift's compact protocol into a dict of its fields by number."""
    return _read_struct(BytesIO(data))


def dumps(struct: Struct) -> bytes:
    """Serialize a dict of fields by number as a struct in Thrift's compact protocol."""
    parts = []
    previous = 0
    for number, field in struct.items():
        if 0 < number - previous <= 15:
            parts.append(bytes([(number - previous) << 4 | field.type]))
        else:
            parts.append(bytes([field.type]) + _dump(ThriftField(I16, number)))
        if field.type not in (TRUE, FALSE):  # their type is their value
            parts.append(_dump(field))
        previous = number
    return b"".join(parts) + b"\0"


def _dump(field: ThriftField) -> bytes:
    """Serialize a value, without a field's header."""
    value = field.value
    if field.type in (I16, I32, I64):
        return _varint(value << 1 ^ value >> 63)
    if field.type == STRUCT:
        return dumps(value)
    if field.type == LIST:
        header = bytes([min(len(value), 15) << 4 | field.item_type])
        count = _varint(len(value)) if len(value) >= 15 else b""
        return (
            header + count + b"".join(_dump(ThriftField(field.item_type, item)) for item in value)
        )
    return (_varint(len(value)) if field.type == BINARY else b"") + bytes(value)


def _varint(value: int) -> bytes:
    """Serialize a number that is not negative, seven bits to a byte."""
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _read_struct(source: BytesIO) -> Struct:
    """Parse a struct's fields, up to and including its stop byte."""
    struct = {}
    number = 0
    while header := source.read(1)[0]:
        step, type = divmod(header, 16)
        number = number + step if step else _read(source, I16).value
        struct[number] = ThriftField(type, None) if type in (TRUE, FALSE) else _read(source, type)
    return struct


def _read(source: BytesIO, type: int) -> ThriftField:
    """Parse a value of this type."""
    if type in (I16, I32, I64):
        zigzag = _read_varint(source)
        return ThriftField(type, zigzag >> 1 ^ -(zigzag & 1))
    if type == STRUCT:
        return ThriftField(type, _read_struct(source))
    if type == LIST:
        count, item_type = divmod(source.read(1)[0], 16)
        items = range(_read_varint(source) if count == 15 else count)
        return ThriftField(type, [_read(source, item_type).value for _ in items], item_type)
    return ThriftField(
        type, source.read(_read_varint(source) if type == BINARY else _FIXED_SIZES[type])
    )


def _read_varint(source: BytesIO) -> int:
    """Parse a number that is not negative, stored seven bits to a byte."""
    byte = source.read(1)[0]
    return byte if byte < 0x80 else byte & 0x7F | _read_varint(source) << 7
