"""Which tokens of a shard are learned, as its `labels` column and its loss masks say."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...adapters.id_rows import flat_values
from ...errors import InputError
from ...pipeline.pack.documents import as_numbers
from ...pipeline.pack.loss_masks import IGNORED, LABELS, LOSS_COLUMNS, learned_tokens

__all__ = ["IGNORED", "LABELS", "LOSS_COLUMNS", "learned_tokens"]


def loss_names(names: Iterable[str]) -> list[str]:
    """Return those of these column names that are `labels` or the name of a loss mask."""
    return [name for name in names if name in LOSS_COLUMNS]


def loss_values(
    rows: pa.RecordBatch, names: Iterable[str], lengths: NDArray[np.int64]
) -> dict[str, NDArray[Any]]:
    """Return the values of each of these list columns, end to end.

    Raises `InputError` unless each has one number for each token. `lengths` are the rows' tokens.
    """
    found = {}
    for name in names:
        column = rows[name]
        column.validate(full=True)  # Arrow trusts the offsets in a file
        if pa.types.is_fixed_size_list(column.type):
            column = column.cast(pa.large_list(column.type.value_type))
        values, starts = flat_values(column)
        counts = np.diff(starts)
        for row in np.flatnonzero(counts != lengths)[:1]:
            raise InputError(
                f"a row has {lengths[row]:,} ids but {counts[row]:,} values in {name!r}, so which "
                "of its tokens are learned is not known: encode again, with that column corrected "
                "or dropped"
            )
        found[name] = as_numbers(values, name)
    return found


def labels_of(ids: NDArray[Any], values: Mapping[str, NDArray[Any]]) -> NDArray[np.int64]:
    """Return each token's stored label, or else its id, with -100 where it is not learned.

    `values` has the values of one or more loss columns for these tokens.
    """
    labels = np.array(values.get(LABELS, ids), np.int64)
    if values.keys() != {LABELS}:
        labels[~learned_tokens(values)] = IGNORED
    return labels
