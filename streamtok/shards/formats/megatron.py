"""Megatron's indexed dataset: ids in `.bin`, and one sequence for each document in `.idx`."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ...adapters.id_rows import IdRows
from ...errors import JobError
from .blocks import VERIFY, Blocks, Borders, ShardFiles, damaged_index
from .interface import Format, Opener, WriteOptions
from .raw import IdFileWriter, read_rows, write_array

if TYPE_CHECKING:
    from numpy.typing import NDArray

DATA, INDEX = ".bin", ".idx"

# Magic, version, id type, number of sequences, number of documents plus one.
_HEADER = struct.Struct("<9sQBQQ")
_MAGIC = b"MMIDIDX\0\0"
_TYPE_CODES: dict[np.dtype[Any], int] = {np.dtype("<u2"): 8, np.dtype("<i4"): 4}
# A larger index, as a joined corpus has, would take too long to read whole.
_LARGEST_SUMMED_INDEX = 64 << 20


def id_type(id_limit: int) -> np.dtype[Any]:
    """Return Megatron's type for ids below `id_limit`: uint16 under 65,500, and else int32.

    With the same choice, its files and ours can be merged.
    """
    return np.dtype("<u2" if id_limit < 65_500 else "<i4")


def write_index(
    file: IO[bytes], dtype: np.dtype[Any], rows: int, lengths: Callable[[], Iterable[NDArray[Any]]]
) -> None:
    """Write Megatron's `.idx` file for this many `rows` of ids of type `dtype`.

    `lengths` is called twice, and must each time yield all the rows' lengths, in parts.
    """
    file.write(_HEADER.pack(_MAGIC, 1, _TYPE_CODES[dtype], rows, rows + 1))
    for part in lengths():
        write_array(file, part, "<i4")
    tokens = 0
    for part in lengths():
        ends = tokens + np.cumsum(part, dtype=np.int64)
        write_array(file, (ends - part) * dtype.itemsize, "<i8")
        tokens += int(part.sum())
    step = 1 << 20
    for first in range(0, rows + 1, step):
        write_array(file, np.arange(first, min(first + step, rows + 1)), "<i8")


def read_index(open: Opener) -> tuple[np.dtype[Any], NDArray[np.int32]]:
    """Return the ids' type and each row's length from a `.idx` file; `OSError` if it is damaged."""
    with open(INDEX) as file:
        magic, _, code, rows, _ = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
        types = {code: dtype for dtype, code in _TYPE_CODES.items()}
        if magic != _MAGIC or code not in types:
            raise damaged_index()
        data = file.read()
    if len(data) != 20 * rows + 8:
        raise damaged_index()
    lengths, pointers = np.frombuffer(data, "<i4", rows), np.frombuffer(data, "<i8", rows, 4 * rows)
    starts = np.cumsum(lengths, dtype=np.int64) - lengths
    if (lengths < 0).any() or (starts * types[code].itemsize != pointers).any():
        raise damaged_index()
    return types[code], lengths.copy()


class MegatronWriter(IdFileWriter):
    """Writes a shard as Megatron's `.bin` file of ids and its `.idx` file."""

    def __init__(self, open: Opener, schema: pa.Schema, options: WriteOptions) -> None:
        """Choose the ids' type as Megatron would."""
        super().__init__(open, DATA, id_type(options.id_limit))

    def _write_index(self, lengths: NDArray[np.uint32]) -> None:
        """Write the `.idx` file, with one document for each row."""
        write_index(self._open(INDEX), self._dtype, len(lengths), lambda: [lengths])


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    """Yield the ids of a shard in pieces, with the lengths of the rows that end in each."""
    dtype, lengths = read_index(open)
    with open(DATA) as file:
        yield from read_rows(file, dtype, lengths)


class _CheckedBorders(Borders):
    """Row borders that are checked as they are used, for an index too large to checksum each time.

    The index stores both the start and the length of each row, and the two must agree.
    """

    stored_lengths: NDArray[np.int32]
    name: str

    def span(self, piece: int) -> tuple[int, int]:
        """Return a row's start and stop, or raise `JobError` if its stored length differs."""
        start, stop = super().span(piece)
        if stop - start != self.stored_lengths[piece]:
            raise self._damage()
        return start, stop

    def piece_at(self, token: int) -> int:
        """Return the row that holds a token, or raise `JobError` if its stored length differs."""
        self.span(piece := super().piece_at(token))
        return piece

    def within(self, start: int, stop: int) -> list[int]:
        """Return the row borders between two tokens; `JobError` if the stored lengths disagree."""
        borders, first = super().within(start, stop), super().piece_at(start)
        later = self.stored_lengths[first + 1 : first + 1 + len(borders)].tolist()
        *expected, end = accumulate(later, initial=self.span(first)[1])
        if borders != expected or end < stop:
            raise self._damage()
        return borders

    def _damage(self) -> JobError:
        """Return the error that says that the index is damaged."""
        return JobError(f"{self.name} is damaged. {VERIFY}")

    def lengths(self) -> NDArray[np.int64]:
        """Return each row's length, or raise `JobError` if any differs from the stored one."""
        if ((lengths := super().lengths()) != self.stored_lengths).any():
            raise self._damage()
        return lengths


def _blocks(files: ShardFiles, options: WriteOptions) -> Blocks:
    """Open a shard as a single block, with the rows that its index lists."""
    dtype, rows = id_type(options.id_limit), files.shard.rows
    start = _HEADER.size + 4 * rows
    pointers = np.frombuffer(files.read(INDEX, start, start + 8 * rows), "<i8")
    borders = Borders(pointers[1:], files.shard.tokens, dtype.itemsize)
    if files.size(INDEX) > _LARGEST_SUMMED_INDEX:
        borders = _CheckedBorders(*borders)
        borders.stored_lengths = np.frombuffer(files.read(INDEX, _HEADER.size, start), "<i4")
        borders.name = f"{files.folder.url}/{files.shard.name}{INDEX}"
    else:
        files.check_once(INDEX)
    return files.flat(DATA, dtype, borders)


MEGATRON = Format(
    "megatron",
    (DATA, INDEX),
    MegatronWriter,
    read_ids,
    _blocks,
    is_stream=True,
    stores_labels=False,
)
