"""Normalizes chat messages, from the many forms in datasets to one common form."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ...errors import InputError
from .calls import CALL_PARTS, call_list, untagged_calls
from .reading import SHAPE
from .reasoning import split_thought
from .watching import examined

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
CALL_ID_KEYS = ("tool_call_id", "tool_use_id", "call_id")  # of a result
_BODY_KEYS = {"content", "value", "text", "parts", "tool_calls", "function_call", "refusal"}
_TEXT_TYPES = ("text", "input_text", "output_text", "refusal")
_MEDIA_TYPES = ("image", "image_url", "input_image", "audio", "input_audio", "video")
_SWITCHES = ("weight", "train", "loss")  # a message is not learned if one of these is off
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

    def entries(self) -> Iterator[tuple[Message, str, bool]]:
        """Yield each message with its role, and whether it is learned."""
        return zip(self.messages, self.roles, self.learned, strict=True)

    def of(self, entries: Iterable[tuple[Message, str, bool]]) -> Conversation:
        """Return a conversation with the same tools, made of (message, role, learned) `entries`.

        If there are no entries, it keeps this conversation's messages.
        """
        columns = [*map(list, zip(*entries, strict=True))] or self[:3]
        return Conversation(*columns, self.tools)  # type: ignore[call-arg]


def conversation_of(given: list[Any], first_learned: int, train_on: str) -> Conversation:
    """Return messages in the common form, with their roles and which of them are learned.

    Those before `first_learned` are a prompt.

    In the common form, `content` is a string, typed parts, other JSON, or missing. Reasoning is
    under `reasoning_content`, and each call has a `function` with a `name` and `arguments`.
    `train_on` is "assistant", "last" or "all", and with "all" the prompt is learned too. Raises
    `InputError` for a malformed message.
    """
    prompt = _messages(given[:first_learned])
    messages, first_learned = prompt + _messages(given[first_learned:]), len(prompt)
    roles = [_ROLES.get(name := message["role"].lower(), name) for message in messages]
    learned = [*map(_is_wanted, messages)]
    if train_on != "all":
        turns = [at for at, role in enumerate(roles) if role == "assistant" and at >= first_learned]
        wanted = set(turns[-1:] if train_on == "last" else turns)
        learned = [is_wanted and at in wanted for at, is_wanted in enumerate(learned)]
    return Conversation(messages, roles, learned)


def with_system(given: list[Any], system: Any, may_drop: bool) -> list[Any]:
    """Return the `given` messages with the prompt `system` in front, unless they have one already.

    An empty system message is replaced. If they begin with a different prompt, `system` is dropped
    if `may_drop`, and otherwise `InputError` is raised, as it is if `system` is no text.
    """
    if not isinstance(system, str | list):
        raise InputError(
            f"the system prompt must be text, not {reprlib.repr(system)}: if that column holds "
            "something else, set system_column to None (--system-column none)"
        )
    prompt, first, *_ = _messages([{"role": "system", "content": system}, given[0]])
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
    """Whether a message's content is a list of parts, such as text and images.

    Any list counts, except in a tool's message: there it must be non-empty and all typed parts,
    since it may be a list of results.
    """
    content = message.get("content")
    if type(content) is not list:
        return False
    return role != "tool" or (
        bool(content)
        and all(type(p) is dict and p.get("type") in _TEXT_TYPES + _MEDIA_TYPES for p in content)
    )


def is_message(value: Any) -> bool:
    """Whether a JSON value is a chat message: a dict with a body and a known speaker.

    A dict with both `role` and `content` counts whatever its role is.
    """
    if type(value) is not dict or not value.keys() & _BODY_KEYS:
        return False
    speaker = str(value.get("role") or value.get("from")).strip().lower()
    return speaker in _ROLES or value.keys() >= {"role", "content"}


def _messages(given: list[Any]) -> list[Message]:
    """Return messages in the common form. The given ones are not changed.

    A call that is a message of its own joins the assistant's message before it, and a result that
    is a part of a message becomes a message. Raises `InputError` for a malformed message.
    """
    messages: list[Message] = []
    for each in given:
        if type(each) is not dict:
            raise InputError(f"the conversation must be {SHAPE}, but it holds {reprlib.repr(each)}")
        is_bare = len(each) == 2 and type(each.get("content")) is str
        if is_bare and each.get("role") in ("user", "assistant", "system", "tool"):
            messages.append(each)
            continue
        message = _with_role(each)
        if type(message.get("content")) is list and (results := _pop_results(message)):
            messages += _messages(results)
            if not message["content"]:
                continue
        is_call = message["role"].lower() in _CALLING
        _settle(message)
        if is_call and messages and _continues(messages[-1], message):
            calls = messages[-1].get("tool_calls", []) + message["tool_calls"]
            message = messages.pop() | {"tool_calls": calls}
        messages.append(message)
    return messages


def _with_role(given: Message) -> Message:
    """Return a copy of a message without its nulls, and with OpenAI's `role` and `content`.

    Raises `InputError` if it has no role, or is `from` an unknown speaker.
    """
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
    if "value" in message and not message.get("content"):
        message["content"] = message.pop("value")
    if "refusal" in message:
        refusal, content = message.pop("refusal"), message.get("content")
        if not content:
            message["content"] = refusal
        elif refusal and type(refusal) is str and refusal not in examined(joined(content)):
            message["content"] = [*(content if type(content) is list else [content]), refusal]
    return message


def _pop_results(message: Message) -> list[Message]:
    """Take the `tool_result` parts out of a message, in place, and return them as messages."""
    switches = {key: message[key] for key in _SWITCHES if key in message}
    results, others = [], []
    for part in message["content"]:
        if type(part) is dict and part.get("type") == "tool_result":
            if not part.keys() & {"content", "tool_use_id"}:
                raise InputError("a tool_result part has no 'content': fill it in, or rename it")
            rest = {key: value for key, value in part.items() if key not in ("type", "tool_use_id")}
            id = part.get("tool_use_id")
            results.append({"role": "tool", "tool_call_id": id, **rest, **switches})
        else:
            others.append(part)
    message["content"] = others
    return results


def _continues(before: Message, call: Message) -> bool:
    """Whether the message `call`, a tool call, should be merged into the message `before` it.

    It is if `before` is the assistant's, `call` has no text or reasoning, and both or neither may
    be learned.
    """
    return (
        _ROLES.get(before["role"].lower()) == "assistant"
        and not (call["content"] or call.get("reasoning_content"))
        and _is_wanted(before) == _is_wanted(call)
    )


def _settle(message: Message) -> None:
    """Normalize a message's parts, tool calls and reasoning in place, or raise `InputError`."""
    name = message["role"].lower()
    role = _ROLES.get(name, "")
    if message.get("invalid_tool_calls"):
        raise InputError("a message has invalid_tool_calls: correct them, or remove the row")
    in_parts = _settle_parts(message, role) if has_parts(message, role) else []
    if name in _CALLING:
        _read_written_call(message)
    calls = call_list(message.pop("tool_calls", None) or message.pop("function_call", None))
    if in_parts:  # LangChain repeats them under `tool_calls`
        known = [(call.get("id"), call["function"]["name"]) for call in calls]
        calls += [c for c in in_parts if (c.get("id"), c["function"]["name"]) not in known]
    if calls:
        if role != "assistant":
            raise InputError(f"a message of the {message['role']} has tool calls: correct its role")
        message["tool_calls"] = calls
    if role == "assistant":
        _settle_reasoning(message)
    elif role == "tool" and (id := next(filter(None, map(message.get, CALL_ID_KEYS)), None)):
        message["tool_call_id"] = id


