"""Finds where each part of a conversation lies in its rendered text, and which are left out.

The conversation is rendered a second time with marks around the words of each part. The marks are
digits, which pass through trimming, JSON and any way of gathering text. Whatever the marks lead
the template to do, the result is always the text of the plain rendering.
"""

from __future__ import annotations

import re
import secrets
from collections.abc import Mapping
from os.path import commonprefix
from typing import Any, NamedTuple

from .conversation import Conversation, Message, has_parts, is_text_part
from .sandbox import GENERATION_END, GENERATION_START
from .schemas import function_of
from .template import ChatTemplate
from .watching import is_watching

# No text holds it by chance, and it never reaches a result. Its only 9 comes first, so that no
# digits beside it make a second one. After it come a digit for the kind of mark, and a number.
_MARK = "9" + "".join(secrets.choice("012345678") for _ in range(15))
_START, _END, _POINT, _BLOCK_START, _BLOCK_END = "01234"
_MARKS = re.compile(rf"{_MARK}([0-4])([0-9]{{7}})")
_BLOCK_MARKS = {
    GENERATION_START: f"{_MARK}{_BLOCK_START}0000000",
    GENERATION_END: f"{_MARK}{_BLOCK_END}0000000",
}
_OWN_KEYS = {"role", "content", "tool_calls", "tool_responses"}
# The kind of the content of each role's messages. A kind is what `ignore` can name.
_KINDS = {"system": "system", "tool": "tool_calls"}

Span = tuple[int, int]


class ChatPart(NamedTuple):
    """One piece of a conversation's text, such as a message's content or a call's argument."""

    words: str
    kind: str  # content, reasoning, system, tool_calls or tools
    message: int = -1
    role: str = ""
    call: int = -1  # of a called function's name: the number of the call in its message

    @property
    def is_name(self) -> bool:
        """Whether it names a called function, which its result's header may repeat."""
        return self.call >= 0


class Rendering(NamedTuple):
    """A conversation's rendered text, with the place of each part. Places count characters."""

    text: str
    found: list[tuple[int, int, ChatPart]]  # the start and end of each part, in the text's order
    missing: list[ChatPart]
    quoted: list[Span]  # other strings that hold turn markers, such as a tool's description
    blocks: list[Span]  # the spans of `{% generation %}` blocks


