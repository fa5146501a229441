"""Answers a `map` of `datasets` so that it keeps the right columns, whatever the format.

Left to itself, `datasets` treats `remove_columns` in three ways. It applies it to the input beside
a dict, so that the other columns must fit the new rows. `Dataset.map` ignores it for a table. A
streaming dataset applies it to a table, and so to the new columns too.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..errors import InputError
from ..options import listed
from .arrow import ArrowBatch
from .batch import TableBatch
from .caller import MapCall, streams_remove_one_namesake
from .mapping import MappingBatch

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .arrays import Columns
    from .batch import HostBatch


def answer_map(
    call: MapCall,
    batch: HostBatch,
    columns: Columns,
    sources: NDArray[np.int64] | None,
    dropped: Collection[str],
) -> Any:
    """Return the answer that makes `map` add `columns`, and keep the batch's other columns.

    Those in its `remove_columns` or in `dropped` are not kept. Raises `InputError` if no answer can
    do that.

    Row i of `columns` belongs to the batch's row `sources[i]`, or i if `sources` is None.
    """
    gone = {*(call.removed or ()), *dropped}.difference(columns)
    if isinstance(batch, TableBatch):
        return _kept_by(call, type(batch)(_joined(batch, columns, sources, gone)), columns)
    assert isinstance(batch, MappingBatch)
    if sources is None and not dropped and (call.is_streaming or batch.is_row):
        return batch.add(columns)
    if sources is not None:
        batch.require_batch()
    if call.is_streaming:
        _require_removed(call, [name for name in dropped if name not in columns])
        if sources is None:
            return batch.add(columns)
        others = [name for name in batch.names if name not in gone and name not in columns]
        return batch.repeated(others, sources) | batch.add(columns)
    # The dict may hold tensors or decoded images, from which the stored values cannot be had.
    return _joined(ArrowBatch(call.table), columns, sources, gone)


def _joined(
    batch: TableBatch, columns: Columns, sources: NDArray[np.int64] | None, gone: set[str]
) -> Any:
    """Return the new columns beside those of a table or frame that are not `gone`.

    With `sources`, row i has the batch's row `sources[i]`.
    """
    if gone.issuperset(batch.names):
        return batch.replace(columns)
    kept = type(batch)(batch.without(gone)) if gone else batch
    return kept.add(columns) if sources is None else kept.expand(columns, sources)


def replace_in_map(call: MapCall, batch: HostBatch, columns: Columns) -> Any:
    """Return what `map` should get so that `columns` replace the whole batch.

    Raises `InputError` for a single row, or if a streaming dataset would put old columns back.
    """
    if isinstance(batch, TableBatch):
        return _kept_by(call, type(batch)(batch.replace(columns)), columns)
    assert isinstance(batch, MappingBatch)
    batch.require_batch()
    if not call.is_streaming:
        return pa.table(columns)
    _require_removed(call, [name for name in batch.names if name not in columns])
    return batch.replace(columns)


def _require_removed(call: MapCall, names: list[str]) -> None:
    """Raise `InputError` unless all these columns are in the call's `remove_columns`.

    A streaming dataset would put the others back.
    """
    if left := [name for name in names if name not in (call.removed or ())]:
        raise InputError(
            f"this function's rows have no {listed(left)}, which a streaming dataset would put "
            f"back: add {left} to remove_columns"
        )


def _kept_by(call: MapCall, answer: TableBatch, columns: Columns) -> Any:
    """Return a table or frame in a form from which `map` removes none of the new columns.

    Raises `InputError` if the installed `datasets` allows no such form.
    """
    namesakes = [name for name in call.removed or () if name in columns]
    if not (call.is_streaming and namesakes):
        return answer.source
    if not streams_remove_one_namesake():
        raise InputError(
            f"in this format, datasets would remove the new {listed(namesakes)} too: leave that "
            "out of remove_columns"
        )
    table = answer.table()
    for name in namesakes:  # `map` removes these blanks in their place
        table = table.add_column(0, name, pa.nulls(len(table)))
    return table
