"""One shard of a folder: its ids, and the borders of its rows and its documents."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...adapters.id_rows import IdRows
from ...errors import InputError, JobError
from ..formats.blocks import VERIFY, Blocks, Borders, LossBlock, RowBlock
from ..formats.labels import labels_of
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
        """The bytes that this counts as in a cache."""
        return 200 + (self.borders.starts.nbytes if self.borders else 0)


class ShardReader:
    """Reads one shard through a cache. Rows and tokens count from the shard's start."""

    def __init__(self, folder: JobFolder, number: int, cache: Cache) -> None:
        """Look up the record of the folder's shard with this number. No file is read yet."""
        self.folder, self.number, self._cache = folder, number, cache
        self.shard = folder.shards[number]

    def open(self) -> None:
        """Load the shard's index and the borders of its documents into the cache."""
        self._blocks()
        self.knows_documents()

    def ids(self, start: int, stop: int) -> list[NDArray[Any]]:
        """Return the ids from token `start` up to `stop`, in an array for each block."""
        return [block.ids[low:high] for block, _, _, low, high in self._pieces(start, stop)]

    def labels(self, ids: NDArray[Any], start: int) -> list[NDArray[np.int64]]:
        """Return the labels of these ids, which lie from `start` on, in an array for each block."""
        found = []
        for _, number, first, low, high in self._pieces(start, start + len(ids)):
            values = {name: each[low:high] for name, each in self._loss(number).values.items()}
            found.append(labels_of(ids[first + low - start : first + high - start], values))
        return found

    def row_span(self, row: int) -> tuple[int, int]:
        """Return the first token of a row, and the one after its last."""
        if not self.folder.shows_rows:
            return self._inferred_rows().span(row)
        blocks = self._blocks()
        number = bisect_right(blocks.rows, row) - 1
        rows = self._block(blocks, number).rows
        assert rows
        start, stop = rows.span(row - blocks.rows[number])
        return blocks.tokens[number] + start, blocks.tokens[number] + stop

    def row_at(self, token: int) -> int:
        """Return the row that holds a token."""
        if not self.folder.shows_rows:
            return self._inferred_rows().piece_at(token)
        blocks = self._blocks()
        number = bisect_right(blocks.tokens, token) - 1
        rows = self._block(blocks, number).rows
        assert rows
        return blocks.rows[number] + rows.piece_at(token - blocks.tokens[number])

    def _inferred_rows(self) -> Borders:
        """Return the row borders of a shard whose files lack them, from its other records.

        Raises `InputError` if they cannot be known.
        """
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
        """Return the row borders of a packed shard: every `full` tokens, but for short rows.

        The side file of origins marks where a short row ends. The result has no borders for
        best-fit packing without that file.
        """
        entries = self.documents().borders if self.shard.origins else None
        if entries is None and self.folder.best_fit:
            return ShardDocuments(None)
        entries = entries or Borders.of(np.array([self.shard.tokens]))
        return ShardDocuments(entries.packed_rows(full), whole=False)

    def row_lengths(self) -> NDArray[np.int64]:
        """Return the number of tokens in each row."""
        if not self.folder.shows_rows:
            return self._inferred_rows().lengths()
        blocks = self._blocks()
        rows = (self._block(blocks, number).rows for number in range(len(blocks.rows) - 1))
        return np.concatenate([each.lengths() for each in rows if each])

    def borders(self, start: int, stop: int) -> list[int] | None:
        """Return the tokens between `start` and `stop` that begin a document, or None if unknown.

        They are in order, and one may come twice.
        """
        if not self.folder.rows_are_documents:
            borders = self.documents().borders
            return borders.within(start, stop) if borders else None
        found = []
        for block, _, first, low, high in self._pieces(start, stop):
            assert block.rows
            found += [first] * (first > start)
            found += [first + border for border in block.rows.within(low, high)]
        return found

    def document_at(self, token: int) -> tuple[int, int]:
        """Return the (start, stop) tokens of a token's document, or of the shard if not known."""
        if self.folder.rows_are_documents:
            return self.row_span(self.row_at(token))
        borders = self.documents().borders
        return borders.span(borders.piece_at(token)) if borders else (0, self.shard.tokens)

    def knows_documents(self) -> bool:
        """Tell whether the borders of the documents are known, which old shards may not show."""
        return self.folder.rows_are_documents or self.documents().borders is not None

    def documents(self) -> ShardDocuments:
        """Return the document borders of a shard whose rows do not show them, through the cache."""
        found: ShardDocuments | None = self._cache.get(
            key := (self.folder, self.number, "documents")
        )
        return found or self._cache.put(key, self._find_documents())

    def _find_documents(self) -> ShardDocuments:
        """Find the document borders in the side file, or by EOS or BOS, or from `seq_lengths`.

        The result has no borders if none of these tells.
        """
        folder, files = self.folder, self.folder.files(self.number)
        with files.reading():
            if origins := read_origins(folder.folder, self.shard):
                return ShardDocuments(Borders.of(origins.lengths))
            if marked := self._marked_documents():
                return ShardDocuments(marked)
            if folder.format.is_stream or not folder.format.read_tables:
                return ShardDocuments(None)
            tables = folder.format.read_tables(files, ["seq_lengths"])
            pieces = [IdRows.of(chunk).ids for table in tables for chunk in table[0].chunks]
            return ShardDocuments(Borders.of(np.concatenate(pieces)), whole=False)

    def _marked_documents(self) -> Borders | None:
        """Return the document borders that EOS or BOS tokens mark, or None if they cannot tell.

        They tell if each document has exactly one, and the rows are neither padded nor best-fit.
        """
        folder, shard = self.folder, self.shard
        options = folder.manifest.options
        if folder.best_fit or folder.padded:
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
        """Yield the positions of the tokens with this id, for a few million tokens at a time."""
        for start in range(0, self.shard.tokens, _SCANNED_TOKENS):
            ids = self.ids(start, min(start + _SCANNED_TOKENS, self.shard.tokens))
            yield np.flatnonzero(np.concatenate(ids) == id) + start

    def _pieces(self, start: int, stop: int) -> Iterator[tuple[RowBlock, int, int, int, int]]:
        """Yield each block that has tokens from `start` to `stop`.

        With it come its number, its first token, and the start and stop of those tokens within it.
        """
        blocks = self._blocks()
        while start < stop:
            number = bisect_right(blocks.tokens, start) - 1
            first, end = blocks.tokens[number], min(stop, blocks.tokens[number + 1])
            yield self._block(blocks, number), number, first, start - first, end - first
            start = end

    def _blocks(self) -> Blocks:
        """Return the shard's index of blocks, through the cache; `JobError` if it has changed."""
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
        """Return the error for a shard whose rows or tokens are not those of its record."""
        return JobError(f"{self.folder.url}/{self.shard.name} is not as it was written. {VERIFY}")

    def _block(self, blocks: Blocks, number: int) -> RowBlock:
        """Return the block with this number, through the cache; `JobError` if it has changed."""
        if self.folder.format.is_stream:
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

    def _loss(self, number: int) -> LossBlock:
        """Return a block's labels or loss masks, and load them if they are not in the cache."""
        folder = self.folder
        block: LossBlock | None = self._cache.get(key := (folder, self.number, number, "loss"))
        if block is None:
            load = self._blocks().load_loss
            assert load
            try:
                with folder.files(self.number).reading():
                    block = load(number, folder.loss_columns)
            except InputError as error:
                raise InputError(f"{folder.url}/{self.shard.name}: {error}") from None
            folder.check_current(self.number)
            self._cache.put(key, block)
        return block
