"""The output folder during a run: which earlier work stays, which goes, and what is refused."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from ..errors import InputError, StreamtokError
from ..shards.manifest import (
    FINAL,
    MANIFEST,
    RECORDS,
    SIDE,
    STAGED,
    TOKENIZER,
    DamagedManifestError,
    Manifest,
    Shard,
    complete_sources,
    digest,
    load_manifest,
    read_manifest,
    read_records,
)
from ..shards.store import CLAIM, Store
from ..storage.folder import Folder, storage_errors
from ..storage.locks import lock
from ..tokenizer import Tokenizer
from .naming import JOINED, SHUFFLED, input_name_of

_SCRATCH = f"{SIDE}/tmp"
_FINISHER = f"{STAGED}/finisher"
_REMEDY = "Check the address, the free space and your access, and run the same command again"


class Destination:
    """Holds the folder from `begin` to the end of `with`."""

    def __init__(self, folder: Folder, rank: int, world_size: int) -> None:
        self.folder = folder
        self._alone = world_size == 1
        self._role = f"rank-{rank}-of-{world_size}"
        self._scratch = f"{_SCRATCH}/{self._role}"
        self._held = ExitStack()
        self._present: dict[str, int] = {}

    def __enter__(self) -> Destination:
        return self

    def __exit__(self, *failure: object) -> None:
        self._held.close()

    def begin(
        self, plan: Manifest, tokenizer: Tokenizer, suffixes: tuple[str, ...], overwrite: bool
    ) -> Store:
        """Make the folder this job's, and put the shards that are finished into `plan`."""
        with self._errors(), ExitStack() as setup:
            for subfolder in (RECORDS, STAGED):
                self.folder.make(subfolder)
            exclusive = self.folder.local and self._lock(setup)
            self.folder.make(self._scratch)
            # Listed first, so that each file of ours in the list has its record by the next step.
            self._list()
            old, ours = self._read_earlier(overwrite)
            self._refuse_foreign_files(plan, ours, suffixes)
            start_over = overwrite or (exclusive and not ours)
            if old and not start_over:
                self._check_same_job(old, plan, tokenizer)
            bases = plan.bases()
            claim = digest(plan.settings, bases).encode()
            if start_over:
                bases.clear()
            for name in _reassigned(old, plan) if old else ():
                bases.pop(name, None)

            store = self._store = Store(self.folder, self._scratch, claim)
            if old or start_over:
                self.folder.write(CLAIM, claim, self._scratch)
            else:
                self.folder.create(CLAIM, claim)
            store.check_claim()
            for shard in ours:
                if bases.get(shard.source) != shard.basis:
                    self._remove_files(shard)
                    self.folder.remove(shard.record_name)
            current = [shard for shard in ours if bases.get(shard.source) == shard.basis]
            plan.add(self._finished(current))
            if start_over:
                # Gone first, so that it never stands beside another job's tokenizer.
                self.folder.remove(MANIFEST)
            if start_over or not old or self._stored_tokenizer(plan) is None:
                store.write(TOKENIZER, tokenizer._json_bytes())
            store.write(MANIFEST, plan.to_bytes())
        return store

    def refresh(self, manifest: Manifest) -> None:
        """Add the shards that other ranks have finished."""
        if not self._alone:
            with self._errors():
                recorded = load_manifest(self.folder).shards
                self._list()
                manifest.add(self._finished(recorded))

    def elect_finisher(self) -> bool:
        """Tell whether this rank is the one to run the second phase."""
        if self._alone:
            return True
        with self._errors():
            self.folder.create(_FINISHER, self._role.encode())
            return self.folder.read(_FINISHER) == self._role.encode()

    def end(self, manifest: Manifest) -> None:
        """Save the manifest, and remove what a complete job no longer needs."""
        self._store.write(MANIFEST, manifest.to_bytes())
        if manifest.two_phases and not manifest.unfinished():
            with self._errors():
                for name in self.folder.sizes(STAGED):
                    self.folder.remove(name)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        with storage_errors(f"use the folder {self.folder.url}", _REMEDY):
            yield

    def _lock(self, setup: ExitStack) -> bool:
        """Lock a local folder, and tell whether no other run can be in it."""
        folder, held = self.folder, self._held
        busy = f"another run is writing to {folder.url}: wait for it, or choose another folder"
        locked = lock(held, folder.path(f"{SIDE}/lock"), shared=not self._alone, busy=busy)
        if not self._alone:
            lock(held, folder.path(f"{SIDE}/lock-{self._role}"), busy=busy)
            lock(setup, folder.path(f"{SIDE}/lock-setup"))
        if locked:
            scratch = folder.path(_SCRATCH if self._alone else self._scratch)
            shutil.rmtree(scratch, ignore_errors=True)
            held.callback(shutil.rmtree, scratch, ignore_errors=True)
        return locked and self._alone

    def _list(self) -> None:
        self._present = self.folder.sizes() | self.folder.sizes(STAGED)

    def _read_earlier(self, overwrite: bool) -> tuple[Manifest | None, list[Shard]]:
        """Return the earlier manifest, and every shard that a run has recorded here."""
        try:
            old = read_manifest(self.folder)
        except DamagedManifestError:
            if not overwrite:
                raise
            old = None
        return old, old.shards if old else read_records(self.folder, set())

    def _finished(self, shards: list[Shard]) -> list[Shard]:
        whole = [
            shard
            for shard in shards
            if all(self._present.get(file.name) == file.size for file in shard.files)
        ]
        # Once the second phase is over, its staged files are not missed.
        return shards if FINAL in complete_sources(whole) else whole

    def _remove_files(self, shard: Shard) -> None:
        for file in shard.files:
            self.folder.remove(file.name)

    def _refuse_foreign_files(
        self, plan: Manifest, ours: list[Shard], suffixes: tuple[str, ...]
    ) -> None:
        names = {SHUFFLED, JOINED} if plan.two_phases else {input.name for input in plan.inputs}
        for name in self._present.keys() - {file.name for shard in ours for file in shard.files}:
            stems = (name.removesuffix(suffix) for suffix in suffixes if name.endswith(suffix))
            in_the_way = any(input_name_of(stem) in names for stem in stems)
            if in_the_way and self.folder.fs.exists(self.folder.path(name)):
                raise InputError(
                    f"{self.folder.url}/{name} has the name of a shard, but no job recorded it: "
                    "move it away, or choose another folder"
                )

    def _check_same_job(self, old: Manifest, plan: Manifest, tokenizer: Tokenizer) -> None:
        if self._holds(old, plan, tokenizer):
            plan.tokenizer = old.tokenizer
        if differences := _differences(old, plan):
            raise InputError(
                f"{self.folder.url} holds a job with {'; '.join(differences)}. Choose another "
                "folder, or use --overwrite to remove its shards and start over"
            )
        # An input that has merely moved is still the same one.
        urls = {input.url for input in plan.inputs}
        same = {replace(input, url="") for input in plan.inputs}
        bases = old.bases()
        current = [shard for shard in old.shards if bases.get(shard.source) == shard.basis]
        finished = self._finished(current)
        stored = complete_sources(finished) & {shard.source for shard in finished if shard.files}
        for input in old.inputs:
            gone = input.url not in urls and replace(input, url="") not in same
            if gone and input.name in stored and (FINAL in stored or not old.two_phases):
                raise InputError(
                    f"{self.folder.url} holds the tokens of {input.url}, which is not among the "
                    "inputs now. Name it again, or delete its shards, or use --overwrite"
                )

    def _holds(self, old: Manifest, plan: Manifest, tokenizer: Tokenizer) -> bool:
        """Tell whether the earlier job had this tokenizer, under any name and in any spelling."""
        if old.tokenizer["sha256"] == plan.tokenizer["sha256"]:
            return True
        with suppress(StreamtokError):
            if stored := self._stored_tokenizer(old):
                return Tokenizer.from_buffer(stored).to_str() == tokenizer.to_str()
        return False

    def _stored_tokenizer(self, manifest: Manifest) -> bytes | None:
        """Return the folder's copy of the tokenizer, unless it is lost or changed."""
        stored = self.folder.read(TOKENIZER) or b""
        intact = hashlib.sha256(stored).hexdigest() == manifest.tokenizer["sha256"]
        return stored if intact else None


def _reassigned(old: Manifest, plan: Manifest) -> list[str]:
    """The names that have passed from one input to another, which may match it in size and time."""
    now = {input.url: input.name for input in plan.inputs}
    return [input.name for input in old.inputs if now.get(input.url, input.name) != input.name]


def _differences(old: Manifest, plan: Manifest) -> list[str]:
    found = [
        f"{name}={old.options.get(name)!r}, not {value!r}"
        for name, value in plan.options.items()
        if old.options.get(name) != value
    ]
    if old.tokenizer != plan.tokenizer:
        found.insert(0, f"another tokenizer ({old.tokenizer['name']})")
    if not found and old.settings != plan.settings:
        found = [
            f"{_column(old, name)}, where these inputs give {_column(plan, name)}"
            for name in old.schema | plan.schema
            if old.schema.get(name) != plan.schema.get(name)
        ] or [f"its columns in another order ({', '.join(old.schema)})"]
    return found


def _column(manifest: Manifest, name: str) -> str:
    kind = manifest.schema.get(name)
    return f"a column {name!r} of {kind}" if kind else f"no column {name!r}"
