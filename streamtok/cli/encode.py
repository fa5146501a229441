"""`streamtok encode`."""

from typing import Any

import click

from ..errors import RESUME
from ..jobs.encode import OPTIONS, encode_files
from ..jobs.scan.meter import Progress
from ..options import format_size
from ..pipeline.transform import Transform
from ..terminal import ProgressBar, printable, say
from . import arguments
from .flags import with_flags
from .help import GroupedCommand
from .report_json import print_json, report_json


@click.command(cls=GroupedCommand)
@arguments.inputs
@arguments.tokenizer
@arguments.output_folder
@arguments.as_json
@arguments.quiet
@with_flags(*(kind for kind in OPTIONS if kind is not Transform))
def command(
    inputs: tuple[str, ...], tokenizer: str, output: str, as_json: bool, quiet: bool, **options: Any
) -> None:
    """Tokenize a corpus into shards. The same command finishes a job that was stopped.

    Each INPUT is a file, a folder, a pattern or a URL.
    """

    def show(now: Progress) -> None:
        """Update the bar with the job's phase, rows and speed."""
        detail = f"{now.documents:,} rows, {format_size(now.text_bytes / now.seconds)}/s"
        bar.update(now.phase, now.fraction, detail)

    try:
        with ProgressBar(quiet, "Listing the inputs") as bar:
            report = encode_files(inputs, output, tokenizer=tokenizer, progress=show, **options)
    except KeyboardInterrupt:
        say(f"Interrupted. {RESUME}")
        raise click.exceptions.Exit(130) from None
    if as_json:
        print_json(report_json(report))
    else:
        print(printable(str(report)))
