"""The figures as one HTML page."""

from __future__ import annotations

from html import escape

from ..page import page
from . import plots
from .figures import Lengths, Stats, TokenCount, VocabularyUse
from .plots import Mark
from .wording import headlines, length_summary, notices, origin, percent


def render_page(stats: Stats) -> str:
    cards = "".join(
        f'<div><dt>{name}</dt><dd class="value">{escape(value)}</dd>'
        f'<dd class="detail">{escape(detail)}</dd></div>'
        for name, value, detail in headlines(stats)
    )
    sections = []
    if stats.lengths:
        sections += _length_sections(stats.lengths)
    if stats.tokens:
        sections += _vocabulary_sections(stats.vocabulary)
    body = f"""<h1>Token statistics</h1>
<p>{escape(origin(stats))}</p>
{"".join(f'<p class="notice">{escape(notice)}</p>' for notice in notices(stats))}
<dl class="headlines">{cards}</dl>
<main>
{"".join(sections)}</main>"""
    return page(f"Token statistics: {stats.folder}", body)


def _length_sections(lengths: Lengths) -> list[str]:
    rows, tokens = [], []
    for bar in lengths.histogram:
        tip = f"Length {bar.label}: {bar.count:,} {lengths.of}, {bar.tokens:,} tokens"
        rows.append(Mark(bar.max, bar.count, tip))
        tokens.append(Mark(bar.max, bar.tokens, tip))
    summary = length_summary(lengths)
    items = "".join(
        f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in summary.items()
    )
    x_title = "length in tokens, up to"
    return [
        _section(
            f"Length of {lengths.of}",
            "In tokens. Null and empty documents are left out.",
            f'<dl class="summary">{items}</dl>',
            wide=True,
        ),
        _section(
            f"{lengths.of.capitalize()} by length",
            "Each bar reaches twice as far as the one before.",
            plots.bars(rows, x_title),
        ),
        _section(
            "Tokens by length",
            f"How many tokens lie in the {lengths.of} of each length.",
            plots.bars(tokens, x_title),
        ),
    ]


def _vocabulary_sections(vocabulary: VocabularyUse) -> list[str]:
    coverage = [
        Mark(point.ids, point.share, f"Top {point.ids:,}: {percent(point.share)} of all tokens")
        for point in vocabulary.coverage
    ]
    use = [
        Mark(
            ids.min,
            ids.used / (ids.max + 1 - ids.min),
            f"{ids.min:,}–{ids.max:,}: {ids.used:,} used",
        )
        for ids in vocabulary.ranges
    ]
    return [
        _section(
            "Coverage",
            "The share of all tokens that the most frequent ids make up.",
            plots.share_curve(coverage, "number of ids"),
        ),
        _section(
            "Vocabulary use",
            "The share of each range of ids that occurs at least once.",
            plots.bars(use, "id", shares=True),
        ),
        _section(
            "Most frequent tokens",
            "As the vocabulary spells them, and decoded.",
            _token_table(vocabulary.top),
            wide=True,
        ),
    ]


def _token_table(top: list[TokenCount]) -> str:
    # `repr` shows spaces and control characters, and `bdi` keeps right-to-left text in its cell.
    rows = "".join(
        f'<tr><td>{token.id}</td><td class="text"><bdi>{escape(repr(token.token))}</bdi></td>'
        f'<td class="text"><bdi>{escape(repr(token.text))}</bdi></td>'
        f"<td>{token.count:,}</td><td>{escape(percent(token.rate))}</td>"
        f'<td class="bar"><div style="width:{token.count / top[0].count:.1%}"></div></td></tr>\n'
        for token in top
    )
    return (
        '<div class="scroll"><table><tr><th>Id</th><th class="text">Token</th>'
        '<th class="text">Text</th><th>Count</th><th>Share</th><th></th></tr>\n'
        f"{rows}</table></div>"
    )


def _section(title: str, caption: str, body: str, wide: bool = False) -> str:
    attributes = ' class="wide"' if wide else ""
    return f"<section{attributes}><h2>{title}</h2><p>{caption}</p>{body}</section>\n"
