"""Bare ids, end to end: the raw format, and the data file of Megatron's and datatrove's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ...adapters.id_rows import IdRows
from ...errors import InputError
from .blocks import Blocks, ShardFiles
from .interface import Format, Opener, WriteOptions, Writer

if TYPE_CHECKING:
    from numpy.typing import NDArray

SUFFIX = ".bin"

_READ_TOKENS = 1 << 22
# Hashing leaves a piece of this many in the processor's cache, for writing it.
_PIECE_TOKENS = 1 << 17


def unsigned_type(id_limit: int) -> np.dtype[Any]:
    """Return uint16 if it holds every id below `id_limit`, and otherwise uint32."""
    return np.dtype("<u2" if id_limit <= 1 << 16 else "<u4")


def write_array(file: IO[bytes], values: NDArray[Any], dtype: np.dtype[Any] | str) -> None:
    """Write non-negative numbers as `dtype`. Only a change of width copies them, in pieces."""
    if values.dtype.kind in "iu" and values.dtype.itemsize == np.dtype(dtype).itemsize:
        values = values.view(dtype)
    for start in range(0, len(values), _PIECE_TOKENS):
        piece = np.ascontiguousarray(values[start : start + _PIECE_TOKENS], dtype)
        file.write(piece.view(np.uint8).data)


class IdFileWriter(Writer):
    """Writes the ids to one file, and leaves it to subclasses to record the rows."""

    keeps_tokenless_rows = False

    def __init__(self, open: Opener, suffix: str, dtype: np.dtype[Any]) -> None:
        """Prepare to write ids as `dtype` to the shard's file with this suffix."""
        super().__init__(open)
        self._suffix = suffix
        self._dtype = dtype
        self._lengths: list[NDArray[np.uint32]] = []

    def _start(self) -> None:
        """Open the file of ids."""
        self._file = self._open(self._suffix)

    def _append(self, table: pa.Table) -> None:
        """Write the table's ids, and note the lengths of the rows that have any.

        Raises `InputError` for an id that is too large for the file's type.
        """
        for chunk in table["input_ids"].chunks:
            ids, lengths = IdRows.of(chunk)
            narrower = self._dtype.itemsize < ids.dtype.itemsize
            if narrower and (highest := ids.max(initial=0)) > np.iinfo(self._dtype).max:
                raise InputError(
                    f"id {highest} does not fit the {self._dtype.name} that the vocabulary's size "
                    "calls for: check the ids in the tokenizer's post-processor and padding"
                )
            write_array(self._file, ids, self._dtype)
            self._lengths.append(lengths[lengths > 0].astype(np.uint32))

    def _finish(self) -> None:
        """Pass the lengths of all stored rows to `_write_index`."""
        self._write_index(np.concatenate(self._lengths))

    def _write_index(self, lengths: NDArray[np.uint32]) -> None:
        """Do nothing, as the raw format has no index. Subclasses record the rows' lengths here."""


def read_rows(file: IO[bytes], dtype: np.dtype[Any], lengths: NDArray[Any]) -> Iterator[IdRows]:
    """Yield a file's bare ids in pieces, each with those `lengths` whose rows end in it."""
    ends = np.cumsum(lengths, dtype=np.int64)
    total, row = int(ends[-1]) if len(ends) else 0, 0
    for start in range(0, total, _READ_TOKENS):
        count = min(_READ_TOKENS, total - start)
        ids = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
        first, row = row, int(np.searchsorted(ends, start + count, "right"))
        yield IdRows(ids, lengths[first:row].astype(np.int64))


def _writer(open: Opener, schema: pa.Schema, options: WriteOptions) -> Writer:
    """Return a writer of a raw shard: one file of ids, with no index."""
    writer = IdFileWriter(open, SUFFIX, unsigned_type(options.id_limit))
    writer.full_row = options.pack
    return writer


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    """Yield the ids of a shard in pieces, with no lengths."""
    dtype = unsigned_type(options.id_limit)
    with open(SUFFIX) as file:
        while data := file.read(_READ_TOKENS * dtype.itemsize):
            yield IdRows(np.frombuffer(data, dtype), np.empty(0, np.int64))


def _blocks(files: ShardFiles, options: WriteOptions) -> Blocks:
    """Open a shard as a single block, which has no rows."""
    return files.flat(SUFFIX, unsigned_type(options.id_limit), None)


RAW = Format(
    "raw",
    (SUFFIX,),
    _writer,
    read_ids,
    _blocks,
    is_stream=True,
    stores_labels=False,
    has_rows=False,
)
