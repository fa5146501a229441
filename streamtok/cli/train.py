"""`streamtok train`."""

import os
from pathlib import Path
from typing import Any

import click

from ..corpus.finding import FindOptions
from ..errors import InputError
from ..jobs.inputs import find_inputs
from ..options.declaring import build
from ..stage.fields import MAX_ID
from ..storage.folder import storage_errors
from ..terminal.text import say
from ..training.job.train import OPTIONS, train
from ..training.progress import progress_bars
from . import arguments
from .flags import with_flags


@click.command()
@arguments.inputs
@click.option(
    "--vocab-size",
    required=True,
    type=click.IntRange(1, MAX_ID),
    metavar="N",
    help="How many tokens to have in all.",
)
@click.option("--output", required=True, metavar="FILE", help="The tokenizer.json to write.")
@click.option("--quiet", is_flag=True, help="Show no progress or report.")
@with_flags(*OPTIONS)
def command(
    inputs: tuple[str, ...], vocab_size: int, output: str, quiet: bool, **options: Any
) -> None:
    """Train a tokenizer on a corpus, or extend one.

    Each INPUT is a file, a folder, a pattern or a URL.
    """
    _check_output(output, inputs, build(FindOptions, options))
    reports: list[object] = []
    with progress_bars(not quiet, logs=True) as show:
        on_report = None if quiet else reports.append
        tokenizer = train(
            inputs, vocab_size, quiet=True, on_progress=show, on_report=on_report, **options
        )
    tokenizer.save(output)
    for report in reports:
        say(f"{report}\nSaved it as {output}")


def _check_output(name: str, inputs: tuple[str, ...], find: FindOptions) -> None:
    """Fail now, and not after hours of counting."""

    if "://" in name:
        raise InputError(f"the output must be a local file, not {name}: save it, then copy it")
    output = Path(name)
    if output.is_dir():
        raise InputError(f"{output} is a folder: name a file, such as {output / 'tokenizer.json'}")
    if output.exists() and (local := [path for path in inputs if "://" not in path]):
        for file in find_inputs(local, find).files:
            if os.path.exists(file.url) and output.samefile(file.url):
                raise InputError(f"{output} is one of the inputs: save the tokenizer elsewhere")
    with storage_errors(f"make the folder {output.parent}", "Choose another output"):
        output.parent.mkdir(parents=True, exist_ok=True)
    if not (output.exists() and os.access(output, os.W_OK)) and not os.access(
        output.parent, os.W_OK
    ):
        raise InputError(f"cannot write {output}: choose a folder that you may write in")
