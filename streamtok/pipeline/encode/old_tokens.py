"""Keeps what an earlier tokenizer made of the text from standing beside a map's new ids."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ...adapters.caller import map_call
from ...adapters.lookup import any_column
from ...adapters.mapping import MappingBatch
from ...adapters.text_arrays import is_list, is_words
from ...errors import InputError
from ...options import listed
from ..pack import loss_masks
from ..rows import Rows
from .fields import IGNORED

if TYPE_CHECKING:
    from ...adapters.arrays import Column

# These follow from the old tokens alone.
DERIVED = frozenset(
    {"offset_mapping", "attention_mask", "token_type_ids", "special_tokens_mask", "word_ids"}
    | {"sequence_ids", "position_ids"}
)
# These may say which tokens to learn, which the text does not tell.
LOSS_MASKS = frozenset(loss_masks.LOSS_MASKS)
# These names may mean other things too, so they count only beside other signs of tokens.
DOUBTFUL = frozenset({"labels", "tokens", "length", "seq_lengths"})


class OldTokens:
    """Remakes or refuses the columns of a batch that would not fit the ids that a step makes.

    `fields` are those that the step makes anyway, `remakable` those that it can, and `read` the
    columns that it reads. `is_last` tells that no later step would see a stale column.
    """

    def __init__(
        self,
        prefix: str,
        fields: Collection[str],
        remakable: Collection[str],
        read: Collection[str],
        is_last: bool,
    ) -> None:
        """Work out which column names may hold old tokens' values, and which can be remade."""

        def open_columns(names: Collection[str]) -> frozenset[str]:
            """Return the prefixed names that the step neither makes nor reads, if it makes ids."""
            others = {prefix + name for name in names if name not in fields}.difference(read)
            return frozenset(others if "input_ids" in fields else ())

        self._prefix, self._ids, self._is_last = prefix, prefix + "input_ids", is_last
        self._remakable = open_columns(remakable)
        self._per_token = open_columns(DERIVED | LOSS_MASKS)
        self._beside_masks = self._per_token | open_columns(["labels"])
        self._beside_ids = self._per_token | open_columns(DOUBTFUL)
        # Only a batch with one of the `signs` needs `encoded`, which reads no more than `columns`.
        self.signs = self._per_token | {self._ids}
        self.columns = self._beside_ids | {self._ids}

    def encoded(self, rows: Rows, encode: Callable[[tuple[str, ...]], Rows]) -> Rows:
        """Return the rows that `encode` makes, with no column left over from earlier tokens.

        `encode` takes the names of further fields to make anew.

        Raises `InputError` for a column that cannot be made anew, unless `map` removes it.
        """
        had_ids = self._ids in rows.names
        suspects = self._beside_ids if had_ids else self._beside_masks
        if not (names := [name for name in rows.names if name in suspects]):
            return encode(())
        call = map_call()
        removed = [name for name in names if call and name in (call.removed or ())]
        if self._is_last and len(removed) == len(names) and not rows.columns:
            return encode(())
        asked = [n for n in names if had_ids and n in self._remakable and n not in removed]
        remade = [name for name in asked if name in self._per_token]
        encoded = encode(self._fields(remade))  # this also settles whether a dict is one row
        stale = [n for n in names if n not in remade and self._is_stale(n, rows, encoded, had_ids)]
        if proven := [n for n in stale if n in asked and self._follows_from_ids(rows, n)]:
            stale = [name for name in stale if name not in proven]
            encoded = encode(self._fields(remade + proven))
            encoded = encoded.with_columns({n: _like(encoded.columns[n], rows, n) for n in proven})
        kept = [name for name in stale if name not in removed]
        # Outside `map`, a dict gets the new fields alone.
        if kept and (call or not self._is_last or not isinstance(rows.batch, MappingBatch)):
            raise InputError(self._refusal(kept, had_ids, bool(call and call.removed is not None)))
        return encoded.without(set(stale).difference(kept))

    def _fields(self, names: list[str]) -> tuple[str, ...]:
        """Return the names of columns without the output prefix."""
        return tuple(name.removeprefix(self._prefix) for name in names)

    def _follows_from_ids(self, rows: Rows, name: str) -> bool:
        """Tell whether a column holds what the field of its name would for the old ids."""
        column, ids = any_column(rows, name), any_column(rows, self._ids)
        field = name.removeprefix(self._prefix)
        if field == "length":
            return bool(column.to_pylist() == _lengths(ids))
        if _lengths(column) is None or _lengths(column) != _lengths(ids):
            return False
        if field == "tokens":
            return is_words(column.type)
        # Labels follow from the ids if they leave out no token but padding.
        labels, wanted = _flat(column), _flat(ids)
        if labels == wanted or (mask := self._prefix + "attention_mask") not in rows.names:
            return labels == wanted
        is_real = _flat(any_column(rows, mask))
        return labels == [
            id if real else IGNORED for id, real in zip(wanted, is_real, strict=False)
        ]

    def _is_stale(self, name: str, rows: Rows, encoded: Rows, had_ids: bool) -> bool:
        """Whether the column `name` of `rows` is about tokens, and may not fit the `encoded` ids.

        If the rows `had_ids`, it is stale when the ids have changed, and otherwise when its lengths
        differ from theirs. A `length` that is right for the new ids is never stale.
        """
        column, ids = any_column(rows, name), encoded.columns[self._ids]
        is_count = name == self._prefix + "length"
        if not (pa.types.is_integer(column.type) if is_count else is_list(column.type)):
            return False
        if is_count and any_column(encoded, name).to_pylist() == _lengths(ids):
            return False  # as after `chunker`
        if not had_ids:
            return _lengths(any_column(encoded, name)) != _lengths(ids)
        old = any_column(rows, self._ids)
        return _lengths(old) != _lengths(ids) or old.to_pylist() != ids.to_pylist()

    def _refusal(self, names: list[str], had_ids: bool, knows_removed: bool) -> str:
        """Return the message that refuses these stale columns.

        `had_ids` tells that the rows had `input_ids`, and `knows_removed` that the map's
        `remove_columns` is known, and so can be the remedy.
        """
        removal = f"add {names} to remove_columns" if knows_removed else "remove that first"
        return (
            f"the rows {'were' if had_ids else 'seem to have been'} tokenized before, and their "
            f"{listed(names)} would not fit the new ids: {removal}. To keep it, rename it, or give "
            "the new fields an output_prefix"
        )


def _like(column: Column, rows: Rows, name: str) -> Column:
    """Return a remade column cast to the type of the old column `name`, if it can be.

    Other rows of a map may keep the old type.
    """
    if isinstance(old := rows.cells(name), pa.Array | pa.ChunkedArray):
        with suppress(pa.ArrowException):
            return column.cast(old.type)
    return column


def _flat(column: Column) -> list[Any]:
    """Return the values of a list column's rows end to end, or [] for any other column."""
    rows = column.to_pylist() if is_list(column.type) else ()
    return [value for row in rows for value in row or ()]


def _lengths(column: Column) -> list[int | None] | None:
    """Return the length of each row, or None if the rows are no lists."""
    import pyarrow.compute as pc

    return pc.list_value_length(column).to_pylist() if is_list(column.type) else None
