"""`encode_files`: a corpus in, shards of tokens out."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..executors.pool import Pool, count_workers
from ..options.sizes import parse_size
from ..options.values import Names, as_names
from ..shards import format_named
from ..storage.folder import Folder
from .destination import Destination
from .options import JobOptions, check_rank
from .plan import plan_job
from .report import Progress, Report
from .run import Executor, Run


def encode_files(
    inputs: Any,
    output: str | os.PathLike[str],
    *,
    tokenizer: Any,
    workers: int | None = None,
    column: str = "text",
    pair_column: str | None = None,
    keep: Names = None,
    drop: Names = None,
    whole_files: bool = False,
    on_error: str = "stop",
    fields: Names = None,
    offset_unit: str = "char",
    add_special_tokens: bool = True,
    bos: str | int | None = None,
    eos: str | int | None = None,
    truncation: bool | str | None = None,
    padding: bool | str | None = None,
    max_length: int | None = None,
    stride: int = 0,
    split_special_tokens: bool = False,
    exact_offsets: bool = False,
    format: str = "parquet",
    compression: str | None = None,
    shard_size: int | str | None = None,
    pack: int | None = None,
    pack_strategy: str = "concatenate",
    shuffle: int | None = None,
    join: bool = False,
    overwrite: bool = False,
    rank: int | None = None,
    world_size: int | None = None,
    ray: bool | str | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Report:
    """Tokenize a corpus into shards in the folder `output`, or finish a job that was stopped.

        report = encode_files("corpus/", "tokens/", tokenizer="tokenizer.json", eos="</s>")
        print(report.rows, report.tokens)

    `inputs` is a file, folder, pattern or fsspec URL, a list of them, or a `datasets.Dataset`.
    `tokenizer` and the options from `fields` to `exact_offsets` are those of `streamtok.encoder`,
    but a job truncates and pads only when asked. All options are those of `streamtok encode`,
    whose `--help` describes them. `progress` is called as the work advances.

    Raises `StreamtokError` for whatever the user can mend. Finished shards stay in any case.
    """
    started = time.perf_counter()
    options = JobOptions(
        column=column,
        pair_column=pair_column,
        keep=as_names(keep),
        drop=as_names(drop),
        whole_files=bool(whole_files),
        format=format,
        compression=compression,
        shard_size=None if shard_size is None else parse_size(shard_size, "shard_size"),
        pack=pack,
        pack_strategy=pack_strategy,
        shuffle=shuffle,
        join=bool(join),
    )
    encoding = {
        "fields": options.fields(fields),
        "offset_unit": offset_unit,
        "add_special_tokens": add_special_tokens,
        "bos": bos,
        "eos": eos,
        "truncation": truncation,
        "padding": padding,
        "max_length": max_length,
        "stride": stride,
        "split_special_tokens": split_special_tokens,
        "exact_offsets": exact_offsets,
    }
    rank, world_size = check_rank(rank, world_size, overwrite)
    count_workers(workers)
    folder = Folder.at(output)
    plan = plan_job(inputs, folder, tokenizer, options, encoding, on_error)
    with (
        _executor(folder, workers, ray) as executor,
        Destination(folder, rank, world_size) as destination,
    ):
        suffixes = format_named(format).suffixes
        store = destination.begin(plan.manifest, plan.tokenizer, suffixes, overwrite)
        return Run(plan, destination, store, started, progress).execute(executor, rank, world_size)


def _executor(
    folder: Folder, workers: int | None, ray: bool | str | None
) -> AbstractContextManager[Executor]:
    if ray:
        from ..executors.ray import connect

        return connect(ray, workers)
    # What another process writes to its own memory would be lost.
    return nullcontext(Pool(1 if folder.url.startswith("memory://") else count_workers(workers)))
