"""Makes a template tell which message each part of its text is written for.

A mark is printed as each round of a loop over messages begins, and around `{% generation %}`. The
messages are untouched, and the template cannot read what it has printed, so its text stays the
same. Only in a macro or a captured block can it: marks there are checked against a plain rendering.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import chain, count
from typing import Any, NamedTuple

from jinja2 import Template, nodes

from ...errors import InputError
from .sandbox import GENERATION, Sandbox

# No text holds it by chance or by design, and it never reaches a result.
_MARK = f"\0{secrets.token_hex(8)}"
_MARK_BYTES = _MARK.encode()
# After it comes one of these kinds, and then the number of the loop in three digits.
ASSISTANT, TOOL, OTHER, _NO_MESSAGE, _END, _OPEN, _CLOSE = b"atoxe()"
_CODE = 4
_ROLE_MARKS = {"assistant": f"{_MARK}a", "tool": f"{_MARK}t", "ipython": f"{_MARK}t"}
_OTHER_MARK, _NO_MESSAGE_MARK = f"{_MARK}o", f"{_MARK}x"
_CAPTURING = (nodes.Macro, nodes.CallBlock, nodes.FilterBlock, nodes.AssignBlock)

Span = tuple[int, int]


class Turn(NamedTuple):
    """What a template prints for one of the assistant's messages."""

    spans: list[list[int]]  # several, if another role's text interrupts it
    follows: int | None  # the kind of the message before it


class Rendering(NamedTuple):
    """All places count bytes of UTF-8."""

    text: bytes
    turns: list[Turn]
    generated: list[Span]  # by `{% generation %}`


class MarkedTemplate:
    """With `everywhere`, loops in macros and captured blocks are marked too."""

    def __init__(
        self, source: str, variables: Mapping[str, Any], now: datetime | None, everywhere: bool
    ) -> None:
        sandbox = Sandbox(now)
        sandbox.filters["_mark"] = _mark
        tree = sandbox.parse(source)
        marker = _Marker(everywhere)
        marker.visit(tree, captured=False, nested=False)
        self.has_generation = marker.has_generation
        self._marked = sandbox.from_string(tree.set_environment(sandbox))  # type: ignore[arg-type]
        self._plain = sandbox.from_string(source) if marker.is_readable else None
        unset = {"documents": None, "add_generation_prompt": False}
        self._variables = {**sandbox.globals, **unset, **variables}

    def text(self, messages: list[Any], tools: Any, **variables: Any) -> bytes:
        if self._plain is None:
            return self.render(messages, tools, **variables).text
        return _run(self._plain, dict(self._variables, messages=messages, tools=tools, **variables))

    def render(self, messages: list[Any], tools: Any, **variables: Any) -> Rendering:
        given = dict(self._variables, messages=messages, tools=tools, **variables)
        pieces = _run(self._marked, given).split(_MARK_BYTES)
        rendering = _read(pieces)
        if self._plain and rendering.text != _run(self._plain, given):
            raise InputError(
                "the template changes its text after writing it, so the assistant's part is not "
                "known: pass train_on='all', or a template that prints each message as it goes"
            )
        return rendering


def _run(template: Template, variables: dict[str, Any]) -> bytes:
    """`Template.render`, without its copies of the variables."""
    context = template.new_context(variables, shared=True)
    return "".join(template.root_render_func(context)).encode()


def _mark(item: Any) -> str:
    if type(item) is dict and type(role := item.get("role")) is str:
        return _ROLE_MARKS.get(role, _OTHER_MARK)
    return _NO_MESSAGE_MARK


