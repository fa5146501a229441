"""Takes the columns that a condition reads out of a table, in the types that DuckDB is given."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...adapters.text_arrays import is_text, plain_array
from ...errors import InputError

types = pa.types


class ValueKind(Enum):
    """The broad type of a value, which decides what it can be compared with.

    Each member's value is its name in messages.
    """

    NUMBER = "a number"
    BOOLEAN = "true or false"
    TIME = "a date such as 2024-01-31"
    TEXT = "text"
    NESTED = "a list or a struct"
    OTHER = "a value of another type"


class Operand(NamedTuple):
    """A column that a condition reads."""

    type: pa.DataType
    untyped: bool = False  # whether its text may stand for a number, a date or a list
    empty_is_null: bool = False

    @property
    def kind(self) -> ValueKind:
        """The broad kind of the column's Arrow type, such as text or a number."""
        if is_text(self.type):
            return ValueKind.TEXT
        if types.is_nested(self.type):
            return ValueKind.NESTED
        if types.is_boolean(self.type):
            return ValueKind.BOOLEAN
        if types.is_timestamp(self.type) or types.is_date(self.type):
            return ValueKind.TIME
        tests = types.is_integer, types.is_floating, types.is_decimal
        return ValueKind.NUMBER if any(test(self.type) for test in tests) else ValueKind.OTHER


def find_column(table: pa.Table, path: str) -> pa.Array:
    """Return a column, or a member such as `meta.lang`, as one array, or raise `InputError`.

    A column whose own name has the dots wins. Letter case counts only between names that differ
    in nothing else.
    """
    names = table.schema.names
    if (at := _position(path, names)) is not None:
        return _decoded(table.column(at))
    columns = table.columns
    for step in path.split("."):
        if (at := _position(step, names)) is None:
            known = ", ".join(repr(name[:60]) for name in names[:20]) or "none"
            raise InputError(f"where names {path!r}, but there is no one {step!r}. Found: {known}")
        column = columns[at]
        names = [member.name for member in column.type] if types.is_struct(column.type) else []
        # Unlike `field`, this makes the members of a null struct null.
        columns = column.flatten()
    return _decoded(column)


def _position(name: str, names: Sequence[str]) -> int | None:
    """Return the index of the one name that equals `name`, exactly or else ignoring case.

    Return None if there is none, or more than one.
    """
    found = [at for at, other in enumerate(names) if other == name]
    found = found or [at for at, other in enumerate(names) if other.casefold() == name.casefold()]
    return found[0] if len(found) == 1 else None


def _decoded(column: pa.ChunkedArray) -> pa.Array:
    """Flatten a column to one array without a dictionary. Text becomes an unvalidated string.

    Nulls of no type become text too, since that can be compared with anything.
    """
    kind = column.type
    if is_text(getattr(kind, "storage_type", kind)):
        if isinstance(kind, pa.BaseExtensionType):
            column = column.cast(kind.storage_type)
        if types.is_null(kind):
            return pa.nulls(len(column), pa.string())
        texts = plain_array(column)
        large = types.is_large_string(texts.type) or types.is_large_binary(texts.type)
        return texts.view(pa.large_string() if large else pa.string())
    if types.is_dictionary(kind):
        column = column.cast(kind.value_type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def for_duckdb(values: pa.Array) -> pa.Array:
    """Convert a column to the form that DuckDB is given.

    Small numbers are widened, so that they do not overflow. A list is reduced to its length, and a
    struct to whether it is null.
    """
    kind = values.type
    if types.is_integer(kind) and kind != pa.uint64():
        return values.cast(pa.int64())
    if kind == pa.float16():
        return values.cast(pa.float32())
    if has_length(kind):
        if types.is_map(kind):
            values = values.view(pa.list_(kind.field(0)))
        return pc.list_value_length(values).cast(pa.int64())
    if types.is_nested(kind):
        return pc.if_else(values.is_valid(), values.is_valid(), pa.nulls(len(values), pa.bool_()))
    return values


def has_length(kind: pa.DataType) -> bool:
    """Tell whether this is the type of a list or a map."""
    return bool(types.is_nested(kind) and not types.is_struct(kind) and not types.is_union(kind))


def invalid_rows(texts: pa.Array) -> list[int]:
    """Return the indices of a string array's values that are not valid UTF-8."""
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        values = texts.cast(pa.large_binary()).to_pylist()
        return [
            row
            for row, value in enumerate(values)
            if value and value.decode(errors="ignore").encode() != value
        ]
    return []
