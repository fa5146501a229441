"""The columns of a mix."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa

from ..columns.settings import FIELD_TYPES
from ..corpus.names import listed
from ..errors.warning import warn
from ..jobs.steps.base import Context
from ..reader.folder import JobFolder

_IDS = pa.schema({"input_ids": FIELD_TYPES["input_ids"]})
_PACKED = ("input_ids", "labels", "attention_mask", "special_tokens_mask", "token_type_ids")


def shared_columns(folders: Sequence[JobFolder], context: Context) -> pa.Schema:
    """Those that all sources have, with one type, and that the output can store."""
    schemas = [_IDS] if context.format_ids_only else [*map(_schema_of, folders)]
    types = [dict(zip(schema.names, schema.types, strict=True)) for schema in schemas]
    shared = [
        # Parquet renames the items of lists, and sources may differ in whether they allow nulls.
        pa.field(name, FIELD_TYPES[name] if FIELD_TYPES.get(name) == kind else kind)
        for name, kind in types[0].items()
        if all(others.get(name) == kind for others in types)
        if not context.packed or (name in _PACKED and FIELD_TYPES[name] == kind)
    ]
    same = all(schema.equals(schemas[0], check_metadata=True) for schema in schemas)
    schema = pa.schema(shared, schemas[0].metadata if same and not context.packed else None)
    stored = dict.fromkeys(name for folder in folders for name in folder.manifest.schema)
    if dropped := [name for name in stored if name not in schema.names]:
        cause = "it keeps only the columns that all sources have, with one type"
        if context.format_ids_only:
            cause = f"{context.format_ids_only} stores ids alone"
        elif context.packed:
            cause += ", and packing only ids, labels and masks"
        warn(f"the mix leaves out {listed(dropped)}, since {cause}")
    return schema


def _schema_of(folder: JobFolder) -> pa.Schema:
    if not folder.format.read_tables:
        return _IDS
    tables: Any = folder.format.read_tables(folder.files(0), None)
    with folder.files(0).reading(), closing(tables):
        return next(tables).schema
