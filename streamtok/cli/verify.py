"""`streamtok verify`: whether a job's output is complete and intact."""

from __future__ import annotations

from typing import Any

import click

from ..jobs.reports.opening import OPTIONS
from ..terminal import ProgressBar, printable
from . import arguments
from .flags import with_flags


@click.command()
@arguments.folder
@arguments.quiet
@with_flags(*OPTIONS)
def command(folder: str, quiet: bool, **options: Any) -> None:
    """Check that a job's output is complete and matches its checksums. Exit with 1 if not.

    FOLDER is a job's output, as a path or URL.
    """
    from ..jobs.reports.verify import verify
    from ..options import counted, format_size

    with ProgressBar(quiet) as bar:
        verdict = verify(
            folder,
            progress=lambda done: bar.update("Verifying", done, "checksums"),
            **options,
        )
    if verdict.problems:
        for problem in verdict.problems:
            print(printable(problem))
        print(f"FAILED: {counted(len(verdict.problems), 'problem')}")
        raise click.exceptions.Exit(1)
    print(
        f"OK: {counted(verdict.rows, 'row')} and {counted(verdict.tokens, 'token')} "
        f"in {counted(verdict.files, 'file')} ({format_size(verdict.bytes)})"
    )
    if verdict.skipped_rows or verdict.skipped_inputs:
        print(
            f"The job skipped {counted(verdict.skipped_rows, 'bad row')} and "
            f"{counted(verdict.skipped_inputs, 'bad file')}, which its manifest lists"
        )
