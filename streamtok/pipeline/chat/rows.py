"""Turns one conversation into rows of text, in which each of its parts is printed."""

from __future__ import annotations

import re
import reprlib
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import combinations, pairwise
from typing import Any, NamedTuple

from ...engine.forks import compiled_property
from ...errors import InputError
from .borders import REMEDY, TurnBorders
from .conversation import Conversation, has_parts, is_text_part
from .forms import Forms
from .limits import LimitError
from .options import ChatSettings
from .parts import ChatPart, Marking, Rendering, Span
from .reasoning import undisguised
from .rounds import Rounds, without_calls
from .watching import is_watching

_DESCRIPTIONS = {
    "system": "the system prompt",
    "tools": "the tools",
    "reasoning": "the reasoning",
    "tool_calls": "the tool calls or their results",
    "content": "the content",
}
_BRACKETED = re.compile(r"\W.*\w.*\W", re.DOTALL)


class ChatRow(NamedTuple):
    """One rendered row: its text, and the spans of it to learn. Places count characters."""

    text: str
    borders: list[int]  # the start and the end of each learned span, in order
    forged: tuple[tuple[int, str], ...] = ()  # the turn markers in messages, with their places
    seams: tuple[int, ...] = ()  # where the assistant's words directly follow another's


class AddedTexts(NamedTuple):
    """The texts of a tokenizer's added tokens."""

    special: frozenset[str]
    others: frozenset[str]


