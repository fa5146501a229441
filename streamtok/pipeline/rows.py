"""The one form in which rows pass from step to step, in a map function and in a job."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..adapters.batch import BatchView, HostBatch
from ..adapters.lookup import any_column
from ..adapters.mapping import is_scalar
from ..adapters.taking import copy_rows
from ..adapters.text_arrays import is_list

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..adapters.arrays import Column, Columns

# The origin of a row that cannot be traced to an input row.
NO_ORIGIN = -1
# The columns in which a job can give each row its input's path, and its number there.
SOURCE_FILE, SOURCE_ROW = SOURCE_COLUMNS = "source_file", "source_row"


class PackedPieces(NamedTuple):
    """The origin and length of each document piece in packed rows, as a list for each row."""

    origins: Column
    lengths: Column
    continues: Column  # 1 if it takes up its document where the piece before it left off


class RowTrace(NamedTuple):
    """Bookkeeping that travels beside the rows, such as each one's input row and dedup hash."""

    origins: NDArray[np.int64] | None = None  # the number of the input row that it came from
    text_bytes: NDArray[np.int64] | None = None  # the size of its text, once that is encoded
    sort_keys: NDArray[np.int64] | None = None  # its place in a mix
    key_hashes: NDArray[np.uint64] | None = None  # the hash by which dedup finds its copies
    is_copy: NDArray[np.bool_] | None = None  # whether dedup has found its key in an earlier row
    pieces: PackedPieces | None = None  # in place of the origins, once it is packed

    def take(self, rows: NDArray[Any]) -> RowTrace:
        """Return the origins and other bookkeeping of the rows at the indices `rows`."""
        numbers = (None if values is None else values[rows] for values in self[:-1])
        pieces = self.pieces and PackedPieces(*(taken(column, rows) for column in self.pieces))
        return RowTrace(*numbers, pieces)  # type: ignore[call-arg]


class AsRead(NamedTuple):
    """The columns that steps read as a text file wrote them, and not as they are to be stored."""

    stored: Columns  # what to store in place of each
    untyped: frozenset[str] = frozenset()  # their text may stand for any value, as in JSON and CSV
    empty_is_null: frozenset[str] = frozenset()  # as in CSV

    def without(self, names: Collection[str]) -> AsRead:
        """Return a copy without these columns, which a step has made anew or dropped."""
        stored = {name: column for name, column in self.stored.items() if name not in names}
        return AsRead(stored, self.untyped.difference(names), self.empty_is_null.difference(names))


