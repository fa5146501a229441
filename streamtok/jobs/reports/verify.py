"""Check a job's output against its manifest."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...shards import FORMATS
from ...shards.manifest import ORIGINS, TOKENIZER, ShardFile
from ...shards.records import load_manifest
from ...storage.folder import Folder
from ..executors.pool import Pool
from .opening import opened, reading

_RERUN = "run the job's command again"
_REDO = f"delete it and {_RERUN}"
_SHARD_SUFFIXES = tuple(suffix for format in FORMATS.values() for suffix in format.suffixes)


@dataclass(frozen=True)
class Verification:
    problems: list[str]  # each with its remedy; none if the output is complete and intact
    files: int
    bytes: int
    rows: int
    tokens: int
    skipped_rows: int
    skipped_inputs: int


def verify(
    output: str | os.PathLike[str],
    *,
    progress: Callable[[float], None] = lambda fraction: None,
    **options: Any,
) -> Verification:
    """Read every file of a job's output, and say all that is wrong with it."""
    with opened(output, options) as (folder, pool):
        return _verify(folder, pool, progress)


def _verify(folder: Folder, pool: Pool, progress: Callable[[float], None]) -> Verification:
    with reading(folder):
        manifest = load_manifest(folder)
        sizes = folder.sizes() | folder.sizes(ORIGINS)
        tokenizer = folder.read(TOKENIZER)
    shards = manifest.outputs()
    files = {file.name: file for shard in shards for file in shard.all_files}

    faults = {
        name: "is not a file of this job, but a reader may take it for one: move it elsewhere"
        for name in sizes.keys() - files.keys()
        if name.endswith(_SHARD_SUFFIXES) and not name.startswith(".")
    }
    if hashlib.sha256(tokenizer or b"").hexdigest() != manifest.tokenizer["sha256"]:
        faults[TOKENIZER] = f"was changed: {_REDO}" if tokenizer else f"is missing: {_RERUN}"
    for name, file in files.items():
        if name not in sizes:
            faults[name] = f"is missing: {_RERUN}"
        elif sizes[name] != file.size:
            faults[name] = f"has {sizes[name]:,} bytes instead of {file.size:,}: {_REDO}"

    unread = [file for name, file in files.items() if name not in faults]
    with closing(pool.run(partial(_check, folder), unread)) as results:
        for done, (name, fault) in enumerate(results, 1):
            if fault:
                faults[name] = fault
            progress(done / len(unread))

    coalesced = {input.coalesced for input in manifest.inputs}
    damaged = {
        cause if shard.source in coalesced else shard.source
        for shard in manifest.shards
        for cause in (shard.damage or "").splitlines()
    }
    problems = [f"{left}: {_RERUN}" for left in manifest.unfinished()]
    return Verification(
        problems + [f"{name} {fault}" for name, fault in sorted(faults.items())],
        files=sum(len(shard.files) for shard in shards),
        bytes=sum(file.size for shard in shards for file in shard.files),
        rows=sum(shard.rows for shard in shards),
        tokens=manifest.tokens(),
        skipped_rows=sum(shard.skipped_rows for shard in manifest.shards),
        skipped_inputs=sum(input.skipped is not None for input in manifest.inputs) + len(damaged),
    )


def _check(folder: Folder, files: Iterator[ShardFile]) -> Iterator[tuple[str, str | None]]:
    for file in files:
        try:
            intact = folder.checksum(file.name) == file.sha256
        except OSError as error:
            yield file.name, f"cannot be read: {error}"
        else:
            yield file.name, None if intact else f"does not match its checksum: {_REDO}"
