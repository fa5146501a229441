"""Megatron's indexed dataset: ids in `.bin`, and one sequence for each document in `.idx`."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..columns.id_rows import IdRows
from ..errors import InputError
from .blocks import Blocks, Borders, ShardFiles
from .interface import Format, Opener, WriteOptions
from .raw import IdFileWriter, read_rows, write_array

if TYPE_CHECKING:
    from numpy.typing import NDArray

DATA, INDEX = ".bin", ".idx"

# Magic, version, id type, number of sequences, number of documents plus one.
_HEADER = struct.Struct("<9sQBQQ")
_MAGIC = b"MMIDIDX\0\0"
_TYPE_CODES: dict[np.dtype[Any], int] = {np.dtype("<u2"): 8, np.dtype("<i4"): 4}


def id_type(id_limit: int) -> np.dtype[Any]:
    """Megatron's own choice, so that our files can be merged with those that it writes."""
    return np.dtype("<u2" if id_limit < 65_500 else "<i4")


def write_index(
    file: IO[bytes], dtype: np.dtype[Any], rows: int, lengths: Callable[[], Iterable[NDArray[Any]]]
) -> None:
    """`lengths` yields the rows' lengths in parts, anew at each call, so they need not all fit."""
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
    """Return the type of the ids and the length of each row."""
    with open(INDEX) as file:
        magic, _, code, rows, _ = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
        types = {code: dtype for dtype, code in _TYPE_CODES.items()}
        if magic != _MAGIC or code not in types:
            raise InputError("not a Megatron index")
        return types[code], np.frombuffer(file.read(4 * rows), "<i4", rows)


class MegatronWriter(IdFileWriter):
    def __init__(self, open: Opener, schema: pa.Schema, options: WriteOptions) -> None:
        super().__init__(open, DATA, id_type(options.id_limit))

    def _write_index(self, lengths: NDArray[np.uint32]) -> None:
        write_index(self._open(INDEX), self._dtype, len(lengths), lambda: [lengths])


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    dtype, lengths = read_index(open)
    with open(DATA) as file:
        yield from read_rows(file, dtype, lengths)


def _blocks(files: ShardFiles, options: WriteOptions) -> Blocks:
    dtype, rows = id_type(options.id_limit), files.shard.rows
    start = _HEADER.size + 4 * rows
    pointers = np.frombuffer(files.read(INDEX, start, start + 8 * rows), "<i8")
    return files.flat(DATA, dtype, Borders(pointers[1:], files.shard.tokens, dtype.itemsize))


MEGATRON = Format("megatron", (DATA, INDEX), MegatronWriter, read_ids, _blocks, ids_only=True)
