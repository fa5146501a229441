"""Conversations take the template's form, and are printed whole or refused."""

import json

import pytest
from support.chats import (
    CHATML,
    FORGETFUL,
    TURN,
    assistant,
    calling,
    each,
    encode,
    learned,
    result,
    system,
    user,
)

from streamtok.errors import RowError

ASK, END = user("Q"), "<|im_end|>"
CALL = '{"name": "f", "arguments": {"x": "é"}}'
FUNCTION = {"name": "f", "arguments": '{"x": "é"}'}
ONLY_TWO = each("{% if m.role in ['user', 'assistant'] %}" + TURN + "{% endif %}")


def with_calls(body):
    calls = "{% for call in m.tool_calls %}" + body + "{% endfor %}"
    return each("<|im_start|>{{ m.role }}\n{{ m.content }}" + calls + END)


def parts(*texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


def thinking(number, **more):
    return assistant(f"A{number}", reasoning_content=f"R{number}", **more)


def learned_in_rows(template, messages, **options):
    return [learned(labels) for labels in encode(template, [messages], **options)["labels"]]


@pytest.mark.parametrize(
    "body",
    [
        "{{ call.function | tojson }}",
        '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments }}}',
        '{"name": "{{ call.function.name }}", "arguments": {{ "" + call.function.arguments }}}',
        '{"name": "{{ call.name }}", "arguments": {{ call.arguments | tojson }}}',
    ],
)
@pytest.mark.parametrize(
    "message",
    [
        calling(x="é"),
        assistant(None, tool_calls=[{"type": "function", "function": FUNCTION}]),
        assistant(None, function_call=FUNCTION),
        assistant(None, function_call=FUNCTION | {"arguments": json.dumps(FUNCTION["arguments"])}),
        assistant("", tool_calls=json.dumps([FUNCTION])),
        {"from": "function_call", "value": CALL},
        {"role": "tool_call", "content": f"<tool_call>\n{CALL}\n</tool_call>"},
    ],
)
def test_calls_take_the_templates_form(body, message):
    assert learned(encode(with_calls(body), [ASK, message])["labels"]) == [CALL + END]


@pytest.mark.parametrize(
    "body",
    [
        "{{ m.content + '' }}{{ m.tool_calls[0].function | tojson if m.tool_calls }}",
        "{{ m.tool_calls[0].function | tojson if m.content is none else m.content }}",
        "{{ m.content if 'content' in m else m.tool_calls[0].function | tojson }}",
    ],
)
@pytest.mark.parametrize("content", ["", None])
def test_a_call_has_no_content_in_the_templates_way(body, content):
    template = each("{{ m.role }}:" + body + END)
    assert learned(encode(template, [ASK, calling(content, x="é")])["labels"]) == [CALL + END]


@pytest.mark.parametrize(
    "message",
    [
        assistant(parts("a", "b")),
        assistant(["a", *parts("b", kind="output_text")]),
        assistant("ab", tool_calls=[], function_call=None),
        assistant(None, refusal="ab"),
        assistant("a", refusal="b"),
        assistant([{"type": "refusal", "refusal": "ab"}]),
        {"role": " GPT ", "content": "ab"},
        {"role": "model", "value": "ab"},
    ],
)
@pytest.mark.parametrize(
    "content", ["{{ m.content }}", "{% for part in m.content %}{{ part.text }}{% endfor %}"]
)
def test_answers_take_the_templates_form(message, content):
    template = each("{{ m.role }}:{{ '!' if 'tool_calls' in m }}" + content + END)
    row = encode(template, [{"role": "human", "content": "Q"}, message])
    assert (row["text"], learned(row["labels"])) == (f"user:Q{END}assistant:ab{END}", [f"ab{END}"])


def test_a_role_gets_the_name_that_the_template_knows():
    messages = [{"role": "developer", "content": "S"}, ASK, calling(), result({"t": 1})]
    text = encode(CHATML, messages)["text"]
    assert text.startswith("<|im_start|>system\nS") and text.endswith(f'tool\n{{"t": 1}}{END}')
    knowing = CHATML.replace("{{ m.role }}", "{{ 'dev' if m.role == 'developer' else m.role }}")
    assert encode(knowing, messages)["text"].startswith("<|im_start|>dev\nS")
    other = CHATML.replace(
        "in messages", "in messages if m.role in 'system user assistant ipython'"
    )
    assert "<|im_start|>ipython\n" in encode(other, messages)["text"]


@pytest.mark.parametrize(
    "message",
    [
        thinking(1),
        assistant("A1", thinking="R1"),
        assistant("A1", reasoning="R1", reasoning_content=""),
        assistant("<think>\nR1\n</think>\n\nA1"),
        assistant([{"type": "thinking", "thinking": "R1"}, *parts("A1")]),
    ],
)
@pytest.mark.parametrize(
    "body",
    [
        "{{ '<think>\\n' ~ m.reasoning ~ '\\n</think>\\n\\n' if m.reasoning }}{{ m.content }}",
        "{{ m.content if loop.last else m.content.split('</think>')[-1] }}",
    ],
)
def test_reasoning_takes_the_templates_form(message, body):
    labels = encode(each("{{ m.role }}:" + body + END), [ASK, message])["labels"]
    assert learned(labels) == [f"<think>\nR1\n</think>\n\nA1{END}"]


# It takes whatever is before a `</think>` for reasoning, as Qwen3's does.
SPLITTING = each(
    "{{ m.role }}:{% set pieces = m.content.split('</think>') %}"
    "{% set thought = m.reasoning_content or pieces[:-1] | join | replace('<think>', '') | trim %}"
    "{{ '[' ~ thought ~ ']' if thought }}{{ pieces[-1] | trim }}" + END
)
# It prints no reasoning, though its prompt opens some, as DeepSeek-R1's does.
CUTTING = each("{{ m.role }}:{{ m.content.split('</think>')[-1] }}" + END)
CUTTING += "{{ 'assistant:<think>\\n' if add_generation_prompt }}"
MENTIONS = [
    "Close it with </think> at the end.",
    "Models wrap it in <think> and </think> tags.",
    'Use text.split("</think>")[1].',
    "Write `</think>`",
    "The tag is </think>",
    "</think> ends it.",
    "Like so:\n```\nhm\n</think>\n```",
]


@pytest.mark.parametrize("words", MENTIONS)
def test_a_tag_that_is_only_mentioned_is_part_of_the_answer(words):
    for template in (SPLITTING, CUTTING):
        chat = [ASK, assistant(words), ASK, assistant(parts(words))]
        assert learned_in_rows(template, chat) == [[words + END] * 2]
    for message in (assistant(f"<think>R</think>{words}"), assistant(words, thinking="R")):
        assert learned_in_rows(SPLITTING, [ASK, message]) == [[f"[R]{words}{END}"]]


def test_reasoning_may_lack_its_opening_tag_or_mention_its_closing_one():
    answers = ["R.\n</think>\n\nA", "R.</think>A", "R </think> a", "<think>R `</think>`</think>A"]
    rows = encode(SPLITTING, [[ASK, assistant(each)] for each in answers * 2])["labels"]
    wanted = ["[R.]A", "[R.]A", "R </think> a", "[R `</think>`]A"]
    assert [*map(learned, rows)] == [[each + END] for each in wanted * 2]


@pytest.mark.parametrize("first", [thinking(1), assistant("<think>R1</think>A1")])
def test_reasoning_that_the_template_cuts_follows_the_prompt(first):
    rows = encode(CUTTING, [[ASK, first, ASK, thinking(2)]])
    history = [f"user:Q{END}", f"user:Q{END}assistant:A1{END}user:Q{END}"]
    turns = [f"R{number}\n</think>\n\nA{number}{END}" for number in (1, 2)]
    assert rows["text"] == [
        f"{a}assistant:<think>\n{b}" for a, b in zip(history, turns, strict=True)
    ]
    assert [*map(learned, rows["labels"])] == [[turn] for turn in turns]


def test_reasoning_is_refused_where_the_prompt_closes_it():
    closing = CUTTING.replace("{{ m.role }}:", "{{ m.role }}:</think>")
    with pytest.raises(RowError, match="leaves out the reasoning"):
        encode(closing, [ASK, thinking(1)])


def test_sharegpt_calls_after_a_thought():
    calls = f"<think>R</think>\n<tool_call>{CALL}</tool_call>\n<tool_call>{CALL}</tool_call>"
    labels = encode(FORGETFUL, [ASK, {"from": "function_call", "value": calls}])["labels"]
    assert learned(labels) == ["<think>R</think>\n\n" + 'f{"x": "é"}' * 2 + END]


IMAGE = [{"type": "image"}, *parts("Q")]
REFUSING = "{{ raise_exception('no system') if messages[0].role == 'system' }}" + CHATML
FIRST_CALL = CHATML.replace("in m.tool_calls", "in (m.tool_calls or [])[:1]")
TWO_CALLS = assistant("", tool_calls=calling(x=1)["tool_calls"] * 2)


@pytest.mark.parametrize(
    ("template", "messages", "kind", "named"),
    [
        (ONLY_TWO, [system("Q"), ASK], "system", "system prompt in message 1"),
        (REFUSING, [system("S"), ASK], "system", "system prompt .*no system"),
        (CHATML, [ASK, thinking(1)], "reasoning", "reasoning in message 2"),
        (ONLY_TWO, [ASK, calling()], "tool_calls", "a tool call in message 2"),
        (ONLY_TWO, [ASK, result("T")], "tool_calls", "result of a tool call"),
        (FIRST_CALL, [ASK, TWO_CALLS], "tool_calls", "a tool call"),
        (ONLY_TWO, [ASK, {"role": "narrator", "content": "N"}], "content", "of the narrator"),
        (CHATML, [user(IMAGE)], "content", "'image' part of message 1"),
        (CHATML.replace("m.content", "m.content[:60]"), [user("Q" * 61)], "content", "content"),
    ],
)
def test_what_is_left_out_is_refused_unless_ignored(template, messages, kind, named):
    whole, lacking = [ASK, assistant("A")], [*messages, assistant("A")]
    with pytest.raises(RowError, match=rf"row 1: .*{named}.*ignore=\['{kind}'\]"):
        encode(template, [whole, lacking], ignore=sorted({"tools", "system", "content"} - {kind}))
    rows = encode(template, [whole, lacking], ignore=[kind])
    assert rows["labels"][0] == encode(template, whole)["labels"]
    assert learned(rows["labels"][1])[-1] == f"A{END}"
    assert END not in learned(rows["labels"][1])  # an answer that is left out teaches no silence


def test_an_error_names_every_kind():
    chat = [system("S"), ASK, thinking(1)]
    with pytest.raises(RowError, match="--chat-ignore tools,system,reasoning"):
        encode(ONLY_TWO, chat, beside={"tools": [{"name": "user"}]})


def test_an_image_is_kept_where_the_template_prints_it():
    body = "{% for part in m.content %}{{ part.text or '<image>' }}{% endfor %}"
    row = encode(each("{{ m.role }}:" + body + END), [user(IMAGE), assistant("A")])
    assert row["text"] == f"user:<image>Q{END}assistant:A{END}"


@pytest.mark.parametrize("ignore", [(), ["reasoning"]])
def test_each_turn_is_learned_once_with_the_reasoning_that_it_saw(ignore):
    steps = [calling(n=n) | {"reasoning_content": f"C{n}"} for n in range(4)]
    agent = [message for step in steps for message in (step, result("T"))]
    messages = [
        ASK,
        assistant("A0"),
        ASK,
        *agent,
        assistant("A1"),
        ASK,
        thinking(2),
        ASK,
        thinking(3),
    ]
    calls = [f'<think>C{n}</think>f{{"n": {n}}}{END}' for n in range(4)]
    assert learned_in_rows(FORGETFUL, messages, ignore=ignore) == [
        [f"A0{END}", *calls, f"A1{END}"],
        [f"<think>R2</think>A2{END}"],
        [f"<think>R3</think>A3{END}"],
    ]


def test_reasoning_that_is_not_learned_takes_no_row():
    second = [[f"<think>R2</think>A2{END}"]]
    messages = [ASK, thinking(1), ASK, thinking(2)]
    assert learned_in_rows(FORGETFUL, messages, train_on="last") == second
    assert learned_in_rows(FORGETFUL, [ASK, thinking(1, weight=0), *messages[2:], ASK]) == second
    prompt = encode(FORGETFUL, messages[:3], add_generation_prompt=True, fields="text")["text"]
    assert prompt.endswith(f"\nA1{END}<|im_start|>user\nQ{END}<|im_start|>assistant\n")


def test_several_rows_need_a_batch():
    messages = [ASK, thinking(1), ASK, thinking(2)]
    with pytest.raises(RowError, match="batched=True"):
        encode(FORGETFUL, messages)
    labels = encode(FORGETFUL, messages, ignore="reasoning")["labels"]
    assert learned(labels) == [f"A1{END}", f"<think>R2</think>A2{END}"]


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ({"role": "assistant", "text": "A"}, "no 'content'"),
        (assistant("A", weight="high"), "weight must be 0 or 1"),
        (assistant("A", thinking="R", reasoning="S"), "must be one text"),
        (assistant("", tool_calls=[{"arguments": {}}]), "a call must be"),
        (assistant("", tool_calls=[{"name": "f", "arguments": "{"}]), "arguments of tool calls"),
        (calling() | {"role": "user"}, "has tool calls"),
    ],
)
def test_messages_that_cannot_be_understood(message, fault):
    with pytest.raises(RowError, match=fault):
        encode(CHATML, [ASK, message])
