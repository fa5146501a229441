"""The options of a job's output, and how rows become the shards that are meant for the user."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import pyarrow as pa

from ..corpus import Problem
from ..errors import InputError
from ..options import option, parse_size
from ..pipeline.counts import Counts
from ..pipeline.rows import Rows
from ..pipeline.step import Operator
from ..shards import Opener, WriteOptions, Written, format_named
from .provenance import TracingWriter
from .scan.chain import OperatorChain
from .scan.timers import Timers


@dataclass(frozen=True)
class OutputOptions:
    """The format and size of a job's shards."""

    format: str = option(
        "parquet", "parquet (the default), arrow, datasets, megatron, datatrove, olmo or raw.", "F"
    )
    compression: str | None = option(
        None,
        "For parquet, arrow and datasets. Default: zstd for parquet's columns other than those of "
        "tokens, and otherwise none.",
        "zstd|none",
    )
    shard_size: int | str | None = option(
        None,
        "Uncompressed input for each shard, such as 500MB. Default: a sixteenth of the file, but "
        "from 16MB to 256MB.",
        "SIZE",
    )
    coalesce: bool = option(False, "Let small inputs share shards, in order.")

    def __post_init__(self) -> None:
        """Check the format's name, and turn `shard_size` into a number of bytes."""
        format_named(self.format)
        vars(self).update(shard_size=self.shard_bytes)

    @property
    def shard_bytes(self) -> int | None:
        """`shard_size` in bytes, or None if it was not given."""
        return None if self.shard_size is None else parse_size(self.shard_size, "shard_size")


class RowsWriter(Protocol):
    """Writes the files of one shard, for the user or for an exchange."""

    def write(self, batches: Sequence[Rows]) -> None:
        """Append these batches, of which there is at least one."""

    def close(self, rows_read: int | None = None) -> Written:
        """Complete the files, and return the totals of what they hold.

        `rows_read` is the number of input rows, for a shard that is made straight from the inputs.
        """


@dataclass(frozen=True)
class Output:
    """The last part of a job: the operators after any shuffle, and the format of their rows."""

    operators: tuple[Operator, ...]
    format: str
    schema: pa.Schema  # of the stored rows
    options: WriteOptions

    def writer(self, open: Opener) -> RowsWriter:
        """Return the writer of a shard, for rows that have been through the operators."""
        return TracingWriter(open, format_named(self.format), self.schema, self.options)

    def write(
        self, batches: Iterable[Rows], open: Opener, timers: Timers
    ) -> tuple[Written, Counts]:
        """Pass an exchange's rows through the operators into one shard, and return its totals.

        Raises `InputError` if an operator refuses a row.
        """
        chain, writer = OperatorChain(self.operators, lambda rows: rows, timers), self.writer(open)
        total = Counts()

        def write(made: list[Rows]) -> None:
            """Add up the latest counts and write the batches. Raise `InputError` for a bad row."""
            counts, bad_rows = chain.take(lambda origin, cause: Problem("", "", cause))
            for problem in bad_rows:
                raise InputError(f"a step after the shuffle refuses a row: {problem.cause}")
            total.__iadd__(counts)
            if made:
                with timers.measure("write"):
                    writer.write(made)

        for rows in batches:
            total.documents += len(rows)
            write(chain.feed(rows))
        write([*chain.flush()])
        with timers.measure("write"):
            return writer.close(), total


def shard_facts(written: Written, counts: Counts) -> dict[str, Any]:
    """Return the members of a `Shard` that count its rows, tokens and bytes, by name."""
    own = {"documents": counts.documents, "text_bytes": counts.text_bytes}
    # The writer counts the rows without tokens that reach it, and packing passes none on.
    own["null_rows"] = written.null_rows + counts.unpacked_null_rows
    own["empty_rows"] = written.empty_rows + counts.unpacked_empty_rows
    others = replace(counts, documents=0, text_bytes=0, unpacked_null_rows=0, unpacked_empty_rows=0)
    return written._asdict() | own | {"counts": others.to_json()}
