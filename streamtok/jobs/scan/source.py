"""The contract of a source: it plans units, reads them, and checks that they have not changed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import NamedTuple

from ...corpus import Problem
from ...pipeline.counts import Counts
from ...pipeline.rows import Rows
from .units import Unit

# Names the input and the place of the row with this origin, which is bad for this cause.
Locate = Callable[[int, str], Problem]


class LoadedBlock(NamedTuple):
    """The rows of a block. Their origins count from the block's first row, good or bad."""

    batches: Sequence[Rows]  # several, if their columns differ
    locate: Locate
    rows_read: Mapping[str, int]  # by the URL of each input, with the rows that are left out
    bad_rows: Sequence[Problem] = ()
    damage: Sequence[Problem] = ()  # why the reading of an input ended early
    counts: Counts | None = None


class SourceBlock(NamedTuple):
    """A few megabytes of a unit, which have been read and not yet parsed."""

    size: int  # in decoded bytes
    load: Callable[[], LoadedBlock]  # for any thread, and at any time


class Source(ABC):
    """Where a scan's rows come from. Each worker gets a copy."""

    skips = False  # whether bad rows are left out, or stop the work
    remedy = ""  # a sentence on how to get past a bad row, if there is a way
    texts: tuple[str, ...] = ()  # the columns whose bytes it has not checked to be UTF-8

    @abstractmethod
    def units(self) -> Iterable[Unit]:
        """Return the units: in a list, or in an iterator if they are only known one by one."""

    @abstractmethod
    def blocks(self, unit: Unit) -> Generator[SourceBlock, None, None]:
        """Yield a unit's blocks from its start, read but not yet parsed."""

    def check(self, unit: Unit) -> None:  # noqa: B027
        """Raise `JobError` if the unit's inputs have changed since planning. By default, pass."""