class Marking:
    """Locates a conversation's parts, by rendering it with a numbered mark around each.

    `reasoning_keys` are the message keys that hold reasoning, and `markers` matches turn markers.
    """

    def __init__(
        self,
        template: ChatTemplate,
        reasoning_keys: tuple[str, ...],
        markers: re.Pattern[str] | None,
    ) -> None:
        """Keep the template, the keys of reasoning and the turn markers. No part is marked yet."""
        self._template, self._reasoning_keys, self._markers = template, reasoning_keys, markers
        self._parts: list[ChatPart] = []

    def render(self, chat: Conversation, variables: Mapping[str, Any], text: str) -> Rendering:
        """Return where each part lies in `text`, the plain rendering, and which are missing."""
        tools = chat.tools and [*map(self._tool, self._quoting(chat.tools))]
        pairs = enumerate(zip(chat.messages, chat.roles, strict=True))
        messages = [self._message(message, at, role) for at, (message, role) in pairs]
        nested = {k: self._quoting(v) for k, v in variables.items() if type(v) in (list, dict)}
        marked = self._template.render(
            messages, tools, {**variables, **nested, **_BLOCK_MARKS}, is_watching()
        )
        pieces = _MARKS.split(marked)
        found, quoted, blocks, seen = self._read(pieces)
        if (stripped := "".join(pieces[::3])) != text:
            found, seen = self._aligned(pieces, text)
            quoted, blocks = _found_again(quoted, stripped, text), []
        parts = self._parts
        missing = [part for at, part in enumerate(parts) if at not in seen and part.kind]
        return Rendering(text, found, missing, quoted, blocks)

    def _message(self, message: Message, at: int, role: str) -> Message:
        """Return a copy of message number `at`, with marks around each of its parts."""
        marked = dict(message)
        content, kind = message.get("content"), _KINDS.get(role, "content")
        if has_parts(message, role):
            marked["content"] = [self._part(part, kind, at, role) for part in message["content"]]
        elif content:
            marked["content"] = self._strings(content, kind, at, role)
        if len(message) == 2 and content is not None:
            return marked
        thought = None
        for key in (key for key in message if key not in _OWN_KEYS):
            if key in self._reasoning_keys and role == "assistant":
                marked[key] = thought = thought or self._text(message[key], "reasoning", at, role)
            else:
                marked[key] = self._quoting(message[key])
        if "tool_calls" in message:
            marked["tool_calls"] = [
                self._call(c, at, n) for n, c in enumerate(message["tool_calls"])
            ]
        if results := message.get("tool_responses"):  # kept in the assistant's message
            marked["tool_responses"] = self._strings(results, "tool_calls", at, "tool")
        return marked

    def _part(self, part: Message, kind: str, at: int, role: str) -> Any:
        """Return a copy of one item of a content list, with marks around its text.

        `kind` is the `ChatPart` kind of the text, and `at` and `role` are its message's number and
        role.
        """
        if is_text_part(part):
            return part | {"text": self._text(part["text"], kind, at, role)}
        if part.get("type") == "thinking" and type(part.get("thinking")) is str:
            return part | {"thinking": self._text(part["thinking"], "reasoning", at, role)}
        return self._quoting(part)

    def _call(self, call: Message, at: int, number: int) -> Message:
        """Return a copy of a tool call, with marks around its name and its string arguments.

        It is call `number` of message `at`.
        """
        function = call.get("function", call)
        name = self._marked(ChatPart(function["name"], "tool_calls", at, "assistant", number))
        arguments = self._strings(function["arguments"], "tool_calls", at, "assistant")
        marked: Message = function | {"name": name, "arguments": arguments}
        if function is call:
            return marked
        return {k: marked if k == "function" else self._quoting(v) for k, v in call.items()}

    def _tool(self, tool: Message) -> Message:
        """Return a copy of a tool's schema, with a mark after its name.

        None goes before the name, since a template may sort by it.
        """
        function = function_of(tool)
        if type(name := function.get("name")) is not str:
            return tool
        self._parts.append(ChatPart(name, "tools"))
        marked = function | {"name": f"{name}{_MARK}{_POINT}{len(self._parts) - 1:07}"}
        return marked if function is tool else tool | {"function": marked}

    def _strings(self, value: Any, kind: str, at: int, role: str) -> Any:
        """Return a copy of a JSON value, with its string values marked as parts of message `at`."""
        if type(value) is str:
            return self._text(value, kind, at, role)
        if type(value) is list:
            return [self._strings(item, kind, at, role) for item in value]
        if type(value) is dict:
            return {self._quoting(k): self._strings(v, kind, at, role) for k, v in value.items()}
        return value

    def _text(self, text: str, kind: str, at: int, role: str) -> str:
        """Return a text of message `at` with marks around its words, and register them as parts.

        The tags that the template looks for, and the white space around the words, stay outside the
        marks.
        """
        pieces = self._template.cut(text)
        if pieces == ["", text, ""]:  # as most are
            return self._marked(ChatPart(text, kind, at, role))
        for place in range(1, len(pieces), 2):
            # What comes before a tag is reasoning, if a template leaves it out.
            is_thought = kind == "content" and role == "assistant" and pieces[place + 1].strip()
            part = ChatPart(pieces[place], "reasoning" if is_thought else kind, at, role)
            pieces[place] = self._marked(part)
        if any(pieces[::2]):
            pieces[::2] = map(self._quoting, pieces[::2])
        return "".join(pieces)

    def _marked(self, part: ChatPart) -> str:
        """Register a part, and return its words between its numbered start and end marks."""
        number = f"{len(self._parts):07}"
        self._parts.append(part)
        return f"{_MARK}{_START}{number}{part.words}{_MARK}{_END}{number}"

    def _quoting(self, value: Any) -> Any:
        """Return a value that is no part, such as a description, with its turn markers marked."""
        if not value or self._markers is None or not self._markers.search(str(value)):
            return value
        if type(value) is list:
            return [*map(self._quoting, value)]
        if type(value) is dict:
            return {self._quoting(key): self._quoting(item) for key, item in value.items()}
        return self._markers.sub(lambda match: self._marked(ChatPart(match[0], "")), str(value))

    def _read(
        self, pieces: list[str]
    ) -> tuple[list[tuple[int, int, ChatPart]], list[Span], list[Span], set[int]]:
        """Read the marks in a rendering. Return its parts, quoted markers, blocks and part numbers.

        `pieces` is the marked text, split by `_MARKS`.
        """
        found, quoted, blocks, seen = [], [], [], set()
        at, start, opened, open_blocks = len(pieces[0]), 0, "", []
        for kind, number, text in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            if kind == _START:
                start, opened = at, number
            elif kind == _END and number == opened:
                part = self._parts[index := int(number)]
                if not part.kind:
                    quoted.append((start, at))
                elif not (part.is_name and index in seen):
                    found.append((start, at, part))
                seen.add(index)
            elif kind == _POINT:
                seen.add(int(number))
            elif kind == _BLOCK_START:
                open_blocks.append(at)
            elif kind == _BLOCK_END and open_blocks:
                blocks.append((open_blocks.pop(), at))
            at += len(text)
        return found, quoted, sorted(blocks), seen

    def _aligned(
        self, pieces: list[str], text: str
    ) -> tuple[list[tuple[int, int, ChatPart]], set[int]]:
        """Find the parts in the plain `text` by searching, where the marks changed the rendering.

        That happens if a template tests a part's length, say. Return the parts and their numbers.
        """
        found, seen = [], set()
        at, before = 0, pieces[0]
        for place in range(1, len(pieces), 3):
            kind, number, printed = pieces[place : place + 3]
            part = self._parts[index := int(number)] if kind in (_START, _POINT) else None
            if part is None or kind == _POINT or not part.kind or (part.is_name and index in seen):
                seen.update([index] if part and part.words in text else [])
                before += printed
                continue
            is_whole = pieces[place + 3 : place + 5] == [_END, number]
            words = printed if is_whole and printed in text else part.words
            shared = len(commonprefix([before, text[at : at + len(before)]]))  # noqa: RUF071
            if (start := text.find(words, at + shared)) >= 0 or (
                start := text.find(words, at)
            ) >= 0:
                at, before = start + len(words), ""
                found.append((start, at, part))
                seen.add(index)
        return found, seen


def _found_again(spans: list[Span], source: str, text: str) -> list[Span]:
    """Map spans of `source` to the spans of `text` that hold the same occurrence of their string.

    A span whose string occurs too few times in `text` is left out.
    """
    again = []
    for start, end in spans:
        places = [match.span() for match in re.finditer(re.escape(source[start:end]), text)]
        again += places[source.count(source[start:end], 0, start) :][:1]
    return again
