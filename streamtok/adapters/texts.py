"""Finds a column of text in a batch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..columns.texts import is_text
from ..errors import InputError
from .batch import Batch
from .kinds import as_batch

if TYPE_CHECKING:
    from ..columns.arrays import Column


def text_column(batch: Any, column: str) -> Column:
    """Return a column of any kind of batch, or raise an error that lists those that hold text."""
    view = as_batch(batch)
    if column not in view.names:
        raise InputError(f"there is no column {column!r}. {_advice(view)}")
    if list(view.names).count(column) > 1:
        raise InputError(f"several columns are called {column!r}: rename or drop all but one")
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
