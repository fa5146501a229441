"""Applies a function to each batch of a source, in workers, and adds up what it returns."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

import pyarrow as pa

from ...corpus import Batch, Problem, Selection
from ...corpus.finding.find import FindOptions
from ...corpus.interface import InputFile
from ...corpus.options import ReadOptions
from ...jobs.bad_rows import apply_to_good_rows
from ...jobs.executors.options import PoolOptions
from ...jobs.executors.thread_pool import in_threads
from ...jobs.parts import Reader
from ...jobs.pipeline import Pipeline
from ...jobs.timers import Timers
from ...jobs.units import Unit
from ...options import build
from ...storage.access import Access
from .source import Input
from .stream import Piece, new_pieces
from .sweep import Advance, Sweep, apply_to_piece

T = TypeVar("T")

OPTIONS = (FindOptions, ReadOptions, PoolOptions, Access)


class Text:
    """Files, a dataset or a stream of batches, as `train` takes them."""

    def __init__(self, source: Any, options: Mapping[str, Any]) -> None:
        self._source = Input.of(source, options)
        self.files, self.column = self._source.files, self._source.read.column
        self._pool = build(PoolOptions, options).pool(self._source.access)

    def sum(
        self,
        function: Callable[[pa.Table], T],
        progress: Callable[[int, int | None], None],
        *,
        threads: bool,
        reads: tuple[str, ...] = (),
        needs: tuple[str, ...] = (),
        expect: Callable[[int], None] = lambda size: None,
    ) -> T | None:
        """Return None if there is no row.

        `threads` says that the function releases the GIL. `expect` is told about how many bytes
        each worker will get, if that is known.
        """
        source, executor = self._source, in_threads(self._pool) if threads else self._pool
        total: list[T] = []

        def add(values: list[T]) -> None:
            total[:] = _added(total + values)

        with source.access.applied():
            sweep = Sweep(source, Selection(source.read, reads=reads, needs=needs))
            if source.stream is None:
                units = sweep.schedule(sweep.units, executor, threads)
                expect(sum(unit.size for unit in units) // executor.workers)
                sweep.run(
                    executor,
                    _Summing(function, sweep.reader, sweep.inline).units,
                    units,
                    add,
                    progress,
                )
            else:
                pieces = new_pieces(source.stream, self.column, None)
                sweep.run(executor, _Summing(function, sweep.reader).pieces, pieces, add, progress)
        return total[0] if total else None


def _added(values: list[T]) -> list[T]:
    return values and [reduce(operator.add, values)]


@dataclass(frozen=True)
class _Summing(Generic[T]):
    """Yields lists of one value, or of none if there were no good rows."""

    function: Callable[[pa.Table], T]
    reader: Reader
    inline: bool = False

    def units(self, units: Iterator[Unit]) -> Iterator[list[T] | Advance]:
        def apply(file: InputFile, batch: Batch) -> tuple[list[T], Sequence[Problem]]:
            return apply_to_good_rows(self.function, file.url, batch, self.reader.skips)

        with closing(Pipeline(self.reader, apply, Timers()).parts(units, self.inline)) as parts:
            for part in parts:
                total: list[T] = []
                for values in part.results():
                    total = _added(total + values)
                part.check_inputs()
                yield total
                yield Advance(part.size, part.problems + part.damage)

    def pieces(self, pieces: Iterator[Piece]) -> Iterator[list[T] | Advance]:
        for piece in pieces:
            values, problems = apply_to_piece(self.function, piece, self.reader)
            yield _added(values)
            yield Advance(piece.texts.nbytes, problems)
