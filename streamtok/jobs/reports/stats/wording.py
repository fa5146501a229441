"""What the terminal and the page both say about the figures."""

from __future__ import annotations

from typing import NamedTuple

from ....options import counted, format_size
from .figures import Lengths, OutputFigures


class Headline(NamedTuple):
    """A main figure, with its name and a few words that explain it."""

    name: str
    value: str
    detail: str


def origin(stats: OutputFigures) -> str:
    """Return a line with the folder, its size and format, and the tokenizer."""
    return f"{stats.folder}: {format_size(stats.bytes)} of {stats.format}, from {stats.tokenizer}"


def headlines(stats: OutputFigures) -> list[Headline]:
    """Return the main figures. The learned tokens are among them if there are labels."""
    vocabulary = stats.vocabulary
    documents = f"{stats.null_documents:,} null, {stats.empty_documents:,} empty"
    tokens = f"in {counted(stats.rows, 'row')} of {counted(stats.shards, 'shard')}"
    if stats.sides:
        tokens = side_shares(stats)
    used = f"{vocabulary.used:,} of {vocabulary.size:,} ids"
    if stats.unknown_token is None:
        unknown = "the tokenizer has no unknown token"
    else:
        unknown = f"{stats.unknown_token!r} occurs {counted(stats.unknown_tokens, 'time')}"
    found = [
        Headline("Documents", f"{stats.documents:,}", documents),
        Headline("Tokens", f"{stats.tokens:,}", tokens),
        Headline("Vocabulary used", percent(vocabulary.used_share), used),
        Headline("Unknown tokens", percent(stats.unknown_rate), unknown),
    ]
    if stats.learned_rate is not None:
        learned = f"{stats.learned_tokens:,} of {counted(stats.tokens, 'token')}"
        found.insert(2, Headline("Learned tokens", percent(stats.learned_rate), learned))
    return found


def side_shares(stats: OutputFigures) -> str:
    """Return a line with each side's share of a holdout's tokens."""
    shares = {name: side.tokens / max(stats.tokens, 1) for name, side in stats.sides.items()}
    return ", ".join(f"{percent(share)} in {name}" for name, share in shares.items())


def notices(stats: OutputFigures) -> list[str]:
    """Return a sentence if the job is unfinished, and one if its rows' lengths are unknown."""
    found = []
    if not stats.complete:
        found.append("The job is not finished. These figures cover the shards written so far.")
    if stats.lengths is None and stats.tokens:
        found.append("Lengths are unknown: raw files show them only by one end token a document.")
    return found


def length_summary(lengths: Lengths) -> dict[str, str]:
    """Return the minimum, percentiles, maximum and mean of the lengths as text, by label."""
    middle = {f"p{percent}": f"{length:,}" for percent, length in lengths.percentiles.items()}
    ends = {"max": f"{lengths.max:,}", "mean": f"{lengths.mean:,.1f}"}
    return {"min": f"{lengths.min:,}", **middle, **ends}


def percent(share: float) -> str:
    """Format a share as a percentage, in which a rare event does not round to none."""
    if 0 < share < 1e-5:
        return "<0.001%"
    return f"{share:.{0 if share in (0, 1) else 3 if share < 0.001 else 2 if share < 0.1 else 1}%}"
