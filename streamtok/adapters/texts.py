"""Finds a column of text, of words or of their labels in a batch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..errors import InputError, RowError
from .batch import Batch
from .kinds import as_batch
from .text_arrays import is_list, is_text, is_words

if TYPE_CHECKING:
    from .arrays import Column


def text_column(batch: Any, column: str) -> Column:
    """Return a column of any kind of batch, or raise an error that lists those that hold text."""
    view = as_batch(batch)
    _require(view, column)
    return _texts(view, column)


def text_or_words(batch: Batch, column: str, must_be_words: bool = False) -> Column:
    """In a plain dict, a list of strings is a batch of texts unless it `must_be_words`."""
    _require(batch, column)
    if not must_be_words and not batch.holds_lists(column):
        return _texts(batch, column)
    values = batch.column(column, pa.large_list(pa.large_binary()))
    if not is_words(values.type) and not pa.types.is_null(values.type):
        wanted = "lists of words" if must_be_words else f"text. {_advice(batch)}"
        raise InputError(f"column {column!r} holds {values.type}, not {wanted}")
    return values


def word_labels(batch: Batch, column: str) -> Column:
    """Return a column with a list of integers for each row."""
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


def _require(batch: Batch, column: str, advice: str | None = None) -> None:
    if column not in batch.names:
        raise InputError(f"there is no column {column!r}. {advice or _advice(batch)}")
    if list(batch.names).count(column) > 1:
        raise InputError(f"several columns are called {column!r}: rename or drop all but one")


def _texts(view: Batch, column: str) -> Column:
    values = view.column(column, pa.large_binary())
    if not is_text(values.type):
        raise InputError(f"column {column!r} holds {values.type}, not text. {_advice(view)}")
    return values


def _advice(batch: Batch) -> str:
    names = [
        repr(name)
        for name, kind in batch.types().items()
        if is_text(kind) and not pa.types.is_null(kind)
    ]
    if not names:
        return f"No column holds text; the columns are: {', '.join(map(repr, batch.names))}"
    return f"Set `column` to one of the text columns: {', '.join(names)}"
