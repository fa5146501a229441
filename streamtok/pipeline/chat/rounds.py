"""Keeps each tool call with its result, so that a template's text shows which belong together.

A *round* is the calls of one or more assistant's messages in a row, and the results that follow.
"""

from __future__ import annotations

import reprlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ...engine.forks import compiled_property
from ...errors import InputError
from .calls import CALL_TAG, RESULT_TAG, call_list, untagged_calls, untagged_results
from .conversation import Conversation, Message, joined
from .forms import CALL_ID, QUESTION, WORDS, Forms
from .reasoning import split_thought
from .schemas import FUNCTION
from .watching import examined

Place = tuple[int, int]  # of a call: the number of its message, and its number there


class _Round(NamedTuple):
    """The tool calls of consecutive messages, by their places, and the results that follow."""

    calls: dict[Place, Message]
    results: list[int]  # the numbers of their messages


class Rounds:
    """Arranges the calls and results of conversations in the common form, for one template."""

    def __init__(self, forms: Forms) -> None:
        self._forms = forms

    def arranged(self, chat: Conversation) -> Conversation:
        """Return a conversation with its tagged calls and results read, and its results in order.

        Raises `InputError` if the text would pair a result with another call than its own.
        """
        for text in map(_text_of, chat.messages):
            if "<" in text and (CALL_TAG in text or RESULT_TAG in text):
                chat = self._untagged(chat)
                break
        if _results_follow_their_calls(chat) or self._prints_ids:
            return chat
        order = [*range(len(chat.messages))]
        ids: set[str] = set()  # of all calls so far
        for calls, results in _rounds(chat):
            ids.update(str(call["id"]) for call in calls.values() if call.get("id"))
            answered = _answered([*calls.values()], [chat.messages[at] for at in results], ids)
            if {*answered} != {*range(len({*answered}))}:
                raise InputError(
                    "the chat template pairs tool calls and results by their order, but the ids in "
                    f"{reprlib.repr([chat.messages[at].get('tool_call_id') for at in results])} "
                    "skip a call or answer an earlier one: put a result after each call, with the "
                    "call's id as its tool_call_id"
                )
            pairs = sorted(zip(answered, results, strict=True))
            order[results[0] : results[-1] + 1] = [at for _, at in pairs]
        return chat._replace(
            messages=[chat.messages[at] for at in order], learned=[chat.learned[at] for at in order]
        )

    def _untagged(self, chat: Conversation) -> Conversation:
        """Convert the calls and results that are text in Hermes's tags to those of the template.

        Calls stay text if the template writes them so itself, or a system prompt asks for them.
        """
        is_asked = chat.roles[0] == "system" and CALL_TAG in joined(chat.messages[0].get("content"))
        keeps_calls = self._keeps_tagged_calls or (is_asked and self._takes_lone_results)
        entries: list[tuple[Message, str, bool]] = []
        is_converted = False  # of the last message that is no result
        for at, (message, role, learned) in enumerate(chat.entries()):
            text = examined(_text_of(message))
            is_unwrapped = is_converted or (role == "tool" and self._wraps_results)
            if is_unwrapped and role != "assistant" and (results := untagged_results(text)):
                message = message if role == "tool" else message | {"role": "tool"}
                entries += [(message | {"content": each}, "tool", learned) for each in results]
                continue
            if role != "tool":
                is_converted = False
            if role == "assistant" and not keeps_calls and _may_call(chat, at):
                is_converted = bool(calls := _tagged_calls(text))
                message = message | calls
            entries.append((message, role, learned))
        return chat.of(entries)

    @compiled_property
    def _call_text(self) -> str:
        """The text of a sample that ends with a call, from the question on."""
        return self._forms.sample("assistant", self._forms.calling()).rpartition(QUESTION)[2]

    @compiled_property
    def _result_text(self) -> str:
        """The text of a sample that ends with a result, from the question on."""
        return self._forms.sample("tool", self._forms.say("tool", WORDS)).rpartition(QUESTION)[2]

    @compiled_property
    def _prints_ids(self) -> bool:
        """Whether the template prints a call's id both with the call and with its result."""
        return self._result_text.count(CALL_ID) > 1

    @compiled_property
    def _wraps_results(self) -> bool:
        """Whether the template puts a result in `<tool_response>` tags."""
        return RESULT_TAG in self._result_text

    @compiled_property
    def _keeps_tagged_calls(self) -> bool:
        """Whether the template writes a call as JSON in `<tool_call>` tags, or writes none."""
        after_tag = self._call_text.partition(CALL_TAG)[2]
        return FUNCTION not in self._call_text or after_tag.lstrip().startswith("{")

    @compiled_property
    def _takes_lone_results(self) -> bool:
        """Whether the template prints a result that follows a message without `tool_calls`."""
        say = self._forms.say
        return WORDS in self._forms.sample("assistant", say("assistant", "Aq7"), say("tool", WORDS))


