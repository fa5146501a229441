"""Puts the schemas of tools into the form that a template prints whole."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...engine.forks import compiled_property
from .reading import parsed

Schema = dict[str, Any]

FUNCTION, KEY = "fq7function", "kq7key"  # words of the samples, which no template has
_PROPERTIES = {KEY: {"type": "string", "description": "Pq7"}}
SAMPLE_SCHEMA: Schema = {
    "name": FUNCTION,
    "description": "Dq7description",
    "parameters": {"type": "object", "properties": _PROPERTIES, "required": [KEY]},
}
# What Anthropic, MCP, Gemini and LangChain call `parameters`.
_PARAMETER_KEYS = ("input_schema", "inputSchema", "parameters_json_schema", "args_schema")
_EMPTY = {"description": "", "parameters": {"type": "object", "properties": {}}}


def wrapped(schema: Schema) -> Schema:
    """Return a tool's schema as `{"type": "function", "function": schema}`, if it is not yet."""
    return schema if _is_wrapped(schema) else {"type": "function", "function": schema}


def function_of(tool: Schema) -> Schema:
    """Return a tool's schema without any `{"type": "function"}` around it."""
    return tool["function"] if _is_wrapped(tool) else tool


class SchemaForms:
    """Discovers the form of tools that a template takes, and converts schemas to it.

    `render` gives the text of a sample conversation that has one tool, or "" if it is refused.
    """

    def __init__(self, source: str, render: Callable[[Schema], str]) -> None:
        """Note which other names for `parameters` the template's `source` does not mention."""
        self._render = render
        self._foreign_keys = [key for key in _PARAMETER_KEYS if key not in source]

    def apply(self, tool: Schema) -> Schema:
        """Convert a tool's schema to the template's form. One that it prints whole is kept."""
        function, is_wrapped = function_of(tool), _is_wrapped(tool)
        if not function.get("parameters") and (
            name := next(filter(function.get, self._foreign_keys), None)
        ):
            others = {key: value for key, value in function.items() if key != name}
            function, is_wrapped = others | {"parameters": function[name]}, True
        if parameters := function.get("parameters"):
            function = function | {"parameters": self._parameters(parameters)}
        for key, empty in self._required.items():
            if function.get(key) is None:
                function = function | {key: empty}
        if not self._takes[is_wrapped] and self._takes[not is_wrapped]:
            is_wrapped = not is_wrapped
        if not is_wrapped:
            return function
        return tool | {"function": function} if _is_wrapped(tool) else wrapped(function)

    def _parameters(self, given: Any) -> Any:
        """Return a tool's parameters, parsed if JSON text, and made an object schema if needed.

        A bare dict of properties is wrapped only if the template would not print it.
        """
        if type(given) is str and given.lstrip().startswith("{"):
            given = parsed(given, "a tool's parameters must be a JSON schema")
        is_bare = (
            type(given) is dict
            and "properties" not in given
            and all(type(each) is dict for each in given.values())
        )
        if is_bare and not self._takes_bare_properties:
            return {"type": "object", "properties": given}
        return given

    @compiled_property
    def _takes(self) -> dict[bool, bool]:
        """Whether a tool's schema is printed, keyed by its being wrapped as a `function`."""
        forms = {True: wrapped(SAMPLE_SCHEMA), False: SAMPLE_SCHEMA}
        return {is_wrapped: FUNCTION in self._render(tool) for is_wrapped, tool in forms.items()}

    @compiled_property
    def _takes_bare_properties(self) -> bool:
        """Whether a tool's parameters lose nothing in print without `{"type": "object"}` around.

        That is also so for a template that never prints them.
        """
        bare = SAMPLE_SCHEMA | {"parameters": _PROPERTIES}
        return KEY in self._text(bare) or KEY not in self._text(SAMPLE_SCHEMA)

    @compiled_property
    def _required(self) -> Schema:
        """An empty value for each optional key of a schema that the template fails without."""
        return {
            key: empty
            for key, empty in _EMPTY.items()
            if self._text(SAMPLE_SCHEMA)
            and not self._text({k: v for k, v in SAMPLE_SCHEMA.items() if k != key})
        }

    def _text(self, schema: Schema) -> str:
        """Render a sample that has this schema, wrapped if the template takes that."""
        return self._render(wrapped(schema) if self._takes[True] else schema)


def _is_wrapped(tool: Schema) -> bool:
    """Tell whether a tool has its schema in a dict under the key `function`."""
    return type(tool.get("function")) is dict
