"""Shuffle documents across all inputs: an external merge sort by a seeded random key.

A row's key depends only on the seed, its unit's name and its place there, so neither the number of
workers nor the shape of the merges can change the order. Units stage their rows as *runs*, sorted
by key and cut into small blocks. Each output shard then merges one range of keys from all runs.
Where that would be too many runs, earlier rounds merge groups of them into longer ones, which
keeps the work at n log n and not at the square of the number of shards.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from ...errors import JobError
from ...storage.folder import Folder
from ..naming import SHUFFLED
from .runs import BLOCK, CHECKSUMS, DATA, INDEX, KEY_LIMIT, RUN_BYTES, crc32, keys_of, sorted_by_key

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A merge holds one window of rows, and up to one block of each run besides.
WINDOW_BYTES = 16 << 20
FAN_IN = 256
# What one merge of an early round writes: enough to make reading a partial block of each run cheap.
PART_BYTES = 512 << 20
_UNKNOWN = -1  # version 1 staged no checksums


@dataclass(frozen=True)
class Merge:
    """The rows of the staged `sources` whose keys are in `range(low, high)`."""

    name: str
    sources: tuple[str, ...]
    low: int
    high: int
    final: bool  # an output shard; otherwise a `RunWriter` stages the rows for the next round

    def tables(
        self,
        folder: Folder,
        subfolder: str,
        adjust: Callable[[str, pa.Table], pa.Table] = lambda source, block: block,
    ) -> Iterator[pa.Table]:
        """Read the sources in `subfolder`, and yield this merge's rows as tables in order of key.

        `adjust` gets each block after its source's name, and returns the block to use. A `final`
        merge drops the column of keys. Raises `JobError` for a damaged block.
        """
        names, blocks, checksums = self._find_blocks(folder, subfolder)
        sizes = np.cumsum(blocks["end"] - blocks["start"])
        stops = [*(np.flatnonzero(np.diff(sizes // WINDOW_BYTES)) + 1).tolist(), len(blocks)]
        held: list[pa.Table] = []
        for start, stop in zip([0, *stops], stops, strict=False):
            window = slice(start, stop)
            fetched = _fetch(folder, names[window], blocks[window], checksums[window])
            for name, data in zip(names[window], fetched, strict=True):
                source = name[len(subfolder) + 1 : -len(DATA)]
                block = adjust(source, pa.ipc.open_stream(data).read_all())
                held.append(_split(block, self.low)[1])
            # No block that is still unread has a key below this one.
            settled = blocks["first"][stop] if stop < len(blocks) else self.high
            halves = [_split(block, settled) for block in held]
            held = [later for _, later in halves if later.num_rows]
            if ready := [earlier for earlier, _ in halves if earlier.num_rows]:
                table = sorted_by_key(ready)
                del halves, ready
                yield table.remove_column(table.num_columns - 1) if self.final else table

    def _find_blocks(
        self, folder: Folder, subfolder: str
    ) -> tuple[list[str], NDArray[np.void], NDArray[np.int64]]:
        """Return the files, index entries and checksums of this merge's blocks, by first key."""
        stems = [f"{subfolder}/{source}" for source in self.sources]
        read = folder.read_many([stem + suffix for stem in stems for suffix in (INDEX, CHECKSUMS)])
        names, found, checksums = [], [], []
        for stem, index, stored in zip(stems, read[::2], read[1::2], strict=True):
            blocks, sums = _read_index(folder, stem, index, stored)
            wanted = (blocks["first"] < self.high) & (blocks["last"] >= self.low)
            found.append(blocks[wanted])
            checksums.append(sums[wanted])
            names += [stem + DATA] * len(found[-1])
        blocks = np.concatenate(found)
        order = np.argsort(blocks["first"], kind="stable")
        return [names[at] for at in order], blocks[order], np.concatenate(checksums)[order]


class _Staged(NamedTuple):
    """Sorted runs in files that divide the keys evenly among them."""

    files: tuple[str, ...]
    size: int
    runs: int

    def files_with(self, low: int, high: int) -> tuple[str, ...]:
        """Return the files that may hold keys in `range(low, high)`."""
        count = len(self.files)
        return self.files[low * count // KEY_LIMIT : (high - 1) * count // KEY_LIMIT + 1]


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
    """Divide staged items, in order, into groups of at most `FAN_IN` runs or of one item."""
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
    """Return `count` merges of the staged files, each for an equal range of keys."""
    # Rounded up, so that key k belongs to part `k * count // KEY_LIMIT`.
    bounds = [-(-part * KEY_LIMIT // count) for part in range(count + 1)]
    digits = max(5, len(str(count - 1)))
    merges = []
    for part, (low, high) in enumerate(pairwise(bounds)):
        sources = tuple(file for item in staged for file in item.files_with(low, high))
        merges.append(Merge(f"{prefix}-{part:0{digits}}", sources, low, high, final))
    return merges


def _split(table: pa.Table, key: int) -> tuple[pa.Table, pa.Table]:
    """Return the rows of a sorted table whose keys are below `key`, and the rest."""
    at = int(np.searchsorted(keys_of(table), key))
    return table.slice(0, at), table.slice(at)


def has_intact_blocks(folder: Folder, name: str) -> bool:
    """Tell whether a staged data file matches the checksums of its blocks."""
    stem = name.removesuffix(DATA)
    index, stored = folder.read_many([stem + INDEX, stem + CHECKSUMS])
    if index is None or stored is None or not _is_intact(index, stored):
        return False
    blocks, checksums = _read_index(folder, stem, index, stored)
    sizes = (blocks["end"] - blocks["start"]).tolist()
    with folder.open(name) as file:
        found = [crc32(file.read(each)) for each in sizes]
    return np.array_equal(found, checksums)


def _is_intact(index: bytes, checksums: bytes) -> bool:
    """Tell whether an index's CRC-32 is the last in `checksums`, after one for each block."""
    return checksums[4 * (len(index) // BLOCK.itemsize) :] == crc32(index).to_bytes(4, "little")


def _read_index(
    folder: Folder, stem: str, index: bytes | None, stored: bytes | None
) -> tuple[NDArray[np.void], NDArray[np.int64]]:
    """Return the blocks that a staged file's index lists, and the checksum of each.

    `index` and `stored` are the bytes of its files of index and of checksums. Without the latter,
    each checksum is `_UNKNOWN`.

    Raises `FileNotFoundError` if there is no index, and `JobError` if it is damaged.
    """
    if index is None:
        raise FileNotFoundError(stem + INDEX)
    count = len(index) // BLOCK.itemsize
    if stored is None:
        return np.frombuffer(index, BLOCK), np.full(count, _UNKNOWN)
    if not _is_intact(index, stored):
        raise _damaged(folder, stem + INDEX)
    return np.frombuffer(index, BLOCK), np.frombuffer(stored, "<u4", count).astype(np.int64)


def _fetch(
    folder: Folder, names: list[str], blocks: NDArray[np.void], checksums: NDArray[np.int64]
) -> list[bytes]:
    """Read blocks from staged files. Raise `JobError` if one does not match its checksum."""
    fetched = folder.read_ranges(names, blocks["start"].tolist(), blocks["end"].tolist())
    for name, data, checksum in zip(names, fetched, checksums.tolist(), strict=True):
        if checksum not in (_UNKNOWN, crc32(data)):
            raise _damaged(folder, name)
    return fetched


def _damaged(folder: Folder, name: str) -> JobError:
    """Return the error for a staged file that does not match its checksum."""
    return JobError(
        f"{folder.url}/{name} did not match its checksum: "
        "run the same command again, without any --rank, to make it anew"
    )
