"""`streamtok.packer`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from ..columns.id_rows import IdRows
from ..columns.pack import LABELS, Packer, per_token
from ..columns.pickling import SEMANTICS
from ..errors import InputError
from ..errors.warning import warn
from ..options.sizes import counted
from ..options.values import Names, as_names
from .function import MapFunction
from .id_lists import id_column
from .mapping import MappingBatch
from .pandas import PandasBatch

if TYPE_CHECKING:
    from ..columns.arrays import Column
    from .batch import Batch

_MASKS = ("assistant_masks", "completion_mask")


def packer(
    length: int,
    column: str = "input_ids",
    *,
    strategy: Literal["concatenate", "best-fit"] = "concatenate",
    overlong: Literal["split", "truncate", "drop"] = "split",
    columns: Names = None,
    position_ids: bool = False,
) -> PackFunction:
    """Return a function that packs a batch of documents into rows of at most `length` tokens.

        dataset.map(streamtok.packer(2048), batched=True, remove_columns=dataset.column_names)

    The new rows have `input_ids`, and `seq_lengths`: the length of each document, or piece of one,
    in the row. They also have `labels`, if the documents do. A map function is not told which batch
    is the last, so it packs each batch alone, and each may end in a short row.

    Args:
        length: The most tokens in a row.
        column: The column of id lists. The labels of `x_input_ids` are taken from `x_labels`.
        strategy: "concatenate" fills the rows in order, cutting a document wherever a row ends.
            "best-fit" cuts only documents longer than a row, and arranges the rest to waste little.
        overlong: What becomes of a document longer than a row. "split" loses nothing. "truncate"
            keeps its start and "drop" none of it, with a warning that counts the tokens.
        columns: Other columns to carry, which have a value for each token.
        position_ids: Add positions that start anew with each document, and set its first label to
            -100, so that nothing is learned across a border.
    """
    names = tuple(name for name in as_names(columns) if name != column)
    # Refuse bad options now, and not in a worker.
    carried = [pa.field(name, pa.list_(pa.null())) for name in names]
    Packer(length, strategy, overlong=overlong, carried=carried, position_ids=bool(position_ids))
    return PackFunction(length, column, strategy, SEMANTICS, overlong, names, bool(position_ids))


@dataclass(frozen=True)
class PackFunction(MapFunction):
    """The function that `packer` returns."""

    length: int
    column: str = "input_ids"
    strategy: str = "concatenate"
    semantics: int = field(default=1, repr=False)  # part of the `datasets` fingerprint
    overlong: str = "split"
    columns: tuple[str, ...] = ()
    position_ids: bool = False

    def _apply(self, batch: Batch) -> Any:
        given = {"input_ids": _ids(batch, self.column)}
        if batch.is_row:
            return batch.replace(given)  # which refuses a row
        source = self._beside(batch, LABELS)
        labelled = []
        if source and (labels := self._labels(batch, source, given["input_ids"])) is not None:
            # Trainers look for `labels`, unless another column is to have that name.
            labelled = [LABELS] if source == LABELS or LABELS not in self.columns else []
            labelled += [source] if source in self.columns or not labelled else []
            given |= dict.fromkeys(labelled, labels)
        given |= {name: _lists(batch, name) for name in self.columns if name not in given}
        for name in (self._beside(batch, mask) for mask in _MASKS):
            if name and not given.keys() & {name, LABELS}:
                warn(f"packing leaves out {name}, so all tokens may be learned: add it to columns")
        if (name := self._beside(batch, "attention_mask")) and _has_zeros(batch, name):
            warn(f"padding is packed as if it were text ({name} has zeros): use padding=False")
        if len({*map(len, given.values())}) > 1:
            raise InputError(f"the columns {', '.join(given)} differ in their number of rows")
        # A shuffled dataset hands over a chunk for each row.
        documents = pa.table(given).combine_chunks()
        rows = Packer(
            self.length,
            self.strategy,
            overlong=self.overlong,
            carried=[*documents.schema][1:],
            position_ids=self.position_ids,
            labels=[LABELS, *labelled],
        )
        packed = pa.concat_tables([rows.feed(documents), rows.flush()])
        if rows.overlong_rows:
            verb = "truncated" if self.overlong == "truncate" else "dropped"
            warn(
                f"packing {verb} {counted(rows.overlong_rows, 'row')} of a batch for being longer "
                f"than {self.length}, and so lost {counted(rows.lost_tokens, 'token')}"
            )
        if rows.unlabelled_rows:
            warn(
                f"every label is -100 in {counted(rows.unlabelled_rows, 'row')} that packing "
                "truncated, so nothing is learned there: pack longer rows, or use overlong='drop'"
            )
        return batch.replace({name: packed[name] for name in packed.column_names})

    def _beside(self, batch: Batch, field: str) -> str | None:
        """Find the column with that field of the documents whose ids are packed."""
        names = [field]
        if self.column.endswith("input_ids"):
            own = self.column.removesuffix("input_ids") + field
            # Beside plain `input_ids`, a plain name is theirs.
            is_theirs = "input_ids" in batch.names and field not in self.columns
            names = [own] if is_theirs else [own, field]
        return next((name for name in names if name in batch.names and name != self.column), None)

    def _labels(self, batch: Batch, name: str, ids: Column) -> Column | None:
        """Labels that do not fit, such as a translation's, are an error only if asked for."""
        asked = name in self.columns
        try:
            kind = _values(batch, name, first=True).type
            if pa.types.is_floating(getattr(kind, "value_type", pa.null())):
                labels = _lists(batch, name)
                if _flat(labels).flatten().null_count and (
                    self.position_ids or self.overlong == "truncate"
                ):
                    raise InputError(f"column {name!r} has a null among its labels: make it -100")
            elif pa.types.is_nested(kind) or pa.types.is_null(kind) or asked:
                labels = _ids(batch, name)
            else:
                warn(
                    f"packing leaves out {name}, which has a value for each row and not for each "
                    "token"
                )
                return None
            if len(labels) == len(ids):
                per_token(_flat(labels), name, IdRows.of(_flat(ids)).lengths)
        except InputError as error:
            if asked or self.position_ids or self.overlong != "split":
                raise
            warn(f"packing leaves out {name}, so all tokens may be learned ({error})")
            return None
        return labels


def _flat(column: Column) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _has_zeros(batch: Batch, name: str) -> bool:
    try:
        mask = _flat(_lists(batch, name)).flatten().drop_null().cast(pa.int8())
    except (InputError, pa.ArrowException):  # no mask after all, which need not stop packing
        return False
    return len(mask) > 0 and not np.from_dlpack(mask).all()


def _ids(batch: Batch, name: str) -> Column:
    ids = id_column(batch, name)
    try:
        return ids.cast(pa.large_list(pa.int32()))
    except pa.ArrowInvalid as error:
        raise InputError(f"column {name!r} must hold 32-bit ids: {error}") from None


def _lists(batch: Batch, name: str) -> Column:
    if name not in batch.names:
        raise InputError(
            f"there is no column {name!r} to pack: choose among {', '.join(map(repr, batch.names))}"
        )
    values = _values(batch, name)
    if pa.types.is_null(values.type):
        return values.cast(pa.large_list(pa.null()))
    if not isinstance(values.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        raise InputError(f"column {name!r} holds {values.type}, not a value for each token")
    return values.cast(pa.large_list(values.type.value_type))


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
