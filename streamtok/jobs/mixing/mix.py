"""`mix`: finished jobs in, one folder of their documents out."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ...errors import InputError, warn
from ...options import build, taking
from ...pipeline.pack.step import Packer
from ...shards.reading.folder import JobFolder, place_of
from ...shards.reading.weights import Weighted, split_weights
from ...shards.records import load_manifest
from ...storage.access import Access
from ...storage.folder import Folder, storage_errors
from .. import chosen
from ..job import Job
from ..launch import RUN_OPTIONS, launch
from ..scan.meter import Progress
from .job import MIX_OPTIONS, OPTION_NAMES, MixJob
from .plan import MixPlan
from .report import MixReport

OPTIONS = (*MIX_OPTIONS, Packer, *RUN_OPTIONS)


@taking(*OPTIONS)
def mix(
    sources: Weighted,
    output: str | os.PathLike[str],
    *,
    show_plan: Callable[[MixPlan], None] | None = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> MixReport:
    """Mix the documents of finished jobs into the folder `output`, or finish a mix that stopped.

        report = mix({"web": 0.7, "code": 0.3}, "mixed", tokens="10B", seed=1)

    `sources` gives each folder's share of the tokens. In a list, they weigh as much as they hold.
    `show_plan`, which may be `print`, is called before any work. The options are the flags of
    `streamtok mix`.

    Raises `StreamtokError` for whatever the user can fix. Finished shards stay in any case.
    """
    names, weights = split_weights(sources)
    plans = []

    def make_job(folder: Folder, stored: Mapping[str, Any]) -> Job:
        folders = [JobFolder(name, None) for name in names]
        if place_of(folder) in {place_of(source.folder) for source in folders}:
            raise InputError(f"{folder.url} is a source: choose another folder for the output")
        make = partial(MixJob, folders=folders, weights=weights)
        job = chosen.make_job(make, Packer.for_flags(options), options, OPTION_NAMES, stored)
        plans.append(job.plan)
        if show_plan:
            show_plan(job.plan)
        return job

    report = launch(make_job, names, output, options, progress)
    access = build(Access, options).knowing(output)
    with access.applied(), storage_errors(f"read {report.output}", "Run the command again"):
        report = MixReport.of(report, plans[-1], load_manifest(Folder.at(output)))
    if report.warning:
        warn(report.warning)
    return report
