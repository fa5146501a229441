"""`streamtok.mix`: writes documents of several finished jobs into one folder, by weight."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ...errors import InputError, warn
from ...options import build, taking
from ...pipeline.pack.step import Packer
from ...shards.reading.folder import JobFolder, place_of
from ...shards.reading.weights import Name, Weighted, split_weights
from ...shards.records import load_manifest
from ...storage.access import Access, current_access
from ...storage.folder import Folder, storage_errors
from .. import chosen
from ..executors.options import PoolOptions
from ..job import Job
from ..launch import RUN_OPTIONS, launch
from ..plan import Plan
from ..ranks import Rank
from ..scan.meter import Progress
from .history import read_history
from .job import MIX_OPTIONS, OPTION_NAMES, MixJob, MixSelection
from .plan import MixPlan
from .report import MixReport

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ...keywords import MixKeywords

OPTIONS = (*MIX_OPTIONS, Packer, *RUN_OPTIONS)

_REMEDY = "Run the command again"


@taking(*OPTIONS)
def mix(
    sources: Weighted,
    output: str | os.PathLike[str],
    *,
    show_plan: Callable[[MixPlan], None] | None = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Unpack[MixKeywords],
) -> MixReport:
    """Mix the documents of finished jobs into the folder `output`, or finish a mix that stopped.

        report = mix({"web": 0.7, "code": 0.3}, "mixed", tokens="10B", seed=1)
        mix({"web": 0.3, "math": 0.7}, "second", tokens="1B", after="mixed", where="length >= 64")

    `sources` gives each folder's share of the tokens. In a list, they weigh as much as they hold.
    `show_plan`, which may be `print`, is called before any work; with `where` or `after`, only in
    rank 0. The options are the flags of `streamtok mix`.

    Raises `StreamtokError` for whatever the user can fix. Finished shards stay in any case.
    """
    names, weights = split_weights(sources)
    after, rank = build(MixSelection, options).after, build(Rank, options)
    jobs: list[MixJob] = []

    def make_job(output: Folder, stored: Mapping[str, Any]) -> Job:
        """Open the sources and any earlier stage, show the plan if asked to, and return the job."""
        folders = [JobFolder(name, None) for name in names]
        _check_output(output, folders, after)
        history = [] if after is None else read_history(after)
        # On Ray, the workers are the cluster's and not this machine's.
        pool = build(PoolOptions, {} if options.get("ray") else options).pool(current_access())
        make = partial(MixJob, folders=folders, weights=weights, history=history, executor=pool)
        job = chosen.make_job(make, Packer.for_flags(options), options, OPTION_NAMES, stored)
        jobs.append(job)
        # Planning may read all sources, which one rank does for all, and a resumed run not again.
        if show_plan and not (job.reads_to_plan and rank.rank):
            if job.reads_to_plan and stored:
                with storage_errors(f"read {output.url}", _REMEDY):
                    if plan := Plan.stored(output, job.request()):
                        job.recall_plan(plan.head["mix"])
            show_plan(job.plan)
        return job

    report = launch(make_job, [*names, after], output, options, progress)
    access = build(Access, options).knowing(output)
    with access.applied(), storage_errors(f"read {report.output}", _REMEDY):
        manifest = load_manifest(Folder.at(output))
    jobs[-1].recall_plan(manifest.mix)
    report = MixReport.of(report, jobs[-1].plan, manifest)
    if report.warning:
        warn(report.warning)
    return report


def _check_output(output: Folder, sources: Sequence[JobFolder], after: Name | None) -> None:
    """Raise `InputError` if the mix would be written over a folder that it reads."""
    roles = {place_of(source.folder): "a source" for source in sources}
    if after is not None:
        roles[place_of(Folder.at(after))] = "the stage before"
    if role := roles.get(place_of(output)):
        raise InputError(f"{output.url} is {role}: choose another folder for the output")
