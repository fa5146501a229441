"""Writes rows to a shard, and their origins to its side file."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..adapters.arrays import one_array
from ..adapters.id_rows import IdRows
from ..pipeline.rows import NO_ORIGIN, Rows
from ..shards import Format, Opener, WriteOptions, Written
from ..shards.origins import SUFFIX, Origins, OriginsWriter


class TracingWriter:
    """Writes one shard in a format, and notes where each row or packed piece came from."""

    def __init__(
        self, open: Opener, format: Format, schema: pa.Schema, options: WriteOptions
    ) -> None:
        """Make the format's writer for the shard, and start with no origins."""
        self._writer, self._open = format.writer(open, schema, options), open
        self._schema, self._has_rows, self._packed = schema, format.has_rows, bool(options.pack)
        self._entries: list[Origins] = []
        self._row_starts: list[NDArray[np.bool_]] = []  # which entries begin a packed row
        self._continuing: list[NDArray[np.bool_]] = []

    def write(self, batches: Sequence[Rows]) -> None:
        """Append rows that have the shard's columns."""
        self._entries += map(self._pieces_of if self._packed else self._entries_of, batches)
        self._writer.write(pa.concat_tables(table_of(rows, self._schema) for rows in batches))

    def close(self, rows_read: int | None = None) -> Written:
        """Complete the shard, write the side file of origins if needed, and return the totals.

        `rows_read` is for a shard that is made straight from the inputs. If it has just those rows,
        in order, and its format shows them, it needs no side file.
        """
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

    def _entries_of(self, rows: Rows) -> Origins:
        """Return the origin and the length of each row that the format stores."""
        if "input_ids" not in self._schema.names:
            return Origins(rows.origins, np.zeros(len(rows), np.int64))
        sizes = IdRows.lengths_of(rows.columns["input_ids"])
        stored = slice(None) if self._writer.keeps_tokenless_rows else sizes > 0
        return Origins(rows.origins[stored], sizes[stored])

    def _pieces_of(self, rows: Rows) -> Origins:
        """Return the origin and the length of each piece of packed rows.

        It also notes which pieces begin a row, and which continue a document. If a later step has
        changed the rows, each is one piece of unknown origin.
        """
        sizes, pieces = IdRows.lengths_of(rows.columns["input_ids"]), None
        if rows.trace.pieces:
            (numbers, pieces), (lengths, _), (continues, _) = (
                IdRows.of(one_array(column)) for column in rows.trace.pieces
            )
        if pieces is None or not np.array_equal(
            np.add.reduceat(lengths, np.cumsum(pieces) - pieces), sizes
        ):  # a later step has changed the rows
            numbers, lengths = np.full(len(sizes), NO_ORIGIN), sizes
            pieces, continues = np.ones_like(sizes), np.zeros_like(sizes)
        self._row_starts.append(np.zeros(len(numbers), bool))
        self._row_starts[-1][np.cumsum(pieces) - pieces] = True
        self._continuing.append(continues != 0)
        return Origins(numbers.astype(np.int64), lengths.astype(np.int64))

    def _runs(self, numbers: NDArray[np.int64], lengths: NDArray[np.int64]) -> Origins:
        """Return origins and lengths, joining the pieces of a document that spans rows.

        If the format stores no row borders, an entry of length 0 marks the end of each short row.
        """
        # A later step may have dropped the row in which it began.
        goes_on = np.concatenate(self._continuing) & np.append(False, np.diff(numbers) == 0)
        if full := self._writer.full_row:
            firsts = np.flatnonzero(np.concatenate(self._row_starts))
            after = firsts[1:][np.add.reduceat(lengths, firsts)[:-1] < full]
            goes_on[after] = False
            goes_on = np.insert(goes_on, after, False)
            numbers, lengths = np.insert(numbers, after, NO_ORIGIN), np.insert(lengths, after, 0)
        starts = np.flatnonzero(~goes_on)
        return Origins(numbers[starts], np.add.reduceat(lengths, starts))


def table_of(rows: Rows, schema: pa.Schema) -> pa.Table:
    """Return rows that have the columns of a schema as a table with that very schema."""
    return pa.Table.from_arrays([rows.columns[name] for name in schema.names], schema=schema)
