"""Puts a conversation into the form that a template expects, found by trying small samples."""

from __future__ import annotations

import json
import re
import reprlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from ...engine.forks import compiled_property
from ...errors import InputError
from .conversation import ROLE_NAMES, Conversation, Message, has_parts, is_text_part, joined
from .limits import LimitError
from .reading import parsed
from .reasoning import THINK_END, THINK_START, disguised, split_thought, tagged
from .schemas import FUNCTION, KEY, SAMPLE_SCHEMA, SchemaForms, wrapped
from .template import ChatTemplate

# The words of the samples, which no template has.
WORDS, MORE_WORDS, THOUGHT, VALUE = "Wq7words", "Mq7more", "Rq7thought", "Vq7value"
QUESTION, CALL_ID, _NO_ROLE = "Uq7", "call12345", "nq7role"
_PYTHON_DICT = re.compile(rf"'(?:{KEY}|text|type)': '|\"type\": ?\"(?:text|thinking)\"")
_KEYS_OF_REASONING = (("thinking", "reasoning_content"), ("reasoning",), ("thought",))
_NOT_CONTENT = {"role", "name", "weight", "train", "loss", "id"}
_MISSING: Any = object()


class Speaker(NamedTuple):
    """How a template takes one role: under which name, and with a string or parts as content."""

    name: str
    takes_string: bool = True


