"""Counts the words of a source that a checkpoint does not have yet."""

from __future__ import annotations

import os
import posixpath
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from ...corpus import Problem, Selection, scan_corpus
from ...corpus.interface import InputFile
from ...errors.warning import warn
from ...executors.interface import Executor
from ...executors.options import ExecutorOptions
from ...executors.pool import Pool
from ...jobs.parts import Reader
from ...jobs.units import divide, schedule, unfinished
from ...options.declaring import build
from ...shards.manifest import digest
from ..counting.runs import Run
from ..counting.words import Words
from ..progress import Progress
from ..streaming import StreamingBpeTrainer
from .checkpoint import Checkpoint
from .sharing import CountOptions
from .source import Input
from .stream import new_pieces
from .tally import describe_reading
from .worker import Advance, Counting

COUNTING = "Count words (kB)"
_LEAST_WORKER_MEMORY = 100_000_000  # with less, a worker's buffers alone would pass its share


class _Counts(NamedTuple):
    """What is left to count."""

    work: Counting
    tasks: Any  # units, or an iterator of a stream's pieces
    size: int | None
    skipped: list[Problem]


def count(
    source: Input,
    trainer: StreamingBpeTrainer,
    checkpoint: Checkpoint,
    options: Mapping[str, Any],
    progress: Progress,
) -> None:
    budget, reader = trainer._memory, Reader(Selection(source.read))
    uses_threads = trainer._counter.releases_gil()
    with build(ExecutorOptions, options).executor(source.access) as executor:
        if isinstance(executor, Pool):
            most = max(1, budget // _LEAST_WORKER_MEMORY)
            executor = replace(executor, workers=min(executor.workers, most))
        memory = max(budget // executor.workers, min(budget, _LEAST_WORKER_MEMORY))
        work = Counting(trainer._counter.pipeline, memory, reader, checkpoint.keeps)
        if source.stream is None:
            left = _plan(source.files, options, work, checkpoint, executor, uses_threads)
        else:
            checkpoint.begin(os.urandom(8).hex())  # nothing tells that two streams are the same
            counted = dict(checkpoint.tally.sources) if checkpoint.keeps else None
            left = _Counts(work, new_pieces(source.stream, source.read.column, counted), None, [])
        _count(left, executor, checkpoint, progress)
    checkpoint.end()


def _plan(
    files: list[InputFile],
    options: Mapping[str, Any],
    work: Counting,
    checkpoint: Checkpoint,
    executor: Executor,
    uses_threads: bool,
) -> _Counts:
    """Divide files as an encoding job does. A file's URL is the name of its source."""
    reading = describe_reading(work.reader.selection.read, options.get("input_format"))
    finished = checkpoint.finished(files, reading)
    corpus = scan_corpus(files, work.reader.selection)
    units = divide(corpus.sources, {file.url: file.url for file in files})
    # Machines may keep the corpus at different paths.
    sections = [(posixpath.basename(u.source), u.spans[0].file.size, u.section) for u in units]
    checkpoint.begin(digest(reading, sections))
    rank, world_size = build(CountOptions, options).place.share
    units, workers = unfinished(units[rank::world_size], finished), executor.workers
    units = schedule(units, workers, executor.most_threads, uses_threads)
    # Each thread has a counter, and the workers may draw the units with the most threads at once.
    counters = max(workers, sum(sorted(unit.threads for unit in units)[-workers:]))
    reader = Reader(corpus.selection, files[0].dataset)
    work = replace(work, memory=work.memory * workers // counters, reader=reader, reading=reading)
    return _Counts(work, units, sum(unit.size for unit in units), corpus.bad_files)


def _count(left: _Counts, executor: Executor, checkpoint: Checkpoint, progress: Progress) -> None:
    work, tasks, size, skipped = left
    runs: defaultdict[int, Run] = defaultdict(Run)
    done, skips = 0, len(skipped)
    with closing(executor.run(work, tasks)) as results:
        progress(COUNTING, 0, size and size // 1000)
        for result in results:
            if isinstance(result, Advance):
                done += result.size
                skips += len(result.problems)
                skipped = skipped or result.problems
                progress(COUNTING, done // 1000, size and max(size, done) // 1000)
            elif isinstance(result.content, Words):
                runs[result.worker].append(result.content)
            else:
                runs[result.worker].finish()
                checkpoint.add(result.content, runs.pop(result.worker))
    progress(COUNTING, done // 1000, done // 1000)
    if skips:
        warn(f"left out {skips:,} rows or files, such as {skipped[0]}")
