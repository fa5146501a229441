"""The operator that hashes each row's key for deduplication."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...adapters.text_arrays import is_text, plain_array, whole_texts
from ...engine.interface import Texts, texts_of
from ...errors import InputError
from ...options import counted
from ...pipeline.chat.conversation import is_message
from ...pipeline.chat.reading import read_rows
from ...pipeline.counts import Counts
from ...pipeline.rows import Rows
from ...pipeline.step import Operator, Reads
from ..hashing import is_blank, key_texts, xxh128
from .options import DEDUP

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...adapters.arrays import Column

# The columns of `RowTrace.key_hashes`. Rows that later steps make of one row share its number in
# the batch, which counts from 1. A row without a key has 0.
LOW, HIGH, NUMBER = range(3)

_to_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=repr).encode


@dataclass(frozen=True)
class KeyHashing(Operator):
    """Puts the hash of each row's key into its trace, and counts the rows that lack the key."""

    example: Reads  # the columns that tokens are made of
    in_json: frozenset[str]  # those of them in which any text is JSON
    key: str | None  # the column to hash in place of the example
    hashes: bool = True  # if not, it only counts

    name = DEDUP
    drops_rows = False

    def __post_init__(self) -> None:
        """Derive `reads` from the key, and set `holds_gil` if conversations must be parsed."""
        reads = Reads(required=(self.key,) if self.key else ())
        parses = self.example.structured and self.key in (None, *self._example_columns())
        vars(self).update(reads=reads, holds_gil=parses)

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Count rows with a blank `key` and, if `hashes`, return all with hashes in the trace.

        A row that must not count as a copy or a first copy, such as one with null text, gets the
        number 0.
        """
        if self.key is not None:
            keys = self._named_keys(rows, self.key)
            keyless = is_blank(keys)
            counts.unkeyed_rows += int(np.count_nonzero(keyless))
        if not self.hashes:
            return rows
        texts = [rows.columns[name] for name in self.example.texts]
        traced = np.empty((len(rows), 3), np.uint64)
        traced[:, NUMBER] = np.arange(1, len(rows) + 1, dtype=np.uint64)
        if self.key is None:
            traced[:, :NUMBER] = self._example_hashes(rows)
        else:
            traced[:, :NUMBER] = xxh128(keys)
            # A failed download must not stand for the page that a later row has.
            traced[keyless | np.logical_and.reduce([*map(_is_empty, texts)]), NUMBER] = 0
        for column in texts:
            if column.null_count:
                traced[_is_null(column), NUMBER] = 0
        return rows.traced(key_hashes=traced)

    def warning(self, counts: Counts) -> str | None:
        """Return a warning if the key column was missing or empty in any row, or else None."""
        if not counts.unkeyed_rows:
            return None
        return (
            f"dedup_key {self.key!r} is missing or empty in {counted(counts.unkeyed_rows, 'row')}, "
            "and no such row is dropped as a copy: fill it in, or choose another column"
        )

    def _named_keys(self, rows: Rows, name: str) -> Texts:
        """Return each row's bytes in the column `name`. Raise `InputError` if it is absent."""
        if name not in rows.columns:
            raise InputError(f"a step before dedup has dropped the dedup_key {name!r}: pass it on")
        if self.example.structured and name in self._example_columns():
            return self._compared(rows, name)
        return key_texts(rows.columns[name], f"dedup_key {name!r}")

    def _example_columns(self) -> tuple[str, ...]:
        """Return the names of all the columns that tokens are made of."""
        return (*self.example.texts, *self.example.required, *self.example.optional)

    def _example_hashes(self, rows: Rows) -> NDArray[np.uint64]:
        """Return the hash of each row's text or, if it has several columns, of their hashes."""
        hashes = [xxh128(self._compared(rows, name)) for name in self._example_columns()]
        if len(hashes) == 1:
            return hashes[0]
        joined = np.hstack(hashes).view(np.uint8)
        starts = np.arange(len(rows) + 1, dtype=np.int64) * joined.shape[1]
        return xxh128(Texts(joined.ravel(), starts))

    def _compared(self, rows: Rows, name: str) -> Texts:
        """Return each row's bytes in column `name`: plain text, or canonical JSON for a chat.

        They are empty if the column is absent or all null.
        """
        column = rows.columns.get(name)
        if column is None or column.null_count == len(column):
            return texts_of([b""] * len(rows))
        if is_text(column.type) and not self.example.structured:
            return whole_texts(column)
        if is_text(column.type):
            values = plain_array(column).cast(pa.large_binary()).to_pylist()
        else:
            values = read_rows(column)
        return texts_of([_canonical(value, name in self.in_json) for value in values])


def _is_null(column: Column) -> NDArray[np.bool_]:
    """Return for each row whether it is null."""
    array = plain_array(column) if is_text(column.type) else arrays.one_array(column)
    valid = arrays.validity(array)
    return np.zeros(len(array), bool) if valid is None else ~valid


def _is_empty(column: Column) -> NDArray[np.bool_]:
    """Return for each row whether it is null or empty text."""
    return is_blank(whole_texts(column)) if is_text(column.type) else _is_null(column)


def _canonical(value: Any, is_json: bool) -> bytes:
    """Return a value as compact JSON with sorted keys, whether it is a struct or JSON text.

    Unless its column `is_json`, text stays as it is if it holds no message: an answer may be JSON.
    """
    with suppress(ValueError, TypeError, RecursionError):
        parsed = value
        if isinstance(value, bytes):
            if value.lstrip()[:1] not in (b"[", b"{"):
                return value
            parsed = json.loads(value)
            if not (is_json or any(map(is_message, parsed if type(parsed) is list else [parsed]))):
                return value
        if type(parsed) is list:  # a struct cannot tell a message's null member from an absent one
            parsed = [*map(_without_nulls, parsed)]
        return b"" if parsed in (None, [], {}) else _to_json(parsed).encode()
    return value if isinstance(value, bytes) else ascii(value).encode()


def _without_nulls(item: Any) -> Any:
    """Return a dict without its None values, or any other value as it is."""
    return {k: v for k, v in item.items() if v is not None} if type(item) is dict else item