class Forms:
    """Discovers the form of messages that a template takes, and converts conversations to it.

    One instance serves one set of variables, for conversations with tools or for those without.
    `works` is False if the template takes no simple sample.
    """

    def __init__(self, template: ChatTemplate, variables: Mapping[str, Any], has_tools: bool):
        """Try samples to find which system message and tools the template needs, if any."""
        self.template, self.variables = template, variables
        self.speaker = lru_cache(256)(self._speaker)
        self._takes = lru_cache(256)(self._takes_content)
        self._name = lru_cache(256)(self._name_of)
        self.schemas = SchemaForms(template.source, self._text_with_tool)
        self.tools: list[Any] | None = None  # for the samples
        self.opening: list[Message] = []  # the system message, where the template needs one
        self.works = self._find_opening(has_tools)

    def apply(self, chat: Conversation) -> Conversation:
        """Convert a conversation from the common form to the template's."""
        messages = [*map(self.message, chat.messages, chat.roles)]
        tools = chat.tools and [*map(self.schemas.apply, chat.tools)]
        return Conversation(messages, chat.roles, chat.learned, tools)

    def with_last_reasoning(self, chat: Conversation) -> Conversation:
        """Return `chat` with its last answer's reasoning disguised, if the template would cut it.

        Some templates cut it from every turn, since they are written for prompts alone. For the
        others, or if `chat` does not end with an answer that has reasoning, it is returned as it
        is.
        """
        message = chat.messages[-1]
        if not self._cuts_reasoning or chat.roles[-1] != "assistant" or "tool_calls" in message:
            return chat
        reasoning, answer = message.get(self.reasoning_keys[0]), joined(message.get("content"))
        if not reasoning and (thought := split_thought(answer)):
            reasoning, answer = thought.reasoning, thought.answer.lstrip()
        elif not reasoning:
            return chat
        last = {key: value for key, value in message.items() if key not in self.reasoning_keys}
        last["content"] = disguised(tagged(reasoning, answer), (THINK_END,))
        return chat._replace(messages=[*chat.messages[:-1], last])

    def message(self, given: Message, role: str) -> Message:
        """Return a copy of a message of the common form, converted to the template's form.

        Raises `InputError` if it has no content and nothing in its place, such as a tool call or
        reasoning, or if a call's arguments cannot be converted.
        """
        message = given | {"role": self._name(given["role"], role)}
        if role == "assistant":
            self._put_reasoning(message)
        if "tool_calls" in given:
            message["tool_calls"] = [*map(self._call, given["tool_calls"])]
        if "tool_calls" in message and message.get("content") in (None, "", []):
            self._put_no_content(message, self._empty_contents)
        elif "content" in message:
            message["content"] = self._content(message, role)
        elif role == "tool" or "reasoning_content" in given:
            message["content"] = self._content({"content": ""}, role)
        elif not any(key in self.template.source for key in message.keys() - _NOT_CONTENT):
            raise InputError(f"a message of the {role} has no 'content': fill it in, or remove it")
        return message

    def text(self, messages: list[Message], tools: Any = _MISSING, /, **variables: Any) -> str:
        """Render a sample conversation, or return "" if the template refuses it.

        `tools` defaults to the samples' own, and `variables` add to the usual ones. A `LimitError`
        is passed on.
        """
        tools = self.tools if tools is _MISSING else tools
        try:
            return self.template.render(messages, tools, {**self.variables, **variables})
        except LimitError:
            raise
        except Exception:  # a template may refuse any kind of message, with any error
            return ""

    def say(self, role: str, words: str) -> Message:
        """Return a sample message of this role with these words, in the template's form."""
        return _said(role, self.speaker(role), words)

    def calling(self) -> Message:
        """Return a sample message in which the assistant calls a tool, in the template's form."""
        return self.message({"role": "assistant", **_calls({KEY: VALUE})}, "assistant")

    # Roles and content

    def _find_opening(self, has_tools: bool) -> bool:
        """Set the `opening` and `tools` that samples need. Return whether any sample rendered."""
        usual = [wrapped(SAMPLE_SCHEMA)]
        tools = (usual, [SAMPLE_SCHEMA], None) if has_tools else (None, usual)
        for self.tools, has_system, takes_string in product(tools, (0, 1), (True, False)):
            system, user = (_said(r, Speaker(r, takes_string), "Oq7") for r in ("system", "user"))
            self.opening = [system] * has_system
            if "Oq7" in self.text([*self.opening, user, user | {"role": "assistant"}]):
                return True
        self.tools, self.opening = tools[0], []
        return False

    def sample(self, role: str, message: Message, *after: Message) -> str:
        """Render a sample conversation with `message` where its role belongs; "" if it is refused.

        The messages `after` follow it, unless the role is user or system.
        """
        if role == "user":
            return self.text([*self.opening, message, message | {"role": "assistant"}])
        question = self.say("user", QUESTION)
        if role == "system":
            return self.text([message, question, self.say("assistant", "Aq7")])
        before = [*self.opening, question, *([self.calling()] if role == "tool" else [])]
        return self.text([*before, message, *after])

    def _speaker(self, role: str) -> Speaker:
        """Find the role name and content form under which the template prints a role's words."""
        for name, takes_string in product(ROLE_NAMES.get(role, [role]), (True, False)):
            speaker = Speaker(name, takes_string)
            is_printed = _prints(self.sample(role, _said(role, speaker, WORDS)), WORDS)
            if is_printed and (name == role or self._knows(role, speaker)):
                return speaker
        return Speaker(role, role == "user" or self.speaker("user").takes_string)

    def _name_of(self, given: str, role: str) -> str:
        """Return the role name to give the template for a `role` that the data spells `given`."""
        if role not in ROLE_NAMES:
            return given
        usual = self.speaker(role)
        if given == usual.name or role in ("user", "assistant"):
            return usual.name
        return given if self._knows(role, usual._replace(name=given)) else usual.name

    def _knows(self, role: str, speaker: Speaker) -> bool:
        """Whether the template recognizes a role name: it prints it unlike a made-up one."""
        ours, made_up = (
            self.sample(role, _said(role, speaker._replace(name=name), WORDS))
            for name in (speaker.name, _NO_ROLE)
        )
        made_up = made_up.lower().replace(_NO_ROLE, speaker.name.lower())
        return WORDS in ours and ours.lower() != made_up

    def _takes_content(self, role: str, form: str) -> bool:
        """Whether the template prints a role's content given as "parts", "dict" or "list"."""
        record = {KEY: WORDS, "z": MORE_WORDS}
        parts = [_text_part(WORDS), _text_part(MORE_WORDS)]
        content = {"parts": parts, "dict": record, "list": [record]}[form]
        text = self.sample(role, self.say(role, "") | {"content": content})
        return _prints(text, WORDS, MORE_WORDS)

    def _content(self, message: Message, role: str) -> Any:
        """Return a message's content in a form that the template prints for its role."""
        content = message["content"]
        if has_parts(message, role):
            if self._takes(role, "parts") and content:
                return content
            if not all(map(is_text_part, content)) and not self.speaker(role).takes_string:
                return content
            content = joined(content)
        elif type(content) is not str:
            is_record = role == "tool" and type(content) in (dict, list)
            if is_record and self._takes(role, type(content).__name__):
                return content
            content = _json(content)
        return content if self.speaker(role).takes_string else [_text_part(content)]

    # Reasoning

    @compiled_property
    def reasoning_keys(self) -> tuple[str, ...]:
        """The message keys under which to pass reasoning. The default is that of `transformers`."""
        return self._keys_printed or _KEYS_OF_REASONING[0]

    @compiled_property
    def _keys_printed(self) -> tuple[str, ...]:
        """The message keys whose reasoning the template prints, or () if it prints none."""
        for keys in _KEYS_OF_REASONING:
            if THOUGHT in self._answer(WORDS, **dict.fromkeys(keys, THOUGHT)):
                return keys
        return ()

    @compiled_property
    def _takes_thinking_parts(self) -> bool:
        """Whether the template prints reasoning that is a content part of the type "thinking"."""
        parts = [{"type": "thinking", "thinking": THOUGHT}, _text_part(WORDS)]
        return _prints(self._answer(WORDS, content=parts), THOUGHT, WORDS)

    @compiled_property
    def _takes_tags(self) -> bool:
        """Whether `<think>` tags in the content print as reasoning under a key does.

        If the template prints reasoning under no key, it is enough that it knows the tags and
        prints what is in them.
        """
        text = self._answer(tagged(THOUGHT, WORDS))
        if not self._keys_printed:
            return THOUGHT in text and self.template.knows_reasoning_tags
        keyed = self._answer(WORDS, **dict.fromkeys(self._keys_printed, THOUGHT))
        return "".join(text.split()) == "".join(keyed.split())

    @compiled_property
    def _cuts_reasoning(self) -> bool:
        """Whether the template prints no reasoning, though the model may write it when prompted."""
        if not self.template.knows_reasoning_tags or not self.speaker("assistant").takes_string:
            return False
        if self._keys_printed or self._takes_tags or self._takes_thinking_parts:
            return False
        text = self._answer(disguised(tagged(THOUGHT, WORDS), (THINK_END,)))
        prompt = self.text([*self.opening, self.say("user", QUESTION)], add_generation_prompt=True)
        return text.startswith(prompt) and THOUGHT in text.partition(THINK_END)[0]

    def _answer(self, words: str, **more: Any) -> str:
        """Render a sample that ends with an assistant's message of `words` and the keys `more`."""
        return self.sample("assistant", self.say("assistant", words) | more)

    def _put_reasoning(self, message: Message) -> None:
        """Move a message's reasoning, in place, to the key, part or tag that is printed."""
        thought = message.pop("reasoning_content", None)
        if "think>" in joined(message.get("content")):
            thought = self._read_tags(message, thought)
        thought, content = thought and self._disguised(thought), message.get("content")
        if thought and not self._keys_printed and type(content) in (str, list, type(None)):
            parts = content if type(content) is list else [_text_part(content)] if content else []
            if self._takes_thinking_parts:
                message["content"] = [{"type": "thinking", "thinking": thought}, *parts]
                return
            if self._takes_tags and all(map(is_text_part, parts)):
                message["content"] = tagged(thought, joined(parts))
                return
        if thought is not None:
            message.update(dict.fromkeys(self.reasoning_keys, thought))

    def _read_tags(self, message: Message, thought: str | None) -> str | None:
        """Rewrite a content's `<think>` tags in place, and return any reasoning to put in a key.

        `thought` is the reasoning that the message has under a key already.
        """
        content, hide = message["content"], self._disguised
        if type(content) is list and not all(map(is_text_part, content)):
            parts = (_text_part(hide(p["text"])) if is_text_part(p) else p for p in content)
            message["content"] = [*parts]
            return thought
        text = joined(content)
        if thought or (found := split_thought(text)) is None:
            is_cut_off = not thought and text.lstrip().startswith(THINK_START)
            message["content"] = text if is_cut_off else hide(text)
            return thought
        if self._keys_printed and not self._takes_tags:
            message["content"] = hide(found.answer.lstrip())
            return found.reasoning.strip()
        message["content"] = found.opening + hide(found.reasoning) + THINK_END + hide(found.answer)
        return None if self._keys_printed else thought  # an empty key would override the tags

    def _disguised(self, text: str) -> str:
        """Return a text whose `<think>` tags the template will take for ordinary words."""
        return disguised(text) if self.template.knows_reasoning_tags else text

    # Tools

    @compiled_property
    def _call_texts(self) -> dict[tuple[bool, bool], dict[Any, str]]:
        """The renderings of each form of tool call that the template prints properly.

        They are keyed by (the call is flat, its arguments are JSON text), and then by the value
        that stood for the message's empty content.
        """
        texts: dict[tuple[bool, bool], dict[Any, str]] = {}
        for is_flat, is_text in product((False, True), repeat=2):
            if is_flat and texts:
                break
            for empty in ("", _MISSING, None):
                text = self.sample("assistant", self._call_sample(is_flat, is_text, empty))
                is_quoted = is_text and _json({KEY: VALUE}) not in text
                if _prints(text, FUNCTION, VALUE) and not is_quoted:
                    texts.setdefault((is_flat, is_text), {})[empty] = text
        return texts

    @compiled_property
    def _empty_contents(self) -> list[Any]:
        """The values for a call's empty content that work best, and do not print Python's None."""
        form, texts = next(iter(self._call_texts.items()), ((False, False), {"": ""}))
        result = _said("tool", self.speaker("user")._replace(name="tool"), MORE_WORDS)
        after = [result, self.say("assistant", WORDS), self.say("user", WORDS)]
        faults = {
            empty: (
                not self.sample("assistant", self._call_sample(*form, empty), *after),
                text.count("None"),
            )
            for empty, text in texts.items()
        }
        return [empty for empty, fault in faults.items() if fault == min(faults.values())]

    def _call_sample(self, is_flat: bool, is_text: bool, empty: Any) -> Message:
        """Return a sample tool call message: flat or wrapped, with JSON text or an object.

        `empty` is the value that stands for its lack of content: "", None or `_MISSING`.
        """
        calls = _calls(_json({KEY: VALUE}) if is_text else {KEY: VALUE}, is_flat)
        self._put_no_content(message := self.say("assistant", "") | calls, [empty])
        return message

    def _put_no_content(self, message: Message, choices: list[Any]) -> None:
        """Set the content of a message without text, in place, to an empty value among `choices`.

        They may be "", None, and `_MISSING` for no key. The message's own kind is kept if it is
        among them, and otherwise the first is used.
        """
        given = _MISSING if message.get("content") is None else ""
        empty = given if given in choices else choices[0]
        if empty is _MISSING:
            message.pop("content", None)
        else:
            message["content"] = None if empty is None else self.say("assistant", "")["content"]

    @compiled_property
    def _call_form(self) -> tuple[bool, Callable[[Any], Any]]:
        """Whether the template takes flat tool calls, and a function to convert arguments."""
        is_flat = any(is_flat for is_flat, _ in self._call_texts)
        of_object, of_text = (self._call_texts.get((is_flat, form)) for form in (False, True))
        if of_object == of_text:
            return is_flat, lambda arguments: arguments
        return is_flat, _as_object if of_object else _as_text

    def _call(self, call: Message) -> Message:
        """Convert one tool call from OpenAI's form to the template's."""
        is_flat, convert = self._call_form
        function: Message = call["function"] | {"arguments": convert(call["function"]["arguments"])}
        if is_flat:
            return function | ({"id": call["id"]} if "id" in call else {})
        return call | {"function": function}

    def _text_with_tool(self, tool: Message) -> str:
        """Render a sample that offers this tool, with a system prompt if the tool needs one."""
        question = self.say("user", WORDS)
        text = self.text([*self.opening, question], [tool])
        if FUNCTION in text:
            return text
        return self.text([self.say("system", MORE_WORDS), question], [tool]) or text


