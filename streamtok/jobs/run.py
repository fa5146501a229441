"""Carries out a plan: finds the work that is left, and hands it to an executor."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Protocol

from ..errors import JobError
from ..executors.pool import Result, Task, Work
from ..shards.manifest import FINAL, Manifest, Shard
from ..shards.store import Store
from .destination import Destination
from .plan import Plan
from .report import Progress, Report, make_report
from .second_phase import SecondPhaseWork, remove_damaged, rounds
from .shards import EncodeTask, EncodeWork
from .units import Finished, Reader, plan_units


class Executor(Protocol):
    @property
    def workers(self) -> int: ...

    def run(
        self, work: Work[Task, Result], tasks: Sequence[Task]
    ) -> Generator[Result, None, None]: ...


class Run:
    def __init__(
        self,
        plan: Plan,
        destination: Destination,
        store: Store,
        started: float,
        progress: Callable[[Progress], None] | None,
    ) -> None:
        self._plan = plan
        self._manifest = plan.manifest
        self._destination = destination
        self._store = store
        self._started = started
        self._progress = progress
        self._written: set[str] = set()
        self._documents = self._text_bytes = 0

    def execute(self, executor: Executor, rank: int, world_size: int) -> Report:
        manifest, destination = self._manifest, self._destination
        if manifest.unfinished():
            self._encode(executor, rank, world_size)
            destination.refresh(manifest)
        # Of several ranks, the one that finds the first phase complete goes on to the second.
        if manifest.unfinished() and not manifest.unfinished_inputs():
            elected = destination.elect_finisher()
            destination.refresh(manifest)
            if elected and manifest.unfinished():
                self._mix(executor)
        destination.end(manifest)
        url = destination.folder.url
        return make_report(url, manifest, self._written, self._text_bytes, self._seconds())

    def _encode(self, executor: Executor, rank: int, world_size: int) -> None:
        plan, manifest = self._plan, self._manifest
        finished = _finished_parts(manifest)
        units = plan_units(
            plan.corpus, executor.workers, finished=finished, rank=rank, world_size=world_size
        )
        names, bases = {input.url: input.name for input in manifest.inputs}, manifest.bases()
        tasks = [EncodeTask(unit, name := names[unit.file.url], bases[name]) for unit in units]
        work = EncodeWork(
            Reader(plan.corpus),
            plan.encoder,
            plan.corpus.schema,
            plan.output(),
            self._store,
            staged=manifest.two_phases,
            shuffle=plan.options.shuffle,
        )
        done, total = 0, sum(unit.size for unit in units)
        shards = []
        self._tell("Encoding", 0 if total else 1)
        with closing(executor.run(work, tasks)) as events:
            for event in events:
                if isinstance(event, Shard):
                    shards.append(event)
                else:
                    done += event.size
                    self._documents += event.documents
                    self._text_bytes += event.text_bytes
                    self._tell("Encoding", done / total)
        self._record(shards)

    def _mix(self, executor: Executor) -> None:
        self._check_staged(executor)
        work = SecondPhaseWork(self._plan.output(), self._store, self._manifest.bases()[FINAL])
        for steps in filter(None, rounds(self._manifest)):
            phase = "Shuffling" if steps[0].merge else "Joining"
            shards: list[Shard] = []
            self._tell(phase, 0)
            with closing(executor.run(work, steps)) as results:
                for shard in results:
                    shards.append(shard)
                    self._tell(phase, len(shards) / len(steps))
            self._record(shards)

    def _check_staged(self, executor: Executor) -> None:
        """Damage to what other runs staged would reach the output under a valid checksum."""
        folder = self._destination.folder
        files = [
            file
            for shard in self._manifest.shards
            if shard.source != FINAL and shard.record_name not in self._written
            for file in shard.files
        ]
        if damaged := sorted(executor.run(partial(remove_damaged, folder), files)):
            raise JobError(
                f"{folder.url}/{damaged[0]} did not match its checksum, and was removed: "
                "run the same command again, without any --rank, to make it anew"
            )

    def _record(self, shards: list[Shard]) -> None:
        self._manifest.add(shards)
        self._written.update(shard.record_name for shard in shards)

    def _tell(self, phase: str, fraction: float) -> None:
        if self._progress:
            now = Progress(phase, fraction, self._documents, self._text_bytes, self._seconds())
            self._progress(now)

    def _seconds(self) -> float:
        return time.perf_counter() - self._started


def _finished_parts(manifest: Manifest) -> dict[str, Finished]:
    parts: dict[str, set[int]] = defaultdict(set)
    for shard in manifest.shards:
        parts[shard.source].add(shard.part)
    lasts = {shard.source: shard.part for shard in manifest.shards if shard.last}
    return {
        input.url: Finished(frozenset(parts[input.name]), lasts.get(input.name))
        for input in manifest.inputs
    }
