"""Counts the documents, bytes and tokens of a corpus, by running a job that stores nothing."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from ...corpus import Source, scan_corpus
from ...corpus.finding.find import FindOptions
from ...corpus.interface import Section
from ...corpus.options import CarryOptions, ReadOptions
from ...corpus.streams import decoded_size
from ...errors import InputError, warn
from ...options import as_names, build, taking
from ...storage.access import Access
from ..corpus_job import CorpusJob
from ..encode import STEPS, spec_from_json
from ..executors.interface import Executor
from ..executors.options import ExecutorOptions
from ..inputs import named_inputs
from ..parts import Piece, Reader
from ..steps.base import DROPPED, Step
from ..steps.holdout import Holdout
from ..steps.limits import UNUSED_BYTES
from ..steps.transform import ADDED
from ..timers import Timers
from ..units import Span, Unit, divide, schedule, size_of
from ..worker import Made, pipeline_of
from . import sampling
from .sampling import Cell, Estimate, Task

OPTIONS = (
    *(FindOptions, ReadOptions, CarryOptions),
    *(step for step in STEPS if step is not Holdout),
    *(ExecutorOptions, Access),
)


class _Counted(NamedTuple):
    url: str
    size: int
    counts: Counter[str]
    skipped: Sequence[str] = ()


@taking(*OPTIONS)
def count(
    inputs: Any,
    *,
    tokenizer: Any,
    sample: float | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Return what a job with these options would store: in all, and for each of its "inputs".

    With `sample`, about that share is encoded, and "tokens_error" bounds the estimate at 95%.
    """
    if sample is not None and not 0 < sample <= 1:
        raise InputError(f"sample must be above 0 and at most 1, as 0.01 is, not {sample!r}")
    inputs = named_inputs(inputs)
    access = build(Access, options).knowing(inputs)
    with access.applied():
        spec = spec_from_json(options | _fields(options), tokenizer)
        job = CorpusJob(spec, inputs, None)
        with build(ExecutorOptions, options).executor(access) as executor:
            counter = _Counter(job, executor, progress or (lambda fraction: None), sample)
            estimates, independent = counter.estimates(seed)
    total = sum((each.counts for each in estimates.values()), Counter[str]())
    if warning := job.warning(total):
        warn(warning)

    def figures(counts: Counter[str], parts: list[Estimate]) -> dict[str, Any]:
        error = {} if sample is None else {"tokens_error": sampling.error_of(parts)}
        return _figures(counts) | error

    result = figures(total, independent)
    if result["dropped_rows"] and not result["documents"]:
        warn(f"every row was dropped: check {' and '.join(result['dropped_rows'])}")
    each = [{"url": url, **figures(one.counts, [one])} for url, one in estimates.items()]
    return result | {"sample": sample, "skipped": counter.skipped, "inputs": each}


def _fields(options: Mapping[str, Any]) -> dict[str, Any]:
    """Only those that bear on a count."""
    if options.get("chat"):  # a row whose labels cannot be made is a bad one
        asked = as_names(options.get("fields")) or ("labels",)
        return {"fields": ["input_ids", *(n for n in ("labels", "assistant_masks") if n in asked)]}
    fields = ["input_ids", *{"overflow_to_sample_mapping"} & {*as_names(options.get("fields"))}]
    pads = options.get("padding") or options.get("pad_to_multiple_of")
    return {"fields": [*fields, "attention_mask"] if pads else fields}


def _figures(counts: Counter[str]) -> dict[str, Any]:
    dropped = {n.removeprefix(DROPPED): rows for n, rows in counts.items() if n.startswith(DROPPED)}
    return {
        "documents": max(0, counts["documents"] + counts[ADDED] - sum(dropped.values())),
        "text_bytes": counts["text_bytes"] - counts[UNUSED_BYTES],
        "tokens": counts["tokens"],
        "dropped_rows": {name: rows for name, rows in dropped.items() if rows},
    }


def _urls(sources: Iterable[Source]) -> set[str]:
    return {source.file.url for source in sources}


def _without(sources: Iterable[Source], urls: set[str]) -> list[Source]:
    return [source for source in sources if source.file.url not in urls]


