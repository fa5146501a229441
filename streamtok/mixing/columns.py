"""The columns of a mix."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa

from ..columns.settings import FIELD_TYPES
from ..corpus.names import listed
from ..errors.warning import warn
from ..reader.folder import JobFolder

_IDS = pa.schema({"input_ids": FIELD_TYPES["input_ids"]})


def shared_columns(folders: Sequence[JobFolder], ids_only: str | None) -> pa.Schema:
    """Those that all sources have, with one type. `ids_only` is what stores no others."""
    schemas = [_IDS] if ids_only else [*map(_schema_of, folders)]
    types = [dict(zip(schema.names, schema.types, strict=True)) for schema in schemas]
    shared = [
        # Parquet renames the items of lists, and sources may differ in whether they allow nulls.
        pa.field(name, FIELD_TYPES[name] if FIELD_TYPES.get(name) == kind else kind)
        for name, kind in types[0].items()
        if all(others.get(name) == kind for others in types)
    ]
    same = all(schema.equals(schemas[0], check_metadata=True) for schema in schemas)
    schema = pa.schema(shared, schemas[0].metadata if same else None)
    stored = dict.fromkeys(name for folder in folders for name in folder.manifest.schema)
    if dropped := [name for name in stored if name not in schema.names]:
        cause = (
            f"{ids_only} stores ids alone"
            if ids_only
            else "it keeps only the columns that all sources have, with one type"
        )
        warn(f"the mix leaves out {listed(dropped)}, since {cause}")
    return schema


def _schema_of(folder: JobFolder) -> pa.Schema:
    if not folder.format.read_tables:
        return _IDS
    tables: Any = folder.format.read_tables(folder.files(0), None)
    with folder.files(0).reading(), closing(tables):
        return next(tables).schema
