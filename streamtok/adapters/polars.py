"""Reads and answers Polars frames."""

from __future__ import annotations

import sys
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from .arrow import ArrowBatch
from .batch import TableBatch
from .text_arrays import is_list

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .arrays import Column, Columns


class PolarsBatch(TableBatch):
    """Lets a step read a Polars frame's columns as Arrow, and answer with a frame."""

    @property
    def names(self) -> Collection[str]:
        """The names of the frame's columns."""
        return self.source.columns  # type: ignore[no-any-return]

    def column(self, name: str, expected: pa.DataType) -> Column:
        """Return a column in Arrow, in its own type, whatever is `expected`."""
        return self.source[name].to_arrow()

    def types(self) -> dict[str, pa.DataType]:
        """Return the Arrow type of each column, by name."""
        return ArrowBatch(self.source.head(0).to_arrow()).types()

    def holds_lists(self, name: str) -> bool:
        """Tell whether a column's Arrow type is a list type."""
        return is_list(self.source[name].head(0).to_arrow().type)

    def add(self, columns: Columns) -> Any:
        """Return a new frame with these columns, which replace any of the same names."""
        return self.source.with_columns(self.replace(columns).get_columns())

    def expand(self, columns: Columns, sources: NDArray[np.int64]) -> Any:
        """Return a frame of the rows `sources`, with `columns` added."""
        return PolarsBatch(self.source[sources]).add(columns)

    def replace(self, columns: Columns) -> Any:
        """Return a frame of `columns` alone."""
        return sys.modules["polars"].DataFrame(pa.table(columns))

    def without(self, names: Collection[str]) -> Any:
        """Return a new frame without those of these columns that it has."""
        return self.source.drop([name for name in self.names if name in names])

    def table(self) -> pa.Table:
        """Return the frame as an Arrow table."""
        return self.source.to_arrow()
