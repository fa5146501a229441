"""Tests rows against an expression of `pyarrow.compute`.

Arrow evaluates the expression, so on typed columns it keeps the rows that `Table.filter` keeps.
Arrow cannot compare text with a number, so DuckDB first computes those parts, as it does for SQL.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from itertools import combinations, islice, product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import acero

from ...adapters.arrays import integers
from ...errors import InputError
from .conversions import Conversions, RowFault, Width
from .operands import Operand, ValueKind
from .query import PASSED, RowQuery, outcome_of
from .syntax import MOST_DEPTH, Node
from .terms import Term, Terms
from .translation import Translator

types = pa.types

_COMPARISONS = {
    "equal": "=",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_ARITHMETIC = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "negate": "negative"}
_LOGIC = ("and_kleene", "or_kleene", "and", "or", "xor", "invert")
_CONVERTED_TYPES = {ValueKind.NUMBER: pa.float64(), ValueKind.BOOLEAN: pa.bool_()}
_MOST_TRIES = 10_000


class _Computed(NamedTuple):
    """A term whose value DuckDB computes."""

    term: Term
    sql: str
    type: pa.DataType


class _ExpressionPlan(NamedTuple):
    """How to evaluate an expression on columns of certain types."""

    expression: pc.Expression  # refers to columns by the names from `_field_name`
    query: RowQuery | None  # gives the computed terms
    types: tuple[pa.DataType, ...]  # of the computed terms


class ArrowCondition:
    """A condition given as a pyarrow expression. It caches a plan for each set of column types."""

    def __init__(self, expression: pc.Expression) -> None:
        """Take the expression apart, and find its columns and identity.

        Raises `InputError` if it calls a function that depends on more than the row.
        """
        self._terms = terms = Terms(expression)
        for name in {name for key, name in terms.entries if key == "call"} - {"cast"}:
            if name == "random" or pc.get_function(name).kind != "scalar":
                raise InputError(f"where cannot use {name}, which depends on more than the row")
        self.columns = tuple(dict.fromkeys(str(term.field) for term in terms.fields))
        # Manifests store this. `str` alone leaves out the middle of a long `isin`.
        literals = repr([column.to_pylist() for column in terms.values.columns])
        digest = hashlib.sha256(json.dumps([terms.entries, literals]).encode()).hexdigest()
        self.identity = f"{str(expression)[:200]} #{digest[:24]}"
        self._plans: dict[tuple[tuple[str, Operand], ...], _ExpressionPlan] = {}

    def test(
        self, columns: Mapping[str, pa.Array], operands: tuple[tuple[str, Operand], ...]
    ) -> tuple[NDArray[np.bool_], dict[int, str]]:
        """Return a mask of the rows that pass, and the cause for each row that cannot be tested."""
        if operands not in self._plans:
            self._plans[operands] = _ExpressionPlanner(self._terms, dict(operands)).plan()
        plan, arrays = self._plans[operands], [*columns.values()]
        bad_rows: dict[int, str] = {}
        if plan.query:
            (_, *values), bad_rows = plan.query.run(columns)
            arrays += map(_as_arrow, values, plan.types)
        table = _table(arrays)
        kept = np.zeros(len(table), bool)
        # Arrow does not say which row one of its own functions failed on, so the table is halved.
        spans = [(0, len(table))] if len(table) else []
        while spans:
            start, stop = spans.pop()
            try:
                mask = _evaluate(plan.expression, table[start:stop]).combine_chunks()
                kept[start:stop] = pc.and_kleene(mask, mask.is_valid()).to_numpy(False)
            except pa.ArrowInvalid as error:
                if stop - start == 1:
                    bad_rows.setdefault(start, str(error).partition("\n")[0][:200])
                else:
                    spans += [(start, (start + stop) // 2), ((start + stop) // 2, stop)]
        return kept, bad_rows


class _ExpressionPlanner:
    """Plans an expression for given column types, converting text that is used as another kind."""

    def __init__(self, terms: Terms, operands: Mapping[str, Operand]) -> None:
        """Set up the translation to SQL by Arrow's rules: "" is not null, and NaN is unordered."""
        self._terms = terms
        # Arrow's own reader of CSV keeps an empty string too.
        self._operands = {name: x._replace(empty_is_null=False) for name, x in operands.items()}
        self._conversions = Conversions(self._operands)
        self._translator = Translator(self._conversions, ieee=True)

    def plan(self) -> _ExpressionPlan:
        """Return the rewritten expression, with a DuckDB query for the terms that need it."""
        computed: list[_Computed] = []
        fields: list[Term] = []
        waiting = [(self._terms.root, True)]
        while waiting:
            term, is_test = waiting.pop()
            if found := self._computed(term, is_test):
                computed.append(found)
            elif term.field is not None:
                fields.append(term)
            else:
                waiting += [(each, term.function in _LOGIC) for each in term.arguments]
        kinds = self._kinds(computed, fields)
        computed += [self._converted(x, kinds[x.field]) for x in fields if x.field in kinds]
        expression = self._rewritten(computed, [x for x in fields if x.field not in kinds])
        if not computed:
            return _ExpressionPlan(expression, None, ())
        failures = " and ".join(f"try({each.sql} is null) is not null" for each in computed)
        outcome = outcome_of(self._conversions, 0, f"case when {failures} then {PASSED} end")
        query = RowQuery.of(self._conversions, outcome, [f"try({x.sql})" for x in computed])
        return _ExpressionPlan(expression, query, tuple(each.type for each in computed))

    def _is_text(self, term: Term) -> bool:
        """Whether a term is a reference to a text column."""
        return term.field is not None and self._operands[term.field].kind == ValueKind.TEXT

    def _computed(self, term: Term, is_test: bool) -> _Computed | None:
        """Return the SQL for a term that uses text as a boolean, number or time, or else None.

        `is_test` says that the term stands where a boolean is needed.
        """
        if is_test and self._is_text(term):
            return self._converted(term, ValueKind.BOOLEAN)
        if term.function == "is_in" and self._is_text(term.arguments[0]) and term.value is not None:
            return self._member(term.arguments[0], term.value["value_set"].values)
        if term.function not in _COMPARISONS or not (node := _node(term, 0)):
            return None
        operands = [self._operands[name] for name in node.columns()]
        if all(map(self._is_text, term.arguments)) and not all(x.untyped for x in operands):
            return None
        if all(operand.kind != ValueKind.TEXT for operand in operands):
            return None
        return _Computed(term, self._translator.boolean(node), pa.bool_())

    def _member(self, term: Term, choices: pa.Array) -> _Computed | None:
        """Return SQL for a text column as numbers to test against the `choices` of an `isin`.

        For integer choices, a number that no integer equals exactly becomes an integer that is not
        a choice. For floats, the column is read as doubles. If the choices are not integers or
        floats, return None.
        """
        if not types.is_integer(choices.type):
            is_float = types.is_floating(choices.type)
            return self._converted(term, ValueKind.NUMBER) if is_float else None
        columns, name = self._conversions, str(term.field)
        kind, sql = (
            (pa.uint64(), "ubigint") if choices.type == pa.uint64() else (pa.int64(), "int8")
        )
        other = min({*range(len(choices) + 1)}.difference(choices.to_pylist()))
        double = columns.converted(name, ValueKind.NUMBER)
        whole = (
            f"case when {columns.width([name])} < {Width.DOUBLE:d} "
            f"then try_cast({columns.raw(name)} as {sql}) "
            f"when {double} = trunc({double}) then try_cast({double} as {sql}) end"
        )
        value = f"case when {double} is not null then coalesce({whole}, {other}) end"
        return _Computed(term, f"cast({value} as {sql})", kind)

    def _converted(self, term: Term, kind: ValueKind) -> _Computed:
        """Return SQL for a text column as a double or a boolean, as `kind` says.

        It records a fault for the rows whose integer a double may round.
        """
        columns, name = self._conversions, str(term.field)
        sql = columns.converted(name, kind)
        if kind == ValueKind.NUMBER:
            rounded = f"({columns.width([name])} < {Width.DOUBLE:d} and abs({sql}) >= {2**53})"
            problem = "is too large for this function to take exactly: write where in SQL"
            columns.faults.append(RowFault(rounded, name, problem))
        return _Computed(term, sql, _CONVERTED_TYPES[kind])

    def _kinds(self, computed: list[_Computed], fields: list[Term]) -> dict[Any, ValueKind]:
        """Return the fewest text columns to convert, and to what, for Arrow to accept the types.

        Raises `InputError` if no choice makes the expression a boolean.
        """
        expression, cause = self._rewritten(computed, fields), None
        texts = [*dict.fromkeys(str(term.field) for term in fields if self._is_text(term))]
        for choice in islice(_choices(texts), _MOST_TRIES):
            kinds = [
                _CONVERTED_TYPES[choice[name]] if name in choice else operand.type
                for name, operand in self._operands.items()
            ]
            table = _table([pa.nulls(0, kind) for kind in [*kinds, *(x.type for x in computed)]])
            try:
                if _evaluate(expression, table).type == pa.bool_():
                    return choice
            except pa.ArrowException as error:
                cause = cause or str(error).partition("\n")[0]
        raise InputError(f"where does not fit the columns ({cause or 'it is no condition'})")

    def _rewritten(self, computed: list[_Computed], fields: list[Term]) -> pc.Expression:
        """Return the expression with its fields and computed terms as references by position.

        They refer to a table of the operands, followed by the computed terms.
        """
        positions = {name: at for at, name in enumerate(self._operands)}
        places = [(term, positions[str(term.field)]) for term in fields]
        places += [(each.term, at) for at, each in enumerate(computed, len(positions))]
        return self._terms.replaced((term, _field_name(at)) for term, at in places)


