"""Parses a block of JSON objects into Arrow columns: in the kernel, and odd rows in Python."""

from __future__ import annotations

import codecs
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ... import kernel
from ..arrays import integer_array, kernel_array, one_value
from ..buffers import Padded
from ..interface import METADATA
from ..names import folded
from ..schemas import STORED
from .cutting import Spans
from .json_rows import BadRowError, JsonField, array_of, cells_of, parse
from .records import is_long, runs

if kernel.AVAILABLE:
    from ...kernel import _native

# Python's objects take up to 30 times the bytes of their JSON.
_CHECKED_BYTES = 1 << 20
_LIST_START = re.compile(rb"\s*\[")
_USES = {"text": "TEXT", "dropped": "DROPPED", "presence": "PRESENCE", "example": "EXAMPLE"}
_ITEMS = {
    pa.string(): "STRING",
    pa.int64(): "INTEGER",
    pa.float64(): "DOUBLE",
    pa.bool_(): "BOOLEAN",
}


class Parsed(NamedTuple):
    """The table of a block's good JSON records, and why each other record is bad."""

    table: pa.Table
    faults: dict[int, str]  # by the record's index in the block


class JsonColumns:
    """Parses JSON objects into a column for each field and, `with_rest`, `metadata` for the rest.

    It never changes, so threads share it. `unit` is what messages call a record.
    """

    def __init__(self, fields: Sequence[JsonField], with_rest: bool, unit: str) -> None:
        """Work out the columns to make, and whether the kernel can read these fields."""
        self._fields = fields
        self._with_rest = with_rest
        self._unit = unit
        made = [*fields, JsonField(METADATA, "text")] if with_rest else fields
        self._columns = {at: field for at, field in enumerate(made) if field.use != "dropped"}
        self._names = [field.name for field in self._columns.values()]
        # The kernel knows a key by its folded form alone, and takes only valid UTF-8.
        names = {field.name.casefold() for field in fields}
        plain = all(
            step == step.strip() and step.isprintable() for n in names for step in n.split(".")
        )
        self._by_kernel = kernel.AVAILABLE and plain and len(names) == len(fields)
        self._request = [_request(field) for field in fields] if self._by_kernel else []

    def read(self, data: Padded, spans: Spans, last: bool = True) -> Parsed:
        """Parse the records at `spans` into a table of the good ones, and a cause for each bad one.

        With `last`, nothing will read `data` again, so a long record may be unescaped in place.
        """
        tables = []
        faults: dict[int, str] = {}
        for start, stop in runs(spans):
            parsed = self._read_run(data, spans[start:stop], last)
            tables.append(parsed.table)
            faults |= {start + at: cause for at, cause in parsed.faults.items()}
        return Parsed(tables[0] if len(tables) == 1 else pa.concat_tables(tables), faults)

    def _read_run(self, data: Padded, spans: Spans, last: bool) -> Parsed:
        """Parse a run of records in the kernel, and in Python any that the kernel declines."""
        if not self._by_kernel:
            return self._read_in_python(data, spans, range(len(spans)))
        columns, left, in_place = _native.read.read_json(
            data, spans.reshape(-1), self._request, self._with_rest, last and is_long(spans), folded
        )
        arrays = [
            kernel_array(columns[at], field.kind)
            if _takes(field)[0] != "NULL"
            else pa.nulls(len(spans) - len(left), field.kind)
            for at, field in self._columns.items()
        ]
        if in_place:
            arrays[0] = one_value(data[slice(*in_place)], pa.string())
        table = pa.Table.from_arrays(arrays, self._names)
        if not left:
            return Parsed(table, {})
        others, faults = self._read_in_python(data, spans, left)
        if not table.num_rows:
            return Parsed(others, faults)
        if others.num_rows:
            rows = np.delete(np.arange(len(spans)), left)
            order = np.argsort(np.append(rows, [at for at in left if at not in faults]))
            table = pa.concat_tables([table, others]).take(integer_array(order))
        return Parsed(table, faults)

    def _read_in_python(self, data: Padded, spans: Spans, wanted: Sequence[int]) -> Parsed:
        """Parse the records at the indices `wanted` with Python's JSON parser."""
        rows, faults = [], {}
        for at in wanted:
            try:
                start, stop, _ = spans[at].tolist()
                if stop - start > _CHECKED_BYTES and kernel.AVAILABLE:
                    _check_syntax(data, start, stop, self._unit)
                record = parse(data[start:stop].tobytes(), self._unit)
                rows.append(cells_of(record, self._fields, self._with_rest))
            except BadRowError as error:
                faults[at] = sys.intern(str(error))
        arrays = [
            array_of([row[at] for row in rows], field.kind) for at, field in self._columns.items()
        ]
        return Parsed(pa.Table.from_arrays(arrays, self._names), faults)


class JsonPasses:
    """Parses a block in several passes, for fields that are needed in more than one column.

    A pass removes its fields from the objects, so it could not also leave them in `metadata`. The
    `others` read columns that are not stored in the output.
    """

    def __init__(self, main: JsonColumns, others: Sequence[JsonColumns]) -> None:
        self._main, self._others = main, others

    def read(self, data: Padded, spans: Spans) -> Parsed:
        """Run every pass and join their columns. A record that is bad in any pass is left out."""
        passes = [other.read(data, spans, last=False) for other in self._others]
        passes.append(self._main.read(data, spans))
        if not self._others:
            return passes[0]
        faults = dict(sorted(fault for each in passes for fault in each.faults.items()))
        tables = []
        for table, own in passes:
            if len(own) < len(faults):
                rows = np.delete(np.arange(len(spans)), list(own))
                table = table.take(integer_array(np.flatnonzero(~np.isin(rows, list(faults)))))
            tables.append(table)
        main = tables.pop()
        columns = dict(zip(main.schema.names, main.columns, strict=True))
        for table in tables:
            for name, values in zip(table.schema.names, table.columns, strict=True):
                columns |= {STORED + name: columns.get(name, pa.nulls(len(table))), name: values}
        return Parsed(pa.Table.from_arrays(list(columns.values()), list(columns)), faults)


def _check_syntax(data: Padded, start: int, stop: int, unit: str) -> None:
    """Raise `BadRowError` unless a record is one JSON object, without building any of it."""
    if data[start : start + len(codecs.BOM_UTF8)].tobytes() == codecs.BOM_UTF8:
        start += len(codecs.BOM_UTF8)
    if (fault := _native.read.json_fault(data, start, stop)) is not None:
        cause = "it is cut short" if start + fault == stop else f"from byte {fault + 1:,} on"
        raise BadRowError(f"it is not JSON ({cause}): each {unit} must hold one object")
    if _LIST_START.match(data.data, start, stop):
        raise BadRowError(f"it holds a list: each {unit} must hold one JSON object")


def _takes(field: JsonField) -> tuple[str, bool]:
    """Return the name of the kernel's mode for parsing a field, and whether it parses a list.

    For a type that the kernel lacks, the mode accepts only nulls, and leaves other rows to Python.
    """
    if field.use != "kept":
        return _USES[field.use], False
    if field.kind == pa.string():
        return "ANYTHING", False
    if pa.types.is_list(field.kind) and field.kind.value_type in _ITEMS:
        return _ITEMS[field.kind.value_type], True
    return _ITEMS.get(field.kind, "NULL"), False


def _request(field: JsonField) -> tuple[list[list[str]], _native.read.Takes, bool]:
    """Return what the kernel needs of a field: its key paths, its mode, and if it is a list."""
    name = field.name.casefold()
    takes, is_list = _takes(field)
    return [[name], name.split(".")], _native.read.Takes[takes], is_list
