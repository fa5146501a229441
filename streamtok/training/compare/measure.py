"""Runs each tokenizer over each group of text, and works out the figures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError, warn
from ...options import taking
from ...storage.redacting import clean
from ...tokenizer import Tokenizer
from ...tokenizer.sources import as_tokenizer
from ..job.summing import OPTIONS, SummedText
from .tally import Candidate, Group, Groups, Tallying


@dataclass(frozen=True)
class Figures:
    """One tokenizer on one group. A ratio is None where it would divide by zero."""

    tokenizer: str
    group: str
    documents: int
    text_bytes: int
    words: int
    tokens: int
    bytes_per_token: float | None
    tokens_per_word: float | None
    unknown_rate: float | None
    byte_fallback_rate: float | None
    vocab_size: int
    vocab_used: int
    vocab_used_share: float | None
    relative_tokens: float | None = None  # against the first tokenizer's, in the same group
    relative_cost: float | None = None  # against this tokenizer's cheapest group


class Comparison(NamedTuple):
    figures: list[Figures]  # by group, and then in the order of the tokenizers
    tokenizers: dict[str, Tokenizer]
    samples: dict[str, str]  # of each group
    parallel: bool


@taking(*OPTIONS)
def compare(
    tokenizers: Sequence[str],
    on: Sequence[str],
    *,
    by: str | None = None,
    parallel: bool = False,
    progress: Callable[[str, int, int | None], None] = lambda name, done, size: None,
    **options: Any,
) -> Comparison:
    """Measure each tokenizer on each group of text.

    Each of `on` is a group, but for its rows that have a value in the column `by`.
    """
    loaded = {name: as_tokenizer(name) for name in dict.fromkeys(tokenizers)}
    texts = {name: SummedText(given, options) for name, given in _input_names(on).items()}
    candidates = [*map(Candidate, loaded.values())]
    threads = all(tokenizer.engine == "kernel" for tokenizer in loaded.values())
    reads = () if by is None else (by,)
    total, is_grouped = Groups({}), False
    for name, text in texts.items():
        found = text.sum(
            Tallying(candidates, text.column, by),
            partial(progress, name),
            threads=threads,
            reads=reads,
            needs=reads if len(texts) == 1 else (),
        )
        if not found or not any(group.text_bytes for group in found.by_name.values()):
            raise InputError(f"{name} has no text in {text.column!r}: check it, or leave it out")
        is_grouped |= any(found.by_name)
        for value in sorted(found.by_name, key=lambda value: (not value, value or "")):
            total += Groups({value or name: found.by_name[value]})
    if by is not None and not is_grouped:
        raise InputError(f"no row has a value in the column {by!r}: check that name")

    groups = {str(name): group for name, group in total.by_name.items()}
    columns = [
        _with_costs([_figures(name, candidate, at, *each) for each in groups.items()], parallel)
        for at, (name, candidate) in enumerate(zip(loaded, candidates, strict=True))
    ]
    if parallel and len({group.documents for group in groups.values()}) > 1:
        warn("the groups differ in their number of documents: check that the text is parallel")
    samples = {name: group.sample.decode(errors="ignore") for name, group in groups.items()}
    figures = [
        replace(each, relative_tokens=_ratio(each.tokens, row[0].tokens))
        for row in zip(*columns, strict=True)
        for each in row
    ]
    return Comparison(figures, loaded, samples, parallel)


def _figures(name: str, candidate: Candidate, at: int, group_name: str, group: Group) -> Figures:
    tokens = group.tokens[at]
    used = int(np.count_nonzero(np.unpackbits(tokens.used)))
    return Figures(
        tokenizer=name,
        group=group_name,
        documents=group.documents,
        text_bytes=group.text_bytes,
        words=group.words,
        tokens=tokens.count,
        bytes_per_token=_ratio(group.text_bytes, tokens.count),
        tokens_per_word=_ratio(tokens.count, group.words),
        unknown_rate=_ratio(tokens.unknown + tokens.dropped, tokens.count + tokens.dropped),
        byte_fallback_rate=_ratio(tokens.fallback, tokens.count),
        vocab_size=candidate.vocab_size,
        vocab_used=used,
        vocab_used_share=_ratio(used, candidate.vocab_size),
    )


def _with_costs(figures: list[Figures], parallel: bool) -> list[Figures]:
    costs = [each.tokens if parallel else _ratio(each.tokens, each.text_bytes) for each in figures]
    least = min(filter(None, costs), default=1)
    return [
        replace(each, relative_cost=cost / least if cost else None)
        for each, cost in zip(figures, costs, strict=True)
    ]


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _input_names(on: Sequence[str]) -> dict[str, str]:
    """Return each input by the name that is shown for it, which has no secret of a URL."""
    named: dict[str, str] = {}
    for given in dict.fromkeys(on):
        name = clean(given)
        named[f"{name} ({len(named) + 1})" if name in named else name] = given
    return named
