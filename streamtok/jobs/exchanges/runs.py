"""Stages rows for a shuffle, as *runs* that are sorted by a seeded random key."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...pipeline.rows import Rows, RowTrace
from ...shards import Opener, Writer, Written
from ...shards.origins import ORIGIN
from ...storage.folder import NewFile
from ..provenance import table_of
from .reordering import reordered

try:
    from isal.isal_zlib import crc32 as crc32
except ImportError:  # it has no wheel for this platform
    from zlib import crc32 as crc32

if TYPE_CHECKING:
    from numpy.typing import NDArray

DATA, INDEX, CHECKSUMS = ".runs", ".runs.index", ".runs.crc"

RUN_BYTES = 32 << 20
BLOCK_BYTES = 128 << 10

# The key is the last column, and is found by that place, since an input may have this name too.
_KEY = "__shuffle_key__"
KEY_LIMIT = 1 << 62
# Each block of the data file is an Arrow stream. The index gives its first and last key and place.
BLOCK = np.dtype([("first", "<i8"), ("last", "<i8"), ("start", "<i8"), ("end", "<i8")])


class RowStager:
    """Stages the rows of one part, each with its origin and the key that it is sorted by.

    With a `salt` it draws the keys, and otherwise takes the rows' own.
    """

    def __init__(self, open: Opener, schema: pa.Schema, salt: int | None = None) -> None:
        """Make a writer that sorts the rows into runs."""
        self._writer, self._schema, self._salt = RunWriter(open, sorts=True), schema, salt
        self._rows = 0

    def write(self, batches: Sequence[Rows]) -> None:
        """Append the batches, with a column of origins and one of sort keys."""
        self._writer.write(pa.concat_tables(map(self._staged, batches)))

    def close(self, rows_read: int | None = None) -> Written:
        """Write the last run and the index, and return the totals. `rows_read` is ignored."""
        return self._writer.close()

    def _staged(self, rows: Rows) -> pa.Table:
        """Return the rows as a table that ends with the columns of their origins and keys."""
        keys: Any = rows.trace.sort_keys
        if self._salt is not None:
            keys = draw_keys(self._salt, self._rows, len(rows))
        self._rows += len(rows)
        table = table_of(rows, self._schema)
        for name, numbers in ((ORIGIN, rows.origins), (_KEY, keys)):
            table = table.append_column(name, arrays.integers(numbers, pa.int64()))
        return table


def unstaged(table: pa.Table) -> Rows:
    """Return a staged table without keys as `Rows`, moving its origins into the trace."""
    origins = arrays.int64_values(table[ORIGIN])
    return Rows.of(table.drop_columns(ORIGIN), RowTrace(origins))


class RunWriter(Writer):
    """Writes tables whose last column is the key. Unless it `sorts` them, they come in order."""

    def __init__(self, open: Opener, sorts: bool = False) -> None:
        """Start with no blocks. With `sorts`, tables are held and sorted into runs."""
        super().__init__(open)
        self._sorts = sorts
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        self._blocks: list[tuple[int, int, int, int]] = []
        self._checksums: list[int] = []
        self._size = 0

    def _start(self) -> None:
        """Open the data file, with no checksum of the whole."""
        self._file = self._open(DATA)
        if isinstance(self._file, NewFile):
            self._file.skip_checksum()  # each block has a CRC, which costs a tenth as much

    def _append(self, table: pa.Table) -> None:
        """Write the table as blocks or, if it sorts, hold it until there is a full run."""
        if not self._sorts:
            self._write_blocks(table)
            return
        self._held.append(table)
        self._held_bytes += self._held[-1].nbytes
        if self._held_bytes >= RUN_BYTES:
            self._write_run()

    def _finish(self) -> None:
        """Sort and write the rows that are still held."""
        if self._held:
            self._write_run()

    def close(self) -> Written:
        """Complete the data, write the blocks' index and checksums, and return the totals."""
        written = super().close()
        # Written even if empty, so that a merge can tell a source without rows from a lost one.
        index = np.array(self._blocks, BLOCK).tobytes()
        self._open(INDEX).write(index)
        self._open(CHECKSUMS).write(np.array([*self._checksums, crc32(index)], "<u4").tobytes())
        return written

    def _write_run(self) -> None:
        """Sort the held tables by key, and write them as one run of blocks."""
        run = sorted_by_key(self._held)
        self._held, self._held_bytes = [], 0
        self._write_blocks(run)

    def _write_blocks(self, table: pa.Table) -> None:
        """Write a sorted table as small Arrow streams, noting each one's keys, place and CRC."""
        # Halving finds blocks of bounded size however uneven the rows are.
        if table.num_rows > 1 and table.nbytes > 2 * BLOCK_BYTES:
            self._write_blocks(table.slice(0, table.num_rows // 2))
            self._write_blocks(table.slice(table.num_rows // 2))
            return
        block = pa.BufferOutputStream()
        with pa.ipc.new_stream(block, table.schema) as stream:
            stream.write_table(table)
        data = memoryview(block.getvalue()).cast("B")
        self._file.write(data)
        self._checksums.append(crc32(data))
        keys = keys_of(table)
        self._blocks.append((keys[0], keys[-1], self._size, self._size + len(data)))
        self._size += len(data)


def salt_of(seed: int, name: str) -> int:
    """Return the number from which the keys of one named sequence are drawn."""
    digest = hashlib.blake2b(f"{seed}/{name}".encode(errors="surrogateescape"), digest_size=8)
    return int.from_bytes(digest.digest(), "little")


def draw_keys(salt: int, first_row: int, count: int) -> NDArray[np.int64]:
    """Return a key below `KEY_LIMIT` for `count` rows from `first_row`, fixed by salt and row.

    It uses SplitMix64, since NumPy's generators may change.
    """
    rows = np.arange(first_row, first_row + count, dtype=np.uint64)
    bits = rows * np.uint64(0x9E3779B97F4A7C15) + np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits % np.uint64(KEY_LIMIT)).astype(np.int64)


def keys_of(table: pa.Table) -> NDArray[np.int64]:
    """Return the sort keys of a staged table."""
    return arrays.int64_values(table.column(-1))


def sorted_by_key(tables: list[pa.Table]) -> pa.Table:
    """Return the rows of staged tables as one table, in the order of their keys."""
    keys = keys_of(pa.concat_tables(tables))
    return reordered(tables, np.argsort(keys, kind="stable"))
