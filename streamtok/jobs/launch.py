"""Starts any job: reads the options that say how to run it, and opens its folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError, StreamtokError
from ..options import build, option
from ..shards.manifest import MANIFEST
from ..shards.records import saved_manifest
from ..storage.access import Access
from ..storage.folder import Folder
from .destination import Destination
from .executors.options import ExecutorOptions
from .holdout import SIDE_OPTION, SIDES
from .job import Job
from .queries import continuing_output
from .ranks import Rank
from .report import Report, combined
from .resuming import refuse_other_job
from .run import Run, execute
from .run_record import RunRecord, run_options
from .scan.meter import Meter, Progress


@dataclass(frozen=True)
class RunOptions(ExecutorOptions):
    """The options that say how a job runs, and not what it writes."""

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
    sides: Sequence[str] = ("",),
) -> Report:
    """Make a job, run it in the folder `output`, and return its report.

    `make_job` is given the first folder and its stored chosen values, and has access to what
    `addresses` name. With a holdout, each of the `sides` is a folder in `output`.
    """
    record = RunRecord()

    def watch(meter: Meter) -> None:
        """Update the run's record, and pass the progress to the caller's function."""
        record.advance(meter)
        if progress:
            progress(meter.progress())

    meter = Meter(watch)
    run, rank = build(RunOptions, options), build(Rank, options)
    if run.overwrite and not rank.alone:
        raise InputError(
            "with overwrite, each rank would remove the others' work: "
            "delete the folder before starting them, or choose another"
        )
    paths = [_below(output, side) if side else output for side in sides]
    access = build(Access, options).knowing(addresses, [output, *paths])
    access = access if run.overwrite else continuing_output(access, paths[0])
    with access.applied(), ExitStack() as stack:
        folders = [Folder.at(path) for path in paths]
        folders[0].check_writable()
        _refuse_other_layout(Folder.at(output), has_sides=len(sides) > 1)
        if folders[0].url.startswith("memory://"):
            run = replace(run, workers=1)  # what another process wrote there would be lost
        # Overwriting the first side clears the other too, so that no stop can leave a mixture.
        destinations = [Destination(f, rank, folders[at + 1 :]) for at, f in enumerate(folders)]
        earlier = [] if run.overwrite else destinations[0].earlier_jobs()
        job = make_job(folders[0], earlier[0][1].chosen if earlier else {})
        for folder, old in earlier:
            if folder is not folders[0]:
                refuse_other_job(folder, old, job, ignored=[SIDE_OPTION])
        if rank.shuffle_by_rank and not job.exchanges:
            raise InputError("shuffle_by_rank needs shuffle, the seed")
        executor, meter.warning = stack.enter_context(run.executor(access)), job.warning
        runs = [
            Run(job.on_side(side), stack.enter_context(destination), rank, executor, meter, record)
            for side, destination in zip(sides, destinations, strict=True)
        ]
        record.options = run_options(job.options(), *job.option_groups(), run, rank)
        with record:
            reports = execute(runs, run.overwrite)
        reports = [replace(report, run=record.to_json("done")) for report in reports]
        return combined(dict(zip(sides, reports, strict=True))) if len(sides) > 1 else reports[0]


def _refuse_other_layout(whole: Folder, has_sides: bool) -> None:
    """Raise `InputError` if a folder would hold both a job with a holdout and one without.

    `whole` is the output folder, and `has_sides` says that the new job has a holdout.
    """
    if has_sides:
        if whole.exists(MANIFEST):
            raise InputError(
                f"{whole.url} holds a job without holdout: delete it, or choose another folder"
            )
        return
    manifest = None
    with suppress(StreamtokError, OSError):  # that folder may be anything
        manifest = saved_manifest(Folder(_below(whole.url, SIDES[0])), head_only=True)
    if manifest and "holdout" in manifest.options:
        raise InputError(
            f"{whole.url} holds a job with holdout={manifest.options['holdout']}: give that "
            "again, or delete it, or choose another folder"
        )


def _below(output: str | os.PathLike[str], side: str) -> str:
    """Return the address of the subfolder `side` of `output`, or "" if that has no path.

    In a chain of URLs, the first has the path.
    """
    path, chained, rest = os.fspath(output).partition("::")
    return f"{path.rstrip('/')}/{side}{chained}{rest}" if path else path
