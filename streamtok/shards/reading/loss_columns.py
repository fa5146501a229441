"""Finds the stored columns that say which tokens are learned."""

from __future__ import annotations

import re
from contextlib import closing
from typing import Any

from ...adapters.id_rows import IdRows
from ...errors import InputError
from .. import format_named
from ..formats.blocks import ShardFiles
from ..formats.labels import loss_names, loss_values
from ..manifest import Manifest

_NUMBER_LISTS = re.compile(r"\w*list<[^<>]*: (u?int\d+|bool|halffloat|float|double)\b.*")


def named_loss_columns(manifest: Manifest) -> list[str]:
    """Return the names of a job's stored lists of numbers that are called labels or a loss mask."""
    format, schema = format_named(manifest.format), manifest.schema
    names = filter(format.keeps, loss_names(schema))
    return [name for name in names if _NUMBER_LISTS.fullmatch(schema[name])]


def find_loss_columns(manifest: Manifest, first_shard: ShardFiles | None) -> tuple[str, ...]:
    """Return those of `named_loss_columns` that have a value for each token.

    A column that the encoder did not make may hold something else, such as a document's classes.
    The first rows tell.
    """
    format, names = format_named(manifest.format), named_loss_columns(manifest)
    doubtful = [name for name in names if name not in manifest.options.get("fields", ())]
    if format.is_stream or not (doubtful and first_shard and format.read_tables):
        return tuple(names)
    tables: Any = format.read_tables(first_shard, ["input_ids", *doubtful])
    with first_shard.reading(), closing(tables):
        rows = next(batch for table in tables for batch in table.to_batches() if batch.num_rows)
        for name in doubtful:
            try:
                loss_values(rows, [name], IdRows.of(rows["input_ids"]).lengths)
            except InputError:
                names.remove(name)
    return tuple(names)
