"""The columns of a mix."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...adapters.id_rows import IdRows
from ...corpus.names import listed
from ...errors import InputError, warn
from ...pipeline.chat.options import FIELD_TYPES as CHAT_FIELD_TYPES
from ...pipeline.encode.fields import IGNORED
from ...pipeline.encode.settings import FIELD_TYPES as TEXT_FIELD_TYPES
from ...shards import Format
from ...shards.reading.folder import LEARNED, JobFolder

FIELD_TYPES = TEXT_FIELD_TYPES | CHAT_FIELD_TYPES
_IDS = pa.schema({"input_ids": FIELD_TYPES["input_ids"]})
# A source that lacks one of these is given it.
_FILLED = (*LEARNED, "attention_mask")
_PACKED = ("input_ids", *_FILLED, "special_tokens_mask", "token_type_ids")


def check_labels(folders: Sequence[JobFolder], format: Format) -> None:
    """Refuse a mix that would lose labels, and so teach every token, even the user's turns."""
    for name in LEARNED:
        having = [folder for folder in folders if name in folder.manifest.schema]
        # A column of another type came from the inputs, and may be a document's class.
        ours = [each for each in having if _schema_of(each).field(name).type == FIELD_TYPES[name]]
        if ours and not format.stores_labels:
            raise InputError(
                f"the {format.name} format stores ids alone, and would lose the {name} of "
                f"{ours[0].url}: choose parquet or arrow or, to learn every token, encode that "
                "source with --fields input_ids"
            )
        if ours and (others := [each for each in having if each not in ours]):
            raise InputError(
                f"{others[0].url} has a column {name!r} of another type than {ours[0].url} has: "
                f"encode it again, with --drop {name}"
            )


def shared_columns(folders: Sequence[JobFolder], format: Format, packed: bool) -> pa.Schema:
    """Return the columns that all sources have or are given, and that the output can store."""
    schemas = [*map(_schema_of, folders)] if format.stores_labels else [_IDS]
    types = [dict(zip(schema.names, schema.types, strict=True)) for schema in schemas]
    for name in _FILLED:
        if any(each.get(name) == FIELD_TYPES[name] for each in types):
            types = [each | {name: each.get(name, FIELD_TYPES[name])} for each in types]
    shared = [
        # Parquet renames the items of lists, and sources may differ in whether they allow nulls.
        pa.field(name, FIELD_TYPES[name] if FIELD_TYPES.get(name) == kind else kind)
        for name, kind in types[0].items()
        if all(others.get(name) == kind for others in types)
        if not packed or (name in _PACKED and FIELD_TYPES[name] == kind)
        if not format.is_stream or (name in (*LEARNED, "input_ids") and FIELD_TYPES[name] == kind)
    ]
    same = all(schema.equals(schemas[0], check_metadata=True) for schema in schemas)
    schema = pa.schema(shared, schemas[0].metadata if same and not packed else None)
    stored = dict.fromkeys(name for folder in folders for name in folder.manifest.schema)
    if dropped := [name for name in stored if name not in schema.names]:
        cause = "it keeps only the columns that all sources have, with one type"
        if format.is_stream:
            cause = f"the {format.name} format stores ids alone"
        elif packed:
            cause += ", and packing only ids, labels and masks"
        warn(f"the mix leaves out {listed(dropped)}, since {cause}")
    return schema


def filled(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Give a source's rows the mix's columns. Where nothing says otherwise, all is learned."""
    columns = dict(zip(table.schema.names, table.columns, strict=True))
    if lacking := [name for name in schema.names if name not in columns]:
        rows = IdRows.of(table["input_ids"].combine_chunks())
        learned = every = np.ones(len(rows.ids), bool)
        for name, unlearned in (("labels", IGNORED), ("assistant_masks", 0)):
            if name in columns and schema.field(name).type == FIELD_TYPES[name]:
                marks = IdRows.of(table[name].combine_chunks())
                if np.array_equal(marks.lengths, rows.lengths):
                    learned = marks.ids != unlearned
        values = {
            "labels": np.where(learned, rows.ids, np.int32(IGNORED)),
            "assistant_masks": learned.view(np.int8),
            "attention_mask": every.view(np.int8),
        }
        starts = np.concatenate([[0], np.cumsum(rows.lengths, dtype=np.int64)])
        for name in lacking:
            flat = arrays.integers(values[name], FIELD_TYPES[name].value_type)
            columns[name] = arrays.lists(FIELD_TYPES[name], flat, starts, None)
    return pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)


def _schema_of(folder: JobFolder) -> pa.Schema:
    if not folder.format.read_tables:
        return _IDS
    tables: Any = folder.format.read_tables(folder.files(0), None)
    with folder.files(0).reading(), closing(tables):
        return next(tables).schema
