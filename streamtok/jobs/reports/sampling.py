"""Chooses stretches of each input at random, and estimates its counts from theirs.

A *cell* is a section, where an input has many. Else it is a block, and the whole input is read but
not parsed or encoded. An input's estimate is its size times the cells' counts per byte. Where
there are many inputs that cannot be read in part, each is a cell of one pool.
"""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...corpus import Source
from ...corpus.interface import Section
from ..units import size_of

_CELLS = 256
_CELL_BYTES = (16_000, 16_000_000)
# Fewer cells say too little about their spread.
_LEAST_CELLS = 24
_TELLING_CELLS = 10


class Task(NamedTuple):
    input: int
    source: Source  # with only the sections to read
    stride: int  # one block of each so many is encoded
    seed: int


class Cell(NamedTuple):
    size: int
    counts: Counter[str] | None  # None if it was passed over


class Estimate(NamedTuple):
    counts: Counter[str]
    variance: float = 0  # of the tokens
    freedom: int = 1
    hits: int = 0  # the cells with tokens
    exact: bool = True


def cell_size(total: int, fraction: float) -> int:
    return min(max(int(total * fraction / _CELLS), _CELL_BYTES[0]), _CELL_BYTES[1])


def pool(
    sources: Sequence[Source], fraction: float, cell: int, seed: int
) -> tuple[list[Source], list[Source]]:
    """Of many small inputs or streams, return those to count whole, and those to leave unread."""
    count = max(2 * _LEAST_CELLS, math.ceil(fraction * len(sources)))
    most = sum(map(size_of, sources)) / count
    alike = [
        source
        for source in sources
        if 0 < size_of(source) <= most
        if len(source.layout.sections) <= 2 or size_of(source) * fraction < cell
    ]
    count = max(2 * _LEAST_CELLS, math.ceil(fraction * len(alike)))
    if len(alike) < 2 * count:
        return [], []
    random.Random(seed).shuffle(alike)
    return alike[:count], alike[count:]


def choose(sources: Sequence[Source], fraction: float, cell: int, seed: int) -> list[Task]:
    rng = random.Random(seed)
    total = max(1, sum(map(size_of, sources)))
    tasks = []
    for at, source in enumerate(sources):
        sections, size = source.layout.sections, size_of(source)
        least = max(2, math.ceil(_LEAST_CELLS * size / total))
        # Row groups can be large, and then fewer of them vary as little.
        enough = max(2, round(least / 2)) if size > 2 * cell * len(sections) else least
        count = max(enough, math.ceil(fraction * len(sections)))
        stride = 1
        if count < len(sections):
            sections = [
                s._replace(part_size=s.size + 1, parts=1) for s in rng.sample(sections, count)
            ]
        else:
            sections = [section._replace(part_size=cell) for section in sections]
            blocks = size // sections[0].block_size
            stride = max(1, min(round(1 / fraction), blocks // least))
        tasks += [Task(at, only(source, each), stride, rng.getrandbits(64)) for each in sections]
    return tasks


def only(source: Source, *sections: Section) -> Source:
    return source._replace(layout=source.layout._replace(sections=list(sections)))


def estimate(source: Source, read: Sequence[tuple[Section, list[Cell]]]) -> Estimate | None:
    """`read` has the blocks of each section. Return None if they allow no estimate."""
    cells = [cell for _, blocks in read for cell in blocks]
    size, number = sum(cell.size for cell in cells), len(cells)
    if len(read) < len(source.layout.sections):
        # Only the sections of a file of lines are in the same bytes as their blocks.
        lines = source.file.kind in ("jsonl", "text")
        cells = [
            Cell(sum(block.size for block in blocks) if lines else section.size, _total(blocks))
            for section, blocks in read
        ]
        size, number = size_of(source), len(source.layout.sections)
    return extrapolate([cell for cell in cells if cell.counts is not None], size, number)


def extrapolate(cells: Sequence[Cell], size: int, number: int) -> Estimate | None:
    """From these cells to a `number` of them, which hold `size` bytes."""
    found = _total(cells)
    if len(cells) == number:
        return Estimate(found)
    sizes = np.array([cell.size for cell in cells], float)
    if np.count_nonzero(sizes) < 2:
        return None
    tokens = np.array([(cell.counts or Counter())["tokens"] for cell in cells], float)
    # The jackknife, since a ratio's usual formula is too hopeful for few or uneven cells.
    others = size * (tokens.sum() - tokens) / (sizes.sum() - sizes)
    variance = (1 - len(cells) / number) * (len(cells) - 1) * float(others.var())
    counts = scaled(found, size / sizes.sum())
    return Estimate(counts, variance, len(cells) - 1, int(np.count_nonzero(tokens)), False)


def error_of(estimates: Sequence[Estimate]) -> int | None:
    """Half the width of a 95% interval for their tokens, or None if too few cells had any."""
    sampled = [each for each in estimates if not each.exact]
    if not sampled:
        return 0
    cells = sum(each.freedom + 1 for each in sampled)
    if sum(each.hits for each in sampled) < min(cells, _TELLING_CELLS):
        return None
    if not (variance := sum(each.variance for each in sampled)):
        return 0
    # Welch's degrees of freedom, and a series for Student's quantile.
    freedom = variance**2 / sum(each.variance**2 / each.freedom for each in sampled)
    terms = (1.96, 2.372, 2.823, 2.556, 1.59, 1.41)
    quantile = sum(term / freedom**power for power, term in enumerate(terms))
    return math.ceil(quantile * math.sqrt(variance))


def scaled(counts: Counter[str], factor: float) -> Counter[str]:
    return Counter({name: round(count * factor) for name, count in counts.items()})


def _total(cells: Sequence[Cell]) -> Counter[str]:
    total: Counter[str] = Counter()
    for cell in cells:
        total.update(cell.counts)
    return total
