"""The figures that describe a job's output. Their fields are the keys of `stats --json`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ....tokenizer import Tokenizer

VERSION = 1

_PERCENTILES = (1, 10, 25, 50, 75, 90, 99)
_TOP_TOKENS = 30
_ID_RANGES = 32
_COVERAGE_POINTS = 48


@dataclass(frozen=True)
class LengthRange:
    """A bar of the histogram: how many rows have a length in this range, and their tokens."""

    min: int
    max: int
    count: int
    tokens: int

    @property
    def label(self) -> str:
        """The range as text."""
        return f"{self.min:,}–{self.max:,}" if self.min < self.max else f"{self.max:,}"


@dataclass(frozen=True)
class Lengths:
    """Lengths in tokens, of the documents or packed rows that have any."""

    of: str  # "documents" or "packed rows"
    min: int
    max: int
    mean: float
    percentiles: dict[int, int]
    histogram: list[LengthRange]  # each range ends at a power of two


@dataclass(frozen=True)
class TokenCount:
    """A token, and how often it occurs."""

    id: int
    token: str  # as the vocabulary spells it
    text: str  # decoded
    count: int
    rate: float  # of all tokens


@dataclass(frozen=True)
class IdRange:
    """A range of ids, and how many of them occur."""

    min: int
    max: int
    used: int


@dataclass(frozen=True)
class CoveragePoint:
    """The `ids` most frequent ids make up this share of all tokens."""

    ids: int
    share: float


@dataclass(frozen=True)
class VocabularyUse:
    """How much of the vocabulary occurs, and which tokens most."""

    size: int
    used: int
    used_share: float
    top: list[TokenCount]
    coverage: list[CoveragePoint]
    ranges: list[IdRange]


@dataclass(frozen=True)
class SourceShare:
    """The tokens that a mix took from one source, and their share of all that it took."""

    folder: str
    tokens: int
    share: float


@dataclass(frozen=True)
class OutputFigures:
    """All figures of one folder."""

    version: int
    folder: str
    format: str
    tokenizer: str
    complete: bool
    shards: int
    bytes: int
    documents: int  # with the null and the empty ones, but not those dropped, or skipped as bad
    null_documents: int
    empty_documents: int
    rows: int
    tokens: int
    unknown_token: str | None
    unknown_tokens: int
    unknown_rate: float
    lengths: Lengths | None  # None if the files do not mark where rows end, or hold no tokens
    vocabulary: VocabularyUse
    learned_tokens: int | None  # None if there are no labels and no loss mask
    learned_rate: float | None
    sources: list[SourceShare]  # of a mix
    sides: dict[str, OutputFigures]  # of a holdout, by name


def describe_lengths(rows_by_length: Mapping[int, int], of: str) -> Lengths | None:
    """Summarize how many rows have each length, or return None if there are none."""
    if not rows_by_length:
        return None
    lengths, counts = np.array(sorted(rows_by_length.items())).T
    running = np.cumsum(counts)
    shortest, longest = int(lengths[0]), int(lengths[-1])
    histogram = []
    for power in range((shortest - 1).bit_length(), (longest - 1).bit_length() + 1):
        low, high = 2**power // 2 + 1, 2**power
        within = (low <= lengths) & (lengths <= high)
        count, tokens = counts[within].sum(), counts[within] @ lengths[within]
        histogram.append(LengthRange(low, high, int(count), int(tokens)))
    percentiles = {
        percent: int(lengths[np.searchsorted(running * 100, running[-1] * percent)])
        for percent in _PERCENTILES
    }
    mean = float(counts @ lengths / running[-1])
    return Lengths(of, shortest, longest, mean, percentiles, histogram)


def describe_vocabulary(
    ids: NDArray[np.int64], counts: NDArray[np.int64], id_limit: int, tokenizer: Tokenizer
) -> VocabularyUse:
    """Summarize the use of the vocabulary, from the sorted `ids` that occur and their counts."""
    size, used, total = tokenizer.get_vocab_size(), len(ids), int(counts.sum())
    by_frequency = np.argsort(-counts, kind="stable")
    top = []
    for at in by_frequency[:_TOP_TOKENS]:
        id, count = int(ids[at]), int(counts[at])
        token = tokenizer.id_to_token(id) or ""
        text = tokenizer.decode([id], skip_special_tokens=False)
        top.append(TokenCount(id, token, text, count, count / total))

    covered = np.cumsum(counts[by_frequency])
    ranks = np.geomspace(1, used, _COVERAGE_POINTS).round().tolist() if used else []
    coverage = [
        CoveragePoint(n, float(covered[n - 1] / total)) for n in sorted(set(map(int, ranks)))
    ]

    bounds = [*range(0, id_limit, -(-id_limit // _ID_RANGES)), id_limit]
    ranges = [
        IdRange(first, stop - 1, int(np.count_nonzero((first <= ids) & (ids < stop))))
        for first, stop in pairwise(bounds)
    ]
    return VocabularyUse(size, used, used / max(size, 1), top, coverage, ranges)
