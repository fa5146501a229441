"""Merges the inputs' schemas into the one that all shards share, and casts tables to it."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa

from ..errors import InputError

# If a batch has a column only so that a step can read it, the values to store in its place are in a
# column whose name has this prefix.
STORED = "\0stored "


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Return a type with its dictionary, large and view layouts replaced by the ordinary ones."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return pa.string()
    if pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind):
        return pa.binary()
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(plain_type(kind.value_type))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(plain_type(kind.value_type), kind.list_size)
    if pa.types.is_map(kind):
        return pa.map_(plain_type(kind.key_type), plain_type(kind.item_type))
    if pa.types.is_struct(kind):
        return pa.struct([(member.name, plain_type(member.type)) for member in kind])
    return kind


def unify(schemas: Mapping[str, pa.Schema]) -> pa.Schema:
    """Merge the inputs' schemas, keyed by URL, into one that has all their columns.

    Types are widened where needed, and a column that is only ever null becomes a string. Raises
    `InputError` if a column has types that cannot be widened to one.
    """
    seen: dict[str, tuple[pa.Field, str]] = {}
    last = pa.schema([])
    for url, schema in schemas.items():
        if schema.equals(last):
            continue
        last = schema
        for column in schema:
            known, known_url = seen.setdefault(column.name, (column, url))
            if known == column:
                continue
            try:
                both = [pa.schema([known]), pa.schema([column])]
                wider = pa.unify_schemas(both, promote_options="permissive").field(0)
            except pa.ArrowException:
                raise InputError(
                    f"column {column.name!r} is {known.type} in {known_url} but {column.type} in "
                    f"{url}, and all shards share one schema: drop that column, or encode these "
                    "files into separate folders"
                ) from None
            seen[column.name] = wider, known_url if wider == known else url
    types = {name: column.type for name, (column, _) in seen.items()}
    return pa.schema(
        {name: pa.string() if kind == pa.null() else kind for name, kind in types.items()}
    )


def conform(table: pa.Table, schema: pa.Schema) -> list[pa.Array | pa.ChunkedArray]:
    """Return a table's columns in the order and types of `schema`, with nulls for missing ones.

    If the table has a `STORED` twin of a column, the twin's values are taken.
    """
    present = dict(zip(table.schema.names, table.columns, strict=True))
    columns = []
    for name, kind in zip(schema.names, schema.types, strict=True):
        values = present.get(STORED + name, present.get(name))
        values = pa.nulls(table.num_rows, kind) if values is None else values
        columns.append(values if values.type == kind else values.cast(kind))
    return columns
