"""Gathers the rows of a columnar input into blocks of bounded size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from ..columns import Selection
from ..interface import (
    DOCUMENT_LIMIT,
    LONG_DOCUMENT,
    TOO_LONG,
    FileBatch,
    FileBlock,
    InputFile,
    Problem,
    Section,
)
from ..paths import select
from ..schemas import plain_type
from .wide_tables import WideRows, joined

# The size of rows is known only once they are decoded, so they are decoded in small pieces.
_PIECES_PER_BLOCK = 8
_PIECE_ROWS = 512
_GROWTH = 8

# Returns up to that many more rows, and None at the end.
Take = Callable[[int], pa.Table | pa.RecordBatch | WideRows | None]
Piece: TypeAlias = pa.Table | WideRows


def table_blocks(
    take: Take,
    file: InputFile,
    section: Section,
    columns: dict[str, str],
    selection: Selection,
    first_row: int = 0,
) -> Iterator[FileBlock]:
    """Yield blocks of about `section.block_size` bytes, of the rows that `take(count)` decodes.

    `first_row` is the number in the file of the section's first row.
    """
    load = partial(_load, file, columns, selection)
    held: list[Piece] = []
    size, block_size = 0, section.block_size
    for piece, piece_size in _pieces(take, block_size):
        held.append(piece)
        size += piece_size
        if size >= block_size:
            yield FileBlock(size, partial(load, held, size, first_row))
            first_row += sum(piece.num_rows for piece in held)
            held, size = [], 0
    if held:
        yield FileBlock(size, partial(load, held, size, first_row))


def rows_ahead(count: int) -> int:
    """Return how many rows to decode at once, when they are handed out `count` at a time."""
    return min(count * _PIECES_PER_BLOCK, _PIECE_ROWS)


def _pieces(take: Take, block_size: int) -> Iterator[tuple[Piece, int]]:
    """Call `take(count)` until it gives None, and yield its rows in pieces, each with its size.

    The count adapts, so that a piece is a small part of `block_size`.
    """
    count = 1
    referring: list[int] | None = None
    while (rows := take(count)) is not None:
        # Not `pa.table`, which costs each worker the time and memory to import pandas.
        table = pa.Table.from_batches([rows]) if isinstance(rows, pa.RecordBatch) else rows
        if referring is None:
            types = [] if isinstance(table, WideRows) else table.schema.types
            referring = [at for at, kind in enumerate(types) if _refers(kind)]
        for piece, size in _halved(_expanded(table, referring), block_size):
            yield piece, size
            fitting = piece.num_rows * block_size // (_PIECES_PER_BLOCK * size + 1)
            count = max(1, min(fitting, count * _GROWTH, _PIECE_ROWS))


def _halved(rows: Piece, limit: int) -> Iterator[tuple[Piece, int]]:
    """Yield the rows in pieces of at most `limit` bytes or one row, each with its size.

    Large rows that follow small ones are decoded many at once, and must not all go into one block.
    """
    if (size := rows.nbytes) <= limit or rows.num_rows <= 1:
        yield rows, size
    else:
        yield from _halved(rows.slice(0, rows.num_rows // 2), limit)
        yield from _halved(rows.slice(rows.num_rows // 2), limit)


def _expanded(table: pa.Table, referring: list[int]) -> pa.Table:
    """Return the table with its dictionary and view columns, at indices `referring`, made plain.

    A slice of such a column would report the size of all the data that it refers to.
    """
    if not referring:
        return table
    columns = table.columns
    for at in referring:
        columns[at] = columns[at].cast(plain_type(columns[at].type))
    return pa.Table.from_arrays(columns, table.schema.names)


def _refers(kind: pa.DataType) -> bool:
    """Whether an Arrow type is, or contains, a dictionary or a string or binary view."""
    if isinstance(kind, pa.DictionaryType) or kind in (pa.string_view(), pa.binary_view()):
        return True
    return any(_refers(kind.field(at).type) for at in range(kind.num_fields))


def _tables(pieces: list[Piece]) -> list[pa.Table]:
    """Convert pieces to Arrow tables, joining neighbouring slices of a wide table."""
    return list(joined(pieces)) if pieces and isinstance(pieces[0], WideRows) else pieces


def _load(
    file: InputFile,
    columns: dict[str, str],
    selection: Selection,
    pieces: list[Piece],
    size: int,
    first_row: int,
) -> FileBatch:
    """Join a block's pieces into a batch. A row over the size limit becomes a problem.

    `size` is the pieces' bytes, and `first_row` the number in the file of their first row. Columns
    get our names, and the computed ones are added.
    """
    problems = []
    if size <= LONG_DOCUMENT:
        table = pa.concat_tables(_tables(pieces))
        if not isinstance(pieces[0], WideRows):
            table = table.combine_chunks()
    else:
        # A long row is a piece of its own, and ends its block.
        (last,) = _tables(pieces[-1:])
        table = pa.concat_tables([*_tables(pieces[:-1]), last])
        if any(column.nbytes > DOCUMENT_LIMIT + 32 for column in last.columns):
            table = table.slice(0, table.num_rows - 1)
            problems = [Problem(file.url, f"row {first_row + table.num_rows}", f"it {TOO_LONG}")]
    if table.schema.names != list(columns) or list(columns) != list(columns.values()):
        table = pa.Table.from_arrays(select(table, columns), list(columns.values()))
    table = selection.finish(table, file, partial(np.arange, first_row, first_row + table.num_rows))
    return FileBatch(
        table, lambda row: f"row {first_row + row}", problems, [table.num_rows] * len(problems)
    )
