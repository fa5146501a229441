"""Chooses stretches of each input at random, and estimates its counts from theirs.

A *cell* is a section, where an input has many. Else it is a block, and the whole input is read but
not parsed or encoded. An input's estimate is its size times the cells' counts per byte. Where
there are many inputs that cannot be read in part, each is a cell of one pool.
"""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...corpus import Problem, SurveyedFile
from ...corpus.interface import Section
from ..scan.files import FileSource, size_of, units_of
from ..scan.source import LoadedBlock, Source, SourceBlock
from ..scan.units import Unit

_CELLS = 256
_CELL_BYTES = (16_000, 16_000_000)
# Fewer cells say too little about their spread.
_LEAST_CELLS = 24
_TELLING_CELLS = 10


class Sample(NamedTuple):
    """The stride and seed that choose which blocks of a section `count --sample` encodes."""

    stride: int  # one block of each so many is encoded
    seed: int


@dataclass(frozen=True)
class SampledSource(Source):
    """Reads the sections of `samples`, and gives rows for only some of their blocks."""

    files: FileSource
    samples: Mapping[tuple[str, int], Sample]  # by the input's URL and the section's start
    sections: Sequence[Unit]

    def __post_init__(self) -> None:
        """Take `skips`, `remedy` and `texts` from the source of the files."""
        files = self.files
        vars(self).update(skips=files.skips, remedy=files.remedy, texts=files.texts)

    def units(self) -> Sequence[Unit]:
        """Return the units of the sampled sections."""
        return self.sections

    def blocks(self, unit: Unit) -> Generator[SourceBlock, None, None]:
        """Yield all blocks of the unit, of which only a random one in each stride loads rows."""
        stride, seed = self.samples[unit.name, unit.section.start]
        rng, unread = random.Random(seed), LoadedBlock((), lambda *_: Problem("", "", ""), {})
        for at, block in enumerate(self.files.blocks(unit)):
            if at % stride == 0:
                chosen = at + rng.randrange(stride)
            is_read = at == chosen or not block.size  # damage has no size
            yield block if is_read else SourceBlock(block.size, lambda: unread)

    def check(self, unit: Unit) -> None:
        """Raise `JobError` if a file of the unit has changed."""
        self.files.check(unit)


class Cell(NamedTuple):
    """A stretch of an input, with its size in bytes and its counts."""

    size: int
    counts: Counter[str] | None  # None if it was passed over


class Estimate(NamedTuple):
    """The counts of an input or a pool, with what their error follows from."""

    counts: Counter[str]
    variance: float = 0  # of the tokens
    freedom: int = 1
    hits: int = 0  # the cells with tokens
    exact: bool = True


def cell_size(size: int, fraction: float) -> int:
    """Return the bytes in a cell, for a sample of this fraction of `size` bytes."""
    return min(max(int(size * fraction / _CELLS), _CELL_BYTES[0]), _CELL_BYTES[1])


def pool(
    sources: Sequence[SurveyedFile], fraction: float, cell: int, seed: int
) -> tuple[list[SurveyedFile], list[SurveyedFile]]:
    """Return two random lists of the small inputs: those to count whole, and those to leave unread.

    Both lists are empty if there are too few small inputs.
    """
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


def choose(
    files: FileSource, sources: Sequence[SurveyedFile], fraction: float, cell: int, seed: int
) -> SampledSource:
    """Return a source of about this fraction of each input, in cells of about `cell` bytes."""
    rng = random.Random(seed)
    whole = max(1, sum(map(size_of, sources)))
    samples, units = {}, []
    for source in sources:
        sections, size = source.layout.sections, size_of(source)
        least = max(2, math.ceil(_LEAST_CELLS * size / whole))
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
        for section in sections:
            samples[source.file.url, section.start] = Sample(stride, rng.getrandbits(64))
        units += units_of([source._replace(layout=source.layout._replace(sections=sections))])
    return SampledSource(files, samples, units)


def estimate(source: SurveyedFile, read: Sequence[tuple[Section, list[Cell]]]) -> Estimate | None:
    """Return an estimate of an input's counts from the cells of each section `read`.

    It is None if some cells were not read, and fewer than two with any bytes were.
    """
    cells = [cell for _, blocks in read for cell in blocks]
    size, number = sum(cell.size for cell in cells), len(cells)
    if len(read) < len(source.layout.sections):
        # Only the sections of a file of lines are in the same bytes as their blocks.
        lines = source.file.kind in ("jsonl", "text")
        cells = [
            Cell(sum(block.size for block in blocks) if lines else section.size, total(blocks))
            for section, blocks in read
        ]
        size, number = size_of(source), len(source.layout.sections)
    return extrapolate([cell for cell in cells if cell.counts is not None], size, number)


def extrapolate(cells: Sequence[Cell], size: int, number: int) -> Estimate | None:
    """Return the estimated counts of `number` cells of `size` bytes in all, from a sample of them.

    Return None if they are not all the cells, and fewer than two of them have any bytes.
    """
    found = total(cells)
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
    """Return half the width of a 95% interval for the tokens, or None if too few cells had any.

    It is 0 if all the estimates are exact.
    """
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
    """Multiply each count by a factor, and round it."""
    return Counter({name: round(count * factor) for name, count in counts.items()})


def total(cells: Sequence[Cell]) -> Counter[str]:
    """Add up the counts of the cells that were read."""
    found: Counter[str] = Counter()
    for cell in cells:
        found.update(cell.counts)
    return found
