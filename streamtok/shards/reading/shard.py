"""One shard of a folder: its ids, and the borders of its rows and its documents."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...adapters.id_rows import IdRows
from ...errors import InputError, JobError
from ..formats.blocks import VERIFY, Blocks, Borders, RowBlock
from ..origins import read_origins
from .cache import Cache
from .folder import JobFolder

_SCANNED_TOKENS = 1 << 22


class ShardDocuments(NamedTuple):
    """The documents of a shard whose rows do not show them."""

    borders: Borders | None  # None if they cannot be known
    whole: bool = True  # if not, packing has put borders within documents too

    @property
    def memory(self) -> int:
        return 200 + (self.borders.starts.nbytes if self.borders else 0)


class ShardReader:
    """A view that holds nothing: what it loads goes into the cache. Places count from its start."""

    def __init__(self, folder: JobFolder, number: int, cache: Cache) -> None:
        self.folder, self.number, self._cache = folder, number, cache
        self.shard = folder.shards[number]

    def ids(self, start: int, stop: int) -> list[NDArray[Any]]:
        return [block.ids[low:high] for block, _, low, high in self._pieces(start, stop)]

    def row_span(self, row: int) -> tuple[int, int]:
        if not self.folder.format.has_rows:
            return self.raw_rows().span(row)
        blocks = self._blocks()
        number = bisect_right(blocks.rows, row) - 1
        rows = self._block(blocks, number).rows
        assert rows
        start, stop = rows.span(row - blocks.rows[number])
        return blocks.tokens[number] + start, blocks.tokens[number] + stop

    def row_at(self, token: int) -> int:
        if not self.folder.format.has_rows:
            return self.raw_rows().piece_at(token)
        blocks = self._blocks()
        number = bisect_right(blocks.tokens, token) - 1
        rows = self._block(blocks, number).rows
        assert rows
        return blocks.rows[number] + rows.piece_at(token - blocks.tokens[number])

    def raw_rows(self) -> Borders:
        """Return the rows of a raw shard, which stores none, as other facts show them."""
        rows: ShardDocuments | None = self._cache.get(key := (self.folder, self.number, "rows"))
        if not self.folder.pack:
            borders = self.documents().borders
        else:
            borders = (rows or self._cache.put(key, self._packed_rows(self.folder.pack))).borders
        if borders is None or len(borders.starts) + 1 != self.shard.rows:
            raise InputError(
                f"the rows of {self.folder.url} are not known: the raw format stores none, and an "
                "earlier release wrote it, with no token that marks each row alone. "
                "Read it by token, or encode it again"
            )
        return borders

    def _packed_rows(self, full: int) -> ShardDocuments:
        ends = [0, self.shard.tokens]
        if self.shard.origins and (entries := self.documents().borders):
            ends[1:1] = entries.starts[entries.lengths()[:-1] == 0].tolist()
        elif self.folder.best_fit:
            return ShardDocuments(None)
        starts = [np.arange(start, stop, full, dtype=np.int64) for start, stop in pairwise(ends)]
        return ShardDocuments(Borders(np.concatenate(starts)[1:], self.shard.tokens), whole=False)

    def row_lengths(self) -> NDArray[np.int64]:
        if not self.folder.format.has_rows:
            return self.raw_rows().lengths()
        blocks = self._blocks()
        rows = (self._block(blocks, number).rows for number in range(len(blocks.rows) - 1))
        return np.concatenate([each.lengths() for each in rows if each])

    def borders(self, start: int, stop: int) -> list[int] | None:
        """Return where documents begin between `start` and `stop`, in order and perhaps twice."""
        if self.folder.pack or not self.folder.format.has_rows:
            borders = self.documents().borders
            return borders.within(start, stop) if borders else None
        found = []
        for block, first, low, high in self._pieces(start, stop):
            assert block.rows
            found += [first] * (first > start)
            found += [first + border for border in block.rows.within(low, high)]
        return found

    def documents(self) -> ShardDocuments:
        found: ShardDocuments | None = self._cache.get(
            key := (self.folder, self.number, "documents")
        )
        return found or self._cache.put(key, self._find_documents())

    def _find_documents(self) -> ShardDocuments:
        folder, files = self.folder, self.folder.files(self.number)
        with files.reading():
            if origins := read_origins(folder.folder, self.shard):
                return ShardDocuments(Borders.of(origins.lengths))
            if marked := self._marked_documents():
                return ShardDocuments(marked)
            if not folder.format.read_tables:
                return ShardDocuments(None)
            tables = folder.format.read_tables(files, ["seq_lengths"])
            pieces = [IdRows.of(chunk).ids for table in tables for chunk in table[0].chunks]
            return ShardDocuments(Borders.of(np.concatenate(pieces)), whole=False)

    def _marked_documents(self) -> Borders | None:
        """Return the borders that EOS or BOS tokens mark, if they are as many as the documents."""
        folder, shard = self.folder, self.shard
        options = folder.manifest.options
        if folder.best_fit or options.get("padding"):
            return None
        count = shard.rows
        if folder.pack:
            read = folder.manifest.encoded() if options.get("join") else [shard]
            count = sum(each.documents - each.null_rows - each.empty_rows for each in read)
        for name, after in (("eos", 1), ("bos", 0)):
            if options.get(name) is None:
                continue
            marks = np.concatenate([*self._places_of(options[name])]) + after
            if len(marks) == count and (marks[-1] == shard.tokens if after else marks[0] == 0):
                return Borders(marks[:-1] if after else marks[1:], shard.tokens)
        return None

    def _places_of(self, id: int) -> Iterator[NDArray[np.int64]]:
        for start in range(0, self.shard.tokens, _SCANNED_TOKENS):
            ids = self.ids(start, min(start + _SCANNED_TOKENS, self.shard.tokens))
            yield np.flatnonzero(np.concatenate(ids) == id) + start

    def _pieces(self, start: int, stop: int) -> Iterator[tuple[RowBlock, int, int, int]]:
        """Yield each block with these tokens, its first token, and the range of them within it."""
        blocks = self._blocks()
        while start < stop:
            number = bisect_right(blocks.tokens, start) - 1
            first, end = blocks.tokens[number], min(stop, blocks.tokens[number + 1])
            yield self._block(blocks, number), first, start - first, end - first
            start = end

    def _blocks(self) -> Blocks:
        folder, shard = self.folder, self.shard
        blocks: Blocks | None = self._cache.get(key := (folder, self.number))
        if blocks is None:
            files = replace(folder.files(self.number), checked=self._cache.checked_in(folder))
            try:
                with files.reading():
                    blocks = folder.format.blocks(files, folder.write_options)
            finally:
                folder.check_current(self.number)  # another job's shard is not a damaged one
            if (blocks.rows[-1], blocks.tokens[-1]) != (shard.rows, shard.tokens):
                raise self._changed()
            self._cache.put(key, blocks)
        return blocks

    def _changed(self) -> JobError:
        return JobError(f"{self.folder.url}/{self.shard.name} is not as it was written. {VERIFY}")

    def _block(self, blocks: Blocks, number: int) -> RowBlock:
        if self.folder.format.ids_only:
            return blocks.load(number)
        block: RowBlock | None = self._cache.get(key := (self.folder, self.number, number))
        if block is None:
            with self.folder.files(self.number).reading():
                block = blocks.load(number)
            self.folder.check_current(self.number)
            assert block.rows
            sizes = [each[number + 1] - each[number] for each in (blocks.rows, blocks.tokens)]
            if [len(block.rows.starts) + 1, block.rows.size] != sizes:
                raise self._changed()
            self._cache.put(key, block)
        return block
