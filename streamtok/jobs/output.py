"""The options of a job's output, and the sink that turns rows into the files of one shard."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..adapters.id_rows import IdRows
from ..options import option, parse_size
from ..shards import Opener, WriteOptions, Writer, Written, format_named
from .provenance import TracingWriter
from .steps.base import Step
from .steps.chain import Chain
from .timers import Timers


@dataclass(frozen=True)
class OutputOptions:
    format: str = option(
        "parquet", "parquet (the default), arrow, megatron, datatrove or raw.", "F"
    )
    compression: str | None = option(None, "For parquet and arrow.", "zstd|none")
    shard_size: int | str | None = option(
        None, "Uncompressed input for each shard, such as 500MB.", "SIZE"
    )
    coalesce: bool = option(False, "Let small inputs share shards, in order.")

    def __post_init__(self) -> None:
        format_named(self.format)
        vars(self).update(shard_size=self.shard_bytes)

    @property
    def shard_bytes(self) -> int | None:
        return None if self.shard_size is None else parse_size(self.shard_size, "shard_size")


class Sink:
    """Passes rows through the last steps, and on to a writer."""

    def __init__(
        self, steps: Sequence[Step], writer: Writer | TracingWriter, timers: Timers
    ) -> None:
        self._chain = Chain(steps, timers)
        self._writer = writer
        self._timers = timers
        # The writer counts the rows without tokens that reach it, and packing passes none on.
        self._drops_tokenless = any(step.ids_only for step in steps)
        self._null_rows = self._empty_rows = 0

    @property
    def counts(self) -> Counter[str]:
        return self._chain.counts

    def write(self, tables: Sequence[pa.Table], last: bool = False) -> None:
        if self._drops_tokenless:
            for chunk in (chunk for table in tables for chunk in table["input_ids"].chunks):
                filled = int(np.count_nonzero(IdRows.of(chunk).lengths))
                self._null_rows += chunk.null_count
                self._empty_rows += len(chunk) - filled - chunk.null_count
        if tables := [*filter(len, self._chain.feed(tables, last))]:
            with self._timers.measure("write"):
                self._writer.write(pa.concat_tables(tables))

    def close(self, rows_read: int | None = None) -> Written:
        """`rows_read` is for a shard that is made straight from the inputs."""
        self.write([], last=True)
        with self._timers.measure("write"):
            writer = self._writer
            written = writer.close() if isinstance(writer, Writer) else writer.close(rows_read)
        if self._drops_tokenless:
            return written._replace(null_rows=self._null_rows, empty_rows=self._empty_rows)
        return written


@dataclass(frozen=True)
class Output:
    """How rows become the shards that are meant for the user."""

    after: tuple[Step, ...]
    format: str
    schema: pa.Schema  # of the stored rows
    options: WriteOptions

    def sink(self, open: Opener, timers: Timers, before: Sequence[Step] = ()) -> Sink:
        format = format_named(self.format)
        writer = TracingWriter(
            format.writer(open, self.schema, self.options), open, format.has_rows
        )
        return Sink([*before, *self.after], writer, timers)
