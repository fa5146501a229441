"""Builds one Parquet file out of row groups that Arrow wrote as files of their own.

Some columns' pages are replaced by those that the kernel encoded.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import IO

from . import thrift
from .pages import Page
from .thrift import I64, Struct, ThriftField

_MAGIC = b"PAR1"

# Field numbers from parquet.thrift: of FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_FILE_ROWS, _ROW_GROUPS = 3, 4
_COLUMNS, _GROUP_SIZE, _GROUP_ROWS, _GROUP_START, _GROUP_STORED_SIZE, _ORDINAL = 1, 2, 3, 5, 6, 7
_CHUNK_START, _METADATA = 2, 3
_ENTRIES, _SIZE, _STORED_SIZE, _DATA_START, _DICTIONARY_START = 5, 6, 7, 9, 11


class SplicedFile:
    """A Parquet file that is written a row group at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        """Begin the file by writing Parquet's magic bytes."""
        self._file = file
        self._position = 0
        self._footer: Struct = {}
        self._groups: list[Struct] = []
        self._write(_MAGIC)

    def add_row_group(self, source: memoryview, replacements: Mapping[int, Iterable[Page]]) -> None:
        """Append the one row group of the Parquet file whose bytes are `source`.

        `replacements` has, by leaf column number, the pages to write in place of that column's own.
        """
        footer_size = int.from_bytes(source[-8:-4], "little")
        self._footer = thrift.loads(bytes(source[-8 - footer_size : -8]))
        [group] = self._footer[_ROW_GROUPS].value
        start = self._position
        size = 0
        for number, chunk in enumerate(group[_COLUMNS].value):
            metadata = chunk[_METADATA].value
            if number in replacements:
                self._replace_column(metadata, replacements[number])
            else:
                self._copy_column(metadata, source)
            chunk[_CHUNK_START].value = 0  # deprecated, and zero by the specification
            size += metadata[_SIZE].value
        group[_GROUP_SIZE] = ThriftField(I64, size)
        group[_GROUP_START] = ThriftField(I64, start)
        group[_GROUP_STORED_SIZE] = ThriftField(I64, self._position - start)
        group.pop(_ORDINAL, None)
        self._groups.append(group)

    def finish(self) -> None:
        """Write the footer."""
        self._footer[_FILE_ROWS].value = sum(group[_GROUP_ROWS].value for group in self._groups)
        self._footer[_ROW_GROUPS].value = self._groups
        footer = thrift.dumps(self._footer)
        self._write(footer + len(footer).to_bytes(4, "little") + _MAGIC)

    def _copy_column(self, metadata: Struct, source: memoryview) -> None:
        """Copy a column's pages from `source`, and point its metadata at their new place."""
        starts = [
            metadata[field] for field in (_DICTIONARY_START, _DATA_START) if field in metadata
        ]
        old_start = starts[0].value
        for start in starts:
            start.value += self._position - old_start
        self._write(source[old_start : old_start + metadata[_STORED_SIZE].value])

    def _replace_column(self, metadata: Struct, pages: Iterable[Page]) -> None:
        """Write these pages as a column, and make its metadata describe them."""
        start = self._position
        metadata[_ENTRIES].value = 0
        for page in pages:
            self._write(page.header)
            self._write(page.body)
            metadata[_ENTRIES].value += page.entries
        metadata[_SIZE].value = metadata[_STORED_SIZE].value = self._position - start
        metadata[_DATA_START].value = start
        # The later fields are optional, and describe the pages that were replaced.
        for field in [field for field in metadata if field > _DATA_START]:
            del metadata[field]

    def _write(self, data: bytes | memoryview) -> None:
        """Append bytes to the file, and advance the position."""
        self._file.write(data)
        self._position += len(data)
