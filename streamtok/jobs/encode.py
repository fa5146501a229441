"""`encode_files`: a corpus in, shards of tokens out."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..corpus.finding import FindOptions
from ..corpus.options import CarryOptions, ReadOptions
from ..errors import InputError
from ..executors.options import ExecutorOptions
from ..options.declaring import build, option, taking
from ..storage.access import Access
from ..storage.folder import Folder
from .destination import Destination
from .exchanges.join import Join
from .exchanges.shuffle import Shuffle
from .inputs import find_inputs, named_inputs
from .meter import Meter, Progress
from .output import OutputOptions
from .ranks import Rank
from .report import Report
from .run import Run
from .spec import Job, JobSpec, Sources
from .steps.encode import Encode
from .steps.pack import Pack

# In the order in which they run.
STEPS = [
    Encode,
]
EXCHANGES = [Shuffle, Join]
AFTER = [Pack]


@dataclass(frozen=True)
class RunOptions(ExecutorOptions):
    overwrite: bool = option(
        False, "Remove the shards of an earlier job, and start over.", shapes_output=False
    )


_SOURCES = (FindOptions, ReadOptions, CarryOptions)
OPTIONS = (*_SOURCES, *STEPS, OutputOptions, *AFTER, *EXCHANGES, RunOptions, Rank, Access)


@taking(*OPTIONS)
def encode_files(
    inputs: Any,
    output: str | os.PathLike[str],
    *,
    tokenizer: Any,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> Report:
    """Tokenize a corpus into shards in the folder `output`, or finish a job that was stopped.

        report = encode_files("corpus/", "tokens/", tokenizer="tokenizer.json", eos="</s>")
        print(report.rows, report.tokens)

    `inputs` is a file, folder, pattern or fsspec URL, a list of them, or a `datasets.Dataset`.
    `tokenizer` is what `streamtok.encoder` takes, but a job truncates and pads only when asked.
    `progress` is called as the work advances. The options are the flags of `streamtok encode`.

    Raises `StreamtokError` for whatever the user can fix. Finished shards stay in any case.
    """
    started = time.perf_counter()
    spec = spec_from_json(options, tokenizer)
    run, rank = build(RunOptions, options), build(Rank, options)
    if run.overwrite and not rank.alone:
        raise InputError(
            "with overwrite, each rank would remove the others' work: "
            "delete the folder before starting them, or choose another"
        )
    if rank.shuffle_by_rank and options.get("shuffle") is None:
        raise InputError("shuffle_by_rank needs shuffle, the seed")
    inputs = named_inputs(inputs)
    access = build(Access, options).knowing(inputs, output)
    with access.applied():
        folder = Folder.at(output)
        folder.check_writable()
        if folder.url.startswith("memory://"):
            run = replace(run, workers=1)  # what another process wrote there would be lost
        files = find_inputs(inputs, spec.sources.find, folder).files
        job = Job(spec)
        with run.executor(access) as executor, Destination(folder, rank) as destination:
            meter = Meter(started, executor.workers, job.encoding.coverage, progress)
            return Run(job, files, destination, rank, executor, meter).execute(run.overwrite)


def spec_from_json(options: Mapping[str, Any], tokenizer: Any) -> JobSpec:
    """Undo `JobSpec.to_json`, whose result is the options of `encode_files`."""

    def parts(kinds: Iterable[Any]) -> tuple[Any, ...]:
        built = (build(kind, options) for kind in kinds)
        return tuple(replace(p, tokenizer=tokenizer) if isinstance(p, Encode) else p for p in built)

    output = build(OutputOptions, options)
    return JobSpec(Sources(*parts(_SOURCES)), parts(STEPS), parts(EXCHANGES), parts(AFTER), output)
