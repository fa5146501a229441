"""Makes the output of a shuffled or joined job from its staged shards."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..corpus.interface import choose_part_size
from ..errors import RESUME
from ..shards import Written
from ..shards.manifest import FINAL, MERGED, STAGED, Manifest, Shard, ShardFile
from ..shards.store import NewShard, Store
from ..storage.folder import Folder, storage_errors
from .join import join_megatron
from .naming import JOINED
from .shuffle import DATA, Merge, RunWriter, plan_merges
from .sink import Output


class Step(NamedTuple):
    """Makes one shard, by a merge or else by joining the staged pairs `joined`."""

    name: str
    source: str
    part: int = 0
    last: bool = True
    merge: Merge | None = None
    joined: tuple[str, ...] = ()


def remove_damaged(folder: Folder, files: Iterator[ShardFile]) -> Iterator[str]:
    """Remove each staged file that has changed, so that the next run makes it anew, and name it."""
    for file in files:
        with storage_errors(f"read {folder.url}/{file.name}", RESUME):
            folder.fs.invalidate_cache()
            if folder.checksum(file.name) != file.sha256:
                folder.remove(file.name)
                yield file.name


def rounds(manifest: Manifest) -> Iterator[list[Step]]:
    """Yield the steps that are left, a round at a time. Add each round's shards to `manifest`."""
    position = {input.name: at for at, input in enumerate(manifest.inputs)}
    staged = [shard for shard in manifest.shards if shard.source in position]
    staged.sort(key=lambda shard: (position[shard.source], shard.part))
    joins = manifest.options["join"]

    if manifest.options["shuffle"] is not None:
        merges = _plan_shuffle(staged, manifest.options["shard_size"])
        for round in merges:
            source = FINAL if round[0].final and not joins else MERGED
            yield _unfinished(
                manifest,
                [
                    Step(merge.name, source, part, part + 1 == len(round), merge)
                    for part, merge in enumerate(round)
                ],
            )
        if merges and not joins:
            return
        made = {shard.name: shard for shard in manifest.shards if shard.source == MERGED}
        staged = [made[merge.name] for merge in merges[-1]] if merges else []
    # With nothing to shuffle, this step only records that the job is complete.
    pairs = tuple(shard.name for shard in staged if shard.rows)
    yield _unfinished(manifest, [Step(JOINED, FINAL, joined=pairs)])


def _plan_shuffle(staged: list[Shard], shard_size: int | None) -> list[list[Merge]]:
    sizes = {
        shard.name: file.size
        for shard in staged
        for file in shard.files
        if file.name.endswith(DATA)
    }
    text_bytes = sum(shard.text_bytes for shard in staged)
    return plan_merges(sizes, shards=-(-text_bytes // choose_part_size(text_bytes, shard_size)))


def _unfinished(manifest: Manifest, steps: list[Step]) -> list[Step]:
    finished = {(shard.source, shard.name) for shard in manifest.shards}
    return [step for step in steps if (step.source, step.name) not in finished]


@dataclass(frozen=True)
class SecondPhaseWork:
    output: Output
    store: Store
    basis: str

    def __call__(self, steps: Iterator[Step]) -> Iterator[Shard]:
        for step in steps:
            with NewShard(self.store, step.name, staged=step.source != FINAL) as shard:
                with storage_errors(f"read the files in {self.store.folder.url}/{STAGED}", RESUME):
                    written, documents = self._write(step, shard)
                yield shard.commit(
                    source=step.source,
                    part=step.part,
                    last=step.last,
                    basis=self.basis,
                    documents=documents,
                    text_bytes=0,
                    skipped=(),
                    **written._asdict(),
                )

    def _write(self, step: Step, shard: NewShard) -> tuple[Written, int]:
        """Return what was written, and from how many rows."""
        fs, staging = self.store.folder.fs, self.store.folder.path(STAGED)
        fs.invalidate_cache()
        if step.merge is None:
            written = join_megatron(fs, [f"{staging}/{name}" for name in step.joined], shard.open)
            return written, written.rows
        sink = self.output.sink(shard.open) if step.merge.final else RunWriter(shard.open)
        documents = 0
        for table in step.merge.tables(fs, staging):
            documents += table.num_rows
            sink.write(table)
        return sink.close(), documents
