"""The figures as tables of text."""

from __future__ import annotations

from typing import IO

from rich.console import Console
from rich.table import Table

from ....terminal import printable
from . import wording
from .figures import Lengths, OutputFigures, SourceShare, TokenCount
from .wording import percent

_TOP_TOKENS = 10
_BAR_WIDTH = 30


def print_figures(
    stats: OutputFigures, file: IO[str] | None = None, width: int | None = None
) -> None:
    """Print the figures to the terminal, or to `file` as plain text. A holdout's sides follow."""
    fancy = False if file else None  # None lets rich find out
    console = Console(
        file=file,
        width=width,
        force_terminal=fancy,
        force_jupyter=fancy,
        markup=False,
        emoji=False,
        highlight=False,
    )
    _print_folder(console, stats)
    for side in stats.sides.values():
        console.print()
        _print_folder(console, side)


def _print_folder(console: Console, stats: OutputFigures) -> None:
    """Print the figures of one job, or the main ones of a holdout's two."""
    console.print(printable(wording.origin(stats)), style="bold", soft_wrap=True)
    for notice in wording.notices(stats):
        console.print(notice, style="yellow")
    headlines = _table("", ">", "")
    for headline in wording.headlines(stats):
        headlines.add_row(*headline)
    console.print("", headlines)
    if stats.sources:
        console.print("\nSources", style="bold")
        console.print(_sources(stats.sources))
    if stats.sides:
        return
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


def _sources(sources: list[SourceShare]) -> Table:
    """Return a table of each source's share of a mix."""
    table = _table(">share", ">tokens", "source")
    for source in sources:
        table.add_row(percent(source.share), f"{source.tokens:,}", printable(source.folder))
    return table


def _histogram(lengths: Lengths, block: str) -> Table:
    """Return a row for each range of lengths, with a bar of the character `block`."""
    table = _table(">length", f">{lengths.of}", ">tokens", "")
    most = max(bar.count for bar in lengths.histogram)
    for bar in lengths.histogram:
        blocks = block * -(-_BAR_WIDTH * bar.count // most)
        table.add_row(bar.label, f"{bar.count:,}", f"{bar.tokens:,}", blocks)
    return table


def _top_tokens(top: list[TokenCount]) -> Table:
    """Return a table of the most frequent tokens."""
    table = _table(">id", "token", "text", ">count", ">share")
    for token in top:
        spellings = repr(token.token), repr(token.text)
        table.add_row(str(token.id), *spellings, f"{token.count:,}", percent(token.rate))
    return table


def _table(*headers: str) -> Table:
    """Return an empty table. A header that begins with ">" aligns its column to the right."""
    show_header = any(header.strip(">") for header in headers)
    table = Table(box=None, show_header=show_header, header_style="dim", pad_edge=False)
    for header in headers:
        right = header.startswith(">")
        table.add_column(header.lstrip(">"), justify="right" if right else "left", overflow="fold")
    return table
