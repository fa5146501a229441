"""Pack documents into rows of a fixed number of tokens."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import InputError, RowError
from . import arrays
from .fields import IGNORED
from .id_rows import IdRows

if TYPE_CHECKING:
    from numpy.typing import NDArray

STRATEGIES = ("concatenate", "best-fit")
OVERLONG = ("split", "truncate", "drop")
LABELS = "labels"
CONTINUES = "\0continues"

# Best fit chooses among this many tokens at a time, or this many rows' worth if that is more.
_WINDOW_TOKENS = 1 << 22
_WINDOW_ROWS = 64


class Packer:
    """Turns tables of `input_ids` into rows of at most `length` tokens.

    `seq_lengths` gives the length of each piece of a document in a row. "concatenate" fills every
    row but the last, and cuts a document wherever a row ends. "best-fit" cuts only the documents
    that are longer than a row, and so leaves some rows short. Neither result depends on how the
    documents were divided into tables. No token is lost unless `overlong` says so.

    The list columns `carried` have a value for each token, which moves with it. The integer column
    `tag` becomes a list, with the value of each piece's document. Beside it, `CONTINUES` is 1 for a
    piece that takes up its document where the piece just before it left off.
    """

    def __init__(
        self,
        length: int,
        strategy: str = "concatenate",
        tag: str | None = None,
        *,
        overlong: str = "split",
        carried: Sequence[pa.Field] = (),
        position_ids: bool = False,
        labels: Sequence[str] = (LABELS,),
    ) -> None:
        if isinstance(length, bool) or not isinstance(length, int) or not 0 < length < 2**31:
            raise InputError(f"the packed length must be a positive whole number, not {length!r}")
        if strategy not in STRATEGIES:
            raise InputError(
                f"unknown packing strategy {strategy!r}: choose {' or '.join(STRATEGIES)}"
            )
        if overlong not in OVERLONG:
            raise InputError(f"overlong must be one of {', '.join(OVERLONG)}, not {overlong!r}")
        self.length = length
        self.strategy = strategy
        self.skipped = 0  # null and empty rows, which have no token to place
        self.overlong_rows = 0  # those that were truncated or dropped
        self.lost_tokens = 0
        self.unlabelled_rows = 0  # the truncated ones that are left with nothing to learn
        self._labels = [column.name for column in carried if column.name in labels]
        self._overlong, self._position_ids, self._tag = overlong, position_ids, tag
        self._held: list[IdRows] = []
        self._held_values: dict[str, list[pa.Array]] = {column.name: [] for column in carried}
        self._held_tags: list[NDArray[np.integer]] = []
        self._held_tokens = 0
        self._holds_rest = False  # whether the first held document has lost its start to a row
        made = ["input_ids", "seq_lengths", *["position_ids"] * position_ids]
        if repeated := [column.name for column in carried if column.name in made]:
            raise InputError(f"packing makes the column {repeated[0]!r}, so it cannot carry it")
        ids, *others = (pa.field(name, pa.list_(pa.int32())) for name in made)
        kept = [pa.field(column.name, pa.list_(column.type.value_type)) for column in carried]
        self.schema = pa.schema([ids, *kept, *others])
        tags = [pa.field(name, pa.list_(pa.int64())) for name in ([tag, CONTINUES] if tag else [])]
        self._no_rows = pa.Table.from_batches([], pa.schema([*self.schema, *tags]))

    def feed(self, table: pa.Table) -> pa.Table:
        """Take more documents, and return the rows that are now settled, if any."""
        packed = [self._no_rows]
        first_row = 0
        for batch in table.to_batches():
            self._hold(batch, first_row)
            first_row += batch.num_rows
            while (settled := self._take_settled()) is not None:
                packed.append(self._pack(settled))
        return pa.concat_tables(packed)

    def flush(self) -> pa.Table:
        """Return the rows that hold all remaining tokens."""
        return self._pack(self._take(self._held_tokens)) if self._held_tokens else self._no_rows

    def _hold(self, batch: pa.RecordBatch, first_row: int) -> None:
        ids, lengths = IdRows.of(batch["input_ids"])
        values = {
            name: per_token(batch[name], name, lengths, first_row) for name in self._held_values
        }
        self.skipped += int(np.count_nonzero(lengths == 0))
        if self._overlong != "split" and (is_long := lengths > self.length).any():
            kept = np.where(is_long, self.length if self._overlong == "truncate" else 0, lengths)
            sources = _ranges(np.cumsum(lengths) - lengths, kept)
            self.overlong_rows += int(is_long.sum())
            self.lost_tokens += len(ids) - len(sources)
            values = {name: _picked(column, sources) for name, column in values.items()}
            ids, lengths = ids[sources], kept
            if self._labels and self._overlong == "truncate":
                self._count_unlabelled(values[self._labels[0]], np.cumsum(kept)[is_long])
        tags = np.from_dlpack(batch[self._tag]) if self._tag else lengths
        self._held_tags.append(np.asarray(tags, np.int64)[lengths > 0])
        self._held.append(IdRows(ids, lengths[lengths > 0]))
        for name, column in values.items():
            self._held_values[name].append(column)
        self._held_tokens += len(ids)

    def _count_unlabelled(self, labels: pa.Array, ends: NDArray[np.int64]) -> None:
        """`ends` are those of the truncated documents."""
        learned = np.append(0, np.cumsum(np.from_dlpack(labels) != IGNORED))
        starts = ends - self.length + self._position_ids
        self.unlabelled_rows += int(np.count_nonzero(learned[starts] == learned[ends]))

    def _take_settled(self) -> _Documents | None:
        """Remove held tokens whose place no later document can change."""
        if self.strategy == "concatenate":
            count = self._held_tokens - self._held_tokens % self.length
            return self._take(count) if count else None
        window = max(_WINDOW_TOKENS, _WINDOW_ROWS * self.length)
        if self._held_tokens < window:
            return None
        ends = np.cumsum(np.concatenate([rows.lengths for rows in self._held]))
        return self._take(int(ends[np.searchsorted(ends, window)]))

    def _take(self, count: int) -> _Documents:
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
        values = {}
        for name, held in self._held_values.items():
            whole = held[0] if len(held) == 1 else pa.concat_arrays(held)
            values[name], held[:] = whole[:count], [whole[count:]]
        continues, self._holds_rest = self._holds_rest, not (ends == count).any()
        return _Documents(IdRows(ids[:count], taken), values, tags[: len(taken)], continues)

    def _pack(self, taken: _Documents) -> pa.Table:
        place = _concatenate if self.strategy == "concatenate" else _best_fit
        sources, pieces, owners = place(taken.rows, self.length)
        firsts = np.cumsum(pieces.lengths) - pieces.lengths
        sizes = np.add.reduceat(pieces.ids, firsts)
        ids = taken.rows.ids if sources is None else taken.rows.ids[sources]
        columns = {"input_ids": IdRows(ids, sizes).to_arrow(), "seq_lengths": pieces.to_arrow()}
        if self._position_ids:
            positions = _ranges(np.zeros_like(pieces.ids), pieces.ids)
            columns["position_ids"] = IdRows(positions, sizes).to_arrow()
        for name, values in taken.values.items():
            values = values if sources is None else _picked(values, sources)
            if name in self._labels and self._position_ids:
                # It would be predicted from the end of another document.
                labels = np.array(np.from_dlpack(values))
                labels[positions == 0] = IGNORED
                values = arrays.integers(labels, values.type)
            starts = np.append(0, np.cumsum(sizes))
            columns[name] = arrays.lists(self.schema.field(name).type, values, starts, None)
        if self._tag:
            continues = np.append(taken.continues, np.diff(owners) == 0)
            if sources is not None:  # a document's end may have been placed before its start
                borders = np.cumsum(pieces.ids)[:-1]
                continues[1:] &= sources[borders] == sources[borders - 1] + 1
            starts = np.append(firsts, len(owners))
            for name, notes in ((self._tag, taken.tags[owners]), (CONTINUES, continues)):
                values = arrays.integers(notes.astype(np.int64), pa.int64())
                columns[name] = arrays.lists(pa.list_(pa.int64()), values, starts, None)
        schema = self._no_rows.schema
        return pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)


class _Documents(NamedTuple):
    rows: IdRows
    values: dict[str, pa.Array]  # of the carried columns
    tags: NDArray[np.integer]
    continues: bool  # whether the first one began in the row before


class _Placed(NamedTuple):
    sources: NDArray[np.integer] | None  # where each packed token was; None if none has moved
    pieces: IdRows  # the lengths of each row's pieces
    owners: NDArray[np.integer]  # the document of each piece


def per_token(
    column: pa.Array, name: str, lengths: NDArray[np.int64], first_row: int = 0
) -> pa.Array:
    """Return the values of a list column whose rows must have these lengths."""
    sizes = np.diff(np.from_dlpack(column.offsets)) if len(column) else lengths
    if (valid := arrays.validity(column)) is not None:
        sizes = sizes * valid
    for row in np.flatnonzero(sizes != lengths)[:1]:
        raise RowError(
            first_row + int(row),
            f"it has {lengths[row]} ids but {sizes[row]} values in {name!r}: only a column with a "
            "value for each token can be packed, so correct it or remove it first",
        )
    return column.flatten()


def _ranges(starts: NDArray[np.integer], sizes: NDArray[np.integer]) -> NDArray[np.int64]:
    """Count from each start, for as many as its size."""
    numbers = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes).astype(np.int64, copy=False)
    numbers += np.arange(len(numbers))
    return numbers


def _picked(values: pa.Array, sources: NDArray[np.integer]) -> pa.Array:
    return values.take(arrays.integers(sources, pa.int64()))


def _concatenate(documents: IdRows, length: int) -> _Placed:
    document_ends = np.cumsum(documents.lengths)
    ends = np.union1d(document_ends, np.arange(length, len(documents.ids), length))
    pieces = IdRows(np.diff(ends, prepend=0), np.bincount((ends - 1) // length))
    return _Placed(None, pieces, np.searchsorted(document_ends, ends))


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
    sources = _ranges(starts[order], sizes)
    pieces = IdRows(sizes, np.bincount(rows)[np.argsort(first_pieces)])
    return _Placed(sources, pieces, np.repeat(np.arange(len(cuts)), cuts)[order])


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