def without_calls(chat: Conversation, places: Collection[Place]) -> Conversation:
    """Return a conversation without the tool calls at `places`, and without their results.

    A place is the number of a message, and the number of the call in it.

    A message goes too if it is left with neither a call nor an answer.
    """
    gone = set()
    for calls, results in _rounds(chat):
        answered = _answered([*calls.values()], [chat.messages[at] for at in results], ())
        is_gone = [place in places for place in calls]
        for number, at in zip(answered, results, strict=True):
            if is_gone[min(number, len(calls) - 1)]:
                gone.add(at)
    entries = []
    for at, (message, role, learned) in enumerate(chat.entries()):
        if "tool_calls" in message:
            message = dict(message)
            given = enumerate(message.pop("tool_calls"))
            text = joined(message.get("content"))
            if kept := [call for number, call in given if (at, number) not in places]:
                message["tool_calls"] = kept
            elif not (thought.answer if (thought := split_thought(text)) else text).strip():
                continue
        if at not in gone:
            entries.append((message, role, learned))
    return chat.of(entries)


def _results_follow_their_calls(chat: Conversation) -> bool:
    """Whether each tool result directly follows a message with one tool call, of the same id.

    That includes a call and a result that both lack an id, and a chat with no results.
    """
    for before, message, role in zip(
        chat.messages, chat.messages[1:], chat.roles[1:], strict=False
    ):
        if role == "tool":
            calls = before.get("tool_calls", ())
            if len(calls) != 1 or calls[0].get("id") != message.get("tool_call_id"):
                return False
    return True


def _rounds(chat: Conversation) -> Iterator[_Round]:
    """Yield each round of a conversation that has both calls and results."""
    calls: dict[Place, Message] = {}
    results: list[int] = []
    for at, (message, role) in enumerate(zip(chat.messages, chat.roles, strict=True)):
        if role == "tool":
            results.append(at)
            continue
        if calls and results:
            yield _Round(calls, results)
        if results or "tool_calls" not in message:
            calls, results = {}, []
        for number, call in enumerate(message.get("tool_calls", ())):
            calls[at, number] = call
    if calls and results:
        yield _Round(calls, results)


def _answered(
    calls: list[Message], results: list[Message], known_ids: Collection[str]
) -> list[int]:
    """Return the number of the call that each result answers: by id, else by name, else in order.

    It is -1 for a result that has no call's id, if another has one of `known_ids`.
    """
    numbers = {str(call.get("id")): number for number, call in enumerate(calls) if call.get("id")}
    ids = [str(result.get("tool_call_id")) for result in results]
    if len(numbers) == len(calls) and all(id in numbers for id in ids):
        return [numbers[id] for id in ids]
    if len(numbers) == len(calls) and any(id in known_ids for id in ids):
        return [numbers.get(id, -1) for id in ids]
    waiting: dict[Any, list[int]] = {}
    for number, call in reversed([*enumerate(calls)]):
        waiting.setdefault(call["function"]["name"], []).append(number)
    if len(results) == len(calls):
        with suppress(KeyError, IndexError):
            return [waiting[str(result.get("name"))].pop() for result in results]
    return [*range(len(results))]


def _text_of(message: Message) -> str:
    """Return a message's content if it is a string, or else ""."""
    return text if type(text := message.get("content")) is str else ""


def _may_call(chat: Conversation, at: int) -> bool:
    """Whether `<tool_call>` tags in the text of message `at` may be real calls.

    They may if it has no `tool_calls` of its own, and either tools are offered or a result follows.
    """
    if "tool_calls" in chat.messages[at]:
        return False
    if chat.tools or at + 1 == len(chat.messages):
        return bool(chat.tools)
    return chat.roles[at + 1] == "tool" or RESULT_TAG in _text_of(chat.messages[at + 1])


def _tagged_calls(text: str) -> Message:
    """Return the `content` and `tool_calls` of a text that ends with calls in tags, or else {}."""
    thought = split_thought(text)
    start = text.find(CALL_TAG, len(text) - len(thought.answer) if thought else 0)
    if start >= 0 and text.rstrip().endswith("</tool_call>"):
        with suppress(InputError):
            if calls := call_list(untagged_calls(text[start:])):
                return {"content": text[:start].rstrip(), "tool_calls": calls}
    return {}
