"""Decides how many tokens a mix takes from each source."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...errors import InputError
from ...options import listed
from ...shards.reading.weights import used_up
from .conditions import missing_columns
from .sources import MixSource
from .supplies import Supply

_MOST_EPOCHS = 10_000


class SourceShare(NamedTuple):
    """One source's part in a mix. With a condition, only the documents that meet it count."""

    folder: str
    weight: float  # of 1
    available: int  # tokens
    taken: int
    left_out_rows: int  # those without tokens, which a mix does not take
    taken_before: int = 0  # by the earlier stages
    dropped_rows: int = 0  # those that do not meet the condition

    @property
    def epochs(self) -> float:
        """How often its documents are taken on average, in this stage and those before it."""
        return (self.taken_before + self.taken) / (self.available or 1)


@dataclass(frozen=True)
class MixPlan:
    """The share of each source, before any document is taken. `str` gives a table."""

    sources: tuple[SourceShare, ...]

    @classmethod
    def of(
        cls,
        sources: Sequence[MixSource],
        supplies: Sequence[Supply],
        weights: Sequence[int] | None,
        tokens: int | None,
    ) -> MixPlan:
        """Divide `tokens`, or else as many as repeat no document, by `weights` or else by size.

        Raises `InputError` if a source has nothing to give, or would be repeated too often.
        """
        _check_supplies(sources, supplies, weights, may_repeat=bool(tokens))
        unused = [supply.unused for supply in supplies]
        if weights:
            most = min(Fraction(left, w) for left, w in zip(unused, weights, strict=True) if w)
            taken = _divided(tokens or most * sum(weights), weights)
        else:
            first = min(tokens or sum(unused), sum(unused))
            later = _divided((tokens or first) - first, [supply.tokens for supply in supplies])
            taken = [*map(operator.add, _divided(first, unused), later)]
        parts = weights or taken
        shares = tuple(
            SourceShare(
                source.folder.url,
                part / sum(parts),
                supply.tokens,
                count,
                source.tokenless_rows,
                supply.earlier,
                supply.dropped_rows,
            )
            for source, supply, part, count in zip(sources, supplies, parts, taken, strict=True)
        )
        for share in shares:
            if share.epochs > _MOST_EPOCHS:
                raise InputError(
                    f"{share.folder} would be repeated {share.epochs:,.0f} times, and the limit "
                    f"is {_MOST_EPOCHS:,}: give it less weight, or ask for fewer tokens"
                )
        return cls(shares)

    @property
    def tokens(self) -> int:
        """The tokens to take from all sources."""
        return sum(share.taken for share in self.sources)

    def __str__(self) -> str:
        """Return a table of each source's weight, tokens and epochs, with a row of totals."""
        shares = self.sources
        counts = {
            "Tokens available": [share.available for share in shares],
            "Taken before": [share.taken_before for share in shares],
            "Tokens taken": [share.taken for share in shares],
        }
        columns = [
            ["Source", *(share.folder for share in shares), "Total"],
            ["Weight", *(f"{share.weight:.2%}" for share in shares), ""],
            *([title, *(f"{n:,}" for n in (*c, sum(c)))] for title, c in counts.items() if any(c)),
            ["Epochs", *(f"{share.epochs:,.2f}" for share in shares), ""],
        ]
        first, *widths = (max(map(len, column)) for column in columns)
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths)])
            for name, *rest in zip(*columns, strict=True)
        ]
        return "\n".join(map(str.rstrip, lines))


def _divided(tokens: int | Fraction, weights: Sequence[int]) -> list[int]:
    """Divide tokens by weights into whole numbers, rounding so that their sum stays right."""
    unit = Fraction(tokens, sum(weights) or 1)
    ends = [0, *(int(unit * weight) for weight in accumulate(weights))]
    return [stop - start for start, stop in pairwise(ends)]


def _check_supplies(
    sources: Sequence[MixSource],
    supplies: Sequence[Supply],
    weights: Sequence[int] | None,
    may_repeat: bool,
) -> None:
    """Raise `InputError` if a source is empty, or the mix has nothing to take.

    With `weights`, each source of nonzero weight needs a document that meets the condition and,
    unless `may_repeat`, is unused. Without them, one such source is enough.
    """
    for at, (source, supply) in enumerate(zip(sources, supplies, strict=True)):
        if weights and not weights[at]:
            continue
        url, needed = source.folder.url, [supply] if weights else supplies
        if not source.tokens:
            raise InputError(f"{url} has no tokens: leave it out")
        if source.condition and not any(each.tokens for each in needed):
            remedy = "leave it out, or change the condition"
            if missing := missing_columns(source.condition, source.folder):
                remedy = (
                    f'it does not store {listed(missing)}, so add "or {missing[0]} is null" to '
                    "take its documents"
                )
            raise InputError(f"no document of {url} meets the condition of where: {remedy}")
        if not (may_repeat or any(each.unused for each in needed)):
            raise used_up(url)
