"""`streamtok.train`: count a whole source, then build a tokenizer."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

from ...corpus.options import ReadOptions
from ...engine.interface import Request, texts_of
from ...errors import InputError, RowError
from ...jobs.executors.options import ExecutorOptions
from ...options import build, taking
from ...resources import count_workers
from ...storage.access import Access
from ...tokenizer import Tokenizer
from ...tokenizer.loaders.defaults import Defaults
from ...tokenizer.sources import LoadOptions, load
from ..progress import Progress, progress_bars
from ..saving.saver import SaveOptions, Saver
from ..start import Limits
from ..streaming import StreamingBpeTrainer, TrainingReport
from .checkpoint import Checkpoint
from .count import count
from .options import TrainOptions
from .sharing import CountOptions
from .source import READ_OPTIONS, TrainingText
from .tally import Tally

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ...keywords import TrainKeywords

OPTIONS = (
    SaveOptions,
    TrainOptions,
    CountOptions,
    *READ_OPTIONS,
    ExecutorOptions,
    Access,
)


@overload
def train(
    source: Any,
    vocab_size: int,
    *,
    quiet: bool = False,
    on_progress: Progress | None = None,
    on_report: Callable[[TrainingReport], object] | None = None,
    **options: Unpack[TrainKeywords],
) -> Tokenizer: ...
@overload
def train(
    source: Any,
    vocab_size: None,
    *,
    quiet: bool = False,
    on_progress: Progress | None = None,
    on_report: Callable[[TrainingReport], object] | None = None,
    **options: Unpack[TrainKeywords],
) -> None: ...


@taking(*OPTIONS)
def train(
    source: Any,
    vocab_size: int | None,
    *,
    quiet: bool = False,
    on_progress: Progress | None = None,
    on_report: Callable[[TrainingReport], object] | None = None,
    **options: Unpack[TrainKeywords],
) -> Tokenizer | None:
    """Train a tokenizer on files, a `Dataset`, a streaming dataset or an iterable of batches.

    Files are named as for `encode_files`. The options are the flags of `streamtok train`. If the
    source is None, it trains on the counts in `checkpoint`. With `count_only` it returns None, and
    `vocab_size` may be None.

    Unless `quiet`, progress and the report go to standard error. `on_progress(stage, done, total)`
    takes the place of the bars, and `on_report` is given the report.
    """
    own, read = vars(build(TrainOptions, options)), build(ReadOptions, options)
    counting, saving = build(CountOptions, options), build(SaveOptions, options)
    if counting.folders and isinstance(source, list | tuple) and not source:
        source = None
    if source is None and (counting.count_only or not counting.folders):
        raise InputError("there is no text: name the inputs, or train on a checkpoint's counts")
    if vocab_size is None and not counting.count_only:
        raise InputError("vocab_size is missing: give it, or count_only")
    if saving.id_map is not None and own["extend"] is None:
        raise InputError("id_map needs extend, since only then are there old ids: leave it out")
    way = "like" if own["extend"] is None else "extend"
    loaded = None if (start := own[way]) is None else load(start, LoadOptions())
    own = own | {way: loaded and loaded.tokenizer}
    trainer = StreamingBpeTrainer(column=read.column, **_taken_by(StreamingBpeTrainer, own))
    limits = Limits(vocab_size or 0, **_taken_by(Limits, own))
    if not counting.count_only:
        trainer._start.check(limits)
    text = None if source is None else TrainingText.of(source, options)
    is_stream = text and text.stream is not None
    if is_stream and (build(ExecutorOptions, options).ray or not counting.place.alone):
        raise InputError(
            "ranks and Ray divide files, and this is a stream: name its files, or count each "
            "share of the stream into a checkpoint folder of its own"
        )
    files, defaults = text.files if text else [], loaded.defaults if loaded else Defaults()
    saver = None if counting.count_only else Saver(saving, start, defaults, files, may_replace=True)

    # With Ray, `workers` counts the cores of a cluster.
    cores = min(count_workers(None), count_workers(build(ExecutorOptions, options).workers))

    with ExitStack() as held:
        checkpoint = Checkpoint(trainer, counting, text is not None, held)
        bars = held.enter_context(progress_bars(not quiet and on_progress is None))
        progress = on_progress or bars
        if text:
            with text.access.applied():
                count(text, trainer, checkpoint, options, progress)
        if saver is None:
            return None
        tokenizer = trainer._build(limits, progress, cores)
    tokenizer.encode_special_tokens = bool(loaded and loaded.tokenizer.encode_special_tokens)
    saver.save(tokenizer, loaded.tokenizer if loaded else tokenizer)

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
    """Return those of the `options` that the constructor of `kind` has a parameter for."""
    return {name: options[name] for name in inspect.signature(kind).parameters if name in options}


def _bytes_per_token(tokenizer: Tokenizer, tally: Tally) -> float | None:
    """Return the tokenizer's bytes per token on the tally's sample.

    Return None if it cannot encode the sample, or makes no tokens of it.
    """
    texts = texts_of([row.encode() for rows in tally.sample.values() for row in rows])
    try:
        tokens = len(tokenizer._engine().encode(texts, Request()).ids)
    except RowError:  # the model has no way to say "unknown", and the sample needs one
        return None
    return len(texts.data) / tokens if tokens else None
