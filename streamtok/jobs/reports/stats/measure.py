"""`stats`: reads all tokens of a job's output, in parallel, and describes them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ....errors import InputError
from ....pipeline.counts import Counts
from ....pipeline.encode import coverage
from ....shards import format_named
from ....shards.formats.blocks import ShardFiles
from ....shards.manifest import TOKENIZER, Manifest, Shard
from ....shards.reading.folder import write_options_of
from ....shards.reading.loss_columns import find_loss_columns
from ....shards.reading.mix_sources import tokens_by_source
from ....shards.records import load_manifest, no_job_in
from ....storage.folder import Folder
from ....tokenizer import Tokenizer
from ...executors.pool import Pool
from ..opening import opened, reading, tell_share
from ..sides import sides_of
from .counting import ShardCounter
from .figures import VERSION, Lengths, SourceShare, describe_lengths, describe_vocabulary
from .result import Stats
from .tally import IdCounts


class _CountedJob(NamedTuple):
    """A job's folder, with the counts of its finished shards."""

    manifest: Manifest
    tokenizer: Tokenizer
    shards: list[Shard]
    counts: IdCounts
    has_labels: bool


def stats(
    output: str | os.PathLike[str],
    *,
    workers: int | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Stats:
    """Count the documents, tokens, lengths and vocabulary use of a job's output, finished or not.

        figures = stats("out")
        print(figures)    # as `streamtok stats` does
        figures.tokens, figures.lengths.percentiles[50], figures.learned_rate

    The figures of a holdout's folder cover both sides, and `sides` has each one's own.

    Args:
        output: The job's folder, as a path or URL.
        workers: How many cores to use. Default: all that it may.
        storage_options: Options for fsspec.
        progress: Is called with the share of the work that is done, from 0 to 1.
    """
    with opened(output, workers, storage_options) as (folder, pool):
        with reading(folder):
            sides = sides_of(folder)
            begun = {name: side for name, side in sides.items() if side and side.exists(TOKENIZER)}
            if sides and not begun:
                raise no_job_in(folder)
        folders = [*begun.values()] or [folder]
        jobs = [
            _count(each, pool, partial(tell_share, progress, at, len(folders)))
            for at, each in enumerate(folders)
        ]
    if not sides:
        return _describe(folder, jobs)
    if len({job.manifest.tokenizer["sha256"] for job in jobs}) > 1:
        raise InputError(f"the jobs below {folder.url} have different tokenizers: name one of them")
    whole, pairs = _describe(folder, jobs), zip(begun.items(), jobs, strict=True)
    own: dict[str, Any] = {name: _describe(side, [job]) for (name, side), job in pairs}
    return replace(whole, complete=whole.complete and len(begun) == len(sides), sides=own)


def _count(folder: Folder, pool: Pool, progress: Callable[[float], None]) -> _CountedJob:
    """Read every finished shard of one job, and return the job with the counts of its ids.

    Raises `InputError` if the folder has no tokenizer or no `input_ids`.
    """
    with reading(folder):
        manifest = load_manifest(folder)
        tokenizer_json = folder.read(TOKENIZER)
    if tokenizer_json is None:
        raise InputError(f"{folder.url}/{TOKENIZER} is missing: run the job's command again")
    if "input_ids" not in manifest.schema:
        raise InputError(f"{folder.url} has no input_ids to describe: encode it with that field")
    tokenizer = Tokenizer.from_buffer(tokenizer_json)

    shards = [shard for shard in manifest.outputs() if shard.files]
    loss = find_loss_columns(manifest, ShardFiles(folder, shards[0], None) if shards else None)
    options = write_options_of(manifest)
    work = ShardCounter(folder, manifest.format, options, manifest.options.get("eos"), loss)
    counts = IdCounts(options.id_limit)
    with closing(pool.run(work, shards)) as results:
        for done, part in enumerate(results, 1):
            counts.merge(part)
            progress(done / len(shards))
    return _CountedJob(manifest, tokenizer, shards, counts, bool(loss))


def _describe(folder: Folder, jobs: Sequence[_CountedJob]) -> Stats:
    """Return the figures of one job, or of the sides of a holdout together."""
    manifests, tokenizer = [job.manifest for job in jobs], jobs[0].tokenizer
    id_limit = max(manifest.tokenizer["id_limit"] for manifest in manifests)
    total = IdCounts(id_limit)
    for job in jobs:
        total.merge(job.counts)
    shards = [shard for job in jobs for shard in job.shards]
    # Later phases see only rows that these shards have counted already.
    encoded = [shard for manifest in manifests for shard in manifest.encoded()]
    rows, tokens = sum(shard.rows for shard in shards), total.tokens
    ids, counts = total.used()
    unknown_id = coverage.unknown_id(tokenizer)
    unknown_tokens = 0 if unknown_id is None else int(counts[ids == unknown_id].sum())
    learned = tokens - total.unlearned if any(job.has_labels for job in jobs) else None
    return Stats(
        version=VERSION,
        folder=folder.url,
        format=manifests[0].format,
        tokenizer=manifests[0].tokenizer["name"],
        complete=not any(manifest.unfinished() for manifest in manifests),
        shards=len(shards),
        bytes=sum(file.size for shard in shards for file in shard.files),
        documents=sum(map(_documents, manifests)),
        null_documents=sum(shard.null_rows for shard in encoded),
        empty_documents=sum(shard.empty_rows for shard in encoded),
        rows=rows,
        tokens=tokens,
        unknown_token=None if unknown_id is None else tokenizer.id_to_token(unknown_id),
        unknown_tokens=unknown_tokens,
        unknown_rate=unknown_tokens / max(tokens, 1),
        lengths=_lengths(total, manifests[0], rows),
        vocabulary=describe_vocabulary(ids, counts, id_limit, tokenizer),
        learned_tokens=learned,
        learned_rate=None if learned is None else learned / max(tokens, 1),
        sources=[*_source_shares(manifests)],
        sides={},
    )


def _documents(manifest: Manifest) -> int:
    """Return the rows that were read, less those dropped and plus those that a transform added."""
    counts = Counts.from_json(manifest.counts())
    return sum(shard.documents for shard in manifest.encoded()) + counts.rows


def _lengths(counts: IdCounts, manifest: Manifest, rows: int) -> Lengths | None:
    """Describe the lengths of the rows, or return None if the files do not show them."""
    packed = "pack" in manifest.options
    # End tokens mark the rows of a raw file only if each row has one, and no text held another.
    has_rows = format_named(manifest.format).has_rows
    if not has_rows and (packed or counts.lengths.total() != rows):
        return None
    return describe_lengths(counts.lengths, "packed rows" if packed else "documents")


def _source_shares(manifests: Sequence[Manifest]) -> Iterator[SourceShare]:
    """Return how many tokens each source gave to these mixes, if they are mixes."""
    taken = sum(map(tokens_by_source, manifests), Counter[str]())
    return (SourceShare(url, tokens, tokens / taken.total()) for url, tokens in taken.items())
