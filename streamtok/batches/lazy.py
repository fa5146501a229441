"""Exchanges Arrow columns with `Dataset.map`, which otherwise wants a Python object a token.

Nothing that this file relies on is documented by `datasets`, so all of it is tried on a tiny batch
before its first use. If that fails, its rows and batches are treated as ordinary dicts.

- A `LazyRow` or `LazyBatch` holds its columns in `pa_table`, and turns one into Python values only
  when asked. Its name then leaves `keys_to_format`.
- When a function returns such an object, `map` takes the columns straight from its `data`, where
  the user's code goes through `__getitem__`. So `data` can hold Arrow while the user gets lists.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from datasets.formatting.formatting import LazyDict, LazyRow

from .kinds import ArrowBatch, Batch, Column, Columns, MappingBatch

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def as_lazy_batch(source: Any) -> Batch:
    usable = isinstance(source, LazyDict) and not isinstance(source, _Answer) and _shortcut_works()
    return _LazyBatch(source) if usable else MappingBatch(source)


class _LazyBatch(MappingBatch):
    def __init__(self, source: Any) -> None:
        self.source = source
        self.is_row = isinstance(source, LazyRow)

    @property
    def names(self) -> Collection[str]:
        return self.source.data  # type: ignore[no-any-return]

    def column(self, name: str, expected: pa.DataType) -> Column:
        # A column that the user's code has read or assigned may no longer match the table.
        if name in self.source.keys_to_format:
            return self.source.pa_table.column(name)
        return super().column(name, expected)

    def _is_one_value(self, value: Any, expected: pa.DataType) -> bool:
        return self.is_row

    def types(self) -> dict[str, pa.DataType]:
        return ArrowBatch(self.source.pa_table).types()

    def add(self, columns: Columns) -> Any:
        # `remove_columns` strikes names from a lazy answer too, which would lose a new column
        # that has an old one's name.
        if not self.source.data.keys().isdisjoint(columns):
            return super().add(columns)
        if self.is_row:
            return _Answer(columns)
        return _Answer({name: _ArrowRows(column) for name, column in columns.items()})

    def expand(self, columns: Columns, sources: NDArray[np.int32]) -> Any:
        self._require_batch()
        answer = self.add(columns)
        if isinstance(answer, _Answer):
            answer.carry({name: self._repeated(name, sources) for name in self.names})
        return answer

    def replace(self, columns: Columns) -> Any:
        self._require_batch()
        return pa.table(columns)  # `map` takes a table as the whole new batch

    def _repeated(self, name: str, sources: NDArray[np.int32]) -> list[Any]:
        if name in self.source.keys_to_format:
            return _ArrowRows(self.source.pa_table.column(name), sources)
        values = self.source[name]
        return [values[row] for row in sources]


class _ArrowRows(list[Any]):
    """An Arrow column in the shape of a list, the only shape that a batched map accepts.

    `datasets` looks at its first rows and passes it to `pa.array`, which asks for the column back.
    With `sources`, it stands for those rows of the column, and copies them only if they are used.
    """

    def __init__(self, column: Column, sources: NDArray[np.int32] | None = None) -> None:
        self._column = column
        self._sources = sources

    def __arrow_array__(self, type: pa.DataType | None = None) -> Column:
        if self._sources is not None:
            self._column, self._sources = self._column.take(self._sources), None
        return self._column

    def __len__(self) -> int:
        return len(self._column if self._sources is None else self._sources)

    def __iter__(self) -> Iterator[Any]:
        return (value.as_py() for value in self.__arrow_array__())


class _Answer(LazyDict):  # type: ignore[misc]
    """New columns. They become Python values if the user's code reads them, and not otherwise."""

    # Input columns that are repeated for `map` to keep or remove. The user's code sees none.
    _carried: frozenset[str] = frozenset()

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self.keys_to_format: set[str] = set()
        self._unread = set(data)

    def carry(self, columns: dict[str, Any]) -> None:
        self.data = columns | self.data
        self._carried = frozenset(columns)

    def __getitem__(self, key: str) -> Any:
        if key in self._carried:
            raise KeyError(key)
        value = self.data[key]
        if key in self._unread:
            is_batch = isinstance(value, _ArrowRows)
            value = self[key] = (
                value.__arrow_array__().to_pylist() if is_batch else value[0].as_py()
            )
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        self.data[key] = value
        self._unread.discard(key)
        self._carried -= {key}

    def __iter__(self) -> Iterator[str]:
        return iter([key for key in self.data if key not in self._carried])

    def __len__(self) -> int:
        return len(self.data) - len(self._carried)

    def __contains__(self, key: object) -> bool:
        return key in self.data and key not in self._carried

    def __or__(self, other: Any) -> dict[str, Any]:
        return {**self, **other}

    def __ror__(self, other: Any) -> dict[str, Any]:
        return {**other, **self}

    def __ior__(self, other: Any) -> _Answer:
        self.update(other)
        return self

    def __copy__(self) -> _Answer:
        twin: _Answer = super().__copy__()
        twin._unread = set(self._unread)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __repr__(self) -> str:
        return repr(dict(self))

    def _format_all(self) -> None:
        """Make `data` what the user's code sees, since `batch | answer` reads it directly."""
        self.data, self._carried = dict(self), frozenset()


@cache
def _shortcut_works() -> bool:
    """Check that the installed `datasets` writes what `_LazyBatch` answers, type and all."""
    from datasets.arrow_writer import ArrowWriter
    from datasets.formatting.formatting import PythonFormatter

    table = pa.table({"old": ["a"]})
    new = pa.array([[1]], pa.list_(pa.int16()))
    formatter = PythonFormatter(lazy=True)
    sink = pa.BufferOutputStream()
    try:
        row, batch = (
            _LazyBatch(formatter.format_row(table)),
            _LazyBatch(formatter.format_batch(table)),
        )
        with ArrowWriter(stream=sink) as writer:
            writer.write_batch(batch.add({"new": new}).data)
            writer.write(row.add({"new": new}).data)
            writer.finalize(close_stream=False)
            written = pa.ipc.open_stream(sink.getvalue()).read_all()["new"]
        old = batch.column("old", pa.string())
        return bool(old.equals(table["old"]) and written.equals(pa.chunked_array([new, new])))
    except Exception:  # whatever changed, ordinary dicts still work
        return False
