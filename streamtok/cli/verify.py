"""`streamtok verify`: whether a job's output is complete and intact."""

from __future__ import annotations

from typing import Any

import click

from ..jobs.reports.opening import OPTIONS
from ..terminal import ProgressBar
from . import arguments
from .flags import with_flags
from .help import GroupedCommand


@click.command(cls=GroupedCommand)
@arguments.folder
@arguments.quiet
@with_flags(*OPTIONS)
def command(folder: str, quiet: bool, **options: Any) -> None:
    """Check that a job's output is complete and matches its checksums. Exit with 1 if not.

    FOLDER is a job's output, as a path or URL. Of a holdout, it checks each side.
    """
    from ..jobs.reports.verify import verify

    with ProgressBar(quiet) as bar:
        verdict = verify(
            folder,
            progress=lambda done: bar.update("Verifying", done, "checksums"),
            **options,
        )
    print(verdict)
    if verdict.problems:
        raise click.exceptions.Exit(1)
