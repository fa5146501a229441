"""Small conversations that show how a template behaves."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

from .marks import MarkedTemplate, Rendering

# These words differ in their first letters, so that only a header is common to their turns.
SYSTEM, QUESTION, RESULT, LATER = "Sq7system", "Uq7user", "Tq7result", "Vq7later"
EARLIER, ANSWER, THOUGHT = "Eq7earlier", "Aq7answer", "Rq7thought"
_FUNCTION, _CALL_ID = "fq7function", "call12345"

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
        for arguments in ({"x": "y"}, '{"x": "y"}'):
            function = {"name": _FUNCTION, "arguments": arguments}
            calls = [{"type": "function", "id": _CALL_ID, "function": function}]
            message = self.say("assistant", "") | {"tool_calls": calls}
            if self.render([self.say("user", QUESTION), message]):
                break
        return message

    def result(self) -> Message:
        return self.say("tool", RESULT) | {"name": _FUNCTION, "tool_call_id": _CALL_ID}

    def render(self, messages: list[Message], **variables: Any) -> Rendering | None:
        try:
            return self._template.render(messages, None, **variables)
        except Exception:  # a template may refuse any kind of message, with any error
            return None


class Omissions:
    """Many templates pass over what they do not know, and a model would learn the empty answer."""

    def __init__(self, template: MarkedTemplate) -> None:
        self._samples = {in_parts: Samples(template, in_parts) for in_parts in (False, True)}
        self._omits = lru_cache(256)(self._omits_role)

    def of(self, messages: list[Message]) -> Iterator[str]:
        for message in messages:
            role, in_parts = message["role"], type(message.get("content")) is list
            if self._omits(role, in_parts):
                form = "a list of parts" if in_parts else "a string"
                yield f"messages of the role {reprlib.repr(role)} whose content is {form}"
            if "tool_calls" in message and self._omits_calls and message["tool_calls"]:
                yield "tool calls"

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
    def _omits_calls(self) -> bool:
        samples = self._samples[False]
        call = samples.call()
        # A call's content is an empty string, or missing.
        forms = call, {key: value for key, value in call.items() if key != "content"}
        rendered = [samples.render([samples.say("user", QUESTION), form]) for form in forms]
        return any(sample and _FUNCTION.encode() not in sample.text for sample in rendered)
