"""The one schema in which a job carries its inputs' columns to its output."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa

from ..errors import InputError

# Where a batch has a column only for a step to read, what to store is under this prefix.
STORED = "\0stored "


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Return the type that every reader knows for the same values."""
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
    """Return the schema that holds the columns of all inputs, whose URLs are the keys."""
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
    """Return the table's values for each column of `schema`: nulls where it has none."""
    present = dict(zip(table.schema.names, table.columns, strict=True))
    columns = []
    for name, kind in zip(schema.names, schema.types, strict=True):
        values = present.get(STORED + name, present.get(name))
        values = pa.nulls(table.num_rows, kind) if values is None else values
        columns.append(values if values.type == kind else values.cast(kind))
    return columns
