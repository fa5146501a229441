"""`streamtok.train`: count a whole source, then build a tokenizer."""

from __future__ import annotations

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, NamedTuple

from ...corpus import Problem, Selection, scan_corpus
from ...corpus.finding import FindOptions
from ...corpus.options import ReadOptions
from ...engine.interface import Request
from ...errors import RowError
from ...errors.warning import warn
from ...executors.options import PoolOptions
from ...executors.pool import Pool
from ...jobs.inputs import find_inputs, named_inputs
from ...jobs.parts import Reader
from ...jobs.units import Unit, divide, schedule, unfinished
from ...options.declaring import build, changed, taking
from ...storage.access import Access
from ...tokenizer import Tokenizer
from ..counting.runs import Run
from ..counting.words import Words, texts_of
from ..progress import Progress, progress_bars
from ..start import Limits
from ..streaming import StreamingBpeTrainer, TrainingReport
from .checkpoint import Checkpoint
from .options import TrainOptions
from .sharing import CountOptions
from .source import classify
from .stream import Piece, new_pieces
from .tally import Tally, describe_reading
from .worker import Advance, Counting

OPTIONS = (TrainOptions, CountOptions, FindOptions, ReadOptions, PoolOptions, Access)
COUNTING = "Count words (kB)"
_LEAST_WORKER_MEMORY = 100_000_000  # with less, a worker's buffers alone would pass its share


class _Counts(NamedTuple):
    """What is left to count."""

    work: Counting
    tasks: Iterable[Unit | Piece]
    size: int | None
    skipped: list[Problem]


@taking(*OPTIONS)
def train(
    source: Any,
    vocab_size: int,
    *,
    quiet: bool = False,
    on_progress: Progress | None = None,
    on_report: Callable[[TrainingReport], object] | None = None,
    **options: Any,
) -> Tokenizer:
    """Train a tokenizer on files, a `Dataset`, a streaming dataset or an iterable of batches.

    Files are named as for `encode_files`. The options are the flags of `streamtok train`.

    Unless `quiet`, progress and the report go to standard error. `on_progress(stage, done, total)`
    takes the place of the bars, and `on_report` is given the report.
    """
    own, read = vars(build(TrainOptions, options)), build(ReadOptions, options)
    folder = build(CountOptions, options).checkpoint
    trainer = StreamingBpeTrainer(column=read.column, **_taken_by(StreamingBpeTrainer, own))
    limits = Limits(vocab_size, **_taken_by(Limits, own))
    trainer._start.check(limits)
    access = build(Access, options)
    pool = build(PoolOptions, options).pool(access)
    workers = min(pool.workers, max(1, trainer._memory // _LEAST_WORKER_MEMORY))
    source, is_stream = classify(source, read.column)
    if not is_stream:
        source = named_inputs(source)
        access = access.knowing(source)

    with ExitStack() as held:
        held.enter_context(access.applied())
        checkpoint = Checkpoint(trainer, folder, held)
        reader, keeps = Reader(Selection(read)), folder is not None
        work = Counting(trainer._counter.pipeline, trainer._memory // workers, reader, keeps)
        uses_threads = trainer._counter.releases_gil()
        if is_stream:
            counted = dict(checkpoint.tally.sources) if keeps else None
            left = _Counts(work, new_pieces(source, read.column, counted), None, [])
        else:
            find = build(FindOptions, options)
            left = _plan(source, find, work, checkpoint, workers, uses_threads)
        bars = held.enter_context(progress_bars(not quiet and on_progress is None))
        progress = on_progress or bars
        _count(left, Pool(workers, access), checkpoint, progress)
        checkpoint.tidy()
        tokenizer = trainer._build(limits, progress)

    if on_report or not quiet:
        assert trainer.report is not None
        bytes_per_token = _bytes_per_token(tokenizer, checkpoint.tally)
        report = replace(trainer.report, bytes_per_token=bytes_per_token)
        if not quiet:
            print(report, file=sys.stderr)
        if on_report:
            on_report(report)
    return tokenizer


def _taken_by(kind: type, options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in inspect.signature(kind).parameters if name in options}


def _plan(
    source: Any,
    find: FindOptions,
    work: Counting,
    checkpoint: Checkpoint,
    workers: int,
    uses_threads: bool,
) -> _Counts:
    """Divide files as an encoding job does. A file's URL is the name of its source."""
    files = find_inputs(source, find).files
    reading = describe_reading(work.reader.selection.read, changed(find).get("input_format"))
    finished = checkpoint.finished(files, reading)
    corpus = scan_corpus(files, work.reader.selection)
    units = unfinished(divide(corpus.sources, {file.url: file.url for file in files}), finished)
    units = schedule(units, workers, Pool(workers).most_threads, uses_threads)
    # Each thread has a counter, and the workers may draw the units with the most threads at once.
    counters = max(workers, sum(sorted(unit.threads for unit in units)[-workers:]))
    reader = Reader(corpus.selection, files[0].dataset)
    work = replace(work, memory=work.memory * workers // counters, reader=reader, reading=reading)
    return _Counts(work, units, sum(unit.size for unit in units), corpus.bad_files)


def _count(left: _Counts, pool: Pool, checkpoint: Checkpoint, progress: Progress) -> None:
    work, tasks, size, skipped = left
    runs: defaultdict[int, Run] = defaultdict(Run)
    done, skips = 0, len(skipped)
    with closing(pool.run(work, tasks)) as results:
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


def _bytes_per_token(tokenizer: Tokenizer, tally: Tally) -> float | None:
    texts = texts_of([row.encode() for rows in tally.sample.values() for row in rows])
    try:
        tokens = len(tokenizer._engine().encode(texts, Request()).ids)
    except RowError:  # the model has no way to say "unknown", and the sample needs one
        return None
    return len(texts.data) / tokens if tokens else None
