"""The sources of the second scan, which know the copies among their rows."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...corpus import Problem
from ...pipeline.counts import Counts
from ...pipeline.decontaminate.benchmark import FoundItems
from ...pipeline.rows import Rows
from ...pipeline.step import count_unused
from ...storage.packed_list import Pack, PackedList
from ..scan.source import LoadedBlock, Source, SourceBlock
from ..scan.units import Unit
from .options import DEDUP
from .sink import ROWS, PartRecord, part_stem
from .sorting import SortedCopies
from .staging import load_rows
from .workspace import Workspace

if TYPE_CHECKING:
    from numpy.typing import NDArray


class PartPlace(NamedTuple):
    """Where a part lies among all the ids of a job, and how many blocks it has."""

    first_id: int
    blocks: int


class _OpenedPart(NamedTuple):
    """A part's record, and the sorted ids of its copies."""

    stem: str
    record: PartRecord
    copies: NDArray[np.int64]


@dataclass(frozen=True)
class _SecondSource(Source):
    """Reads the inputs again, in the same blocks, and applies to each what was found in it."""

    inputs: Source
    workspace: Workspace
    copies: SortedCopies
    places: Mapping[str, PartPlace]  # by the stem of each part
    side: str

    def __post_init__(self) -> None:
        """Take `skips`, `remedy` and `texts` from the source of the inputs."""
        inputs = self.inputs
        vars(self).update(skips=inputs.skips, remedy=inputs.remedy, texts=inputs.texts)

    def units(self) -> Iterable[Unit]:
        """Return the units of the inputs, which are those of the first scan."""
        return self.inputs.units()

    def check(self, unit: Unit) -> None:
        """Raise `JobError` if the unit's inputs have changed since planning."""
        self.inputs.check(unit)

    def blocks(self, unit: Unit) -> Generator[SourceBlock, None, None]:
        """Yield the inputs' blocks, each of which applies the first scan's findings on load.

        Raises `JobError` if the unit has more blocks than it had then.
        """
        slots = self._slots(unit)
        with closing(self.inputs.blocks(unit)) as blocks:
            for block in blocks:
                if (slot := next(slots, None)) is None:
                    raise self._other_rows(unit)
                yield SourceBlock(block.size, partial(self._load, unit, block, *slot))
                del block

    @abstractmethod
    def _applied(self, loaded: LoadedBlock, part: _OpenedPart, number: int) -> LoadedBlock:
        """Return what the scan is to get of a part's block, which the inputs give as `loaded`."""

    def _slots(self, unit: Unit) -> Iterator[tuple[Callable[[], _OpenedPart], int]]:
        """Yield for each block of a unit a function that opens its part, and its number there."""
        for number in count(unit.section.first_part):
            if (stem := part_stem(self.side, unit.name, number)) not in self.places:
                return
            opening = cache(partial(self._open, stem))
            yield from ((opening, block) for block in range(self.places[stem].blocks))

    def _open(self, stem: str) -> _OpenedPart:
        """Read a part's record and the ids of its copies."""
        record = PartRecord.from_json(self.workspace.record(stem))
        copies = self.copies.between(self.workspace, self.places[stem].first_id, record.ids)
        return _OpenedPart(stem, record, copies)

    def _load(
        self, unit: Unit, block: SourceBlock, opening: Callable[[], _OpenedPart], number: int
    ) -> LoadedBlock:
        """Parse a block, and return it with the first scan's findings applied.

        Raises `JobError` unless it has as many rows as it had then.
        """
        loaded, part = block.load(), opening()
        start, stop, *_ = part.record.blocks[number]
        if sum(loaded.rows_read.values()) != stop - start:
            raise self._other_rows(unit)
        return self._applied(loaded, part, number)

    def _other_rows(self, unit: Unit) -> Exception:
        """Clear the workspace, and return the error for a unit whose rows have changed.

        If an input itself has changed, this raises that error instead, and clears nothing.
        """
        self.check(unit)  # a changed input is the likely cause, and has its own message
        return self.workspace.damaged()


class MarkingSource(_SecondSource):
    """Gives the inputs' rows, with the copies marked in their trace."""

    def _applied(self, loaded: LoadedBlock, part: _OpenedPart, number: int) -> LoadedBlock:
        """Return the block with `is_copy` in its rows' trace, or as it is if it has no copy."""
        start, stop, *_ = part.record.blocks[number]
        own = part.copies[slice(*part.copies.searchsorted([start, stop]))]
        if not len(own):
            return loaded
        is_copy = np.zeros(stop - start, bool)
        is_copy[own - start] = True
        marked = [rows.traced(is_copy=is_copy[rows.origins]) for rows in loaded.batches]
        return loaded._replace(batches=marked)


class StagedRowsSource(_SecondSource):
    """Gives one side's staged rows without the copies, and what the first scan counted.

    The inputs are still read, since only they can name the place of a bad row.
    """

    def _applied(self, loaded: LoadedBlock, part: _OpenedPart, number: int) -> LoadedBlock:
        """Return the block with the staged rows, counts and bad rows in place of its own."""
        block = part.record.blocks[number]
        counts, batches = Counts.from_json(block.counts), []
        counts.found_items = [*map(FoundItems.from_json, block.found_items)]
        for data in self.workspace.read_checked(part.stem + ROWS, block.batches):
            batches.append(_without_copies(*load_rows(data), part.copies, counts))
        counts.documents -= sum(map(len, batches))  # which the scan will take for documents
        plain, packs = part.record.bad_rows if number == 0 else ((), ())
        bad_rows = PackedList.stored(Problem._make, plain, map(Pack._make, packs))
        return loaded._replace(batches=batches, bad_rows=bad_rows, counts=counts)


def _without_copies(
    rows: Rows, ids: NDArray[np.int64], copies: NDArray[np.int64], counts: Counts
) -> Rows:
    """Return the rows whose id is not among `copies`, and take the others out of `counts`."""
    if not len(copies):
        return rows
    is_copy = copies.take(copies.searchsorted(ids), mode="clip") == ids
    kept, dropped = rows.filter(~is_copy), len(np.unique(ids[is_copy]))
    counts.dropped[DEDUP] += dropped
    counts.forget_added(len(rows) - len(kept) - dropped)
    lost = Counts()
    count_unused(rows, kept, lost)
    counts.tokens -= lost.unused_tokens
    counts.text_bytes -= lost.unused_bytes
    return kept