def _choices(texts: list[str]) -> Iterator[dict[str, ValueKind]]:
    """Yield each way to convert some of these columns, those that convert the fewest first."""
    for count in range(len(texts) + 1):
        for names in combinations(texts, count):
            for kinds in product(_CONVERTED_TYPES, repeat=count):
                yield dict(zip(names, kinds, strict=True))


def _node(term: Term, depth: int) -> Node | None:
    """Convert a comparison or calculation to a SQL syntax tree.

    Return None if it holds a string, or a function that our SQL lacks. `depth` is the term's depth
    in the tree: only a comparison may be at 0, and only arithmetic below it.
    """
    if term.field is not None:
        return Node("column", value=term.field)
    if term.function is None:
        return _literal(term.value)
    names = _ARITHMETIC if depth else _COMPARISONS
    if depth > MOST_DEPTH or not (name := names.get(term.function.removesuffix("_checked"))):
        return None
    parts = [_node(argument, depth + 1) for argument in term.arguments]
    return Node(name, tuple(filter(None, parts))) if all(parts) else None


def _literal(value: pa.Scalar) -> Node | None:
    """Convert an Arrow number, boolean or time to a SQL syntax node. Anything else gives None."""
    kind = Operand(value.type).kind
    if not value.is_valid or kind not in (ValueKind.NUMBER, ValueKind.BOOLEAN, ValueKind.TIME):
        return None
    text = str(value.as_py())
    if kind == ValueKind.TIME:
        return Node("time", (Node("string", value=text),), "timestamptz")
    if kind == ValueKind.BOOLEAN:
        return Node("boolean", value=text)
    return Node("double" if types.is_floating(value.type) else "number", value=text)


def _field_name(position: int) -> str:
    """Return the name by which a rewritten expression refers to the column at `position`."""
    return f"field {position}"


def _table(arrays: list[pa.Array]) -> pa.Table:
    """Return a table of the arrays, with column names from `_field_name`."""
    return pa.Table.from_arrays(arrays, [*map(_field_name, range(len(arrays)))])


def _as_arrow(values: Any, kind: pa.DataType) -> pa.Array:
    """Convert a masked NumPy array from DuckDB to an Arrow array of type `kind`."""
    data, valid = np.ma.getdata(values), ~np.ma.getmaskarray(values)
    return integers(data, pa.uint8() if kind == pa.bool_() else kind, valid).cast(kind)


def _evaluate(expression: pc.Expression, table: pa.Table) -> pa.ChunkedArray:
    """Return the value of a pyarrow expression for each row of a table."""
    source = acero.Declaration("table_source", acero.TableSourceNodeOptions(table))
    plan = acero.Declaration("project", acero.ProjectNodeOptions([expression]), [source])
    return plan.to_table(use_threads=False).column(0)