class Rows(BatchView):
    """Named columns, and where each row came from. Methods return new rows, and change none.

    In a map function they stand on the host library's `batch`, whose columns are converted to Arrow
    only when a step reads them. The origins are then the rows of that batch, or None for all.
    """

    def __init__(
        self,
        columns: Columns,
        trace: RowTrace = RowTrace(),  # noqa: B008
        as_read: AsRead | None = None,
        batch: HostBatch | None = None,
    ) -> None:
        self.columns, self.trace, self.as_read, self.batch = columns, trace, as_read, batch

    @classmethod
    def of(cls, table: pa.Table, trace: RowTrace = RowTrace()) -> Rows:  # noqa: B008
        """Return the rows of a table."""
        return cls(dict(zip(table.schema.names, table.columns, strict=True)), trace)

    def __len__(self) -> int:
        """Return the number of rows, by their origins, their columns or else the host's batch."""
        if self.trace.origins is not None:
            return len(self.trace.origins)
        if self.columns or self.batch is None:
            return len(next(iter(self.columns.values()), ()))
        return len(self.batch.cells(next(iter(self.batch.names))))

    def __getitem__(self, name: str) -> Column:
        """Return a column in Arrow, in the type that it has or that its values suggest."""
        if name not in self.names:
            raise KeyError(name)
        self.settle_shape(name, is_scalar)
        return any_column(self, name)

    @property
    def origins(self) -> NDArray[np.int64]:
        """The number of the input row that each row came from.

        It is `NO_ORIGIN` for a packed row, and for one that cannot be traced.
        """
        if self.trace.origins is not None:
            return self.trace.origins
        return np.full(len(self), NO_ORIGIN) if self.trace.pieces else np.arange(len(self))

    def table(self, names: Collection[str] | None = None) -> pa.Table:
        """Return these columns, or all, as a table."""
        names = list(self.names if names is None else names)
        return pa.Table.from_arrays([self[name] for name in names], names)

    def with_columns(self, columns: Columns) -> Rows:
        """Return the rows with these columns added, in place of any of the same names."""
        as_read = self.as_read and self.as_read.without(columns)
        return Rows(self.columns | columns, self.trace, as_read, self.batch)

    def without(self, names: Collection[str]) -> Rows:
        """Return the rows without these columns. Those of the host's batch are hidden for good."""
        if not names:
            return self
        if self.batch is not None:
            self.batch.hidden = self.batch.hidden.union(n for n in names if n in self.batch.names)
        columns = {name: column for name, column in self.columns.items() if name not in names}
        return Rows(columns, self.trace, self.as_read and self.as_read.without(names), self.batch)

    def traced(self, **members: Any) -> Rows:
        """Return the rows with these members of their `RowTrace` replaced."""
        return Rows(self.columns, self.trace._replace(**members), self.as_read, self.batch)

    def shifted(self, first: int) -> Rows:
        """Return the rows with `first` added to each origin that is stored and known."""
        origins = self.trace.origins
        if not first or origins is None:
            return self
        return self.traced(origins=np.where(origins == NO_ORIGIN, NO_ORIGIN, origins + first))

    def take(self, rows: NDArray[Any], columns: Columns | None = None) -> Rows:
        """Return the rows at the indices `rows`, which may repeat, with `columns` added.

        Each of `columns` has a value for each row of the result.
        """
        made = columns or {}
        kept = {n: made[n] if n in made else taken(c, rows) for n, c in self.columns.items()}
        trace = self.trace.take(rows)
        if self.trace.origins is None and self.trace.pieces is None:
            trace = trace._replace(origins=rows.astype(np.int64))
        if as_read := self.as_read and self.as_read.without(made):
            as_read = as_read._replace(
                stored={n: taken(c, rows) for n, c in as_read.stored.items()}
            )
        return Rows(kept | made, trace, as_read, self.batch)

    def filter(self, kept: NDArray[np.bool_]) -> Rows:
        """Return the rows for which `kept` is true."""
        # A map function must refuse a single row whether or not that row is dropped.
        return self if self.batch is None and kept.all() else self.take(np.flatnonzero(kept))

    # What a `BatchView` offers.

    @property
    def is_row(self) -> bool:  # type: ignore[override]
        """Whether the host's batch is a single row."""
        return self.batch is not None and self.batch.is_row

    @property
    def names(self) -> Collection[str]:
        """The names of the host's columns that are not hidden or replaced, and then its own."""
        if self.batch is None:
            return self.columns
        if not self.columns and not self.batch.hidden:
            return self.batch.names
        covered = self.batch.hidden.union(self.columns)
        return [*(name for name in self.batch.names if name not in covered), *self.columns]

    def column(self, name: str, expected: pa.DataType) -> Column:
        """Return one of its own columns, or else these rows of the host's, in Arrow."""
        if self.batch is None or name in self.columns:
            return self.columns[name]
        column, rows = self.batch.column(name, expected), self.trace.origins
        return column if rows is None else taken(column, rows)

    def cells(self, name: str) -> Column | Sequence[Any]:
        """Return one of its own columns, or else these rows of the host's as it holds them."""
        if self.batch is None or name in self.columns:
            return self.columns[name]
        cells, rows = self.batch.cells(name), self.trace.origins
        if rows is None:
            return cells
        if isinstance(cells, pa.Array | pa.ChunkedArray):
            return taken(cells, rows)
        return [cells[row] for row in rows.tolist()]

    def settle_shape(self, name: str, is_one_value: Callable[[Any], bool]) -> None:
        """Let the host's batch decide whether it is one row, unless a step has added columns.

        It does so by `is_one_value`, a test of the value in the column `name`.
        """
        if self.batch is not None and not self.columns:
            self.batch.settle_shape(name, is_one_value)

    def types(self) -> dict[str, pa.DataType]:
        """Return the types of its own columns, and of all the host's, even hidden ones."""
        own = {name: column.type for name, column in self.columns.items()}
        return own if self.batch is None else self.batch.types() | own

    def holds_lists(self, name: str) -> bool:
        """Whether the column `name`, its own or else the host's, has a list in each row."""
        if self.batch is None or name in self.columns:
            return is_list(self.columns[name].type)
        return self.batch.holds_lists(name)


def taken(column: Column, rows: NDArray[Any]) -> Column:
    """Return a column's rows at the indices `rows`. A run of neighbours is not copied."""
    if not len(rows):
        return column[:0]
    if rows[-1] - rows[0] + 1 == len(rows) and (len(rows) < 3 or (np.diff(rows) == 1).all()):
        return column[int(rows[0]) : int(rows[-1]) + 1]
    return copy_rows(column, rows)
