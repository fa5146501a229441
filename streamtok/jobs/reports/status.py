"""How far a job has come, from its records alone."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...shards.folder_files import faulty_folder_files
from ...shards.manifest import MANIFEST, Manifest
from ...shards.reading.mix_sources import stale_sources
from ...shards.records import load_manifest, no_job_in
from ...storage.folder import Folder
from ..ranks import HEARTBEAT_SECONDS, RANKS, RankRecord, read_rank_records
from .opening import opened, reading
from .sides import sides_of

VERSION = 1
_SILENT_BEATS = 5


@dataclass(frozen=True)
class RankStatus:
    """What one rank is doing, or how it ended."""

    rank: int
    state: str  # as in `RankRecord`, or "lost", "outdated" or "not started"
    error: str | None = None
    host: str | None = None


@dataclass(frozen=True)
class Status:
    """How far a job has come. The fields are the keys of `status --json`."""

    version: int
    folder: str
    complete: bool
    inputs: int
    encoded_inputs: int
    skipped_inputs: int
    shards: int
    documents: int
    tokens: int
    world_size: int
    ranks: list[RankStatus]
    submit_again: list[int]
    changed_sources: list[str]  # of a mix: those that have changed since it took from them
    absent_sources: list[str]  # those that have moved, are gone or cannot be read
    sides: dict[str, Status] = field(default_factory=dict)  # of a holdout, by name


def status(
    output: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
) -> Status:
    """Return what a job has done and what its ranks are doing, without reading any shard.

    Raises `InputError` if the folder holds no job.
    """
    with opened(output, None, storage_options) as (folder, _), reading(folder):
        if sides := sides_of(folder):
            below = {name: side or Folder(f"{folder.url}/{name}") for name, side in sides.items()}
            return _of_holdout(folder, {name: _of_job(side) for name, side in below.items()})
        if not folder.exists(MANIFEST) and not folder.sizes(RANKS):
            raise no_job_in(folder)
        return _of_job(folder)


def _of_holdout(folder: Folder, sides: dict[str, Status]) -> Status:
    """Return the status of a job with a holdout, from those of its sides.

    One command writes both, so a rank is done once it has done each.
    """
    both = [*sides.values()]
    world_size = max(side.world_size for side in both)
    left = [side for side in both if not side.complete]
    ranks = []
    for rank in range(world_size):
        states = [side.ranks[rank] for side in left if side.world_size == world_size]
        states = states if len(states) == len(left) else [*states, RankStatus(rank, "not started")]
        busy = sorted(states, key=lambda each: (each.state != "running", each.state == "done"))
        ranks.append(busy[0] if busy else RankStatus(rank, "done"))
    again = {rank for side in left for rank in side.submit_again}
    again |= {rank.rank for rank in ranks if rank.state == "not started"}
    return Status(
        version=VERSION,
        folder=folder.url,
        complete=not left,
        inputs=max(side.inputs for side in both),
        encoded_inputs=min(side.encoded_inputs for side in both),
        skipped_inputs=max(side.skipped_inputs for side in both),
        shards=sum(side.shards for side in both),
        documents=max(side.documents for side in both),  # each side reads them all
        tokens=sum(side.tokens for side in both),
        world_size=world_size,
        ranks=ranks,
        submit_again=[rank for rank in sorted(again) if ranks[rank].state != "running"],
        changed_sources=[url for side in both for url in side.changed_sources],
        absent_sources=[url for side in both for url in side.absent_sources],
        sides=sides,
    )


def _of_job(folder: Folder) -> Status:
    """Return the status of one job, which may not have been started."""
    records = read_rank_records(folder)
    # A first rank may have failed before it stored anything else.
    planned = folder.exists(MANIFEST)
    manifest = load_manifest(folder) if planned else Manifest(0, {}, {}, {}, "")
    finished = planned and not manifest.unfinished()
    complete = finished and not any(faulty_folder_files(folder, manifest))
    changed_sources, absent_sources = stale_sources(manifest)
    owner = manifest.owner()
    # A command that was refused before it joined the job says nothing of the job's ranks.
    newest = max(records, key=lambda record: (record.owner == owner, record.updated), default=None)
    world_size = newest.world_size if newest else 1
    latest = {record.rank: record for record in records if record.world_size == world_size}
    ranks = [_rank_status(rank, latest.get(rank), owner, complete) for rank in range(world_size)]
    running = any(rank.state == "running" for rank in ranks)
    failed = [rank.rank for rank in ranks if rank.state not in ("running", "done", "waiting")]
    # Ranks that wait for the others have nothing to do until those have encoded their share.
    ready = not manifest.unfinished_inputs() or not running
    again = sorted(failed + [rank.rank for rank in ranks if rank.state == "waiting" and ready])
    skipped = sum(input.skipped is not None for input in manifest.inputs)
    left = 0 if finished else len(manifest.unfinished_inputs())
    return Status(
        version=VERSION,
        folder=folder.url,
        complete=complete,
        inputs=len(manifest.inputs),
        encoded_inputs=len(manifest.inputs) - skipped - left,
        skipped_inputs=skipped,
        shards=sum(bool(shard.files) for shard in manifest.outputs()),
        documents=sum(shard.documents for shard in manifest.encoded()),
        tokens=sum(shard.tokens for shard in manifest.encoded()) or manifest.tokens(),
        world_size=world_size,
        ranks=ranks,
        submit_again=[] if complete else again if again or running else [*range(world_size)],
        changed_sources=changed_sources,
        absent_sources=absent_sources,
    )


def _rank_status(rank: int, record: RankRecord | None, owner: str, complete: bool) -> RankStatus:
    """Return a rank's state from its last record. `owner` tells the folder's present job."""
    if record and record.state == "running" and not _is_lost(record):
        return RankStatus(rank, "running", None, record.host)
    if complete or record is None:
        return RankStatus(rank, "done" if complete else "not started", None, record and record.host)
    state = "lost" if record.state == "running" else record.state
    if state in ("done", "waiting") and record.owner != owner:
        state = "outdated"
    return RankStatus(rank, state, record.error, record.host)


def _is_lost(record: RankRecord) -> bool:
    """Tell whether a rank that was running has fallen silent, or its process is gone."""
    if time.time() - record.updated > _SILENT_BEATS * HEARTBEAT_SECONDS:
        return True
    here = record.host == socket.gethostname() and os.path.isdir("/proc/self")
    return here and not os.path.exists(f"/proc/{int(record.pid)}")
