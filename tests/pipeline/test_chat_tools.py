"""Tools, calls and results in the forms of other libraries reach the text whole, and in pairs."""

import json

import pytest
from support.chats import CHATML, assistant, each, encode, learned, result, system, user

from streamtok.errors import RowError

ASK, END = user("Q"), "<|im_end|>"
PROPERTIES = {"city": {"type": "string"}}
PARAMETERS = {"type": "object", "properties": PROPERTIES}
SCHEMA = {"name": "f", "description": "d", "parameters": PARAMETERS}
TOOL = {"type": "function", "function": SCHEMA}
CALL = '{"name": "f", "arguments": {"x": 1}}'


def template(call="{{ c.function.name }}{{ c.function.arguments | tojson }}", content=None):
    calls = "{% for c in m.tool_calls %}" + call + "{% endfor %}"
    return each("{{ m.role }}:" + (content or "{{ m.content }}") + calls + END)


PLAIN = template()
HERMES = template(
    "<tool_call>{{ c.function | tojson }}</tool_call>",
    "{{ '<tool_response>' ~ m.content ~ '</tool_response>' if m.role == 'tool' else m.content }}",
)


def call(id, name="f", **arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def answer(id, content, **more):
    return result(content) | {"tool_call_id": id} | more


def turns(template, messages, **options):
    return encode(template, messages, **options)["text"].split(END)[:-1]


def sharegpt(*pairs):
    return [{"from": speaker, "value": value} for speaker, value in pairs]


USE = {"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}}
LANGCHAIN = {"type": "tool_call", "id": "a", "name": "f", "args": {"x": 1}}


@pytest.mark.parametrize(
    "message",
    [
        assistant("", tool_calls=[LANGCHAIN], invalid_tool_calls=[]),
        assistant("", tool_calls=[USE]),
        assistant("", tool_calls=[{"name": "f", "arguments": {}, "args": '{"x": 1}'}]),
        assistant("", tool_calls=[{"function": {"name": "f"}, "arguments": {"x": 1}}]),
        assistant([USE]),
        assistant([LANGCHAIN]),
        assistant([USE], tool_calls=[LANGCHAIN]),
    ],
)
def test_arguments_under_other_names(message):
    assert learned(encode(PLAIN, [ASK, message])["labels"]) == ['f{"x": 1}' + END]


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        (assistant("", tool_calls=[{"name": "f", "kwargs": {"x": 1}}]), "'kwargs' instead"),
        (assistant("A", invalid_tool_calls=[{"name": "f", "args": "{"}]), "invalid_tool_calls"),
        (user([USE]), "has tool calls"),
        (user([{"type": "tool_result", "output": "T"}]), "tool_result part has no 'content'"),
    ],
)
def test_calls_that_would_lose_something_are_refused(message, fault):
    with pytest.raises(RowError, match=fault):
        encode(PLAIN, [ASK, message])


def test_anthropics_results_become_messages_before_the_users_words():
    text = {"type": "text", "text": "W"}
    results = [
        {"type": "tool_result", "tool_use_id": "b", "content": [text | {"text": "B"}]},
        {"type": "tool_result", "tool_use_id": "a", "content": "A"},
    ]
    prompt = [ASK, assistant([text, USE, USE | {"id": "b", "input": {}}]), user([*results, text])]
    beside = {"rest": [assistant("Z")]}
    row = encode(PLAIN, prompt, beside=beside, completion_column="rest")
    wanted = ["user:Q", 'assistant:Wf{"x": 1}f{}', "tool:A", "tool:B", "user:W", "assistant:Z"]
    assert row["text"].split(END)[:-1] == wanted and learned(row["labels"]) == ["Z" + END]


TWO = assistant("", tool_calls=[call("a"), call("b", "g")])


@pytest.mark.parametrize(
    "messages",
    [
        [TWO, answer("b", "B"), answer("a", "A")],
        [TWO, result("B") | {"call_id": "b"}, result("A") | {"call_id": "a"}],
        [TWO, result("B") | {"name": "g"}, result("A") | {"name": "f"}],
        [TWO | {"tool_calls": json.dumps(TWO["tool_calls"])}, answer("b", "B"), answer("a", "A")],
        [TWO, result("A"), result("B")],
        [TWO, answer("y", "A"), answer("x", "B")],
        [assistant("", tool_calls=[call("a")] * 2), answer("a", "A"), answer("a", "B")],
        [*(assistant("", tool_calls=[call(i)]) for i in "ab"), answer("b", "B"), answer("a", "A")],
    ],
)
def test_results_come_in_the_order_of_their_calls(messages):
    texts = encode(PLAIN, [[ASK, *messages]] * 3)["text"]  # the later ones come from a layout
    assert all(text.endswith(f"tool:A{END}tool:B{END}") for text in texts)


def test_results_keep_their_order_where_ids_are_printed():
    with_ids = template(
        "{{ c.function | tojson }}{{ c.id }}", "{{ m.tool_call_id }}{{ m.content }}"
    )
    messages = [ASK, TWO, answer("b", "B"), answer("a", "A")]
    assert turns(with_ids, messages)[-2:] == ["tool:bB", "tool:aA"]