def _said(role: str, speaker: Speaker, words: str) -> Message:
    """Return a sample message with these words, in the form that `speaker` describes."""
    content = words if speaker.takes_string else [_text_part(words)]
    more = {"name": FUNCTION, "tool_call_id": CALL_ID} if role == "tool" else {}
    return {"role": speaker.name, "content": content, **more}


def _calls(arguments: Any, is_flat: bool = False) -> Message:
    """Return the `tool_calls` field of a sample message, with one call of these arguments."""
    function = {"name": FUNCTION, "arguments": arguments}
    call = function if is_flat else {"type": "function", "function": function}
    return {"tool_calls": [call | {"id": CALL_ID}]}


def _text_part(text: str) -> Message:
    """Return a text as a typed part of a message's content."""
    return {"type": "text", "text": text}


def _prints(text: str, *words: str) -> bool:
    """Tell whether a sample's text has all the words, and not as the dump of a part or a dict."""
    return all(each in text for each in words) and not _PYTHON_DICT.search(text)


def _json(value: Any) -> str:
    """Return a value as JSON text, without escaping characters outside ASCII."""
    return json.dumps(value, ensure_ascii=False)


def _as_text(arguments: Any) -> str:
    """Return a tool call's arguments as JSON text. A string is returned as it is."""
    return arguments if type(arguments) is str else _json(arguments)


def _as_object(arguments: Any) -> Any:
    """Return a tool call's arguments as a dict, or raise `InputError` if they are no object."""
    wanted = "this chat template needs the arguments of tool calls as an object"
    if type(arguments) is str:
        arguments = parsed(arguments, wanted) if arguments.strip() else {}
    if arguments not in (None, []) and type(arguments) is not dict:
        raise InputError(f"{wanted}, not {reprlib.repr(arguments)}")
    return arguments or {}