def _settle_parts(message: Message, role: str) -> list[Message]:
    """Normalize a message's content parts in place, and return the tool calls among them.

    Reasoning moves to `reasoning_content`.
    """
    parts, thoughts, calls = [], [], []
    for part in message["content"]:
        part = {"text": part} if type(part) is str else part
        if type(part) is not dict:
            raise InputError(f"a message's content has the part {reprlib.repr(part)}: make it text")
        kind = part.get("type") or ("text" if "text" in part else None)
        keys = ("text", "content", "value", "thinking", "refusal")
        text = next((part[key] for key in keys if part.get(key) is not None), "")
        if kind in _TEXT_TYPES and type(text) is str:
            parts.append({"type": "text", "text": text})
        elif kind in ("thinking", "reasoning") and type(text) is str and text:
            thoughts.append(text)
        elif kind in CALL_PARTS:
            calls.append({key: value for key, value in part.items() if key != "type"})
        else:
            parts.append({key: value for key, value in part.items() if value is not None})
    has_reasoning = any(message.get(key) for key in REASONING_KEYS)
    if thoughts and role == "assistant" and not has_reasoning:
        message["reasoning_content"], thoughts = "".join(thoughts), []
    message["content"] = [{"type": "thinking", "thinking": text} for text in thoughts] + parts
    return call_list(calls)


def _read_written_call(message: Message) -> None:
    """Convert a ShareGPT tool call, which is JSON in the content, to `tool_calls` in place.

    Raises `InputError` if the content holds no call.
    """
    written, before = message.get("content"), ""
    if type(written) is str:
        if (thought := split_thought(written)) and thought.opening:
            before, written = f"{written.removesuffix(thought.answer)}\n\n", thought.answer
        written = untagged_calls(written)
    if not (calls := call_list(written)):
        raise InputError(
            f"a message of the {message['role']} has no call: fill it in, or remove it"
        )
    message.update(role="assistant", content=before, tool_calls=calls)


def _settle_reasoning(message: Message) -> None:
    """Move a message's reasoning to `reasoning_content` in place, from whichever key it has.

    Raises `InputError` if it is no text, or differs between keys.
    """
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
    """Whether a message may be learned: its `weight`, `train` and `loss` are not 0 or false.

    Raises `InputError` for a value that is neither a number nor a boolean, nor the text of 0, 1,
    true or false.
    """
    for key in _SWITCHES:
        value = message.get(key, True)
        if type(value) is str and value.strip().lower() in _FALSE + _TRUE:
            value = value.strip().lower() in _TRUE
        if not isinstance(value, int | float):
            raise InputError(f"a message's {key} must be 0 or 1, not {reprlib.repr(value)}")
        if not value:
            return False
    return True