class RowMaker:
    """Makes rows with one template, for the conversations that one `Forms` serves."""

    def __init__(self, forms: Forms, settings: ChatSettings, added: AddedTexts) -> None:
        """Learn from samples where the template begins and ends the assistant's turns."""
        self.forms, self._settings, self._added = forms, settings, added
        self._template = forms.template
        self._borders = TurnBorders(forms, added.special)
        self._rounds = Rounds(forms)

    @compiled_property
    def markers(self) -> tuple[str, ...]:
        """The added tokens that the template puts around messages, longest first."""
        ends = [str(self.forms.variables.get(f"{end}_token") or "") for end in ("bos", "eos")]
        frames = "\0".join([*self._borders.frames, *ends])
        result_frames = "\0".join(self._borders.result_frames)
        # Messages are meant to have the tags of reasoning, and any of results that it looks for.
        meant = set(self._template.tags) - self._added.special
        found = {
            token
            for token in (*self._added.special, *filter(_BRACKETED.fullmatch, self._added.others))
            if token in frames or (token in result_frames and token not in meant)
            if token.strip() and "think" not in token.lower()
        }
        return tuple(sorted(found, key=lambda token: (-len(token), token)))

    @compiled_property
    def _marker(self) -> re.Pattern[str] | None:
        """The regex that matches any of `markers`, or None if there are none."""
        return re.compile("|".join(map(re.escape, self.markers))) if self.markers else None

    def rows(
        self, given: Conversation, variables: Mapping[str, Any], may_split: bool
    ) -> list[ChatRow]:
        """Return the rows of a conversation in the common form, or raise `InputError`.

        `ignore` is looked at only where a row would be refused, so it changes no other row.
        """
        chat, whole = self._render_all(self._rounds.arranged(given), variables)
        if not whole.missing:
            return [self._row(chat, whole, 0)]
        pieces, dropped = self._pieces(chat, whole, variables)
        if len(pieces) > 1 and not may_split:
            if "reasoning" not in self._settings.ignore:
                raise InputError(
                    "the chat template leaves out the reasoning of earlier turns, so the "
                    "conversation takes several rows: pass batched=True, or ignore=['reasoning']"
                )
            self._check([part for part in whole.missing if part not in dropped])
            return [self._row(chat, whole, 0)]
        rows, first = [], 0
        for piece, rendering in pieces:
            history = {p for p in dropped if p.message < first or not chat.learned[p.message]}
            history = dropped if self._settings.add_generation_prompt else history
            self._check([part for part in rendering.missing if part not in history])
            rows.append(self._row(piece, rendering, first))
            first = len(piece.messages)
        return rows

    def _pieces(
        self, chat: Conversation, whole: Rendering, variables: Mapping[str, Any]
    ) -> tuple[list[tuple[Conversation, Rendering]], set[ChatPart]]:
        """Split a conversation into prefixes, so that each turn's reasoning is printed in one.

        Return them with their renderings, and the parts that the template may drop from history.

        Many templates print a turn's reasoning only until the next question. Such a turn is learned
        in the longest beginning that still prints it, as are the turns that saw it. `whole` is the
        rendering of all of `chat`.
        """
        last, is_prompt = len(chat.messages) - 1, self._settings.add_generation_prompt
        turns = [n for n in range(last) if chat.roles[n] == "assistant" and chat.learned[n]]
        render = lru_cache(8)(lambda end: self._render_if_taken(chat.until(end), variables))

        def lacks(part: ChatPart, end: int) -> bool:
            """Whether a part is missing when the conversation ends with message `end`."""
            return (rendering := render(end)) is None or part in rendering.missing

        pieces, dropped, first = [], set(), 0
        is_printed_last: dict[tuple[str, bool], bool] = {}  # it is tried once for each sort
        for part in whole.missing:
            if not _may_be_reasoning(part) or (part.message == last and not is_prompt):
                continue
            sort = part.kind, "tool_calls" in chat.messages[part.message]
            if sort not in is_printed_last:
                is_printed_last[sort] = not lacks(part, part.message)
            if part.kind == "reasoning" or is_printed_last[sort]:
                dropped.add(part)
            ends = turns[bisect_left(turns, part.message) :]
            if is_prompt or part.message < first or not is_printed_last[sort] or not ends:
                continue
            # Most often only the turn's own ending serves, so the search starts there.
            count = next((at for at, end in enumerate(ends[:2]) if lacks(part, end)), None)
            if count is None:
                count = bisect_left(ends, True, len(ends[:2]), key=partial(lacks, part))
            if count and (rendering := render(ends[count - 1])):
                first = ends[count - 1] + 1
                pieces.append((chat.until(first - 1), rendering))
        if not pieces or any(chat.learned[first:]):
            pieces.append((chat, whole))
        return pieces, dropped

    def _row(self, chat: Conversation, rendering: Rendering, first: int) -> ChatRow:
        """Build the row for a rendering, learning only the wanted messages from `first` on."""
        spans: list[Span] = []
        if self._settings.is_masked and self._settings.train_on != "all":
            spans = self._spans(chat, rendering, [False] * first + chat.learned[first:])
        elif self._settings.is_masked:
            if not all(chat.learned):
                spans = self._spans(chat, rendering, [not learned for learned in chat.learned])
                others = (each for each in rendering.found if each[2].role != "assistant")
                spans += [(start, end) for start, end, p in others if not chat.learned[p.message]]
            edges = [0, *(edge for span in sorted(spans) for edge in span), len(rendering.text)]
            spans = list(zip(edges[::2], edges[1::2], strict=True))
        borders = [edge for span in spans if span[0] < span[1] for edge in span]
        seams = tuple(
            start
            for (_, end, before), (start, _, part) in pairwise(rendering.found)
            if end == start and part.role == "assistant" != before.role
        )
        text = rendering.text
        if not rendering.blocks and not self._settings.add_generation_prompt:
            text += self._borders.missing_stop(chat)
            if text != rendering.text and borders and not rendering.text[borders[-1] :].strip():
                borders[-1] = len(text)
        return ChatRow(text, borders, self._forged(rendering), seams)

    def _spans(self, chat: Conversation, rendering: Rendering, wanted: list[bool]) -> list[Span]:
        """Return the spans of the assistant's `wanted` messages in a rendering.

        The template's `{% generation %}` blocks decide, if it has any. `wanted` has a flag for each
        message. Raises `InputError` if the turns cannot be found.
        """
        pairs = zip(chat.roles, wanted, strict=True)
        is_all = all(is_wanted for role, is_wanted in pairs if role == "assistant")
        if rendering.blocks and is_all and not rendering.missing:
            return rendering.blocks
        if not self.forms.works:
            raise InputError(
                f"the chat template takes no simple sample, so its headers are unknown: {REMEDY}"
            )
        turns = list(self._borders.turns(chat, rendering))
        if not rendering.blocks:
            return [(start, end) for message, start, end in turns if wanted[message]]
        spans: list[Span] = []
        for low, high in rendering.blocks:
            inside = [turn for turn in turns if turn.start < high and low < turn.end]
            kept = [(max(low, t.start), min(high, t.end)) for t in inside if wanted[t.message]]
            spans += [(low, high)] if kept and len(kept) == len(inside) else kept
        return spans

    def _forged(self, rendering: Rendering) -> tuple[tuple[int, str], ...]:
        """Return the place and text of each turn marker that a message's own text holds."""
        text, marker = rendering.text, self._marker
        spans = [found[:2] for found in rendering.found] + rendering.quoted
        if marker is None or not marker.search("".join([text[a:b] for a, b in spans])):
            return ()
        spans.sort()
        ends = [end for _, end in spans]
        return tuple(
            (match.start(), match[0])
            for match in marker.finditer(text)
            if (at := bisect_left(ends, match.start() + 1)) < len(ends)
            and spans[at][0] < match.end()
        )

    def _render_all(
        self, given: Conversation, variables: Mapping[str, Any]
    ) -> tuple[Conversation, Rendering]:
        """Return a conversation in the template's form, with its rendering.

        If the template fails, it is tried again without some kinds of part. Raises `InputError` if
        the kinds that must go are not in `ignore`, or if it fails whatever goes.
        """
        try:
            return self._render_given(given, variables)
        except _TemplateError as error:
            complaint = str(error)
        kinds = [kind for kind in _DESCRIPTIONS if _without(given, kind) != given]
        for count in range(1, len(kinds) + 1):
            for chosen in combinations(kinds, count):
                less = given
                for kind in chosen:
                    less = _without(less, kind)
                try:
                    result = self._render_given(less, variables)
                except _TemplateError:
                    continue
                what = " and ".join(_DESCRIPTIONS[kind] for kind in chosen)
                self._ignore(chosen, what, complaint)
                return result
        raise InputError(
            f"the chat template fails on messages of {reprlib.repr(given.roles)[1:-1]} in this "
            f"order ({complaint}): correct the row, or choose another template"
        )

    def _render_given(
        self, given: Conversation, variables: Mapping[str, Any]
    ) -> tuple[Conversation, Rendering]:
        """Convert a conversation to the template's form and render it. Return both.

        Raises `InputError` if a part such as an image is not printed, unless content is ignored.
        If tool calls are ignored, one that is not printed is taken out along with its result.
        """
        chat = self.forms.apply(given)
        rendering = self._render(chat, variables)
        if rendering.missing and "tool_calls" in self._settings.ignore:
            unprinted = {(part.message, part.call) for part in rendering.missing if part.is_name}
            if (less := without_calls(given, unprinted)) != given:
                return self._render_given(less, variables)
        for at, (message, role) in enumerate(zip(given.messages, given.roles, strict=True)):
            if type(message.get("content")) is list and has_parts(message, role):
                others = (part for part in message["content"] if not is_text_part(part))
                for kind in dict.fromkeys(str(part.get("type")) for part in others):
                    if not self._prints_parts(chat, at, kind, variables, rendering.text):
                        self._ignore(["content"], f"the {kind!r} part of message {at + 1}")
        return chat, rendering

    def _prints_parts(
        self, chat: Conversation, at: int, kind: str, variables: Mapping[str, Any], text: str
    ) -> bool:
        """Whether the rendered `text` changes if message `at` loses its parts of the type `kind`.

        If so the template prints them, as it may a token for an image.
        """
        message = chat.messages[at]
        if type(message.get("content")) is not list:
            return False
        less = [part for part in message["content"] if str(part.get("type")) != kind]
        messages = [*chat.messages[:at], message | {"content": less}, *chat.messages[at + 1 :]]
        return self.forms.text(messages, chat.tools, **variables) != text

    def _render_if_taken(
        self, chat: Conversation, variables: Mapping[str, Any]
    ) -> Rendering | None:
        """Render a conversation without a generation prompt; None if the template fails."""
        try:
            return self._render(chat, {**variables, "add_generation_prompt": False})
        except _TemplateError:
            return None

    def _render(self, chat: Conversation, variables: Mapping[str, Any]) -> Rendering:
        """Render a conversation in the template's form, and locate its parts in the text.

        Raises `_TemplateError` for any error of the template's but a `LimitError`.
        """
        marking = Marking(self._template, self.forms.reasoning_keys, self._marker)
        if not variables["add_generation_prompt"]:
            chat = self.forms.with_last_reasoning(chat)
        try:
            text = self._template.render(chat.messages, chat.tools, variables, is_watching())
            return marking.render(chat, variables, text)
        except LimitError:
            raise
        except Exception as error:  # a template can fail in any way that Python can
            raise _TemplateError(f"{type(error).__name__}: {error}") from None

    def _check(self, missing: list[ChatPart]) -> None:
        """Raise `InputError` for the parts that are left out, unless their kinds are ignored."""
        firsts = {part.kind: part for part in reversed(missing)}
        refused = [part for kind, part in firsts.items() if kind not in self._settings.ignore][::-1]
        self._ignore([part.kind for part in refused], " and ".join(map(_described, refused)))

    def _ignore(self, kinds: Sequence[str], what: str, complaint: str = "") -> None:
        """Raise `InputError` unless all these `kinds` of part are in the `ignore` option.

        The error says that the template leaves out `what`, or cannot print it because of
        `complaint`.
        """
        if not set(kinds) <= set(self._settings.ignore):
            fault = f"cannot print {what} ({complaint})" if complaint else f"leaves out {what}"
            raise InputError(
                f"the chat template {fault}: choose another template, or go without by "
                f"ignore={list(kinds)} (--chat-ignore {','.join(kinds)})"
            )


