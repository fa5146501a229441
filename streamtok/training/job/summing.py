"""Applies a function to each batch of a source, in workers, and adds up what it returns."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeVar

import pyarrow as pa

from ...corpus import Batch, Problem, Selection, scan_corpus
from ...corpus.finding import FindOptions
from ...corpus.interface import InputFile
from ...corpus.options import ReadOptions
from ...errors import InputError
from ...errors.warning import warn
from ...executors.options import PoolOptions
from ...jobs.bad_rows import apply_to_good_rows
from ...jobs.parts import Reader
from ...jobs.pipeline import Pipeline
from ...jobs.timers import Timers
from ...jobs.units import Unit, divide, schedule
from ...options.declaring import build
from ...storage.access import Access
from .source import Input
from .stream import STREAM, Piece, new_pieces

T = TypeVar("T")

OPTIONS = (FindOptions, ReadOptions, PoolOptions, Access)


class _Sum(NamedTuple):
    size: int
    values: list[Any]  # one, or none if there were no good rows
    problems: list[Problem]


class Text:
    """Files, a dataset or a stream of batches, as `train` takes them."""

    def __init__(self, source: Any, options: Mapping[str, Any]) -> None:
        self.files, self._stream, self._read, access = Input.of(source, options)
        self.column = self._read.column
        self._pool = build(PoolOptions, options).pool(access)

    def sum(
        self,
        function: Callable[[pa.Table], T],
        progress: Callable[[int, int | None], None],
        *,
        threads: bool,
        reads: tuple[str, ...] = (),
        needs: tuple[str, ...] = (),
    ) -> T | None:
        """Return None if there is no row. `threads` says that the function releases the GIL."""
        pool, selection = self._pool, Selection(self._read, reads=reads, needs=needs)
        tasks: Any
        work: Callable[[Iterator[Any]], Iterator[_Sum]]
        with pool.access.applied():
            if self._stream is not None:
                tasks, size, skipped = new_pieces(self._stream, self.column, None), None, []
                work = _Summing(function, Reader(selection)).pieces
            else:
                corpus = scan_corpus(self.files, selection)
                units = divide(corpus.sources, {file.url: file.url for file in self.files})
                tasks = schedule(units, pool.workers, pool.most_threads, threads)
                size, skipped = sum(unit.size for unit in tasks), corpus.bad_files
                work = _Summing(function, Reader(corpus.selection, self.files[0].dataset)).units
            total: list[T] = []
            done, skips = 0, len(skipped)
            with closing(pool.run(work, tasks)) as results:
                for result in results:
                    total = _added(total + result.values)
                    done, skips = done + result.size, skips + len(result.problems)
                    skipped = skipped or result.problems
                    progress(done, size and max(size, done))
        if skips:
            warn(f"left out {skips:,} rows or files, such as {skipped[0]}")
        return total[0] if total else None


def _added(values: list[T]) -> list[T]:
    return values and [reduce(operator.add, values)]


@dataclass(frozen=True)
class _Summing(Generic[T]):
    function: Callable[[pa.Table], T]
    reader: Reader

    def units(self, units: Iterator[Unit]) -> Iterator[_Sum]:
        def apply(file: InputFile, batch: Batch) -> tuple[list[T], list[Problem]]:
            return apply_to_good_rows(self.function, file.url, batch, self.reader.skips)

        with closing(Pipeline(self.reader, apply, Timers()).parts(units)) as parts:
            for part in parts:
                total: list[T] = []
                for values in part.results():
                    total = _added(total + values)
                part.check_inputs()
                yield _Sum(part.size, total, part.problems + part.damage)

    def pieces(self, pieces: Iterator[Piece]) -> Iterator[_Sum]:
        for piece in pieces:
            batch = Batch(pa.table([piece.texts], [self.reader.selection.read.column]), piece.place)
            values, problems = apply_to_good_rows(self.function, STREAM, batch, self.reader.skips)
            if problems and not self.reader.skips:
                raise InputError(str(problems[0]))
            yield _Sum(piece.texts.nbytes, _added(values), problems)
