"""Turns the text of a condition into a small tree, and refuses what that cannot hold."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, ClassVar

from sqlglot import Dialect, TokenType, exp, tokens
from sqlglot.errors import ParseError, SqlglotError

from ...errors import InputError
from .tree import Node

_MOST_CHARACTERS = 100_000
_MOST_DEPTH = 100
_MOST_BRACKETS = 20
_NESTING = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
_SUPPORTED = "comparisons, + - * / %, and, or, not, in, between, is null, like, ilike and length"
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)
_OPERATORS: dict[type, str] = {
    exp.EQ: "equal",
    exp.NEQ: "not_equal",
    exp.GT: "greater",
    exp.GTE: "greater_equal",
    exp.LT: "less",
    exp.LTE: "less_equal",
    exp.Add: "add",
    exp.Sub: "subtract",
    exp.Mul: "multiply",
    exp.Div: "divide",
    exp.Mod: "remainder",
}


class _Where(Dialect):
    class Tokenizer(tokens.Tokenizer):
        QUOTES: ClassVar = ["'", '"']
        IDENTIFIERS: ClassVar = ["`"]
        STRING_ESCAPES: ClassVar = ["'", '"']
        COMMENTS: ClassVar = []


def parse(text: str) -> Node:
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"where is longer than {_MOST_CHARACTERS:,} characters: use a transform")
    try:
        dialect = _Where()
        words = dialect.tokenize(text)
        levels = accumulate(_NESTING.get(word.token_type, 0) for word in words)
        if max(levels, default=0) > _MOST_BRACKETS:
            raise InputError(f"where is nested too deeply: use at most {_MOST_BRACKETS} levels")
        # As a condition, and not as a statement, `comment` and `set` are names like any other.
        trees = dialect.parser().parse_into(exp.Condition, words, text)
        if len(trees) != 1 or trees[0] is None:
            raise InputError(f"where must be one condition, such as 'score >= 3', not {text!r}")
        return _node(trees[0], 0)
    except RecursionError:
        raise InputError("where is nested too deeply: write it in a flatter way") from None
    except SqlglotError as error:
        near = error.errors[0].get("highlight") if isinstance(error, ParseError) else None
        raise InputError(
            f"where cannot be parsed{f' near {near!r}' if near else ''}: write it as in "
            "\"score >= 3 and lang = 'en'\", with unusual names in `backticks`"
        ) from None


def _node(tree: Any, depth: int) -> Node:
    if depth > _MOST_DEPTH:
        raise RecursionError

    def node(name: str, *parts: Any) -> Node:
        return Node(name, tuple(_node(part, depth + 1) for part in parts))

    def negated(made: Node) -> Node:
        return Node("not", (made,)) if tree.args.get("negate") else made

    if isinstance(tree, exp.Paren):
        return _node(tree.this, depth + 1)
    if (path := _path(tree)) is not None:
        return Node("column", value=path)
    if isinstance(tree, exp.Literal):
        return Node("text" if tree.is_string else "number", value=tree.this)
    if isinstance(tree, exp.Boolean):
        return Node("boolean", value=str(tree.this))
    if isinstance(tree, exp.Neg):
        if isinstance(tree.this, exp.Literal) and not tree.this.is_string:
            return Node("number", value=f"-{tree.this.this}")
        return node("subtract", exp.Literal.number(0), tree.this)
    if isinstance(tree, exp.And | exp.Or):
        return node(tree.key, *_operands(tree))
    if isinstance(tree, exp.Not | exp.Length):
        return _with_a_column(node(tree.key, tree.this))
    if type(tree) in _OPERATORS:
        if any(isinstance(part, _COMPARISONS) for part in (tree.this, tree.expression)):
            raise InputError("in where, comparisons do not chain: join them with 'and'")
        return _with_a_column(node(_OPERATORS[type(tree)], tree.this, tree.expression))
    if isinstance(tree, exp.Between) and not tree.args.get("symmetric"):
        return _with_a_column(node("between", tree.this, tree.args["low"], tree.args["high"]))
    if isinstance(tree, exp.In) and tree.expressions:
        return _with_a_column(node("in", tree.this, *tree.expressions))
    if isinstance(tree, exp.Is) and isinstance(tree.expression, exp.Null):
        return negated(_with_a_column(node("is_null", tree.this)))
    if isinstance(tree, exp.Is) and isinstance(tree.expression, exp.Boolean):
        return negated(node("is", tree.this, tree.expression))
    if isinstance(tree, exp.Like | exp.ILike) and tree.expression.is_string:
        like = node(tree.key, tree.this)._replace(value=tree.expression.this)
        return negated(_with_a_column(like))
    if isinstance(tree, exp.Null):
        raise InputError("in where, nothing equals null: write 'is null' or 'is not null'")
    raise InputError(f"where does not support {tree.sql()[:80]!r}. It has {_SUPPORTED}")


def _with_a_column(node: Node) -> Node:
    """SQL has names in double quotes, and here such a test would silently keep all rows or none."""
    if node.parts[0].name == "text" and not node.columns():
        raise InputError(
            f"in where, {node.parts[0].value!r} is a string, since it is in quotes: "
            "write a column's name bare, or in `backticks`"
        )
    return node


def _operands(tree: Any) -> Iterator[Any]:
    """A long chain of one operator is not deep."""
    waiting = [tree]
    while waiting:
        if type(part := waiting.pop()) is type(tree):
            waiting += [part.expression, part.this]
        else:
            yield part


def _path(tree: Any) -> str | None:
    if isinstance(tree, exp.Column) and isinstance(tree.this, exp.Identifier):
        return ".".join(part.name for part in tree.parts)
    if isinstance(tree, exp.Dot) and isinstance(tree.expression, exp.Identifier):
        return (above := _path(tree.this)) and f"{above}.{tree.expression.name}"
    return None
