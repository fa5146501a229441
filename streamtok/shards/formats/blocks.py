"""Random access to a shard, which is a sequence of *blocks*: rows that are loaded as one."""

from __future__ import annotations

import errno
import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...adapters.id_rows import IdRows
from ...errors import JobError
from ...storage.access import Access
from ...storage.download import Download
from ...storage.folder import Folder, storage_errors
from ..manifest import Shard, ShardFile
from .labels import loss_values

# What a map counts as in a cache. It takes no memory, but a process may have only so many.
MAP_BYTES = 24 << 10
VERIFY = "Run `streamtok verify` on the folder"


def damaged_index() -> OSError:
    """Return the error for a damaged index. The caller's `storage_errors` names the shard."""
    return OSError(errno.EBADMSG, "its index is damaged")


class Borders(NamedTuple):
    """The borders between consecutive pieces, such as rows, of a run of `size` tokens.

    `starts` has the first token of each piece but the first, times `scale`. They are searched where
    they lie: NumPy's own search would first copy an unaligned map.
    """

    starts: NDArray[np.int64]
    size: int
    scale: int = 1

    @classmethod
    def of(cls, lengths: NDArray[Any]) -> Borders:
        """Return the borders of one or more pieces of these lengths, laid end to end."""
        ends = np.cumsum(lengths, dtype=np.int64)
        return cls(ends[:-1], int(ends[-1]))

    def packed_rows(self, full: int) -> Borders:
        """Return the borders of the rows, of `full` tokens each, that these pieces were packed in.

        An empty piece marks the end of a row that is shorter.
        """
        ends = [0, *self.starts[self.lengths()[:-1] == 0].tolist(), self.size]
        starts = [np.arange(start, stop, full, dtype=np.int64) for start, stop in pairwise(ends)]
        return Borders(np.concatenate(starts)[1:], self.size)

    def span(self, piece: int) -> tuple[int, int]:
        """Return the first token of a piece, and the one after its last."""
        starts, size, scale = self
        start = int(starts[piece - 1]) // scale if piece else 0
        return start, int(starts[piece]) // scale if piece < len(starts) else size

    def piece_at(self, token: int) -> int:
        """Return the number of the piece that holds a token."""
        return bisect_right(self.starts, token * self.scale)

    def within(self, start: int, stop: int) -> list[int]:
        """Return the borders that lie after `start` and before `stop`."""
        starts, _, scale = self
        first = bisect_right(starts, start * scale)
        found = starts[first : bisect_left(starts, stop * scale, first)].tolist()
        return [border // scale for border in found]

    def lengths(self) -> NDArray[np.int64]:
        """Return the number of tokens in each piece."""
        return np.diff(self.starts // self.scale, prepend=0, append=self.size)


class RowBlock(NamedTuple):
    """The ids of a block, the borders of its rows, and the bytes that it counts as in a cache."""

    ids: NDArray[Any] | RemoteArray
    rows: Borders | None  # None if the format keeps none
    memory: int

    @classmethod
    def of(cls, rows: IdRows, mapped: bool = False) -> RowBlock:
        """Wrap rows whose ids are in memory or, if `mapped`, in a mapped file."""
        memory = rows.lengths.nbytes + (MAP_BYTES if mapped else rows.ids.nbytes)
        return cls(rows.ids, Borders.of(rows.lengths), memory)


class LossBlock(NamedTuple):
    """The labels or loss masks of a block, by column, with one value for each token."""

    values: Mapping[str, NDArray[Any] | RemoteArray]
    memory: int

    @classmethod
    def of(cls, rows: pa.RecordBatch, names: Sequence[str], mapped: bool = False) -> LossBlock:
        """Return the label and mask columns `names` of a batch. `mapped` says it is memory-mapped.

        Raises `InputError` unless each has one number for each token.
        """
        values = loss_values(rows, names, IdRows.of(rows["input_ids"]).lengths)
        # Booleans are bits in a file, so they are copied in any case.
        views = {name for name in names if mapped and rows[name].type.value_type != pa.bool_()}
        return cls(values, MAP_BYTES + sum(values[name].nbytes for name in values.keys() - views))


# Loads these loss columns of the block with this number.
LoadLoss = Callable[[int, Sequence[str]], LossBlock]


class Blocks(NamedTuple):
    """A shard's blocks: how to load each, and the rows and tokens that lie before it.

    `rows` and `tokens` end with the shard's totals.
    """

    rows: Sequence[int]
    tokens: Sequence[int]
    load: Callable[[int], RowBlock]
    memory: int
    load_loss: LoadLoss | None = None  # None if the format stores no labels

    @classmethod
    def sized(
        cls, sizes: Sequence[tuple[int, int]], load: Callable[[int], RowBlock], memory: int
    ) -> Blocks:
        """Make a shard's `Blocks` from each one's (rows, tokens), and the function that loads one.

        `memory` is the bytes that the index counts as in a cache, to which a little is added for
        each block.
        """
        rows, tokens = ([0, *accumulate(size[at] for size in sizes)] for at in (0, 1))
        return cls(rows, tokens, load, memory + 100 * len(sizes))


@dataclass(frozen=True)
class ShardFiles:
    """The files of a finished shard. None stays open: a map needs no descriptor."""

    folder: Folder
    shard: Shard
    access: Access | None  # None: that of the run which reads it
    columns: tuple[str, ...] = ()  # the names in the job's schema
    checked: set[ShardFile] = field(default_factory=set)  # the files that matched their checksums

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Apply the storage options, and turn a failure into an error that names the shard."""
        action = f"read the shard {self.folder.url}/{self.shard.name}"
        with self.access.applied() if self.access else nullcontext():  # noqa: SIM117
            with storage_errors(action, VERIFY):
                yield

    def size(self, suffix: str) -> int:
        """Return the size in bytes that the shard's file with this suffix was written with."""
        return self._file(suffix).size

    def check_once(self, suffix: str) -> None:
        """Raise `JobError` unless the file with this suffix matches its checksum.

        A file that has matched is added to `checked`, and is not read again.
        """
        file = self._file(suffix)
        if file not in self.checked and self.folder.checksum(file.name) != file.sha256:
            raise JobError(f"{self.folder.url}/{file.name} does not match its checksum. {VERIFY}")
        self.checked.add(file)

    def _file(self, suffix: str) -> ShardFile:
        """Return the record of the shard's file with this suffix, which must exist."""
        return next(file for file in self.shard.files if file.name == self.shard.name + suffix)

    def open(self, suffix: str) -> Any:
        """Open the shard's file with this suffix for random access by Arrow. Use it in `with`.

        Raises `JobError` if a local file's size is not the recorded one.
        """
        name, size, _ = self._file(suffix)
        if not self.folder.local:
            return Download(f"{self.folder.url}/{name}", size, "", stream=True)
        if (found := os.path.getsize(path := self.folder.path(name))) != size:
            raise JobError(f"{path} has {found:,} bytes instead of {size:,}. {VERIFY}")
        return pa.memory_map(os.fsencode(path))

    def read(self, suffix: str, start: int, stop: int) -> Any:
        """Return the bytes from `start` to `stop` of the shard's file with this suffix.

        A local file is mapped. Raises `JobError` if the file has been cut short.
        """
        if self.folder.local:
            with self.open(suffix) as file:
                return memoryview(file.read_buffer()).cast("B")[start:stop]
        name = self.shard.name + suffix
        (data,) = self.folder.read_ranges([name], [start], [stop]) if stop > start else [b""]
        if len(data) != stop - start:
            raise JobError(f"{self.folder.url}/{name} is too short. {VERIFY}")
        return data

    def flat(self, suffix: str, dtype: np.dtype[Any], rows: Borders | None) -> Blocks:
        """Return the file of bare ids with this suffix as one block, with row borders `rows`."""
        block = RowBlock(self.array(suffix, dtype), rows, 0)
        memory = 2 * MAP_BYTES if self.folder.local else rows.starts.nbytes if rows else 0
        return Blocks.sized([(self.shard.rows, self.shard.tokens)], lambda number: block, memory)

    def array(self, suffix: str, dtype: np.dtype[Any]) -> NDArray[Any] | RemoteArray:
        """Return a file of one number for each token, to be sliced. A local one is mapped."""
        if not self.folder.local:
            return RemoteArray(self, suffix, dtype)
        count = self.shard.tokens
        return np.frombuffer(self.read(suffix, 0, count * dtype.itemsize), dtype, count)


@dataclass(frozen=True)
class RemoteArray:
    """The numbers in a remote file. Each slice is one request."""

    files: ShardFiles
    suffix: str
    dtype: np.dtype[Any]

    def __getitem__(self, span: slice) -> NDArray[Any]:
        """Download the numbers in a slice, which must have both a start and a stop."""
        width = self.dtype.itemsize
        with self.files.reading():
            data = self.files.read(self.suffix, span.start * width, span.stop * width)
        return np.frombuffer(data, self.dtype)
