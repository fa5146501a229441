"""Small conversations that show how a template behaves."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

from .marks import MarkedTemplate, Rendering
from .messages import SHAREGPT_ROLES

# These words differ in their first letters, so that only a header is common to their turns.
SYSTEM, QUESTION, RESULT, LATER = "Sq7system", "Uq7user", "Tq7result", "Vq7later"
EARLIER, ANSWER, THOUGHT, ARGUMENT = "Eq7earlier", "Aq7answer", "Rq7thought", "Wq7argument"
_FUNCTION, _CALL_ID = "fq7function", "call12345"
_OMITTED = "the chat template does not print {}: change the messages, or the template"

Message = dict[str, Any]


class Samples:
    """`in_parts` is for templates that take no plain string as content."""

    def __init__(self, template: MarkedTemplate, in_parts: bool) -> None:
        self._template, self._in_parts = template, in_parts

    def say(self, role: str, words: str) -> Message:
        content = [{"type": "text", "text": words}] if self._in_parts else words
        return {"role": role, "content": content}

    def call(self) -> Message:
        """Some templates take arguments only as a dict, and some only as JSON text."""
        for arguments in ({"x": ARGUMENT}, f'{{"x": "{ARGUMENT}"}}'):
            function = {"name": _FUNCTION, "arguments": arguments}
            calls = [{"type": "function", "id": _CALL_ID, "function": function}]
            message = self.say("assistant", "") | {"tool_calls": calls}
            if self.render([self.say("user", QUESTION), message]):
                break
        return message

    def result(self) -> Message:
        return self.say("tool", RESULT) | {"name": _FUNCTION, "tool_call_id": _CALL_ID}

    def render(
        self, messages: list[Message], tools: Any = None, **variables: Any
    ) -> Rendering | None:
        try:
            return self._template.render(messages, tools, **variables)
        except Exception:  # a template may refuse any kind of message, with any error
            return None


class Omissions:
    """Many templates pass over what they do not know, and a model would learn the empty answer."""

    def __init__(self, template: MarkedTemplate) -> None:
        self._samples = {in_parts: Samples(template, in_parts) for in_parts in (False, True)}
        self._omits = lru_cache(256)(self._omits_role)

    def of(self, messages: list[Message], tools: Any) -> Iterator[str]:
        """Yield a warning for each thing that would not be learned as the user expects."""
        if tools and self._omits_tools:
            yield "the chat template does not print the tools: choose one that does, or give none"
        for message in messages:
            role, content = message["role"], message.get("content")
            if self._omits(role, in_parts := type(content) is list):
                form = "a list of parts" if in_parts else "a string"
                yield _OMITTED.format(f"the role {reprlib.repr(role)} with {form} as content")
            if "tool_calls" in message:
                if self._omits_calls and message["tool_calls"]:
                    yield _OMITTED.format("tool calls")
            elif content is None and role in ("user", "assistant"):
                yield f"a message of the {role} has no 'content': fill it in, or remove the row"
            if role != "assistant" and SHAREGPT_ROLES.get(role.lower()) == "assistant":
                yield f"the role {role!r} is not learned: call it 'assistant'"

    def _omits_role(self, role: str, in_parts: bool) -> bool:
        samples = self._samples[in_parts]
        question, message = samples.say("user", QUESTION), samples.result() | {"role": role}
        before = [] if role in ("system", "developer", "user") else [question]
        before += [samples.call()] if role in ("tool", "ipython") else []
        after = [question] if role in ("system", "developer") else []
        sample = samples.render([*before, message, *after])
        if sample is None:
            return False
        return (
            RESULT.encode() not in sample.text or b"'text': '%s'" % RESULT.encode() in sample.text
        )

    @cached_property
    def _omits_tools(self) -> bool:
        """Some templates print them only after a system message."""
        parameters = {"type": "object", "properties": {}, "required": []}
        function = {"name": _FUNCTION, "description": "", "parameters": parameters}
        tools = [{"type": "function", "function": function}]
        same = []
        for samples in self._samples.values():
            chat = [samples.say("user", QUESTION), samples.say("assistant", ANSWER)]
            for messages in (chat, [samples.say("system", SYSTEM), *chat]):
                if bare := samples.render(messages):
                    given = samples.render(messages, tools)
                    same.append(given is not None and given.text == bare.text)
        return bool(same) and all(same)

    @cached_property
    def _omits_calls(self) -> bool:
        samples = self._samples[False]
        call = samples.call()
        # A call's content is an empty string, or missing.
        forms = call, {key: value for key, value in call.items() if key != "content"}
        rendered = [samples.render([samples.say("user", QUESTION), form]) for form in forms]
        return any(sample and _FUNCTION.encode() not in sample.text for sample in rendered)
