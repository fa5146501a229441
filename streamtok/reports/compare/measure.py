"""Runs each tokenizer over each group of text, and works out the figures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...engine.byte_level import byte_level_steps
from ...errors import InputError
from ...errors.warning import warn
from ...models import BPE
from ...options.declaring import taking
from ...tokenizer import Tokenizer
from ...tokenizer.sources import as_tokenizer
from ...training.job.summing import OPTIONS, Text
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
    """Each of `on` is a group, but for its rows that have a value in the column `by`."""
    loaded = {name: as_tokenizer(name) for name in dict.fromkeys(tokenizers)}
    texts = {name: Text(name, options) for name in dict.fromkeys(on)}
    for name, tokenizer in loaded.items():
        if _drops_text(tokenizer):
            warn(f"{name} drops the characters that it lacks, so it may look cheaper than it is")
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
    figures = [each for row in zip(*columns, strict=True) for each in row]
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
        unknown_rate=_ratio(tokens.unknown, tokens.count),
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


def _drops_text(tokenizer: Tokenizer) -> bool:
    model = tokenizer.model
    if not isinstance(model, BPE) or model.unk_token is not None or model.byte_fallback:
        return False
    return not any(byte_level_steps(tokenizer._pipeline()))
