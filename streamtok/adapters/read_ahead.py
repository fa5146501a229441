"""Serves the single rows of an unbatched `Dataset.map` at the cost of a batch.

The rows that follow the one asked for are read from the dataset and computed with it. A later call
gets its slice of that result, once its row is seen to equal the one that was read.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import pyarrow as pa

from ..errors import StreamtokError
from .arrays import one_array
from .caller import mapped_rows

if TYPE_CHECKING:
    from .arrays import Columns

_MOST_ROWS = 1024
_MOST_BYTES = 1 << 20
_GROWTH = 8


class ReadAhead:
    """Computes ahead from the columns `names`. No row's result may depend on the other rows."""

    def __init__(self, compute: Callable[[pa.Table], Columns], names: list[str]) -> None:
        self._compute, self.names = compute, names
        # The dataset's rows from `first` on: each one's value in each column, and its result.
        self._first = 0
        self._inputs: list[tuple[str, list[pa.ChunkedArray]]] = []
        self._results: list[Columns] = []
        self._next = 0  # the place among them of the row that is expected
        self._rows = 1  # how many to compute next time

    def result(self, row: pa.Table) -> Columns | None:
        """Return the result for a table of one row, or None if it must be computed alone."""
        place = self._next
        if not self._holds(row, place):
            place = self._find()
            if not self._holds(row, place):
                return None
        self._next = place + 1
        return self._results[place].copy()

    def _holds(self, row: pa.Table, place: int) -> bool:
        """Tell whether the row at this place has the same values."""
        if place >= len(self._results):
            return False
        for name, values in self._inputs:  # noqa: SIM110 (a generator would cost as much again)
            if not row.column(name).equals(values[place]):
                return False
        return True

    def _find(self) -> int:
        """Return the place of the row that is being mapped, computing from it on if need be."""
        if (found := mapped_rows()) is None:
            return 0
        dataset, row = found
        if 0 <= row - self._first < len(self._results):
            return row - self._first
        # A user's function may call a step just once, so the count starts small.
        count, self._rows = self._rows, min(_GROWTH * self._rows, _MOST_ROWS)
        self._first, self._inputs, self._results = row, [], []
        table = dataset[row : row + count] if count > 1 else None
        if isinstance(table, pa.Table) and {*self.names} <= {*table.column_names}:
            self._fill(table.select(self.names).combine_chunks())
        return 0

    def _fill(self, table: pa.Table) -> None:
        """Compute these rows, and keep a slice of the input and of the result for each."""
        places = range(len(table))
        self._rows = min(self._rows, 2 + _MOST_BYTES * len(table) // (table.nbytes + 1))
        try:
            columns = self._compute(table)
        except StreamtokError:  # a later row's fault waits for that row's turn
            self._rows = 1
            return
        # Slicing in one loop takes half the time that it would between the steps of `datasets`.
        for name, column in zip(self.names, table.columns, strict=True):
            self._inputs.append((name, [column.slice(place, 1) for place in places]))
        self._results = [{} for _ in places]
        for name, column in columns.items():
            is_whole = isinstance(column, pa.ChunkedArray) and column.num_chunks == 1
            cut = (one_array(column) if is_whole else column).slice
            for place, result in enumerate(self._results):
                result[name] = cut(place, 1)
