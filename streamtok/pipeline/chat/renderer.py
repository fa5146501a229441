"""Renders the cells of one input row: its messages, completion, tools, system prompt and kwargs."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

from ...errors import InputError
from .conversation import conversation_of, with_system
from .forms import WORDS, Forms
from .layouts import Layouts
from .options import ChatSettings
from .reading import message_list, tool_list, variables_of
from .rows import AddedTexts, ChatRow, RowMaker
from .template import compiled

_LONGEST_SWITCH = 24


class Renderer:
    """Renders conversations, each with the right template and variables. Threads may share it."""

    def __init__(self, settings: ChatSettings, added: AddedTexts) -> None:
        self._settings, self._added = settings, added
        self._variables = {**settings.variables}
        self._tools = tool_list(self._variables.pop("tools", None))
        now = datetime.fromisoformat(settings.date) if settings.date else datetime.min
        self._variables["strftime_now"] = lambda format: now.strftime(format)
        self._maker = lru_cache(64)(self._new_maker)
        self._layouts = lru_cache(16)(self._new_layouts)
        # A template that is broken or never ends is reported now, and not for each row.
        self._maker(bool(self._tools) or not settings.template, "{}")

    def rows(self, may_split: bool, chat: Any, *others: Any) -> list[ChatRow]:
        """Render one conversation as rows of text: one, or several if `may_split`.

        `others` are the row's completion, tools, system prompt and template variables.
        """
        messages = chat if type(chat) is list and chat else message_list(chat)
        first, tools, variables = 0, self._tools, None
        if others:
            messages, first, tools, variables = self._read(messages, *others)
        if tools or (variables and _switches(variables) != variables):
            return self._rows(tools, variables or {}, messages, (first, may_split))
        layouts = self._layouts(json.dumps(variables) if variables else "{}")
        return layouts.rows(messages, (first, may_split))

    def _read(
        self, messages: list[Any], completion: Any, tools: Any, system: Any, kwargs: Any
    ) -> tuple[list[Any], int, list[Any], dict[str, Any]]:
        """Combine a row's cells into messages, the first to learn, tools and variables."""
        rest = [] if completion is None else message_list(completion, "completion")
        if rest and rest[: len(messages)] == messages:
            raise InputError(
                "the completion begins with the whole prompt: encode that column alone, with "
                "train_on='last' to learn only its last message"
            )
        if system is not None and system != [] and (type(system) is not str or system.strip()):
            messages = with_system(messages, system, "system" in self._settings.ignore)
        variables = {} if kwargs is None else dict(variables_of(kwargs))
        in_kwargs = variables.pop("tools", None)
        tools = tool_list(tools) or tool_list(in_kwargs) or (self._tools if tools is None else [])
        return messages + rest, len(messages) if rest else 0, tools, variables

    def _rows(
        self, tools: list[Any], own: Mapping[str, Any], messages: list[Any], key: tuple[int, bool]
    ) -> list[ChatRow]:
        """Render a conversation through its template, without the cache of layouts.

        `own` are its own variables. `key` is the first message to learn, and whether it may take
        several rows.
        """
        first, may_split = key
        chat = conversation_of(messages, first, self._settings.train_on)
        # Only switches are given to the samples, so that rows with other texts share them.
        maker = self._maker(bool(tools), json.dumps(_switches(own)) if own else "{}")
        if own and not maker.forms.works:
            maker = self._maker(bool(tools), json.dumps(own))
        variables = {**self._variables, **own}
        variables["add_generation_prompt"] = self._settings.add_generation_prompt
        return maker.rows(chat._replace(tools=tools or None), variables, may_split)

    def _new_maker(self, has_tools: bool, own: str) -> RowMaker:
        """Build the `RowMaker` for chats with or without tools, and the JSON variables `own`."""
        settings = self._settings
        source = (has_tools and settings.tool_template) or settings.template
        if source is None:
            raise InputError("the tokenizer has no template for a conversation without tools")
        forms = Forms(compiled(source), self._variables | json.loads(own), has_tools)
        self._check_tokens(forms)
        return RowMaker(forms, settings, self._added)

    def _new_layouts(self, own: str) -> Layouts:
        """Build the cache of layouts for chats without tools, and the JSON variables `own`."""
        maker = self._maker(False, own)
        template = maker.forms.template
        render = partial(self._rows, [], json.loads(own))
        return Layouts(render, template.cut, [*template.tags, *maker.markers])

    def _check_tokens(self, forms: Forms) -> None:
        """Raise `InputError` if the template would print nothing for an unnamed BOS or EOS."""
        unnamed = {name: f"<{name}>" for name in self._settings.unnamed_tokens}
        if not unnamed.keys() & forms.template.variables:
            return
        forms = Forms(forms.template, {**forms.variables, **unnamed}, bool(forms.tools))
        sample = [*forms.opening, *(forms.say(role, WORDS) for role in ("user", "assistant") * 2)]
        text = forms.text(sample)
        for name, token in unnamed.items():
            others = {key: value for key, value in forms.variables.items() if key != name}
            without = Forms(forms.template, others, bool(forms.tools)).text(sample)
            if token in text and without in ("", text.replace(token, "")):
                raise InputError(
                    f"the chat template prints {name}, which the tokenizer does not name: pass the "
                    f"model's folder or Hub id, or set {name} in chat_template_kwargs"
                )


def _switches(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Return the variables that choose a mode, such as `enable_thinking`, and not those of text."""
    return {
        name: value
        for name, value in variables.items()
        if type(value) in (bool, int, float, type(None))
        or (type(value) is str and len(value) <= _LONGEST_SWITCH)
    }
