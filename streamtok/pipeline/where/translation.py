"""Writes the value of a parsed condition, or of any part of it, in DuckDB's SQL.

Typed columns mean what they mean in DuckDB. A column of text is converted to the kind of value
that it meets, and each row by itself.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa

from ...errors import InputError
from .conversions import Conversions, RowFault, Width
from .literals import (
    DATE,
    INTEGER,
    PLAIN_NUMBER,
    check_numbers,
    check_times,
    is_integer,
    is_short_literal,
    match_sql,
    needed_by_ilike,
    quoted,
)
from .operands import ValueKind, has_length
from .syntax import ARITHMETIC, COMPARISONS, MATCHES, TEXT_FUNCTIONS, Node

NUMBER, BOOLEAN, TIME, TEXT, NESTED, OTHER = ValueKind

_SIGNS = {"positive": "+", "negative": "-", "abs": "abs"}
_CALCULATIONS = (*ARITHMETIC, *_SIGNS)
_EQUALITIES = ("=", "!=", "in")
_KINDS = {
    **dict.fromkeys(("number", "double", "length", "json_array_length", *_CALCULATIONS), NUMBER),
    **dict.fromkeys(("string", "text", *TEXT_FUNCTIONS), TEXT),
    "time": TIME,
}
# A longer `in` list is looked up in a hash table.
_MOST_SCANNED = 32
# An integer of this length fits DuckDB's HUGEINT.
_MOST_DIGITS = 38
# DuckDB takes up to a kilobyte for each character of a query, in each thread.
_MOST_SQL_CHARACTERS = 1_500_000

_ROUNDED = "would be rounded beside a fraction: write each comparison by itself"
_AMBIGUOUS = (
    "gives one answer as text and another as {}: "
    "leave out the quotes in where, or write cast(... as text) around the column"
)


class Translator:
    """Translates a condition's syntax nodes to DuckDB's SQL.

    With `ieee`, NaN is neither above, below nor equal to any number.
    """

    def __init__(self, conversions: Conversions, ieee: bool = False) -> None:
        self._columns = conversions
        self._ieee = ieee
        self._size = 0  # characters of SQL that `choice` has returned so far
        self._lookup: Node | None = None  # the `in` that is being written with a subquery

    def choice(self, node: Node, wanted: bool, yes: int, no: int) -> str:
        """Return SQL that gives `yes` where the test `node` has the value `wanted`, or else `no`.

        A test that is null gives `no`, and one whose evaluation raises an error gives null.
        """
        self._lookup = node if self._is_lookup(node) else None
        sql = self._tried(f"case when {self.boolean(node)} is {wanted} then {yes} else {no} end")
        self._size += len(self._bounded(sql))
        return sql

    def _bounded(self, sql: str) -> str:
        """Return `sql`, or raise `InputError` if it would make the query too large."""
        if self._size + len(sql) > _MOST_SQL_CHARACTERS:
            raise InputError("where has too many calculations: use 'in', or a transform")
        return sql

    def _tried(self, sql: str) -> str:
        """Wrap SQL in `try`, so that it gives null where it fails.

        A lookup is not wrapped: it cannot fail, and `try` takes no subquery.
        """
        return sql if self._lookup else f"try({sql})"

    def boolean(self, node: Node) -> str:
        """Return SQL for a node as a test: true, false or null."""
        name, parts = node.name, node.parts
        if name in ("and", "or"):
            return f"({f' {name} '.join(map(self.boolean, parts))})"
        if name == "not":
            return f"(not {self.boolean(parts[0])})"
        if name in ("is true", "is false"):
            return f"({self.boolean(parts[0])} {name})"
        if name == "is null":
            return f"({self._value(parts[0])} is null)"
        if name in (*COMPARISONS, "in", "between"):
            return self._comparison(node)
        if name in ("like", "ilike", *MATCHES):
            return self._match(node)
        if self._is_text_column(node):
            return self._columns.converted(node.value, BOOLEAN)
        if (name == "string" and node.value.lower() in ("true", "false")) or name == "boolean":
            return node.value
        if self._kind(node) not in (BOOLEAN, NUMBER):
            raise self._mismatch(node, BOOLEAN)
        return f"cast({self._value(node)} as boolean)"

    def _is_lookup(self, node: Node) -> bool:
        """Whether a node tests a column with `in` against a long list of strings or of integers."""
        if node.name != "in" or len(node.parts) <= _MOST_SCANNED:
            return False
        subject, *choices = node.parts
        if subject.name != "column":
            return False
        kind = self._columns.operands[subject.value].type
        if all(choice.name == "string" for choice in choices):
            return self._kind(subject) == TEXT
        whole = all(is_integer(choice) and len(choice.value) <= _MOST_DIGITS for choice in choices)
        return whole and (self._kind(subject) == TEXT or pa.types.is_integer(kind))

    def _kind(self, node: Node) -> ValueKind:
        """Return the kind of value that a node gives."""
        if node.name == "column":
            return self._columns.operands[node.value].kind
        return _KINDS.get(node.name, BOOLEAN)

    def _is_text_column(self, node: Node) -> bool:
        """Whether a node is a reference to a column of text."""
        return node.name == "column" and self._kind(node) == TEXT

    def _is_untyped(self, node: Node) -> bool:
        """Whether a node is a text column that may hold numbers or dates, as in CSV."""
        return self._is_text_column(node) and self._columns.operands[node.value].untyped

    def _mismatch(self, node: Node, wanted: ValueKind) -> InputError:
        """Return the error for a node that is not of the `wanted` kind."""
        if node.name == "string":
            found = f"the string {node.value[:40]!r}"
        elif node.name == "column":
            found = f"{node.value!r}, which is {self._columns.operands[node.value].type}"
        else:
            found = self._kind(node).value
        return InputError(f"where needs {wanted.value}, but has {found}")

    def _value(self, node: Node) -> str:
        """Return SQL for a node's value, without converting it to another kind."""
        name = node.name
        if name == "column":
            return self._columns.value(node.value)
        if name == "string":
            return quoted(node.value)
        if name == "time":
            check_times(node.parts, [])
            return f"cast({self._value(node.parts[0])} as {node.value})"
        if name == "text":
            return self._text(node.parts[0])
        if name in TEXT_FUNCTIONS:
            return f"{name}({self._decoded(node.parts[0])})"
        return self._any_number(node) if self._kind(node) == NUMBER else self.boolean(node)

    def _text(self, node: Node) -> str:
        """Return SQL for a node as text, casting it if need be."""
        if (kind := self._kind(node)) == NESTED:
            raise self._mismatch(node, TEXT)
        return self._value(node) if kind == TEXT else f"cast({self._value(node)} as text)"

    def _decoded(self, node: Node) -> str:
        """Return SQL for a node as text, and note that its columns must be valid UTF-8."""
        self._columns.decoded.update(node.columns())
        return self._text(node)

    def _match(self, node: Node) -> str:
        """Return SQL for a pattern test: `like`, `ilike`, a prefix, a suffix or a regex."""
        subject, pattern, *escape = node.parts
        text = self._text(subject) if node.name == "like" else self._decoded(subject)
        match = match_sql(node.name, text, pattern.value, *(each.value for each in escape))
        if node.name != "ilike" or escape or subject.name != "column":
            return match
        # `ilike` lowers the whole text, which takes several times as long as this search.
        needed = needed_by_ilike(pattern.value)
        search = match_sql("regexp_matches", text, needed)
        return f"(case when not {search} then false else {match} end)" if needed else match

    def _length(self, node: Node) -> str:
        """Return SQL for the length of a list, of a JSON array written as text, or of a text."""
        (subject,) = node.parts
        if subject.name == "column" and has_length(self._columns.operands[subject.value].type):
            return self._value(subject)
        if node.name == "json_array_length":
            return f"cast(json_array_length({self._decoded(subject)}) as bigint)"
        if not self._is_untyped(subject):
            return f"length({self._text(subject)})"
        text = self._decoded(subject)
        items = f"case when json_valid({text}) then cast(json_array_length({text}) as bigint) end"
        return f"coalesce(case when starts_with({text}, '[') then {items} end, length({text}))"

    # Numbers

    def _number(self, node: Node, width: Width) -> str:
        """Return SQL for a node as a number, for the rows whose text columns fit in `width`."""
        name, parts = node.name, node.parts
        if name == "number" or (name == "string" and re.fullmatch(PLAIN_NUMBER, node.value)):
            return f"({node.value})"
        if name == "double":
            return f"cast({quoted(node.value)} as double)"
        if name in ("length", "json_array_length"):
            return self._length(node)
        if name in _SIGNS:
            return f"({_SIGNS[name]}({self._operand(parts[0], width)}))"
        if name in ARITHMETIC:
            left, right = (self._operand(part, width) for part in parts)
            if is_integer(parts[0]) and len(parts[0].value) < 19 and not node.columns():
                left = f"cast({left} as bigint)"  # or 4 * 1024 * 1024 * 1024 would overflow
            return f"({left} {name} {right})"
        if self._is_text_column(node):
            return self._columns.number(node.value, width)
        if self._kind(node) == BOOLEAN:
            return f"cast({self._value(node)} as bigint)"
        if self._kind(node) != NUMBER:
            raise self._mismatch(node, NUMBER)
        return self._value(node)

    def _operand(self, node: Node, width: Width) -> str:
        """Return SQL as `_number` does, but keep an integer calculation exact beside a fraction."""
        if width == Width.DOUBLE and node.name in _CALCULATIONS:
            return self._any_number(node)
        return self._number(node, width)

    def _any_number(self, node: Node) -> str:
        """Return SQL for a node as a number in every row: a double, if its type varies by row."""
        if not self._numeric_texts([node]):
            return self._number(node, Width.DOUBLE)
        return self._by_width([node], lambda width: f"cast({self._number(node, width)} as double)")

    def _by_width(self, nodes: Sequence[Node], write: Callable[[Width], str]) -> str:
        """Return SQL that picks, for each row, what `write` gives for its numbers' `Width`."""
        if not (columns := self._numeric_texts(nodes)):
            return write(Width.DOUBLE)
        cases = " ".join(f"when {width:d} then {write(width)}" for width in Width)
        return self._bounded(f"(case {self._columns.width(columns)} {cases} end)")

    def _numeric_texts(self, nodes: Sequence[Node]) -> list[str]:
        """Return the columns of text that these numbers are calculated from."""
        names = [node.value for node in nodes if self._is_text_column(node)]
        for node in nodes:
            names += self._numeric_texts(node.parts) if node.name in _CALCULATIONS else []
        return [*dict.fromkeys(names)]

    # Comparisons

    def _comparison(self, node: Node) -> str:
        """Return SQL for a comparison, `in` or `between`, with operands converted to one kind."""
        kinds = {self._kind(part) for part in node.parts}
        if NESTED in kinds:
            raise InputError(
                "where cannot compare a list or a struct: name a member, or use length"
            )
        if node.name in ("in", "between") and self._is_mixed(node):
            return self._compare_in_pairs(node)
        if TIME in kinds:
            check_times(node.parts, self._types(node))
            return self._written(node, self._time)
        if NUMBER in kinds:
            check_numbers(node.parts, self._types(node))
            return self._compare_numbers(node)
        if BOOLEAN in kinds:
            return self._written(node, self.boolean)
        return self._written(node, self._value) if OTHER in kinds else self._compare_texts(node)

    def _types(self, node: Node) -> list[pa.DataType]:
        """Return the Arrow types of those of a node's operands that are columns."""
        return [self._columns.operands[x.value].type for x in node.parts if x.name == "column"]

    def _is_mixed(self, node: Node) -> bool:
        """Whether an `in` or `between` must be split into one comparison for each operand.

        That is so where its subject is text that one operand may need as another kind than the
        next.
        """
        subject, *others = node.parts
        if not self._is_text_column(subject):
            return subject.name == "string" and any(map(self._is_untyped, others))
        if all(self._kind(other) == TEXT for other in others):
            return any(map(self._is_untyped, others))
        return any(other.name == "string" for other in others)

    def _compare_in_pairs(self, node: Node) -> str:
        """Return SQL for `in` or `between` as one comparison for each operand after the first."""
        subject, *others = node.parts
        names = ("=",) * len(others) if node.name == "in" else (">=", "<=")
        pairs = (Node(name, (subject, x)) for name, x in zip(names, others, strict=True))
        sql = self.boolean(Node("or" if node.name == "in" else "and", tuple(pairs)))
        if all(map(self._is_untyped, node.parts)):
            # In SQL, one fraction among the operands rounds them all to doubles.
            rounded = self._attempt(node, NUMBER)
            large = f"abs({self._columns.attempt(subject.value, NUMBER)}) >= {2**53}"
            differs = self._tried(f"coalesce({rounded}, {sql}) is distinct from {sql}")
            test = f"(case when {large} then {differs} end)"
            self._columns.faults.append(RowFault(self._bounded(test), subject.value, _ROUNDED))
        return sql

    def _written(self, node: Node, write: Callable[[Node], str]) -> str:
        """Return SQL for a comparison, `in` or `between`, with each operand written by `write`."""
        subject, *others = map(write, node.parts)
        if node.name == "between":
            return f"({subject} between {others[0]} and {others[1]})"
        if node.name != "in":
            return f"({subject} {node.name} {others[0]})"
        choices = ", ".join(others)
        return f"({subject} in ({f'select unnest([{choices}])' if self._lookup else choices}))"

    def _compare_numbers(self, node: Node) -> str:
        """Return SQL that compares numbers exactly, in the types that each row's values have."""
        # A whole number that is rounded to a double keeps its order beside a short literal.
        others = [part for part in node.parts if not is_short_literal(part)]
        if len(others) == 1 and others[0].name == "column":
            sql = self._written(node, lambda part: self._number(part, Width.DOUBLE))
        else:
            sql = self._by_width(
                node.parts, lambda width: self._written(node, lambda x: self._operand(x, width))
            )
        return self._unordered(node, map(self._any_number, node.parts), sql)

    def _unordered(self, node: Node, numbers: Iterable[str], sql: str) -> str:
        """Return the comparison `sql` of these numbers, with IEEE's rule for NaN if it applies."""
        if not self._ieee:
            return sql
        nans = " + ".join(f"cast(isnan({number}) as integer)" for number in numbers)
        return f"(case when {nans} > 0 then {node.name == '!='} else {sql} end)"

    def _time(self, node: Node) -> str:
        """Return SQL for a node as a date or time, converting a text column."""
        if self._is_text_column(node):
            return self._columns.converted(node.value, TIME)
        if self._kind(node) != TIME and node.name != "string":
            raise self._mismatch(node, TIME)
        return self._value(node)

    def _compare_texts(self, node: Node) -> str:
        """Return SQL that compares text, which in an untyped column may stand for another kind."""
        literals = [part.value for part in node.parts if part.name == "string"]
        untyped = [part.value for part in node.parts if self._is_untyped(part)]

        def text(part: Node) -> str:
            """Return SQL for an operand. An empty value stays "" where it is tested against ""."""
            asks_for_empty = part.name == "column" and "" in literals and node.name in _EQUALITIES
            return self._columns.raw(part.value) if asks_for_empty else self._value(part)

        sql = self._written(node, text)
        if not untyped or len(untyped) + len(literals) < len(node.parts):
            return sql
        if all(re.match(DATE, literal) for literal in literals):
            sql = f"coalesce({self._attempt(node, TIME)}, {sql})"
        if not literals:
            return self._compare_untyped(node, sql)
        self._refuse_ambiguous_rows(node, untyped[0], literals, sql)
        return sql

    def _attempt(self, node: Node, kind: ValueKind) -> str:
        """Return SQL for the comparison `node` with its text operands read as `kind`.

        An operand that is not of that kind is read as null, and no fault is recorded.
        """
        if kind == NUMBER:
            known = len(self._columns.faults)
            sql = self._compare_numbers(node)
            del self._columns.faults[known:]
            return sql
        name = "timestamptz" if kind == TIME else "boolean"
        return self._written(
            node,
            lambda part: (
                self._columns.attempt(part.value, kind)
                if part.name == "column"
                else f"try_cast({self._value(part)} as {name})"
            ),
        )

    def _compare_untyped(self, node: Node, as_text: str) -> str:
        """Return SQL that compares two untyped columns: as numbers in the rows where both are.

        In other rows it gives `as_text`, the SQL that compares them as text, or null where a number
        is ordered against a blank.
        """
        columns, names = self._columns, [part.value for part in node.parts]
        texts = [columns.raw(name) for name in names]
        first, second = doubles = [columns.attempt(name, NUMBER) for name in names]

        def both(pattern: str) -> str:
            """Return SQL that tests whether both columns match a regex."""
            return " and ".join(f"regexp_full_match({text}, '{pattern}')" for text in texts)

        cases = []
        if node.name not in _EQUALITIES:
            for name, one, other in zip(names, doubles, doubles[::-1], strict=True):
                is_blank = f"case when {one} is null then {columns.is_blank(name)} end"
                cases += [(f"{other} is not null and {is_blank}", "null")]
        # DuckDB would read both 1_23 and 12_3 as 123.
        odd = " or ".join(f"contains({text}, '_')" for text in texts)
        cases += [(f"{first} is null or {second} is null or {odd}", as_text)]
        # Rounding to doubles can make a tie, but it changes no order.
        as_doubles = self._unordered(node, doubles, f"{first} {node.name} {second}")
        cases += [(f"{first} != {second} or isnan({first})", as_doubles)]
        if node.name in _EQUALITIES:
            # Codes such as 007 and 7, or hashes such as 1e9999 and 2e9999, are not equal.
            cases += [(f"not ({both(PLAIN_NUMBER)})", as_text)]
        exact = f" {node.name} ".join(f"cast(trim({text}) as bignum)" for text in texts)
        cases += [(f"abs({first}) >= {2**53} and {both(' *[-+]?[0-9]+ *')}", exact)]
        whens = " ".join(f"when {test} then {value}" for test, value in cases)
        return f"(case {whens} else {as_doubles} end)"

    def _refuse_ambiguous_rows(
        self, node: Node, column: str, literals: Sequence[str], as_text: str
    ) -> None:
        """Add a fault for the rows whose answer depends on whether '3' or 'true' is a string.

        `column` is the untyped column, `literals` are the strings that it is compared with, and
        `as_text` is the SQL of the comparison as text.
        """
        number = INTEGER if node.name in _EQUALITIES else PLAIN_NUMBER
        for kind, literal, value in (
            (NUMBER, number, PLAIN_NUMBER),
            (BOOLEAN, "(?i)true|false", "(?i)true|false"),
        ):
            if all(re.fullmatch(literal, text) and len(text) <= _MOST_DIGITS for text in literals):
                differs = self._tried(f"{self._attempt(node, kind)} != {as_text}")
                is_plain = f"regexp_full_match({self._columns.raw(column)}, '{value}')"
                test = f"(case when ({differs}) is true then {is_plain} end)"
                self._columns.faults.append(RowFault(test, column, _AMBIGUOUS.format(kind.value)))
