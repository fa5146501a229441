"""How many tokens a mix takes from each source."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...errors import InputError
from .sources import MixSource

_MOST_EPOCHS = 10_000


class SourceShare(NamedTuple):
    folder: str
    weight: float  # of 1
    available: int
    taken: int
    left_out_rows: int  # those without tokens, which a mix does not take

    @property
    def epochs(self) -> float:
        return self.taken / (self.available or 1)


@dataclass(frozen=True)
class MixPlan:
    """`str` gives a table."""

    sources: tuple[SourceShare, ...]

    @classmethod
    def of(
        cls, sources: Sequence[MixSource], weights: Sequence[int], tokens: int | None
    ) -> MixPlan:
        """Without `tokens`, take as many as repeat no source."""
        pairs, total = [*zip(sources, weights, strict=True)], sum(weights)
        for source, weight in pairs:
            if weight and not source.tokens:
                raise InputError(f"{source.folder.url} has no tokens: leave it out")
        most = min(Fraction(source.tokens, weight) for source, weight in pairs if weight)
        unit = Fraction(tokens, total) if tokens else most
        ends = [0, *(int(unit * weight) for weight in accumulate(weights))]
        shares = [
            SourceShare(
                source.folder.url,
                weight / total,
                source.tokens,
                stop - start,
                source.tokenless_rows,
            )
            for (source, weight), (start, stop) in zip(pairs, pairwise(ends), strict=True)
        ]
        for share in shares:
            if share.epochs > _MOST_EPOCHS:
                raise InputError(
                    f"{share.folder} would be repeated {share.epochs:,.0f} times, and the limit "
                    f"is {_MOST_EPOCHS:,}: give it less weight, or ask for fewer tokens"
                )
        return cls(tuple(shares))

    @property
    def tokens(self) -> int:
        return sum(share.taken for share in self.sources)

    def __str__(self) -> str:
        rows = [("Source", "Weight", "Tokens available", "Tokens taken", "Epochs")]
        rows += [
            (s.folder, f"{s.weight:.2%}", f"{s.available:,}", f"{s.taken:,}", f"{s.epochs:,.2f}")
            for s in self.sources
        ]
        available = sum(share.available for share in self.sources)
        rows.append(("Total", "", f"{available:,}", f"{self.tokens:,}", ""))
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows
        ]
        return "\n".join(map(str.rstrip, lines))
