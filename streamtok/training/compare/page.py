"""The comparison as one HTML page."""

from __future__ import annotations

from html import escape

from ...errors import TokenizerError
from ...jobs.reports.page import page
from ...tokenizer import Tokenizer
from ..renumbering import unk_token_of
from .figures import Figures
from .measure import Comparison
from .wording import COLUMNS, by_group, cell, extent, headings, short_names

_COLOURS = 8
_OPEN_SAMPLES = 3
_NOTABLE_UNKNOWN = 0.01
_BLANKS = {ord("\n"): "↵\n", ord("\r"): "␍", ord("\t"): "→"}


def render_page(comparison: Comparison) -> str:
    """Return the comparison as a complete HTML page, with charts, samples and a table."""
    groups, names = by_group(comparison.figures), short_names(comparison.tokenizers)
    labels = {
        name: f'<i class="c{at % _COLOURS}"></i><bdi>{escape(short)}</bdi>'
        for at, (name, short) in enumerate(names.items())
    }
    legend = "".join(
        f"<span>{labels[each.tokenizer]} <small>{each.vocab_size:,} ids</small></span>"
        for each in next(iter(groups.values()))
    )
    plots = {
        "Vs first": ("Tokens against the first tokenizer's", "On the same text. Fewer is better."),
        "Vs cheapest": ("Tokens against the cheapest translation", "For each tokenizer by itself."),
        "Bytes/token": ("Bytes a token", "More is better."),
        "Tokens/word": ("Tokens a word", "Fewer is better. Words are split at white space."),
        "Vocab used": ("Vocabulary used", "The share of ids that occur at least once."),
    }
    shown = headings(comparison.parallel)
    sections = [
        f"<section><h2>{title}</h2><p>{caption}</p>{_bars(groups, heading)}</section>\n"
        for heading, (title, caption) in plots.items()
        if heading in shown
    ]
    samples = "".join(
        f"<details{' open' * (at < _OPEN_SAMPLES)}><summary><bdi>{escape(group)}</bdi></summary>"
        '<div class="splits">'
        + "".join(
            f"<div><h3>{labels[name]}</h3>{_split(tokenizer, text)}</div>"
            for name, tokenizer in comparison.tokenizers.items()
        )
        + "</div></details>\n"
        for at, (group, text) in enumerate(comparison.samples.items())
    )
    body = f"""<h1>Tokenizers compared</h1>
<p class="legend">{legend}</p>
<main>
{"".join(sections)}<section class="wide"><h2>The same text, split by each</h2>
<p>Each shade is a token. A raised number counts the tokens that share a character, and red marks
unknown text.</p>{samples}</section>
<section class="wide"><h2>All figures</h2>{_table(groups, labels, shown)}</section>
</main>"""
    return page("Tokenizers compared", body, __package__)


def _bars(groups: dict[str, list[Figures]], heading: str) -> str:
    """Return the HTML bar chart of the column `heading`: a bar for each group and tokenizer."""

    def value(figures: Figures) -> float:
        """Return a tokenizer's value in the plotted column, or 0 if it has none."""
        return getattr(figures, COLUMNS[heading][0]) or 0

    top = max(value(each) for row in groups.values() for each in row) or 1
    rows = []
    for group, row in groups.items():
        bars = "".join(
            f'<div title="{escape(each.tokenizer)}"><b class="c{at % _COLOURS}" '
            f'style="width:{value(each) / top * 0.84:.1%}"></b>{escape(cell(each, heading))}'
            f"{_caveat(each)}</div>"
            for at, each in enumerate(row)
        )
        rows.append(f"<dt><bdi>{escape(group)}</bdi></dt><dd>{bars}</dd>")
    return f'<dl class="bars">{"".join(rows)}</dl>'


def _caveat(figures: Figures) -> str:
    """Return a note of the share of unknown tokens, to follow a bar, or "" if that is small.

    One unknown token may stand for much text, which flatters the bar.
    """
    is_notable = (figures.unknown_rate or 0) >= _NOTABLE_UNKNOWN
    return f" ({escape(cell(figures, 'Unknown'))} unknown)" if is_notable else ""


def _table(groups: dict[str, list[Figures]], labels: dict[str, str], shown: list[str]) -> str:
    """Return the HTML table of the columns `shown`, with a row for each group and tokenizer."""
    lines = ["<tr><th></th>" + "".join(f"<th>{heading}</th>" for heading in shown) + "</tr>"]
    for group, row in groups.items():
        lines.append(
            f'<tr><th class="group" colspan="{len(shown) + 1}"><bdi>{escape(group)}</bdi> '
            f"<small>{extent(row[0])}</small></th></tr>"
        )
        for each in row:
            cells = "".join(f"<td>{escape(cell(each, heading))}</td>" for heading in shown)
            lines.append(f'<tr><td class="name">{labels[each.tokenizer]}</td>{cells}</tr>\n')
    return f'<div class="scroll"><table>{"".join(lines)}</table></div>'


def _split(tokenizer: Tokenizer, text: str) -> str:
    """Return HTML that shows how a tokenizer splits a sample text, with a span for each token."""
    try:
        ids, offsets = tokenizer._engine().encode_offsets(text, False)
    except TokenizerError as error:  # the sample's last word may be cut short
        return f"<p>{escape(str(error))}</p>"
    unknown = unk_token_of(tokenizer.model)
    runs: list[tuple[int, int, list[str]]] = []  # of tokens that overlap
    for id, (start, end) in zip(ids, offsets, strict=True):
        tokens: list[str] = []
        if runs and start < runs[-1][1]:
            start, before, tokens = runs.pop()
            end = max(end, before)
        runs.append((start, end, [*tokens, tokenizer.id_to_token(id) or ""]))
    shown, reached = [], 0
    for start, end, tokens in runs:
        kind = ' class="unknown"' if unknown in tokens else ""
        tip = escape(" ".join(map(repr, tokens)))
        count = f"<sup>{len(tokens)}</sup>" if len(tokens) > 1 else ""
        shown.append(
            f'{_text(text[reached:start])}<span{kind} title="{tip}">'
            f"{_text(text[start:end])}{count}</span>"
        )
        reached = end
    body = "".join(shown) + _text(text[reached:])
    return f'<small>{len(ids):,} tokens</small><div class="split" dir="auto">{body}</div>'


def _text(text: str) -> str:
    """Escape text for HTML, and make line breaks and tabs visible."""
    return escape(text.translate(_BLANKS))
