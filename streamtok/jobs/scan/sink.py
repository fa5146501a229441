"""The contract of a sink, which takes the rows of a scan and yields its results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from ...corpus import Problem
from ...corpus.interface import packed_problems
from ...pipeline.counts import Counts
from ...pipeline.rows import Rows
from ...storage.packed_list import PackedList
from .timers import Timers
from .units import Unit

if TYPE_CHECKING:
    from ...pipeline.decontaminate.benchmark import FoundItems

Result = TypeVar("Result")


@dataclass
class Part:
    """The running size, counts and bad rows of the part of an input that a worker is reading."""

    unit: Unit
    number: int
    last: bool = False  # of its input; known at its end
    size: int = 0  # in decoded bytes
    blocks: int = 0
    rows_read: Counter[str] = field(default_factory=Counter)  # by URL, good and bad
    counts: Counts = field(default_factory=Counts)
    bad_rows: PackedList[Problem] = field(default_factory=packed_problems)
    damage: list[Problem] = field(default_factory=list)  # why the reading of an input ended early
    found_items: list[FoundItems] = field(default_factory=list)  # of benchmarks
    # At its end, the check that its inputs have not changed.
    checked: Future[None] = field(default_factory=Future)


class Workload(NamedTuple):
    """A scan's tasks and number of workers, by which a sink can size itself."""

    tasks: Sequence[Unit]  # none, for a stream
    workers: int
    in_process: bool  # whether the workers are threads, whose results are never pickled

    @property
    def worker_bytes(self) -> int:
        """About how much each worker will read."""
        return sum(task.size for task in self.tasks) // self.workers


class Sink(Generic[Result]):
    """Takes a scan's rows. Each worker has a copy, and calls `begin`, `add` and `end` in order.

    Whatever `add`, `end` and `finish` return reaches the caller of `scan`.
    """

    holds_gil: bool = False  # whether `reduce` runs Python for long
    # Whether memory is what counts. Its workers are then threads if they can be, and do not read
    # ahead if that would gain nothing.
    is_frugal: ClassVar[bool] = False
    # Whether `reduce` must see no row of a part until the part before it has ended.
    needs_whole_parts: bool = False
    # Whether it waits for `Part.checked` itself, before it gives any result of that part.
    awaits_check: ClassVar[bool] = False

    def expect(self, workload: Workload) -> None:
        """Prepare for this division of the work, before the workers start. Here, do nothing."""

    def open(self, stack: ExitStack, timers: Timers) -> None:
        """Make the state of one worker's copy, if any. `stack` closes when that worker stops."""

    def wants(self, unit: Unit, number: int) -> bool:
        """Tell whether it needs part `number` of the unit, as by default it does.

        Under a `Fork`, another sink may need more.
        """
        return True

    def reduce(self, rows: Rows) -> Any:
        """Turn a batch into what `add` takes, which by default is the batch itself.

        It may raise `RowError` before it has had any effect, and is then called without that row.
        If it returns `Rows`, `add` gets them with origins that count from the part's first row.

        Several threads call it at once, in any order.
        """
        return rows

    def begin(self, part: Part) -> None:
        """Prepare for a part, before any of its rows. By default, do nothing."""

    def add(self, part: Part, values: list[Any]) -> Iterable[Result]:
        """Take what `reduce` made of the part's next rows, and return any results: by default none.

        `part` has already counted those rows.
        """
        return ()

    def end(self, part: Part) -> Iterable[Result]:
        """Complete a part after its last rows, and return any results: by default none."""
        return ()

    def finish(self) -> Iterable[Result]:
        """Return any results that are left after this worker's last part: by default none."""
        return ()


class Fork(NamedTuple):
    """Several sinks on one pass. Each gets a share of the rows, with its own counts and state."""

    sinks: Mapping[str, Sink[Any]]
    # Returns each share of a batch by its name, with the counts of the division.
    divide: Callable[[Rows], Mapping[str, tuple[Rows, Counts]]]
