"""What a worker does with units: it runs the steps on their parts, and commits each as a shard."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from typing import NamedTuple

import pyarrow as pa

from ..corpus import Batch, Problem
from ..corpus.interface import InputFile
from ..errors import InputError
from ..shards.manifest import Shard, fingerprint
from ..shards.store import NewShard, Store
from ..storage.packed_list import PackedList
from .bad_rows import StepGuard, apply_to_good_rows, problems_in
from .exchanges.base import Exchange
from .executors.threads import Threads
from .naming import shard_name
from .output import Output, Sink
from .parts import Reader
from .pipeline import Part, Pipeline
from .provenance import shifted
from .steps.base import Step
from .steps.chain import Chain
from .timers import Timers
from .units import Unit

# Shards wait for the disk or the network in threads, while the next ones are made.
_COMMITS_AT_ONCE = 4


class Advance(NamedTuple):
    """What a worker has done since it last said so."""

    size: int  # as `Unit.size` measures it
    counts: Mapping[str, int]
    seconds: Mapping[str, float]


class Made(NamedTuple):
    tables: Sequence[pa.Table]
    counts: Counter[str]


@dataclass(frozen=True)
class UnitWork:
    """A unit that runs twice, anywhere, commits the same bytes under the same names."""

    reader: Reader
    steps: tuple[Step, ...]
    exchange: Exchange | None  # the first
    output: Output
    store: Store
    identity: str

    def __call__(self, units: Iterator[Unit]) -> Iterator[Advance | Shard]:
        timers = Timers()
        pipeline = pipeline_of(self.reader, self.steps, timers, self._stateless)
        commits: deque[Future[Shard]] = deque()
        unit, left = None, 0
        with ExitStack() as stack:
            threads = stack.enter_context(Threads(_COMMITS_AT_ONCE, finish=True))
            for part in stack.enter_context(closing(pipeline.parts(units))):
                if part.unit is not unit:
                    # A unit's size is an estimate. The steps add up to it all the same.
                    yield Advance(left, {}, {})
                    unit, left = part.unit, part.unit.size
                shard = _Shard(self, part, timers)
                try:
                    for advance in shard.write(self.steps[self._stateless :]):
                        yield advance._replace(size=min(advance.size, left))
                        left -= min(advance.size, left)
                except BaseException:
                    shard.files.close()
                    raise
                commits.append(threads.start(shard.commit))
                while commits and (commits[0].done() or len(commits) > _COMMITS_AT_ONCE):
                    yield commits.popleft().result()
            yield from map(Future.result, commits)
        yield Advance(left, {}, timers.take())

    @cached_property
    def _stateless(self) -> int:
        """How many of the first steps run in the pipeline's threads."""
        return len([*takewhile(lambda step: not step.has_state, self.steps)])


def process(
    steps: Sequence[Step], skips: bool, timers: Timers, file: InputFile, batch: Batch
) -> tuple[list[Made], Sequence[Problem]]:
    """Run steps that need no order on a batch. Return what they made, and the bad rows."""
    skipped: dict[int, str] = {}

    def run_steps(table: pa.Table) -> Made:
        guard = StepGuard(batch, table, skips)
        chain = Chain(steps, timers, guard)
        tables = chain.feed([table])
        skipped.update(guard.causes)
        return Made(tables, chain.counts + Counter(documents=len(table) - len(guard.causes)))

    try:
        made, problems = apply_to_good_rows(run_steps, file.url, batch, skips)
    except pa.ArrowException as error:
        raise InputError(
            f"{file.url} has a value that does not fit the schema of the shards ({error}): "
            "drop that column"
        ) from None
    return made, problems_in(file.url, batch, skipped) + problems


def pipeline_of(
    reader: Reader, steps: Sequence[Step], timers: Timers, first: int
) -> Pipeline[Made]:
    """Return a pipeline that runs the `first` of these steps."""
    most_rows = min(filter(None, (step.most_rows for step in steps)), default=None)
    return Pipeline(
        reader, partial(process, steps[:first], reader.skips, timers), timers, most_rows
    )


class _Shard:
    """A part on its way to becoming a shard."""

    def __init__(self, work: UnitWork, part: Part[Made], timers: Timers) -> None:
        self._work, self._part, self._timers = work, part, timers
        name = shard_name(part.unit.source, part.number)
        self.files = NewShard(work.store, name, staged=work.exchange is not None)
        self._counts: Counter[str] = Counter()

    def write(self, steps: Sequence[Step]) -> Generator[Advance, None, None]:
        """Write the part's rows, after the `steps` that must see them in order."""
        part, exchange, open = self._part, self._work.exchange, self.files.open
        if stage := exchange and exchange.stage(open, self.files.name):
            sink = Sink(steps, stage, self._timers)
        else:
            sink = self._work.output.sink(open, self._timers, steps)
        reported = 0
        for made in part.results():
            counts = sum((each.counts for each in made), Counter[str]())
            sink.write([shifted(table, part.first_row) for each in made for table in each.tables])
            del made
            self._counts += counts
            yield Advance(part.size - reported, counts, self._timers.take())
            reported = part.size
        self._written = sink.close(part.rows.total())
        self._counts += sink.counts

    def commit(self) -> Shard:
        part, inputs = self._part, self._part.unit.inputs()
        named = part.unit.is_coalesced
        skipped = PackedList(
            str, (str(each) if named else f"{each.place}: {each.cause}" for each in part.problems)
        )
        damage = [str(each) if named else each.cause for each in part.damage]
        with self.files, self._timers.measure("write"):
            part.check_inputs()
            return self.files.commit(
                source=part.unit.source,
                part=part.number,
                last=part.last,
                fingerprint=fingerprint(self._work.identity, inputs),
                documents=self._counts.pop("documents", 0),
                text_bytes=self._counts.pop("text_bytes", 0),
                skipped=tuple(skipped.plain),
                more_skipped=skipped.packs,
                damage="\n".join(" ".join(line.splitlines()) for line in damage) or None,
                counts=dict(self._counts),
                input_rows=tuple(part.rows[input.url] for input in inputs),
                **self._written._asdict(),
            )
