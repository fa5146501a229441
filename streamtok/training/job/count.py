"""Counts the words of a source that a checkpoint does not have yet."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ...corpus import Selection
from ...corpus.interface import InputFile
from ...jobs.executors.options import ExecutorOptions
from ...jobs.executors.pool import Pool
from ...jobs.executors.thread_pool import ThreadPool, in_threads
from ...jobs.units import Unit, unfinished
from ...options import build
from ...shards.manifest import digest
from ..counting.runs import SortedRun
from ..counting.words import Words
from ..progress import Progress, in_kilobytes
from ..streaming import StreamingBpeTrainer
from .checkpoint import Checkpoint
from .sharing import CountOptions
from .source import Input
from .sweep import Sweep
from .tally import describe_reading
from .worker import Counting, Handover

COUNTING = "Count words (kB)"
_LEAST_WORKER_MEMORY = 100_000_000  # with less, a worker's buffers alone would pass its share


def count(
    source: Input,
    trainer: StreamingBpeTrainer,
    checkpoint: Checkpoint,
    options: Mapping[str, Any],
    progress: Progress,
) -> None:
    budget, uses_threads = trainer._memory, trainer._counter.releases_gil()
    with build(ExecutorOptions, options).executor(source.access) as executor:
        if isinstance(executor, Pool):
            most = max(1, budget // _LEAST_WORKER_MEMORY)
            executor = replace(executor, workers=min(executor.workers, most))
        executor = in_threads(executor) if uses_threads else executor
        workers, sweep = executor.workers, Sweep(source, Selection(source.read))
        memory = max(budget // workers, min(budget, _LEAST_WORKER_MEMORY))
        tasks: Any
        if source.stream is None:
            reading = describe_reading(source.read, options.get("input_format"))
            left = _uncounted(source.files, sweep.units, reading, checkpoint, options)
            tasks = sweep.schedule(left, executor, uses_threads)
            # Each thread has a counter, and the units with the most threads may be drawn at once.
            counters = max(workers, sum(sorted(unit.threads for unit in tasks)[-workers:]))
            memory = memory * workers // counters
        else:
            reading, tasks = None, checkpoint.begin_stream(source.stream, source.read.column)
        pipeline, is_local = trainer._counter.pipeline, isinstance(executor, ThreadPool)
        work = Counting(
            pipeline, memory, sweep.reader, checkpoint.keeps, reading, is_local, sweep.inline
        )
        sweep.run(executor, work, tasks, _receiver(checkpoint), in_kilobytes(progress, COUNTING))
    checkpoint.end()
    # Arrow's allocator and the C library's would both keep what the threads have freed.
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()


def _uncounted(
    files: list[InputFile],
    units: list[Unit],
    reading: str,
    checkpoint: Checkpoint,
    options: Mapping[str, Any],
) -> list[Unit]:
    """Begin this rank's share of the units, and return what is left of it."""
    # Machines may keep the corpus at different paths.
    sections = [(posixpath.basename(u.source), u.spans[0].file.size, u.section) for u in units]
    finished = checkpoint.begin_files(files, reading, digest(reading, sections))
    rank, world_size = build(CountOptions, options).place.share
    return unfinished(units[rank::world_size], finished)


def _receiver(checkpoint: Checkpoint) -> Callable[[Handover], None]:
    arriving: defaultdict[bytes, SortedRun] = defaultdict(SortedRun)

    def receive(handover: Handover) -> None:
        key, content, run = handover
        if isinstance(content, Words):
            arriving[key].append(content)
            return
        if run is None:
            arriving[key].finish()
            run = arriving.pop(key)
        checkpoint.add(content, run)

    return receive
