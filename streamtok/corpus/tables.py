"""Gathers the rows of a columnar input into blocks of bounded size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from .columns import plain_type
from .interface import Batch, Block, Section

# How large rows are shows only once they are decoded, so they are drawn in small sips.
_SIPS_PER_BLOCK = 8
_SIP_ROWS = 512
_GROWTH = 8

# Returns up to that many more rows, and None at the end.
Take = Callable[[int], pa.Table | pa.RecordBatch | None]


def table_blocks(
    take: Take, section: Section, columns: dict[str, str], first_row: int = 0
) -> Iterator[Block]:
    held: list[pa.Table] = []
    size = 0
    for sip, sip_size in _sips(take, section.block_size):
        held.append(sip)
        size += sip_size
        if size >= section.block_size:
            yield Block(size, partial(_load, held, columns, first_row))
            first_row += sum(map(len, held))
            held, size = [], 0
    if held:
        yield Block(size, partial(_load, held, columns, first_row))


def _sips(take: Take, block_size: int) -> Iterator[tuple[pa.Table, int]]:
    count = 1
    while (rows := take(count)) is not None:
        # Not `pa.table`, which costs each worker the time and memory to import pandas.
        sip = _expanded(rows if isinstance(rows, pa.Table) else pa.Table.from_batches([rows]))
        for piece, size in _halved(sip, block_size):
            yield piece, size
            fitting = piece.num_rows * block_size // (_SIPS_PER_BLOCK * size + 1)
            count = max(1, min(fitting, count * _GROWTH, _SIP_ROWS))


def _halved(rows: pa.Table, limit: int) -> Iterator[tuple[pa.Table, int]]:
    """Large rows that follow small ones arrive many at once, and must not be encoded so."""
    if (size := rows.nbytes) <= limit or rows.num_rows <= 1:
        yield rows, size
    else:
        yield from _halved(rows.slice(0, rows.num_rows // 2), limit)
        yield from _halved(rows.slice(rows.num_rows // 2), limit)


def _expanded(table: pa.Table) -> pa.Table:
    """Spell out dictionaries and views, whose slices claim the size of all that they refer to."""
    for at, kind in enumerate(table.schema.types):
        if _refers(kind):
            table = table.set_column(at, table.field(at).name, table[at].cast(plain_type(kind)))
    return table


def _refers(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.DictionaryType) or kind in (pa.string_view(), pa.binary_view()):
        return True
    return any(_refers(kind.field(at).type) for at in range(kind.num_fields))


def _load(sips: list[pa.Table], columns: dict[str, str], first_row: int) -> Batch:
    table = pa.concat_tables(sips).select(list(columns)).rename_columns(list(columns.values()))
    return Batch(table.combine_chunks(), lambda row: f"row {first_row + row}")
