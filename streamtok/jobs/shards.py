"""What a worker does with a unit of the input: encode its parts, and commit each as a shard."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..columns.encode import ColumnEncoder
from ..columns.texts import as_texts
from ..corpus import Batch
from ..corpus.columns import conform
from ..errors import InputError
from ..shards.manifest import Shard
from ..shards.store import NewShard, Store
from .naming import shard_name
from .shuffle import RunWriter
from .sink import Output, Sink
from .units import Part, Reader, Unit

_OVERFLOW = "overflow_to_sample_mapping"
# Padding makes short rows as large as long ones, so fewer of them are encoded at once.
_PADDED_TOKENS = 1 << 21
_USUAL_PADDING = 2048


class EncodeTask(NamedTuple):
    unit: Unit
    source: str
    basis: str


class Advance(NamedTuple):
    """What a worker has done since it last said so."""

    size: int  # as `Unit.size` measures it
    documents: int = 0
    text_bytes: int = 0


class _Encoded(NamedTuple):
    table: pa.Table
    documents: int
    text_bytes: int


@dataclass(frozen=True)
class EncodeWork:
    """A task that runs twice, anywhere, commits the same bytes under the same names."""

    reader: Reader
    encoder: ColumnEncoder
    carried: pa.Schema
    output: Output
    store: Store
    staged: bool
    shuffle: int | None

    def __call__(self, tasks: Iterator[EncodeTask]) -> Iterator[Advance | Shard]:
        for task in tasks:
            # The size is an estimate. The steps that are reported add up to it all the same.
            left = task.unit.size
            for part in self.reader.parts(task.unit):
                for event in self._write(task, part):
                    if isinstance(event, Advance):
                        event = event._replace(size=min(event.size, left))
                        left -= event.size
                    yield event
            yield Advance(left)

    def _write(self, task: EncodeTask, part: Part) -> Generator[Advance | Shard, None, None]:
        documents = text_bytes = reported = 0
        with NewShard(self.store, shard_name(task.source, part.number), self.staged) as shard:
            sink = self._sink(shard)
            for batch in self._batches(part):
                try:
                    runs = part.apply(self._encode, batch)
                except pa.ArrowException as error:
                    raise InputError(
                        f"{task.unit.file.url} has a value that does not fit the schema of the "
                        f"shards ({error}): drop that column"
                    ) from None
                advance = Advance(
                    part.size - reported,
                    sum(run.documents for run in runs),
                    sum(run.text_bytes for run in runs),
                )
                if runs:
                    sink.write(self._joined(runs, documents))
                del runs
                documents += advance.documents
                text_bytes += advance.text_bytes
                reported = part.size
                yield advance
            yield shard.commit(
                source=task.source,
                part=part.number,
                last=part.last,
                basis=task.basis,
                documents=documents,
                text_bytes=text_bytes,
                skipped=tuple(
                    f"{problem.place}: {problem.cause}"
                    for problem in part.problems
                    if problem is not part.damage
                ),
                damage=part.damage.cause if part.damage else None,
                **sink.close()._asdict(),
            )

    def _sink(self, shard: NewShard) -> Sink:
        if self.shuffle is None:
            return self.output.sink(shard.open)
        return RunWriter(shard.open, seed=self.shuffle, name=shard.name)

    def _batches(self, part: Part) -> Iterator[Batch]:
        padding = self.encoder.options.padding
        for batch in part.batches():
            if padding is None:
                yield batch
            else:
                yield from batch.split(_PADDED_TOKENS // (padding.length or _USUAL_PADDING) or 1)

    def _encode(self, table: pa.Table) -> _Encoded:
        texts = [table[name] for name in self.reader.selection.texts]
        encoded = self.encoder.encode(*texts)
        rows = table.take(encoded[_OVERFLOW]) if _OVERFLOW in encoded.column_names else table
        schema = pa.schema([*self.carried, *encoded.schema])
        columns = [*conform(rows, self.carried), *encoded.columns]
        size = sum(np.ptp(piece.starts) for column in texts for piece in as_texts(column))
        return _Encoded(pa.Table.from_arrays(columns, schema=schema), table.num_rows, int(size))

    def _joined(self, runs: list[_Encoded], documents_before: int) -> pa.Table:
        """Make one table, where overflowing rows refer to their document's number in the shard."""
        tables = []
        for table, documents, _ in runs:
            if _OVERFLOW in self.encoder.schema.names:
                import pyarrow.compute as pc

                numbers = pc.add_checked(table[_OVERFLOW], pa.scalar(documents_before, pa.int32()))
                table = table.set_column(table.column_names.index(_OVERFLOW), _OVERFLOW, numbers)
            tables.append(table)
            documents_before += documents
        return pa.concat_tables(tables)
