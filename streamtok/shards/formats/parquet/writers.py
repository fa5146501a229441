"""Writes a parquet shard."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.parquet as pq

from ..interface import Opener, WriteOnly, WriteOptions, Writer
from .pages import can_encode, encode
from .settings import ParquetSettings, settings_for
from .splicing import SplicedFile

# Splicing reads each column's metadata in Python, which with more columns costs more than it saves.
_MOST_SPLICED_LEAVES = 100
# Each column of a row group has a fixed cost, so the row groups of a wide table are larger.
_BYTES_A_LEAF, _MOST_GROUP_BYTES = 32 << 10, 128 << 20


def new_writer(open: Opener, suffix: str, schema: pa.Schema, options: WriteOptions) -> Writer:
    """Return a Parquet shard writer: one that splices in the kernel's pages, or a plain one.

    The plain one is faster for a schema of over 100 leaf columns.
    """
    settings = settings_for(schema, options.compression)
    kind = _SplicingWriter if settings.leaves <= _MOST_SPLICED_LEAVES else _WideWriter
    return kind(open, suffix, schema, settings)


class _ParquetWriter(Writer):
    """Base class of the Parquet writers, which holds a shard's suffix, schema and settings."""

    def __init__(
        self, open: Opener, suffix: str, schema: pa.Schema, settings: ParquetSettings
    ) -> None:
        super().__init__(open)
        self._suffix, self._schema, self._settings = suffix, schema, settings


class _SplicingWriter(_ParquetWriter):
    """Writes each table as a row group. Arrow encodes the columns that the kernel does not."""

    def _start(self) -> None:
        """Open the shard's file, and write Parquet's magic bytes."""
        self._file = SplicedFile(self._open(self._suffix))

    def _append(self, table: pa.Table) -> None:
        """Write the table as one row group, with the kernel's pages where it can make them."""
        replacements = {}
        for name, leaf_number in self._settings.spliced.items():
            field = self._schema.field(name)
            if can_encode(field, table[name]):
                replacements[leaf_number] = encode(table[name])
                # Arrow gets nulls in its place, and so still describes the column in the footer.
                place = self._schema.get_field_index(name)
                table = table.set_column(place, field, pa.nulls(table.num_rows, field.type))
        group = pa.BufferOutputStream()
        with pq.ParquetWriter(group, self._schema, **self._settings.options) as writer:
            writer.write_table(table, row_group_size=table.num_rows)
        self._file.add_row_group(memoryview(group.getvalue()).cast("B"), replacements)

    def _finish(self) -> None:
        """Write the footer."""
        self._file.finish()


class _WideWriter(_ParquetWriter):
    """Gathers tables of many columns into large row groups, which Arrow encodes."""

    def _start(self) -> None:
        """Open the shard's file, and Arrow's Parquet writer on it."""
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        self._file = WriteOnly(self._open(self._suffix))
        self._writer = pq.ParquetWriter(self._file, self._schema, **self._settings.options)

    def _append(self, table: pa.Table) -> None:
        """Hold the table, and write all held tables as a row group once they are large enough."""
        self._held.append(table)
        self._held_bytes += table.nbytes
        if self._held_bytes >= min(self._settings.leaves * _BYTES_A_LEAF, _MOST_GROUP_BYTES):
            self._write_group()

    def _finish(self) -> None:
        """Write any held tables, and then the footer."""
        if self._held:
            self._write_group()
        self._writer.close()

    def _write_group(self) -> None:
        """Write the held tables as one row group, and forget them."""
        table = pa.concat_tables(self._held)
        self._held, self._held_bytes = [], 0
        self._writer.write_table(table, row_group_size=table.num_rows)

    def __del__(self) -> None:
        """Discard any later writes, so that an abandoned writer adds no footer."""
        if file := vars(self).get("_file"):
            file.drop()  # or Arrow's destructor would write a footer to a file that is gone
