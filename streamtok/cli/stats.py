"""`streamtok stats`: documents, tokens, lengths and vocabulary use of a job's output."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import pyarrow as pa

from ..jobs.reports.opening import OPTIONS
from ..storage.atomic import replacing
from ..terminal import ProgressBar, printable, say
from . import arguments
from .flags import with_flags

if TYPE_CHECKING:
    from rich.table import Table

    from ..jobs.reports.stats.figures import Lengths, Stats, TokenCount

_TOP_TOKENS = 10
_BAR_WIDTH = 30


@click.command()
@arguments.folder
@arguments.as_json
@click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page with plots."
)
@arguments.quiet
@with_flags(*OPTIONS)
def command(folder: str, as_json: bool, html: Path | None, quiet: bool, **options: Any) -> None:
    """Show the documents, tokens, lengths and vocabulary use of a job's output.

    FOLDER is a job's output, as a path or URL.
    """
    from ..jobs.reports.stats.measure import measure
    from ..jobs.reports.stats.page import render_page

    # The default pool keeps each buffer that a huge row outgrows while Arrow decodes it.
    pa.set_memory_pool(pa.system_memory_pool())
    with ProgressBar(quiet) as bar:
        stats = measure(
            folder, progress=lambda done: bar.update("Counting", done, "tokens"), **options
        )
    if as_json:
        print(json.dumps(asdict(stats), indent=2))
    else:
        _show(stats)
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)
        with replacing(html) as file:
            file.write(render_page(stats).encode(errors="backslashreplace"))
        say(f"Wrote {html}")


def _show(stats: Stats) -> None:
    from rich.console import Console

    from ..jobs.reports.stats import wording

    console = Console(markup=False, emoji=False, highlight=False)
    console.print(printable(wording.origin(stats)), style="bold", soft_wrap=True)
    for notice in wording.notices(stats):
        console.print(notice, style="yellow")
    headlines = _table("", ">", "")
    for headline in wording.headlines(stats):
        headlines.add_row(*headline)
    console.print("", headlines)
    if stats.lengths:
        summary = wording.length_summary(stats.lengths)
        spread = _table(*(f">{name}" for name in summary))
        spread.add_row(*summary.values())
        console.print(f"\nLength of {stats.lengths.of}, in tokens", style="bold")
        console.print(
            spread, "", _histogram(stats.lengths, "#" if console.options.ascii_only else "█")
        )
    if stats.tokens:
        console.print("\nMost frequent tokens", style="bold")
        console.print(_top_tokens(stats.vocabulary.top[:_TOP_TOKENS]))


def _histogram(lengths: Lengths, block: str) -> Table:
    table = _table(">length", f">{lengths.of}", ">tokens", "")
    most = max(bar.count for bar in lengths.histogram)
    for bar in lengths.histogram:
        blocks = block * -(-_BAR_WIDTH * bar.count // most)
        table.add_row(bar.label, f"{bar.count:,}", f"{bar.tokens:,}", blocks)
    return table


def _top_tokens(top: list[TokenCount]) -> Table:
    from ..jobs.reports.stats.wording import percent

    table = _table(">id", "token", "text", ">count", ">share")
    for token in top:
        spellings = repr(token.token), repr(token.text)
        table.add_row(str(token.id), *spellings, f"{token.count:,}", percent(token.rate))
    return table


def _table(*headers: str) -> Table:
    """A header that begins with ">" aligns its column to the right."""
    from rich.table import Table

    show_header = any(header.strip(">") for header in headers)
    table = Table(box=None, show_header=show_header, header_style="dim", pad_edge=False)
    for header in headers:
        right = header.startswith(">")
        table.add_column(header.lstrip(">"), justify="right" if right else "left", overflow="fold")
    return table
