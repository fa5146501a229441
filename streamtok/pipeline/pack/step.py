"""`streamtok.packer`."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pyarrow as pa

from ...adapters.id_lists import LIST_TYPES, id_column, list_array
from ...adapters.mapping import MappingBatch
from ...adapters.pandas import PandasBatch
from ...errors import InputError, warn
from ...options import Names, as_names, counted
from ..function import MapFunction
from .documents import Documents
from .loss_masks import LABELS, LOSS_COLUMNS
from .packing import Packer, PackOptions

if TYPE_CHECKING:
    from ...adapters.arrays import Column, Columns
    from ...adapters.batch import Batch

# Raise this when the same options give other rows, to void users' cached maps.
_SEMANTICS = 3
_INT32 = pa.int32()


def packer(
    length: int,
    column: str = "input_ids",
    *,
    strategy: Literal["concatenate", "best-fit"] | None = None,
    overlong: Literal["split", "truncate", "drop", "refuse-masked"] | None = None,
    columns: Names = None,
    position_ids: bool | None = None,
) -> PackFunction:
    """Return a function that packs a batch of documents into rows of at most `length` tokens.

        dataset.map(streamtok.packer(2048), batched=True, remove_columns=dataset.column_names)

    The new rows have `input_ids`, and `seq_lengths`: the length of each document, or piece of one,
    in the row. Labels and loss masks are carried, and padding is removed where `attention_mask`
    shows it. Each batch is packed alone, so each may end in a short row. `collator` gives the rows
    to a trainer.

    Args:
        length: The most tokens in a row.
        column: The column of id lists. The labels of `x_input_ids` are taken from `x_labels`.
        strategy: "concatenate" fills the rows in order, cutting a document wherever a row ends.
            "best-fit" cuts only documents longer than a row, and arranges the rest to waste little.
            Default: "best-fit" for documents with labels or a loss mask, else "concatenate".
        overlong: What becomes of a document longer than a row. "split" loses nothing. "truncate"
            keeps its start and "drop" none of it, with a warning that counts the tokens. The
            default, "refuse-masked", splits it unless it has a masked prompt, which is an error.
        columns: Other columns to carry, which have a value for each token.
        position_ids: Add positions that start anew with each document, and set its first label to
            -100, so that nothing is learned across a border. Default: only for documents with
            labels or a loss mask.
    """
    options = PackOptions(length, strategy, overlong, position_ids)
    names = tuple(name for name in as_names(columns) if name != column)
    options.settled(names)  # refuses now, and not in a worker, a column that cannot be carried
    if "input_ids" in names:
        raise InputError("packing makes the column 'input_ids', so it cannot carry it")
    return PackFunction(options, column, names, _SEMANTICS)


@dataclass(frozen=True)
class PackFunction(MapFunction):
    """The function that `packer` returns."""

    options: PackOptions
    column: str
    columns: tuple[str, ...]
    semantics: int = field(repr=False)  # part of the `datasets` fingerprint

    def _apply(self, batch: Batch) -> Any:
        ids = _ids(batch, self.column)
        if batch.is_row:
            return batch.replace({"input_ids": ids})  # which refuses a row
        plan = _plan(self, tuple(batch.names))
        if (name := plan.sources.get(LABELS)) and self._labels_whole_rows(batch, name):
            warn(f"packing leaves out {name}, which has a value for each row and not each token")
            plan = _plan(self, tuple(other for other in batch.names if other != name))
        packer = Packer(plan.options)
        packed = packer.feed(_documents(batch, ids, plan), last=True)
        if packer.overlong_rows:
            _warn_of_losses(packer)
        for alias, name in plan.aliases:
            packed = _with_alias(packed, alias, name)
        return batch.replace(packed)

    def _labels_whole_rows(self, batch: Batch, name: str) -> bool:
        """Tell whether labels that were not asked for are classes of documents, and no lists."""
        kind = _values(batch, name, first=True).type
        return not (name in self.columns or pa.types.is_nested(kind) or pa.types.is_null(kind))


class _Plan(NamedTuple):
    """How a function packs the batches that have certain columns."""

    options: PackOptions  # settled
    sources: dict[str, str]  # the batch's column for each one that is carried
    aliases: tuple[tuple[str, str], ...]  # a second name for a carried column, and its first
    attention_mask: str | None


@lru_cache(maxsize=64)
def _plan(function: PackFunction, names: tuple[str, ...]) -> _Plan:
    column, asked = function.column, function.columns

    def beside(field: str) -> str | None:
        """Find the column with that field of the documents whose ids are packed."""
        choices = [field]
        if column.endswith("input_ids"):
            own = column.removesuffix("input_ids") + field
            # Beside plain `input_ids`, a plain name is theirs.
            choices = [own] if "input_ids" in names and field not in asked else [own, field]
        return next((name for name in choices if name in names and name != column), None)

    sources: dict[str, str] = {}
    for name in (LABELS, *asked, *LOSS_COLUMNS):
        if name in LOSS_COLUMNS and (source := beside(name)):
            # Trainers look for the plain name, so `x_labels` become `labels`, unless that is taken.
            sources[source if name in asked else name] = source
        if name in asked and name not in sources.values():
            sources[name] = name
    aliases = tuple((old, new) for new, old in sources.items() if old != new and old in asked)
    return _Plan(function.options.settled(sources), sources, aliases, beside("attention_mask"))


def _documents(batch: Batch, ids: pa.Array, plan: _Plan) -> Documents:
    """Read the columns to pack, without their padding."""
    columns = {"input_ids": ids}
    for name, source in plan.sources.items():
        columns[name] = _labels(batch, source) if name == LABELS else _lists(batch, source)
        _check_rows(columns[name], source, ids)
    documents = Documents.of(columns)
    if plan.attention_mask:
        mask = _lists(batch, plan.attention_mask)
        _check_rows(mask, plan.attention_mask, ids)
        documents = documents.unpadded(mask)
    return documents


def _check_rows(column: pa.Array, name: str, ids: pa.Array) -> None:
    if len(column) != len(ids):
        raise InputError(f"column {name!r} and the ids differ in their number of rows")


def _with_alias(columns: Columns, alias: str, name: str) -> Columns:
    """Repeat the column `name` right after itself, as `alias`."""
    items = [*columns.items()]
    items.insert([*columns].index(name) + 1, (alias, columns[name]))
    return dict(items)


def _warn_of_losses(packer: Packer) -> None:
    verb = "truncated" if packer.options.overlong == "truncate" else "dropped"
    warn(
        f"packing {verb} {counted(packer.overlong_rows, 'row')} of a batch for being longer than "
        f"{packer.options.length}, and so lost {counted(packer.lost_tokens, 'token')}"
    )
    if packer.unlabelled_rows:
        warn(
            f"every label is -100 in {counted(packer.unlabelled_rows, 'row')} that packing "
            "truncated, so nothing is learned there: pack longer rows, or use overlong='drop'"
        )


def _ids(batch: Batch, name: str) -> pa.Array:
    """Return a column as lists of 32-bit integers."""
    ids = id_column(batch, name)
    if ids.type.value_type == _INT32:
        return ids
    try:
        return ids.cast(pa.large_list(_INT32))
    except pa.ArrowInvalid as error:
        raise InputError(f"column {name!r} must hold 32-bit ids: {error}") from None


def _labels(batch: Batch, name: str) -> pa.Array:
    """Return labels, which are ids or else fractions."""
    if name in batch.names:
        kind = _values(batch, name, first=True).type
        if not pa.types.is_floating(getattr(kind, "value_type", pa.null())):
            return _ids(batch, name)
    return _lists(batch, name)


def _lists(batch: Batch, name: str) -> pa.Array:
    """Return a column of lists, with values of any type."""
    if name not in batch.names:
        raise InputError(
            f"there is no column {name!r} to pack: choose among {', '.join(map(repr, batch.names))}"
        )
    values = _values(batch, name)
    if pa.types.is_null(values.type):
        values = values.cast(pa.large_list(pa.null()))
    elif not isinstance(values.type, LIST_TYPES):
        raise InputError(
            f"column {name!r} holds {values.type}, not a value for each token: remove it first"
        )
    return list_array(values)


def is_arrow(batch: Batch, name: str) -> bool:
    """Tell whether `batch.column` finds the column in Arrow, and so needs to be told no type."""
    if type(batch) in (MappingBatch, PandasBatch):
        return False
    return not isinstance(batch, MappingBatch) or name in batch.source.keys_to_format


def _values(batch: Batch, name: str, first: bool = False) -> Column:
    """Return a column of any type. Of Python values, `first` converts just one."""
    if is_arrow(batch, name):
        return batch.column(name, pa.null())
    values = batch.source[name]
    if not hasattr(values, "__arrow_array__") and not hasattr(values, "__arrow_c_array__"):
        rows = (row.tolist() if hasattr(row, "tolist") else row for row in values)
        values = [next((row for row in rows if row is not None), None)] if first else [*rows]
    try:
        return pa.array(values, from_pandas=isinstance(batch, PandasBatch))
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"column {name!r} must hold lists of one type ({error})") from None
