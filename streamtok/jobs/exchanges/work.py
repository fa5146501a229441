"""Carries out a job's exchanges: which tasks each round has, and what a worker does with one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...errors import RESUME
from ...shards.manifest import FINAL, MERGED, STAGED, Manifest, Shard, ShardFile
from ...shards.store import NewShard, Store
from ...storage.folder import Folder, storage_errors
from ..output import Output, OutputOptions, shard_facts
from ..scan.meter import Advance
from ..scan.timers import Timers
from .base import Exchange, Gather
from .join import Joining
from .merges import has_intact_blocks


class ExchangeTask(NamedTuple):
    """One shard that an exchange is to make, with its place in the manifest."""

    gather: Gather
    source: str
    part: int
    last: bool

    @property
    def key(self) -> tuple[str, str]:
        """The key that its shard will have in the manifest: the source and the name."""
        return self.source, self.gather.name


def rounds(
    exchanges: Sequence[Exchange], manifest: Manifest, output: OutputOptions
) -> Iterator[tuple[str, list[Shard], list[ExchangeTask]]]:
    """Yield each round's phase, the shards that its exchange starts from, and its tasks.

    A round's shards must be in `manifest` before the next is drawn.
    """
    staged = manifest.encoded()
    for exchange in exchanges:
        planned = exchange.rounds(staged, manifest, output)
        if not planned and exchange is exchanges[-1]:
            planned = [[Joining(())]]  # writes no file, and records that the job is complete
        tasks = []
        for gathers in planned:
            source = FINAL if exchange is exchanges[-1] and gathers is planned[-1] else MERGED
            count = len(gathers)
            tasks = [
                ExchangeTask(each, source, at, at + 1 == count) for at, each in enumerate(gathers)
            ]
            yield exchange.phase, staged, tasks
        made = {shard.key: shard for shard in manifest.shards}
        staged = [made[task.key] for task in tasks]


def remove_damaged(folder: Folder, files: Iterator[ShardFile]) -> Iterator[str]:
    """Remove each staged file that fails its checksum, and yield its name.

    The next run makes it anew.
    """
    for file in files:
        with storage_errors(f"read {folder.url}/{file.name}", RESUME):
            if not _is_intact(folder, file):
                folder.remove(file.name)
                yield file.name


def _is_intact(folder: Folder, file: ShardFile) -> bool:
    """Tell whether a staged file matches its checksum or, if it has none, those of its blocks."""
    if file.sha256:
        return folder.checksum(file.name) == file.sha256
    return has_intact_blocks(folder, file.name)


@dataclass(frozen=True)
class ExchangeWork:
    """Runs the tasks of one round of a shuffle or join in a worker, and commits their shards."""

    output: Output
    store: Store
    fingerprint: str

    def __call__(self, tasks: Iterator[ExchangeTask]) -> Iterator[tuple[Shard, Advance]]:
        """Write and commit each task's shard, and yield it with an `Advance`."""
        folder, timers = self.store.folder, Timers()
        for gather, source, part, last in tasks:
            with NewShard(self.store, gather.name, staged=source != FINAL) as files:
                with storage_errors(f"read the files in {folder.url}/{STAGED}", RESUME):
                    facts = shard_facts(*gather.write(folder, files.open, self.output, timers))
                shard = files.commit(
                    source=source, part=part, last=last, fingerprint=self.fingerprint, **facts
                )
            yield shard, Advance(1, seconds=timers.take())
