"""How far a job has come, from its records alone."""

from __future__ import annotations

import os
import socket
import time
from dataclasses import dataclass
from typing import Any

from ...shards.manifest import MANIFEST, Manifest
from ...shards.records import load_manifest, no_job_in
from ..ranks import HEARTBEAT_SECONDS, RankRecord, read_rank_records
from .opening import opened, reading

VERSION = 1
_SILENT_BEATS = 5


@dataclass(frozen=True)
class RankStatus:
    rank: int
    state: str  # as in `RankRecord`, or "lost", "outdated" or "not started"
    error: str | None = None
    host: str | None = None


@dataclass(frozen=True)
class Status:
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


def status(output: str | os.PathLike[str], **options: Any) -> Status:
    with opened(output, options) as (folder, _), reading(folder):
        records = read_rank_records(folder)
        # A first rank may have failed before it stored anything else.
        planned = folder.exists(MANIFEST)
        if not planned and not records:
            raise no_job_in(folder)
        manifest = load_manifest(folder) if planned else Manifest(0, {}, {}, {}, "")
    complete = planned and not manifest.unfinished()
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
    left = 0 if complete else len(manifest.unfinished_inputs())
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
    )


def _rank_status(rank: int, record: RankRecord | None, owner: str, complete: bool) -> RankStatus:
    if record and record.state == "running" and not _is_lost(record):
        return RankStatus(rank, "running", None, record.host)
    if complete or record is None:
        return RankStatus(rank, "done" if complete else "not started", None, record and record.host)
    state = "lost" if record.state == "running" else record.state
    if state in ("done", "waiting") and record.owner != owner:
        state = "outdated"
    return RankStatus(rank, state, record.error, record.host)


def _is_lost(record: RankRecord) -> bool:
    """A rank that is killed cannot say so."""
    if time.time() - record.updated > _SILENT_BEATS * HEARTBEAT_SECONDS:
        return True
    here = record.host == socket.gethostname() and os.path.isdir("/proc/self")
    return here and not os.path.exists(f"/proc/{int(record.pid)}")
