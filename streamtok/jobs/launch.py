"""Starts any job: reads the options that say how to run it, and opens its folder."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError
from ..executors.options import ExecutorOptions
from ..options.declaring import build, option
from ..storage.access import Access
from ..storage.folder import Folder
from .destination import Destination
from .job import Job
from .meter import Meter, Progress
from .ranks import Rank
from .report import Report
from .run import Run


@dataclass(frozen=True)
class RunOptions(ExecutorOptions):
    overwrite: bool = option(
        False, "Remove the shards of an earlier job, and start over.", shapes_output=False
    )


RUN_OPTIONS = (RunOptions, Rank, Access)


def launch(
    make_job: Callable[[Folder], Job],
    addresses: Any,
    output: str | os.PathLike[str],
    options: Mapping[str, Any],
    progress: Callable[[Progress], None] | None,
) -> Report:
    """`make_job` is given the output folder, and has access to what `addresses` name."""
    started = time.perf_counter()
    run, rank = build(RunOptions, options), build(Rank, options)
    if run.overwrite and not rank.alone:
        raise InputError(
            "with overwrite, each rank would remove the others' work: "
            "delete the folder before starting them, or choose another"
        )
    access = build(Access, options).knowing(addresses, output)
    with access.applied():
        folder = Folder.at(output)
        folder.check_writable()
        if folder.url.startswith("memory://"):
            run = replace(run, workers=1)  # what another process wrote there would be lost
        job = make_job(folder)
        if rank.shuffle_by_rank and not job.exchanges:
            raise InputError("shuffle_by_rank needs shuffle, the seed")
        with run.executor(access) as executor, Destination(folder, rank) as destination:
            meter = Meter(started, executor.workers, job.warning, progress)
            return Run(job, destination, rank, executor, meter).execute(run.overwrite)
