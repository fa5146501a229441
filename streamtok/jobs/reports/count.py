"""Counts the documents, bytes and tokens of a corpus, by running a job that stores nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from ...corpus import SurveyedFile
from ...corpus.interface import Section
from ...corpus.streams import decoded_size
from ...errors import InputError, warn
from ...options import as_names, build, taking
from ...pipeline.counts import Counts
from ...pipeline.rows import Rows
from ...storage.access import Access
from ..corpus_job import READ_OPTIONS, CorpusJob
from ..duplicates.options import DedupOptions
from ..encode import STEP_OPTIONS, steps_of
from ..executors.interface import Executor
from ..executors.options import ExecutorOptions
from ..inputs import named_inputs
from ..overlaps import CountedOverlaps, PartMatches
from ..scan.files import size_of
from ..scan.limit import Limit
from ..scan.loop import scan
from ..scan.meter import Meter
from ..scan.sink import Part, Sink
from ..scan.source import Source
from ..scan.units import Unit
from . import sampling
from .sampling import Cell, Estimate

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ...keywords import CountKeywords

OPTIONS = (*READ_OPTIONS, Limit, *STEP_OPTIONS, DedupOptions, ExecutorOptions, Access)


@taking(*OPTIONS)
def count(
    inputs: Any,
    *,
    tokenizer: Any,
    sample: float | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
    **options: Unpack[CountKeywords],
) -> dict[str, Any]:
    """Count what a job with these options would store, and write nothing.

        counts = count("corpus/", tokenizer="tokenizer.json", where="score >= 3")
        print(counts["documents"], counts["tokens"])

    The result is the dict that `streamtok count --json` prints: "documents", "text_bytes", "tokens"
    and "dropped_rows" by step, the same with a "url" for each of the "inputs", and the rows and
    files that were "skipped". With `decontaminate`, "overlaps" has a summary of each benchmark, and
    "matches" each item that a row has.

    Args:
        inputs: What `encode_files` takes.
        tokenizer: What `streamtok.encoder` takes.
        sample: Encode about this share, and estimate the rest. "tokens_error" then bounds the
            estimate at 95%.
        seed: Chooses the sample.
        progress: Is called with the share of the work that is done.
    """
    if sample is not None and not 0 < sample <= 1:
        raise InputError(f"sample must be above 0 and at most 1, as 0.01 is, not {sample!r}")
    if sample is not None and options.get("limit") is not None:
        raise InputError("sample and limit each choose a part of the inputs: give one of them")
    if sample is not None and sample < 1 and build(DedupOptions, options).dedup:
        raise InputError("a sample lacks most copies of its rows: leave out sample, or dedup")
    inputs = named_inputs(inputs)
    access = build(Access, options).knowing(inputs)
    with access.applied():
        job = CorpusJob(steps_of(tokenizer, options | _fields(options)), options, inputs, None)
        with build(ExecutorOptions, options).executor(access) as executor:
            counter = _CorpusCount(job, executor, progress or (lambda fraction: None), sample)
            estimates, independent = counter.estimates(seed)
    total = sum((each.counts for each in estimates.values()), Counter[str]())
    if warning := job.warning(Counts.from_json(total)):
        warn(warning)

    def figures(counts: Counter[str], parts: list[Estimate]) -> dict[str, Any]:
        """Return the figures of these counts, with the error of the tokens for a sample."""
        error = {} if sample is None else {"tokens_error": sampling.error_of(parts)}
        return _figures(counts) | error

    result = figures(total, independent)
    if result["dropped_rows"] and not result["documents"]:
        warn(f"every row was dropped: check {' and '.join(result['dropped_rows'])}")
    found = counter.overlaps.to_json(Counts.from_json(total))
    each = [{"url": url, **figures(one.counts, [one])} for url, one in estimates.items()]
    return result | {"sample": sample, "skipped": counter.skipped, "inputs": each} | found


def _fields(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `{"fields": [...]}` with `input_ids` and the other fields that bear on a count."""
    if options.get("chat"):  # a row whose labels cannot be made is a bad one
        asked = as_names(options.get("fields")) or ("labels",)
        return {"fields": ["input_ids", *(n for n in ("labels", "assistant_masks") if n in asked)]}
    fields = ["input_ids", *{"overflow_to_sample_mapping"} & {*as_names(options.get("fields"))}]
    pads = options.get("padding") or options.get("pad_to_multiple_of")
    return {"fields": [*fields, "attention_mask"] if pads else fields}


def _figures(stored: Counter[str]) -> dict[str, Any]:
    """Return the documents, text bytes, tokens and dropped rows in these counts, by name."""
    counts = Counts.from_json(stored)
    return {
        "documents": max(0, counts.rows),
        "text_bytes": counts.text_bytes - counts.unused_bytes,
        "tokens": counts.tokens,
        "dropped_rows": dict(counts.dropped),
    }


def _urls(files: Iterable[SurveyedFile]) -> set[str]:
    """Return the set of the files' URLs."""
    return {each.file.url for each in files}


def _without(files: Iterable[SurveyedFile], urls: set[str]) -> list[SurveyedFile]:
    """Return the files whose URL is not among `urls`."""
    return [each for each in files if each.file.url not in urls]


class _CountedPart(NamedTuple):
    """The counts of each block of a part, and the rows and files that it left out."""

    url: str
    section: Section
    number: int
    cells: list[Cell]
    skipped: list[str]
    matches: PartMatches


