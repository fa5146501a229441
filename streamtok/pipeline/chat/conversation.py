"""Normalizes chat messages, from the many forms in datasets to one common form."""

from __future__ import annotations

import re
import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...errors import InputError
from .reading import SHAPE, parsed

Message = dict[str, Any]

# The names that each role goes by.
ROLE_NAMES = {
    "user": ("user", "human"),
    "assistant": ("assistant", "model", "gpt", "chatgpt", "chatbot", "bot", "ai", "bard", "bing"),
    "tool": ("tool", "ipython", "observation", "function", "environment"),
    "system": ("system", "developer"),
}
_CALLING = ("function_call", "tool_call")  # a message of these is a call, written as its content
_ROLES = {name: role for role, names in ROLE_NAMES.items() for name in names}
_ROLES |= dict.fromkeys(_CALLING, "assistant")
_ROLES |= dict.fromkeys(("function_response", "tool_response"), "tool")
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_TEXT_TYPES = ("text", "input_text", "output_text")
_MEDIA_TYPES = ("image", "image_url", "input_image", "audio", "input_audio", "video")
_BETWEEN_CALLS = re.compile(r"</tool_call>\s*<tool_call>")
_FALSE, _TRUE = ("0", "0.0", "false"), ("1", "1.0", "true")


class Conversation(NamedTuple):
    """Messages, with one entry for each in `roles` and `learned`."""

    messages: list[Message]
    roles: list[str]  # a key of `ROLE_NAMES` where one fits, whatever the message calls it
    learned: list[bool]
    tools: list[Any] | None = None

    def until(self, last: int) -> Conversation:
        """Return the conversation up to and including the message `last`."""
        stop = last + 1
        return Conversation(
            self.messages[:stop], self.roles[:stop], self.learned[:stop], self.tools
        )


def conversation_of(given: list[Any], first_learned: int, train_on: str) -> Conversation:
    """Normalize messages, and mark which are learned. Those before `first_learned` are a prompt.

    In that form, `content` is a string, a list of typed parts, other JSON, or missing. Reasoning
    is under `reasoning_content`, and each call has a `function` with a `name` and `arguments`.
    """
    messages = [*map(_message, given)]
    roles = [_ROLES.get(name := message["role"].lower(), name) for message in messages]
    learned = [*map(_is_wanted, messages)]
    if train_on != "all":
        turns = [at for at, role in enumerate(roles) if role == "assistant" and at >= first_learned]
        wanted = set(turns[-1:] if train_on == "last" else turns)
        learned = [is_wanted and at in wanted for at, is_wanted in enumerate(learned)]
    return Conversation(messages, roles, learned)


def with_system(given: list[Any], system: Any, may_drop: bool) -> list[Any]:
    """Return the messages with a system prompt in front, unless they begin with it already.

    If they begin with a different one, that stays if `may_drop`, and is otherwise refused.
    """
    if not isinstance(system, str | list):
        raise InputError(
            f"the system prompt must be text, not {reprlib.repr(system)}: if that column holds "
            "something else, set system_column to None (--system-column none)"
        )
    prompt, first = _message({"role": "system", "content": system}), _message(given[0])
    if _ROLES.get(first["role"].lower()) != "system":
        return [prompt, *given]
    ours, theirs = (joined(message.get("content", "")).strip() for message in (prompt, first))
    if not theirs:
        return [prompt, *given[1:]]
    if ours != theirs and not may_drop:
        raise InputError(
            "its system column and its system message differ: to use the message, set "
            "system_column to None (--system-column none), or pass ignore=['system']"
        )
    return given


def joined(content: Any) -> str:
    """Return the text of a message's content, without its other parts."""
    if type(content) is not list:
        return content if type(content) is str else ""
    return "".join(part["text"] for part in content if is_text_part(part))


def is_text_part(part: Any) -> bool:
    """Whether a part of a message's content is `{"type": "text", "text": ...}`."""
    return type(part) is dict and part.get("type") == "text" and type(part.get("text")) is str


def has_parts(message: Message, role: str) -> bool:
    """Whether a message's content is a list of typed parts. A tool's list of results is not."""
    content = message.get("content")
    if type(content) is not list:
        return False
    return role != "tool" or (
        bool(content)
        and all(type(p) is dict and p.get("type") in _TEXT_TYPES + _MEDIA_TYPES for p in content)
    )


