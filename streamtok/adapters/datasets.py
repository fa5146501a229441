"""Exchanges Arrow columns with `Dataset.map`, which otherwise wants a Python object a token.

Nothing that this file relies on is documented by `datasets`, so all of it is tried on a tiny batch
before its first use. If that fails, its rows and batches are treated as ordinary dicts.

- A `LazyRow` or `LazyBatch` holds its columns in `pa_table`, and turns one into Python values only
  when asked. Its name then leaves `keys_to_format`.
- When a function returns such an object, `map` takes the columns straight from its `data`, where
  the user's code goes through `__getitem__`. So `data` can hold Arrow while the user gets lists.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from datasets.formatting.formatting import LazyBatch, LazyDict, LazyRow

from .arrays import Column, Columns
from .arrow import ArrowBatch
from .batch import HostBatch
from .caller import ROW_NUMBER, is_called_by_map
from .mapping import MappingBatch, TypedList, starts_with_list
from .python_rows import python_rows
from .read_ahead import ReadAhead, RowwiseWork

if TYPE_CHECKING:
    from types import FrameType

    import numpy as np
    from numpy.typing import NDArray

# A user's function may make a new encoder for every row, and a reader keeps its encoder alive.
_MOST_READERS = 8


def wrapper_for(kind: type) -> type[HostBatch]:
    """Return the adapter class for one of `datasets`' mapping classes, such as `LazyBatch`.

    It is `MappingBatch` for a class that is not lazy, or if `_shortcut_works` fails.
    """
    if kind not in (LazyRow, LazyBatch) or not _shortcut_works():
        return MappingBatch
    return _LazyRow if kind is LazyRow else _LazyBatch


def read_ahead(row: Any, work: RowwiseWork, caller: FrameType) -> Any:
    """Return `work`'s new columns for a `LazyRow`, computed in a batch with its neighbours.

    Return None if the row must be computed alone.

    `caller` is the frame that called the map function.
    """
    try:
        reader: ReadAhead = row.formatter._streamtok_readers[work]
    except (AttributeError, KeyError):
        # The formatter lasts for one `map` call in one thread, and so do its readers.
        readers = vars(row.formatter).setdefault("_streamtok_readers", {})
        if len(readers) == _MOST_READERS:
            readers.clear()
        present = [name for name in row.pa_table.column_names if name in work.reads]
        reader = readers[work] = ReadAhead(work.compute, present)
    if caller.f_code is reader.row_caller:
        return reader.by_number(caller.f_locals[ROW_NUMBER])
    # The user's code may have read, changed, added or deleted a column.
    unread = row.keys_to_format
    if not unread.issuperset(reader.names) or not work.reads.isdisjoint(row.data.keys() - unread):
        return None
    columns = reader.by_value(row.pa_table)
    return columns and _LazyRow(row).add(columns)


class _LazyBatch(MappingBatch):
    """A `LazyBatch`, whose unread columns are taken from its Arrow table."""

    replaces_whole = True

    @property
    def names(self) -> Collection[str]:
        """The names of the columns, with any that the user's code has added."""
        return self.source.data  # type: ignore[no-any-return]

    def column(self, name: str, expected: pa.DataType) -> Column:
        """Return a column from the Arrow table if it is unread, or else from its Python values."""
        # A column that the user's code has read or assigned may no longer match the table.
        if name in self.source.keys_to_format:
            return self.source.pa_table.column(name)
        return super().column(name, expected)

    def _is_one_value(self, value: Any, expected: pa.DataType) -> bool:
        """Return `is_row` whatever the value, since the source's class decides that."""
        return self.is_row

    def cells(self, name: str) -> Column | Sequence[Any]:
        """Return an unread column in Arrow, or any other as a Python value for each row."""
        if name in self.source.keys_to_format:
            return self.source.pa_table.column(name)
        return super().cells(name)

    def settle_shape(self, name: str, is_one_value: Callable[[Any], bool]) -> None:
        """Do nothing, since the source's class tells a row from a batch."""

    def types(self) -> dict[str, pa.DataType]:
        """Return the types of the Arrow table's columns, without the user's changes."""
        return ArrowBatch(self.source.pa_table).types()

    def holds_lists(self, name: str) -> bool:
        """Tell whether rows are lists: by an unread column's type, or else by the first value."""
        if name in self.source.keys_to_format:
            return ArrowBatch(self.source.pa_table).holds_lists(name)
        return starts_with_list([self.source[name]] if self.is_row else self.source[name])

    def add(self, columns: Columns) -> Any:
        """Return the new columns as a mapping that keeps them in Arrow where `map` allows it."""
        if is_called_by_map():
            return self._writable(columns)
        # `remove_columns` strikes names from a lazy answer too, which would lose a new column
        # that has an old one's name.
        if not self.source.data.keys().isdisjoint(columns):
            return super().add(columns)
        return _Answer(self._writable(columns))

    def _writable(self, columns: Columns) -> dict[str, Any]:
        """Return the columns wrapped as lists, from which `map` writes their Arrow data."""
        return {name: _ArrowRows(column) for name, column in columns.items()}

    def expand(self, columns: Columns, sources: NDArray[np.int64]) -> Any:
        """Return the new `columns`, whose row i comes from the input's row `sources[i]`.

        Where the answer is an `_Answer`, it also carries those rows of the input's columns for
        `map`. Raises `InputError` for a single row.
        """
        self.require_batch()
        answer = self.add(columns)
        if isinstance(answer, _Answer):
            answer.carry({name: self._carried(name, sources) for name in self.names})
        return answer

    def replace(self, columns: Columns) -> Any:
        """Return an Arrow table of `columns` alone. Raises `InputError` for a single row."""
        self.require_batch()
        return pa.table(columns)  # `map` takes a table as the whole new batch

    def _carried(self, name: str, sources: NDArray[np.int64]) -> list[Any]:
        """Return the rows `sources` of an input column, in a form that `map` can write."""
        if name in self.source.keys_to_format:
            return _RepeatedRows(self.source.pa_table.column(name), sources)
        return self.repeated([name], sources)[name]


