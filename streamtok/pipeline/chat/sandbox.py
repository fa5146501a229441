"""Jinja's sandbox, with the settings and helpers that `transformers` gives chat templates.

It uses only what Jinja documents: the environment's hooks, filters and the syntax tree.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import lru_cache, wraps
from typing import Any, NoReturn

from jinja2 import Environment, Template, TemplateError, nodes, pass_context
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from . import limits

# The variables that are printed around a `{% generation %}` block.
GENERATION_START, GENERATION_END = "_generation_start", "_generation_end"
# If this variable is set, it is printed where a loop comes to a message.
ROUND_MARK = "_round_mark"

_DICT_ATTRIBUTES = frozenset(dir(dict))
_LOOP_ATTRIBUTES = frozenset({"first", "last", "index", "index0", "length", "previtem", "nextitem"})
# These change nothing, and their results are no larger than what they are called on.
_SIMPLE_METHODS: dict[type, set[str]] = {
    dict: {"get", "items", "keys", "values"},
    str: {"strip", "lstrip", "rstrip", "split", "startswith", "endswith"},
}
_SIMPLE_FILTERS = {"count", "d", "default", "first", "items", "last", "length", "list", "trim"}
_SHORT_JSON = 1 << 14


class Sandbox(ImmutableSandboxedEnvironment):
    """Runs a template on plain data, within the bounds of `limits`.

    Most of a template's time goes to the sandbox's checks, so plain data takes short cuts. Each
    gives what the check would: data stored under a key, or a harmless attribute.
    """

    intercepted_binops = frozenset({"*", "**", "%"})

    def __init__(self) -> None:
        """Set Jinja up as `transformers` does, with filters that keep to the size limits."""
        super().__init__(
            trim_blocks=True,
            lstrip_blocks=True,
            extensions=[_Generation, loopcontrols],
            finalize=limits.printed,
            optimized=False,  # folding constants takes most of the time of compiling
        )
        for name in self.filters.keys() - _SIMPLE_FILTERS:
            self.filters[name] = _bounded(name, self.filters[name])
        self.filters.update(limits.FILTERS, tojson=to_json, _method=self._method)
        del self.globals["lipsum"]
        self.globals.update(raise_exception=_raise, dict=_Dict())

    def load(self, source: str) -> Template:
        """Compile a template. Rendering it needs `limits.BUDGET` to be set."""
        tree = self.parse(source)
        for transformer in self.transformers():
            transformer.visit(tree)
        return self.from_string(tree.set_environment(self))  # type: ignore[arg-type]

    def transformers(self) -> list[NodeTransformer]:
        """Return the rewritings that a template goes through, in their order."""
        return [_RoundMarks(), limits.Metering(), _SimpleMethods()]

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Look up an attribute for a template, skipping the checks for plain data."""
        kind = type(obj)
        if kind is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if kind is LoopContext and attribute in _LOOP_ATTRIBUTES:
            return getattr(obj, attribute)
        if kind is Namespace and attribute[:1] != "_":
            value = getattr(obj, attribute, obj)
            return self.undefined(obj=obj, name=attribute) if value is obj else value
        value = super().getattr(obj, attribute)
        return _bounded_method(obj, attribute, value)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Look up an item for a template, skipping the checks for a plain dict."""
        if type(obj) is dict and type(argument) is str:
            return obj[argument] if argument in obj else self.getattr(obj, argument)
        value = super().getitem(obj, argument)
        return _bounded_method(obj, argument, value) if type(argument) is str else value

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """Apply `*`, `**` or `%` for a template, within the size limits."""
        limits.check_operation(operator, left, right)
        return limits.made(super().call_binop(context, operator, left, right))

    @pass_context
    def _method(self, context: Context, obj: Any, name: str, *arguments: Any) -> Any:
        """A filter that calls a method of a value, skipping the sandbox's checks for a safe one."""
        if name in _SIMPLE_METHODS.get(type(obj), ()):
            return getattr(obj, name)(*arguments)
        return self.call(context, self.getattr(obj, name), *arguments)


class _Generation(Extension):
    """Reads `{% generation %}` as a scope, with a variable printed at each end."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        """Return the block's body in a scope, between outputs of its start and end variables."""
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        start, end = (
            nodes.Output([nodes.Name(name, "load")]) for name in (GENERATION_START, GENERATION_END)
        )
        return nodes.Scope([start, *body, end]).set_lineno(line)


