"""Finds a column of text, words, labels or ids in a batch, or says which would do."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..errors import InputError, RowError
from .batch import BatchView
from .kinds import as_batch
from .text_arrays import is_list, is_text, is_words

if TYPE_CHECKING:
    from .arrays import Column

LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_WIDE = pa.large_list(pa.int64())


def text_column(batch: Any, column: str) -> Column:
    """Return a text column of any batch, or raise an `InputError` that lists those with text."""
    view = batch if isinstance(batch, BatchView) else as_batch(batch)
    _require(view, column)
    return _texts(view, column)


def text_or_words(batch: BatchView, column: str, must_be_words: bool = False) -> Column:
    """Return a column of texts or of lists of words, or raise `InputError` if it is neither.

    In a plain dict, a list of strings is a batch of texts unless it `must_be_words`.
    """
    _require(batch, column)
    if not must_be_words and not batch.holds_lists(column):
        return _texts(batch, column)
    values = batch.column(column, pa.large_list(pa.large_binary()))
    if not is_words(values.type) and not pa.types.is_null(values.type):
        wanted = "lists of words" if must_be_words else f"text. {_advice(batch)}"
        raise InputError(f"column {column!r} holds {values.type}, not {wanted}")
    return values


def word_labels(batch: BatchView, column: str) -> Column:
    """Return a column with a list of numbers for each row, or raise `InputError`.

    Python values are read as floats. `WordLabels.of` checks that they are whole.
    """
    _require(batch, column, "Set `label_column` to the column with a label for each word")
    advice = "label_column takes an integer for each word: turn names into their numbers first"
    try:
        # Read as integers, Python's floats would lose their fractions without a word.
        values = batch.column(column, pa.large_list(pa.float64()))
    except RowError as error:
        raise RowError(
            error.row, f"column {column!r} is not a list of integers. {advice}"
        ) from None
    kind = values.type.value_type if is_list(values.type) else values.type
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    if not pa.types.is_null(kind) and not (is_list(values.type) and is_number):
        raise InputError(f"column {column!r} holds {values.type}. {advice}")
    return values


def _require(batch: BatchView, column: str, advice: str | None = None) -> None:
    """Raise `InputError` unless the batch has exactly one column of this name.

    `advice` ends the message for a missing column. By default it lists the columns of text.
    """
    if column not in batch.names:
        raise InputError(f"there is no column {column!r}. {advice or _advice(batch)}")
    if list(batch.names).count(column) > 1:
        raise InputError(f"several columns are called {column!r}: rename or drop all but one")


def _texts(view: BatchView, column: str) -> Column:
    """Return a column, or raise `InputError` if it does not hold text."""
    values = view.column(column, pa.large_binary())
    if not is_text(values.type):
        raise InputError(f"column {column!r} holds {values.type}, not text. {_advice(view)}")
    return values


def _advice(batch: BatchView) -> str:
    """Return advice for an error: the names of the text columns, or of all if none has text."""
    names = [
        repr(name)
        for name, kind in batch.types().items()
        if is_text(kind) and not pa.types.is_null(kind)
    ]
    if not names:
        return f"No column holds text; the columns are: {', '.join(map(repr, batch.names))}"
    return f"Set `column` to one of the text columns: {', '.join(names)}"


def id_column(batch: BatchView, name: str) -> pa.Array:
    """Return a column of ids as one `list` or `large_list` array, whose rows may be null.

    Raises `InputError` if it is missing or of another type, and `RowError` for a null id.
    """
    if name not in batch.names:
        raise InputError(f"there is no column {name!r}. {_id_advice(batch)}")
    column = batch.column(name, _WIDE)
    kind = column.type
    if not _holds_ids(kind):
        # Rows that are all null or all empty were given no better type.
        if not pa.types.is_null(getattr(kind, "value_type", kind)):
            raise InputError(f"column {name!r} holds {kind}, not lists of ids. {_id_advice(batch)}")
        column = column.cast(_WIDE)
    rows = list_array(column)
    if rows.values.null_count and rows.flatten().null_count:
        row = next(row for row, ids in enumerate(rows) if ids.is_valid and ids.values.null_count)
        raise RowError(row, f"column {name!r} has a null among its ids: remove it")
    return rows


def list_array(column: Column) -> pa.Array:
    """Return a column of one of the `LIST_TYPES` as a single `list` or `large_list` array."""
    if isinstance(column, pa.ChunkedArray):
        if column.num_chunks != 1:  # a shuffled dataset hands over a chunk for each row
            return column.cast(pa.large_list(column.type.value_type)).combine_chunks()
        column = column.chunk(0)
    if isinstance(column, pa.FixedSizeListArray):
        return column.cast(pa.large_list(column.type.value_type))
    return column


def _holds_ids(kind: pa.DataType) -> bool:
    """Tell whether an Arrow type is a list of integers."""
    return isinstance(kind, LIST_TYPES) and bool(pa.types.is_integer(kind.value_type))


def _id_advice(batch: BatchView) -> str:
    """Return advice for an error: the names of the id columns, or to tokenize if there are none."""
    names = [repr(name) for name, kind in batch.types().items() if _holds_ids(kind)]
    if not names:
        return "No column holds lists of ids: tokenize first, with `streamtok.encoder`"
    return f"Set `column` to one of the id columns: {', '.join(names)}"


def any_column(batch: BatchView, name: str, first: bool = False) -> Column:
    """Return a column in Arrow, in the type that it has or that its values suggest.

    With `first`, Python values may give only their first row that is not null. Raises `InputError`
    if they are not of one type.
    """
    values = batch.cells(name)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if not hasattr(values, "__arrow_array__"):
        rows = (row.tolist() if hasattr(row, "tolist") else row for row in values)
        values = [next((row for row in rows if row is not None), None)] if first else [*rows]
    try:
        return pa.array(values)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"column {name!r} must hold values of one type ({error})") from None
