"""Takes the origins off rows on their way to a shard, and writes its side file."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..adapters.arrays import integers
from ..adapters.id_rows import IdRows
from ..pipeline.pack.packing import CONTINUES
from ..shards import Opener, Writer, Written
from ..shards.origins import ORIGIN, SUFFIX, UNKNOWN, Origins, OriginsWriter, shift


class TracingWriter:
    def __init__(self, writer: Writer, open: Opener, has_rows: bool) -> None:
        self._writer, self._open, self._has_rows = writer, open, has_rows
        self._entries: list[Origins] = []
        self._row_starts: list[NDArray[np.bool_]] = []  # which entries begin a packed row
        self._continuing: list[NDArray[np.bool_]] = []
        self._packed = False

    def write(self, table: pa.Table) -> None:
        self._packed = pa.types.is_list(table.schema.field(ORIGIN).type)
        notes = [ORIGIN, CONTINUES] if self._packed else [ORIGIN]
        names = notes + [n for n in ("seq_lengths", "input_ids") if n in table.schema.names]
        self._entries += map(self._entries_of, filter(len, table.select(names).to_batches()))
        self._writer.write(table.drop_columns(notes))

    def close(self, rows_read: int | None) -> Written:
        """A shard that shows its rows, and has the `rows_read` in order, needs no side file."""
        written = self._writer.close()
        if not written.rows:
            return written
        numbers, lengths = map(np.concatenate, zip(*self._entries, strict=True))
        if self._packed:
            numbers, lengths = self._runs(numbers, lengths)
        in_order = len(numbers) == rows_read and (numbers == np.arange(len(numbers))).all()
        if self._packed or not (in_order and self._has_rows):
            OriginsWriter(self._open(SUFFIX)).write(Origins(numbers, lengths))
        return written

    def _runs(self, numbers: NDArray[np.int64], lengths: NDArray[np.int64]) -> Origins:
        """Join the pieces of a document that goes on in the next row."""
        goes_on = np.concatenate(self._continuing)
        if full := self._writer.full_row:
            firsts = np.flatnonzero(np.concatenate(self._row_starts))
            after = firsts[1:][np.add.reduceat(lengths, firsts)[:-1] < full]
            goes_on = np.insert(goes_on, after, False)
            numbers, lengths = np.insert(numbers, after, UNKNOWN), np.insert(lengths, after, 0)
        starts = np.flatnonzero(~goes_on)
        return Origins(numbers[starts], np.add.reduceat(lengths, starts))

    def _entries_of(self, batch: pa.RecordBatch) -> Origins:
        if self._packed:
            numbers, pieces = IdRows.of(batch[ORIGIN])
            lengths = IdRows.of(batch["seq_lengths"]).ids
            self._row_starts.append(np.zeros(len(numbers), bool))
            self._row_starts[-1][np.cumsum(pieces) - pieces] = True
            self._continuing.append(IdRows.of(batch[CONTINUES]).ids != 0)
            return Origins(numbers.astype(np.int64), lengths.astype(np.int64))
        rows = np.array(np.from_dlpack(batch[ORIGIN]), np.int64)
        if "input_ids" not in batch.schema.names:
            return Origins(rows, np.zeros_like(rows))
        sizes = IdRows.of(batch["input_ids"]).lengths
        stored = slice(None) if self._writer.keeps_tokenless_rows else sizes > 0
        return Origins(rows[stored], sizes[stored])


def shifted(table: pa.Table, first: int) -> pa.Table:
    """Count the table's origins from further back."""
    if not first or not table.num_rows:
        return table
    numbers = shift(np.asarray(np.from_dlpack(table[ORIGIN].combine_chunks()), np.int64), first)
    at = table.schema.get_field_index(ORIGIN)
    return table.set_column(at, ORIGIN, integers(numbers, pa.int64()))