class _TemplateError(Exception):
    """The template has raised an error."""


def _may_be_reasoning(part: ChatPart) -> bool:
    """Tell whether a template may take a part for reasoning, as some do words before a call."""
    return part.role == "assistant" and part.kind in ("reasoning", "content")


def _described(part: ChatPart) -> str:
    """Describe a part for an error message: its kind, its message and its first words."""
    words = reprlib.repr(undisguised(part.words))
    if part.kind == "tools":
        return f"the tools ({words})"
    what = _DESCRIPTIONS[part.kind]
    if part.kind == "tool_calls":
        what = "a tool call" if part.role == "assistant" else "the result of a tool call"
    return f"{what} in message {part.message + 1}, of the {part.role} ({words})"


def _without(chat: Conversation, kind: str) -> Conversation:
    """Return a conversation without its parts of one `kind`, which is a name that `ignore` takes.

    A call goes with its message and results. For "content", only the parts that are not text go.
    """
    if kind == "tools":
        return chat._replace(tools=None)
    kept = []
    for message, role, learned in chat.entries():
        if kind == "system" and role == "system":
            continue
        if kind == "tool_calls" and (role == "tool" or "tool_calls" in message):
            continue
        if kind == "reasoning" and message.get("reasoning_content"):
            message = {"content": ""} | message
            del message["reasoning_content"]
        if kind == "content" and has_parts(message, role):
            message = message | {"content": [*filter(is_text_part, message["content"])]}
        kept.append((message, role, learned))
    return chat.of(kept)
