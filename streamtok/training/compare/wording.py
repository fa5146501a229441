"""The headings and number formats that the terminal and the HTML page share."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from pathlib import Path

from ...jobs.reports.stats.wording import percent
from ...options import counted, format_size
from ...terminal import printable
from .figures import Figures

# The heading, field and format of each column.
COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "Tokens": ("tokens", "{:,}".format),
    "Vs first": ("relative_tokens", "{:.2f}x".format),
    "Bytes/token": ("bytes_per_token", "{:.2f}".format),
    "Tokens/word": ("tokens_per_word", "{:.2f}".format),
    "Unknown": ("unknown_rate", percent),
    "Fallback": ("byte_fallback_rate", percent),
    "Vocab used": ("vocab_used_share", percent),
    "Vs cheapest": ("relative_cost", "{:.2f}x".format),
}
NOTES = {
    "Vs first": "Vs first: its tokens over the first tokenizer's, on the same text.",
    "Vs cheapest": "Vs cheapest: its tokens over those of its own cheapest translation.",
}


def headings(parallel: bool) -> list[str]:
    """Return the headings of the columns to show.

    Groups are compared with each other only if they are `parallel`: translations of one text.
    """
    return [heading for heading in COLUMNS if parallel or heading != "Vs cheapest"]


def cell(figures: Figures, heading: str) -> str:
    """Return the formatted value of the column `heading`, or "-" if it has none."""
    field, show = COLUMNS[heading]
    return "-" if (value := getattr(figures, field)) is None else show(value)


def by_group(figures: list[Figures]) -> dict[str, list[Figures]]:
    """Return the figures in lists by the name of their group of text, in their given order."""
    groups: dict[str, list[Figures]] = {}
    for each in figures:
        groups.setdefault(each.group, []).append(each)
    return groups


def extent(figures: Figures) -> str:
    """Describe the size of a group, as in "3 documents, 2 MB"."""
    return f"{counted(figures.documents, 'document')}, {format_size(figures.text_bytes)}"


def short_names(names: Collection[str]) -> dict[str, str]:
    """Return a label by tokenizer name: its last part if all exist in one folder, else itself."""
    if len({Path(name).parent for name in names}) > 1 or not all(map(os.path.exists, names)):
        return {name: name for name in names}
    return {name: Path(name).name or name for name in names}


def table(figures: list[Figures], tokenizers: Collection[str], parallel: bool) -> str:
    """Return the figures as a table for the terminal, with a block for each group."""
    groups, names = by_group(figures), short_names(tokenizers)
    shown = headings(parallel)
    widths = {
        heading: max(len(heading), *(len(cell(f, heading)) for f in figures)) for heading in shown
    }
    lines = ["  ".join([*(heading.rjust(width) for heading, width in widths.items()), "Tokenizer"])]
    for group, row in groups.items():
        lines += ["", f"{_one_line(group)}: {extent(row[0])}"]
        for each in row:
            cells = (cell(each, heading).rjust(width) for heading, width in widths.items())
            lines.append("  ".join([*cells, _one_line(names[each.tokenizer])]))
    return "\n".join([*lines, "", *filter(None, map(NOTES.get, shown))])


def _one_line(name: str) -> str:
    """Return a name with its control characters and line breaks escaped."""
    return printable(name).replace("\n", "\\n")
