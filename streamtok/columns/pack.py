"""Pack documents into rows of a fixed number of tokens."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import InputError
from . import arrays
from .id_rows import IdRows

if TYPE_CHECKING:
    from numpy.typing import NDArray

STRATEGIES = ("concatenate", "best-fit")

# Best fit chooses among this many tokens at a time, or this many rows' worth if that is more.
_WINDOW_TOKENS = 1 << 22
_WINDOW_ROWS = 64


class Packer:
    """Turns tables of `input_ids` into rows of at most `length` tokens, and drops none.

    `seq_lengths` gives the length of each piece of a document in a row. "concatenate" fills every
    row but the last, and cuts a document wherever a row ends. "best-fit" cuts only the documents
    that are longer than a row, and so leaves some rows short. Neither result depends on how the
    documents were divided into tables. The integer column `tag` becomes a list, with the value of
    each piece's document.
    """

    schema = pa.schema({"input_ids": pa.list_(pa.int32()), "seq_lengths": pa.list_(pa.int32())})

    def __init__(self, length: int, strategy: str = "concatenate", tag: str | None = None) -> None:
        if isinstance(length, bool) or not isinstance(length, int) or not 0 < length < 2**31:
            raise InputError(f"the packed length must be a positive whole number, not {length!r}")
        if strategy not in STRATEGIES:
            raise InputError(
                f"unknown packing strategy {strategy!r}: choose {' or '.join(STRATEGIES)}"
            )
        self.length = length
        self.strategy = strategy
        self.skipped = 0  # null and empty rows, which have no token to place
        self._held: list[IdRows] = []
        self._held_tags: list[NDArray[np.integer]] = []
        self._held_tokens = 0
        self._tag = tag
        tags = [pa.field(tag, pa.list_(pa.int64()))] if tag else []
        self._no_rows = pa.Table.from_batches([], pa.schema([*self.schema, *tags]))

    def feed(self, table: pa.Table) -> pa.Table:
        """Take more documents, and return the rows that are now settled, if any."""
        packed = [self._no_rows]
        for batch in table.to_batches():
            ids, lengths = IdRows.of(batch["input_ids"])
            tags = np.from_dlpack(batch[self._tag]) if self._tag else lengths
            self._held_tags.append(np.asarray(tags, np.int64)[lengths > 0])
            documents = lengths[lengths > 0]
            self.skipped += len(lengths) - len(documents)
            self._held.append(IdRows(ids, documents))
            self._held_tokens += len(ids)
            while (settled := self._take_settled()) is not None:
                packed.append(self._pack(*settled))
        return pa.concat_tables(packed)

    def flush(self) -> pa.Table:
        """Return the rows that hold all remaining tokens."""
        return self._pack(*self._take(self._held_tokens)) if self._held_tokens else self._no_rows

    def _take_settled(self) -> tuple[IdRows, NDArray[np.integer]] | None:
        """Remove held tokens whose place no later document can change."""
        if self.strategy == "concatenate":
            count = self._held_tokens - self._held_tokens % self.length
            return self._take(count) if count else None
        window = max(_WINDOW_TOKENS, _WINDOW_ROWS * self.length)
        if self._held_tokens < window:
            return None
        ends = np.cumsum(np.concatenate([rows.lengths for rows in self._held]))
        return self._take(int(ends[np.searchsorted(ends, window)]))

    def _take(self, count: int) -> tuple[IdRows, NDArray[np.integer]]:
        """Remove the first `count` held tokens, cutting a document if need be."""
        if len(self._held) > 1:
            self._held = [IdRows(*map(np.concatenate, zip(*self._held, strict=True)))]
        ids, lengths = self._held[0]
        ends = np.cumsum(lengths)
        taken = np.diff(ends[ends < count], prepend=0, append=count)
        self._held = [IdRows(ids[count:], np.diff(ends[ends > count], prepend=count))]
        tags = np.concatenate(self._held_tags)
        self._held_tags = [tags[ends > count]]
        self._held_tokens -= count
        return IdRows(ids[:count], taken), tags[: len(taken)]

    def _pack(self, documents: IdRows, tags: NDArray[np.integer]) -> pa.Table:
        place = _concatenate if self.strategy == "concatenate" else _best_fit
        ids, pieces, owners = place(documents, self.length)
        firsts = np.cumsum(pieces.lengths) - pieces.lengths
        rows = IdRows(ids, np.add.reduceat(pieces.ids, firsts))
        columns = [rows.to_arrow(), pieces.to_arrow()]
        if self._tag:
            values, starts = (
                arrays.integers(tags[owners], pa.int64()),
                np.append(firsts, len(owners)),
            )
            columns.append(arrays.lists(pa.list_(pa.int64()), values, starts, None))
        return pa.Table.from_arrays(columns, schema=self._no_rows.schema)


class _Placed(NamedTuple):
    ids: NDArray[np.integer]  # in their packed order
    pieces: IdRows  # the lengths of each row's pieces
    owners: NDArray[np.integer]  # the document of each piece


def _concatenate(documents: IdRows, length: int) -> _Placed:
    document_ends = np.cumsum(documents.lengths)
    ends = np.union1d(document_ends, np.arange(length, len(documents.ids), length))
    pieces = IdRows(np.diff(ends, prepend=0), np.bincount((ends - 1) // length))
    return _Placed(documents.ids, pieces, np.searchsorted(document_ends, ends))


def _best_fit(documents: IdRows, length: int) -> _Placed:
    """Place the longest piece first, each in the fullest row it fits."""
    cuts = -(-documents.lengths // length)
    sizes = np.full(cuts.sum(), length)
    sizes[np.cumsum(cuts) - 1] = documents.lengths - (cuts - 1) * length
    starts = np.cumsum(sizes) - sizes

    longest_first = np.argsort(-sizes, kind="stable")
    rows = np.empty_like(sizes)
    rows[longest_first] = _choose_rows(sizes[longest_first].tolist(), length)
    # Order the rows by their first piece, so that they are not sorted by document length.
    first_pieces = np.unique(rows, return_index=True)[1]
    order = np.argsort(first_pieces[rows], kind="stable")

    sizes = sizes[order]
    sources = np.repeat(starts[order] - (np.cumsum(sizes) - sizes), sizes)
    sources += np.arange(len(sources))
    pieces = IdRows(sizes, np.bincount(rows)[np.argsort(first_pieces)])
    return _Placed(documents.ids[sources], pieces, np.repeat(np.arange(len(cuts)), cuts)[order])


def _choose_rows(sizes: list[int], length: int) -> list[int]:
    rooms: list[int] = []  # the distinct amounts of room that open rows have, ascending
    rows_by_room: defaultdict[int, list[int]] = defaultdict(list)
    chosen = []
    row_count = 0
    for size in sizes:
        at = bisect_left(rooms, size)
        if at == len(rooms):
            row, room = row_count, length
            row_count += 1
        else:
            room = rooms[at]
            row = rows_by_room[room].pop()
            if not rows_by_room[room]:
                del rooms[at]
        chosen.append(row)
        if room := room - size:
            if not rows_by_room[room]:
                insort(rooms, room)
            rows_by_room[room].append(row)
    return chosen
