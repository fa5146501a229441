"""`streamtok encode`."""

from typing import Annotated, Any

import typer

from ..errors import RESUME
from ..jobs.encode import OPTIONS, encode_files
from ..jobs.meter import Progress
from ..options.sizes import format_size
from ..terminal.progress import ProgressBar
from ..terminal.text import printable, say
from .arguments import Inputs, Quiet, TokenizerName
from .flags import with_flags


@with_flags(*OPTIONS)
def command(
    inputs: Inputs,
    tokenizer: TokenizerName,
    output: Annotated[str, typer.Option(metavar="DIR", help="The folder or URL for the shards.")],
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Tokenize a corpus into shards. The same command finishes a job that was stopped."""

    def show(now: Progress) -> None:
        detail = f"{now.documents:,} rows, {format_size(now.text_bytes / now.seconds)}/s"
        bar.update(now.phase, now.fraction, detail)

    try:
        with ProgressBar(quiet) as bar:
            report = encode_files(inputs, output, tokenizer=tokenizer, progress=show, **options)
    except KeyboardInterrupt:
        say(f"Interrupted. {RESUME}")
        raise typer.Exit(130) from None
    print(printable(str(report)))
