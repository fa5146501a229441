"""What every adapter offers: a batch that is read as Arrow, and answered in kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .arrays import Column, Columns


class Batch(ABC):
    """One batch, or one row, as a map function sees it."""

    # Whether the answer goes straight to the writer of `Dataset.map`, unseen by the user's code.
    goes_to_writer = False
    is_row = False  # of a plain dict, known once a column has been read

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

    @abstractmethod
    def holds_lists(self, name: str) -> bool:
        """Tell whether the rows of a column are lists."""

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

    def expand_whole(self, columns: Columns, sources: NDArray[np.int32]) -> Any:
        """Like `expand`, but even a dict's answer repeats the other columns."""
        return self.expand(columns, sources)

    @abstractmethod
    def replace(self, columns: Columns) -> Any:
        """Answer with new rows that stand in for the whole batch."""
