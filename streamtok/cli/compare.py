"""`streamtok compare`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ..terminal import ProgressBar
from ..training.compare.measure import compare
from ..training.compare.page import render_page
from ..training.job.summing import OPTIONS
from . import arguments
from .flags import with_flags
from .help import GroupedCommand
from .html_file import prepare_page, write_page
from .misplaced import refuse_corpus


@click.command(cls=GroupedCommand)
@click.argument("tokenizers", nargs=-1, required=True, metavar="TOKENIZER...")
@click.option(
    "--on",
    required=True,
    multiple=True,
    metavar="INPUT",
    help="A group of text: a file, a folder, a quoted pattern or a URL. Repeat the flag for each.",
)
@click.option("--by", metavar="C", help="Group the rows by this column, such as their language.")
@click.option(
    "--parallel",
    is_flag=True,
    help="The groups are translations of one text, so also set their tokens against each other.",
)
@arguments.as_json
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a page with plots and a sample of each group.",
)
@arguments.quiet
@with_flags(*OPTIONS)
def command(as_json: bool, html: Path | None, quiet: bool, **options: Any) -> None:
    """Compare tokenizers on your own text.

    Each TOKENIZER is a file, a folder or a Hub id. The others are set against the first.
    """
    for name in options["tokenizers"]:
        refuse_corpus(name, "repeat --on for each input, and put a pattern in quotes")
    if html:
        prepare_page(html)
    with ProgressBar(quiet, "Listing the inputs") as bar:
        begun: dict[str, int] = {}

        def show(name: str, done: int, size: int | None) -> None:
            """Move the bar to the share of all inputs that is done, counting each alike."""
            before = begun.setdefault(name, len(begun))
            bar.update("Encoding", (before + done / (size or 1)) / len({*options["on"]}), name)

        comparison = compare(progress=show, **options)
    if html:  # first, since a closed pipe ends the command
        write_page(html, render_page(comparison))
    if as_json:
        print(json.dumps([*map(asdict, comparison.figures)], indent=2))
    else:
        print(comparison)
