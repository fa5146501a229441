"""Read all ids of a job's output, in parallel, and describe them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ....errors import InputError, JobError
from ....shards import WriteOptions, format_named
from ....shards.manifest import TOKENIZER, Manifest, Shard
from ....shards.records import load_manifest
from ....storage.folder import Folder, storage_errors
from ....tokenizer import Tokenizer
from ... import coverage
from ...executors.pool import Pool
from ...steps.base import DROPPED
from ...steps.transform import ADDED
from ..opening import opened, reading
from .figures import VERSION, Lengths, Stats, describe_lengths, describe_vocabulary
from .tally import IdCounts, cut_after

_CHECK = "`streamtok verify` names every damaged file, and how to make it again"


def measure(
    output: str | os.PathLike[str],
    *,
    progress: Callable[[float], None] = lambda fraction: None,
    **options: Any,
) -> Stats:
    """Describe the finished shards of a job, whether or not the job is complete."""
    with opened(output, options) as (folder, pool):
        return _measure(folder, pool, progress)


def _measure(folder: Folder, pool: Pool, progress: Callable[[float], None]) -> Stats:
    with reading(folder):
        manifest = load_manifest(folder)
        tokenizer_json = folder.read(TOKENIZER)
    if tokenizer_json is None:
        raise InputError(f"{folder.url}/{TOKENIZER} is missing: run the job's command again")
    if "input_ids" not in manifest.schema:
        raise InputError(f"{folder.url} has no input_ids to describe: encode it with that field")
    tokenizer = Tokenizer.from_buffer(tokenizer_json)

    shards = [shard for shard in manifest.outputs() if shard.files]
    id_limit = manifest.tokenizer["id_limit"]
    work = _ShardCounter(folder, manifest.format, id_limit, manifest.options.get("eos"))
    tally = IdCounts(id_limit)
    with closing(pool.run(work, shards)) as results:
        for done, part in enumerate(results, 1):
            tally.merge(part)
            progress(done / len(shards))

    # Later phases see only rows that these shards have counted already.
    encoded = manifest.encoded()
    rows, tokens = sum(shard.rows for shard in shards), tally.tokens
    ids, counts = tally.used()
    unknown_id = coverage.unknown_id(tokenizer)
    unknown_tokens = 0 if unknown_id is None else int(counts[ids == unknown_id].sum())
    return Stats(
        version=VERSION,
        folder=folder.url,
        format=work.format,
        tokenizer=manifest.tokenizer["name"],
        complete=not manifest.unfinished(),
        shards=len(shards),
        bytes=sum(file.size for shard in shards for file in shard.files),
        documents=_documents(manifest),
        null_documents=sum(shard.null_rows for shard in encoded),
        empty_documents=sum(shard.empty_rows for shard in encoded),
        rows=rows,
        tokens=tokens,
        unknown_token=None if unknown_id is None else tokenizer.id_to_token(unknown_id),
        unknown_tokens=unknown_tokens,
        unknown_rate=unknown_tokens / max(tokens, 1),
        lengths=_lengths(tally, manifest, rows),
        vocabulary=describe_vocabulary(ids, counts, id_limit, tokenizer),
    )


@dataclass(frozen=True)
class _ShardCounter:
    folder: Folder
    format: str
    id_limit: int
    eos: int | None

    def __call__(self, shards: Iterator[Shard]) -> Iterator[IdCounts]:
        for shard in shards:
            action = f"read {self.folder.url}/{shard.files[0].name}"
            with storage_errors(action, _CHECK):
                tally = self._count(shard)
            if tally.tokens != shard.tokens:
                found = f"it has {tally.tokens:,} tokens instead of {shard.tokens:,}"
                raise JobError(f"cannot {action}: {found}. {_CHECK}")
            yield tally

    def _count(self, shard: Shard) -> IdCounts:
        format, options = format_named(self.format), WriteOptions(self.id_limit)
        pieces = format.read_ids(lambda suffix: self.folder.open(shard.name + suffix), options)
        if not format.has_rows and self.eos is not None:
            pieces = cut_after(self.eos, pieces)
        tally = IdCounts(self.id_limit)
        for piece in pieces:
            tally.add(piece)
        return tally


def _documents(manifest: Manifest) -> int:
    counts = manifest.counts()
    dropped = sum(rows for name, rows in counts.items() if name.startswith(DROPPED))
    return sum(shard.documents for shard in manifest.encoded()) + counts[ADDED] - dropped


def _lengths(tally: IdCounts, manifest: Manifest, rows: int) -> Lengths | None:
    packed = "pack" in manifest.options
    # End tokens mark the rows of a raw file only if each row has one, and no text held another.
    has_rows = format_named(manifest.format).has_rows
    if not has_rows and (packed or tally.lengths.total() != rows):
        return None
    return describe_lengths(tally.lengths, "packed rows" if packed else "documents")