class _LazyRow(_LazyBatch):
    """A `LazyRow`, whose unread columns are taken from its Arrow table."""

    is_row = True

    def _writable(self, columns: Columns) -> dict[str, Any]:
        """Return the columns as they are, since `map` can write an Arrow array of one row."""
        return columns


class _ArrowRows(list[Any]):
    """An Arrow column in the shape of a list, the only shape that a batched map accepts.

    `datasets` looks at some rows and passes it to `pa.array`, which asks for the column back.
    """

    def __init__(self, column: Column) -> None:
        self._column = column

    def __arrow_array__(self, type: pa.DataType | None = None) -> Column:
        """Return the wrapped column, whichever `type` is asked for."""
        return self._column

    def __len__(self) -> int:
        return len(self._column)

    def __iter__(self) -> Iterator[Any]:
        """Yield each row as an Arrow scalar."""
        # Scalars, since `datasets` would search lists to their last token for mixed types.
        yield from self._column


class _RepeatedRows(_ArrowRows):
    """The rows `sources` of an input column. They are copied only if `map` keeps the column."""

    def __init__(self, column: Column, sources: NDArray[np.int64]) -> None:
        self._input, self._sources = column, sources

    @cached_property
    def _column(self) -> Column:  # type: ignore[override]
        """The rows `sources` of the input, copied on first use."""
        return self._input.take(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __iter__(self) -> Iterator[Any]:
        """Iterate over the rows as Python values."""
        return (value.as_py() for value in self._column)


class _Answer(LazyDict):  # type: ignore[misc]
    """A map function's new columns, which become Python values only if the user reads them."""

    # Input columns that are repeated for `map` to keep or remove. The user's code sees none.
    _carried: frozenset[str] = frozenset()

    def __init__(self, data: dict[str, Any]) -> None:
        """Hold `data`, with all its columns marked as not yet converted to Python."""
        self.data = data
        self.keys_to_format: set[str] = set()
        self._unread = set(data)

    def carry(self, columns: dict[str, Any]) -> None:
        """Add input columns that `map` finds in `data`, but that the user's code does not see."""
        self.data = columns | self.data
        self._carried = frozenset(columns)

    def __getitem__(self, key: str) -> Any:
        """Return a column as Python values, converted once. A carried one is a `KeyError`."""
        if key in self._carried:
            raise KeyError(key)
        value = self.data[key]
        if key in self._unread:
            is_batch = isinstance(value, _ArrowRows)
            value = self[key] = (
                TypedList(value.__arrow_array__()) if is_batch else python_rows(value)[0]
            )
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        """Store a value, which is then visible and is returned without conversion."""
        self.data[key] = value
        self._unread.discard(key)
        self._carried -= {key}

    def __iter__(self) -> Iterator[str]:
        """Iterate over the names of the columns, without the carried ones."""
        return iter([key for key in self.data if key not in self._carried])

    def __len__(self) -> int:
        """Return the number of columns, without the carried ones."""
        return len(self.data) - len(self._carried)

    def __contains__(self, key: object) -> bool:
        """Whether there is a column of this name, other than a carried one."""
        return key in self.data and key not in self._carried

    def __or__(self, other: Any) -> dict[str, Any]:
        """Return a plain dict of the visible columns, overridden by `other`'s."""
        return {**self, **other}

    def __ror__(self, other: Any) -> dict[str, Any]:
        """Return a plain dict of `other`'s items, overridden by the visible columns."""
        return {**other, **self}

    def __ior__(self, other: Any) -> _Answer:
        """Store `other`'s items in this answer, and return it."""
        self.update(other)
        return self

    def __copy__(self) -> _Answer:
        """Return a shallow copy with its own record of which columns are unread."""
        copy: _Answer = super().__copy__()
        copy._unread = set(self._unread)
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a plain dict of the visible columns, in Python values."""
        return dict, (dict(self),)

    def __repr__(self) -> str:
        return repr(dict(self))

    def _format_all(self) -> None:
        """Make `data` what the user's code sees, since `batch | answer` reads it directly."""
        self.data, self._carried = dict(self), frozenset()


def _shortcut_works() -> bool:
    """Tell whether the installed `datasets` writes what `_LazyBatch` answers, type and all."""
    from datasets.arrow_writer import ArrowWriter
    from datasets.formatting.formatting import PythonFormatter

    table = pa.table({"old": ["a"]})
    new = pa.array([[1]], pa.list_(pa.int16()))
    formatter = PythonFormatter(lazy=True)
    sink = pa.BufferOutputStream()
    try:
        row, batch = (
            _LazyRow(formatter.format_row(table)),
            _LazyBatch(formatter.format_batch(table)),
        )
        with ArrowWriter(stream=sink) as writer:
            writer.write_batch(_Answer(batch._writable({"new": new})).data)
            writer.write(_Answer(row._writable({"new": new})).data)
            writer.finalize(close_stream=False)
            written = pa.ipc.open_stream(sink.getvalue()).read_all()["new"]
        old = batch.column("old", pa.string())
        return bool(old.equals(table["old"]) and written.equals(pa.chunked_array([new, new])))
    except Exception:  # whatever changed, ordinary dicts still work
        return False