class _RoundMarks(NodeTransformer):
    """Makes each loop print `ROUND_MARK` for an item that has a role."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        """Make a loop that prints begin each message's round with `ROUND_MARK`, if that is set."""
        self.generic_visit(node)
        if isinstance(node.target, nodes.Name) and node.find(nodes.Output):
            mark, item = (nodes.Name(name, "load") for name in (ROUND_MARK, node.target.name))
            is_mapping = nodes.Test(item, "mapping", [], [], None, None)
            has_role = nodes.Compare(nodes.Const("role"), [nodes.Operand("in", item)])
            test = nodes.And(mark, nodes.And(is_mapping, has_role))
            node.body.insert(0, nodes.If(test, [nodes.Output([mark])], [], []))
        return node


class _SimpleMethods(NodeTransformer):
    """Rewrites calls such as `text.strip()` as the filter `_method`, which is far quicker."""

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        """Return a positional call of a simple method as the `_method` filter, others as is."""
        self.generic_visit(node)
        method = node.node
        if not isinstance(method, nodes.Getattr) or node.kwargs or node.dyn_args or node.dyn_kwargs:
            return node
        if not any(method.attr in names for names in _SIMPLE_METHODS.values()):
            return node
        return limits.filtered(method.node, "_method", nodes.Const(method.attr), *node.args)


class _Dict:
    """`dict`, without the class's methods, by which a template could change its messages."""

    def __call__(self, /, *arguments: Any, **values: Any) -> dict[Any, Any]:
        """Return `dict(*arguments, **values)`."""
        return dict(*arguments, **values)

    def fromkeys(self, *arguments: Any) -> dict[Any, Any]:
        """Return `dict.fromkeys(*arguments)`, the one method of `dict` that templates get."""
        return dict.fromkeys(*arguments)


def subject_place(arguments: tuple[Any, ...]) -> int:
    """Return the index of the filtered value in a filter's arguments: 1 or 0.

    It is 1 where Jinja passes its context or environment first.
    """
    return int(isinstance(arguments[0], Context | Environment | nodes.EvalContext))


def _bounded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a Jinja filter, so that it makes no value beyond the size limits."""

    @wraps(function)
    def bounded(*arguments: Any, **named: Any) -> Any:
        """Run the filter, raising `LimitError` if its result would be, or is, too large."""
        if name in limits.MULTIPLYING:
            subject, *others = arguments[(at := subject_place(arguments)) :]
            subject = list(subject) if isinstance(subject, Iterator) else subject
            limits.check_growth(name, subject, [*others, *named.values()])
            arguments = (*arguments[:at], subject, *others)
        result = function(*arguments, **named)
        return limits.made(result) if isinstance(result, str) else result

    return bounded


def _bounded_method(obj: Any, name: str, method: Any) -> Any:
    """Wrap a method of a string or a number that could make a huge value. Return others as is."""
    if name not in limits.MULTIPLYING or not isinstance(obj, str | bytes | int):
        return method

    def bounded(*arguments: Any, **named: Any) -> Any:
        """Call the method, raising `LimitError` if its result would be, or is, too large."""
        given = [list(each) if isinstance(each, Iterator) else each for each in arguments]
        limits.check_growth(name, obj, [*given, *named.values()])
        return limits.made(method(*given, **named))

    bounded.__self__, bounded.__name__ = obj, name  # type: ignore[attr-defined]
    return bounded if hasattr(obj, name) else method


def _raise(message: str) -> NoReturn:
    """Raise a template's own error. Templates call this as `raise_exception`."""
    raise TemplateError(message)


@lru_cache(maxsize=16)
def _encoder(ensure_ascii: bool, indent: Any, separators: Any, sort_keys: bool) -> json.JSONEncoder:
    """Return a cached JSON encoder with these options."""
    return json.JSONEncoder(
        ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


@lru_cache(maxsize=256)
def _indented(text: str, ensure_ascii: bool, indent: Any, separators: Any) -> str:
    """Return JSON text indented. This is cached, since the same tools recur in many rows."""
    return _encoder(ensure_ascii, indent, separators, False).encode(json.loads(text))


def to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Return JSON as `transformers` writes it. Jinja's own filter escapes HTML and sorts keys."""
    if indent not in (None, 0, 1, 2, 4) or (separators and len("".join(separators)) > 4):
        limits.check_growth("expandtabs", repr(value), [indent, separators])
    separators = separators and tuple(separators)  # type: ignore[assignment]
    if indent is None:
        text = _encoder(ensure_ascii, None, separators, sort_keys).encode(value)
    else:  # Python indents slowly, and the same tools come in row after row
        flat = _encoder(False, None, None, sort_keys).encode(value)
        indented = _indented if len(flat) < _SHORT_JSON else _indented.__wrapped__
        text = indented(flat, ensure_ascii, indent, separators)
    return limits.made(text)  # type: ignore[no-any-return]
