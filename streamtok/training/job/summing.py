"""Applies a function to each batch of a text, in workers, and adds up what it returns."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

from ...jobs.executors.options import PoolOptions
from ...jobs.scan.loop import scan
from ...jobs.scan.sink import Part, Sink, Workload
from ...jobs.scan.source import Source
from ...options import build
from ...pipeline.rows import Rows
from ...storage.access import Access
from .source import READ_OPTIONS, TrainingText, meter_for, warn_of_skipped
from .stream import StreamSource, new_pieces

T = TypeVar("T")

OPTIONS = (*READ_OPTIONS, PoolOptions, Access)


class SummedText:
    """A text, as `train` takes it, over whose batches workers can sum a function."""

    def __init__(self, source: Any, options: Mapping[str, Any]) -> None:
        """Find the source's files or wrap its stream, and choose the pool of workers."""
        self._text = TrainingText.of(source, options)
        self.files, self.column = self._text.files, self._text.read.column
        self._pool = build(PoolOptions, options).pool(self._text.access)

    def sum(
        self,
        function: Callable[[Rows], T],
        progress: Callable[[int, int | None], None],
        *,
        threads: bool,
        reads: Sequence[str] = (),
        needs: Sequence[str] = (),
        expect: Callable[[int], None] | None = None,
    ) -> T | None:
        """Return the sum of the function's results for all batches, or None if there is no row.

        Args:
            threads: Whether the function releases the GIL.
            reads: The columns that it reads besides the text.
            needs: Those of them that some file must have.
            expect: Is told about how many bytes each worker will get, if that is known.
        """
        text, meter = self._text, meter_for(progress)
        source: Source
        if text.stream is None:
            source = text.file_source(reads, needs)
        else:
            source = StreamSource(new_pieces(text.stream, self.column, None), text.read)
        sink = _SumSink(function, expect, holds_gil=not threads)
        with text.access.applied():
            with closing(scan(source, text.operators, sink, self._pool, meter)) as sums:
                first = next(sums, None)
                total = None if first is None else reduce(operator.add, sums, first)
            warn_of_skipped(source, meter)
        return total


@dataclass
class _SumSink(Sink[T]):
    """Yields the sum of a function's results for each part that has rows."""

    function: Callable[[Rows], T]
    on_size: Callable[[int], None] | None
    holds_gil: bool

    is_frugal = True

    def expect(self, workload: Workload) -> None:
        """Tell `on_size` about how many bytes each worker will read, if that is known."""
        on_size, self.on_size = self.on_size, None  # it stays in this process
        if on_size and workload.tasks:
            on_size(workload.worker_bytes)

    def reduce(self, rows: Rows) -> T:
        """Return the function's result for one batch."""
        return self.function(rows)

    def begin(self, part: Part) -> None:
        """Start a part with an empty sum."""
        self._sum: list[T] = []

    def add(self, part: Part, values: list[T]) -> Iterable[T]:
        """Add batches' results to the part's sum. Nothing is returned until `end`."""
        if values:
            self._sum = [reduce(operator.add, self._sum + values)]
        return ()

    def end(self, part: Part) -> Iterable[T]:
        """Return a list of the part's sum, which is empty if the part had no rows."""
        return self._sum
