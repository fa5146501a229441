"""A condition that is given as an expression of `pyarrow.compute`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import combinations, islice, product
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import acero

from ...columns.texts import is_text
from ...errors import InputError
from ...shards.manifest import digest
from .values import BadValueError, as_boolean, as_number, plain

_MOST_TRIES = 10_000

Path = tuple[str, ...]


class Expression:
    def __init__(self, expression: pc.Expression) -> None:
        self._expression = expression
        # Only its serialized form tells its fields, and all values of a long `isin`.
        try:
            stored = pa.ipc.open_file(expression.__reduce__()[1][0]).read_all()
        except pa.ArrowException:
            raise InputError("where must refer to fields by name, not by position") from None
        listing = stored.schema.to_string(truncate_metadata=False)
        entries = re.findall(r"^(\w+): '(.*)'$", listing, re.MULTILINE)
        self._paths = [*dict.fromkeys(_paths(iter(entries)))]
        literals = repr([column.to_pylist() for column in stored.columns])
        self.identity = f"{str(expression)[:200]} #{digest(entries, literals)}"
        self._known: dict[tuple[pa.DataType, ...], dict[Path, Any]] = {}

    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(".".join, self._paths)))

    def test(self, batch: pa.Table, prose: Collection[str]) -> pa.Array:
        columns = {path: plain(batch[".".join(path)]) for path in self._paths}
        kinds = tuple(column.type for column in columns.values())
        if kinds not in self._known:
            self._known[kinds] = self._conversions({p: c[:0] for p, c in columns.items()})
        try:
            return self._evaluate(columns, self._known[kinds])
        except pa.ArrowInvalid as error:
            raise BadValueError(str(error)) from None

    def _conversions(self, empty: Mapping[Path, pa.Array]) -> dict[Path, Any]:
        """Find the fewest columns of text that must be numbers or booleans for Arrow to bind it."""
        texts = [path for path, column in empty.items() if is_text(column.type)]
        choices = (
            dict(zip(paths, ways, strict=True))
            for count in range(len(texts) + 1)
            for paths in combinations(texts, count)
            for ways in product((_as_number, as_boolean), repeat=count)
        )
        cause = None
        for choice in islice(choices, _MOST_TRIES):
            try:
                if self._evaluate(empty, choice).type == pa.bool_():
                    return choice
            except pa.ArrowException as error:
                cause = cause or str(error).partition("\n")[0]
        raise InputError(f"where does not fit the columns ({cause or 'it is no condition'})")

    def _evaluate(self, columns: Mapping[Path, pa.Array], ways: Mapping[Path, Any]) -> pa.Array:
        table = _nested({p: ways[p](c) if p in ways else c for p, c in columns.items()})
        source = acero.Declaration("table_source", acero.TableSourceNodeOptions(pa.table(table)))
        plan = acero.Declaration("project", acero.ProjectNodeOptions([self._expression]), [source])
        return plan.to_table(use_threads=False).column(0).combine_chunks()


def _as_number(texts: pa.Array) -> pa.Array:
    """Doubles where they are exact, so that a block of whole numbers is divided like any other."""
    numbers = as_number(texts)
    with suppress(pa.ArrowInvalid):
        return numbers.cast(pa.float64())
    return numbers


def _paths(entries: Iterator[tuple[str, str]]) -> Iterator[Path]:
    for key, value in entries:
        if key == "field_ref":
            yield (value,)
        elif key == "nested_field_ref":
            yield tuple(name for _, name in islice(entries, int(value)))


def _nested(columns: Mapping[Path, pa.Array]) -> dict[str, pa.Array]:
    made = {}
    for name in dict.fromkeys(path[0] for path in columns):
        if (name,) in columns:
            made[name] = columns[name,]
        else:
            members = _nested({p[1:]: column for p, column in columns.items() if p[0] == name})
            made[name] = pa.StructArray.from_arrays(list(members.values()), list(members))
    return made
