"""A parsed condition, and its value for each row, by the rules of SQL."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...columns.texts import is_text
from ...corpus.arrays import integer_array
from ...corpus.names import find_name
from .values import (
    BadValueError,
    as_boolean,
    as_double,
    as_number,
    as_text,
    comparable,
    plain,
    text_array,
)

_ORDERS = ("greater", "greater_equal", "less", "less_equal")
_NUMBER = r"^\s*-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"


class Node(NamedTuple):
    name: str
    parts: tuple[Node, ...] = ()
    value: str = ""  # a column's name, a literal or a pattern

    def columns(self) -> tuple[str, ...]:
        names = [name for part in self.parts for name in part.columns()]
        return (self.value,) if self.name == "column" else tuple(dict.fromkeys(names))

    def test(self, batch: pa.Table, prose: Collection[str]) -> pa.Array:
        """`prose` are the columns whose text never stands for a list."""
        columns = {name: plain(batch[name]) for name in self.columns()}
        from_json = {name for name in columns if not find_name(name, prose)}
        return as_boolean(_Rows(columns, batch.num_rows, from_json).value(self))


class _Rows(NamedTuple):
    columns: Mapping[str, pa.Array]
    size: int
    from_json: set[str]  # the columns in which a list may be its JSON text

    def value(self, node: Node) -> pa.Array:
        name = node.name
        if name == "column":
            return self.columns[node.value]
        if not node.parts:
            return pa.repeat(_literal(node)[0], self.size)
        if name in ("and", "or"):
            return self._connected(node)
        if name == "in":
            return self._among(self.value(node.parts[0]), node.parts[1:])
        first, *others = map(self.value, node.parts)
        if name == "not":
            return pc.invert(as_boolean(first))
        if name == "is_null":
            return pc.is_null(first)
        if name == "is":
            same = pc.equal(as_boolean(first), *others)
            return pc.and_kleene(pc.is_valid(same), same)
        if name == "between":
            low, high = (comparable(first, end) for end in others)
            return pc.and_kleene(pc.greater_equal(*low), pc.less_equal(*high))
        if name == "length":
            return _length(first, node.parts[0].value in self.from_json)
        if name in ("like", "ilike"):
            return pc.match_like(as_text(first), node.value, ignore_case=name == "ilike")
        if name in _ORDERS and all(part.name == "column" for part in node.parts):
            return _ordered(name, first, *others)
        if name in (*_ORDERS, "equal", "not_equal"):
            return pc.call_function(name, comparable(first, *others))
        return _calculated(name, as_number(first), as_number(*others))

    def _connected(self, node: Node) -> pa.Array:
        """A row that is decided is not looked at again, so one test can guard the next."""
        result = as_boolean(self.value(node.parts[0]))
        for part in node.parts[1:]:
            undecided = result if node.name == "and" else pc.invert(result)
            undecided = pc.or_kleene(undecided, pc.is_null(result))
            if size := undecided.true_count:
                columns = {name: self.columns[name].filter(undecided) for name in part.columns()}
                values = as_boolean(_Rows(columns, size, self.from_json).value(part))
                values = pc.replace_with_mask(result, undecided, values)
                result = pc.call_function(f"{node.name}_kleene", [result, values])
        return result

    def _among(self, values: pa.Array, choices: tuple[Node, ...]) -> pa.Array:
        kinds = {choice.name for choice in choices}
        if kinds not in ({"text"}, {"number"}):
            tests = (pc.equal(*comparable(values, self.value(choice))) for choice in choices)
            return reduce(pc.or_kleene, tests)
        texts = text_array(*(choice.value for choice in choices))
        values, wanted = comparable(values, as_number(texts) if kinds == {"number"} else texts)
        found = pc.is_in(values.cast(wanted.type), wanted)
        return pc.if_else(pc.is_valid(values), found, pa.nulls(len(values), pa.bool_()))


def _literal(node: Node) -> pa.Array:
    text = text_array(node.value)
    return {"text": as_text, "number": as_number, "boolean": as_boolean}[node.name](text)


def _length(values: pa.Array, from_json: bool) -> pa.Array:
    if values.type.num_fields == 1 and not pa.types.is_struct(values.type):
        return pc.list_value_length(values)
    lengths = pc.utf8_length(as_text(values))
    if not from_json or not (lists := pc.starts_with(as_text(values), "[")).true_count:
        return lengths
    items = integer_array(np.array([*map(_items, values.filter(lists).to_pylist())]))
    return pc.replace_with_mask(lengths, lists, items)


def _items(text: str) -> int:
    with suppress(ValueError, RecursionError):
        return len(json.loads(text))
    return len(text)


def _ordered(name: str, first: pa.Array, second: pa.Array) -> pa.Array:
    """Two columns of text have no type to go by: in a row where both are numbers, 9 is below 10."""
    result = pc.call_function(name, comparable(first, second))
    if not (is_text(first.type) and is_text(second.type)):
        return result
    both = first, second
    numeric = pc.and_(*(pc.match_substring_regex(each, f"{_NUMBER}|^$") for each in both))
    numbers = comparable(*(as_number(each.filter(numeric)) for each in both))
    return pc.replace_with_mask(result, numeric, pc.call_function(name, numbers))


def _calculated(name: str, first: pa.Array, second: pa.Array) -> pa.Array:
    kinds = first.type, second.type
    try:
        if name == "divide" or any(map(pa.types.is_floating, kinds)):
            first, second = as_double(first), as_double(second)
        elif pa.uint64() in kinds:
            first, second = first.cast(pa.uint64()), second.cast(pa.uint64())
        if name not in ("divide", "remainder"):
            return pc.call_function(f"{name}_checked", [first, second])
        second = pc.if_else(second.cast(pa.bool_()), second, pa.nulls(len(second), second.type))
        quotient = pc.divide_checked(first, second)
        if name == "divide":
            return quotient
        whole = pc.trunc(quotient) if pa.types.is_floating(quotient.type) else quotient
        return pc.subtract(first, pc.multiply(whole, second))
    except pa.ArrowInvalid:
        raise BadValueError("a result does not fit in 64 bits") from None
