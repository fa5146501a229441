"""`streamtok status`: what a job has done, and which ranks to submit again."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from itertools import groupby
from typing import Any

import click

from ..jobs.reports.status import Status, status
from ..options import counted
from ..storage.access import Access
from ..terminal import printable
from . import arguments
from .flags import with_flags
from .help import GroupedCommand


@click.command(cls=GroupedCommand)
@arguments.folder
@arguments.as_json
@with_flags(Access)
def command(folder: str, as_json: bool, **options: Any) -> None:
    """Show what a job has done, which ranks run or have failed, and which to submit again.

    FOLDER is a job's output, as a path or URL. Of a holdout, it shows each side.
    """
    found = status(folder, **options)
    print(json.dumps(asdict(found), indent=2) if as_json else printable("\n".join(_lines(found))))


def _lines(found: Status) -> Iterable[str]:
    """Yield the lines of the report: the state of the job or of each side, then what to rerun."""
    if found.sides:
        yield f"{found.folder}: {'complete' if found.complete else 'not complete'}"
    for job in found.sides.values() or [found]:
        yield from ("  " * bool(found.sides) + line for line in _job_lines(job))
    if found.submit_again and found.world_size > 1:
        yield f"Submit again: {_ranges(found.submit_again)}"
    elif found.submit_again:
        yield "Run the job's command again"


def _job_lines(found: Status) -> Iterable[str]:
    """Yield lines on one job's progress, its ranks' states, and changed or absent mix sources."""
    yield f"{found.folder}: {'complete' if found.complete else 'not complete'}"
    skipped = f", {found.skipped_inputs:,} skipped" if found.skipped_inputs else ""
    yield (
        f"{found.encoded_inputs:,} of {counted(found.inputs, 'input')} encoded{skipped}: "
        f"{counted(found.documents, 'document')}, {counted(found.tokens, 'token')}; "
        f"{counted(found.shards, 'shard')} written"
    )
    ranks = defaultdict(list)
    for rank in found.ranks:
        ranks[rank.state, rank.error].append(rank.rank)
    for (state, error), numbers in ranks.items():
        noun = "ranks" if len(numbers) > 1 else "rank"
        who = f": {noun} {_ranges(numbers)}" if found.world_size > 1 else ""
        yield f"{state.capitalize()}{who}" + (f". {error}" if error else "")
    for url in found.changed_sources:
        yield f"The source {url} has changed since it was mixed: mix again, with --overwrite"
    for url in found.absent_sources:
        yield f"The source {url} has moved, is gone or cannot be read, so it was not compared"


def _ranges(numbers: list[int]) -> str:
    """Return sorted numbers as ranges such as "0-3,7", which Slurm's --array takes."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
