"""Counts the words of a source that a checkpoint does not have yet."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ...corpus.interface import InputFile
from ...jobs.executors.options import ExecutorOptions
from ...jobs.executors.pool import Pool
from ...jobs.scan.loop import scan
from ...jobs.scan.source import Source
from ...jobs.scan.units import Unit, unfinished
from ...options import build
from ...shards.digests import digest
from ..counting.runs import SortedRun
from ..counting.words import Words
from ..progress import Progress, in_kilobytes
from ..streaming import StreamingBpeTrainer
from .checkpoint import Checkpoint
from .sharing import CountOptions
from .source import TrainingText, meter_for, warn_of_skipped
from .stream import StreamSource
from .tally import describe_reading
from .word_sink import LEAST_WORKER_MEMORY, WordSink

COUNTING = "Count words (kB)"


def count(
    text: TrainingText,
    trainer: StreamingBpeTrainer,
    checkpoint: Checkpoint,
    options: Mapping[str, Any],
    progress: Progress,
) -> None:
    """Count, in workers, the parts of `text` that the checkpoint lacks, and add them to it.

    The checkpoint passes the counts on to `trainer`, and records the count as finished.
    """
    source: Source
    if text.stream is None:
        source = files = text.file_source()
        reading = describe_reading(text.read, options.get("input_format"), text.condition)
        units = _uncounted(text.files, files.units(), reading, checkpoint, options)
    else:
        source = StreamSource(checkpoint.begin_stream(text.stream, text.read.column), text.read)
        reading, units = None, None
    sink = WordSink(trainer._counter, trainer._memory, text.read.column, reading, checkpoint.keeps)
    meter, arriving = (
        meter_for(in_kilobytes(progress, COUNTING)),
        defaultdict[bytes, SortedRun](SortedRun),
    )
    with build(ExecutorOptions, options).executor(text.access) as executor:
        if isinstance(executor, Pool):
            most = max(1, trainer._memory // LEAST_WORKER_MEMORY)
            executor = replace(executor, workers=min(executor.workers, most))
        with closing(scan(source, text.operators, sink, executor, meter, units)) as handovers:
            for key, content, run in handovers:
                if isinstance(content, Words):
                    arriving[key].append(content)
                    continue
                if run is None:
                    arriving[key].finish()
                checkpoint.add(content, arriving.pop(key) if run is None else run)
    warn_of_skipped(source, meter)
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
    """Record in the checkpoint that a count begins, and return this rank's uncounted units."""
    # Machines may keep the corpus at different paths.
    sections = [(posixpath.basename(u.name), u.inputs[0].size, u.section) for u in units]
    finished = checkpoint.begin_files(files, reading, digest(reading, sections))
    rank, world_size = build(CountOptions, options).place.share
    return unfinished(units[rank::world_size], finished)
