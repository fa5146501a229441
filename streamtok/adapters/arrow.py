"""Reads and answers Arrow tables and record batches."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..errors import InputError
from .batch import TableBatch
from .text_arrays import is_list

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .arrays import Column, Columns


class ArrowBatch(TableBatch):
    """Lets a step read an Arrow table or record batch, and answer with the same kind."""

    @property
    def names(self) -> Collection[str]:
        """The names of the columns, in order. A name may occur twice."""
        return self.source.schema.names  # type: ignore[no-any-return]

    def column(self, name: str, expected: pa.DataType) -> Column:
        """Return a column in its own type, whatever is `expected`."""
        return self.source.column(name)

    def types(self) -> dict[str, pa.DataType]:
        """Return the type of each column in the schema, by name."""
        return {field.name: field.type for field in self.source.schema}

    def holds_lists(self, name: str) -> bool:
        """Tell whether a column's type is a list type."""
        return is_list(self.source.schema.field(name).type)

    def add(self, columns: Columns) -> Any:
        """Return the table with these columns, each at the end or in its namesake's place."""
        table = self.source
        for name, column in columns.items():
            place = table.schema.get_field_index(name)
            if place < 0:
                table = table.append_column(name, self._fit(column))
            else:
                table = table.set_column(place, name, self._fit(column))
        return table

    def expand(self, columns: Columns, sources: NDArray[np.int64]) -> Any:
        """Return the table's rows `sources`, with `columns` added."""
        # A column that is replaced may hold long texts, which are not worth repeating.
        replaced = {name: pa.nulls(len(self.source)) for name in self.names if name in columns}
        return ArrowBatch(self.add(replaced).take(sources)).add(columns)

    def replace(self, columns: Columns) -> Any:
        """Return a table or record batch, as the source is, of `columns` alone."""
        fitted = {name: self._fit(column) for name, column in columns.items()}
        return type(self.source).from_pydict(fitted)

    def without(self, names: Collection[str]) -> Any:
        """Return the table or record batch without those of these columns that it has."""
        return self.source.select([at for at, name in enumerate(self.names) if name not in names])

    def table(self) -> pa.Table:
        """Return the table, or the record batch as a table."""
        return pa.table(self.source)

    def _fit(self, column: Column) -> Column:
        """Return a column that the source can hold: for a record batch, a single array.

        Raises `InputError` if the chunks are too large to join.
        """
        if isinstance(self.source, pa.Table) or isinstance(column, pa.Array):
            return column
        try:
            return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)
        except pa.ArrowInvalid:
            raise InputError(
                "the answer is too large for one record batch: pass a table or fewer rows"
            ) from None
