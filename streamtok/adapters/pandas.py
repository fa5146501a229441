"""Reads and answers pandas frames."""

from __future__ import annotations

import sys
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from .batch import TableBatch
from .mapping import from_python, starts_with_list, type_of
from .text_arrays import is_list

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .arrays import Column, Columns


class PandasBatch(TableBatch):
    """A pandas frame. The new columns stay in Arrow memory, with an `ArrowDtype`."""

    @property
    def names(self) -> Collection[str]:
        return list(self.source.columns)

    def column(self, name: str, expected: pa.DataType) -> Column:
        """Return a column in Arrow. Python objects and all-null columns are read as `expected`."""
        series = self.source[name]
        # pandas gives a column with nothing but missing values a floating-point type.
        if series.dtype == object or series.isna().all():
            return from_python(name, series.tolist(), expected)
        return pa.array(series)

    def cells(self, name: str) -> Column | Sequence[Any]:
        """Return a column of objects as a list with None where missing, and others in Arrow."""
        series = self.source[name]
        if series.dtype == object:
            return series.where(series.notna(), None).tolist()
        return pa.array(series)

    def types(self) -> dict[str, pa.DataType]:
        """Return each column's Arrow type, as inferred from its first value that is not null."""
        return {name: type_of(self.source[name].dropna()[:1].tolist()) for name in self.names}

    def holds_lists(self, name: str) -> bool:
        """Tell whether rows are lists: by the dtype, or for objects by the first value."""
        series = self.source[name]
        if series.dtype == object:
            return starts_with_list(series)
        return is_list(getattr(series.dtype, "pyarrow_dtype", None))

    def add(self, columns: Columns) -> Any:
        """Return a new frame with these columns, which replace any of the same names."""
        return self.source.assign(**self._arrays(columns))

    def expand(self, columns: Columns, sources: NDArray[np.int64]) -> Any:
        """Return a frame of the rows `sources`, with a fresh index and `columns` added."""
        # A column that is replaced may hold long texts, which are not worth repeating.
        frame = self.source.assign(**{name: 0 for name in columns if name in self.names})
        return PandasBatch(frame.take(sources).reset_index(drop=True)).add(columns)

    def replace(self, columns: Columns) -> Any:
        """Return a frame of `columns` alone."""
        return sys.modules["pandas"].DataFrame(self._arrays(columns))

    def without(self, names: Collection[str]) -> Any:
        return self.source.drop(columns=[name for name in self.names if name in names])

    def table(self) -> pa.Table:
        """Return the frame as an Arrow table, without its index or pandas' metadata."""
        return pa.Table.from_pandas(self.source, preserve_index=False).replace_schema_metadata()

    def _arrays(self, columns: Columns) -> dict[str, Any]:
        """Return each Arrow column wrapped as a pandas array, without copying."""
        wrap = sys.modules["pandas"].arrays.ArrowExtensionArray
        return {name: wrap(column) for name, column in columns.items()}
