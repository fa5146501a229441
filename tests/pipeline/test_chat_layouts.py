"""Rows that are filled into a cached layout are those that rendering gives."""

import json
import random

import pytest
from support.chats import (
    CHATML,
    FORGETFUL,
    assistant,
    byte_tokenizer,
    calling,
    each,
    encode,
    result,
    user,
)

import streamtok
from streamtok.errors import RowError
from streamtok.pipeline.chat.layouts import Layouts, ShapeLayout
from streamtok.pipeline.chat.shapes import Words

PIECES = ["a", "b c", "é", " ", "\n", '"', "<", "/x", "x", "<think>", "</think>", "<|im_end|>", "1"]
USES = [
    "m.content | trim",
    "m.content.strip('a')",
    "m.content | tojson",
    "m.content | upper",
    "m.content ~ m.content | length",
    "m.content ~ (m.content | length > 0)",
    "m.content ~ m.content[0]",
    "m.content ~ m.content[-2:]",
    "m.content ~ m.content.split() | length",
    "m.content ~ m.content.endswith('/x')",
    "m.content ~ m.content.startswith(('a', 'é'))",
    "m.content ~ ('a ' in m.content)",
    "m.content ~ ('<a' in '<' ~ m.content)",
    "m.content ~ (m.content in 'b c a')",
    "m.content ~ (m.content in ['a', 'x'])",
    "m.content ~ (m.content == 'a')",
    "m.content ~ (m.content < 'b')",
    "m.content ~ (m == messages[0])",
    "m.content ~ (m.content == messages[0].content)",
    "m.content ~ {'a': 1}.get(m.content)",
    "m.content ~ {'a': 1}[m.content]",
    "m.content ~ (m.content is lower) ~ (m.content | int)",
    "m.content ~ loop.changed(m.content)",
    "m.content ~ (messages | map(attribute='content') | unique | list | length)",
    "m.content ~ (messages | selectattr('content', 'eq', 'a') | list | length)",
    "m.content.replace('b c', 'd')",
    "m.content.split('</think>')[-1]",
    "'' | safe + m.content",
    "'%5s' % m.content",
    "[m.content]",
]


def conversations(count):
    chance = random.Random(0)

    def words():
        return "".join(chance.choices(PIECES, k=chance.choice([1, 1, 1, 2, 3])))

    for _ in range(count):
        more = chance.choice([{}, {}, {"reasoning_content": words()}, {"weight": 0}])
        yield [user(words()), assistant(words(), **more), user(words()), assistant(words())]


def outcomes(template, chats, monkeypatch):
    """Return the rows or the error for each conversation, and how many came from layouts."""
    chats = (chat if type(chat) is dict else {"messages": [chat]} for chat in chats)
    options = {"chat_template": template, "fields": "text,labels", "ignore": "reasoning"}
    function = streamtok.chat_encoder(byte_tokenizer(), **options)
    results, filled, fill = [], [], ShapeLayout.fill
    monkeypatch.setattr(
        ShapeLayout, "fill", lambda *given: filled.append(fill(*given)) or filled[-1]
    )
    for chat in chats:
        try:
            results.append(function(chat))
        except RowError as error:
            results.append(str(error))
    return results, sum(map(bool, filled))


@pytest.mark.filterwarnings("ignore:nothing to learn")
@pytest.mark.parametrize("use", [CHATML, FORGETFUL, *USES], ids=["plain", "forgetful", *USES])
def test_layouts_give_what_rendering_gives(use, monkeypatch):
    turn = "<|im_start|>{{ m.role }}:{{ " + use + " }}<|im_end|>"
    template, chats = use if "{%" in use else each(turn), list(conversations(40))
    cached, filled = outcomes(template, chats, monkeypatch)
    monkeypatch.setattr(Layouts, "rows", lambda self, *given: self._render(*given))
    assert cached == outcomes(template, chats, monkeypatch)[0]
    if use in (CHATML, FORGETFUL, USES[0], USES[5], "m.content.split('</think>')[-1]"):
        assert filled > 10


