"""`streamtok stats`: documents, tokens, lengths and vocabulary use of a job's output."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import pyarrow as pa

from ..jobs.reports.opening import OPTIONS
from ..terminal import ProgressBar
from . import arguments
from .flags import with_flags
from .help import GroupedCommand
from .html_file import prepare_page, write_page


@click.command(cls=GroupedCommand)
@arguments.folder
@arguments.as_json
@click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page with plots."
)
@arguments.quiet
@with_flags(*OPTIONS)
def command(folder: str, as_json: bool, html: Path | None, quiet: bool, **options: Any) -> None:
    """Show the documents, tokens, lengths and vocabulary use of a job's output.

    FOLDER is a job's output, as a path or URL. Of a holdout, it shows each side.
    """
    from ..jobs.reports.stats.measure import stats
    from ..jobs.reports.stats.page import render_page

    if html:
        prepare_page(html)
    # The default pool keeps each buffer that a huge row outgrows while Arrow decodes it.
    pa.set_memory_pool(pa.system_memory_pool())
    with ProgressBar(quiet) as bar:
        figures = stats(
            folder, progress=lambda done: bar.update("Counting", done, "tokens"), **options
        )
    if as_json:
        print(json.dumps(asdict(figures), indent=2))
    else:
        from ..jobs.reports.stats.tables import print_figures

        print_figures(figures)
    if html:
        write_page(html, render_page(figures))
