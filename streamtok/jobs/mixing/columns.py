"""Chooses the columns of a mix, and gives each source those that it lacks."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...adapters import arrays
from ...adapters.id_rows import IdRows
from ...errors import InputError, warn
from ...options import listed
from ...pipeline.chat.options import FIELD_TYPES as CHAT_FIELD_TYPES
from ...pipeline.encode.settings import FIELD_TYPES as TEXT_FIELD_TYPES
from ...shards import Format
from ...shards.formats.labels import IGNORED, LABELS, LOSS_COLUMNS, learned_tokens, loss_values
from ...shards.reading.folder import JobFolder

FIELD_TYPES = TEXT_FIELD_TYPES | CHAT_FIELD_TYPES
_IDS = pa.schema({"input_ids": FIELD_TYPES["input_ids"]})
_ATTENTION = "attention_mask"
# Packing carries these, besides the labels and loss masks.
_PACKED = ("input_ids", _ATTENTION, "special_tokens_mask", "token_type_ids")


def loss_types(folders: Sequence[JobFolder], format: Format, adds_eos: bool) -> dict[str, Any]:
    """Return the type in the mix of each column of labels or loss masks that any source has.

    `adds_eos` says that the mix adds an EOS to some source. Raises `InputError` if the mix would
    lose such a column, and so teach every token, even a user's turns. It also does if another
    source has a column of that name in another type.
    """
    types = {}
    for folder in folders:
        folder.check_masks()
    for name in LOSS_COLUMNS:
        if not (having := [folder for folder in folders if name in folder.loss_columns]):
            continue
        if not format.stores_labels:
            flag = "--fields input_ids" if name in FIELD_TYPES else f"--drop {name}"
            raise InputError(
                f"the {format.name} format stores ids alone, and would lose the {name} of "
                f"{having[0].url}: choose parquet, arrow or olmo or, to learn every token, encode "
                f"that source with {flag}"
            )
        lacking = [folder for folder in folders if folder not in having]
        if others := [folder for folder in lacking if name in folder.manifest.schema]:
            raise InputError(
                f"{others[0].url} has a column {name!r} of another type than {having[0].url} has: "
                f"encode it again, with --drop {name}"
            )
        kinds = [stored_schema(folder).field(name).type for folder in having]
        stays = not (lacking or adds_eos) and all(kind == kinds[0] for kind in kinds)
        types[name] = kinds[0] if stays else _common_type(name, kinds)
    return types


def _common_type(name: str, kinds: Sequence[pa.DataType]) -> pa.DataType:
    """Return a list type that holds the values of all these lists, and for labels any id."""
    least = np.int32 if name == LABELS else np.int8
    dtypes = (kind.value_type.to_pandas_dtype() for kind in kinds)
    return pa.list_(pa.from_numpy_dtype(np.result_type(least, *dtypes)))


def shared_columns(
    folders: Sequence[JobFolder], format: Format, packed: bool, loss: dict[str, Any]
) -> pa.Schema:
    """Return the columns that all sources have or are given, and that the output can store.

    `loss` is the result of `loss_types`. A warning names the columns that are left out.
    """
    schemas = [*map(stored_schema, folders)] if format.stores_labels else [_IDS]
    types = [dict(zip(schema.names, schema.types, strict=True)) | loss for schema in schemas]
    if any(each.get(_ATTENTION) == FIELD_TYPES[_ATTENTION] for each in types):
        for each in types:
            each.setdefault(_ATTENTION, FIELD_TYPES[_ATTENTION])
    fields = ("input_ids",) if format.is_stream else _PACKED if packed else None
    shared = [
        # Parquet renames the items of lists, and sources may differ in whether they allow nulls.
        pa.field(name, FIELD_TYPES[name] if FIELD_TYPES.get(name) == kind else kind)
        for name, kind in types[0].items()
        if all(others.get(name) == kind for others in types)
        if fields is None or name in loss or (name in fields and FIELD_TYPES[name] == kind)
    ]
    same = all(schema.equals(schemas[0], check_metadata=True) for schema in schemas)
    same &= all(schemas[0].field(name).type == kind for name, kind in loss.items() if same)
    schema = pa.schema(shared, schemas[0].metadata if same and not packed else None)
    stored = dict.fromkeys(name for folder in folders for name in folder.manifest.schema)
    if dropped := [name for name in stored if name not in schema.names]:
        cause = "it keeps only the columns that all sources have, with one type"
        if format.is_stream:
            cause = f"the {format.name} format stores ids alone"
        elif packed:
            cause += ", and packing only ids, labels and masks"
        holder = next(each.url for each in folders if dropped[0] in each.manifest.schema)
        warn(f"the mix leaves out {listed(dropped)}, since {cause}. {holder} has {dropped[0]!r}")
    return schema


def filled(table: pa.Table, schema: pa.Schema, loss_columns: Sequence[str]) -> pa.Table:
    """Return a source's rows with the columns and types of the mix.

    Labels and masks that the source lacks follow from its own `loss_columns`. Without any, every
    token is learned. Raises `InputError` if those do not have a value for each token.
    """
    columns = dict(zip(table.schema.names, table.columns, strict=True))
    made = [
        field
        for field in schema
        if field.name not in columns
        or (field.name in loss_columns and columns[field.name].type != field.type)
    ]
    if made:
        rows = IdRows.of(arrays.one_array(table["input_ids"]))
        own = {name: arrays.one_array(table[name]) for name in loss_columns}
        values = loss_values(own, loss_columns, rows.lengths)
        starts = np.append(0, np.cumsum(rows.lengths))
        for field in made:
            flat = _values_of(field.name, rows.ids, values)
            flat = flat.astype(field.type.value_type.to_pandas_dtype(), copy=False)
            items = arrays.integers(flat, field.type.value_type)
            columns[field.name] = arrays.lists(field.type, items, starts, None)
    return pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)


def _values_of(name: str, ids: NDArray[Any], own: dict[str, NDArray[Any]]) -> NDArray[Any]:
    """Return each token's value in the labels or mask `name`, for a source with these `ids`.

    `own` has the source's labels and loss masks. A column that it lacks is derived from those, and
    without any every token is learned. An attention mask is all true.
    """
    if name in own:
        return own[name]
    learned = learned_tokens(own) if own and name != _ATTENTION else np.ones(len(ids), bool)
    return np.where(learned, ids, np.int32(IGNORED)) if name == LABELS else learned


def stored_schema(folder: JobFolder) -> pa.Schema:
    """Return the columns of a source, in the types that its shards are read in."""
    if not (folder.format.read_tables and folder.shards):
        return _IDS
    tables: Any = folder.format.read_tables(folder.files(0), None)
    with folder.files(0).reading(), closing(tables):
        return next(tables).schema
