"""The sink of a job: it commits each part as a shard."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field

import pyarrow as pa

from ..pipeline.rows import Rows
from ..shards import Written
from ..shards.manifest import MATCHES_SUFFIX, Shard
from ..shards.store import NewShard, Store
from ..storage.packed_list import PackedList
from .exchanges.base import Exchange
from .executors.threads import Threads
from .holdout import SIDES
from .naming import shard_name
from .output import Output, shard_facts
from .overlaps import side_file
from .scan.sink import Part, Sink
from .scan.timers import Timers
from .scan.units import Finished, Unit

# Shards wait for the disk or the network in threads, while the next ones are made.
_COMMITS_AT_ONCE = 4
# Each write has a fixed cost, such as a row group. The few rows that a block has for the validation
# side wait for more, up to this size.
_LEAST_HELD_OUT_BYTES = 2 << 20


@dataclass
class ShardSink(Sink[tuple[str, Shard]]):
    """Yields each shard once it is committed, with its `side` of the job.

    A part that is written twice, anywhere, gives the same bytes under the same names.
    """

    store: Store
    fingerprints: Mapping[str, str]  # by the name of the unit
    output: Output
    exchange: Exchange | None  # the first, if the job has any
    staged: pa.Schema  # the columns of the rows before any shuffle
    side: str = ""
    finished: Mapping[str, Finished] = field(default_factory=dict)  # by the name of the unit

    awaits_check = True

    def open(self, stack: ExitStack, timers: Timers) -> None:
        """Start the threads that commit shards. `stack` also closes an unfinished shard."""
        self._timers, self._commits = timers, deque[Future[Shard]]()
        self._files: NewShard | None = None  # of the part that is being written
        self._threads = stack.enter_context(Threads(_COMMITS_AT_ONCE, finish=True))
        stack.callback(lambda: self._files.close() if self._files else None)

    def wants(self, unit: Unit, number: int) -> bool:
        """Tell whether this part of the unit still lacks its shard."""
        return number not in self.finished.get(unit.name, Finished()).parts

    def begin(self, part: Part) -> None:
        """Start the part's shard, with a writer that stages rows or one for the output format."""
        name, exchange = shard_name(part.unit.name, part.number), self.exchange
        files = self._files = NewShard(self.store, name, staged=exchange is not None)
        if exchange and exchange.stages_rows:
            self._writer = exchange.stage(files.open, name, self.staged)
        else:
            self._writer = self.output.writer(files.open)
        self._held, self._held_bytes = list[Rows](), 0

    def add(self, part: Part, values: list[Rows]) -> Iterable[tuple[str, Shard]]:
        """Write the batches, or hold a few validation rows until more come. Return no result."""
        self._held += values
        if self.side == SIDES[1] and not self.exchange:
            self._held_bytes += sum(c.nbytes for rows in values for c in rows.columns.values())
            if self._held_bytes < _LEAST_HELD_OUT_BYTES:
                return ()
        self._write_held()
        return ()

    def end(self, part: Part) -> Iterator[tuple[str, Shard]]:
        """Complete the shard, commit it in a thread, and yield the shards committed so far."""
        self._write_held()
        with self._timers.measure("write"):
            written = self._writer.close(part.rows_read.total())
            if part.found_items and self._files:
                self._files.open(MATCHES_SUFFIX).write(side_file(part.found_items))
        commits, files, self._files = self._commits, self._files, None
        commits.append(self._threads.start(self._commit, part, files, written))
        while commits and (commits[0].done() or len(commits) > _COMMITS_AT_ONCE):
            yield self.side, commits.popleft().result()

    def finish(self) -> Iterator[tuple[str, Shard]]:
        """Yield the side and the shard of each remaining commit, waiting for it."""
        return ((self.side, commit.result()) for commit in self._commits)

    def _write_held(self) -> None:
        """Give the writer the batches that have come since the last call."""
        held, self._held, self._held_bytes = self._held, [], 0
        if held:
            with self._timers.measure("write"):
                self._writer.write(held)

    def _commit(self, part: Part, files: NewShard, written: Written) -> Shard:
        """Record the shard and give its files their names, once its inputs have been checked."""
        inputs = part.unit.inputs
        named = len(inputs) > 1  # then each problem begins with its input's URL
        with files, self._timers.measure("write"):
            part.checked.result()
            skipped = PackedList(
                str, (str(p) if named else f"{p.place}: {p.cause}" for p in part.bad_rows)
            )
            damage = [str(each) if named else each.cause for each in part.damage]
            return files.commit(
                source=part.unit.name,
                part=part.number,
                last=part.last,
                fingerprint=self.fingerprints[part.unit.name],
                skipped=tuple(skipped.plain),
                more_skipped=skipped.packs,
                damage="\n".join(" ".join(line.splitlines()) for line in damage) or None,
                input_rows=tuple(part.rows_read[input.url] for input in inputs),
                **shard_facts(written, part.counts),
            )
