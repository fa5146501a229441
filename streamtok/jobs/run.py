"""Carries out a job: settles its plan, finds the work that is left, and hands it to an executor."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from ..errors import JobError, warn
from ..pipeline.counts import Counts
from ..pipeline.pickling import SEMANTICS
from ..shards.manifest import FINAL, Manifest, Shard
from ..shards.records import read_manifest, read_runs
from ..storage.addresses import is_remote
from ..storage.failures import ChangedError
from ..storage.remote import concurrently
from .corrections import refuse_other_shards
from .destination import Destination
from .exchanges.runs import CHECKSUMS
from .exchanges.work import ExchangeTask, ExchangeWork, remove_damaged, rounds
from .executors.interface import Executor
from .job import Job
from .overlaps import write_overlaps
from .plan import Plan
from .ranks import Heartbeat, Rank, all_encoded
from .report import Report, make_report
from .run_record import RunRecord
from .scan.meter import Meter
from .scan.units import Finished, Unit, finished_parts, unfinished
from .shard_sink import ShardSink

# With more units than this, a rank reads the others' records only once all have done their share.
_FEW_UNITS = 1000


def execute(runs: Sequence[Run], overwrite: bool) -> list[Report]:
    """Do a job's work in each of its folders, and return a report for each.

    One pass over the inputs serves them all.
    """
    with ExitStack() as stack:
        for run in runs:
            run.enter(stack, overwrite and run is runs[0])
        if runs[0].rank.alone:
            _encode(runs)
        else:
            _encode_as_rank(runs)
        reports = [run.finish() for run in runs]
        if runs[0].job.dedup and all(report.complete for report in reports):
            runs[0].end_deduplication()
        return reports


def _encode_as_rank(runs: Sequence[Run]) -> None:
    """Encode this rank's share of each run, by the stored plan if that can be trusted.

    In a large job, only a rank that sees all shares lists the inputs. If they have changed, it
    encodes by a new plan.
    """
    plans = [run.plan_taken_on_trust() for run in runs]
    if all(plan and plans[0] and plan.lines == plans[0].lines for plan in plans):
        for run, plan in zip(runs, filter(None, plans), strict=True):
            run.take_share(plan)
        _encode(runs)
        if all(not run.is_whole or run.job.has_inputs(run.manifest.inputs) for run in runs):
            return
    for run in runs:
        run.take_share(run.shared_plan())
    _encode(runs)


def _encode(runs: Sequence[Run]) -> None:
    """Scan the parts that any of the runs lacks, and add the new shards to their manifests."""
    first, waits = runs[0], False
    if left := [r for r in runs if r.manifest.unfinished() and r.manifest.unfinished_inputs()]:
        sinks = {run.job.side: run.sink(run.manifest) for run in left}
        made = {side: list[Shard]() for side in sinks}
        units = unfinished(first.units, _finished_in_all([*sinks.values()]))
        if (results := first.scan(sinks, units)) is None:
            waits = True
        else:
            with closing(results):
                for side, shard in results:
                    made[side].append(shard)
        for run in left:
            run.add(made[run.job.side])
    for run in runs:
        run.end_encoding(waits)


def _finished_in_all(sinks: Sequence[ShardSink]) -> dict[str, Finished]:
    """Return the parts that every sink has, by the name of their unit."""
    common = dict(sinks[0].finished)
    for sink in sinks[1:]:
        for name, (parts, last) in common.items():
            common[name] = Finished(parts & sink.finished.get(name, Finished()).parts, last)
    return common


class Run:
    """One process's work in one output folder."""

    plan: Plan
    manifest: Manifest  # with the shards that this run knows of
    units: Sequence[Unit]  # this rank's share
    is_whole: bool  # whether the manifest covers all ranks' shares

    def __init__(
        self,
        job: Job,
        destination: Destination,
        rank: Rank,
        executor: Executor,
        meter: Meter,
        record: RunRecord,
    ) -> None:
        """Prepare the run and its heartbeat. The folder is not touched before `enter`."""
        self.job, self.rank, self.executor, self.meter = job, rank, executor, meter
        self._destination, self._record = destination, record
        self._heartbeat = Heartbeat(destination.folder, destination.scratch, rank)
        self._exchanged = False  # whether this rank has done its share of the last round
        self._waits = False  # whether it cannot encode until the other ranks have hashed
        self._written: set[tuple[str, str]] = set()

    def enter(self, stack: ExitStack, overwrite: bool) -> None:
        """Lock the folder and keep a heartbeat while `stack` lasts. A lone run also plans."""
        # A run on its own refuses bad inputs before it makes the folder.
        draft = self._draft(overwrite) if self.rank.alone else None
        self._destination.enter()
        stack.enter_context(self._heartbeat)
        if draft:
            self.plan, self.manifest = self._begin(*draft, overwrite), draft[1]
            self.units, self.is_whole = self.plan.units(), True
            self._heartbeat.owner = self.plan.owner
            self._record.begin(
                self._destination.store(self.plan), self.manifest.identity, overwrite
            )

    def plan_taken_on_trust(self) -> Plan | None:
        """Return the stored plan after checking only this rank's inputs, or else None.

        It is None if there is no such plan, if one of those inputs has changed, or if the job is
        small or all ranks have encoded.
        """
        with self._destination.errors():
            plan = Plan.stored(self._destination.folder, self.job.request())
        if plan is None or self._sees_whole(plan):
            return None
        units = [*{unit.name: unit for unit in plan.units(*self.rank.share)}.values()]
        remote = any(is_remote(unit.inputs[0].url) for unit in units)
        try:
            concurrently(self.job.source(plan.schemas).check, units, remote)
        except ChangedError:
            return None
        return plan

    def shared_plan(self) -> Plan:
        """Return the plan for the inputs as they are now. One rank makes it for all."""
        make = lambda: self._begin(*self.job.make_plan(), overwrite=False)  # noqa: E731
        return self._destination.shared_plan(self.job, make)

    def take_share(self, plan: Plan) -> None:
        """Adopt this rank's units of a plan, and learn which of their shards are finished."""
        destination = self._destination
        self.plan, self.units = plan, plan.units(*self.rank.share)
        self._heartbeat.owner = plan.owner
        destination.store(plan).check_owner()
        self._record.begin(destination.store(plan), plan.head["identity"])
        self.is_whole = self._sees_whole(plan)
        self.manifest = (
            destination.whole_job() if self.is_whole else destination.share(plan, self.units)
        )

    def sink(self, manifest: Manifest, plan: Plan | None = None) -> ShardSink:
        """Return the sink that writes the shards which a manifest lacks."""
        job, plan = self.job, plan or self.plan
        return ShardSink(
            self._destination.store(plan),
            manifest.fingerprints(),
            job.output(plan.schemas, manifest.tokenizer),
            job.exchanges[0] if job.exchanges else None,
            job.stages(plan.schemas).staged,
            job.side,
            finished_parts(manifest.shards),
        )

    def scan(
        self, sinks: Mapping[str, ShardSink], units: Sequence[Unit]
    ) -> Generator[tuple[str, Shard], None, None] | None:
        """Return the scan of these units, or None if dedup must first wait for other ranks."""
        job, plan = self.job, self.plan
        if job.dedup is None:
            return job.scan(plan.schemas, sinks, self.executor, units, self.meter)
        from .duplicates.scans import Deduplication
        from .duplicates.workspace import Workspace

        work = Deduplication(
            job.dedup,
            job.source(plan.schemas),
            job.scanned(plan.schemas),
            job.stages(plan.schemas).staged,
            job.holdout,
            Workspace.of_plan(self._destination.store(plan), plan),
            self.executor,
            self.meter,
        )
        if not (found := work.stored_result()):
            if not (self.rank.alone or work.hash_share(self.rank, self.units)):
                return None
            order = [input.source for input in self.manifest.inputs if input.skipped is None]
            found = work.find(plan.units(), order)
        return work.scan(found, sinks, units)

    def add(self, shards: Sequence[Shard]) -> None:
        """Note shards that this run has committed."""
        self.manifest.add(shards)
        self._written.update(shard.key for shard in shards)

    def end_encoding(self, waits: bool) -> None:
        """Mark this rank's share of a large job as encoded, unless it `waits` for others.

        If it is time to, this also reads all ranks' shards into the manifest.
        """
        destination, self._waits = self._destination, waits
        if len(self.plan.lines) > _FEW_UNITS and not waits:
            with destination.errors():
                self.rank.mark_encoded(destination.folder)
        if not self.rank.alone and self._sees_whole(self.plan):
            self.manifest = destination.whole_job(self.manifest if self.is_whole else None)
            self.is_whole = True

    def finish(self) -> Report:
        """Run any exchanges that are due, write a complete job's last files, and return the report.

        Exchanges are due once all inputs are staged.
        """
        manifest = self.manifest
        if self.is_whole and manifest.unfinished() and not manifest.unfinished_inputs():
            self._exchange()
        complete = self.is_whole and not manifest.unfinished()
        self._record.end(self._destination.folder.url)
        if complete:
            with self._destination.errors():
                manifest.runs = read_runs(self._destination.folder, manifest.identity)
            self._destination.end(self.plan, manifest)
        elif self._waits or (self.rank.shuffle_by_rank and not self._exchanged):
            self._heartbeat.outcome = "waiting"
        warning = self.job.warning(Counts.from_json(manifest.counts()))
        if warning and self._written and not self.meter.has_warned:  # it came up in an exchange
            warn(warning)
        url = self._destination.folder.url
        store = self._destination.store(self.plan)
        found = write_overlaps(store, manifest, self.job.bound.operators) if complete else ()
        report = make_report(url, manifest, complete, self._written, warning, self.meter)
        return replace(report, overlaps=found)

    def end_deduplication(self) -> None:
        """Remove the files of deduplication, once every side of the job is complete."""
        self._destination.clear_dedup_files()

    def _sees_whole(self, plan: Plan) -> bool:
        """Tell whether to read all ranks' records: if the job is small, or all have encoded."""
        with self._destination.errors():
            return len(plan.lines) <= _FEW_UNITS or all_encoded(self._destination.folder)

    def _draft(self, overwrite: bool) -> tuple[Plan, Manifest]:
        """Return a plan and a shardless manifest: the stored ones if they fit, or else new ones.

        With `overwrite` they are always new.
        """
        folder, job = self._destination.folder, self.job
        with self._destination.errors():
            plan = None if overwrite else Plan.stored(folder, job.request())
            stored = plan and read_manifest(folder)
        if plan and stored and stored.head() == plan.head and job.has_inputs(stored.inputs):
            tokenizer = job.tokenizer.facts
            return plan, replace(stored, semantics=SEMANTICS, tokenizer=tokenizer, shards=[])
        return job.make_plan()

    def _begin(self, plan: Plan, manifest: Manifest, overwrite: bool) -> Plan:
        """Make the folder this job's, and return the plan as it is stored there."""
        review = partial(self._review, plan, manifest)
        return self._destination.begin(plan, manifest, self.job, overwrite, review)

    def _review(self, plan: Plan, new: Manifest, old: Manifest) -> None:
        """Raise `InputError` if `new` keeps shards of `old` that today's rules would not give.

        A job that is complete is not checked, and keeps its old version of the rules.
        """
        if not new.unfinished():
            new.semantics = old.semantics
        elif old.semantics < SEMANTICS and "mix" not in new.options:
            sink = self.sink(new, plan)
            refuse_other_shards(old.semantics, new, plan, self.job, sink, self.executor)

    def _exchange(self) -> None:
        """Run the exchanges if this rank is elected to or, with `shuffle_by_rank`, its share.

        A rank stops at the first round that other ranks have yet to finish.
        """
        destination, job, manifest = self._destination, self.job, self.manifest
        by_rank = self.rank.shuffle_by_rank and not self.rank.alone
        if not by_rank:
            if not destination.elect_finisher():
                return
            if not self.rank.alone and not destination.whole_job(manifest).unfinished():
                return
            self._check_staged(manifest.shards)
        output = job.output(self.plan.schemas, manifest.tokenizer)
        work = ExchangeWork(output, destination.store(self.plan), manifest.fingerprints()[FINAL])
        rank, world_size = self.rank.share if by_rank else (0, 1)
        for phase, staged, tasks in rounds(job.exchanges, manifest, job.asked):
            if own := _left(tasks[rank::world_size], manifest):
                if by_rank:
                    self._check_staged(shard for shard in staged if not _checks_itself(shard))
                self._run_round(phase, work, own)
                if by_rank:
                    destination.whole_job(manifest)
            if _left(tasks, manifest):
                self._exchanged = tasks[0].source == FINAL
                break

    def _run_round(self, phase: str, work: ExchangeWork, tasks: Sequence[ExchangeTask]) -> None:
        """Run the tasks of one round of an exchange, and add their shards to the manifest."""
        shards, meter = [], self.meter
        meter.phase = phase
        meter.begin(len(tasks), self.executor.workers)
        with closing(self.executor.run(work, tasks)) as results:
            for shard, advance in results:
                shards.append(shard)
                meter.add(advance)
        self.add(shards)

    def _check_staged(self, shards: Iterable[Shard]) -> None:
        """Remove damaged files that other runs staged, and raise `JobError` if there are any.

        Otherwise the damage would get a valid checksum in the output.
        """
        folder = self._destination.folder
        files = [
            file
            for shard in shards
            if shard.source != FINAL and shard.key not in self._written
            for file in shard.all_files
        ]
        if damaged := sorted(self.executor.run(partial(remove_damaged, folder), files)):
            raise JobError(
                f"{folder.url}/{damaged[0]} did not match its checksum, and was removed: "
                "run the same command again, without any --rank, to make it anew"
            )


def _checks_itself(shard: Shard) -> bool:
    """Tell whether a staged shard has a checksum for each block, so no rank need read it whole."""
    return any(file.name.endswith(CHECKSUMS) for file in shard.files)


def _left(tasks: Sequence[ExchangeTask], manifest: Manifest) -> list[ExchangeTask]:
    """Return the tasks whose shards the manifest lacks."""
    finished = {shard.key for shard in manifest.shards}
    return [task for task in tasks if task.key not in finished]
