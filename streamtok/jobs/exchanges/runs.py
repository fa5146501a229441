"""Stages rows for a shuffle, as *runs* that are sorted by a seeded random key."""

from __future__ import annotations

import hashlib
import zlib
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...shards import Opener, Writer, Written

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


class RunWriter(Writer):
    """Stages rows for merging.

    With a seed it draws their keys, and with `key` it takes them from that column. With neither
    the rows come from a merge, in order.
    """

    def __init__(
        self, open: Opener, *, seed: int | None = None, name: str = "", key: str | None = None
    ) -> None:
        super().__init__(open)
        self._salt = None if seed is None else salt_of(seed, name)
        self._key = key
        self._rows = 0
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        self._blocks: list[tuple[int, int, int, int]] = []
        self._checksums: list[int] = []
        self._size = 0

    def _start(self) -> None:
        self._file = self._open(DATA)

    def _append(self, table: pa.Table) -> None:
        if self._key is not None:
            keys, table = table[self._key], table.drop_columns(self._key)
        elif self._salt is not None:
            keys = arrays.integers(draw_keys(self._salt, self._rows, table.num_rows), pa.int64())
        else:
            self._write_blocks(table)
            return
        self._rows += table.num_rows
        self._held.append(table.append_column(_KEY, keys))
        self._held_bytes += self._held[-1].nbytes
        if self._held_bytes >= RUN_BYTES:
            self._write_run()

    def _finish(self) -> None:
        if self._held:
            self._write_run()

    def close(self) -> Written:
        written = super().close()
        # Written even if empty, so that a merge can tell a source without rows from a lost one.
        index = np.array(self._blocks, BLOCK).tobytes()
        self._open(INDEX).write(index)
        self._open(CHECKSUMS).write(
            np.array([*self._checksums, zlib.crc32(index)], "<u4").tobytes()
        )
        return written

    def _write_run(self) -> None:
        run = sorted_by_key(self._held)
        self._held, self._held_bytes = [], 0
        self._write_blocks(run)

    def _write_blocks(self, table: pa.Table) -> None:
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
        self._checksums.append(zlib.crc32(data))
        keys = keys_of(table)
        self._blocks.append((keys[0], keys[-1], self._size, self._size + len(data)))
        self._size += len(data)


def salt_of(seed: int, name: str) -> int:
    digest = hashlib.blake2b(f"{seed}/{name}".encode(errors="surrogateescape"), digest_size=8)
    return int.from_bytes(digest.digest(), "little")


def draw_keys(salt: int, first_row: int, count: int) -> NDArray[np.int64]:
    """SplitMix64, spelled out because NumPy's generators may change between its releases."""
    rows = np.arange(first_row, first_row + count, dtype=np.uint64)
    bits = rows * np.uint64(0x9E3779B97F4A7C15) + np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits % np.uint64(KEY_LIMIT)).astype(np.int64)


def keys_of(table: pa.Table) -> NDArray[np.int64]:
    return np.asarray(np.from_dlpack(table.column(-1).combine_chunks()), np.int64)


def sorted_by_key(tables: list[pa.Table]) -> pa.Table:
    table = pa.concat_tables(tables)
    return table.take(arrays.integers(np.argsort(keys_of(table), kind="stable"), pa.int64()))
