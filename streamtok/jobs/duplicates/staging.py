"""Turns a batch into bytes and back, with all that later operators need to know of it."""

from __future__ import annotations

import json
from itertools import islice
from typing import TYPE_CHECKING

import pyarrow as pa

from ...adapters import arrays
from ...pipeline.rows import AsRead, Rows, RowTrace

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def dump_rows(rows: Rows, ids: NDArray[np.int64]) -> memoryview:
    """Return rows and their ids as an Arrow stream, whose metadata says what each column is."""
    as_read = rows.as_read or AsRead({})
    traced = {"id": ids, "origin": rows.origins, "text_bytes": rows.trace.text_bytes}
    numbers = {n: arrays.integers(v, pa.int64()) for n, v in traced.items() if v is not None}
    groups = rows.columns, as_read.stored, numbers
    described = {
        "groups": [*map(len, groups)],
        "untyped": sorted(as_read.untyped),
        "empty_is_null": sorted(as_read.empty_is_null),
    }
    table = pa.Table.from_arrays(
        [column for group in groups for column in group.values()],
        [name for group in groups for name in group],
        metadata={"streamtok": json.dumps(described)},
    )
    data = pa.BufferOutputStream()
    with pa.ipc.new_stream(data, table.schema) as stream:
        stream.write_table(table)
    return memoryview(data.getvalue()).cast("B")


def load_rows(data: bytes) -> tuple[Rows, NDArray[np.int64]]:
    """Return the rows and their ids from the Arrow stream that `dump_rows` made."""
    table = pa.ipc.open_stream(data).read_all()
    described = json.loads(table.schema.metadata[b"streamtok"])
    named = zip(table.schema.names, table.columns, strict=True)
    columns, stored, traced = (dict(islice(named, count)) for count in described["groups"])
    numbers = {name: arrays.int64_values(column) for name, column in traced.items()}
    as_read = AsRead(stored, frozenset(described["untyped"]), frozenset(described["empty_is_null"]))
    trace = RowTrace(numbers["origin"], numbers.get("text_bytes"))
    return Rows(columns, trace, as_read), numbers["id"]
