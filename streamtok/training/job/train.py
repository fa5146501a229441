"""`streamtok.train`: count a whole source, then build a tokenizer."""

from __future__ import annotations

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from ...corpus import Problem, Selection, scan_corpus
from ...corpus.interface import InputFile
from ...corpus.options import ReadOptions
from ...engine.interface import Request
from ...engine.select import warn_once
from ...errors import RowError
from ...executors.pool import count_workers, run_pool
from ...jobs.inputs import find_inputs
from ...jobs.units import Reader, Unit, plan_units
from ...stage.files import StrPath
from ...tokenizer import Tokenizer
from ...tokenizer.added_token import AddedToken
from ..counting.budget import DEFAULT_MEMORY
from ..counting.runs import Run
from ..counting.words import Words, texts_of
from ..progress import Progress, progress_bars
from ..start import Limits
from ..streaming import StreamingBpeTrainer, TrainingReport
from .checkpoint import Ledger
from .source import classify
from .stream import Piece, new_pieces
from .tally import Tally
from .worker import Advance, Counting, Slow

COUNTING = "Count words (kB)"
_LEAST_WORKER_MEMORY = 100_000_000  # with less, a worker's buffers alone would pass its share


def train(
    source: Any,
    vocab_size: int,
    *,
    like: Any = None,
    extend: Any = None,
    special_tokens: Sequence[str | AddedToken] | None = None,
    min_frequency: int = 0,
    max_token_length: int | None = None,
    limit_alphabet: int | None = None,
    column: str = "text",
    whole_files: bool = False,
    on_error: str = "stop",
    memory: int | str = DEFAULT_MEMORY,
    workers: int | None = None,
    checkpoint: StrPath | None = None,
    quiet: bool = False,
    on_progress: Progress | None = None,
    on_report: Callable[[TrainingReport], object] | None = None,
) -> Tokenizer:
    """Train a tokenizer on files, a `Dataset`, a streaming dataset or an iterable of batches.

    Files are named as for `encode_files`, whose `column`, `whole_files`, `on_error` and `workers`
    apply. The other options are those of `StreamingBpeTrainer` and its `build`; `memory` is for
    all workers together. With a `checkpoint` folder, nothing that an earlier run counted is
    counted again.

    Unless `quiet`, progress and the report go to standard error. `on_progress(stage, done, total)`
    takes the place of the bars, and `on_report` is given the report.
    """
    trainer = StreamingBpeTrainer(
        like=like, extend=extend, special_tokens=special_tokens, column=column, memory=memory
    )
    read = ReadOptions(column, whole_files, on_error)
    limits = Limits(vocab_size, min_frequency, max_token_length, limit_alphabet)
    trainer._start.check(limits)
    workers = min(count_workers(workers), max(1, trainer._memory // _LEAST_WORKER_MEMORY))
    work = Counting(
        trainer._counter.pipeline,
        trainer._memory // workers,
        reader=None,
        checkpoints=checkpoint is not None,
        skip=read.on_error == "skip",
    )
    source, is_stream = classify(source, column)
    with ExitStack() as held:
        ledger = Ledger(trainer, checkpoint, held)
        tasks: Iterable[Unit | Piece]
        skipped: list[Problem] = []
        if is_stream:
            counted = None if checkpoint is None else dict(ledger.tally.sources)
            tasks, size = new_pieces(source, column, counted), None
        else:
            selection = Selection(read)
            files = _files_of(source)
            finished = ledger.finished(files, selection)
            corpus = scan_corpus(files, selection)
            tasks = units = plan_units(corpus, workers, finished=finished)
            size = sum(unit.size for unit in units)
            work = replace(work, reader=Reader(corpus))
            skipped += corpus.bad_files

        bars = held.enter_context(progress_bars(not quiet and on_progress is None))
        progress = on_progress or bars
        _count(work, tasks, size, workers, ledger, skipped, progress)
        ledger.tidy()
        tokenizer = trainer._build(limits, progress)

    if on_report or not quiet:
        assert trainer.report is not None
        report = replace(trainer.report, bytes_per_token=_bytes_per_token(tokenizer, ledger.tally))
        if not quiet:
            print(report, file=sys.stderr)
        if on_report:
            on_report(report)
    return tokenizer


def _files_of(source: Any) -> list[InputFile]:
    found = find_inputs(source)
    if others := found.passed_over:
        warnings.warn(
            f"passed over {len(others):,} files of no kind that streamtok reads, such as "
            f"{others[0]}",
            stacklevel=3,
        )
    return found.files


def _count(
    work: Counting,
    tasks: Iterable[Unit | Piece],
    size: int | None,
    workers: int,
    ledger: Ledger,
    skipped: list[Problem],
    progress: Progress,
) -> None:
    runs: defaultdict[int, Run] = defaultdict(Run)
    done, skips = 0, len(skipped)
    with closing(run_pool(work, tasks, workers)) as results:
        progress(COUNTING, 0, size and size // 1000)
        for result in results:
            if isinstance(result, Advance):
                done += result.size
                skips += len(result.problems)
                skipped = skipped or result.problems
                progress(COUNTING, done // 1000, size and max(size, done) // 1000)
            elif isinstance(result, Slow):
                warn_once(result.reason)
            elif isinstance(result.content, Words):
                runs[result.worker].append(result.content)
            else:
                runs[result.worker].finish()
                ledger.add(result.content, runs.pop(result.worker))
    progress(COUNTING, done // 1000, done // 1000)
    if skips:
        warnings.warn(f"left out {skips:,} rows or files, such as {skipped[0]}", stacklevel=3)


def _bytes_per_token(tokenizer: Tokenizer, tally: Tally) -> float | None:
    texts = texts_of([row.encode() for rows in tally.sample.values() for row in rows])
    try:
        tokens = len(tokenizer._engine().encode(texts, Request()).ids)
    except RowError:  # the model has no way to say "unknown", and the sample needs one
        return None
    return len(texts.data) / tokens if tokens else None
