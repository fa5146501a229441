"""Finds where each of the assistant's turns begins and ends, in the text between the parts.

A turn begins after its *header*, which is what the model is given as its prompt. It ends with its
*closer*, such as `<|im_end|>`, and before the *opener* of the next message. All three are read
once from the text of small samples, so the method does not depend on how a template is written.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple

from ...errors import InputError
from .conversation import Conversation, Message
from .forms import CALL_ID, MORE_WORDS, THOUGHT, VALUE, WORDS, Forms
from .parts import Rendering
from .sandbox import ROUND_MARK
from .schemas import FUNCTION
from .template import TAG

_QUESTION, _RESULT, _SYSTEM = "Uq7user", "Tq7result", "Sq7system"
_BLANKS = re.compile(r"\s*")
_HALF_A_TAG = re.compile(r"(<[^<>\s]*|\[[^\[\]\s]*)\Z")
_LAST_TAG = re.compile(r"(?<=[^\0])<(\w+)>\s*\Z")
_TAG_AT_END = re.compile(rf"(?:{TAG.pattern})\s*\Z")
_OWN_WORDS = re.compile(f"{WORDS}|{THOUGHT}|{FUNCTION}")
_END = ""  # as the role of what follows the last message
REMEDY = (
    "put {% generation %} and {% endgeneration %} around what the assistant says in the template, "
    "or pass train_on='all'"
)
_UNCLEAR = f"cannot tell where a tool call ends in the chat template's text: {REMEDY}"


class Turn(NamedTuple):
    """A stretch of the text that the assistant writes. Tool results may cut a message in two."""

    message: int
    start: int
    end: int


class _MessageSpan(NamedTuple):
    """The span of the text that holds consecutive parts of one message."""

    start: int
    end: int
    message: int
    role: str
    last_kind: str


class _Match(NamedTuple):
    """A string found in a text. Matches sort by start, and then the longest first."""

    start: int
    negated_end: int
    text: str

    @property
    def end(self) -> int:
        """The position just after the match."""
        return -self.negated_end


class TurnBorders:
    """Learns a template's headers, closers and openers, and finds the assistant's turns by them.

    `stops` are the tokenizer's special tokens.
    """

    def __init__(self, forms: Forms, stops: Collection[str]) -> None:
        """Render samples through `forms` to learn how the template starts and ends turns."""
        self._forms = forms
        self._eos = str(forms.variables.get("eos_token") or "")
        self._stops = {*stops, self._eos} - {""}
        self._stop_lengths = sorted({*map(len, self._stops)}, reverse=True)
        self._headers: set[str] = set()
        # The end of the previous message, for templates that have no header.
        self._closings: set[str] = set()
        self._beginnings = {""}  # what a turn has between its header and its first part
        self._closers: set[str] = set()
        self._call_closers: set[str] = set()  # for tool calls that do not end in one of `_closers`
        self._openers: set[str] = set()
        self._is_unclosed = False  # whether an answer ends with nothing but blanks
        # The token that ends an answer or a call, if the template prints it with the next message.
        self._late_stop = self._late_stop_of_calls = ""
        # The samples' text around the messages, where the template has its turn markers.
        self.frames: list[str] = []
        self.result_frames: list[str] = []  # around calls and their results
        # The same few texts lie between the parts of all conversations.
        self._start_in = lru_cache(256)(self._find_start)
        self._end_in = lru_cache(256)(self._find_end)
        question = [*forms.opening, forms.say("user", _QUESTION)]
        self._learn_headers(question, _QUESTION)
        self._learn_headers([*question, forms.calling(), forms.say("tool", _RESULT)], _RESULT)
        self._learn_closers(question)
        self._learn_closer_of_calls(question)

    def turns(self, chat: Conversation, rendering: Rendering) -> Iterator[Turn]:
        """Yield the span of each of the assistant's turns in a rendered conversation, in order.

        Raises `InputError` if the end of a tool call cannot be found.
        """
        text, roles = rendering.text, [*chat.roles, _END]
        for low, high in rendering.quoted:
            text = text[:low] + "\0" * (high - low) + text[high:]
        runs = [*_runs(rendering), _MessageSpan(len(text), len(text), len(chat.roles), _END, "")]
        said = {run.message for run in runs} | {part.message for part in rendering.missing}
        empty = [n for n, role in enumerate(roles) if role == "assistant" and n not in said][::-1]
        at = 0
        start: int | None
        end: int | None
        for place, run in enumerate(runs):
            # A system prompt may be printed with a later message, so it tells nothing of order.
            while empty and run.role != "system" and empty[-1] < run.message:
                message = empty.pop()
                start = self._start(text, at, run.start)
                if start is not None and (
                    end := self._end(text, start, run.start, roles[message + 1])
                ):
                    yield Turn(message, start, end)
                    at = start if self._is_unclosed else end
            if run.role != "assistant":
                is_early = run.role == "system" and empty and empty[-1] < runs[place + 1].message
                at = at if is_early else run.end
                continue
            before, after = runs[place - 1], runs[place + 1]
            is_next = before.message == run.message - 1 and before.role != "system"
            start = self._start(text, at, run.start, not is_next)
            if start is None:
                start = self._start_without_header(text[at : run.start], chat, run)
            following = "tool" if after.message <= run.message else roles[run.message + 1]
            end = self._end(text, run.end, after.start, following, run.last_kind)
            if end is None and following == "assistant" and after.message == run.message + 1:
                end = after.start  # the template joins the two
            if end is None and run.last_kind == "tool_calls":
                raise InputError(_UNCLEAR)
            yield Turn(run.message, start, end or run.end)
            at = run.end if self._is_unclosed else end or run.end

    def missing_stop(self, chat: Conversation) -> str:
        """Return the stop token that the template omits after a final assistant turn, or else "".

        Some templates print that token only with the next message.
        """
        if chat.roles[-1] != "assistant":
            return ""
        return self._late_stop_of_calls if "tool_calls" in chat.messages[-1] else self._late_stop

    def _start(self, text: str, low: int, high: int, is_exact: bool = False) -> int | None:
        """Return where an assistant's turn starts in `text[low:high]`, or None.

        `is_exact` is passed on to `_find_start`.
        """
        start = self._start_in(text[low:high], is_exact)
        return None if start is None else low + start

    def _end(self, text: str, low: int, high: int, following: str, kind: str = "") -> int | None:
        """Return where a turn ends in `text[low:high]`, the text after its last part, or None.

        `following` is the role of the next message, and `kind` is the kind of that last part.
        """
        end = self._end_in(text[low:high], following, kind)
        return None if end is None else low + end

    def _find_start(self, text: str, is_exact: bool) -> int | None:
        """Return where an assistant's turn starts in a text, or None if nothing shows it.

        That is after a header, or else after the previous message's closing. The first one counts,
        unless `is_exact` and another is followed by only the beginning of a turn.
        """
        beginnings = self._beginnings if is_exact else ()
        ends = [len(text) - len(each) for each in beginnings if text.endswith(each)]
        for needles in (self._headers, self._closings):
            exact = [
                _Match(end - len(needle), -end, needle)
                for end in ends
                for needle in needles
                if text.endswith(needle, 0, end)
            ]
            if match := min(exact, default=None) or _first(text, needles, 0, len(text)):
                return _after_prompt(text, match)
        return None

    def _start_without_header(self, before: str, chat: Conversation, run: _MessageSpan) -> int:
        """Return where a turn with no header starts, taking only what is surely the assistant's.

        `before` is the text between the previous message and the turn's first part.
        """
        content = chat.messages[run.message].get("content")
        own = self._forms.template.cut(content)[0] if type(content) is str else ""
        return run.start - max(len(_shared_end(before, each)) for each in {own, *self._beginnings})

    def _find_end(self, text: str, following: str, kind: str) -> int | None:
        """Return where a turn ends in the text after its last part, or None.

        That part is of this `kind`, and `following` is the role of the next message.
        """
        closers, high = self._closers | self._call_closers, len(text)
        closer = _first(text, closers, 0, high)
        after = closer.end if closer else 0
        is_header_next = following == "assistant" or (following == _END and kind != "reasoning")
        openers = self._openers | self._headers if is_header_next else self._openers
        opener = _first(text, openers, after, high)
        limit = opener.start if opener else high if following == _END else None
        if closer is None:
            end = limit
        elif limit is not None and (kind == "reasoning" or self._is_unclosed):
            # More of the turn may follow a closer, such as an empty answer after the reasoning.
            places = ((text.rfind(each, closer.start, limit), len(each)) for each in closers)
            end = max(place + length for place, length in places if place >= 0)
        else:
            end = (_first(text, self._closers, 0, limit or high) or closer).end
        if self._is_unclosed and following not in ("assistant", _END):
            # The model stops for another role by writing that role's first token.
            return self._after_stop(text, end or 0)
        if following == _END and end is not None and self._eos and text[end:].strip() == self._eos:
            return len(text)
        return end

    def _after_stop(self, text: str, end: int) -> int:
        """Return the position after a special token at `end`, past any blanks, or else `end`."""
        at = _after_blanks(text, end)
        ends = (
            at + length for length in self._stop_lengths if text[at : at + length] in self._stops
        )
        return min(next(ends, end), len(text))

    def _learn_headers(self, history: list[Message], last_words: str) -> None:
        """Learn the headers of an assistant's turn after `history`, by rendering sample answers.

        They are the generation prompt, and as much of it as all turns share. `last_words` is the
        text of the last message of `history`.
        """
        forms = self._forms
        answer = forms.say("assistant", WORDS)
        thinking = {"role": "assistant", "content": WORDS, "reasoning_content": THOUGHT}
        later = [forms.say("user", MORE_WORDS), forms.say("assistant", MORE_WORDS)]
        endings = [[answer], [answer, *later], [forms.message(thinking, "assistant")]]
        closed = forms.text(history).partition(last_words)[2]
        prompted = forms.text(history, add_generation_prompt=True).partition(last_words)[2]
        turns, tails, earlies = [], [], []
        for ending in (*endings, [forms.calling()]):
            tail = forms.text(history + ending).partition(last_words)[2]
            if own := _OWN_WORDS.search(tail):
                between = tail[: own.start()]
                closing = _shared_start(closed, between)
                early = self._until_round(history + ending, last_words, between)
                if early is not None and tail.endswith(closing[len(early) :]):
                    closing = closing[: len(early)]  # the rest is a header that always comes last
                turns.append((closing, between[len(closing) :]))
                earlies.append((early or "")[len(closing) :].lstrip())
                tails.append(tail)
        if not turns:
            return
        prompt = "" if prompted == closed else prompted[len(_shared_start(closed, prompted)) :]
        headers = _headers_of(prompt.lstrip(), [turn.lstrip() for _, turn in turns], tails[0])
        # What is printed with the message before belongs to the header, however long it is.
        self._headers.update(headers, (each for each in earlies if each.startswith(headers)))
        for closing, turn in turns:
            known = [header for header in self._headers if turn.lstrip().startswith(header)]
            if header := max(known, key=len, default=""):
                turn = turn.lstrip()[len(header) :]
            elif closing:
                self._closings.add(closing)
            self._beginnings.add(turn)
            (self.result_frames if last_words == _RESULT else self.frames).append(closing + header)

    def _learn_closers(self, question: list[Message]) -> None:
        """Learn from samples how an answer ends, and how the question after it opens."""
        forms = self._forms
        answered = [*question, forms.say("assistant", WORDS)]
        later = [forms.say("user", MORE_WORDS), forms.say("assistant", THOUGHT)]
        before, _, final = forms.text(answered).partition(WORDS)
        between = forms.text(answered + later).partition(WORDS)[2].partition(MORE_WORDS)[0]
        before, _, after_question = before.partition(_QUESTION)
        own = self._until_round(answered + later, WORDS, between)
        self._late_stop = "" if final.strip() else self._stop_between(final, between)
        if final.strip() and between.startswith(final):
            closer = final
        elif own is not None and (own.strip() or not final.strip()):
            closer = own
        elif not final.strip():
            # The closer comes with the next message, or there is none.
            stop = between[: self._after_stop(between, 0)]
            closer = stop if stop.strip() and after_question.startswith(stop) else final
        else:
            closer = self._through_first_tag(between) or _shared_start(between, final)
        if self._eos and closer.partition(self._eos)[2].strip():  # what follows is the next header
            closer = closer[: closer.index(self._eos) + len(self._eos)]
        opener = between[len(closer) :]
        blanks = opener[: _after_blanks(opener, 0)]
        if own is not None:
            blanks = _shared_start(blanks, own[len(closer) :])
        elif before.endswith(opener) and not before.endswith(between):
            blanks = ""  # the first message has them too
        self._is_unclosed = not closer.strip()
        self._closers = {closer, closer + blanks}
        opener = opener[len(blanks) :]
        if not final.startswith(closer.rstrip()):
            self._closers.add(self._through_first_tag(final))
        self._closers.discard("")
        self._openers.update([opener] if opener.strip() else [])
        system = forms.text([forms.say("system", _SYSTEM), *answered[len(forms.opening) :]], None)
        self.frames += [between, final, system.partition(_SYSTEM)[0][-200:]]

    def _learn_closer_of_calls(self, question: list[Message]) -> None:
        """Learn from samples how a tool call ends, and how its result opens."""
        forms = self._forms
        called = [*question, forms.calling()]
        _, is_printed, final = forms.text(called).rpartition(VALUE)
        between = forms.text([*called, forms.say("tool", _RESULT)]).partition(VALUE)[2]
        between, has_result, _ = between.partition(_RESULT)
        if not is_printed:
            return
        self._late_stop_of_calls = self._late_stop and self._stop_between(final, between)
        ending = _shared_start(final, between) if has_result else final
        closer = _first(between, self._closers, 0, len(between))
        if closer and closer.start <= len(ending) and not self._is_unclosed:
            ending = between[: closer.end]
        else:
            # It may end as an answer does, and be followed by a header that is always printed.
            last_tags = [tag[0] for each in self._closers if (tag := _TAG_AT_END.search(each))]
            if last_tag := _first(ending, last_tags, 0, len(ending)):
                ending = ending[: last_tag.end]
            if tag := _TAG_AT_END.search(ending):
                self._call_closers.add(tag[0])
                self.result_frames.append(tag[0] if tag[0].strip() in self._stops else "")
        opener = re.split(f"{FUNCTION}|{CALL_ID}", between[len(ending) :])[0]
        if has_result and opener.strip():
            self._openers.add(opener)
            self.result_frames.append(between[len(ending) :])

    def _stop_between(self, final: str, between: str) -> str:
        """Return the special token after a turn that is printed only if a message follows, or "".

        It comes with the blanks before it. `final` is the text after the turn's words where the
        turn is the last, and `between` is that text where another message follows.
        """
        rest = between[len(final) :] if between.startswith(final) else ""
        return rest[: self._after_stop(rest, 0)]

    def _until_round(self, sample: list[Message], words: str, between: str) -> str | None:
        """Return the part of `between` that the template prints with the earlier message, or None.

        `between` is the text between two messages of the conversation `sample`, and `words` is the
        earlier one's text. The text alone cannot tell whose a blank is, but the template's loop
        over the messages shows it. The result is None where the loop does not.
        """
        marked = self._forms.text(sample, **{ROUND_MARK: "\0"}).partition(words)[2]
        pieces = re.split("\0+", marked)
        return (
            pieces[0] if len(pieces) > 1 and (pieces[0] + pieces[1]).startswith(between) else None
        )

    def _through_first_tag(self, text: str) -> str:
        """Return the start of a text, up to and including its first closing marker, or "".

        That marker is the first EOS anywhere in it, or else a special token or tag at its start.
        The blanks after the marker are included.
        """
        end = self._after_stop(text, 0)
        if self._eos and self._eos in text:
            end = text.index(self._eos) + len(self._eos)
        elif not end and (tag := TAG.match(text, _after_blanks(text, 0))):
            end = tag.end()
        return text[: _after_blanks(text, end)] if end else ""


def _headers_of(prompt: str, turns: list[str], answer: str) -> tuple[str, ...]:
    """Return the headers that the generation `prompt` and the starts of sample `turns` show.

    `answer` is the whole text of a turn that is a plain answer.
    """
    common = commonprefix(turns)  # noqa: RUF071
    if prompt and common.startswith(prompt):
        return (prompt,)
    common = _HALF_A_TAG.sub("", common).rstrip(" ")
    # A prompt may open a block of reasoning, which a turn that has none writes otherwise.
    if prompt and (tag := _LAST_TAG.search(common)) and f"</{tag[1]}>" in answer:
        common = common[: tag.start()]
    return tuple(filter(None, [prompt, common] if prompt.startswith(common) else [common]))


def _runs(rendering: Rendering) -> list[_MessageSpan]:
    """Group the parts of a rendering into one span for each run of parts of the same message."""
    runs: list[_MessageSpan] = []
    for start, end, (_, kind, message, role, _) in rendering.found:
        if runs and runs[-1].message == message and runs[-1].role == role:
            start = runs.pop().start
        runs.append(_MessageSpan(start, end, message, role, kind))
    return runs


def _first(text: str, needles: Iterable[str], low: int, high: int) -> _Match | None:
    """Return the earliest, and then longest, match of `needles` in `text[low:high]`, or None."""
    first = None
    for needle in needles:
        if (start := text.find(needle, low, high)) >= 0:
            match = (start, -start - len(needle), needle)
            first = match if first is None else min(first, match)
    return None if first is None else _Match(*first)


def _shared_start(first: str, second: str) -> str:
    """Return the common beginning of two texts, less any tag that it would cut in two."""
    shared = commonprefix([first, second])  # noqa: RUF071
    return shared if shared in (first, second) else _HALF_A_TAG.sub("", shared)


def _shared_end(text: str, beginning: str) -> str:
    """Return the longest suffix of `text` that is `beginning`, whole or from one of its tags on."""
    starts = [0, *(tag.start() for tag in TAG.finditer(beginning))]
    return next((beginning[at:] for at in starts if text.endswith(beginning[at:])), "")


def _after_blanks(text: str, at: int) -> int:
    """Return the position after any white space at `at`."""
    return _BLANKS.match(text, at).end()  # type: ignore[union-attr]


def _after_prompt(text: str, header: _Match) -> int:
    """Return where a turn starts after a matched header.

    If the header opens a block such as `<think>` that is closed at once, the line break inside is
    part of the header's last token.
    """
    if text.startswith("\n</", header.end) and (tag := _LAST_TAG.search(header.text)):
        return header.end + text.startswith(f"\n</{tag[1]}>", header.end)
    return header.end
