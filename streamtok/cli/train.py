"""`streamtok train`."""

from typing import Any

import click

from ..terminal import say
from ..text.stage.fields import MAX_ID
from ..training.job.train import OPTIONS, train
from ..training.progress import progress_bars
from .flags import Count, with_flags
from .help import GroupedCommand


@click.command(cls=GroupedCommand)
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
@click.option(
    "--vocab-size",
    type=Count(1, MAX_ID),
    metavar="N",
    help="How many tokens to have in all.",
)
@click.option("--quiet", "-q", is_flag=True, help="Show no progress or report.")
@with_flags(*OPTIONS)
def command(inputs: tuple[str, ...], vocab_size: Any, quiet: bool, **options: Any) -> None:
    """Train a tokenizer on a corpus, or extend one.

    Each INPUT is a file, a folder, a pattern or a URL. With none, it trains on the counts in each
    --checkpoint. It needs --vocab-size and --output, unless --count-only.
    """
    if not inputs and "checkpoint" not in options:
        raise click.UsageError("Missing argument 'INPUT...'.")
    for flag, value in (("--vocab-size", vocab_size), ("--output", options.get("output"))):
        if value is None and not options.get("count_only"):
            raise click.UsageError(f"Missing option '{flag}'.")
    reports: list[object] = []
    with progress_bars(not quiet, logs=True) as show:
        on_report = None if quiet else reports.append
        source = inputs or None
        train(source, vocab_size, quiet=True, on_progress=show, on_report=on_report, **options)
    for report in reports:
        say(f"{report}\nSaved it as {options['output']}")
    if options.get("count_only") and not quiet:
        say(f"The counts are in {options['checkpoint'][0]}, and no tokenizer was trained")
