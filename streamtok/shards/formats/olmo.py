"""The token files of OLMo-core: bare ids, the span of each document, and perhaps a label mask.

Despite their suffix, the `.npy` files have no NumPy header. The mask has one byte for each token,
and is not shifted. The index is a gzipped CSV file, with a line `start,end` for each document.
"""

from __future__ import annotations

import gzip
import io
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...adapters.id_rows import IdRows
from ...errors import InputError
from .blocks import MAP_BYTES, Blocks, Borders, LossBlock, ShardFiles, damaged_index
from .interface import Format, Opener, WriteOptions
from .labels import IGNORED, LABELS, labels_of, learned_tokens, loss_names, loss_values
from .raw import IdFileWriter, read_rows, unsigned_type, write_array

if TYPE_CHECKING:
    from numpy.typing import NDArray

DATA, INDEX, MASK = ".npy", ".csv.gz", "_mask.npy"

_MASK_TYPE = np.dtype("u1")
_LINES_AT_ONCE = 1 << 18
_TABLE_TOKENS = 1 << 20


class OlmoWriter(IdFileWriter):
    """Writes a shard's ids and document index, and a mask if it has `labels` or a loss mask."""

    def __init__(self, open: Opener, schema: pa.Schema, options: WriteOptions) -> None:
        """Choose the ids' type, and note the packed length and the schema's loss columns."""
        super().__init__(open, DATA, unsigned_type(options.id_limit))
        self.full_row = options.pack
        self._loss_names = loss_names(schema.names)
        self._packed_documents: list[NDArray[Any]] = []

    def _start(self) -> None:
        """Open the file of ids, and that of the mask if there are loss columns."""
        super()._start()
        if self._loss_names:
            self._mask = self._open(MASK)

    def _append(self, table: pa.Table) -> None:
        """Write the table's ids and any mask, and note the documents' lengths in packed rows."""
        super()._append(table)
        for rows in table.to_batches():
            if self._loss_names:
                write_array(self._mask, self._learned(rows), _MASK_TYPE)
            if self.full_row:
                self._packed_documents.append(IdRows.of(rows["seq_lengths"]).ids.copy())

    def _learned(self, rows: pa.RecordBatch) -> NDArray[np.bool_]:
        """Return whether each token of these rows is learned.

        Raises `InputError` if the label of a learned token is not its id.
        """
        ids, lengths = IdRows.of(rows["input_ids"])
        values = loss_values(rows, self._loss_names, lengths)
        learned = learned_tokens(values)
        if LABELS in values and (learned & (values[LABELS] != ids)).any():
            raise InputError(
                "the olmo format stores only whether a token is learned, so each label must be "
                f"its token's id or {IGNORED}: choose parquet, arrow or datasets for other labels"
            )
        return learned

    def _write_index(self, lengths: NDArray[np.uint32]) -> None:
        """Write the gzipped `start,end` line of each row or, if rows are packed, each document."""
        from pyarrow import csv

        sizes = np.concatenate(self._packed_documents) if self.full_row else lengths
        bounds = np.append(0, np.cumsum(sizes, dtype=np.int64))
        columns = [arrays.integers(each, pa.int64()) for each in (bounds[:-1], bounds[1:])]
        spans = pa.Table.from_arrays(columns, ["start", "end"])
        # Without a name or a time in its header, the same spans give the same bytes.
        with gzip.GzipFile("", "wb", 1, self._open(INDEX), mtime=0) as file:
            for first in range(0, len(spans), _LINES_AT_ONCE):
                lines = pa.BufferOutputStream()
                part = spans.slice(first, _LINES_AT_ONCE)
                csv.write_csv(part, lines, csv.WriteOptions(include_header=False))
                file.write(lines.getvalue())


def _document_lengths(index: IO[bytes]) -> NDArray[np.int64]:
    """Return the tokens in each document of a gzipped `start,end` index; raise if it is damaged."""
    from pyarrow import csv

    types = {"start": pa.int64(), "end": pa.int64()}
    with gzip.GzipFile(fileobj=index) as file:
        spans = csv.read_csv(
            pa.py_buffer(file.read()),
            csv.ReadOptions(column_names=[*types], use_threads=False),
            convert_options=csv.ConvertOptions(column_types=types),
        )
    starts, ends = (np.from_dlpack(column.combine_chunks()) for column in spans.columns)
    lengths: NDArray[np.int64] = np.diff(ends, prepend=0)
    if (lengths < 0).any() or (ends - lengths != starts).any():
        raise damaged_index()
    return lengths


def _checked_lengths(files: ShardFiles) -> NDArray[np.int64]:
    """Return the tokens in each document of a shard; `JobError` if its index fails its checksum."""
    files.check_once(INDEX)
    return _document_lengths(io.BytesIO(files.read(INDEX, 0, files.size(INDEX))))


def _read_ids(open: Opener, options: WriteOptions) -> Iterator[IdRows]:
    """Yield the ids of a shard in pieces, with the lengths of the documents that end in each."""
    with open(INDEX) as file:
        lengths = _document_lengths(file)
    with open(DATA) as file:
        yield from read_rows(file, unsigned_type(options.id_limit), lengths)


def _blocks(files: ShardFiles, options: WriteOptions) -> Blocks:
    """Open a shard as a single block. Unless it is packed, its documents are its rows."""
    rows = None if options.pack else Borders.of(_checked_lengths(files))
    blocks = files.flat(DATA, unsigned_type(options.id_limit), rows)
    return blocks._replace(
        load_loss=lambda number, names: LossBlock(
            {"label_mask": files.array(MASK, _MASK_TYPE)}, MAP_BYTES
        ),
        memory=blocks.memory + (rows.starts.nbytes if rows and files.folder.local else 0),
    )


def _tables(files: ShardFiles, columns: list[str] | None) -> Iterator[pa.Table]:
    """Yield a shard as tables with a row for each document, and these columns or all.

    The mask becomes each loss column that the job had.
    """
    names = columns or ["input_ids", *loss_names(files.columns)]
    lengths = _checked_lengths(files)
    ends = np.cumsum(lengths)
    all_ids = files.array(DATA, np.dtype(f"<u{files.size(DATA) // files.shard.tokens}"))
    mask = files.array(MASK, _MASK_TYPE) if loss_names(names) else None
    row = start = 0
    while row < len(lengths):
        later = max(row + 1, int(ends.searchsorted(start + _TABLE_TOKENS, "right")))
        stop = int(ends[later - 1])
        values: dict[str, NDArray[Any]] = {"input_ids": all_ids[start:stop].astype(np.int32)}
        if mask is not None:
            learned = mask[start:stop].astype(np.int8)
            labels = labels_of(values["input_ids"], {"label_mask": learned}).astype(np.int32)
            values |= {name: labels if name == LABELS else learned for name in loss_names(names)}
        starts = np.append(0, ends[row:later] - start)
        lists = [arrays.number_lists(values[name], starts) for name in names]
        yield pa.Table.from_arrays(lists, names)
        row, start = later, stop


OLMO = Format(
    "olmo",
    (DATA, INDEX, MASK),
    OlmoWriter,
    _read_ids,
    _blocks,
    _tables,
    is_stream=True,
    stores_labels=True,
    has_packed_rows=False,
)
