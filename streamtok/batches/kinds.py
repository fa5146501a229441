"""The kinds of batch that a map function takes. Each is read as Arrow and answered in kind."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from ..errors import InputError, RowError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Column: TypeAlias = "pa.Array | pa.ChunkedArray"
Columns: TypeAlias = "dict[str, Column]"

_UNCONVERTIBLE = (pa.ArrowException, TypeError, ValueError, OverflowError)


class Batch(ABC):
    """One batch, or one row, as a map function sees it."""

    def __init__(self, source: Any) -> None:
        self.source = source

    @property
    @abstractmethod
    def names(self) -> Collection[str]:
        """The names of the columns."""

    @abstractmethod
    def column(self, name: str, expected: pa.DataType) -> Column:
        """Return a column. Python values are read as `expected`; a typed column keeps its type."""

    @abstractmethod
    def types(self) -> dict[str, pa.DataType]:
        """Return the types of the columns, as far as they can be told, for error messages."""

    def read_ahead(self, compute: Callable[[Column], Columns], name: str) -> Columns | None:
        """Return `compute` of a text column, if this kind of batch has a quicker way to it.

        No row's result may depend on the other rows.
        """
        return None

    @abstractmethod
    def add(self, columns: Columns) -> Any:
        """Answer with columns that have one value for each row."""

    @abstractmethod
    def expand(self, columns: Columns, sources: NDArray[np.int32]) -> Any:
        """Answer with columns whose row i belongs to this batch's row `sources[i]`."""

    @abstractmethod
    def replace(self, columns: Columns) -> Any:
        """Answer with new rows that stand in for the whole batch."""


def as_batch(source: Any) -> Batch:
    """Wrap a row, a dict of lists, an Arrow table or record batch, or a pandas or Polars frame."""
    return _wrapper(source.__class__)(source)


@cache
def _wrapper(kind: type) -> Callable[[Any], Batch]:
    if issubclass(kind, Batch):
        return lambda batch: batch
    if issubclass(kind, Mapping):
        if kind.__module__.startswith("datasets."):
            from .lazy import wrapper_for

            return wrapper_for(kind)
        return MappingBatch
    if issubclass(kind, pa.Table | pa.RecordBatch):
        return ArrowBatch
    for library, wrapper in (("pandas", PandasBatch), ("polars", PolarsBatch)):
        # A library that is not imported has made no frame.
        if library in sys.modules and issubclass(kind, sys.modules[library].DataFrame):
            return wrapper
    raise InputError(
        "expected a row or a batch with named columns (a dict, an Arrow table or record batch, "
        f"or a pandas or Polars DataFrame), not {kind.__name__}. In `map`, omit `input_columns`"
    )


class MappingBatch(Batch):
    """A row or a dict of lists. The answer holds the new columns alone, as Python values."""

    is_row = False  # known once a column has been read

    @property
    def names(self) -> Collection[str]:
        return self.source.keys()  # type: ignore[no-any-return]

    def column(self, name: str, expected: pa.DataType) -> Column:
        value = _plain(self.source[name])
        self.is_row = self._is_one_value(value, expected)
        values = [value] if self.is_row else [_plain(item) for item in value]
        return _from_python(name, values, expected)

    def _is_one_value(self, value: Any, expected: pa.DataType) -> bool:
        if not isinstance(value, list | tuple):
            return True
        if not pa.types.is_nested(expected):
            return False
        return not value or isinstance(_plain(value[0]), int)

    def types(self) -> dict[str, pa.DataType]:
        return {name: _type_of(_plain(self.source[name])) for name in self.names}

    def add(self, columns: Columns) -> Any:
        if self.is_row:
            return {name: column[0].as_py() for name, column in columns.items()}
        return {name: column.to_pylist() for name, column in columns.items()}

    def expand(self, columns: Columns, sources: NDArray[np.int32]) -> Any:
        return self.replace(columns)

    def replace(self, columns: Columns) -> Any:
        self._require_batch()
        return self.add(columns)

    def _require_batch(self) -> None:
        if self.is_row:
            raise InputError(
                "this function changes the number of rows, so it needs batches: pass batched=True"
            )


