"""The output folder during a run: its locks, its plan, and the shards that it holds."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice

from ..shards.folder_files import (
    refuse_foreign_folder_files,
    withdraw_folder_files,
    write_folder_files,
)
from ..shards.manifest import (
    DEDUP_FILES,
    MANIFEST,
    ORIGINS,
    RECORDS,
    SIDE,
    STAGED,
    TOKENIZER,
    Manifest,
    Shard,
)
from ..shards.records import (
    DamagedManifestError,
    load_manifest,
    no_job_in,
    read_manifest,
    read_records,
    record_name,
    saved_manifest,
)
from ..shards.store import OWNER, Store
from ..storage.folder import Folder, storage_errors
from ..storage.listing import tree_of
from ..storage.locks import lock
from ..storage.remote import concurrently
from . import resuming, settling
from .duplicates.options import DEDUP
from .job import Job
from .naming import shard_name
from .plan import PLAN, Plan
from .ranks import RANKS, Rank, planning_turn
from .scan.units import Unit

_SCRATCH = f"{SIDE}/tmp"
_FIRST_OWNER = f"{SIDE}/claim"  # its name in version 1
_REMEDY = "Check the address, the free space and your access, and run the same command again"
_PARTS_AT_ONCE = 16


class Destination(ExitStack):
    """A job's output folder during one run. It is locked from `enter` to the end of `with`."""

    def __init__(self, folder: Folder, rank: Rank, other_sides: Sequence[Folder] = ()) -> None:
        """Name this rank's scratch folder. `other_sides` are a holdout's later folders."""
        super().__init__()
        self.folder, self._other_sides = folder, other_sides
        self.scratch = f"{_SCRATCH}/{rank.name}"
        self._rank = rank

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turn a failure of storage into a `JobError` that names the folder."""
        with storage_errors(f"use the folder {self.folder.url}", _REMEDY):
            yield

    def earlier_jobs(self) -> list[tuple[Folder, Manifest]]:
        """Return this folder and the other sides that hold a job, each with its manifest's head.

        For a lone run, a local folder with no finished shard is left out, since that job is
        replaced.
        """
        with self.errors():
            return [
                (folder, head)
                for folder in (self.folder, *self._other_sides)
                if (head := saved_manifest(folder, head_only=True))
                and not (folder.local and self._rank.alone and not folder.sizes(RECORDS))
            ]

    def enter(self) -> None:
        """Make the subfolders. If local, also take the locks and empty the scratch folder."""
        folder, alone = self.folder, self._rank.alone
        with self.errors():
            for subfolder in (RECORDS, STAGED, ORIGINS, RANKS):
                folder.make(subfolder)
            if folder.local:
                busy = (
                    f"another run is writing to {folder.url}: wait for it, or choose another folder"
                )
                lock(self, folder.path(f"{SIDE}/lock"), shared=not alone, busy=busy)
                if not alone:
                    lock(self, folder.path(f"{SIDE}/lock-{self._rank.name}"), busy=busy)
                scratch = folder.path(_SCRATCH if alone else self.scratch)
                shutil.rmtree(scratch, ignore_errors=True)
                self.callback(shutil.rmtree, scratch, ignore_errors=True)
            folder.make(self.scratch)

    def store(self, plan: Plan) -> Store:
        """Return the store through which a run with this plan writes."""
        return Store(self.folder, self.scratch, plan.owner)

    def shared_plan(self, job: Job, make: Callable[[], Plan]) -> Plan:
        """Return the stored plan if it still fits, or else that of `make`, which one rank calls.

        The other ranks wait meanwhile, and then read it.
        """
        inputs, sound_plan = job.count_inputs(), partial(self._sound_plan, job)
        with self.errors():
            plan = sound_plan()
        if plan is not None:
            return plan
        with ExitStack() as turn:
            with self.errors():
                if self.folder.local:
                    lock(turn, self.folder.path(f"{SIDE}/lock-setup"))
                else:
                    turn.enter_context(planning_turn(self.folder, self._rank, sound_plan, inputs))
                plan = sound_plan()
            return plan or make()

    def _sound_plan(self, job: Job) -> Plan | None:
        """Return the stored plan, or None unless it fits the inputs and the folder's files."""
        plan = Plan.stored(self.folder, job.request())
        manifest = plan and saved_manifest(self.folder)
        if not plan or not manifest or not self.folder.exists(TOKENIZER):
            return None
        if manifest.owner() != plan.owner or not job.has_inputs(manifest.inputs):
            return None
        listed = manifest.shards
        return plan if not listed or resuming.finished(listed, self._list()) == listed else None

    def begin(
        self,
        plan: Plan,
        manifest: Manifest,
        job: Job,
        overwrite: bool,
        review: Callable[[Manifest], None],
    ) -> Plan:
        """Make the folder this job's, add its finished shards to `manifest`, return the plan.

        This stores the tokenizer, manifest and plan, and removes outdated shards. It raises
        `InputError` if the folder holds another job, unless `overwrite`.

        `review` sees an earlier job that is to be continued, before anything is changed.
        """
        folder = self.folder
        with self.errors():
            # Listed first, so that each file of ours in the list has its record by the next step.
            present = self._list()
            old, ours = self._read_earlier(overwrite)
            resuming.refuse_foreign_files(folder, manifest, ours, present)
            refuse_foreign_folder_files(folder, manifest)
            start_over = overwrite or (self.folder.local and self._rank.alone and not ours)
            kept = []
            if old and not start_over:
                resuming.continue_job(folder, old, manifest, job)
                old.shards = resuming.finished(old.current(ours), present)
                resuming.refuse_lost_inputs(folder, old, manifest, old.shards)
                if job.reads_paths:
                    resuming.refuse_moved_inputs(folder, old, manifest)
            if not start_over:
                moved = resuming.reassigned(old, manifest) if old else set()
                kept = [shard for shard in manifest.current(ours) if shard.source not in moved]
            if old:
                kept = settling.unchanged(kept, old, manifest.options)
            kept = resuming.without_outdated_exchanges(kept, present)
            manifest.add(resuming.finished(kept, present))
        if old and not start_over:
            review(old)

        owner = manifest.owner()
        plan = replace(plan, head=manifest.head(), owner=owner)
        store = self.store(plan)
        with self.errors():
            for other in self._other_sides if overwrite else ():
                with Destination(other, self._rank) as side:
                    side.clear()
            is_ours = folder.read(OWNER) == owner.encode()
            if overwrite or (old and DEDUP in old.options and not is_ours):
                self.clear_dedup_files()
            if not is_ours or start_over:
                self._take_over(owner, replaces=bool(old or start_over))
            withdraw_folder_files(folder, manifest)
            keys = {(shard.key, shard.fingerprint) for shard in kept}
            for shard in ours:
                if (shard.key, shard.fingerprint) not in keys:
                    self._remove(shard)
            if start_over:
                # Gone first, so that it never stands beside another job's tokenizer.
                folder.remove(MANIFEST)
            if start_over or not old or resuming.stored_tokenizer(folder, manifest) is None:
                store.write(TOKENIZER, job.tokenizer.content)
            if old and old.inputs != manifest.inputs:
                folder.remove(PLAN)  # a plan is checked by the inputs that the manifest lists
            store.write(MANIFEST, manifest.to_bytes())
            # Last, since other ranks take it as the sign that all this is done.
            store.write(PLAN, plan.to_bytes())
        return plan

    def clear(self) -> None:
        """Remove the folder's job, if it has one, and stop any run that is writing to it."""
        if self.folder.exists(MANIFEST) or self.folder.sizes(RECORDS):
            self.enter()
            self.folder.remove(OWNER)
            withdraw_folder_files(self.folder)
            for shard in self._read_earlier(overwrite=True)[1]:
                self._remove(shard)
            for name in (PLAN, MANIFEST, *self._rank.outdated(self.folder)):
                self.folder.remove(name)

    def _remove(self, shard: Shard) -> None:
        """Remove a shard's files and its record."""
        for name in (*(file.name for file in shard.all_files), record_name(shard.key)):
            self.folder.remove(name)

    def whole_job(self, known: Manifest | None = None) -> Manifest:
        """Return the manifest with the finished shards of all ranks.

        A `known` manifest is updated in place, by reading only the records that it lacks.
        """
        with self.errors():
            manifest = known or load_manifest(self.folder)
            if known:
                seen = {record_name(shard.key) for shard in known.shards}
                added = read_records(self.folder, self.folder.sizes(RECORDS).keys() - seen)
                known.add(known.current(added))
            manifest.shards = resuming.finished(manifest.shards, self._list())
        return manifest

    def share(self, plan: Plan, units: Sequence[Unit]) -> Manifest:
        """Return a manifest with these units' shards alone, without reading the others' records."""
        inputs = {input.name: input for unit in units for input in unit.inputs}
        manifest = Manifest(**plan.head, inputs=list(inputs.values()))
        with self.errors():
            if DEDUP in manifest.options:  # then each fingerprint covers the earlier inputs too
                if (saved := saved_manifest(self.folder)) is None:
                    raise no_job_in(self.folder)
                manifest.inputs = saved.inputs
            shards = manifest.current(self._records_of(units))
            names = [file.name for shard in shards for file in shard.all_files]
            manifest.add(resuming.finished(shards, self._sizes_of(names)))
        return manifest

    def elect_finisher(self) -> bool:
        """Claim the running of the exchanges, and tell whether this rank holds the claim."""
        if self._rank.alone:
            return True
        finisher = f"{STAGED}/finisher-of-{self._rank.world_size}"
        with self.errors():
            self.folder.create(finisher, self._rank.name.encode())
            return self.folder.read(finisher) == self._rank.name.encode()

    def end(self, plan: Plan, manifest: Manifest) -> None:
        """Write a complete job's manifest and folder files, and remove any exchange's staging."""
        self.store(plan).write(MANIFEST, manifest.to_bytes())
        with self.errors():
            write_folder_files(self.store(plan), manifest)
        if manifest.has_exchange:
            with self.errors():
                # In threads even on a disk, which takes a while to free a large file.
                concurrently(self.folder.remove, self.folder.sizes(STAGED), remote=True)

    def clear_dedup_files(self) -> None:
        """Remove the hashes and rows that deduplication has stored in the folder."""
        with self.errors():
            if self.folder.sizes(DEDUP_FILES):
                from .duplicates.workspace import clear_workspace

                clear_workspace(self.folder)

    def _take_over(self, owner: str, replaces: bool) -> None:
        """Write this job's digest as the folder's owner. Raise `JobError` if another run wins.

        With `replaces`, it overwrites an earlier owner, and removes the plan and the ranks' marks.
        """
        folder = self.folder
        if replaces:
            folder.write(OWNER, owner.encode(), self.scratch)
            for name in (PLAN, _FIRST_OWNER, *self._rank.outdated(folder)):
                folder.remove(name)
        else:
            folder.create(OWNER, owner.encode())
        Store(folder, self.scratch, owner).check_owner()

    def _list(self) -> dict[str, int]:
        """Return the size of each shard file, staged file and file of origins, by its name."""
        listings = concurrently(self.folder.sizes, ["", STAGED, ORIGINS], not self.folder.local)
        return {name: size for listing in listings for name, size in listing.items()}

    def _sizes_of(self, names: list[str]) -> dict[str, int]:
        """Return the size of each of these files that exists, without listing the folder."""
        tree = tree_of(self.folder.url)[0]
        entries = concurrently(tree.entry, [*map(self.folder.path, names)], not self.folder.local)
        return {name: entry.size or 0 for name, entry in zip(names, entries, strict=True) if entry}

    def _read_earlier(self, overwrite: bool) -> tuple[Manifest | None, list[Shard]]:
        """Return the earlier manifest or None, and every shard that is recorded here.

        A damaged manifest raises `DamagedManifestError`, unless `overwrite`.
        """
        try:
            old = read_manifest(self.folder)
        except DamagedManifestError:
            if not overwrite:
                raise
            old = None
        return old, old.shards if old else read_records(self.folder)

    def _records_of(self, units: Sequence[Unit]) -> list[Shard]:
        """Return the recorded shards of these units, without listing the folder.

        The parts of a stream are not counted in advance, so its records are sought until they end.
        """
        found: list[Shard] = []
        parts = {at: unit.wanted() for at, unit in enumerate(units)}
        while parts:
            keys = {
                (units[at].name, shard_name(units[at].name, number)): at
                for at, numbers in parts.items()
                for number in islice(numbers, units[at].section.parts or _PARTS_AT_ONCE)
            }
            shards = read_records(self.folder, map(record_name, keys))
            parts = {keys[shard.key]: parts[keys[shard.key]] for shard in shards}
            found += shards
        return found