def _message(given: Any) -> Message:
    """Return one message in the common form. The given one is not changed."""
    if type(given) is not dict:
        raise InputError(f"the conversation must be {SHAPE}, but it holds {reprlib.repr(given)}")
    is_bare = len(given) == 2 and type(given.get("content")) is str
    if is_bare and given.get("role") in ("user", "assistant", "system"):
        return given
    message = {key: value for key, value in given.items() if value is not None}
    if "role" not in message and "from" in message:
        speaker = str(message.pop("from")).strip().lower()
        if speaker not in _ROLES:
            raise InputError(
                f"a message is from {reprlib.repr(speaker)}: make that one of {', '.join(_ROLES)}"
            )
        message = {"role": speaker if speaker in _CALLING else _ROLES[speaker], **message}
    if type(message.get("role")) is not str:
        raise InputError(f"the conversation must be {SHAPE}, but it holds {reprlib.repr(given)}")
    message["role"] = message["role"].strip()
    for key in ("value", "refusal"):
        if key in message and not message.get("content"):
            message["content"] = message.pop(key)
    role = _ROLES.get(message["role"].lower(), "")
    if has_parts(message, role):
        _settle_parts(message, role)
    if message["role"].lower() in _CALLING:
        _read_written_call(message)
    if calls := _calls(message.pop("tool_calls", None) or message.pop("function_call", None)):
        if role != "assistant":
            raise InputError(f"a message of the {message['role']} has tool calls: correct its role")
        message["tool_calls"] = calls
    if role == "assistant":
        _settle_reasoning(message)
    return message


def _settle_parts(message: Message, role: str) -> None:
    """Normalize a message's content parts in place, moving reasoning to `reasoning_content`."""
    parts, thoughts = [], []
    for part in message["content"]:
        part = {"text": part} if type(part) is str else part
        if type(part) is not dict:
            raise InputError(f"a message's content has the part {reprlib.repr(part)}: make it text")
        kind = part.get("type") or ("text" if "text" in part else None)
        keys = ("text", "content", "value", "thinking")
        text = next((part[key] for key in keys if part.get(key) is not None), "")
        if kind in _TEXT_TYPES and type(text) is str:
            parts.append({"type": "text", "text": text})
        elif kind in ("thinking", "reasoning") and type(text) is str and text:
            thoughts.append(text)
        else:
            parts.append({key: value for key, value in part.items() if value is not None})
    has_reasoning = any(message.get(key) for key in REASONING_KEYS)
    if thoughts and role == "assistant" and not has_reasoning:
        message["reasoning_content"], thoughts = "".join(thoughts), []
    message["content"] = [{"type": "thinking", "thinking": text} for text in thoughts] + parts


def _read_written_call(message: Message) -> None:
    """Convert a ShareGPT tool call, which is JSON in the content, to `tool_calls` in place."""
    written, before = message.get("content"), ""
    if type(written) is str:
        thought, tag, rest = written.partition("</think>")
        if tag and thought.lstrip().startswith("<think>"):
            before, written = f"{thought}{tag}\n\n", rest
        written = written.strip().removeprefix("<tool_call>").removesuffix("</tool_call>")
        if (several := _BETWEEN_CALLS.sub(",", written)) != written:
            written = f"[{several}]"
    message.update(role="assistant", content=before, tool_calls=written or [None])


def _calls(given: Any) -> list[dict[str, Any]]:
    """Normalize tool calls to OpenAI's form, given one or a list, wrapped or not, or as JSON."""
    wanted = "a call must be an object with a 'name' and 'arguments'"
    if type(given) is str:
        given = parsed(given, wanted) if given.strip() else None
    calls = []
    for call in given if type(given) is list else [given] if given else []:
        call = parsed(call, wanted) if type(call) is str else call
        function = (call.get("function") or call) if type(call) is dict else None
        if type(function) is not dict or type(function.get("name")) is not str:
            raise InputError(f"{wanted}, not {reprlib.repr(call)}")
        outer = {key: value for key, value in call.items() if value is not None}
        if function is call:
            outer = {"type": "function"} | ({"id": outer["id"]} if "id" in outer else {})
            function = {key: value for key, value in call.items() if key not in ("id", "type")}
        if function.get("arguments") in (None, ""):
            function = {key: value for key, value in function.items() if value is not None}
            function["arguments"] = function.pop("parameters", None) or {}
        elif type(text := function["arguments"]) is str and text.startswith('"{'):
            function = function | {"arguments": parsed(text, wanted)}  # it was encoded twice
        calls.append(outer | {"type": outer.get("type", "function"), "function": function})
    return calls


def _settle_reasoning(message: Message) -> None:
    """Move a message's reasoning to `reasoning_content` in place, from whichever key it has."""
    given = [message.pop(key) for key in REASONING_KEYS if key in message]
    thoughts = [each for each in given if each and type(each) is not bool]
    if any(type(each) is not str or each != thoughts[0] for each in thoughts):
        raise InputError(
            f"a message's reasoning must be one text, under {' or '.join(REASONING_KEYS)}, not "
            f"{reprlib.repr(thoughts)}"
        )
    if thoughts or "" in given:
        message["reasoning_content"] = thoughts[0] if thoughts else ""


def _is_wanted(message: Mapping[str, Any]) -> bool:
    """Whether a message may be learned: it has neither `weight: 0` nor `train: false`."""
    for key in ("weight", "train"):
        value = message.get(key, True)
        if type(value) is str and value.strip().lower() in _FALSE + _TRUE:
            value = value.strip().lower() in _TRUE
        if not isinstance(value, int | float):
            raise InputError(f"a message's {key} must be 0 or 1, not {reprlib.repr(value)}")
        if not value:
            return False
    return True
