"""Separates a conversation into its words, and its *shape*: all the rest, which many rows share.

The words are those of its texts, the names and ids of its calls, and its JSON objects: the
arguments of a call, and the schema of a tool.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from .calls import ARGUMENT_KEYS
from .conversation import CALL_ID_KEYS, REASONING_KEYS
from .schemas import function_of, wrapped
from .stand_ins import MOST_STAND_INS, object_stand_in, object_text_stand_in, stand_in

# A dict's fields, each with its key, a kind and a value. The kind is a scalar's type, or one below.
Shape = tuple[tuple[str, Any, Any], ...]
_TEXT = "text"  # its value is the white space and tags around the words
_NAME, _ID = "name", "id"  # the number of its words
_OBJECT, _OBJECT_TEXT = "object", "object as text"  # None
_NESTED, _CALLS = "nested", "calls"  # a shape, and a tuple of them

_WRAPPER = (["type", "function"], "function")  # the keys and the type of a wrapped tool
_SCALARS = frozenset({str, int, float, bool, type(None)})
_MESSAGE_KINDS = {
    **dict.fromkeys(("content", "value", *REASONING_KEYS), _TEXT),
    **dict.fromkeys(CALL_ID_KEYS, _ID),
    **{"name": _NAME, "tool_calls": _CALLS, "function_call": _NESTED},
}
_CALL_KINDS = {"id": _ID, "call_id": _ID, "name": _NAME, "function": _NESTED}
_CALL_KINDS |= dict.fromkeys(ARGUMENT_KEYS, _OBJECT)


class _ShapelessError(Exception):
    """A conversation holds a value for which there is no stand-in."""


def has_calls(message: Any) -> bool:
    """Whether a message, as it was given, has tool calls under a key."""
    return type(message) is dict and bool(message.get("tool_calls") or message.get("function_call"))


class Words:
    """Collects the words of one conversation. `cut` separates a text's words from its tags."""

    def __init__(self, cut: Callable[[str], list[str]]) -> None:
        self._cut = cut
        self.texts: list[str] = []  # an object has its JSON text here, if it came as that
        self.objects: dict[int, Any] = {}  # by their numbers
        # Results find their calls by these, so equal ones share a number and the shape shows them.
        self._numbers: dict[str, dict[str, int]] = {_NAME: {}, _ID: {}}

    def take(self, messages: list[Any], tools: list[Any]) -> tuple[Any, ...] | None:
        """Collect a conversation's words, its tools' first, and return its shape.

        Return None if a value can have no stand-in, or the words are too many.

        A message of only a role and plain words has that role as its shape.
        """
        is_calling = False
        try:
            shape: list[Any] = [tuple(map(self._tool, tools))]
            for message in messages:
                if not has_calls(message):
                    is_calling = False
                elif not is_calling:  # names are matched only within a round of calls
                    is_calling, self._numbers[_NAME] = True, {}
                fields = self._fields(message, _MESSAGE_KINDS)
                is_bare = len(fields) == 2 and ("content", _TEXT, ("", "")) in fields
                shape.append(
                    role if is_bare and type(role := message.get("role")) is str else fields
                )
        except _ShapelessError:
            return None
        return tuple(shape) if len(self.texts) < MOST_STAND_INS else None

    def _tool(self, tool: dict[str, Any]) -> bool:
        """Collect a tool's schema, and return whether it is wrapped as a `function`.

        Raises `_ShapelessError` if it is empty, or its wrapper is not the usual one.
        """
        function = function_of(tool)
        is_wrapped = function is not tool
        if not function or (is_wrapped and ([*tool], tool.get("type")) != _WRAPPER):
            raise _ShapelessError
        self.objects[len(self.texts)] = function
        self.texts.append("")
        return is_wrapped

    def _fields(self, holder: Any, kinds: dict[str, str]) -> Shape:
        """Collect the words of `holder`, a message or a call, and return its shape.

        `kinds` tells what each known key holds. Raises `_ShapelessError` for a value that can have
        no stand-in.
        """
        if type(holder) is not dict:
            raise _ShapelessError
        fields, texts = [], self.texts
        for key, value in holder.items():
            kind: Any = kinds.get(key) if value else None
            if kind is _TEXT and type(value) is str:
                pieces = self._cut(value)
                texts += pieces[1::2]
                value = tuple(pieces[::2])
            elif kind is _NAME or kind is _ID:
                if type(value) is not str or value != value.strip():
                    raise _ShapelessError  # it might be compared with a stand-in
                if (number := self._numbers[kind].setdefault(value, len(texts))) == len(texts):
                    texts.append(value)
                value = number
            elif kind is _CALLS:
                if type(value) is not list:
                    raise _ShapelessError
                value = tuple([self._fields(call, _CALL_KINDS) for call in value])
            elif kind is _NESTED:
                value = self._fields(value, _CALL_KINDS)
            elif kind is _OBJECT and value != "{}":
                kind, value = self._object(value), None
            elif (kind := type(value)) not in _SCALARS:
                if value not in ([], {}):
                    raise _ShapelessError
                value = None
            fields.append((key, kind, value))
        return tuple(fields)

    def _object(self, value: Any) -> str:
        """Collect a call's arguments and return their kind, or raise `_ShapelessError`."""
        text = ""
        if type(value) is str and value[0] + value[-1] == "{}":
            try:
                text, value = value, json.loads(value)
            except ValueError:
                raise _ShapelessError from None
        if type(value) is not dict or not value:
            raise _ShapelessError
        self.objects[len(self.texts)] = value
        self.texts.append(text)
        return _OBJECT_TEXT if text else _OBJECT


class Sample:
    """The conversation of a shape that has stand-ins for words, numbered as `Words` does it."""

    def __init__(self, shape: tuple[Any, ...]) -> None:
        """Build the tools and messages of a shape, with numbered stand-ins for their words."""
        self.count = 0  # of the stand-ins
        self.tools = [*map(self._tool, shape[0])]
        self.messages = [
            {"role": each, "content": stand_in(self._next())}
            if type(each) is str
            else self._dict(each)
            for each in shape[1:]
        ]

    def _next(self) -> int:
        """Return the number for a new stand-in, and count it."""
        self.count += 1
        return self.count - 1

    def _tool(self, is_wrapped: bool) -> dict[str, Any]:
        """Return a new stand-in for a tool's schema, wrapped as a `function` if `is_wrapped`."""
        schema = object_stand_in(self._next())
        return wrapped(schema) if is_wrapped else schema

    def _dict(self, fields: Shape) -> dict[str, Any]:
        """Return the message or call of this shape, with stand-ins for its words."""
        return {key: self._value(kind, value) for key, kind, value in fields}

    def _value(self, kind: Any, value: Any) -> Any:
        """Return the value of a field of a shape, with stand-ins for its words."""
        if kind is _TEXT:
            return value[0] + "".join(stand_in(self._next()) + text for text in value[1:])
        if kind in (_NAME, _ID):
            return stand_in(value if value < self.count else self._next())
        if kind is _OBJECT:
            return object_stand_in(self._next())
        if kind is _OBJECT_TEXT:
            return object_text_stand_in(self._next())
        if kind is _NESTED:
            return self._dict(value)
        if kind is _CALLS:
            return [*map(self._dict, value)]
        return kind() if kind in (list, dict) else value
