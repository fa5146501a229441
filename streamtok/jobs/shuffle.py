"""Shuffle documents across all inputs: an external merge sort by a seeded random key.

A row's key depends only on the seed, its unit's name and its place there, so neither the number of
workers nor the shape of the merges can change the order. Units stage their rows as *runs*, sorted
by key and cut into small blocks. Each output shard then merges one range of keys from all runs.
Where that would be too many runs, earlier rounds merge groups of them into longer ones, which
keeps the work at n log n and not at the square of the number of shards.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from ..columns import arrays
from ..shards import Opener, Writer, Written
from .naming import SHUFFLED

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem
    from numpy.typing import NDArray

DATA, INDEX = ".runs", ".runs.index"

# A merge holds one window of rows, and up to one block of each run besides.
RUN_BYTES = 32 << 20
WINDOW_BYTES = 16 << 20
BLOCK_BYTES = 128 << 10
FAN_IN = 256
# What one merge of an early round writes: enough to make reading a partial block of each run cheap.
PART_BYTES = 512 << 20

# The key is the last column, and is found by that place, since an input may have this name too.
_KEY = "__shuffle_key__"
_KEY_LIMIT = 1 << 62
# Each block of the data file is an Arrow stream. The index gives its first and last key and place.
_BLOCK = np.dtype([("first", "<i8"), ("last", "<i8"), ("start", "<i8"), ("end", "<i8")])


class RunWriter(Writer):
    """Stages rows for merging. With a seed it draws their keys; without, they come from a merge."""

    def __init__(self, open: Opener, *, seed: int | None = None, name: str = "") -> None:
        super().__init__(open)
        self._salt = None if seed is None else _salt(seed, name)
        self._rows = 0
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        self._blocks: list[tuple[int, int, int, int]] = []
        self._size = 0

    def _start(self) -> None:
        self._file = self._open(DATA)

    def _append(self, table: pa.Table) -> None:
        if self._salt is None:
            self._write_blocks(table)
            return
        keys = _draw_keys(self._salt, self._rows, table.num_rows)
        self._rows += table.num_rows
        self._held.append(table.append_column(_KEY, arrays.integers(keys, pa.int64())))
        self._held_bytes += self._held[-1].nbytes
        if self._held_bytes >= RUN_BYTES:
            self._write_run()

    def _finish(self) -> None:
        if self._held:
            self._write_run()

    def close(self) -> Written:
        written = super().close()
        # Written even if empty, so that a merge can tell a source without rows from a lost one.
        self._open(INDEX).write(np.array(self._blocks, _BLOCK).tobytes())
        return written

    def _write_run(self) -> None:
        run = _sorted(self._held)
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
        keys = _keys(table)
        self._blocks.append((keys[0], keys[-1], self._size, self._size + len(data)))
        self._size += len(data)


@dataclass(frozen=True)
class Merge:
    """The rows of the staged `sources` whose keys are in `range(low, high)`."""

    name: str
    sources: tuple[str, ...]
    low: int
    high: int
    final: bool  # an output shard; otherwise a `RunWriter` stages the rows for the next round

    def tables(self, fs: AbstractFileSystem, folder: str) -> Iterator[pa.Table]:
        """Yield the rows in order of key."""
        paths, blocks = self._find_blocks(fs, folder)
        sizes = np.cumsum(blocks["end"] - blocks["start"])
        stops = [*(np.flatnonzero(np.diff(sizes // WINDOW_BYTES)) + 1).tolist(), len(blocks)]
        held: list[pa.Table] = []
        for start, stop in zip([0, *stops], stops, strict=False):
            for data in _fetch(fs, paths[start:stop], blocks[start:stop]):
                held.append(_split(pa.ipc.open_stream(data).read_all(), self.low)[1])
            # No block that is still unread has a key below this one.
            settled = blocks["first"][stop] if stop < len(blocks) else self.high
            halves = [_split(block, settled) for block in held]
            held = [later for _, later in halves if later.num_rows]
            if ready := [earlier for earlier, _ in halves if earlier.num_rows]:
                table = _sorted(ready)
                del halves, ready
                yield table.remove_column(table.num_columns - 1) if self.final else table

    def _find_blocks(
        self, fs: AbstractFileSystem, folder: str
    ) -> tuple[list[str], NDArray[np.void]]:
        """The blocks that may hold keys of this merge, by first key, and the file of each."""
        paths, found = [], []
        for source in self.sources:
            blocks = np.frombuffer(fs.cat_file(f"{folder}/{source}{INDEX}"), _BLOCK)
            found.append(blocks[(blocks["first"] < self.high) & (blocks["last"] >= self.low)])
            paths += [f"{folder}/{source}{DATA}"] * len(found[-1])
        blocks = np.concatenate(found)
        order = np.argsort(blocks["first"], kind="stable")
        return [paths[at] for at in order], blocks[order]


class _Staged(NamedTuple):
    """Sorted runs in files that divide the keys evenly among them."""

    files: tuple[str, ...]
    size: int
    runs: int

    def files_with(self, low: int, high: int) -> tuple[str, ...]:
        count = len(self.files)
        return self.files[low * count // _KEY_LIMIT : (high - 1) * count // _KEY_LIMIT + 1]


def plan_merges(sizes: Mapping[str, int], *, shards: int) -> list[list[Merge]]:
    """Plan the rounds that turn staged files, given by stem and size, into `shards` shards.

    The merges of one round are independent of each other, and need only the round before.
    """
    staged = [_Staged((stem,), size, size // RUN_BYTES + 1) for stem, size in sorted(sizes.items())]
    rounds: list[list[Merge]] = []
    while len(staged) > 1 and sum(item.runs for item in staged) > FAN_IN:
        groups, staged, merges = _groups(staged), [], []
        for number, group in enumerate(groups):
            size = sum(item.size for item in group)
            prefix = f"merged-{len(rounds)}-{number:05}"
            parts = _divide(group, prefix, size // PART_BYTES + 1, final=False)
            staged.append(_Staged(tuple(part.name for part in parts), size, 1))
            merges += parts
        rounds.append(merges)
    return [*rounds, _divide(staged, SHUFFLED, max(shards, 1), final=True)] if staged else []


def _groups(staged: list[_Staged]) -> list[list[_Staged]]:
    groups: list[list[_Staged]] = []
    runs = FAN_IN
    for item in staged:
        if runs + item.runs > FAN_IN:
            groups.append([])
            runs = 0
        groups[-1].append(item)
        runs += item.runs
    return groups


def _divide(staged: list[_Staged], prefix: str, count: int, final: bool) -> list[Merge]:
    # Rounded up, so that key k belongs to part `k * count // _KEY_LIMIT`.
    bounds = [-(-part * _KEY_LIMIT // count) for part in range(count + 1)]
    digits = max(5, len(str(count - 1)))
    merges = []
    for part, (low, high) in enumerate(pairwise(bounds)):
        sources = tuple(file for item in staged for file in item.files_with(low, high))
        merges.append(Merge(f"{prefix}-{part:0{digits}}", sources, low, high, final))
    return merges


def _salt(seed: int, name: str) -> int:
    digest = hashlib.blake2b(f"{seed}/{name}".encode(errors="surrogateescape"), digest_size=8)
    return int.from_bytes(digest.digest(), "little")


def _draw_keys(salt: int, first_row: int, count: int) -> NDArray[np.int64]:
    """SplitMix64, spelled out because NumPy's generators may change between its releases."""
    rows = np.arange(first_row, first_row + count, dtype=np.uint64)
    bits = rows * np.uint64(0x9E3779B97F4A7C15) + np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits % np.uint64(_KEY_LIMIT)).astype(np.int64)


def _fetch(fs: AbstractFileSystem, paths: list[str], blocks: NDArray[np.void]) -> Iterator[bytes]:
    if not paths:
        return
    # An object store fetches all the ranges at once, and returns its errors among the results.
    for data in fs.cat_ranges(paths, blocks["start"].tolist(), blocks["end"].tolist()):
        if isinstance(data, Exception):
            raise data
        yield data


def _keys(table: pa.Table) -> NDArray[np.int64]:
    return np.asarray(np.from_dlpack(table.column(-1).combine_chunks()), np.int64)


def _split(table: pa.Table, key: int) -> tuple[pa.Table, pa.Table]:
    """Cut a sorted table before `key`."""
    at = int(np.searchsorted(_keys(table), key))
    return table.slice(0, at), table.slice(at)


def _sorted(tables: list[pa.Table]) -> pa.Table:
    table = pa.concat_tables(tables)
    return table.take(arrays.integers(np.argsort(_keys(table), kind="stable"), pa.int64()))
