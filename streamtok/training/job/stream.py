"""Cuts a stream of batches into pieces of work, which a later run can recognise."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...adapters.lookup import text_column
from ...adapters.mapping import is_scalar
from ...adapters.text_arrays import whole_texts
from ...corpus import Problem
from ...corpus.options import ReadOptions
from ...corpus.template import fill, parse_template
from ...errors import InputError
from ...jobs.scan.source import LoadedBlock, Source, SourceBlock
from ...jobs.scan.units import Unit, one_part
from ...pipeline.rows import Rows, RowTrace
from ...shards.manifest import Input
from .tally import Counted

STREAM = "the stream"

_PIECE_BYTES = 1 << 21
_ROW_BYTES = 8  # so that empty rows fill a piece too


class StreamPiece(NamedTuple):
    """A few megabytes of a stream's texts."""

    first_row: int
    texts: pa.Array
    version: str  # the number of rows, and a digest of their text

    @property
    def name(self) -> str:
        """The name under which a checkpoint lists this piece."""
        return _name(self.first_row)


class StreamSource(Source):
    """The pieces of a stream as the source of a scan. Each is a unit, which carries its texts."""

    def __init__(self, pieces: Iterator[StreamPiece], read: ReadOptions) -> None:
        """Take the pieces, and from `read` the text's column and whether bad rows are skipped."""
        self._pieces, self.texts, self.skips = pieces, (read.column,), read.on_error == "skip"

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle for a worker, without the iterator of pieces."""
        return vars(self) | {"_pieces": None}

    def units(self) -> Iterator[Unit]:
        """Yield a unit of one part for each piece, reading the stream as it goes."""
        for piece in self._pieces:
            input = Input(piece.name, STREAM, piece.texts.nbytes, piece.version)
            yield Unit(piece.name, (input,), one_part(input.size), piece)

    def blocks(self, unit: Unit) -> Generator[SourceBlock, None, None]:
        """Yield the texts of a unit's piece as a single block."""
        first_row, texts, _ = unit.address

        def locate(origin: int, cause: str) -> Problem:
            """Return the problem of a row of this piece, numbered from the stream's start."""
            return Problem(STREAM, f"row {first_row + origin}", cause)

        rows = Rows({self.texts[0]: texts}, RowTrace(np.arange(len(texts))))
        yield SourceBlock(unit.size, lambda: LoadedBlock([rows], locate, {STREAM: len(texts)}))


def new_pieces(
    batches: Iterable[Any],
    column: str,
    counted: Mapping[str, Counted] | None,
    may_end_early: bool = False,
) -> Iterator[StreamPiece]:
    """Cut a stream into pieces, and yield those not in `counted`, which is None with no checkpoint.

    Raises `InputError` if the stream differs from what was counted.

    A stream cannot be sought in, so what was counted is read again, and must be as it was. All
    of it must come again, unless the stream `may_end_early`.
    """
    rows, awaited = _StreamRows(batches, column), dict(counted or {})
    first_row = 0
    while True:
        known = awaited.pop(_name(first_row), None)
        texts = rows.take(int(known.version.split()[0]) if known else None)
        if not len(texts):
            if (known or awaited) and not may_end_early:
                raise InputError(
                    f"the stream ends after {first_row:,} rows, and the checkpoint has counted "
                    "later ones. Counts cannot be taken back: to train without those rows, use "
                    "another checkpoint folder. To train on them too, give keep_counted"
                )
            return
        piece = StreamPiece(first_row, texts, "" if counted is None else _version(texts))
        if not known:
            yield piece
        elif piece.version != known.version:
            raise InputError(
                f"{piece.name} is not what the checkpoint counted: give the same rows in the same "
                "order, with any new ones after them, or use another checkpoint folder"
            )
        first_row += len(texts)


def filtered(batches: Iterable[Any], where: Callable[[Any], Any], column: str) -> Iterator[Any]:
    """Yield `where(batch)`, the rows that meet a condition, for each batch or single row.

    Bare texts are first put into a column called `column`.
    """
    for batch in batches:
        if _is_bare(batch):
            batch = {column: list(batch) if isinstance(batch, tuple) else batch}
        if isinstance(batch, Mapping) and any(map(is_scalar, batch.values())):
            batch = {name: [value] for name, value in batch.items()}
        yield where(batch)


def filled(batches: Iterable[Any], template: str) -> Iterator[pa.ChunkedArray]:
    """Yield each batch's texts, built from its columns as `template` says.

    Raises `InputError` for a batch of bare texts, which has no columns.
    """
    pieces = parse_template(template)
    for batch in batches:
        if _is_bare(batch):
            raise InputError("template builds the text from columns, and these rows have no names")
        columns = {name: text_column(batch, name) for _, name in pieces if name is not None}
        yield fill(pieces, pa.table(columns))


def _name(first_row: int) -> str:
    """Return the name under which a checkpoint lists the piece that begins at this row."""
    return f"{STREAM} from row {first_row}"


def _version(array: pa.Array) -> str:
    """Return a piece's version: the number of its texts, a space, and their digest."""
    texts = whole_texts(array)
    digest = hashlib.sha256(np.diff(texts.starts).astype("<i8").data)
    digest.update(texts.data[texts.starts[0] : texts.starts[-1]].data)
    return f"{len(array)} {digest.hexdigest()[:24]}"


class _StreamRows:
    """Hands out a stream's texts in arrays of any length, whatever batches they came in."""

    def __init__(self, batches: Iterable[Any], column: str) -> None:
        self._chunks = (chunk for batch in batches for chunk in _chunks(batch, column))
        self._rest: pa.Array | None = None

    def take(self, count: int | None) -> pa.Array:
        """Consume and return the next `count` texts, or with None about `_PIECE_BYTES` of them.

        At the end of the stream there are fewer, or none.
        """
        taken = []
        wanted = _PIECE_BYTES if count is None else count
        while wanted > 0:
            chunk = next(self._chunks, None) if self._rest is None else self._rest
            if chunk is None:
                break
            if count is None:
                starts = np.frombuffer(
                    chunk.buffers()[1], np.int64, len(chunk) + 1, chunk.offset * 8
                )
                starts = starts[: wanted // _ROW_BYTES + 2]
                sizes = starts - starts[0] + np.arange(len(starts)) * _ROW_BYTES
                rows = min(len(chunk), int(np.searchsorted(sizes, wanted)))
                wanted -= int(sizes[rows])
            else:
                rows = min(len(chunk), wanted)
                wanted -= rows
            taken.append(chunk[:rows])
            self._rest = chunk[rows:] if rows < len(chunk) else None
        # A copy, since a slice would take its whole batch along to the worker.
        return pa.concat_arrays(taken) if taken else pa.nulls(0)


def _is_bare(batch: Any) -> bool:
    """Tell whether a batch is just texts, with no column names."""
    return batch is None or isinstance(batch, str | list | tuple | pa.Array | pa.ChunkedArray)


def _chunks(batch: Any, column: str) -> Iterator[pa.Array]:
    """Yield the texts of a batch as arrays of large binary values."""
    if isinstance(batch, tuple):
        batch = list(batch)
    texts = text_column({column: batch} if _is_bare(batch) else batch, column)
    for chunk in texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]:
        if len(chunk):
            yield chunk.cast(pa.large_binary())
