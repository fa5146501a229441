"""The interface of an output format.

A format only makes and reads bytes: the job names, checksums and commits the files.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from ...adapters.id_rows import IdRows
from ...errors import InputError
from ...storage.spilling import release_spilled
from ..digests import digest
from ..manifest import Manifest, Shard
from .blocks import Blocks, ShardFiles
from .labels import LOSS_COLUMNS

_PIECE_BYTES = 16 << 20

# Opens the shard's file with this suffix. Writers only append to it, and never close it.
Opener = Callable[[str], IO[bytes]]


class WriteOnly:
    """Wraps a file that has only `write` as the sink that Arrow's writers ask for."""

    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self._file: IO[bytes] | None = file

    def write(self, data: bytes) -> None:
        """Write the bytes in pieces, freeing spilled pages after each. After `drop`, write none."""
        view = memoryview(data).cast("B")
        for start in range(0, len(view), _PIECE_BYTES):
            if self._file is not None:
                self._file.write(view[start : start + _PIECE_BYTES])
            release_spilled()

    def drop(self) -> None:
        """Discard all later writes."""
        self._file = None


@dataclass(frozen=True)
class WriteOptions:
    """What a format needs to know of a job to write its shards, or to read them back."""

    id_limit: int  # the tokenizer's highest id, plus one
    tokenizer_name: str = ""
    compression: str | None = None
    pack: int | None = None  # the tokens in a full row


class Written(NamedTuple):
    """The rows and tokens in a shard, and how many of the rows given to it were null or empty."""

    rows: int = 0
    tokens: int = 0
    null_rows: int = 0
    empty_rows: int = 0


class Writer(ABC):
    """Writes one shard. The same tables always give the same bytes.

    A shard without rows gets no files, because many readers fail on an empty one.
    """

    keeps_tokenless_rows: ClassVar[bool] = True
    # If it stores packed rows without their borders: the length of those that need no mark.
    full_row: int | None = None

    def __init__(self, open: Opener) -> None:
        """Start with no rows. `open` opens the shard's file with a given suffix, when needed."""
        self._open = open
        self._written = Written()

    def write(self, table: pa.Table) -> None:
        """Append the table's rows, and count rows and tokens. The first row opens the files."""
        tokens = null_rows = tokenless = 0
        if table.schema.get_field_index("input_ids") >= 0:
            null_rows = table["input_ids"].null_count
            for chunk in table["input_ids"].chunks:
                lengths = IdRows.of(chunk).lengths
                tokens += int(lengths.sum())
                tokenless += len(lengths) - int(np.count_nonzero(lengths))
        rows = table.num_rows - (0 if self.keeps_tokenless_rows else tokenless)
        if rows:
            if not self._written.rows:
                self._start()
            self._append(table)
        added = Written(rows, tokens, null_rows, tokenless - null_rows)
        self._written = Written(*map(sum, zip(self._written, added, strict=True)))

    def close(self) -> Written:
        """Complete the files, and return the counts. After a failure, drop the writer instead."""
        if self._written.rows:
            self._finish()
        return self._written

    @abstractmethod
    def _start(self) -> None:
        """Open the files, just before the first row."""

    @abstractmethod
    def _append(self, table: pa.Table) -> None:
        """Write a table that has at least one row to store."""

    @abstractmethod
    def _finish(self) -> None:
        """Write what follows the last row, such as a footer or an index."""


@dataclass(frozen=True)
class Format:
    """An output format: how to write and read a shard, and what its files can hold."""

    name: str
    suffixes: tuple[str, ...]  # of every file that a shard may have; the first holds the ids
    writer: Callable[[Opener, pa.Schema, WriteOptions], Writer]
    # Yields a shard's `input_ids` in pieces of bounded size, with the lengths of the rows
    # that end in each.
    read_ids: Callable[[Opener, WriteOptions], Iterator[IdRows]]
    # Opens a shard for random access.
    blocks: Callable[[ShardFiles, WriteOptions], Blocks]
    # Yields these columns of a shard in pieces of bounded size, or all of them.
    read_tables: Callable[[ShardFiles, list[str] | None], Iterator[pa.Table]] | None = None
    # Whether the ids lie end to end in a file that trainers map. Such a format needs a mark between
    # documents, and has no carried column, no compression and no row without tokens.
    is_stream: bool = False
    stores_labels: bool = True  # whether it can store which tokens are learned
    has_rows: bool = True  # if not, `read_ids` yields ids with no lengths
    has_packed_rows: bool = True  # if not, it lists the documents within packed rows instead
    stores: Callable[[pa.Field], bool] = lambda column: True  # whether it has a column's type
    # Returns, by name and in the order of writing, the files that describe a finished job's whole
    # folder. Readers find the shards through them. `shards.folder_files` writes and removes them.
    folder_files: Callable[[Manifest], dict[str, bytes]] | None = None

    @property
    def ids_only(self) -> bool:
        """Whether it stores nothing but the ids, not even which of them are learned."""
        return self.is_stream and not self.stores_labels

    def keeps(self, column: str) -> bool:
        """Tell whether this format stores a column of this name.

        A format of bare ids stores only `input_ids`, and perhaps labels and loss masks.
        """
        if self.is_stream:
            return column == "input_ids" or (self.stores_labels and column in LOSS_COLUMNS)
        return True

    def shows_rows(self, packed: bool) -> bool:
        """Whether a shard's own files tell where each row ends, given whether it is `packed`.

        Its side file of origins does not count.
        """
        return self.has_rows and (self.has_packed_rows or not packed)

    def check(self, schema: pa.Schema, options: WriteOptions) -> None:
        """Raise `InputError` for a compression or column type that this format cannot write.

        A format of bare ids also refuses a schema without `input_ids`.
        """
        if options.compression not in (None, "none", "zstd"):
            raise InputError(f"unknown compression {options.compression!r}: choose zstd or none")
        for column in schema:
            if not self.stores(column):
                raise InputError(
                    f"the {self.name} format cannot store column {column.name!r}, of type "
                    f"{column.type}: drop that column, or write the arrow format"
                )
        if not self.is_stream:
            return
        if options.compression == "zstd":
            raise InputError(
                f"trainers map {self.name} files into memory, so they cannot be compressed: "
                "leave out the compression, or write parquet or arrow"
            )
        if "input_ids" not in schema.names:
            raise InputError(f"the {self.name} format stores input_ids: add it to the fields")


def stored_shards(manifest: Manifest) -> list[Shard]:
    """Return the shards of a finished job that have files, in the order of their rows."""
    in_order = manifest.outputs() if manifest.has_exchange else manifest.encoded()
    return [shard for shard in in_order if shard.files]


def content_digest(shards: Iterable[Shard]) -> str:
    """Hash the checksums of these shards' files. Neither their names nor their folder counts."""
    return digest("".join(file.sha256 for shard in shards for file in shard.files))
