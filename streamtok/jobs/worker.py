"""What a worker does with units: it runs the steps on their parts, and commits each as a shard."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..columns.texts import as_texts
from ..corpus import Batch, Problem
from ..corpus.interface import InputFile
from ..errors import InputError
from ..executors.threads import Threads
from ..shards.manifest import Shard, fingerprint
from ..shards.store import NewShard, Store
from .exchanges.base import Exchange
from .naming import shard_name
from .output import Output, Sink
from .parts import Reader
from .pipeline import Part, Pipeline, apply_to_good_rows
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


class _Made(NamedTuple):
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
        most_rows = min(filter(None, (step.most_rows for step in self.steps)), default=None)
        pipeline = Pipeline(self.reader, partial(self._process, timers), timers, most_rows)
        commits: deque[Future[Shard]] = deque()
        unit, left = None, 0
        with ExitStack() as stack:
            threads = stack.enter_context(Threads(_COMMITS_AT_ONCE))
            stack.callback(threads.shutdown)  # a shard that is whole is kept, whatever follows
            for part in stack.enter_context(closing(pipeline.parts(units))):
                if part.unit is not unit:
                    # A unit's size is an estimate. The steps add up to it all the same.
                    yield Advance(left, {}, {})
                    unit, left = part.unit, part.unit.size
                shard = NewShard(
                    self.store, shard_name(unit.source, part.number), bool(self.exchange)
                )
                facts: dict[str, Any] = {}
                try:
                    for advance in self._write(part, shard, timers, facts):
                        yield advance._replace(size=min(advance.size, left))
                        left -= min(advance.size, left)
                except BaseException:
                    shard.close()
                    raise
                commits.append(threads.start(_commit, part, shard, facts, timers))
                while commits and (commits[0].done() or len(commits) > _COMMITS_AT_ONCE):
                    yield commits.popleft().result()
            yield from map(Future.result, commits)
        yield Advance(left, {}, timers.take())

    @cached_property
    def _stateless(self) -> int:
        """How many of the first steps run in the pipeline's threads."""
        return len([*takewhile(lambda step: not step.has_state, self.steps)])

    def _process(
        self, timers: Timers, file: InputFile, batch: Batch
    ) -> tuple[list[_Made], list[Problem]]:
        selection = self.reader.selection

        def run_steps(table: pa.Table) -> _Made:
            chain = Chain(self.steps[: self._stateless], timers)
            tables = chain.feed([table])
            texts = (piece for name in selection.texts for piece in as_texts(table[name]))
            size = sum(int(np.ptp(piece.starts)) for piece in texts)
            return _Made(tables, chain.counts + Counter(documents=len(table), text_bytes=size))

        try:
            return apply_to_good_rows(run_steps, file.url, batch, selection.read.on_error == "skip")
        except pa.ArrowException as error:
            raise InputError(
                f"{file.url} has a value that does not fit the schema of the shards ({error}): "
                "drop that column"
            ) from None

    def _write(
        self, part: Part[_Made], shard: NewShard, timers: Timers, facts: dict[str, Any]
    ) -> Generator[Advance, None, None]:
        """Write the shard's files, and put what its record will say into `facts`."""
        in_order = self.steps[self._stateless :]
        stage = self.exchange and self.exchange.stage(shard.open, shard.name)
        sink = (
            Sink(in_order, stage, timers)
            if stage
            else self.output.sink(shard.open, timers, in_order)
        )
        total: Counter[str] = Counter()
        reported = 0
        for made in part.results():
            counts = sum((each.counts for each in made), Counter[str]())
            sink.write([table for each in made for table in each.tables])
            del made
            total += counts
            yield Advance(part.size - reported, counts, timers.take())
            reported = part.size
        facts |= sink.close()._asdict()
        facts |= {name: total.pop(name, 0) for name in ("documents", "text_bytes")}
        facts |= {
            "fingerprint": fingerprint(self.identity, part.unit.inputs()),
            "counts": dict(total + sink.counts),
        }


def _commit(part: Part[_Made], shard: NewShard, facts: dict[str, Any], timers: Timers) -> Shard:
    named = part.unit.is_coalesced
    skipped = [str(each) if named else f"{each.place}: {each.cause}" for each in part.problems]
    damage = [str(each) if named else each.cause for each in part.damage]
    with shard, timers.measure("write"):
        part.check_inputs()
        return shard.commit(
            source=part.unit.source,
            part=part.number,
            last=part.last,
            skipped=tuple(skipped),
            damage="\n".join(" ".join(line.splitlines()) for line in damage) or None,
            **facts,
        )
