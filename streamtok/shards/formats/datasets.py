"""A folder for `datasets.load_from_disk`: Arrow shards, a list of them, and a dataset card."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ..manifest import Manifest
from .arrow import ARROW
from .card import CARD, dataset_card
from .interface import content_digest, stored_shards

# `load_from_disk` fails on a list of no files.
_NO_ROWS = "no-rows.arrow"


def _stores(column: pa.Field) -> bool:
    """Whether `datasets` can load a column of this type. It is imported only for a rare type."""
    kind = column.type
    while isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        kind = kind.value_type
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    if is_number or kind in (pa.bool_(), pa.string(), pa.large_string()):
        return True
    import datasets

    try:
        datasets.Features.from_arrow_schema(pa.schema([column]))
    except (ValueError, TypeError):
        return False
    return True


def _folder_files(manifest: Manifest) -> dict[str, bytes]:
    """Return by name the contents of the card, dataset_info.json and state.json of a job's folder.

    A job without rows also gets an empty Arrow file.
    """
    shards = stored_shards(manifest)
    extra = {} if shards else {_NO_ROWS: _table_without_rows(manifest)}
    names = [shard.files[0].name for shard in shards] or [_NO_ROWS]
    # Without "features", `datasets` takes the columns' types from the shards.
    info = dict.fromkeys(("citation", "description", "homepage", "license"), "")
    state: dict[str, Any] = {
        "_data_files": [{"filename": name} for name in names],
        "_fingerprint": content_digest(shards),  # `map` names its caches after this
        "_format_columns": None,
        "_format_kwargs": {},
        "_format_type": None,
        "_output_all_columns": False,
        "_split": None,
    }
    card = dataset_card(manifest).encode()
    return extra | {CARD: card, "dataset_info.json": _json(info), "state.json": _json(state)}


def _table_without_rows(manifest: Manifest) -> bytes:
    """Return an Arrow stream that has the job's columns, without their types, and no row."""
    stream = pa.BufferOutputStream()
    pa.ipc.new_stream(stream, pa.schema(dict.fromkeys(manifest.schema, pa.null()))).close()
    return bytes(stream.getvalue())


def _json(content: dict[str, Any]) -> bytes:
    """Return a dict as indented JSON, with a final line end."""
    return (json.dumps(content, indent=2) + "\n").encode()


DATASETS = replace(ARROW, name="datasets", stores=_stores, folder_files=_folder_files)