class _Counter:
    def __init__(
        self,
        job: CorpusJob,
        executor: Executor,
        progress: Callable[[float], None],
        sample: float | None,
    ) -> None:
        self._job, self._executor, self._progress = job, executor, progress
        self._fraction = sample or 1
        self._size = sum(map(decoded_size, job.files)) if self._fraction < 1 else 0
        self._cell = sampling.cell_size(self._size, self._fraction) if self._fraction < 1 else None
        corpus = scan_corpus(job.files, job.selection, part_size=self._cell)
        carried = job.carried(corpus, divide(corpus.sources, {f.url: f.url for f in job.files}))
        self._sources = corpus.sources
        self._work = _Work(job.reader_of(carried), job.bound_steps(carried))
        self.skipped = [str(problem) for problem in corpus.bad_files]

    def estimates(self, seed: int) -> tuple[dict[str, Estimate], list[Estimate]]:
        """Return that of each input, and those that the error of their sum follows from."""
        known, sources = {}, self._sources
        chosen: list[Source] = []
        unread: list[Source] = []
        if self._cell:
            chosen, unread = sampling.pool(sources, self._fraction, self._cell, seed)
            known = self._sampled(_without(sources, _urls([*chosen, *unread])), self._cell, seed)
        known |= self._whole(_without(sources, {*known, *_urls(unread)}))
        parts = [*known.values()]
        if unread:
            cells = [Cell(size_of(source), known[source.file.url].counts) for source in chosen]
            size = sum(map(size_of, [*chosen, *unread]))
            pool = sampling.extrapolate(cells, size, len(chosen) + len(unread))
            assert pool is not None
            parts.append(pool)
            # Rounding the running sum keeps the total right, however small the inputs are.
            ends = accumulate(map(size_of, unread), initial=0)
            sums = pairwise(sampling.scaled(pool.counts, end / size) for end in ends)
            for source, (before, after) in zip(unread, sums, strict=True):
                known[source.file.url] = Estimate(after - before, exact=False)
        return {file.url: known[file.url] for file, _ in sources}, parts

    def _whole(self, sources: list[Source]) -> dict[str, Estimate]:
        if not sources:
            return {}
        executor, threads = self._executor, self._job.uses_threads()
        most = executor.most_threads if threads else executor.workers
        units = divide(sources, {file.url: file.url for file, _ in sources})
        units = schedule(units, executor.workers, most, threads)
        size, done = sum(unit.size for unit in units), 0
        self._job.expect(size // executor.workers)
        counts: dict[str, Counter[str]] = {file.url: Counter() for file, _ in sources}
        skipped: list[str] = []
        with closing(executor.run(self._work.whole, units)) as events:
            for event in events:
                counts[event.url].update(event.counts)
                skipped += event.skipped
                done += event.size
                self._progress(min(1, done / size))
        self.skipped += sorted(skipped)
        return {url: Estimate(found) for url, found in counts.items()}

    def _sampled(self, sources: list[Source], cell: int, seed: int) -> dict[str, Estimate]:
        tasks = sampling.choose(sources, self._fraction, cell, seed)
        self._job.expect(int(self._size * self._fraction) // self._executor.workers)
        read = defaultdict(list)
        with closing(self._executor.run(self._work.sample, tasks)) as events:
            for done, (at, section, cells, skipped) in enumerate(events, 1):
                read[at].append((section, cells, skipped))
                self._progress(done / len(tasks))
        found = {}
        for at, source in enumerate(sources):
            parts = sorted(read[at], key=lambda part: part[0].start)
            if estimate := sampling.estimate(source, [part[:2] for part in parts]):
                found[source.file.url] = estimate
                self.skipped += [problem for part in parts for problem in part[2]]
        return found


@dataclass(frozen=True)
class _Work:
    reader: Reader
    steps: tuple[Step, ...]
    timers: Timers = field(default_factory=Timers)

    def whole(self, units: Iterator[Unit]) -> Iterator[_Counted]:
        pipeline = pipeline_of(self.reader, self.steps, self.timers, len(self.steps))
        with closing(pipeline.parts(units)) as parts:
            for part in parts:
                url, told = part.unit.source, 0
                for counts in map(self._counts, part.results()):
                    yield _Counted(url, part.size - told, counts)
                    told = part.size
                part.check_inputs()
                if problems := [*part.problems, *part.damage]:
                    yield _Counted(url, 0, Counter(), [*map(str, problems)])

    def sample(self, tasks: Iterator[Task]) -> Iterator[tuple[int, Section, list[Cell], list[str]]]:
        pipeline = pipeline_of(self.reader, self.steps, self.timers, len(self.steps))
        for at, (file, layout), stride, seed in tasks:
            (section,) = layout.sections
            rng, cells, skipped = random.Random(seed), list[Cell](), list[str]()
            unit = Unit((Span(file.url, file, layout.columns, section),))
            with closing(self.reader.read(unit)) as events:
                for piece in (event for event in events if isinstance(event, Piece)):
                    if len(cells) % stride == 0:
                        chosen = len(cells) + rng.randrange(stride)
                    counts = None
                    if len(cells) == chosen or not piece.size:  # damage has no size
                        made, problems = pipeline.results_of(piece)
                        counts = self._counts(made)
                        skipped += map(str, problems)
                    cells.append(Cell(piece.size, counts))
            self.reader.check(file)
            yield at, section, cells, skipped

    def _counts(self, made: Iterable[Made]) -> Counter[str]:
        self.timers.take()
        return sum((each.counts for each in made), Counter[str]())
