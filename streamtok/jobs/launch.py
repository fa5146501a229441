"""Starts any job: reads the options that say how to run it, and opens its folder."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..errors import InputError
from ..options import build, option
from ..storage.access import Access
from ..storage.folder import Folder
from . import chosen
from .destination import Destination
from .executors.options import ExecutorOptions
from .job import Job
from .meter import Meter, Progress
from .queries import continuing_output
from .ranks import Rank
from .report import Report
from .resuming import refuse_other_job
from .run import Run
from .steps.holdout import SIDE_OPTION


@dataclass(frozen=True)
class RunOptions(ExecutorOptions):
    overwrite: bool = option(
        False, "Remove the shards of an earlier job, and start over.", shapes_output=False
    )


RUN_OPTIONS = (RunOptions, Rank, Access)


def launch(
    make_job: Callable[[Folder, Mapping[str, Any]], Job],
    addresses: Any,
    output: str | os.PathLike[str],
    options: Mapping[str, Any],
    progress: Callable[[Progress], None] | None,
    other_side: str | None = None,
) -> Report:
    """Make a job, and run it in the folder `output`.

    `make_job` is given that folder and the options, and has access to what `addresses` name.
    `other_side` is a folder that holds the rest of the same rows, and must be of the same job.
    """
    started = time.perf_counter()
    run, rank = build(RunOptions, options), build(Rank, options)
    if run.overwrite and not rank.alone:
        raise InputError(
            "with overwrite, each rank would remove the others' work: "
            "delete the folder before starting them, or choose another"
        )
    access = build(Access, options).knowing(addresses, output)
    access = access if run.overwrite else continuing_output(access, output)
    with access.applied():
        folder = Folder.at(output)
        folder.check_writable()
        if folder.url.startswith("memory://"):
            run = replace(run, workers=1)  # what another process wrote there would be lost
        others = [Folder.at(other_side)] if other_side else []
        destination = Destination(folder, rank, others)
        earlier = [] if run.overwrite else destination.earlier_jobs()
        stored = earlier[0][1].chosen if earlier else {}
        job = chosen.make_job(partial(make_job, folder), options, stored)
        for place, old in earlier:
            if place is not folder:
                refuse_other_job(place, old, job, ignored=[SIDE_OPTION])
        if rank.shuffle_by_rank and not job.exchanges:
            raise InputError("shuffle_by_rank needs shuffle, the seed")
        with run.executor(access) as executor, destination:
            meter = Meter(started, executor.workers, job.warning, progress)
            return Run(job, destination, rank, executor, meter).execute(run.overwrite)
