"""The arguments of the commands that read a job's output."""

from typing import Annotated

import typer

OutputFolder = Annotated[str, typer.Argument(help="A job's output folder, as a path or URL.")]
Workers = Annotated[
    int | None, typer.Option(help="Worker processes. By default one for each core.")
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
