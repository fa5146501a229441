"""Compiles a chat template, and renders messages with it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import Template, TemplateSyntaxError, nodes

from ...engine.forks import compiled_property
from ...errors import InputError
from .limits import BUDGET, Budget
from .reasoning import THINK_END, THINK_START, undisguised
from .sandbox import GENERATION_END, GENERATION_START, ROUND_MARK, Sandbox
from .watching import WatchingSandbox

TAG = re.compile(r"<[^<>\s]+>|\[/?[A-Z_]+\]")

_LOOKING = (nodes.Call, nodes.Compare, nodes.Operand, nodes.Assign)
_UNSET = {
    "documents": None,
    "add_generation_prompt": False,
    GENERATION_START: "",
    GENERATION_END: "",
    ROUND_MARK: "",
}


class ChatTemplate:
    """A template in Jinja's sandbox. Raises `InputError` if the source is not valid Jinja."""

    def __init__(self, source: str) -> None:
        """Compile the source, and collect the variables it names and the tags it looks for."""
        self.source = source
        self._sandbox = Sandbox()
        try:
            tree = self._sandbox.parse(source)
            self._plain = self._sandbox.load(source)
        except TemplateSyntaxError as error:
            cause = f"line {error.lineno}: {error.message}"
            raise InputError(f"the chat template is not valid Jinja ({cause})") from None
        except (SyntaxError, RecursionError, MemoryError) as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"the chat template is not valid Jinja ({cause})") from None
        self.variables = {name.name for name in tree.find_all(nodes.Name)}
        self.knows_reasoning_tags = "think>" in source
        # The tags at which it may take a message's text apart.
        self.tags = tuple(sorted({THINK_START, THINK_END, *_tags_looked_for(tree)}))
        self._tag = re.compile(f"({'|'.join(map(re.escape, self.tags))})")

    def render(
        self,
        messages: list[Any],
        tools: Any,
        variables: Mapping[str, Any],
        is_watched: bool = False,
    ) -> str:
        """Render messages to text. This can raise `LimitError`, or any error of the template's.

        With `is_watched`, what the template does with stand-ins is reported to the current `Watch`.
        """
        template = self._watched if is_watched else self._plain
        given = {**self._sandbox.globals, **_UNSET, **variables}
        given.update(messages=messages, tools=tools)
        token = BUDGET.set(Budget(len(messages)))
        try:  # `Template.render`, without its copies of the variables
            text = "".join(template.root_render_func(template.new_context(given, shared=True)))
        finally:
            BUDGET.reset(token)
        return undisguised(text) if self.knows_reasoning_tags else text

    def cut(self, text: str) -> list[str]:
        """Split a text into alternating items: white space and `tags`, then words, and so on.

        " a</think>b" gives " ", "a", "</think>", "b", "".
        """
        has_tags = ("<" in text or "[" in text) and self._tag.search(text)
        if not has_tags and text and text == text.strip():
            return ["", text, ""]
        pieces = [""]
        stretches = self._tag.split(text) if has_tags else (text,)
        for place, stretch in enumerate(stretches):
            if place % 2 or not (words := stretch.strip()):
                pieces[-1] += stretch
            else:
                start = stretch.index(words[0])
                pieces[-1] += stretch[:start]
                pieces += words, stretch[start + len(words) :]
        return pieces

    @compiled_property
    def _watched(self) -> Template:
        """The template compiled to report what it does with stand-ins. It is built on first use."""
        return WatchingSandbox().load(self.source)


@lru_cache(maxsize=16)
def compiled(source: str) -> ChatTemplate:
    """Return the template of this source, compiled once in a process."""
    return ChatTemplate(source)


def _tags_looked_for(node: nodes.Node) -> Iterator[str]:
    """Yield each tag, such as `</think>`, that a template compares, assigns or passes to a call.

    Only a string constant that is the tag alone counts.
    """
    for child in node.iter_child_nodes():
        if not isinstance(child, nodes.Const):
            yield from _tags_looked_for(child)
        elif isinstance(node, _LOOKING) and TAG.fullmatch(tag := str(child.value).strip()):
            yield tag
