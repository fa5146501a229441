"""Reads tool calls and their results, from the forms in datasets, as OpenAI's form."""

from __future__ import annotations

import re
import reprlib
from typing import Any

from ...errors import InputError
from .reading import parsed

CALL_TAG, RESULT_TAG = "<tool_call>", "<tool_response>"
CALL_PARTS = ("tool_use", "tool_call")  # the types of content parts: Anthropic's and LangChain's
ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_WANTED = "a call must be an object with a 'name' and 'arguments'"
_BETWEEN_CALLS = re.compile(r"</tool_call>\s*<tool_call>")
_BETWEEN_RESULTS = re.compile(r"</tool_response>\s*<tool_response>")


def call_list(given: Any) -> list[dict[str, Any]]:
    """Return a list of tool calls in OpenAI's form, from one or a list, wrapped or not, or JSON.

    Raises `InputError` for anything that is no call. An empty value gives an empty list.
    """
    if type(given) is str:
        given = parsed(given, _WANTED) if given.strip() else None
    return [*map(_call, given if type(given) is list else [given] if given else [])]


def _call(given: Any) -> dict[str, Any]:
    """Return a copy of one tool call in OpenAI's form, or raise `InputError` if it is no call."""
    call = parsed(given, _WANTED) if type(given) is str else given
    function = (call.get("function") or call) if type(call) is dict else None
    if type(function) is not dict or type(function.get("name")) is not str:
        raise InputError(f"{_WANTED}, not {reprlib.repr(call)}")
    outer = {key: value for key, value in call.items() if value is not None}
    if function is call:
        id = outer.get("id") or outer.get("call_id")
        outer = {"type": "function"} | ({} if id is None else {"id": id})
        function = {k: v for k, v in call.items() if k not in ("id", "call_id", "type")}
    if not (arguments := function.get("arguments")):
        function = _with_arguments(function, outer)
    elif type(arguments) is str and arguments.startswith('"{'):
        function = function | {"arguments": parsed(arguments, _WANTED)}  # it was encoded twice
    outer.setdefault("type", "function")
    outer["function"] = function
    return outer


def _with_arguments(function: dict[str, Any], outer: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of a called function with `arguments` taken from any of `ARGUMENT_KEYS`, or {}.

    They are looked for in `function`, and then in `outer`, the call around it. Raises `InputError`
    if they seem to be under a key that is not known.
    """
    found = [held[key] for held in (function, outer) for key in ARGUMENT_KEYS if key in held]
    others = {k: v for k, v in function.items() if v is not None and k not in ARGUMENT_KEYS}
    if all(each is None for each in found):
        for key, value in others.items():
            if value and (type(value) in (dict, list) or str(value).startswith("{")):
                raise InputError(f"{_WANTED}, but one has {key!r} instead: rename that key")
    return others | {"arguments": next(filter(None, found), {})}


def untagged_calls(text: str) -> str:
    """Return the JSON text of the calls in a text, which may each be in `<tool_call>` tags."""
    text = text.strip().removeprefix(CALL_TAG).removesuffix("</tool_call>")
    several = _BETWEEN_CALLS.sub(",", text)
    return text if several == text else f"[{several}]"


def untagged_results(text: str) -> list[str]:
    """Return the results in a text that is all `<tool_response>` blocks, or else an empty list."""
    text = text.strip()
    if not text.startswith(RESULT_TAG) or not text.endswith("</tool_response>"):
        return []
    inside = text.removeprefix(RESULT_TAG).removesuffix("</tool_response>")
    return [result.strip("\r\n") for result in _BETWEEN_RESULTS.split(inside)]
