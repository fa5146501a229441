"""`streamtok prune`."""

from typing import Any

import click

from ..terminal import say
from ..text.stage.fields import MAX_ID
from ..training.progress import progress_bars
from ..training.pruning.prune import OPTIONS, prune
from . import arguments
from .flags import Count, with_flags
from .help import GroupedCommand
from .misplaced import refuse_corpus


@click.command(cls=GroupedCommand)
@click.argument("tokenizer")
@arguments.inputs
@click.option(
    "--vocab-size",
    required=True,
    type=Count(1, MAX_ID),
    metavar="N",
    help="How many tokens to keep in all.",
)
@click.option("--quiet", "-q", is_flag=True, help="Show no progress or report.")
@with_flags(*OPTIONS)
def command(
    tokenizer: str, inputs: tuple[str, ...], vocab_size: int, quiet: bool, **options: Any
) -> None:
    """Remove the tokens that a corpus needs least.

    TOKENIZER is a file, a folder or a Hub id. Each INPUT is a file, a folder, a pattern or a URL.
    It needs --output.
    """
    if "output" not in options:
        raise click.UsageError("Missing option '--output'.")
    refuse_corpus(tokenizer, "name the tokenizer first, and then the inputs")
    reports: list[object] = []
    with progress_bars(not quiet, logs=True) as show:
        options |= {"on_progress": show, "on_report": reports.append}
        prune(tokenizer, inputs, vocab_size, quiet=True, **options)
    if not quiet:
        say(f"{reports[0]}\nSaved it as {options['output']}")
