"""Parses the SQL of a condition into a tree, with DuckDB's precedence of operators.

The grammar is the list of what is allowed: one expression, of functions that depend on the row
alone. DuckDB gets only SQL that is written from the tree. Its own parser does not serve, since it
has other rules for quotes, and its tree changes from release to release.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple, NoReturn

from ...errors import InputError

MOST_DEPTH = 100
_MOST_CHARACTERS = 100_000
_MOST_BRACKETS = 20

COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
ARITHMETIC = ("+", "-", "*", "/", "%")
# A pattern, prefix or suffix comes second, and must be a string.
MATCHES = ("starts_with", "ends_with", "regexp_matches")
TEXT_FUNCTIONS = ("lower", "upper", "trim")
_FUNCTIONS = ("length", "json_array_length", "abs", *TEXT_FUNCTIONS, *MATCHES)
_SYNONYMS = {"==": "=", "<>": "!=", "len": "length", "char_length": "length", "varchar": "text"}
_SUPPORTED = (
    "comparisons, + - * / %, and, or, not, in, between, is, like, ilike, cast(... as text), "
    + ", ".join(_FUNCTIONS)
)
_RESERVED = ("and", "or", "not", "in", "between", "is", "like", "ilike")

_TOKEN = re.compile(
    r"""(?P<number> (?:[0-9]+\.?[0-9]*|\.[0-9]+) (?:[eE][-+]?[0-9]+)? (?!\w) )
      | (?P<word> [^\W\d][\w$]* )
      | (?P<string> '[^']*(?:''[^']*)*' | "[^"]*(?:""[^"]*)*" )
      | (?P<name> `[^`]*(?:``[^`]*)*` )
      | (?P<symbol> [<>!=]= | <> | :: | -- | /\* | \w+ | \S )""",
    re.VERBOSE,
)


class Node(NamedTuple):
    """A node of a condition's syntax tree: an operator or function, a column or a literal.

    The literals are `number`, `string`, `boolean` and `time`.
    """

    name: str
    parts: tuple[Node, ...] = ()
    value: str = ""

    def columns(self) -> tuple[str, ...]:
        """Return the names of the columns in the tree, each once."""
        names = [name for part in self.parts for name in part.columns()]
        return (self.value,) if self.name == "column" else tuple(dict.fromkeys(names))


class _Precedence(IntEnum):
    """How tightly operators bind, from the loosest to the tightest."""

    NONE, OR, AND, NOT, IS, COMPARISON, MEMBERSHIP, SUM, PRODUCT, SIGN, CAST = range(11)


_PRECEDENCES = {
    "or": _Precedence.OR,
    "and": _Precedence.AND,
    "is": _Precedence.IS,
    **dict.fromkeys(COMPARISONS, _Precedence.COMPARISON),
    **dict.fromkeys(("not", "in", "between", "like", "ilike"), _Precedence.MEMBERSHIP),
    **dict.fromkeys("+-", _Precedence.SUM),
    **dict.fromkeys("*/%", _Precedence.PRODUCT),
    "::": _Precedence.CAST,
}


class _SqlToken(NamedTuple):
    """A token of a condition: a number, word, string, name in backticks, symbol, or the end."""

    kind: str
    text: str  # without its quotes
    key: str  # what the grammar calls a word or symbol; empty for the other kinds


def parse(text: str) -> Node:
    """Return the tree of a condition, or raise `InputError`."""
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"where is longer than {_MOST_CHARACTERS:,} characters: use a transform")
    if re.search("[\0\ud800-\udfff]", text):
        raise InputError("where holds a NUL, or bytes that are not UTF-8: type it again")
    tree = _ConditionParser(text).condition()
    _check(tree, 0)
    return tree


def _tokens(text: str) -> Iterator[_SqlToken]:
    """Split the SQL of a condition into tokens, followed by one of the kind "end"."""
    for match in _TOKEN.finditer(text):
        kind, word = str(match.lastgroup), match[0]
        if kind in ("string", "name"):
            yield _SqlToken(kind, word[1:-1].replace(word[0] * 2, word[0]), "")
        else:
            yield _SqlToken(kind, word, _SYNONYMS.get(word.lower(), word.lower()))
    yield _SqlToken("end", "", "")


class _ConditionParser:
    """Parses a condition's tokens into a tree from left to right, by precedence climbing."""

    def __init__(self, text: str) -> None:
        """Split the text into tokens, which are kept in reverse so that the next is last."""
        self._text = text
        self._waiting = [*_tokens(text)][::-1]
        self._depth = self._brackets = 0

    def condition(self) -> Node:
        """Parse the whole text as one condition, and return its tree."""
        if len(self._waiting) == 1 or any(token.key == ";" for token in self._waiting):
            raise InputError(
                f"where must be one condition, such as 'score >= 3', not {self._text[:80]!r}"
            )
        tree = self._expression(_Precedence.NONE)
        if self._next.kind != "end":
            self._fail()
        return tree

    def _expression(self, above: _Precedence) -> Node:
        """Read an operand, and the operators after it that bind more tightly than `above`."""
        self._depth += 1
        _check_depth(self._depth)
        left, last = self._operand(), _Precedence.NONE
        while (level := _PRECEDENCES.get(self._next.key, _Precedence.NONE)) > above:
            if level == last and level in (_Precedence.COMPARISON, _Precedence.MEMBERSHIP):
                raise InputError("in where, comparisons do not chain: join them with 'and'")
            left, last = self._operation(left, level), level
        self._depth -= 1
        return left

    def _operation(self, left: Node, level: _Precedence) -> Node:
        """Read the next operator and its further operands, and return its node with `left`.

        `level` is that operator's precedence.
        """
        if level == _Precedence.MEMBERSHIP:
            negated = self._take("not")
            test = self._membership(left)
            return Node("not", (test,)) if negated else test
        name = self._waiting.pop().key
        if name == "::":
            return self._cast(left)
        if name == "is":
            negated = self._take("not")
            test = Node(f"is {self._expect('null', 'true', 'false')}", (left,))
            return Node("not", (test,)) if negated else test
        parts = [left, self._expression(level)]
        while name in ("and", "or") and self._take(name):
            parts.append(self._expression(level))
        return Node(name, tuple(parts))

    def _membership(self, left: Node) -> Node:
        """Read the rest of an `in`, `between`, `like` or `ilike` test of `left`."""
        name = self._expect("in", "between", "like", "ilike")
        if name == "in":
            return Node(name, (left, *self._list()))
        parts = [left, self._expression(_Precedence.MEMBERSHIP)]
        if name == "between":
            self._expect("and")
        if name == "between" or self._take("escape"):
            parts.append(self._expression(_Precedence.MEMBERSHIP))
        return Node(name, tuple(parts))

    def _operand(self) -> Node:
        """Read one operand: a literal, column, call, prefix operation or bracketed part."""
        if self._next.key == "(":
            self._open()
            inner = self._expression(_Precedence.NONE)
            self._close()
            return inner
        if self._take("not"):
            return Node("not", (self._expression(_Precedence.NOT),))
        if self._take("+"):
            return Node("positive", (self._expression(_Precedence.SIGN),))
        if self._take("-"):
            inner = self._expression(_Precedence.SIGN)
            if inner.name == "number" and not inner.value.startswith("-"):
                return Node("number", value=f"-{inner.value}")
            return Node("negative", (inner,))
        if self._next.kind in ("symbol", "end") or self._next.key in _RESERVED:
            self._fail()
        token = self._waiting.pop()
        if token.kind in ("number", "string"):
            return Node(token.kind, value=token.text)
        return self._named(token)

    def _named(self, token: _SqlToken) -> Node:
        """Read what begins with a word or a name in backticks: a literal, a call or a column."""
        if token.key in ("true", "false"):
            return Node("boolean", value=token.key)
        if token.key == "null":
            raise InputError("in where, nothing equals null: write 'is null' or 'is not null'")
        if token.key in ("date", "timestamp") and self._next.kind == "string":
            return Node("time", (Node("string", value=self._waiting.pop().text),), token.key)
        if token.key == "cast" and self._next.key == "(":
            self._open()
            inner = self._expression(_Precedence.NONE)
            self._expect("as")
            cast = self._cast(inner)
            self._close()
            return cast
        if self._next.key == "(":
            if token.key not in _FUNCTIONS:
                _refuse(token.text)
            arguments, count = self._list(), 1 + (token.key in MATCHES)
            if len(arguments) != count:
                raise InputError(f"in where, {token.key} takes {count} argument{'s' * (count > 1)}")
            return Node(token.key, arguments)
        # These two are also names of columns, and then an operator follows.
        is_name = self._next.kind in ("symbol", "end") or self._next.key in _RESERVED
        if token.key in ("select", "case") and not is_name:
            _refuse(token.text)
        steps = [token.text]
        while self._take("."):
            if self._next.kind not in ("word", "name"):
                self._fail()
            steps.append(self._waiting.pop().text)
        return Node("column", value=".".join(steps))

    def _cast(self, operand: Node) -> Node:
        """Read the type of a cast, which must be text, and return the cast of `operand`."""
        if not self._take("text"):
            _refuse(f"a cast to {self._next.text}")
        return Node("text", (operand,))

    def _list(self) -> tuple[Node, ...]:
        """Read expressions in brackets, with commas between them."""
        self._open()
        items = [self._expression(_Precedence.NONE)]
        while self._take(","):
            items.append(self._expression(_Precedence.NONE))
        self._close()
        return tuple(items)

    def _open(self) -> None:
        """Read an opening bracket, and refuse brackets that nest too deeply."""
        self._expect("(")
        self._brackets += 1
        if self._brackets > _MOST_BRACKETS:
            raise InputError(f"where is nested too deeply: use at most {_MOST_BRACKETS} levels")

    def _close(self) -> None:
        """Read a closing bracket."""
        self._expect(")")
        self._brackets -= 1

    @property
    def _next(self) -> _SqlToken:
        """The next token, which is not consumed."""
        return self._waiting[-1]

    def _take(self, key: str) -> bool:
        """Pass over the next token if it is `key`, and return whether it was."""
        if found := self._next.key == key:
            self._waiting.pop()
        return found

    def _expect(self, *keys: str) -> str:
        """Consume the next token and return its key. Raises `InputError` unless it is in `keys`."""
        if self._next.key not in keys:
            self._fail()
        return self._waiting.pop().key

    def _fail(self) -> NoReturn:
        """Raise the `InputError` for a syntax error at the next token."""
        place = "at its end" if self._next.kind == "end" else f"near {self._next.text[:40]!r}"
        raise InputError(
            f"where cannot be parsed {place}: write it as in "
            "\"score >= 3 and lang = 'en'\", with unusual names in `backticks`"
        )


def _refuse(what: str) -> NoReturn:
    """Raise the `InputError` for SQL that conditions do not support, listing what they do."""
    raise InputError(f"where does not support {what[:80]!r}. It has {_SUPPORTED}")


def _check_depth(depth: int) -> None:
    """Raise `InputError` if a condition is nested more than `MOST_DEPTH` deep."""
    if depth > MOST_DEPTH:
        raise InputError("where is nested too deeply: write it in a flatter way")


def _check(node: Node, depth: int) -> None:
    """Raise `InputError` for a deep tree, a pattern that is no string, or a name put in quotes.

    A quoted name is a string that is the first operand of an operation with no column in it.
    """
    _check_depth(depth)
    for part in node.parts:
        _check(part, depth + 1)
    if node.name in ("like", "ilike", *MATCHES) and any(
        part.name != "string" for part in node.parts[1:]
    ):
        raise InputError(f"in where, the pattern of {node.name} must be a string in quotes")
    # SQL has names in double quotes. Here such a test would silently keep all rows or none.
    if node.name != "time" and node.parts and node.parts[0].name == "string" and not node.columns():
        raise InputError(
            f"in where, {node.parts[0].value[:80]!r} is a string, since it is in quotes: "
            "write a column's name bare, or in `backticks`"
        )
