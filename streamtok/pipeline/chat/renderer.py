"""Renders the cells of one input row: its messages, completion, tools, system prompt and kwargs."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

from ...errors import InputError
from .calls import CALL_TAG, RESULT_TAG
from .conversation import Conversation, conversation_of, is_message, joined, with_system
from .forms import WORDS, Forms
from .layouts import Layouts
from .options import ChatSettings
from .reading import message_list, tool_list, variables_of
from .rows import AddedTexts, ChatRow, RowMaker
from .schemas import function_of, wrapped
from .template import compiled
from .watching import examined

_LONGEST_SWITCH = 24
_TOOLS_TAG = "<tools>"
# The start of a list of messages in broken JSON, or as Python prints one.
_LIKE_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'](role|from|content)["']\s*:""")


class Renderer:
    """Renders conversations, each with the right template and variables. Threads may share it."""

    def __init__(self, settings: ChatSettings, added: AddedTexts) -> None:
        """Set the templates' variables and date, and try a template so that it fails early."""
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

        `others` are the row's completion, tools, system prompt, template variables and functions.
        Raises `InputError` if the conversation is refused.
        """
        messages = chat if type(chat) is list and chat else self._prompt(chat)
        first, tools, variables = 0, self._tools, None
        if others:
            messages, first, tools, variables = self._read(messages, *others)
        if variables and _switches(variables) != variables:
            return self._rows(variables, messages, tools, (first, may_split))
        own = json.dumps(variables) if variables else "{}"
        if tools:  # the layouts do not look into them, so they need their final form
            tools = [*map(self._maker(True, own).forms.schemas.apply, tools)]
        return self._layouts(bool(tools), own).rows(messages, tools, (first, may_split))

    def _prompt(self, cell: Any) -> list[Any]:
        """Return the messages in a cell of the conversation column, or raise `InputError` if none.

        Where the column holds prompts (there is a completion column or a generation prompt), plain
        text is one message of the user's, and is refused if it has been through a chat template.
        """
        settings = self._settings
        is_prompt = settings.columns.completion_column or settings.add_generation_prompt
        if not is_prompt or not _is_plain_text(cell):
            return message_list(cell)
        if cell.lstrip().startswith(self._maker(not settings.template, "{}").markers):
            raise InputError(
                "the prompt has been through a chat template already: encode it as plain text, "
                "with streamtok.encoder (without --chat)"
            )
        return [{"role": "user", "content": cell}]

    def _read(
        self,
        messages: list[Any],
        completion: Any,
        tools: Any,
        system: Any,
        kwargs: Any,
        functions: Any,
    ) -> tuple[list[Any], int, list[Any], dict[str, Any]]:
        """Return a row's messages, the number of the first to learn, its tools and variables.

        Raises `InputError` for a malformed cell, or a completion that repeats its prompt.
        """
        if _is_plain_text(completion):
            completion = [{"role": "assistant", "content": completion}]
        rest = [] if completion is None else message_list(completion, "completion")
        if rest and _repeats(rest, messages):
            raise InputError(
                "the completion begins with the whole prompt: encode that column alone, with "
                "train_on='last' to learn only its last message"
            )
        if system is not None and system != [] and (type(system) is not str or system.strip()):
            messages = with_system(messages, system, "system" in self._settings.ignore)
        variables = {} if kwargs is None else dict(variables_of(kwargs))
        in_kwargs = variables.pop("tools", None)
        if functions is not None:
            tools = tool_list(tools)
            names = [function_of(tool).get("name") for tool in tools]
            more = map(wrapped, tool_list(functions, "functions"))
            tools = tools + [tool for tool in more if tool["function"].get("name") not in names]
        tools = tool_list(tools) or tool_list(in_kwargs) or (self._tools if tools is None else [])
        return messages + rest, len(messages) if rest else 0, tools, variables

    def _rows(
        self, own: Mapping[str, Any], messages: list[Any], tools: list[Any], key: tuple[int, bool]
    ) -> list[ChatRow]:
        """Render a conversation through its template, without the cache of layouts.

        `own` are its own variables. `key` is the first message to learn, and whether it may take
        several rows.
        """
        first, may_split = key
        chat = conversation_of(messages, first, self._settings.train_on)
        if tools and self._settings.template and _lists_tools(chat, tools):
            tools = []
        # Only switches are given to the samples, so that rows with other texts share them.
        maker = self._maker(bool(tools), json.dumps(_switches(own)) if own else "{}")
        if own and not maker.forms.works:
            maker = self._maker(bool(tools), json.dumps(own))
        variables = {**self._variables, **own}
        variables["add_generation_prompt"] = self._settings.add_generation_prompt
        return maker.rows(chat._replace(tools=tools or None), variables, may_split)

    def _new_maker(self, has_tools: bool, own: str) -> RowMaker:
        """Build the `RowMaker` for chats with or without tools, and the JSON variables `own`.

        Raises `InputError` if no template serves, or it prints a BOS or EOS that the tokenizer does
        not name.
        """
        settings = self._settings
        source = (has_tools and settings.tool_template) or settings.template
        if source is None:
            raise InputError("the tokenizer has no template for a conversation without tools")
        forms = Forms(compiled(source), self._variables | json.loads(own), has_tools)
        self._check_tokens(forms)
        return RowMaker(forms, settings, self._added)

    def _new_layouts(self, has_tools: bool, own: str) -> Layouts:
        """Build the cache of layouts for chats with or without tools, and the variables `own`."""
        maker = self._maker(has_tools, own)
        template = maker.forms.template
        barred = [*template.tags, *maker.markers, CALL_TAG, RESULT_TAG, _TOOLS_TAG]
        return Layouts(partial(self._rows, json.loads(own)), template.cut, barred)

    def _check_tokens(self, forms: Forms) -> None:
        """Raise `InputError` if the template prints a BOS or EOS that no config or option names."""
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


def _is_plain_text(cell: Any) -> bool:
    """Whether a cell is a string of ordinary text, and not the JSON of messages, even broken."""
    if type(cell) is not str:
        return False
    if cell.lstrip()[:1] not in ("[", "{"):
        return True
    try:
        value = json.loads(cell)
    except (ValueError, RecursionError):
        return not _LIKE_MESSAGES.match(cell)
    return not any(map(is_message, value if type(value) is list else [value]))


def _repeats(completion: list[Any], prompt: list[Any]) -> bool:
    """Whether a completion begins with the messages of its prompt, in whichever form."""
    first = completion[0]
    if len(completion) == 1 or (type(first) is dict and first.get("role") == "assistant"):
        return completion[: len(prompt)] == prompt
    ours, theirs = (
        [(role, joined(m.get("content"))) for m, role, _ in chat.entries() if role != "system"]
        for chat in (conversation_of(each, 0, "all") for each in (prompt, completion))
    )
    return bool(ours) and theirs[: len(ours)] == ours


def _lists_tools(chat: Conversation, tools: list[Any]) -> bool:
    """Whether the system prompt has every tool within `<tools>` tags, as Hermes's data does."""
    prompt = joined(chat.messages[0].get("content")) if chat.roles[0] == "system" else ""
    if _TOOLS_TAG not in prompt:
        return False
    listed = examined(prompt).partition(_TOOLS_TAG)[2].rpartition("</tools>")[0]
    names = (re.escape(str(function_of(tool).get("name"))) for tool in tools)
    return all(re.search(f"[\"']{name}[\"']", listed) for name in names)


def _switches(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Return the variables that may choose a mode: booleans, numbers, None and short strings.

    `enable_thinking` is one. Longer texts, lists and dicts are left out.
    """
    return {
        name: value
        for name, value in variables.items()
        if type(value) in (bool, int, float, type(None))
        or (type(value) is str and len(value) <= _LONGEST_SWITCH)
    }
