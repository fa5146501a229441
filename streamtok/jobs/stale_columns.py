"""Keeps what an earlier tokenizer made of the text from being stored beside the new ids."""

from __future__ import annotations

from collections.abc import Collection

import pyarrow as pa

from ..corpus.names import listed
from ..errors import InputError

# These follow from the old tokens alone, so nothing is lost with them.
_DERIVED = {
    *("input_ids", "offset_mapping", "attention_mask", "token_type_ids", "special_tokens_mask"),
    *("word_ids", "sequence_ids", "position_ids", "seq_lengths", "overflow_to_sample_mapping"),
}
# These may say which tokens to learn, which the text does not tell.
_LOSS_MASKS = {"assistant_masks", "completion_mask", "loss_mask"}
# These are about the old tokens only where the inputs have ids too.
_DERIVED_BESIDE_IDS = {"length"}
_DOUBTFUL_BESIDE_IDS = {"labels", "tokens"}


def without_stale_columns(carried: pa.Schema, had_ids: bool, kept: Collection[str]) -> pa.Schema:
    """Return the columns to carry. The user has asked for those that are `kept`.

    Raises `InputError` for a column that may be stale, and whose loss would matter.
    """
    derived = _DERIVED | (_DERIVED_BESIDE_IDS if had_ids else set())
    doubtful = _LOSS_MASKS | (_DOUBTFUL_BESIDE_IDS if had_ids else set())
    columns = [column for column in carried if column.name in kept or column.name not in derived]
    if names := [
        column.name
        for column in columns
        if column.name in doubtful
        and column.name not in kept
        and not pa.types.is_primitive(column.type)
    ]:
        raise InputError(
            f"the inputs were tokenized before, and their {listed(names)} would not fit the new "
            f"ids: leave that out with --drop {','.join(names)}, or name it in --keep if it does "
            "not belong to the old tokens"
        )
    return pa.schema(columns, carried.metadata)
