"""One reader's share of an epoch, as the source of a scan that can begin at any block."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...corpus.interface import Section
from ...errors import InputError
from ...storage.addresses import is_remote
from ..scan.source import LoadedBlock, Source, SourceBlock
from ..scan.units import Unit
from .shares import UnitShare, shuffled

# With a seed, this many units are open at once, and give a block each in turn.
_OPEN_UNITS = 8


class BlockCursor(NamedTuple):
    """A place between two blocks of a reader's epoch."""

    opened: int = 0  # the number of shares that have been begun
    # Each unfinished share with the number of its next block, in the order of their turns.
    unfinished: tuple[tuple[int, int], ...] = ()


class _OpenShare:
    """Reads a share one block ahead, so that a cursor never names one that is finished."""

    def __init__(self, source: Source, share: UnitShare, number: int, first_block: int) -> None:
        """Open the share's unit, and read its first own block from `first_block` on into `next`."""
        self.share, self.number = share, number
        self._stream = source.blocks(share.unit)
        numbered = islice(enumerate(self._stream), first_block, None)
        self._blocks = (pair for pair in numbered if share.has_block(pair[0]))
        self.next = next(self._blocks, None)

    def advance(self) -> None:
        """Read the share's next block into `next`, which is None at the end."""
        self.next = None  # it may be one huge document, so it goes before the next is read
        self.next = next(self._blocks, None)

    def close(self) -> None:
        """Close the generator that reads the unit's blocks."""
        self._stream.close()


class ShareSource(Source):
    """Gives the blocks of these shares from a cursor on, as one unit with a part for each block."""

    def __init__(
        self, files: Source, shares: Sequence[UnitShare], shuffles: bool, start: BlockCursor
    ) -> None:
        """Prepare to read from `start`. Raise `InputError` if it names an unknown share."""
        if any(number >= len(shares) for number, _ in start.unfinished):
            raise InputError("the state is damaged, or of another reader: use an earlier one")
        self._files, self._shares, self._shuffles, self._start = files, shares, shuffles, start
        self.skips, self.remedy, self.texts = files.skips, files.remedy, files.texts
        self._cursors: deque[BlockCursor] = deque()  # before each block that is on its way

    def units(self) -> Iterable[Unit]:
        """Return one unit that stands for all the shares, or none if there is no share."""
        size = sum(each.unit.size * (each.high - each.low) // each.whole for each in self._shares)
        section = Section(0, None, size, part_size=1)
        return [Unit("stream", each.unit.inputs, section, None) for each in self._shares[:1]]

    @property
    def cursor(self) -> BlockCursor:
        """The cursor before the block that the sink is at. Reading is ahead of that."""
        return self._cursors[0]

    def end_block(self) -> None:
        """Move `cursor` on to the next block, once the sink is done with one."""
        self._cursors.popleft()

    def check(self, unit: Unit) -> None:
        """Raise `JobError` if an input of the sink's current block has changed.

        Remote inputs are not checked, since a download checks its own version. `unit` is ignored.
        """
        if self._cursors:
            unit = self._shares[self.cursor.unfinished[0][0]].unit
            if not all(is_remote(input.url) for input in unit.inputs):
                self._files.check(unit)

    def blocks(self, unit: Unit) -> Generator[SourceBlock, None, None]:
        """Yield the shares' blocks from the start cursor on, and note the cursor before each.

        When shuffling, several shares are open at once, and give a block each in turn.
        """
        shares, (opened, unfinished) = self._shares, self._start
        turns: deque[_OpenShare] = deque()

        def begin(number: int, first_block: int) -> None:
            """Open a share at this block, and queue it unless it has no block left."""
            if (each := _OpenShare(self._files, shares[number], number, first_block)).next:
                turns.append(each)

        try:
            for number, block in unfinished:
                begin(number, block)
            while turns or opened < len(shares):
                if opened < len(shares) and len(turns) < (_OPEN_UNITS if self._shuffles else 1):
                    begin(opened, 0)
                    opened += 1
                    continue
                places = tuple((each.number, each.next[0]) for each in turns if each.next)
                self._cursors.append(BlockCursor(opened, places))
                yield self._own_block(turns[0])
                turns[0].advance()
                if (turn := turns.popleft()).next:
                    turns.append(turn)
        finally:
            for each in turns:
                each.close()

    def _own_block(self, turn: _OpenShare) -> SourceBlock:
        """Return the next block of a share, without the rows of other readers."""
        assert turn.next
        share, (number, (size, load)) = turn.share, turn.next
        if not (share.is_whole or share.by_blocks):
            load = partial(self._own_rows, share, number, turn.next[1])
        return SourceBlock(max(1, size), load)  # an empty one would not end its part

    def _own_rows(self, share: UnitShare, number: int, block: SourceBlock) -> LoadedBlock:
        """Parse a block, and keep the reader's fraction of its rows."""
        loaded, batches = block.load(), []
        for at, rows in enumerate(loaded.batches):
            start, stop = share.bounds(number + at, len(rows))
            order = shuffled(len(rows), share.phase, number) if self._shuffles else None
            own = np.arange(start, stop) if order is None else np.sort(order[start:stop])
            batches.append(rows.take(own))
        return loaded._replace(batches=batches)
