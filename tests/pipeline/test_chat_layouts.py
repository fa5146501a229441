"""Rows that are filled into a cached layout are those that rendering gives."""

import random

import pytest
from support.chats import CHATML, FORGETFUL, assistant, byte_tokenizer, each, encode, user

import streamtok
from streamtok.errors import RowError
from streamtok.pipeline.chat.layouts import Layouts, ShapeLayout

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
    options = {"chat_template": template, "fields": "text,labels", "ignore": "reasoning"}
    function = streamtok.chat_encoder(byte_tokenizer(), **options)
    results, filled, fill = [], [], ShapeLayout.fill
    monkeypatch.setattr(
        ShapeLayout, "fill", lambda *given: filled.append(fill(*given)) or filled[-1]
    )
    for chat in chats:
        try:
            results.append(function({"messages": [chat]}))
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