def _read(pieces: list[bytes]) -> Rendering:
    parts = [pieces[0]]
    at = len(pieces[0])
    turns: list[Turn] = []
    generated: list[Span] = []
    opened: list[int] = []
    outer: list[tuple[bytes, Turn | None]] = []
    loop, turn, previous = b"", None, None
    for piece in pieces[1:]:
        kind, number = piece[0], piece[1:_CODE]
        if kind == _OPEN:
            opened.append(at)
        elif kind == _CLOSE:
            generated.append((opened.pop(), at))
        elif kind == _END:
            if number == loop:
                loop, turn = outer.pop()
                if turn is not None and turn.spans and turn.spans[-1][1] < at:
                    turn.spans.append([at, at])
        elif kind != _NO_MESSAGE:
            if number != loop:
                outer.append((loop, turn))
                loop = number
                if len(outer) == 1:
                    previous = None
            turn = Turn([], previous) if kind == ASSISTANT else None
            previous = kind
        elif number == loop:
            turn = None
        if text := piece[_CODE:]:
            parts.append(text)
            end = at + len(text)
            if turn is not None:
                spans = turn.spans
                if not spans:
                    turns.append(turn)
                if spans and spans[-1][1] == at:
                    spans[-1][1] = end
                else:
                    spans.append([at, end])
            at = end
    return Rendering(b"".join(parts), turns, generated)


class _Marker:
    """Adds the marks to a template's tree."""

    def __init__(self, everywhere: bool) -> None:
        self._everywhere = everywhere
        self._numbers = count()
        self.has_generation = False
        self.is_readable = False  # whether the template could see a mark

    def visit(self, node: nodes.Node, captured: bool, nested: bool) -> None:
        captured = captured or isinstance(node, _CAPTURING) or getattr(node, "recursive", False)
        nested = nested or isinstance(node, nodes.For)
        for child in node.iter_child_nodes():
            self.visit(child, captured, nested)
        for name in ("body", "else_"):
            if body := getattr(node, name, None):
                marked = (self._marked(each, captured, nested) for each in body)
                setattr(node, name, [*chain.from_iterable(marked)])

    def _marked(self, node: nodes.Node, captured: bool, nested: bool) -> Iterator[nodes.Node]:
        yield node
        if _is_generation(node):
            assert isinstance(node, nodes.Scope)
            node.body = [_print(f"{_MARK}(000"), *node.body[1:], _print(f"{_MARK})000")]
            self.has_generation = True
            self.is_readable |= captured
        elif isinstance(node, nodes.For) and node.find(nodes.Output):
            captured = captured or node.recursive
            item = _item(node)
            if item is None or (captured and not self._everywhere):
                return
            # A tool's arguments may well have a "role", but a loop over them does not ask for it.
            if (captured or nested) and not _may_be_messages(node):
                return
            number = f"{next(self._numbers) % 1000:03}"
            mark = nodes.Filter(item, "_mark", [], [], None, None)
            node.body.insert(0, nodes.Output([mark, nodes.TemplateData(number)]))
            yield _print(f"{_MARK}e{number}")
            self.is_readable |= captured


def _is_generation(node: nodes.Node) -> bool:
    first = node.body[0] if isinstance(node, nodes.Scope) and node.body else None
    return isinstance(first, nodes.ExprStmt) and getattr(first.node, "value", None) == GENERATION


def _print(text: str) -> nodes.Node:
    return nodes.Output([nodes.TemplateData(text)])


def _item(loop: nodes.For) -> nodes.Expr | None:
    """An expression for what a round of the loop is about."""
    if not isinstance(loop.target, nodes.Name):
        return None
    name = loop.target.name
    if "tool_responses" in _keys(loop.iter):  # results that are kept in the assistant's message
        return nodes.Dict([nodes.Pair(nodes.Const("role"), nodes.Const("tool"))])
    if isinstance(loop.iter, nodes.Call) and getattr(loop.iter.node, "name", None) == "range":
        for lookup in loop.find_all(nodes.Getitem):
            if getattr(lookup.arg, "name", None) == name and isinstance(lookup.node, nodes.Name):
                return nodes.CondExpr(
                    nodes.Test(nodes.Name(lookup.node.name, "load"), "defined", [], [], None, None),
                    nodes.Getitem(
                        nodes.Name(lookup.node.name, "load"), nodes.Name(name, "load"), "load"
                    ),
                    nodes.Const(None),
                )
    return nodes.Name(name, "load")


def _may_be_messages(loop: nodes.For) -> bool:
    is_named = "tool_responses" in _keys(loop.iter) or getattr(loop.iter, "name", "") == "messages"
    return is_named or "role" in _keys(loop)


def _keys(node: nodes.Node) -> list[Any]:
    found = [node, *node.find_all((nodes.Const, nodes.Getattr))]
    return [getattr(each, "attr", None) or getattr(each, "value", None) for each in found]
