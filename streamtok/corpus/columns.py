"""Which columns a job reads, and the one schema in which it carries them to its output."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ..columns.texts import is_text
from ..errors import InputError
from ..options.values import as_names
from .interface import BadFileError, Layout, Section
from .names import find_name, listed
from .options import CarryOptions, ReadOptions

ORIGIN_FIELDS = ("source_file", "source_row")


@dataclass(frozen=True)
class Selection:
    read: ReadOptions = field(default_factory=ReadOptions)
    others: CarryOptions = field(default_factory=CarryOptions)
    carry: bool = False  # whether any other column is wanted
    replaced: tuple[str, ...] = ()  # columns that the job makes anew
    origins: tuple[str, ...] = ()  # those of `ORIGIN_FIELDS` to add to the carried columns
    # The type of each carried column, once all inputs have been looked at.
    types: Mapping[str, pa.DataType] = field(default_factory=dict)

    @property
    def texts(self) -> tuple[str, ...]:
        """The column to encode, and perhaps its pair, as batches name them."""
        pair = self.others.pair_column
        return (self.read.column,) if pair is None else (self.read.column, pair)

    @property
    def keep(self) -> tuple[str, ...]:
        return as_names(self.others.keep)

    @property
    def drop(self) -> tuple[str, ...]:
        return as_names(self.others.drop) if self.carry else ()

    @property
    def kept_texts(self) -> list[str]:
        return [name for name in self.texts if self.carry and find_name(name, self.keep)]

    @property
    def kept_others(self) -> list[str]:
        return [name for name in self.keep if self.carry and not find_name(name, self.texts)]

    def layout(self, schema: pa.Schema, sections: list[Section]) -> Layout:
        """Choose among the columns of an input that has a schema."""
        columns = {self._find_text(name, schema): name for name in self.texts}
        others = [name for name in schema.names if self.carry and name not in columns]
        if self.kept_others:
            kept = {find_name(name, others): name for name in self.kept_others}
            columns |= {found: name for found, name in kept.items() if found is not None}
        else:
            unwanted = {*self.replaced, *(find_name(name, others) for name in self.drop)}
            columns |= {name: name for name in others if name not in unwanted}
        for name in columns:
            if schema.names.count(name) > 1:
                raise BadFileError(f"two columns are named {name!r}: rename one, or drop them")
        carried = {
            ours: pa.string() if ours in self.texts else plain_type(schema.field(theirs).type)
            for theirs in schema.names
            if (ours := columns.get(theirs)) is not None
            if ours not in self.texts or ours in self.kept_texts
        }
        return Layout(sections, columns, pa.schema(carried), schema.names)

    def _find_text(self, name: str, schema: pa.Schema) -> str:
        found = find_name(name, schema.names)
        texts = [column.name for column in schema if is_text(column.type)]
        if found is not None and found in texts:
            return found
        fault = f"there is no column {name!r}" if found is None else f"{found!r} is not text"
        if texts:
            raise BadFileError(f"{fault}. Set column to one of the text columns: {listed(texts)}")
        raise BadFileError(f"{fault}, and no column holds text. It has: {listed(schema.names)}")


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
    for url, schema in schemas.items():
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
    columns = []
    for name, kind in zip(schema.names, schema.types, strict=True):
        values = table[name] if name in table.column_names else pa.nulls(table.num_rows, kind)
        columns.append(values if values.type == kind else values.cast(kind))
    return columns


def bytes_array(values: Sequence[bytes | None]) -> pa.Array:
    """Like `pa.array`, which costs each worker the time and memory to import pandas."""
    present = [value or b"" for value in values]
    starts = np.cumsum([0, *map(len, present)], dtype=np.int64)
    valid = np.packbits(np.array([value is not None for value in values], bool), bitorder="little")
    buffers = [pa.py_buffer(data) for data in (valid, starts, b"".join(present))]
    return pa.Array.from_buffers(pa.large_binary(), len(values), buffers)
