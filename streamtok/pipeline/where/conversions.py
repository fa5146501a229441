"""Writes the SQL that reads a column of text as numbers, booleans or times, a row at a time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from .operands import Operand, ValueKind

# The largest double below 2**63, rounded down.
_BIGINT_LIMIT = "9.2e18"


class Width(IntEnum):
    """The SQL type of a number that is written as text: what DuckDB gives that value alone."""

    BIGINT, HUGEINT, DOUBLE = range(3)


class RowFault(NamedTuple):
    """A reason why a row cannot be tested."""

    test: str  # SQL that is true for such a row, and never fails
    column: str
    problem: str  # the words that follow the column's value in a message


class Conversions:
    """Gives SQL for the columns of one query, and collects what that SQL relies on.

    The query's table is `batch`, with the columns `c0`, `c1` and so on. Each conversion becomes a
    column of a subquery, so that it is done once however often it is used.
    """

    def __init__(self, operands: Mapping[str, Operand]) -> None:
        """Give each operand its SQL name, and start with no conversions or faults."""
        self.operands = operands
        self.faults: list[RowFault] = []  # one entry for each use, in order
        # The columns that must be valid UTF-8: DuckDB trusts Arrow's text, and may abort on it.
        self.decoded: set[str] = set()
        self._names = {name: f"c{at}" for at, name in enumerate(operands)}
        self._layers: tuple[dict[str, str], ...] = {}, {}

    def source(self) -> str:
        """Return the SQL to select from: the table, with a column for each conversion so far."""
        source = "batch"
        for layer in filter(None, self._layers):
            added = ", ".join(f"{sql} as {name}" for name, sql in layer.items())
            source = f"(select *, {added} from {source})"
        return source

    def raw(self, column: str) -> str:
        """Return the SQL name of a column, unconverted."""
        return self._names[column]

    def value(self, column: str) -> str:
        """Return SQL for a column, with empty text as null where the format writes null so."""
        raw = self.raw(column)
        return f"nullif({raw}, '')" if self.operands[column].empty_is_null else raw

    def attempt(self, column: str, kind: ValueKind) -> str:
        """Return SQL for a text column as a `kind`, which is null where the text is not one.

        A number becomes a double, and a time is read in UTC unless it has a zone.
        """
        raw = self.raw(column)
        self.decoded.add(column)
        if kind == ValueKind.TIME:
            # DuckDB would also take 'epoch', or a version such as 1-2-3.
            dated = f"{raw} like '____-__-__%' or ltrim({raw}) like '____-__-__%'"
            sql = f"case when {dated} then try_cast({raw} as timestamptz) end"
        elif kind == ValueKind.BOOLEAN:
            sql = f"coalesce(try_cast({raw} as boolean), try_cast(trim({raw}) as boolean))"
        else:
            sql = f"try_cast({raw} as double)"
        return self._added(0, f"{raw}_{kind.name}", sql)

    def converted(self, column: str, kind: ValueKind) -> str:
        """Return SQL as `attempt` does, and record a fault for a non-blank value that fails."""
        value = self.attempt(column, kind)
        filled = f"not {self.is_blank(column)}"
        test = self._added(1, f"{value}_fault", f"case when {value} is null then {filled} end")
        self.faults.append(RowFault(test, column, f"is not {kind.value}"))
        return value

    def is_blank(self, column: str) -> str:
        """Return SQL that tests whether a text column is empty or only white space."""
        self.decoded.add(column)
        return f"(trim({self.raw(column)}, ' \t\r\n') = '')"

    def number(self, column: str, width: Width) -> str:
        """Return SQL for a text column as a number of type `width`.

        It is valid for the rows whose own width is at most that.
        """
        double = self.converted(column, ValueKind.NUMBER)
        if width == Width.DOUBLE:
            return double
        whole = f"try_cast({self.raw(column)} as {width.name})"
        if width == Width.HUGEINT:
            test = f"({self.width([column])} = {width:d} and {whole} is null)"
            self.faults.append(RowFault(test, column, "has too many digits to be taken exactly"))
        return whole

    def width(self, columns: Iterable[str]) -> str:
        """Return SQL for the widest `Width` that a row's numbers have in these columns."""
        widths = []
        for column in columns:
            raw, double = self.raw(column), self.attempt(column, ValueKind.NUMBER)
            # An n is in every way to write infinity and NaN.
            fraction = " or ".join(f"contains({raw}, '{mark}')" for mark in ".eEnN")
            sql = (
                f"case when {double} is null then {Width.BIGINT:d} "
                f"when {fraction} then {Width.DOUBLE:d} "
                f"when abs({double}) < {_BIGINT_LIMIT} then {Width.BIGINT:d} "
                f"else {Width.HUGEINT:d} end"
            )
            widths.append(self._added(1, f"{raw}_width", sql))
        return widths[0] if len(widths) == 1 else f"greatest({', '.join(widths)})"

    def _added(self, layer: int, name: str, sql: str) -> str:
        """Define a computed column in the inner (0) or outer (1) subquery, and return its name."""
        self._layers[layer][name] = sql
        return name
