"""Runs each tokenizer over each group of text, and works out the figures."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import InputError, warn
from ...options import taking
from ...storage.redacting import clean
from ...tokenizer import Tokenizer
from ...tokenizer.sources import as_tokenizer
from ..job.summing import OPTIONS, SummedText
from . import wording
from .figures import Figures
from .tally import Candidate, Group, Groups, Tallying

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ...keywords import CompareKeywords


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. `str` gives the table that the command prints."""

    figures: list[Figures]  # by group, and then in the order of the tokenizers
    tokenizers: dict[str, Tokenizer] = field(repr=False)
    samples: dict[str, str] = field(repr=False)  # of each group
    parallel: bool

    def __str__(self) -> str:
        """Return the figures as a table for the terminal, with a block for each group."""
        return wording.table(self.figures, self.tokenizers, self.parallel)


@taking(*OPTIONS)
def compare(
    tokenizers: Any,
    on: Any,
    *,
    by: str | None = None,
    parallel: bool = False,
    progress: Callable[[str, int, int | None], None] | None = None,
    **options: Unpack[CompareKeywords],
) -> Comparison:
    """Measure how many tokens each tokenizer needs for each group of text.

        result = compare(["old.json", "new.json"], {"English": "en/", "Hindi": "hi/"})
        print(result, result.figures[0].bytes_per_token)

    Args:
        tokenizers: One, a list, or a dict of them by name. Each is a file, a folder, a Hub id or a
            tokenizer object. The others are set against the first.
        on: The groups of text: one, a list, or a dict of them by name. Each is a file, a folder, a
            pattern, a URL, a dataset or a table.
        by: Group the rows that have a value in this column by that, such as their language.
        parallel: The groups are translations of one text, so set their tokens against each other.
        progress: Is called with a group's name, its bytes that are done, and all of them if known.
    """
    named = _by_name(tokenizers, "tokenizer")
    loaded = {name: as_tokenizer(given) for name, given in named.items()}
    texts = {name: SummedText(given, options) for name, given in _by_name(on, "text").items()}
    candidates = [*map(Candidate, loaded.values())]
    threads = all(tokenizer.engine == "kernel" for tokenizer in loaded.values())
    reads = () if by is None else (by,)
    total, is_grouped = Groups({}), False
    for name, text in texts.items():
        found = text.sum(
            Tallying(candidates, text.column, by),
            partial(progress or (lambda *_: None), name),
            threads=threads,
            reads=reads,
            needs=reads if len(texts) == 1 else (),
        )
        if not found or not any(group.text_bytes for group in found.by_name.values()):
            which = " that meets the condition of where" * (options.get("where") is not None)
            raise InputError(
                f"{name} has no text in {text.column!r}{which}: check it, or leave it out"
            )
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
    """Return the figures of the tokenizer `name`, whose index is `at`, on one group of text."""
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
    """Return one tokenizer's figures, each with its cost relative to the cheapest group's.

    The cost is a group's tokens if the groups are `parallel`, and else its tokens per byte.
    """
    costs = [each.tokens if parallel else _ratio(each.tokens, each.text_bytes) for each in figures]
    least = min(filter(None, costs), default=1)
    return [
        replace(each, relative_cost=cost / least if cost else None)
        for each, cost in zip(figures, costs, strict=True)
    ]


def _ratio(part: int, whole: int) -> float | None:
    """Return `part / whole`, or None if `whole` is 0."""
    return part / whole if whole else None


def _by_name(given: Any, noun: str) -> dict[str, Any]:
    """Return one item, or a list or dict of them, as a dict by the name to show.

    A path is its own name, without a URL's secrets, and a repeated one is left out. Other items
    are numbered, as in "`noun` 2". Raises `InputError` if there is no item.
    """
    if isinstance(given, Mapping):
        items = {str(name): item for name, item in given.items()}
    else:
        items, seen = {}, set()
        for item in given if isinstance(given, list | tuple | Iterator) else [given]:
            path = os.fspath(item) if isinstance(item, str | os.PathLike) else None
            if path is None or path not in seen:
                name = f"{noun} {len(items) + 1}" if path is None else clean(path)
                items[f"{name} ({len(items) + 1})" if name in items else name] = item
                seen.add(path)
    if not items:
        raise InputError(f"compare needs a {noun}: name at least one")
    return items
