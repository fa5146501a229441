"""Finds what the assistant says in a rendered conversation.

That is the text printed for its messages, less the header: the part that the model is given as its
prompt. Headers are found once, from small sample conversations. The samples also test the method on
the template: all of the assistant's words must be learned, and nobody else's.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import cached_property
from os.path import commonprefix
from typing import Any

from ...errors import InputError
from .marks import ASSISTANT, OTHER, TOOL, MarkedTemplate, Rendering, Span, Turn
from .samples import (
    ANSWER,
    ARGUMENT,
    EARLIER,
    LATER,
    QUESTION,
    RESULT,
    SYSTEM,
    THOUGHT,
    Message,
    Omissions,
    Samples,
)

_REMEDY = (
    "put {% generation %} and {% endgeneration %} around what the assistant says in the template, "
    "or pass train_on='all'"
)
_BLANKS = re.compile(rb"\s*")
_HALF_A_TAG = re.compile(rb"(<[^<>\s]*|\[[^\[\]\s]*)\Z")
_LAST_TAG = re.compile(rb"(?<=[^\0])<(\w+)>\s*\Z")


class ChatTemplate:
    """`stops` are the tokenizer's special tokens."""

    def __init__(
        self,
        source: str,
        variables: Mapping[str, Any],
        now: datetime | None,
        stops: Collection[str],
    ) -> None:
        self._making = source, variables, now
        self._template = MarkedTemplate(*self._making, everywhere=False)
        self._eos = str(variables.get("eos_token") or "").encode()
        self._stops = stops
        self.omissions = Omissions(self._template)

    def text(self, messages: list[Message], tools: Any) -> bytes:
        return self._template.text(messages, tools)

    def render(self, messages: list[Message], tools: Any, last: bool) -> tuple[bytes, list[Span]]:
        """Return the text, and the spans of all the assistant's messages or of its `last`."""
        if self._template.has_generation:
            text, turns, spans = self._template.render(messages, tools)
            if last and spans:
                start = turns[-1].spans[0][0] if turns else spans[-1][0]
                spans = [(max(start, first), end) for first, end in spans if end > start]
            return text, sorted(spans)
        if isinstance(self._finder, str):
            self.text(messages, tools)  # the template's own complaint tells more
            raise InputError(f"{self._finder}: {_REMEDY}")
        rendering = self._finder.template.render(messages, tools)
        turns_spans = self._finder.spans(rendering, messages[-1]["role"] == "assistant")
        if not turns_spans and any(message["role"] == "assistant" for message in messages):
            raise InputError(f"the assistant's messages are not found in the text: {_REMEDY}")
        kept = turns_spans[-1:] if last else turns_spans
        return rendering.text, [span for spans in kept for span in spans]

    @cached_property
    def _finder(self) -> _Finder | str:
        for everywhere in (False, True):
            template = MarkedTemplate(*self._making, True) if everywhere else self._template
            for in_parts in (False, True):
                finder = _Finder(template, in_parts, self._eos, self._stops)
                if finder.works:
                    return finder
        return "cannot tell which part of this template's text is the assistant's"


