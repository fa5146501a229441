"""Keeps what an earlier tokenizer made of the text from being stored beside the new ids."""

from __future__ import annotations

from collections.abc import Collection

import pyarrow as pa

from ..adapters.text_arrays import is_list
from ..errors import InputError
from ..options import listed
from ..pipeline.encode.old_tokens import DERIVED, LOSS_MASKS

# These are about the old tokens only where the inputs have ids too.
_NUMBERS_BESIDE_IDS = {"length", "overflow_to_sample_mapping"}
_DOUBTFUL_BESIDE_IDS = {"labels", "tokens"}


def without_stale_columns(carried: pa.Schema, had_ids: bool, kept: Collection[str]) -> pa.Schema:
    """Return the `carried` schema, less the columns that an earlier tokenizer made.

    `had_ids` says that an input has `input_ids`. The user has asked for the columns in `kept`, so
    they stay. Raises `InputError` for a column that may be stale, and whose loss would matter.
    """
    open_columns = [column for column in carried if column.name not in kept]
    per_token = [column.name for column in open_columns if _may_be_per_token(column)]
    doubtful = LOSS_MASKS | _DOUBTFUL_BESIDE_IDS if had_ids else LOSS_MASKS
    if names := [name for name in per_token if name in doubtful]:
        raise InputError(
            f"the inputs were tokenized before, and their {listed(names)} would not fit the new "
            f"ids: leave that out with --drop {','.join(names)}, or name it in --keep if it does "
            "not belong to the old tokens"
        )
    stale = (DERIVED | {"seq_lengths"} if had_ids else DERIVED).intersection(per_token)
    numbers = {column.name for column in open_columns if pa.types.is_integer(column.type)}
    stale |= _NUMBERS_BESIDE_IDS & numbers if had_ids else set()
    return pa.schema([column for column in carried if column.name not in stale], carried.metadata)


def _may_be_per_token(column: pa.Field) -> bool:
    """Tell whether a column holds lists, and pairs within them if it is named as offsets."""
    kind = column.type
    return is_list(kind) and (column.name != "offset_mapping" or is_list(kind.value_type))
