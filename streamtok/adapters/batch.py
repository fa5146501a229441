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
        """Let a plain dict tell a row from a batch, by this test of what it has under `name`."""


class HostBatch(BatchView):
    """A host library's batch or row, which a map function reads and answers in kind."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def read_ahead(self, compute: Callable[[Column], Columns], name: str) -> Columns | None:
        """Return `compute` of a text column, if this kind of batch has a quicker way to it.

        No row's result may depend on the other rows.
        """
        return None

    @abstractmethod
    def add(self, columns: Columns) -> Any:
        """Answer with columns that have one value for each row."""

    @abstractmethod
    def expand(self, columns: Columns, sources: NDArray[np.int64]) -> Any:
        """Answer with columns whose row i belongs to this batch's row `sources[i]`."""

    def expand_whole(self, columns: Columns, sources: NDArray[np.int64]) -> Any:
        """Answer as `expand` does, but repeat the other columns even in a dict's answer."""
        return self.expand(columns, sources)

    def expand_for_writer(self, columns: Columns, sources: NDArray[np.int64]) -> Any:
        """Answer as `expand_whole` does if `Dataset.map` is the caller, and else as `expand`."""
        return self.expand(columns, sources)

    @abstractmethod
    def replace(self, columns: Columns) -> Any:
        """Answer with new rows that stand in for the whole batch."""