class ArrowBatch(Batch):
    """A table or a record batch."""

    @property
    def names(self) -> Collection[str]:
        return self.source.schema.names  # type: ignore[no-any-return]

    def column(self, name: str, expected: pa.DataType) -> Column:
        return self.source.column(name)

    def types(self) -> dict[str, pa.DataType]:
        return {field.name: field.type for field in self.source.schema}

    def add(self, columns: Columns) -> Any:
        table = self.source
        for name, column in columns.items():
            place = table.schema.get_field_index(name)
            if place < 0:
                table = table.append_column(name, self._fit(column))
            else:
                table = table.set_column(place, name, self._fit(column))
        return table

    def expand(self, columns: Columns, sources: NDArray[np.int32]) -> Any:
        return ArrowBatch(self.source.take(sources)).add(columns)

    def replace(self, columns: Columns) -> Any:
        fitted = {name: self._fit(column) for name, column in columns.items()}
        return type(self.source).from_pydict(fitted)

    def _fit(self, column: Column) -> Column:
        if isinstance(self.source, pa.Table) or isinstance(column, pa.Array):
            return column
        try:
            return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)
        except pa.ArrowInvalid:
            raise InputError(
                "the answer is too large for one record batch: pass a table or fewer rows"
            ) from None


class PandasBatch(Batch):
    """A pandas frame. The new columns stay in Arrow memory, with an `ArrowDtype`."""

    @property
    def names(self) -> Collection[str]:
        return list(self.source.columns)

    def column(self, name: str, expected: pa.DataType) -> Column:
        series = self.source[name]
        # pandas gives a column with nothing but missing values a floating-point type.
        if series.dtype == object or series.isna().all():
            return _from_python(name, series.tolist(), expected)
        return pa.array(series)

    def types(self) -> dict[str, pa.DataType]:
        return {name: _type_of(self.source[name].dropna()[:1].tolist()) for name in self.names}

    def add(self, columns: Columns) -> Any:
        return self.source.assign(**self._arrays(columns))

    def expand(self, columns: Columns, sources: NDArray[np.int32]) -> Any:
        return PandasBatch(self.source.take(sources).reset_index(drop=True)).add(columns)

    def replace(self, columns: Columns) -> Any:
        return sys.modules["pandas"].DataFrame(self._arrays(columns))

    def _arrays(self, columns: Columns) -> dict[str, Any]:
        wrap = sys.modules["pandas"].arrays.ArrowExtensionArray
        return {name: wrap(column) for name, column in columns.items()}


class PolarsBatch(Batch):
    """A Polars frame."""

    @property
    def names(self) -> Collection[str]:
        return self.source.columns  # type: ignore[no-any-return]

    def column(self, name: str, expected: pa.DataType) -> Column:
        return self.source[name].to_arrow()

    def types(self) -> dict[str, pa.DataType]:
        return ArrowBatch(self.source.head(0).to_arrow()).types()

    def add(self, columns: Columns) -> Any:
        return self.source.with_columns(self.replace(columns).get_columns())

    def expand(self, columns: Columns, sources: NDArray[np.int32]) -> Any:
        return PolarsBatch(self.source[sources]).add(columns)

    def replace(self, columns: Columns) -> Any:
        return sys.modules["polars"].DataFrame(pa.table(columns))


def _plain(value: Any) -> Any:
    """Turn an array or a tensor into lists."""
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return value.to_pylist()
    return value.tolist() if hasattr(value, "tolist") else value


def _type_of(value: Any) -> pa.DataType:
    try:
        return pa.infer_type(value if isinstance(value, list) else [value], from_pandas=True)
    except _UNCONVERTIBLE:
        return pa.null()


def _from_python(name: str, values: list[Any], expected: pa.DataType) -> Column:
    try:
        return pa.array(values, expected, from_pandas=True)
    except _UNCONVERTIBLE:
        for row, value in enumerate(values):
            _check_value(name, row, value, expected)
        raise


def _check_value(name: str, row: int, value: Any, expected: pa.DataType) -> None:
    try:
        pa.array([value], expected, from_pandas=True)
    except UnicodeError:
        raise RowError(
            row, f"column {name!r} holds a lone surrogate, which is not text: remove or replace it"
        ) from None
    except _UNCONVERTIBLE:
        wanted = "a list of ids" if pa.types.is_nested(expected) else "text"
        raise RowError(
            row, f"column {name!r} must hold {wanted} or null, not this {type(value).__name__}"
        ) from None
