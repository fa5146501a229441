"""What every adapter offers: a batch that is read as Arrow, and answered in kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .arrays import Column, Columns


class BatchView(ABC):
    """The columns of a batch, or of one row, whichever library holds them."""

    is_row = False  # of a plain dict, known once a column has been read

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

    @abstractmethod
    def holds_lists(self, name: str) -> bool:
        """Tell whether the rows of a column are lists."""

    def cells(self, name: str) -> Column | Sequence[Any]:
        """Return a column as it is held: in Arrow, or as a Python value for each row."""
        return self.column(name, pa.null())

    def settle_shape(self, name: str, is_one_value: Callable[[Any], bool]) -> None:  # noqa: B027
        """Set `is_row` of a plain dict by testing its value under `name`. Others do nothing."""


class HostBatch(BatchView):
    """A host library's batch or row, which a map function reads and answers in kind."""

    # The columns that a step has dropped. Later steps do not see them.
    hidden: frozenset[str] = frozenset()
    replaces_whole = False  # whether `replace` leaves no old column, whoever the caller is

    def __init__(self, source: Any) -> None:
        self.source = source

    @abstractmethod
    def add(self, columns: Columns) -> Any:
        """Return the map function's result that adds `columns`, with one value for each row."""

    @abstractmethod
    def expand(self, columns: Columns, sources: NDArray[np.int64]) -> Any:
        """Return the result whose row i has `columns` for this batch's row `sources[i]`."""

    def expand_whole(self, columns: Columns, sources: NDArray[np.int64]) -> Any:
        """Return what `expand` does, but with the other columns repeated even for a dict."""
        return self.expand(columns, sources)

    @abstractmethod
    def replace(self, columns: Columns) -> Any:
        """Return the result in which the rows of `columns` stand in for the whole batch."""


class TableBatch(HostBatch):
    """A table or a frame. Its answer is a new one, which has the other columns too."""

    @abstractmethod
    def without(self, names: Collection[str]) -> Any:
        """Return the table or frame without those of these columns that it has."""

    @abstractmethod
    def table(self) -> pa.Table:
        """Return the table or frame as an Arrow table."""