class _Finder:
    """Learns a template's headers. `in_parts` is for those that take no plain string as content."""

    def __init__(
        self, template: MarkedTemplate, in_parts: bool, eos: bytes, stops: Collection[str]
    ) -> None:
        self.template, self._samples, self._eos = template, Samples(template, in_parts), eos
        longest_first = sorted({*map(str.encode, stops), eos} - {b""}, key=len, reverse=True)
        self._stops = tuple(longest_first)
        self._headers: dict[int, list[bytes]] = {}
        self._first_headers: list[bytes] = []
        self._is_unclosed, self._surplus = False, b""
        self.works = self._learn()

    def spans(self, rendering: Rendering, has_last_word: bool = True) -> list[list[Span]]:
        """The learned spans of each turn."""
        text, found = rendering.text, []
        for turn in rendering.turns:
            start, end = turn.spans[0]
            body = _BLANKS.match(text, start, end).end()  # type: ignore[union-attr]
            if body == end and len(turn.spans) == 1:
                continue  # a loop that is about other messages
            spans = [(self._after_header(text, turn, body), end)]
            for start, end in turn.spans[1:]:
                # The model stops for another role by writing that role's first token.
                spans[-1] = spans[-1][0], self._after_stop(text, spans[-1][1])
                spans.append((start, end))
            if self._surplus and text.endswith(self._surplus, spans[-1][0], end):
                end -= len(self._surplus)
            elif self._is_unclosed:
                end = self._after_stop(text, end)
            elif has_last_word and turn is rendering.turns[-1] and text[end:].strip() == self._eos:
                end = len(text)
            spans[-1] = spans[-1][0], end
            found.append(spans)
        return found

    def _after_header(self, text: bytes, turn: Turn, body: int) -> int:
        start, end = turn.spans[0]
        headers = self._headers[turn.follows or OTHER]
        if turn.follows is None:  # the first round may also print a BOS or a system prompt
            for header in filter(None, headers):
                if text.startswith(header, body, end) or text.count(header, start, end) == 1:
                    return _after_prompt(text, text.index(header, start), header)
            headers = self._first_headers
        for header in headers:
            if text.startswith(header, body, end):
                return _after_prompt(text, body, header) if header else start
        raise InputError(f"an assistant's message does not begin with its usual header: {_REMEDY}")

    def _after_stop(self, text: bytes, end: int) -> int:
        at = _BLANKS.match(text, end).end()  # type: ignore[union-attr]
        if not text.startswith(self._stops, at):
            return end
        return at + len(next(stop for stop in self._stops if text.startswith(stop, at)))

    def _learn(self) -> bool:
        say = self._samples.say
        question, later = say("user", QUESTION), say("user", LATER)
        earlier, answer = say("assistant", EARLIER), say("assistant", ANSWER)
        call, result = self._samples.call(), self._samples.result()
        thinking = answer | {"reasoning_content": THOUGHT, "thinking": THOUGHT}
        endings = [[answer], [earlier, later, answer], [thinking], [call]]
        histories = {
            OTHER: ([question], QUESTION),
            TOOL: ([question, call, result], RESULT),
            ASSISTANT: ([question, say("assistant", LATER)], LATER),
        }
        for kind, (history, last_words) in histories.items():
            headers = self._headers_after(history, last_words.encode(), endings)
            usual = filter(None, self._headers.get(OTHER, ()))
            self._headers[kind] = sorted({*headers, *usual}, key=len, reverse=True)
        self._first_headers = self._headers_after([], b"", endings)
        whole = self._samples.render([question, earlier, later, answer])
        if not self._headers[OTHER] or whole is None:
            return False
        self._learn_closing(whole)
        system = say("system", SYSTEM)
        others = [[system, question, answer], [question, call, result, answer]]
        return all(map(self._is_right, [whole, *filter(None, map(self._samples.render, others))]))

    def _headers_after(
        self, history: list[Message], last_words: bytes, endings: list[list[Message]]
    ) -> list[bytes]:
        """The prompt to generate, and as much of it as every turn begins with."""
        turns: list[bytes] = []
        before = b""
        for ending in endings:
            sample = self._samples.render(history + ending)
            if sample is None or (after := sample.text.find(last_words)) < 0:
                continue
            spans = (t.spans[0] for t in sample.turns if t.spans[0][0] >= after + len(last_words))
            for start, end in spans:
                if sample.text[start:end].strip():
                    before = before if turns else sample.text[after:start]
                    turns.append(sample.text[start:end].lstrip())
                    break
        if len(turns) < 2:
            return []
        prompted = self._samples.render(history, add_generation_prompt=True)
        prompt = b""
        if prompted and before and prompted != self._samples.render(history):
            prompt = prompted.text.partition(before)[2].lstrip()
        common = bytes(commonprefix(turns) or b"")  # noqa: RUF071
        if prompt and common.startswith(prompt):
            return [prompt]
        common = _HALF_A_TAG.sub(b"", common).rstrip(b" ")
        # A prompt may open a block of reasoning, which a turn that has none writes in another way.
        tag = _LAST_TAG.search(common)
        if prompt and tag and b"</%s>" % tag[1] in turns[0]:
            common = common[: tag.start()]
        return [prompt, common] if prompt.startswith(common) and prompt else [common]

    def _learn_closing(self, sample: Rendering) -> None:
        turns = [sample.text[slice(*turn.spans[0])] for turn in sample.turns]
        inner, final = (
            b"".join(turn.partition(words.encode())[2] for turn in turns)
            for words in (EARLIER, ANSWER)
        )
        self._is_unclosed = not inner.strip()
        # What comes after the end of a turn is the header of the next.
        end = self._eos if self._eos and self._eos in inner else final.strip()
        if end and (rest := inner.partition(end)[2]).strip():
            self._surplus = rest

    def _is_right(self, sample: Rendering) -> bool:
        try:
            spans = [span for spans in self.spans(sample) for span in spans]
        except InputError:
            return False
        learned = b"\0".join(sample.text[start:end] for start, end in spans)
        own = [words.encode() for words in (EARLIER, ANSWER, ARGUMENT)]
        others = [words.encode() for words in (SYSTEM, QUESTION, RESULT, LATER)]
        return (
            ANSWER.encode() in learned
            and all(learned.count(words) == sample.text.count(words) for words in own)
            and not any(words in learned for words in others)
        )


def _after_prompt(text: bytes, start: int, header: bytes) -> int:
    """The blanks of an empty block that the prompt opens make one token, which is the prompt's."""
    end = start + len(header)
    if text.startswith(b"\n</", end) and (tag := _LAST_TAG.search(header)):
        return end + text.startswith(b"\n</%s>" % tag[1], end)
    return end
