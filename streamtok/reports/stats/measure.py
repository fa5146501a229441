"""Read all ids of a job's output, in parallel, and describe them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass

from ...errors import InputError, JobError
from ...executors.pool import count_workers, run_pool
from ...models import Unigram
from ...shards import WriteOptions, format_named
from ...shards.manifest import FINAL, MERGED, TOKENIZER, Manifest, Shard, load_manifest
from ...storage.folder import Folder, storage_errors
from ...tokenizer import Tokenizer
from .figures import VERSION, Lengths, Stats, describe_lengths, describe_vocabulary
from .tally import Tally, cut_after

_CHECK = "`streamtok verify` names every damaged file, and how to make it again"


def measure(
    output: str | os.PathLike[str],
    *,
    workers: int | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Stats:
    """Describe the finished shards of a job, whether or not the job is complete."""
    folder = Folder.at(output)
    with storage_errors(f"read {folder.url}", "Mend that and try again"):
        manifest = load_manifest(folder)
        tokenizer_json = folder.read(TOKENIZER)
    if tokenizer_json is None:
        raise InputError(f"{folder.url}/{TOKENIZER} is missing: run the job's command again")
    if "input_ids" not in manifest.schema:
        raise InputError(f"{folder.url} has no input_ids to describe: encode it with that field")
    tokenizer = Tokenizer.from_buffer(tokenizer_json)

    shards = [shard for shard in manifest.outputs() if shard.files]
    id_limit = manifest.tokenizer["id_limit"]
    work = _Counting(folder, manifest.options["format"], id_limit, manifest.options["eos"])
    tally = Tally(id_limit)
    with closing(run_pool(work, shards, count_workers(workers))) as results:
        for done, part in enumerate(results, 1):
            tally.merge(part)
            progress(done / len(shards))

    # Later phases see only rows that these shards have counted already.
    encoded = [shard for shard in manifest.shards if shard.source not in (MERGED, FINAL)]
    rows, tokens = sum(shard.rows for shard in shards), tally.tokens
    ids, counts = tally.used()
    unknown_id = _unknown_id(tokenizer)
    unknown_tokens = 0 if unknown_id is None else int(counts[ids == unknown_id].sum())
    return Stats(
        version=VERSION,
        folder=folder.url,
        format=work.format,
        tokenizer=manifest.tokenizer["name"],
        complete=not manifest.unfinished(),
        shards=len(shards),
        bytes=sum(file.size for shard in shards for file in shard.files),
        documents=sum(shard.documents for shard in encoded),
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
class _Counting:
    folder: Folder
    format: str
    id_limit: int
    eos: int | None

    def __call__(self, shards: Iterator[Shard]) -> Iterator[Tally]:
        for shard in shards:
            action = f"read {self.folder.url}/{shard.files[0].name}"
            with storage_errors(action, _CHECK):
                tally = self._count(shard)
            if tally.tokens != shard.tokens:
                found = f"it has {tally.tokens:,} tokens instead of {shard.tokens:,}"
                raise JobError(f"cannot {action}: {found}. {_CHECK}")
            yield tally

    def _count(self, shard: Shard) -> Tally:
        format, fs, stem = format_named(self.format), self.folder.fs, self.folder.path(shard.name)
        pieces = format.read_ids(lambda suffix: fs.open(stem + suffix), WriteOptions(self.id_limit))
        if not format.has_rows and self.eos is not None:
            pieces = cut_after(self.eos, pieces)
        tally = Tally(self.id_limit)
        for piece in pieces:
            tally.add(piece)
        return tally


def _lengths(tally: Tally, manifest: Manifest, rows: int) -> Lengths | None:
    packed = manifest.options["pack"] is not None
    # End tokens mark the rows of a raw file only if each row has one, and no text held another.
    has_rows = format_named(manifest.options["format"]).has_rows
    if not has_rows and (packed or tally.lengths.total() != rows):
        return None
    return describe_lengths(tally.lengths, "packed rows" if packed else "documents")


def _unknown_id(tokenizer: Tokenizer) -> int | None:
    model = tokenizer.model
    if isinstance(model, Unigram):
        return model.unk_id
    token = getattr(model, "unk_token", None)
    return None if token is None else model.token_to_id(token)
