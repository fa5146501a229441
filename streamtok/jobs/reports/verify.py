"""`verify`: checks a job's output against its manifest."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...options import counted, format_size
from ...shards import FORMATS, format_named
from ...shards.folder_files import faulty_folder_files
from ...shards.manifest import MANIFEST, ORIGINS, TOKENIZER, Manifest, ShardFile
from ...shards.reading.mix_sources import stale_sources
from ...shards.records import load_manifest
from ...storage.folder import Folder
from ...terminal import printable
from ..executors.pool import Pool
from .opening import opened, reading, tell_share
from .sides import sides_of

_RERUN = "run the job's command again"
_REDO = f"delete it and {_RERUN}"
_REMIX = "run the mix's command again, with --overwrite"
_COMMON_FILES = FORMATS["olmo"].suffixes  # which users keep beside other formats for other ends
_TOTALS = ("files", "bytes", "rows", "tokens", "skipped_rows", "skipped_inputs")


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It is true if there is no problem, and `str` gives the report."""

    problems: list[str]  # each with its remedy; none if the output is complete and intact
    files: int
    bytes: int
    rows: int
    tokens: int
    skipped_rows: int
    skipped_inputs: int
    absent_sources: list[str] = field(default_factory=list)  # of a mix, which is no problem
    sides: dict[str, Verification] = field(default_factory=dict)  # of a holdout, by name

    def __bool__(self) -> bool:
        """Tell whether the output has no problem."""
        return not self.problems

    def __str__(self) -> str:
        """Return the problems, a verdict for each side and the whole, and any absent sources."""
        lines = [*self.problems]
        lines += [
            f"{name}: {line}" for name, side in self.sides.items() for line in side._summary()
        ]
        lines += self._summary()
        lines += [
            f"The source {url} has moved, is gone or cannot be read, so it was not compared"
            for url in self.absent_sources
        ]
        return printable("\n".join(lines))

    def _summary(self) -> Iterator[str]:
        """Yield a line that says OK or FAILED, and perhaps one on what the job skipped."""
        if self.problems:
            yield f"FAILED: {counted(len(self.problems), 'problem')}"
            return
        yield (
            f"OK: {counted(self.rows, 'row')} and {counted(self.tokens, 'token')} "
            f"in {counted(self.files, 'file')} ({format_size(self.bytes)})"
        )
        if (self.skipped_rows or self.skipped_inputs) and not self.sides:
            yield (
                f"The job skipped {counted(self.skipped_rows, 'bad row')} and "
                f"{counted(self.skipped_inputs, 'bad file')}, which its manifest lists"
            )


def verify(
    output: str | os.PathLike[str],
    *,
    workers: int | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Verification:
    """Read every file of a job's output, and return all that is missing, damaged or out of date.

        result = verify("out")
        print(result)    # as `streamtok verify` does
        assert result, result.problems

    A source that has changed since it was mixed is a problem, and one that has moved is none. The
    result for a holdout's folder covers both sides, and `sides` has each one's own.

    Args:
        output: The job's folder, as a path or URL.
        workers: How many cores to use. Default: all that it may.
        storage_options: Options for fsspec.
        progress: Is called with the share of the work that is done, from 0 to 1.
    """
    with opened(output, workers, storage_options) as (folder, pool):
        with reading(folder):
            sides = sides_of(folder)
            begun = {name: side for name, side in sides.items() if side and side.exists(MANIFEST)}
        if not sides:
            return _verify(folder, pool, partial(tell_share, progress, 0, 1))
        unbegun = Verification([f"this side has not been started: {_RERUN}"], 0, 0, 0, 0, 0, 0)
        found = dict.fromkeys(sides, unbegun) | {
            name: _verify(side, pool, partial(tell_share, progress, at, len(begun)))
            for at, (name, side) in enumerate(begun.items())
        }
    totals = {name: sum(getattr(side, name) for side in found.values()) for name in _TOTALS}
    return Verification(
        [f"{name}: {problem}" for name, side in found.items() for problem in side.problems],
        absent_sources=[url for side in found.values() for url in side.absent_sources],
        sides=found,
        **totals,
    )


def _verify(folder: Folder, pool: Pool, progress: Callable[[float], None]) -> Verification:
    """Check one job's files against its manifest, and return its problems and totals."""
    with reading(folder):
        manifest = load_manifest(folder)
        sizes = folder.sizes() | folder.sizes(ORIGINS)
        tokenizer = folder.read(TOKENIZER)
        descriptions = [] if manifest.unfinished() else [*faulty_folder_files(folder, manifest)]
    shards = manifest.outputs()
    files = {file.name: file for shard in shards for file in shard.all_files}

    suffixes = _suffixes_of_strays(manifest)
    faults = {
        name: "is not a file of this job, but a reader may take it for one: move it elsewhere"
        for name in sizes.keys() - files.keys()
        if name.endswith(suffixes) and not name.startswith(".")
    }
    for name, is_missing in descriptions:
        faults[name] = f"{'is missing' if is_missing else 'was changed'}: {_RERUN}"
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
    changed, absent = stale_sources(manifest)
    problems += [f"the source {url} has changed since it was mixed: {_REMIX}" for url in changed]
    return Verification(
        problems + [f"{name} {fault}" for name, fault in sorted(faults.items())],
        files=sum(len(shard.files) for shard in shards),
        bytes=sum(file.size for shard in shards for file in shard.files),
        rows=sum(shard.rows for shard in shards),
        tokens=manifest.tokens(),
        skipped_rows=sum(shard.skipped_rows for shard in manifest.shards),
        skipped_inputs=sum(input.skipped is not None for input in manifest.inputs) + len(damaged),
        absent_sources=absent,
    )


def _suffixes_of_strays(manifest: Manifest) -> tuple[str, ...]:
    """Return the endings by which a reader of this job's folder may take a file for a shard."""
    own = format_named(manifest.format)
    if own.folder_files:
        return ()  # its readers go by the list of shards, and `Dataset.map` puts caches beside it
    suffixes = {suffix for format in FORMATS.values() for suffix in format.suffixes}
    return (*own.suffixes, *suffixes.difference(_COMMON_FILES))


def _check(folder: Folder, files: Iterator[ShardFile]) -> Iterator[tuple[str, str | None]]:
    """Yield the name of each file, with its fault or with None if it matches its checksum."""
    for file in files:
        try:
            intact = folder.checksum(file.name) == file.sha256
        except OSError as error:
            yield file.name, f"cannot be read: {error}"
        else:
            yield file.name, None if intact else f"does not match its checksum: {_REDO}"
