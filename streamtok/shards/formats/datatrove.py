"""The token files of datatrove and nanotron: ids, the end of each document, and a description."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ...adapters.id_rows import IdRows
from .blocks import Blocks, Borders, ShardFiles, damaged_index
from .interface import Format, Opener, WriteOptions
from .raw import IdFileWriter, read_rows, unsigned_type, write_array

if TYPE_CHECKING:
    from numpy.typing import NDArray

DATA, INDEX, METADATA = ".ds", ".ds.index", ".ds.metadata"


class DatatroveWriter(IdFileWriter):
    """Writes a shard as datatrove's three files: the ids, their index, and the metadata."""

    def __init__(self, open: Opener, schema: pa.Schema, options: WriteOptions) -> None:
        """Choose the ids' type, and make the tokenizer's name safe for the metadata file."""
        super().__init__(open, DATA, unsigned_type(options.id_limit))
        # Readers split the metadata at these characters.
        self._tokenizer_name = options.tokenizer_name.translate(str.maketrans("|\r\n", "___"))

    def _write_index(self, lengths: NDArray[np.uint32]) -> None:
        """Write the index of each row's end, and the metadata file with the number of tokens."""
        ends = np.cumsum(lengths, dtype=np.uint64)
        write_array(self._open(INDEX), ends, "<u8")
        tokens = int(ends[-1])
        metadata = f"{self._tokenizer_name}|{self._dtype.itemsize}\n{tokens}\n{tokens:,} tokens"
        self._open(METADATA).write(metadata.encode())


def read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    """Yield the ids of a shard in pieces, with the lengths of the rows that end in each."""
    with open(INDEX) as file:
        lengths = np.diff(np.frombuffer(file.read(), "<i8"), prepend=0)
    if (lengths < 0).any():
        raise damaged_index()
    with open(DATA) as file:
        yield from read_rows(file, unsigned_type(options.id_limit), lengths)


def _blocks(files: ShardFiles, options: WriteOptions) -> Blocks:
    """Open a shard as a single block, with the rows that its index lists."""
    files.check_once(INDEX)
    ends = np.frombuffer(files.read(INDEX, 0, 8 * files.shard.rows), "<i8")
    return files.flat(DATA, unsigned_type(options.id_limit), Borders(ends[:-1], int(ends[-1])))


DATATROVE = Format(
    "datatrove",
    (DATA, INDEX, METADATA),
    DatatroveWriter,
    read_ids,
    _blocks,
    is_stream=True,
    stores_labels=False,
)
