"""Watches what a template does with stand-ins, to tell for which words its text would be the same.

A stand-in takes the place of a message's words, which are not empty and have no white space at
either end. Printing, joining and trimming treat all such words alike. Looking for a constant, as
`in`, `==` and `split` do, treats alike all words that lack it. Any other use is noted as unsure.
A stand-in for a JSON object may only be passed on, or written whole by `tojson`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

from jinja2 import Environment, nodes, pass_context
from jinja2.runtime import Context, Macro
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from .limits import Metering, filtered
from .sandbox import Sandbox, subject_place, to_json
from .stand_ins import ESCAPED_START, STAND_IN, START, as_in_json, has_json, is_object_stand_in

_SEARCHES = {"count", "endswith", "partition", "removeprefix", "removesuffix", "replace"}
_SEARCHES |= {"rpartition", "rsplit", "split", "startswith"}
_STRIPS = {"lstrip", "rstrip", "strip", "trim"}
# Any text that is added to their result gets escaped as HTML.
_ESCAPING = {"e", "escape", "forceescape", "safe"}
# These filters and tests pass on a value, or look only at its type.
_BLIND = {"boolean", "callable", "d", "default", "defined", "false", "integer", "iterable"}
_BLIND |= {"mapping", "none", "number", "sequence", "string", "true", "undefined"}
# These go through a list or a dict without looking into its strings.
_OVER_ITEMS = {"batch", "count", "first", "items", "join", "last", "length", "list", "map"}
_OVER_ITEMS |= {"reject", "rejectattr", "reverse", "select", "selectattr"}


@dataclass
class Watch:
    """The strings that a chat template has looked for in placeholder texts while rendering."""

    looked_for: set[str] = field(default_factory=set)
    is_unsure: bool = False


_WATCH: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watching() -> Iterator[Watch]:
    """Watch every template that this thread renders within the block."""
    token = _WATCH.set(watch := Watch())
    try:
        yield watch
    finally:
        _WATCH.reset(token)


def is_watching() -> bool:
    """Whether this thread is inside a `watching` block."""
    return _WATCH.get() is not None


def examined(text: str) -> str:
    """Return a text unchanged, and mark the current `Watch` as unsure if it holds a stand-in.

    Call it before a decision that depends on the text's words.
    """
    return _read(text)  # type: ignore[no-any-return]


class WatchingSandbox(Sandbox):
    """A sandbox that reports to the `Watch` each operation that can look into a string."""

    def __init__(self) -> None:
        """Wrap each filter and test that can look into a string, so that its use is reported."""
        super().__init__()
        tables: list[dict[str, Any]] = [self.filters, self.tests]
        for functions in tables:
            for name in functions.keys() - _BLIND:
                if not name.startswith("_"):
                    functions[name] = _watched(name, functions[name])
        self.filters.update(_opened=_opened, _read=_read, _compared=_compared, _length=len)
        self.filters["tojson"] = _to_json

    def transformers(self) -> list[NodeTransformer]:
        """Return the rewritings that watch a template's operations, and count its steps."""
        return [_Watching(), Metering()]  # methods go through `call`

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Look up an attribute, and report to the `Watch` any object's stand-in that is read."""
        return super().getattr(_looked_into(obj), attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Look up an item, and report to the `Watch` any stand-in that is indexed."""
        obj = _looked_into(obj) if type(argument) is str else _opened(obj)
        return super().getitem(obj, _read(argument))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """Apply `*`, `**` or `%`, and report to the `Watch` any stand-in among the operands."""
        return super().call_binop(context, operator, _read(left), _read(right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        """Call a function for the template, and report to the `Watch` how it uses stand-ins."""
        subject, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        others = [*arguments, *(value for key, value in named.items() if key[:1] != "_")]
        _looked_into(named)
        if isinstance(subject, str):
            _note(name, subject, others)
        elif isinstance(subject, dict):
            _read(others[:1])
        elif function is self.globals["dict"]:
            _read([each for each in arguments if not isinstance(each, dict)])
        elif function is Namespace:
            _looked_into(arguments[0] if arguments else None)
        elif not isinstance(function, Macro):
            _read([subject, *others])
        return super().call(context, function, *arguments, **named)


class _Watching(NodeTransformer):
    """Rewrites what Jinja would compile to bare Python, so that it is watched too."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        """Watch the value that a loop goes through."""
        self.generic_visit(node)
        node.iter = filtered(node.iter, "_opened")
        return node

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        """Watch the value that is sliced."""
        self.generic_visit(node)
        if isinstance(node.arg, nodes.Slice):
            node.node = filtered(node.node, "_opened")
        return node

    def visit_Pair(self, node: nodes.Pair) -> nodes.Node:
        """Watch the key of a dict literal."""
        self.generic_visit(node)
        node.key = filtered(node.key, "_read")
        return node

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        """Watch the operands of a comparison."""
        first, operator, other = node.expr, node.ops[0].op, node.ops[0].expr
        if len(node.ops) > 1:
            self.generic_visit(node)
            node.expr = filtered(node.expr, "_read")
            for operand in node.ops:
                operand.expr = filtered(operand.expr, "_read")
            return node
        is_length = isinstance(first, nodes.Filter) and first.name in ("length", "count")
        if is_length and other == nodes.Const(0):  # it asks only whether the text is empty
            self.generic_visit(first)
            first.name = "_length"  # type: ignore[attr-defined]
            return node
        self.generic_visit(node)
        return filtered(node.expr, "_compared", nodes.Const(operator), node.ops[0].expr)


_TESTS = {"lteq": "le", "gteq": "ge", "notin": "in"}


@pass_context
def _compared(context: Context, left: Any, operator: str, right: Any) -> bool:
    """A filter that makes a comparison through Jinja's tests, so that it is watched."""
    environment: Environment = context.environment
    result = environment.tests[_TESTS.get(operator, operator)](left, right)  # type: ignore[operator]
    return bool(result) != (operator == "notin")


def _to_json(value: Any, *options: Any, **named: Any) -> str:
    """The filter `tojson`, which marks the stand-ins that it writes."""
    text = to_json(value, *options, **named)
    # A gap records no option but `indent`, nor words that are escaped twice.
    has_options = any(options) or any(named[name] for name in named.keys() - {"indent"})
    if has_options or _has_json_string(value):
        _read(value)
    return as_in_json(text)


def _has_json_string(value: Any) -> bool:
    """Whether a JSON value holds a string that is the JSON of stand-ins already."""
    if isinstance(value, dict):
        value = [*value.values(), *(() if is_object_stand_in(value) else value)]
    if isinstance(value, list | tuple):
        return any(map(_has_json_string, value))
    return isinstance(value, str) and has_json(value)


def _watched(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a Jinja filter or test, so that each use of it is reported to the `Watch`."""

    @wraps(function)
    def watched(*arguments: Any, **named: Any) -> Any:
        """Report the use to the `Watch`, and then return the filter's or test's result."""
        at = subject_place(arguments)
        _note(name, arguments[at], [*arguments[at + 1 :], *named.values()])
        return function(*arguments, **named)

    return watched


def _note(name: str, subject: Any, arguments: list[Any]) -> None:
    """Report to the `Watch` how the filter, test or method `name` looks into any stand-ins."""
    first = arguments[0] if arguments else None
    if name in _ESCAPING:
        _read(START)
    elif name in ("eq", "ne", "equalto", "==", "!=") and arguments:
        _note_equality(subject, first)
    elif name == "in" and isinstance(first, str):
        _note_search(first, subject)
    elif name == "in" and isinstance(first, list | tuple | dict):
        for item in first:
            _note_equality(subject, item)
    elif name == "join" and isinstance(subject, str) and not _holds(subject):
        _opened(first)
    elif not isinstance(subject, str):
        _looked_into(subject)
        _read(arguments if name in _OVER_ITEMS else [subject, *arguments])
    elif name in _SEARCHES:
        for wanted in first if isinstance(first, tuple) else [first]:
            _note_search(subject, wanted)
    elif name not in _STRIPS or str(first or "").strip():
        _read([subject, *arguments])


def _note_equality(left: Any, right: Any) -> None:
    """Report a test of equality to the `Watch`. For strings it counts as a search."""
    if isinstance(left, str) and isinstance(right, str):
        if left and right:
            _note_search(*((left, right) if _holds(left) else (right, left)))
    elif not isinstance(left, str) and not isinstance(right, str) and left and right:
        _read([left, right])


def _note_search(text: str, wanted: Any) -> None:
    """Report to the `Watch` that `wanted` is searched for in a text that may hold stand-ins.

    Real words that lack `wanted` give the same result, unless a match could run across their ends.
    The watch is then marked as unsure.
    """
    _read(wanted)
    if (watch := _WATCH.get()) is None or not _holds(text):
        return
    if not isinstance(wanted, str) or not wanted or ESCAPED_START in text or has_json(text):
        watch.is_unsure = True
        return
    watch.looked_for.add(wanted)
    around = STAND_IN.split(text)[::2]
    watch.is_unsure |= (
        not all(around[1:-1])
        or any(before and before[-1] in wanted[:-1] for before in around[:-1])
        or any(after and after[0] in wanted[1:] for after in around[1:])
    )


def _opened(value: Any) -> Any:
    """Return a value that is iterated or sliced, and report that use to the `Watch`.

    The watch becomes unsure if the value is a string with a stand-in, or an object's stand-in.
    """
    return _read(value) if isinstance(value, str) else _looked_into(value)


def _looked_into(value: Any) -> Any:
    """Return a value whose items are read. An object's stand-in makes the watch unsure."""
    return _read(value) if is_object_stand_in(value) else value


def _read(value: Any) -> Any:
    """Return a value that is examined in full. If it holds a stand-in, the watch becomes unsure."""
    if (watch := _WATCH.get()) is not None and _holds(value):
        watch.is_unsure = True
    return value


def _holds(value: Any) -> bool:
    """Whether a value may contain a stand-in. An iterator cannot be checked, and so may."""
    if isinstance(value, str):
        return START in value or ESCAPED_START in value
    if isinstance(value, list | tuple):
        return any(map(_holds, value))
    return isinstance(value, Iterator) or (value is not None and _holds(ascii(value)))