@pytest.mark.parametrize(
    "after",
    [
        [answer("b", "B")],
        [answer("a", "A"), assistant("", tool_calls=[call("c")]), answer("b", "B")],
    ],
)
def test_a_result_that_would_stand_for_another_calls_is_refused(after):
    with pytest.raises(RowError, match="pairs tool calls and results by their order"):
        encode(PLAIN, [ASK, TWO, *after])


@pytest.mark.parametrize(
    ("calls", "first", "wanted"),
    [
        ("m.tool_calls[:1] if m.tool_calls", "", ["assistant:f{}", "tool:A"]),
        ("[]", "", []),
        ("[]", "W", ["assistant:W"]),
    ],
)
def test_an_ignored_call_takes_its_result_with_it(calls, first, wanted):
    messages = [ASK, TWO | {"content": first}, answer("b", "B"), answer("a", "A"), assistant("Z")]
    lossy = PLAIN.replace("in m.tool_calls", f"in ({calls})")
    assert turns(lossy, messages, ignore="tool_calls") == ["user:Q", *wanted, "assistant:Z"]


LISTING = (
    "{% for t in tools or [] %}{{ t.function.name + ':' + t.function.description }}"
    "({{ t.function.parameters.properties | join }}){% endfor %}" + PLAIN
)


@pytest.mark.parametrize(
    ("columns", "wanted"),
    [
        ({"functions": [SCHEMA]}, "f:d(city)"),
        ({"functions": json.dumps([SCHEMA]), "tools": []}, "f:d(city)"),
        ({"functions": [SCHEMA, SCHEMA | {"name": "g"}], "tools": [TOOL]}, "f:d(city)g:d(city)"),
        ({"tools": [{"name": "f", "description": "d", "input_schema": PARAMETERS}]}, "f:d(city)"),
        ({"tools": [{"name": "f", "inputSchema": PARAMETERS}]}, "f:(city)"),
        ({"tools": [SCHEMA | {"parameters": PROPERTIES}]}, "f:d(city)"),
        ({"tools": [SCHEMA | {"parameters": json.dumps(PARAMETERS)}]}, "f:d(city)"),
        ({"tools": [{"name": "f"}]}, "f:()"),
    ],
)
def test_tools_in_other_forms(columns, wanted):
    assert turns(LISTING, [ASK, assistant("A")], beside=columns)[0] == wanted + "user:Q"


def test_tools_that_are_printed_whole_are_kept_and_others_take_openais_form():
    chat, bare = [ASK, assistant("A")], {"name": "f", "parameters": PROPERTIES}
    anthropic = {"name": "f", "description": "d", "input_schema": PARAMETERS}
    text = encode(CHATML, chat, beside={"tools": [bare, anthropic], "functions": None})["text"]
    assert text.startswith(json.dumps([bare, TOOL]))


def test_a_functions_column_that_holds_something_else():
    chat, beside = [ASK, assistant("A")], {"functions": ["main", "parse"]}
    with pytest.raises(RowError, match=r"the functions must be .*set tools_column to None"):
        encode(CHATML, chat, beside=beside)
    assert encode(CHATML, chat, beside=beside, tools_column=None) == encode(CHATML, chat)


def test_sharegpts_calls_join_the_turn_before_them():
    messages = sharegpt(("human", "Q"), ("gpt", "W"), *[("function_call", CALL)] * 2)
    assert turns(PLAIN, messages) == ["user:Q", "assistant:W" + 'f{"x": 1}' * 2]
    wanted = ['f{"x": 1}' + END]
    unwanted = [messages[0], messages[1] | {"weight": 0}, messages[2]]
    assert learned(encode(PLAIN, unwanted)["labels"]) == wanted
    row = encode(PLAIN, messages[:2], beside={"rest": messages[2:3]}, completion_column="rest")
    assert learned(row["labels"]) == wanted


TAGGED_CALLS = "W\n" + f"<tool_call>\n{CALL}\n</tool_call>\n" * 2
TAGGED_RESULTS = "<tool_response>\nA\n</tool_response>\n<tool_response>\nB\n</tool_response>\n"
TAGGED = sharegpt(("human", "Q"), ("gpt", TAGGED_CALLS), ("tool", TAGGED_RESULTS))


def test_hermess_results_are_wrapped_once():
    results = [f"tool:<tool_response>{each}</tool_response>" for each in "AB"]
    assert turns(HERMES, TAGGED) == ["user:Q", f"assistant:{TAGGED_CALLS}", *results]


@pytest.mark.parametrize("role", ["tool", "human"])
def test_hermess_calls_take_the_form_of_another_template(role):
    messages = [*TAGGED[:2], TAGGED[2] | {"from": role}]
    assert turns(PLAIN, messages)[1:] == ["assistant:W" + 'f{"x": 1}' * 2, "tool:A", "tool:B"]


def test_tags_stay_text_where_they_are_asked_for_or_only_shown():
    prompt = system(f"Use <tools>{json.dumps([TOOL])}</tools> by <tool_call> tags")
    text = turns(LISTING, [prompt, *TAGGED], beside={"tools": [TOOL]})
    wanted = [f"system:{prompt['content']}", "user:Q", f"assistant:{TAGGED_CALLS}"]
    assert text == [*wanted, f"tool:{TAGGED_RESULTS}"]
    assert turns(PLAIN, TAGGED[:2]) == wanted[1:]
    others = turns(LISTING, [prompt, ASK, assistant("A")], beside={"tools": [{"name": "g"}]})
    assert others[0].startswith("g:()")
