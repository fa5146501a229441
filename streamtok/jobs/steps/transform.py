"""Passes the rows through a function of the user's, before they are encoded."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from ...adapters.text_arrays import is_text, plain_array
from ...corpus.arrays import integer_array
from ...corpus.names import listed
from ...corpus.schemas import STORED, conform, plain_type
from ...errors import InputError
from ...options import counted, option
from ...shards.origins import ORIGIN, UNKNOWN
from .base import DROPPED, Context, Step
from .chain import UnplacedError

ADDED = "added by transform"
_UNTRACED = "rows without origin"
# `ORIGIN` as the function sees it. Other libraries take no NUL in a name.
_ROW = "__row__"
# The plan's schema of the carried columns holds that of the function's, so all ranks have one.
_RESULT = b"streamtok transform"


@dataclass(frozen=True)
class Transform(Step):
    transform: Callable[[pa.Table], Any] | None = option(
        None, "A function that takes a table of rows and returns one.", "F", shapes_output=False
    )
    transform_id: str | None = option(
        None, "A name for what that function does. Change it when the function changes.", "ID"
    )

    def prepare(self, context: Context) -> Sequence[Step]:
        if self.transform is None and self.transform_id is None:
            return []
        if not callable(self.transform):
            raise InputError(f"transform must be a function, not {self.transform!r}")
        if not self.transform_id or not isinstance(self.transform_id, str):
            raise InputError(
                "transform needs transform_id, a name such as 'clean-v1', by which a resumed job "
                "knows that the function is the same"
            )
        return [Transforming(self.transform, self.transform_id, context)]


@dataclass(frozen=True)
class Transforming(Step):
    name: ClassVar = "transform"
    holds_gil: ClassVar = True

    function: Callable[[pa.Table], Any]
    id: str
    context: Context
    carried: pa.Schema = None  # known once the inputs are scanned
    stores: bool = True  # whether its columns reach the output
    # A job learns the function's columns from its first results. It keeps those, by a digest of
    # their rows, so that the function sees no row twice.
    first_results: dict[bytes, pa.Table] = field(default_factory=dict)

    def identity(self) -> dict[str, Any]:
        return {"transform_id": self.id}

    def noting(self, result: pa.Table) -> pa.Schema:
        """Return the carried schema, with a note of the columns to store from such a result."""
        kinds = {name: plain_type(result[name].type) for name in self._stored(result)}
        kinds = {name: pa.string() if kind == pa.null() else kind for name, kind in kinds.items()}
        stored = pa.schema(kinds, self.carried.metadata if self.stores else None)
        return self.carried.with_metadata({_RESULT: stored.serialize().hex()})

    def schema(self, schema: pa.Schema) -> pa.Schema:
        return pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(schema.metadata[_RESULT].decode())))

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        given = self._given(batch)
        table = self._result(given)
        origins = _origins(table, given[_ROW])
        table = table.select([name for name in table.schema.names if name != _ROW])
        return [table.append_column(ORIGIN, origins)]

    def count(self, batch: pa.Table, results: Sequence[pa.Table]) -> Mapping[str, int]:
        """Where origins are lost, only the difference in rows is known."""
        origins = np.from_dlpack(results[0][ORIGIN].combine_chunks())
        unknown = int((origins == UNKNOWN).sum())
        kept = min(batch.num_rows, len(np.unique(origins[origins != UNKNOWN])) + unknown)
        return {
            DROPPED + self.name: batch.num_rows - kept,
            ADDED: len(origins) - kept,
            _UNTRACED: unknown,
        }

    def _result(self, given: pa.Table) -> pa.Table:
        is_first = _RESULT not in (self.carried.metadata or {})
        key = _digest(given) if is_first or self.first_results else b""
        if not is_first and (known := self.first_results.pop(key, None)) is not None:
            return known
        try:
            result = self.function(given)
        except Exception as error:
            raise InputError(f"transform raised {type(error).__name__}: {error}") from error
        table = self._checked(result)
        if is_first:
            self.first_results[key] = table if len(table) else table.schema.empty_table()
        return table

    def _given(self, batch: pa.Table) -> pa.Table:
        columns = {name: _as_strings(batch[name]) for name in self.context.texts}
        others = pa.schema([column for column in self.carried if column.name not in columns])
        if _ROW in others.names:
            raise InputError(f"transform needs the name {_ROW!r} for itself: drop that column")
        columns |= zip(others.names, conform(batch, others), strict=True)
        for name in self.context.reads:
            if name not in columns or STORED + name in batch.schema.names:
                columns[name] = batch[name]
        order = [*(name for name in columns if name not in self.carried.names), *self.carried.names]
        return pa.Table.from_arrays([*map(columns.get, order), batch[ORIGIN]], [*order, _ROW])

    def _checked(self, result: Any) -> pa.Table:
        try:
            table = result if isinstance(result, pa.Table) else pa.table(result)
        except (TypeError, ValueError, pa.ArrowException):
            raise InputError(
                f"transform must return a pyarrow Table, not {type(result).__name__}"
            ) from None
        # pandas adds its index after a filter, and only then.
        table = table.drop_columns([n for n in table.schema.names if n.startswith("__index_level")])
        names = table.schema.names
        if len(set(names)) < len(names):
            raise InputError(f"transform returned two columns of one name: {listed(names)}")
        if not table.num_rows:
            return table
        for name in self.context.texts:
            if name not in names or not (self.context.structured or is_text(table[name].type)):
                raise InputError(f"transform must return a column {name!r} of text to encode")
        for name in self.context.needs:
            if name not in names:
                raise InputError(f"transform must return the column {name!r}, which is encoded too")
        if _RESULT in (self.carried.metadata or {}):
            self._check_columns(table, self.schema(self.carried))
        return table

    def _check_columns(self, table: pa.Table, first: pa.Schema) -> None:
        for name in self._stored(table):
            kind = table[name].type
            known = first.field(name).type if name in first.names else None
            if known is None or (kind != pa.null() and is_text(kind) != is_text(known)):
                raise InputError(
                    f"transform returned a column {name!r} of {kind}, but for the first rows "
                    f"{f'one of {known}' if known else 'none'}: return the same columns and types "
                    "for all rows"
                )

    def _stored(self, result: pa.Table) -> list[str]:
        context = self.context
        passing = {*context.texts, *context.reads}.difference(self.carried.names)
        unwanted = {*passing, *context.made, ORIGIN, _ROW}
        return [name for name in result.schema.names if self.stores and name not in unwanted]


def untraced_warning(counts: Mapping[str, int]) -> str | None:
    if not (rows := counts.get(_UNTRACED)):
        return None
    return (
        f"transform returned {counted(rows, 'row')} that locate cannot trace: "
        f"pass on the column {_ROW!r} unchanged"
    )


def _digest(table: pa.Table) -> bytes:
    from xxhash import xxh128

    digest = xxh128()
    for batch in table.to_batches():
        digest.update(batch.serialize())
    return digest.digest()


def _as_strings(column: pa.ChunkedArray) -> Any:
    if not is_text(column.type):
        return column
    try:
        return plain_array(column).cast(pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        raise UnplacedError(0, "it is not valid UTF-8: save the file as UTF-8") from None


def _origins(result: pa.Table, given: pa.ChunkedArray) -> pa.Array:
    """A number counts only if it is one that the function was given."""
    if _ROW not in result.schema.names or result[_ROW].type != pa.int64() or not result.num_rows:
        return integer_array(np.full(result.num_rows, UNKNOWN))
    numbers = np.from_dlpack(result[_ROW].fill_null(UNKNOWN).combine_chunks())
    known = np.isin(numbers, np.from_dlpack(given.combine_chunks()))
    return integer_array(np.where(known, numbers, UNKNOWN))