class _CountSink(Sink[_CountedPart]):
    """Stores nothing, and yields each part's counts."""

    def reduce(self, rows: Rows) -> None:
        """Discard the rows, since only their counts are needed."""
        return None

    def begin(self, part: Part) -> None:
        """Start an empty list of the part's cells, one for each block."""
        self._cells: list[Cell] = []
        self._size = self._rows = 0

    def add(self, part: Part, values: list[Any]) -> Iterable[_CountedPart]:
        """Move the part's latest counts into the cell of their block. Return no result yet.

        A block that a sample passes over gets a cell without counts.
        """
        if part.blocks > len(self._cells):
            is_read = part.rows_read.total() > self._rows or part.size == self._size
            self._cells.append(Cell(part.size - self._size, Counter() if is_read else None))
            self._size, self._rows = part.size, part.rows_read.total()
        if self._cells and (counts := self._cells[-1].counts) is not None:
            counts.update(part.counts.to_json())
            part.counts = Counts()
        return ()

    def end(self, part: Part) -> Iterable[_CountedPart]:
        """Return one result: the part's cells, skipped rows and files, and benchmark matches."""
        skipped = [*map(str, part.bad_rows), *map(str, part.damage)]
        place = part.unit.name, part.unit.section, part.number
        return [_CountedPart(*place, self._cells, skipped, PartMatches.of(part))]


class _CorpusCount:
    """Counts a job's inputs: all of each, or a `sample`."""

    def __init__(
        self,
        job: CorpusJob,
        executor: Executor,
        progress: Callable[[float], None],
        sample: float | None,
    ) -> None:
        """Survey the inputs, cut them into units, and learn the columns of any opaque steps."""
        self._executor, self._fraction = executor, sample or 1
        self._meter = Meter(lambda meter: progress(meter.progress().fraction))
        size = sum(map(decoded_size, job.listing.files))
        self._cell = sampling.cell_size(size, self._fraction) if self._fraction < 1 else None
        source = job.new_source(self._cell)
        places = {file.url: at for at, file in enumerate(source.files)}
        # In input order, by which dedup chooses the first copies.
        self._units = sorted(source.units(), key=lambda unit: places[unit.name])
        schemas = job.learn_schemas(source, self._units)
        self._files, self._source = source.corpus.sources, job.source(schemas)
        self._operators = job.fitted(schemas)[0]
        self.overlaps = CountedOverlaps(job.bound.operators)
        self._run: Callable[..., Generator[_CountedPart, None, None]] = scan
        if job.dedup:
            from ..duplicates.scans import scan_without_copies

            self._run = partial(scan_without_copies, job.dedup)
        self.skipped = [str(problem) for problem in source.corpus.bad_files]

    def estimates(self, seed: int) -> tuple[dict[str, Estimate], list[Estimate]]:
        """Scan the inputs or a sample, and return the estimated counts of each by its URL.

        The second result has the independent estimates, from which the error of the sum follows.
        """
        known, files = {}, self._files
        chosen: list[SurveyedFile] = []
        unread: list[SurveyedFile] = []
        if self._cell:
            chosen, unread = sampling.pool(files, self._fraction, self._cell, seed)
            known = self._sampled(_without(files, _urls([*chosen, *unread])), self._cell, seed)
        known |= self._whole(_without(files, {*known, *_urls(unread)}))
        parts = [*known.values()]
        if unread:
            cells = [Cell(size_of(each), known[each.file.url].counts) for each in chosen]
            size = sum(map(size_of, [*chosen, *unread]))
            pool = sampling.extrapolate(cells, size, len(chosen) + len(unread))
            assert pool is not None
            parts.append(pool)
            # Rounding the running sum keeps the total right, however small the inputs are.
            ends = accumulate(map(size_of, unread), initial=0)
            sums = pairwise(sampling.scaled(pool.counts, end / size) for end in ends)
            for each, (before, after) in zip(unread, sums, strict=True):
                known[each.file.url] = Estimate(after - before, exact=False)
        return {file.url: known[file.url] for file, _ in files}, parts

    def _whole(self, files: list[SurveyedFile]) -> dict[str, Estimate]:
        """Scan these inputs whole, and return their exact counts by URL."""
        urls = _urls(files)
        parts = self._scan(self._source, [unit for unit in self._units if unit.name in urls])
        self.skipped += sorted(line for own in parts.values() for p in own for line in p.skipped)
        for url in (each.file.url for each in files):
            self.overlaps.add(url, [part.matches for part in parts[url]], is_whole=True)
        cells = {url: [cell for part in parts[url] for cell in part.cells] for url in urls}
        return {url: Estimate(sampling.total(own)) for url, own in cells.items()}

    def _sampled(self, files: list[SurveyedFile], cell: int, seed: int) -> dict[str, Estimate]:
        """Scan a sample of each input, and return estimates by URL where the sample allows one.

        `cell` is the bytes in each sampled stretch. This also notes skipped rows and overlaps.
        """
        source = sampling.choose(self._source, files, self._fraction, cell, seed)
        parts, found = self._scan(source, [*source.units()]), {}
        for each in files:
            own, sections = parts[each.file.url], defaultdict[Section, list[Cell]](list)
            for part in own:
                sections[part.section] += part.cells
            if estimate := sampling.estimate(each, [*sections.items()]):
                found[each.file.url] = estimate
                self.overlaps.add(each.file.url, [part.matches for part in own], is_whole=False)
                self.skipped += [line for part in own for line in part.skipped]
        return found

    def _scan(self, source: Source, units: list[Unit]) -> defaultdict[str, list[_CountedPart]]:
        """Return the counted parts of these units in order, by the URL of their input."""
        by_url = defaultdict(list)
        if units:
            parts = self._run(
                source, self._operators, _CountSink(), self._executor, self._meter, units
            )
            with closing(parts):
                for part in sorted(parts, key=lambda part: (part.section.start, part.number)):
                    by_url[part.url].append(part)
        return by_url
