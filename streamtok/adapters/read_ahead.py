"""Serves the single rows of an unbatched `Dataset.map` at the cost of a batch.

The rows that follow the one asked for are read from the dataset and computed with it. A later call
gets its slice of that result: by the row's number if `map` itself calls, and otherwise once its row
is seen to equal the one that was read.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat
from typing import TYPE_CHECKING

import pyarrow as pa

from ..errors import StreamtokError
from .caller import mapped_rows, row_caller

if TYPE_CHECKING:
    from .arrays import Column, Columns

_MOST_ROWS = 1024
_MOST_BYTES = 1 << 20
_GROWTH = 8


@dataclass(frozen=True, eq=False)
class RowwiseWork:
    """A step's function and input columns, for a step that handles each row independently."""

    compute: Callable[[pa.Table], Columns]  # gives the new columns
    reads: frozenset[str]  # all the columns that it may read


class ReadAhead:
    """Computes rows before they are asked for, from the columns `names`."""

    def __init__(self, compute: Callable[[pa.Table], Columns], names: list[str]) -> None:
        """Start with no rows, and find the code from which `Dataset.map` calls its function."""
        self._compute, self.names = compute, names
        self.row_caller = row_caller()
        # The inputs and results of `_count` rows of the dataset, from its row `_first` on.
        self._first = self._count = 0
        self._inputs: list[tuple[str, pa.ChunkedArray]] = []
        self._results: list[tuple[str, list[Column]]] = []
        self._expected = 0  # the number of the row that is likely to come next
        self._rows = 1  # how many to compute next time

    def by_number(self, number: int) -> Columns | None:
        """Return the result for this row of the dataset, or None if it must be computed alone."""
        if not 0 <= (place := number - self._first) < self._count:
            self._fill()
            if not 0 <= (place := number - self._first) < self._count:
                return None
        result = {}
        for name, slices in self._results:  # a comprehension would cost as much again
            result[name] = slices[place]
        return result

    def by_value(self, row: pa.Table) -> Columns | None:
        """Return the result for a table of one row, or None if it must be computed alone."""
        number = self._expected
        if not self._holds(row, number) and not self._holds(row, number := self._fill()):
            return None
        self._expected = number + 1
        return self.by_number(number)

    def _holds(self, row: pa.Table, number: int) -> bool:
        """Tell whether the dataset's row of this number was computed, and has the same values."""
        if not 0 <= (place := number - self._first) < self._count:
            return False
        return all(row[name].equals(column.slice(place, 1)) for name, column in self._inputs)

    def _fill(self) -> int:
        """Compute a run of rows from the one being mapped, and return that row's number, or -1.

        Nothing is computed if the row is held already, no dataset is found, the run would be one
        row, or a row of it is refused.
        """
        dataset, row = mapped_rows() or (None, -1)
        if dataset is None or 0 <= row - self._first < self._count:
            return row
        # A user's function may call a step just once, so the count starts small.
        count, self._rows = self._rows, min(_GROWTH * self._rows, _MOST_ROWS)
        self._first, self._count = row, 0
        table = dataset[row : row + count] if count > 1 else None
        if not isinstance(table, pa.Table) or not {*self.names} <= {*table.column_names}:
            return row
        table = table.select(self.names).combine_chunks()
        self._rows = min(self._rows, 2 + _MOST_BYTES * len(table) // (table.nbytes + 1))
        try:
            columns = self._compute(table)
        except StreamtokError:  # a later row's fault waits for that row's turn
            self._rows = 1
            return row
        self._inputs = [*zip(self.names, table.columns, strict=True)]
        self._results = [(name, _slices(column)) for name, column in columns.items()]
        self._count = len(table)
        return row


def _slices(column: Column) -> list[Column]:
    """Return a slice for each row. That takes half the time here as between the calls of `map`."""
    if isinstance(column, pa.ChunkedArray) and column.num_chunks == 1:
        column = column.chunk(0)
    return [*map(column.slice, range(len(column)), repeat(1))]
