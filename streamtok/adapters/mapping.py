"""Reads and answers a row, or a dict of lists, that holds Python values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..errors import InputError, RowError
from .arrays import SPAN
from .batch import HostBatch
from .caller import is_called_by_map, map_call
from .python_rows import OffsetRows, python_rows
from .text_arrays import is_words

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .arrays import Column, Columns

_UNCONVERTIBLE = (pa.ArrowException, TypeError, ValueError, OverflowError)
_PLAIN_TYPES = frozenset({str, bytes, list, type(None)})


class TypedList(list[Any]):
    """A column as Python values, which tells Arrow its type. Empty or null rows alone cannot."""

    def __init__(self, column: Column) -> None:
        """Fill the list with the column's rows as Python values, and remember its type."""
        super().__init__(python_rows(column))
        self._type = column.type

    def __arrow_array__(self, type: pa.DataType | None = None) -> Column:
        """Return the values in Arrow as `type`, or else as the column's type if they still fit."""
        values = list(self)
        try:
            return pa.array(values, type or self._type)
        except _UNCONVERTIBLE:  # the user's code has put in other values
            return pa.array(values, type)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a plain list."""
        return list, (list(self),)


class MappingBatch(HostBatch):
    """A row or a dict of lists. The answer holds the new columns alone, as Python values."""

    @property
    def names(self) -> Collection[str]:
        """The keys of the dict."""
        names: Collection[str] = self.source.keys()
        return names

    def column(self, name: str, expected: pa.DataType) -> Column:
        """Return a column converted to the `expected` type, and set `is_row` by its shape."""
        value = _plain(self.source[name])
        self.is_row = self._is_one_value(value, expected)
        values = [value] if self.is_row else value
        if not _PLAIN_TYPES.issuperset(map(type, values)):
            values = [_plain(item) for item in values]
        return from_python(name, values, expected)

    def _is_one_value(self, value: Any, expected: pa.DataType) -> bool:
        """Tell whether a dict's value is one row's value of the `expected` type, and no batch."""
        if not isinstance(value, list | tuple):
            return True
        if not pa.types.is_nested(expected):
            return False
        return not value or isinstance(_first(value), str | bytes if is_words(expected) else int)

    def cells(self, name: str) -> Column | Sequence[Any]:
        """Return a column's values as they are, or a single row's value in a list."""
        return [self.source[name]] if self.is_row else self.source[name]

    def settle_shape(self, name: str, is_one_value: Callable[[Any], bool]) -> None:
        """Set `is_row` to what `is_one_value` says of the value under `name`."""
        self.is_row = is_one_value(self.source[name])

    def holds_lists(self, name: str) -> bool:
        """Tell whether the first item under `name` that is not null is a list."""
        return starts_with_list(self.source[name])

    def types(self) -> dict[str, pa.DataType]:
        """Return the type that Arrow infers for each column, or null where it finds none."""
        return {name: type_of(_plain(self.source[name])) for name in self.names}

    def add(self, columns: Columns) -> Any:
        """Return a dict of the new columns alone: a list for each, or one value for a row."""
        if not self.is_row:
            return {name: _rows_of(column) for name, column in columns.items()}
        if is_called_by_map():
            return dict(columns)  # it takes an array of one row, which keeps an empty row's type
        return {name: python_rows(column)[0] for name, column in columns.items()}

    def expand(self, columns: Columns, sources: NDArray[np.int64]) -> Any:
        """Return a dict of `columns` alone, as `replace` does. `sources` is not used."""
        return self.replace(columns)

    def expand_whole(self, columns: Columns, sources: NDArray[np.int64]) -> Any:
        """Return a dict of `columns`, and the rows `sources` of the others not `hidden`."""
        answer = MappingBatch.replace(self, columns)
        others = [name for name in self.names if name not in columns and name not in self.hidden]
        return self.repeated(others, sources) | dict(answer)

    def repeated(self, names: Iterable[str], sources: NDArray[np.int64]) -> dict[str, list[Any]]:
        """Return the rows `sources` of these columns."""
        rows = sources.tolist()
        return {name: [*map([*self.source[name]].__getitem__, rows)] for name in names}

    def replace(self, columns: Columns) -> Any:
        """Return a dict of `columns` alone. Raises `InputError` for a single row."""
        self.require_batch()
        return self.add(columns)

    def require_batch(self) -> None:
        """Raise `InputError` for a single row, which can only be answered with one row."""
        if self.is_row:
            raise InputError(
                "this function changes the number of rows, so it needs batches: pass batched=True"
            )


def _rows_of(column: Column) -> Sequence[Any]:
    """Return a column as Python rows. Offsets for a streaming dataset are converted when read."""
    are_offsets = isinstance(column, pa.ListArray) and column.type.value_type == SPAN
    if are_offsets and (call := map_call()) and call.is_streaming and call.is_known_and_direct:
        return OffsetRows(column)
    return TypedList(column)


def is_scalar(value: Any) -> bool:
    """Tell whether a value of a dict is one row's, and no list or array of rows."""
    is_sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return not is_sized or isinstance(value, str | bytes | Mapping)


def _plain(value: Any) -> Any:
    """Return an array or a tensor as Python lists or a scalar, and any other value as it is."""
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return value.to_pylist()
    return value.tolist() if hasattr(value, "tolist") else value


def _first(values: Iterable[Any]) -> Any:
    """Return the first value that is neither null nor a float (such as pandas' NaN), or None."""
    for value in values:
        value = value.as_py() if isinstance(value, pa.Scalar) else _plain(value)
        if value is not None and not isinstance(value, float):
            return value
    return None


def starts_with_list(values: Any) -> bool:
    """Tell whether these are the values of a column, and the first that is not null is a list."""
    is_column = not isinstance(values, str | bytes) and isinstance(values, Iterable)
    return is_column and getattr(values, "ndim", 1) > 0 and isinstance(_first(values), list | tuple)


def type_of(value: Any) -> pa.DataType:
    """Return the Arrow type of a value or of a list's items, or null if they have none."""
    try:
        return pa.infer_type(value if isinstance(value, list) else [value], from_pandas=True)
    except _UNCONVERTIBLE:
        return pa.null()


def from_python(name: str, values: list[Any], expected: pa.DataType) -> Column:
    """Return the values of the column `name` in Arrow. Raise `RowError` for one of another type."""
    if is_words(expected):
        for row, value in enumerate(values):
            if isinstance(value, str | bytes):  # Arrow would take it for a list of characters
                raise RowError(row, f"column {name!r} must hold lists of words: split this text")
    try:
        return pa.array(values, expected, from_pandas=True)
    except _UNCONVERTIBLE:
        for row, value in enumerate(values):
            _check_value(name, row, value, expected)
        raise


def _check_value(name: str, row: int, value: Any, expected: pa.DataType) -> None:
    """Raise `RowError` if a value cannot be converted to the `expected` type."""
    try:
        pa.array([value], expected, from_pandas=True)
    except UnicodeError:
        raise RowError(
            row, f"column {name!r} holds a lone surrogate, which is not text: remove or replace it"
        ) from None
    except _UNCONVERTIBLE:
        wanted = "a list of ids" if pa.types.is_nested(expected) else "text"
        if is_words(expected):
            wanted = "a list of strings"
        raise RowError(
            row, f"column {name!r} must hold {wanted} or null, not this {type(value).__name__}"
        ) from None
