"""Jinja's sandbox, with the settings and helpers that `transformers` gives chat templates."""

from __future__ import annotations

import json
from datetime import datetime
from types import BuiltinMethodType
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

GENERATION = "generation"

_DICT_ATTRIBUTES = frozenset(dir(dict))


class _Generation(Extension):
    """Leaves `{% generation %}` in the tree as a scope, for `marks` to find."""

    tags = {GENERATION}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope([nodes.ExprStmt(nodes.Const(GENERATION)), *body]).set_lineno(line)


class _Namespace(Namespace):
    """Takes no private name, since one would replace the attributes of the object itself."""

    def __init__(self, /, *arguments: Any, **values: Any) -> None:
        super().__init__()
        for name, value in dict(*arguments, **values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            raise SecurityError(f"a namespace cannot hold the private name {name!r}")
        _attributes(self)[name] = value


def _attributes(namespace: Namespace) -> dict[str, Any]:
    return object.__getattribute__(namespace, "_Namespace__attrs")  # type: ignore[no-any-return]


class Sandbox(ImmutableSandboxedEnvironment):
    """Most of a template's time goes to the sandbox's checks, so plain data takes short cuts.

    Each gives what the check would: data stored under a key, or an attribute that it has allowed.
    """

    def __init__(self, now: datetime | None) -> None:
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
        )
        self.filters["tojson"] = _to_json
        self.globals.update(
            raise_exception=_raise,
            strftime_now=lambda format: (now or datetime.now()).strftime(format),
            namespace=_Namespace,
            dict=_Dict(),
        )
        self._allowed: set[tuple[type, str]] = set()

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if kind is _Namespace and attribute in (values := _attributes(obj)):
            return values[attribute]
        if (kind, attribute) in self._allowed:
            return getattr(obj, attribute)
        value = super().getattr(obj, attribute)
        # The sandbox hands out a wrapper in place of a string's `format`.
        if (
            kind in (str, dict, LoopContext)
            and hasattr(kind, attribute)
            and not attribute.startswith("format")
            and self.is_safe_attribute(obj, attribute, value)
        ):
            self._allowed.add((kind, attribute))
        return value

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(obj) is dict and type(argument) is str:
            if argument in obj:
                return obj[argument]
            return self.getattr(obj, argument)
        return super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if type(function) is BuiltinMethodType and type(function.__self__) in (str, dict):
            named.pop("_loop_vars", None)
            named.pop("_block_vars", None)
            return function(*arguments, **named)
        return super().call(context, function, *arguments, **named)


class _Dict:
    """`dict`, without the class's methods, by which a template could change its messages."""

    def __call__(self, /, *arguments: Any, **values: Any) -> dict[Any, Any]:
        return dict(*arguments, **values)

    def fromkeys(self, *arguments: Any) -> dict[Any, Any]:
        return dict.fromkeys(*arguments)


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter would escape HTML and sort the keys."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
