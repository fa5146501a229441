"""Builds the query that answers a condition for every row of a table, and reads its result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...adapters.arrays import integers
from . import engine
from .conversions import Conversions, RowFault
from .operands import Operand, for_duckdb, invalid_rows
from .syntax import Node
from .translation import Translator

# The outcomes of a test. They also index lists in SQL, which start at 1.
PASSED, FAILED, UNTESTABLE = _OUTCOMES = 1, 2, 3

_NO_RESULT = "a calculation overflows or divides by zero, or a value does not fit its use"


class RowQuery(NamedTuple):
    """A query whose first column is each row's outcome, or `UNTESTABLE` plus a fault's index."""

    sql: str
    faults: tuple[RowFault, ...]
    decoded: frozenset[str]

    @classmethod
    def of(cls, conversions: Conversions, outcome: str, values: Sequence[str] = ()) -> RowQuery:
        """Build the query that selects the SQL `outcome` for each row, and then `values`."""
        faults = tuple(dict.fromkeys(conversions.faults))
        causes = "".join(f" when {x.test} then {UNTESTABLE + at}" for at, x in enumerate(faults))
        other = UNTESTABLE + len(faults)
        code = f"case when outcome < {UNTESTABLE} then outcome{causes} else {other} end"
        source = f"select *, {outcome} as outcome from {conversions.source()}"
        named = (f"{sql} as v{at}" for at, sql in enumerate([code, *values]))
        sql = f"select {', '.join(named)} from ({source})"
        return cls(sql, faults, frozenset(conversions.decoded))

    def run(self, columns: Mapping[str, pa.Array]) -> tuple[list[Any], dict[int, str]]:
        """Run the query, and return its columns and the cause for each untestable row, by index."""
        arrays = dict(columns)
        bad_rows: dict[int, str] = {}
        for name, values in columns.items():
            is_string = values.type in (pa.string(), pa.large_string())
            if name in self.decoded and is_string and (rows := invalid_rows(values)):
                bad_rows |= dict.fromkeys(rows, f"{name!r} is not valid UTF-8")
                everyone = np.arange(len(values))
                arrays[name] = values.take(integers(everyone, pa.int64(), ~np.isin(everyone, rows)))
        names = [f"c{at}" for at in range(len(arrays))]
        table = pa.Table.from_arrays([*map(for_duckdb, arrays.values())], names)
        results = engine.run(self.sql, table)
        return results, self._causes(results[0], arrays) | bad_rows

    def _causes(self, codes: NDArray[Any], columns: Mapping[str, pa.Array]) -> dict[int, str]:
        """Return an error message for each row whose outcome code is a fault, by row."""
        causes: dict[int, str] = {}
        for code in sorted({*codes[codes >= UNTESTABLE].tolist()}):
            rows = np.flatnonzero(codes == code)
            if code - UNTESTABLE == len(self.faults):
                causes |= dict.fromkeys(rows.tolist(), _NO_RESULT)
                continue
            _, name, problem = self.faults[code - UNTESTABLE]
            values = columns[name].take(integers(rows, pa.int64())).to_pylist()
            texts = (f"{value[:40]!r} {problem}" for value in values)
            causes.update(zip(rows.tolist(), texts, strict=True))
        return causes


def outcome_of(conversions: Conversions, first_fault: int, outcome: str) -> str:
    """Wrap SQL for an outcome, to give `UNTESTABLE` where it is null or the row has a fault.

    Only the faults from index `first_fault` on count.
    """
    tests = dict.fromkeys(fault.test for fault in conversions.faults[first_fault:])
    if tests:
        outcome = f"case when {' or '.join(tests)} then null else {outcome} end"
    return f"coalesce({outcome}, {UNTESTABLE})"


@lru_cache(maxsize=16)
def condition_query(tree: Node, operands: tuple[tuple[str, Operand], ...]) -> RowQuery:
    """Return the query whose outcome is `PASSED` for the rows in which the condition is true."""
    conversions = Conversions(dict(operands))
    translator = Translator(conversions)

    def test(node: Node, wanted: bool, yes: int, no: int) -> str:
        """Return SQL that is `yes` if the node has the value `wanted`, and `no` otherwise."""
        if node.name == "not":
            return test(node.parts[0], not wanted, yes, no)
        if node.name in ("is true", "is false"):
            return test(
                node.parts[0], node.name == "is true", *((yes, no) if wanted else (no, yes))
            )
        if node.name in ("and", "or"):
            # The outcome that settles nothing becomes null, and only then does `coalesce` go on.
            # DuckDB's own `and` has no fixed order, so one test could not guard the next.
            undecided = yes if (node.name == "and") == wanted else no
            lookup = ", ".join("null" if each == undecided else str(each) for each in _OUTCOMES)
            *first, last = (test(part, wanted, yes, no) for part in node.parts)
            return f"coalesce({''.join(f'[{lookup}][{each}], ' for each in first)}{last})"
        known = len(conversions.faults)
        return outcome_of(conversions, known, translator.choice(node, wanted, yes, no))

    return RowQuery.of(conversions, test(tree, True, PASSED, FAILED))