ARGUMENTS = "c.function.arguments"
# What a template prints of a call `c`, of a tool `t` and of a result `m`.
USUAL = (f"{ARGUMENTS} | tojson", "t | tojson", "m.content")
AGENT_USES = [
    USUAL,
    (
        f"{ARGUMENTS} if {ARGUMENTS} is string else {ARGUMENTS} | tojson",
        "t | tojson(indent=4)",
        "m.content | tojson",
    ),
    ("c.function | tojson(indent=2)", "[t.function] | tojson", "m.tool_call_id ~ m.content"),
    (f"'' + {ARGUMENTS}", *USUAL[1:]),
    *(
        (f"{USUAL[0]} ~ ({use})", *USUAL[1:])
        for use in [
            f"{ARGUMENTS} | length",
            f"{ARGUMENTS} | list | length",
            f"{ARGUMENTS}.x",
            f"{ARGUMENTS}['x']",
            f"{ARGUMENTS}.get('x')",
            f"'x' in {ARGUMENTS}",
            f"namespace({ARGUMENTS}).x",
            f"namespace(**{ARGUMENTS}).x",
            f"[{ARGUMENTS}] | map(attribute='x') | join",
            f"{ARGUMENTS} | tojson(sort_keys=True)",
            f"{ARGUMENTS} | tojson(separators=(';', ': '))",
            f"{ARGUMENTS} | tojson(ensure_ascii=True)",
            f"{ARGUMENTS} | tojson(indent=0)",
            f"'1}}.' in {ARGUMENTS} | tojson ~ '.'",
            "c.id | length",
            "c.function.name == 'f'",
            "messages | selectattr('tool_call_id', 'eq', c.id) | list | length",
        ]
    ),
    (USUAL[0], "t.function.name ~ t.function.description", USUAL[2]),
    (USUAL[0], "t.type", USUAL[2]),
    (*USUAL[:2], "m.content | tojson | tojson"),
    (*USUAL[:2], "m.content | tojson | replace('\\\\', '/')"),
]


def agents(count):
    chance = random.Random(0)

    def words():
        return "".join(chance.choices(["a", "é", 'b"\n\\c'] * 9 + PIECES, k=chance.choice([1, 2])))

    def call(id, as_text):
        arguments = chance.choice([{"x": 1}, {"y": words(), "x": [words(), None]}, {words(): 2}])
        text = json.dumps(arguments, separators=(",", ":"))
        function = {"name": chance.choice("fg"), "arguments": text if as_text else arguments}
        return {"id": id, "type": "function", "function": function}

    for number in range(count):
        ids = chance.choice([["a"], ["bb"], ["a", "bb"]])
        calls = [call(id, number % 2) for id in ids]
        results = [result(words()) | {"tool_call_id": id} for id in chance.sample(ids, len(ids))]
        tool = {"type": "function", "function": {"name": "f", "description": words()}}
        messages = [user("Q"), assistant("", tool_calls=calls), *results, assistant("A")]
        yield {"messages": [json.dumps(messages)], "tools": [[tool]]}


@pytest.mark.parametrize("uses", AGENT_USES, ids=" ".join)
def test_layouts_of_calls_and_tools_give_what_rendering_gives(uses, monkeypatch):
    call, tool, content = ("{{ " + use + " }}" for use in uses)
    template = (
        "{% for t in tools or [] %}"
        + tool
        + "{% endfor %}"
        + each(
            "<|im_start|>{{ m.role }}:{% if m.role == 'tool' %}" + content + "{% else %}"
            "{{ m.content }}{% endif %}{% for c in m.tool_calls %}{{ c.function.name }}"
            + call
            + "{% endfor %}<|im_end|>"
        )
    )
    cached, filled = outcomes(template, agents(30), monkeypatch)
    monkeypatch.setattr(Layouts, "rows", lambda self, *given: self._render(*given))
    assert cached == outcomes(template, agents(30), monkeypatch)[0]
    if uses in AGENT_USES[:4]:
        assert filled > 10


def test_layouts_are_given_up_for_agents_that_they_do_not_serve(monkeypatch):
    monkeypatch.setattr("streamtok.pipeline.chat.layouts._CREDIT", 5)
    taken, take = [], Words.take
    monkeypatch.setattr(Words, "take", lambda *given: taken.append(1) or take(*given))
    chats = [[user("a"), calling(x=1) | {"id": number}] for number in range(20)]
    assert len({*encode(CHATML, chats)["text"]}) == 1 and len(taken) == 6


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr("streamtok.pipeline.chat.layouts._MOST_CHARACTERS", 1000)
    sizes, layout = [], Layouts._layout
    monkeypatch.setattr(
        Layouts,
        "_layout",
        lambda self, *given: sizes.append(len(self._layouts)) or layout(self, *given),
    )
    rows = encode(CHATML, [[user("a"), assistant("b", id=number)] for number in range(50)])
    assert len(set(rows["text"])) == 1 and len(sizes) == 50 and max(sizes) < 10
