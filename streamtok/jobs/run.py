"""Carries out a job: settles its plan, finds the work that is left, and hands it to an executor."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ..errors import JobError
from ..pipeline.pickling import SEMANTICS
from ..shards.manifest import FINAL, Manifest, Shard
from ..shards.records import read_manifest
from ..storage.addresses import is_remote
from ..storage.failures import ChangedError
from ..storage.remote import concurrently
from .corrections import refuse_other_shards
from .destination import Destination
from .exchanges.runs import CHECKSUMS
from .exchanges.work import ExchangeWork, Task, remove_damaged, rounds
from .executors.interface import Executor, Work
from .job import Job
from .meter import Meter
from .plan import Plan
from .ranks import Heartbeat, Rank, all_encoded
from .report import Report, make_report
from .units import Unit, finished_parts, schedule, unfinished
from .worker import UnitWork

# With more units than this, a rank reads the others' records only once all have done their share.
_FEW_UNITS = 1000


class Run:
    def __init__(
        self,
        job: Job,
        destination: Destination,
        rank: Rank,
        executor: Executor,
        meter: Meter,
    ) -> None:
        self._job = job
        self._destination = destination
        self._rank = rank
        self._executor = executor
        self._meter = meter
        self._exchanged = False  # whether this rank has done its share of the last round
        self._written: set[tuple[str, str]] = set()

    def execute(self, overwrite: bool) -> Report:
        destination, rank = self._destination, self._rank
        # A run on its own refuses bad inputs before it makes the folder.
        draft = self._draft(overwrite) if rank.alone else None
        destination.enter()
        with Heartbeat(destination.folder, destination.scratch, rank) as heartbeat:
            if draft:
                plan, manifest = self._begin(*draft, overwrite), draft[1]
                heartbeat.owner = plan.owner
                self._encode(plan, manifest, plan.units())
                whole = True
            else:
                plan, manifest, whole = self._encode_as_rank(heartbeat)
            if whole and manifest.unfinished() and not manifest.unfinished_inputs():
                manifest = self._exchange(plan, manifest)
            complete = whole and not manifest.unfinished()
            if complete:
                destination.end(plan, manifest)
            elif rank.shuffle_by_rank and not self._exchanged:
                heartbeat.outcome = "waiting"
        warning = self._job.warning(manifest.counts())
        url, meter = destination.folder.url, self._meter
        return make_report(url, manifest, complete, self._written, warning, meter)

    @cached_property
    def _key(self) -> str:
        return self._job.key()

    def _encode_as_rank(self, heartbeat: Heartbeat) -> tuple[Plan, Manifest, bool]:
        """The ranks of a large job do not all list its inputs. One does, before it is complete."""
        if plan := self._plan_taken_on_trust():
            heartbeat.owner = plan.owner
            manifest, whole = self._encode_share(plan)
            if not whole or plan.key == self._key:
                return plan, manifest, whole
        inputs = self._job.count_inputs()
        plan = self._destination.shared_plan(self._key, inputs, self._plan_for_all)
        heartbeat.owner = plan.owner
        return plan, *self._encode_share(plan)

    def _plan_taken_on_trust(self) -> Plan | None:
        """Return the stored plan, if it is large and this rank's own inputs are as it says."""
        with self._destination.errors():
            plan = Plan.stored(self._destination.folder, request=self._job.request())
        if plan is None or self._sees_whole(plan):
            return None
        files = [
            *{span.file: None for unit in plan.units(*self._rank.share) for span in unit.spans}
        ]
        try:
            concurrently(self._job.reader(plan).check, files, any(is_remote(f.url) for f in files))
        except ChangedError:
            return None
        return plan

    def _sees_whole(self, plan: Plan) -> bool:
        with self._destination.errors():
            return len(plan.lines) <= _FEW_UNITS or all_encoded(self._destination.folder)

    def _draft(self, overwrite: bool) -> tuple[Plan, Manifest]:
        folder = self._destination.folder
        with self._destination.errors():
            plan = None if overwrite else Plan.stored(folder, key=self._key)
            stored = plan and read_manifest(folder)
        if plan and stored and stored.head() == plan.head:
            plan, tokenizer = replace(plan, request=self._job.request()), self._job.tokenizer.facts
            return plan, replace(stored, semantics=SEMANTICS, tokenizer=tokenizer, shards=[])
        return self._job.make_plan(self._key)

    def _plan_for_all(self) -> Plan:
        return self._begin(*self._job.make_plan(self._key), overwrite=False)

    def _begin(self, plan: Plan, manifest: Manifest, overwrite: bool) -> Plan:
        review = partial(self._review, plan, manifest)
        return self._destination.begin(plan, manifest, self._job, overwrite, review)

    def _review(self, plan: Plan, new: Manifest, old: Manifest) -> None:
        """Refuse to go on with shards that today's rules would not give. `new` has those."""
        if not new.unfinished():
            new.semantics = old.semantics
        elif old.semantics < SEMANTICS and "mix" not in new.options:
            work = self._unit_work(plan, new)
            refuse_other_shards(old.semantics, new, plan.units(), work, self._executor)

    def _unit_work(self, plan: Plan, manifest: Manifest) -> UnitWork:
        job = self._job
        return UnitWork(
            job.reader(plan),
            job.unit_steps(plan.carried),
            job.exchanges[0] if job.exchanges else None,
            job.output(plan.carried, manifest.tokenizer),
            self._destination.store(plan),
            manifest.identity,
        )

    def _encode_share(self, plan: Plan) -> tuple[Manifest, bool]:
        """Return what this rank knows afterwards, and whether that is the whole job."""
        destination, units = self._destination, plan.units(*self._rank.share)
        destination.store(plan).check_owner()
        whole = destination.whole_job() if self._sees_whole(plan) else None
        manifest = whole or destination.share(plan, units)
        self._encode(plan, manifest, units)
        return (destination.whole_job(whole), True) if self._sees_whole(plan) else (manifest, False)

    def _encode(self, plan: Plan, manifest: Manifest, units: Sequence[Unit]) -> None:
        job, executor = self._job, self._executor
        if manifest.unfinished():
            threads = job.uses_threads()
            most = executor.most_threads if threads else executor.workers
            left = unfinished(units, finished_parts(manifest.shards))
            tasks = schedule(left, executor.workers, most, threads)
            work = self._unit_work(plan, manifest)
            size = sum(unit.size for unit in tasks)
            job.expect(size // executor.workers)
            self._meter.begin("Encoding", size)
            self._run(work, tasks, manifest)
            self._meter.end()
        if len(plan.lines) > _FEW_UNITS:
            with self._destination.errors():
                self._rank.mark_encoded(self._destination.folder)

    def _exchange(self, plan: Plan, manifest: Manifest) -> Manifest:
        """One rank does it all: the first to find every input staged. Or each does its share."""
        destination, job = self._destination, self._job
        by_rank = self._rank.shuffle_by_rank and not self._rank.alone
        if not by_rank and not destination.elect_finisher():
            return manifest
        if not by_rank:
            if not self._rank.alone and not destination.whole_job(manifest).unfinished():
                return manifest
            self._check_staged(manifest.shards)
        output = job.output(plan.carried, manifest.tokenizer)
        work = ExchangeWork(output, destination.store(plan), manifest.fingerprints()[FINAL])
        rank, world_size = self._rank.share if by_rank else (0, 1)
        for phase, staged, tasks in rounds(job.exchanges, manifest, job.asked):
            if own := _left(tasks[rank::world_size], manifest):
                if by_rank:
                    self._check_staged(shard for shard in staged if not _checks_itself(shard))
                self._meter.begin(phase, len(own))
                self._run(work, own, manifest)
                if by_rank:
                    destination.whole_job(manifest)
            if _left(tasks, manifest):
                self._exchanged = tasks[0].source == FINAL
                break
        return manifest

    def _check_staged(self, shards: Iterable[Shard]) -> None:
        """Damage to what other runs staged would reach the output under a valid checksum."""
        folder = self._destination.folder
        files = [
            file
            for shard in shards
            if shard.source != FINAL and shard.key not in self._written
            for file in shard.all_files
        ]
        if damaged := sorted(self._executor.run(partial(remove_damaged, folder), files)):
            raise JobError(
                f"{folder.url}/{damaged[0]} did not match its checksum, and was removed: "
                "run the same command again, without any --rank, to make it anew"
            )

    def _run(self, work: Work[Any, Any], tasks: Sequence[Any], manifest: Manifest) -> None:
        shards = []
        with closing(self._executor.run(work, tasks)) as events:
            for event in events:
                if isinstance(event, Shard):
                    shards.append(event)
                else:
                    self._meter.add(event)
        manifest.add(shards)
        self._written.update(shard.key for shard in shards)


def _checks_itself(shard: Shard) -> bool:
    """The checksums of a run's blocks spare each rank of a shuffle the reading of all of it."""
    return any(file.name.endswith(CHECKSUMS) for file in shard.files)


def _left(tasks: Sequence[Task], manifest: Manifest) -> list[Task]:
    finished = {shard.key for shard in manifest.shards}
    return [task for task in tasks if task.key not in finished]
