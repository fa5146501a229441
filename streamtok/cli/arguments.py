"""The arguments that several commands have."""

from typing import Annotated

import typer

OutputFolder = Annotated[str, typer.Argument(help="A job's output folder, as a path or URL.")]
Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT...", help="Files, folders, patterns or URLs.")
]
TokenizerName = Annotated[
    str, typer.Option(metavar="T", help="A tokenizer's file or folder, or a Hub id.")
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
