"""What the terminal and the page both say about the figures."""

from __future__ import annotations

from typing import NamedTuple

from ....options import counted, format_size
from .figures import Lengths, Stats


class Headline(NamedTuple):
    name: str
    value: str
    detail: str


def origin(stats: Stats) -> str:
    return f"{stats.folder}: {format_size(stats.bytes)} of {stats.format}, from {stats.tokenizer}"


def headlines(stats: Stats) -> list[Headline]:
    vocabulary = stats.vocabulary
    documents = f"{stats.null_documents:,} null, {stats.empty_documents:,} empty"
    tokens = f"in {counted(stats.rows, 'row')} of {counted(stats.shards, 'shard')}"
    used = f"{vocabulary.used:,} of {vocabulary.size:,} ids"
    if stats.unknown_token is None:
        unknown = "the tokenizer has no unknown token"
    else:
        unknown = f"{stats.unknown_token!r} occurs {counted(stats.unknown_tokens, 'time')}"
    return [
        Headline("Documents", f"{stats.documents:,}", documents),
        Headline("Tokens", f"{stats.tokens:,}", tokens),
        Headline("Vocabulary used", percent(vocabulary.used_share), used),
        Headline("Unknown tokens", percent(stats.unknown_rate), unknown),
    ]


def notices(stats: Stats) -> list[str]:
    found = []
    if not stats.complete:
        found.append("The job is not finished. These figures cover the shards written so far.")
    if stats.lengths is None and stats.tokens:
        found.append("Lengths are unknown: raw files show them only by one end token a document.")
    return found


def length_summary(lengths: Lengths) -> dict[str, str]:
    middle = {f"p{percent}": f"{length:,}" for percent, length in lengths.percentiles.items()}
    ends = {"max": f"{lengths.max:,}", "mean": f"{lengths.mean:,.1f}"}
    return {"min": f"{lengths.min:,}", **middle, **ends}


def percent(share: float) -> str:
    """Keep a rare event apart from none."""
    if 0 < share < 1e-5:
        return "<0.001%"
    return f"{share:.{0 if share in (0, 1) else 3 if share < 0.001 else 2 if share < 0.1 else 1}%}"
