"""Builds a text from several columns, as the `template` option describes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, reduce
from string import Formatter

import pyarrow as pa

from ..adapters.arrays import bytes_array
from ..errors import InputError

# A parsed template: each literal text, with the name of the column that follows it, if any.
Template = Sequence[tuple[str, str | None]]

_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\"}


def unescaped(text: str) -> str:
    """Return the text with a line end, a tab or a backslash for each backslash escape of one.

    Those characters are hard to type in a shell.
    """
    return re.sub(r"\\([nt\\])", lambda escape: _ESCAPES[escape[1]], text)


@cache
def parse_template(template: str) -> Template:
    """Parse a template such as `{title}: {body}`, or raise `InputError` if it is malformed."""
    remedy = "write each column as {name}, and a brace as {{ or }}"
    try:
        pieces = list(Formatter().parse(template))
    except ValueError as error:
        raise InputError(f"template {template!r} is malformed ({error}): {remedy}") from None
    if all(name is None for _, name, _, _ in pieces):
        raise InputError(f"template {template!r} names no column: {remedy}")
    if any(name == "" or "[" in (name or "") or form or way for _, name, form, way in pieces):
        raise InputError(f"template {template!r} may hold only plain names: {remedy}")
    return tuple((unescaped(literal), name) for literal, name, _, _ in pieces)


def fill(template: Template, table: pa.Table) -> pa.ChunkedArray:
    """Return the template's text for each row of a table, as bytes.

    A null value adds nothing, and a row whose values are all null is null.
    """
    import pyarrow.compute as pc

    values = {name: _as_bytes(table[name]) for _, name in template if name is not None}
    pieces = []
    for literal, name in template:
        pieces.append(bytes_array([literal.encode(errors="surrogateescape")])[0])
        if name is not None:
            pieces.append(values[name])
    nothing, null = bytes_array([b"", None])
    texts = pc.binary_join_element_wise(*pieces, nothing, null_handling="replace")
    if not all(column.null_count for column in values.values()):
        return texts
    return pc.if_else(reduce(pc.and_, map(pc.is_null, values.values())), null, texts)


def _as_bytes(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast a column to `large_binary`, writing numbers and dates as text."""
    if column.type not in (pa.binary(), pa.large_binary()):
        column = column.cast(pa.large_string())
    return column.cast(pa.large_binary())
