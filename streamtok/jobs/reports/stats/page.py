"""The figures as one HTML page."""

from __future__ import annotations

from html import escape

from ..page import page
from . import plots
from .figures import Lengths, OutputFigures, SourceShare, TokenCount, VocabularyUse
from .plots import Mark
from .wording import headlines, length_summary, notices, origin, percent


def render_page(stats: OutputFigures) -> str:
    """Return the page. That of a holdout has the main figures of the whole, and then each side."""
    parts = [f"<h1>Token statistics</h1>\n{_body(stats)}"]
    parts += [f"<h1>{escape(name)}</h1>\n{_body(side)}" for name, side in stats.sides.items()]
    return page(f"Token statistics: {stats.folder}", "\n".join(parts))


def _body(stats: OutputFigures) -> str:
    """Return the markup for the figures of one folder."""
    cards = "".join(
        f'<div><dt>{name}</dt><dd class="value">{escape(value)}</dd>'
        f'<dd class="detail">{escape(detail)}</dd></div>'
        for name, value, detail in headlines(stats)
    )
    sections = [_source_section(stats.sources)] if stats.sources else []
    if stats.lengths and not stats.sides:
        sections += _length_sections(stats.lengths)
    if stats.tokens and not stats.sides:
        sections += _vocabulary_sections(stats.vocabulary)
    return f"""<p>{escape(origin(stats))}</p>
{"".join(f'<p class="notice">{escape(notice)}</p>' for notice in notices(stats))}
<dl class="headlines">{cards}</dl>
<main>
{"".join(sections)}</main>"""


def _source_section(sources: list[SourceShare]) -> str:
    """Return the HTML section with each source's share of a mix."""
    rows = "".join(
        f'<tr><td class="text"><bdi>{escape(source.folder)}</bdi></td><td>{source.tokens:,}</td>'
        f"<td>{escape(percent(source.share))}</td>"
        f'<td class="bar"><div style="width:{source.share:.1%}"></div></td></tr>\n'
        for source in sources
    )
    head = '<tr><th class="text">Source</th><th>Tokens</th><th>Share</th><th></th></tr>'
    table = f'<div class="scroll"><table>{head}\n{rows}</table></div>'
    return _section("Sources", "The tokens that the mix took from each.", table, wide=True)


def _length_sections(lengths: Lengths) -> list[str]:
    """Return the HTML sections that plot the lengths of rows."""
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
            "Each bar covers twice the range of lengths of the one before.",
            plots.bars(rows, x_title),
        ),
        _section(
            "Tokens by length",
            f"How many tokens lie in the {lengths.of} of each length.",
            plots.bars(tokens, x_title),
        ),
    ]


def _vocabulary_sections(vocabulary: VocabularyUse) -> list[str]:
    """Return the HTML sections that show how much of the vocabulary is used."""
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
    """Return an HTML table of the most frequent tokens."""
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
    """Return a titled part of the page. All three strings are markup."""
    attributes = ' class="wide"' if wide else ""
    return f"<section{attributes}><h2>{title}</h2><p>{caption}</p>{body}</section>\n"
