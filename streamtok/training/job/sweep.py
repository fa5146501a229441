"""One pass of workers over a source: its tasks, its progress, and the rows that it leaves out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from ...corpus import Batch, Problem, Selection, scan_corpus
from ...errors import InputError, warn
from ...jobs.bad_rows import apply_to_good_rows
from ...jobs.executors.interface import Executor, Work
from ...jobs.parts import Reader
from ...jobs.units import Unit, divide, schedule
from ...storage.addresses import is_remote
from .source import Input
from .stream import STREAM, Piece

T = TypeVar("T")

_UNITS_PER_WORKER = 4


class Advance(NamedTuple):
    """A worker has got through this many more bytes."""

    size: int
    problems: Sequence[Problem]


class Sweep:
    """Divides files into `units` as an encoding job does. A file's URL names its source."""

    def __init__(self, source: Input, selection: Selection) -> None:
        self.reader = Reader(selection)
        self.units: list[Unit] = []
        self.inline = False  # the tasks leave no core idle, so reading ahead would gain nothing
        self._size: int | None = None
        self._skipped: Sequence[Problem] = []
        if source.stream is None:
            corpus = scan_corpus(source.files, selection)
            self.reader = Reader(corpus.selection, source.files[0].dataset)
            self.units = divide(corpus.sources, {file.url: file.url for file in source.files})
            self._skipped = corpus.bad_files

    def schedule(self, units: list[Unit], executor: Executor, threads: bool) -> list[Unit]:
        """Return the tasks for these of the units. `threads` says that work releases the GIL."""
        sizes = [unit.size for unit in units]
        # Another thread would warm tables of its own, which the last small unit does not repay.
        is_even = max(sizes, default=0) * executor.workers * _UNITS_PER_WORKER <= sum(sizes)
        most = 1 if threads and is_even else executor.most_threads
        tasks = schedule(units, executor.workers, most, threads)
        self._size = sum(task.size for task in tasks)
        self.inline = all(
            task.threads == 1 and not is_remote(task.spans[0].file.url) for task in tasks
        )
        return tasks

    def run(
        self,
        executor: Executor,
        work: Work[Any, T | Advance],
        tasks: Any,
        on_result: Callable[[T], object],
        progress: Callable[[int, int | None], None],
    ) -> None:
        """`tasks` are from `schedule`, or an iterator of a stream's pieces."""
        size, skipped = self._size, self._skipped
        done, skips = 0, len(skipped)
        with closing(executor.run(work, tasks)) as results:
            progress(0, size)
            for result in results:
                if isinstance(result, Advance):
                    done, skips = done + result.size, skips + len(result.problems)
                    skipped = skipped or result.problems
                    progress(done, size and max(size, done))
                else:
                    on_result(result)
        progress(done, done)
        if skips:
            warn(f"left out {skips:,} rows or files, such as {skipped[0]}")


def apply_to_piece(
    function: Callable[[pa.Table], T], piece: Piece, reader: Reader
) -> tuple[list[T], Sequence[Problem]]:
    """Return a result for each run of good rows, and why the others were left out."""
    batch = Batch(pa.Table.from_arrays([piece.texts], [reader.selection.read.column]), piece.place)
    results, problems = apply_to_good_rows(function, STREAM, batch, reader.skips)
    if problems and not reader.skips:
        raise InputError(str(problems[0]))
    return results, problems
