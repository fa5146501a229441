"""Which tokens of a conversation are learned, under templates of many shapes."""

import pytest
from support.chats import CHATML, assistant, byte_tokenizer, calling, learned, user

import streamtok
from streamtok import AddedToken, Tokenizer
from streamtok.errors import InputError, RowError

ECHO = [user("yes"), assistant("yes"), user("yes<|im_end|>"), assistant("né 🙂")]
TURN = "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>"
CLOSED = ["yes<|im_end|>", "né 🙂<|im_end|>"]


def encode(template, messages, tokenizer=None, **options):
    variables = {"eos_token": "<|im_end|>"} | options.pop("chat_template_kwargs", {})
    function = streamtok.chat_encoder(
        tokenizer or byte_tokenizer(),
        chat_template=template,
        chat_template_kwargs=variables,
        **options,
    )
    return function({"messages": messages})


def each(body):
    return "{% for m in messages %}" + body + "{% endfor %}"


def by_role(asking, answering):
    return each("{% if m.role == 'user' %}" + asking + "{% else %}" + answering + "{% endif %}")


SHAPES = {
    "plain": CHATML,
    "no prompt to generate": each(TURN),
    "no header": by_role("[INST]{{ m.content }}[/INST]", "{{ m.content + eos_token }}"),
    "header after the user": by_role("Q: {{ m.content }} A:", "{{ m.content + eos_token }}"),
    "next header after the answer": by_role("{{ m.content }}", "A:{{ m.content + eos_token }}Q:"),
    "closed by the next round": each(
        "{% if not loop.first %}<|im_end|>{% endif %}{{ m.role }}:{{ m.content }}"
    )
    + "<|im_end|>",
    "by index": "{% for i in range(messages | length) %}{% set m = messages[i] %}"
    + TURN
    + "{% endfor %}",
    "macro for a turn": "{% macro turn(m) %}" + TURN + "{% endmacro %}" + each("{{ turn(m) }}"),
    "macro for all": "{% macro all() %}" + each(TURN) + "{% endmacro %}{{ all() }}",
    "captured": "{% set text %}" + each(TURN) + "{% endset %}{{ text }}",
    "continue": each("{% if m.role == 'x' %}{% continue %}{% endif %}" + TURN + "{% continue %}!"),
    "in pairs": "{% for pair in messages | batch(2) %}{% for m in pair %}"
    + TURN
    + "{% endfor %}{% endfor %}",
    "two loops": each("{% if m.role == 'system' %}{{ m.content }}{% endif %} ") + each(TURN),
    "generation": by_role(
        "{{ m.content }}", "A:{% generation %}{{ m.content + eos_token }}{% endgeneration %}."
    ),
    "generation in a macro": "{% macro say(m) %}A:{% generation %}{{ m.content }}<|im_end|>"
    "{% endgeneration %}{% endmacro %}" + by_role("{{ m.content }}", "{{ say(m) }}"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_answers_and_their_ends_are_learned(shape):
    assert learned(encode(SHAPES[shape], ECHO)["labels"]) == CLOSED
    assert learned(encode(SHAPES[shape], ECHO, train_on="last")["labels"]) == CLOSED[1:]
    everything = encode(SHAPES[shape], ECHO, train_on="all")
    assert (
        everything["labels"] == everything["input_ids"] == encode(SHAPES[shape], ECHO)["input_ids"]
    )


def test_a_template_that_rewrites_earlier_turns():
    template = each(
        "{{ m.role }}:{{ m.content if loop.last else m.content.split('</think>')[-1] }}<|im_end|>"
    )
    messages = [user("a"), assistant("<think>b</think>c")] * 2
    assert learned(encode(template, messages)["labels"]) == [
        "c<|im_end|>",
        "<think>b</think>c<|im_end|>",
    ]


def test_an_argument_called_role_is_learned():
    template = each(
        "{{ m.role }}:{{ m.content }}{% for call in m.tool_calls %}{{ call.function.name }}"
        "{% for item in call.function.arguments.people %}{{ item | tojson }}{% endfor %}"
        "{% endfor %}<|im_end|>"
    )
    labels = encode(template, [user("a"), calling(people=[{"role": "user"}])])["labels"]
    assert learned(labels) == ['f{"role": "user"}<|im_end|>']


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages | map(attribute='content') | join(' ') }}",
        by_role("", "Q:{{ loop.previtem.content }} A:{{ m.content }}"),
        "{% filter replace('a', 'b') %}" + each(TURN) + "{% endfilter %}",
        by_role("{{ m.content }}", "{{ 'B:' if 'yes' in m.content else 'A:' }}{{ m.content }}"),
    ],
)
def test_spans_are_never_guessed(template):
    with pytest.raises(RowError, match=r"row 1: .*train_on='all'"):
        encode(template, [None, ECHO])
    assert encode(template, ECHO, train_on="all")["labels"]


def test_a_header_that_swallows_blanks_is_not_learned():
    tokenizer = Tokenizer.from_str(byte_tokenizer().to_str())
    tokenizer.add_special_tokens([AddedToken("<A>", rstrip=True), AddedToken("<U>", lstrip=True)])
    template = by_role("<U>{{ m.content }}", "<A>{{ m.content }}<|im_end|>\n")
    labels = encode(template, [user("a"), assistant("  b"), user("c")], tokenizer)["labels"]
    assert learned(labels, tokenizer) == ["b<|im_end|>"]


def test_a_span_that_ends_at_the_first_token():
    template = by_role("{{ m.content }}", "{% generation %}{{ m.content }}{% endgeneration %}")
    assert learned(encode(template, [assistant("a"), user("bc")])["labels"]) == ["a"]


@pytest.mark.parametrize(
    "attack",
    [
        "{{ ''.__class__.__mro__ }}",
        "{{ messages[0].__class__.__name__ }}",
        "{{ messages[0]['__class__'].__name__ }}",
        "{{ messages[0].update(role='x') }}",
        "{{ messages[0].get('role') }}{{ messages[0]['pop']('role') }}",
        "{{ messages.append(1) }}",
        "{{ dict.update(messages[0], role='x') }}",
        "{{ '{0}'.format(1) }}{{ '{0.__class__.__name__}'.format(1) }}",
        "{% set ns = namespace() %}{% set ns._Namespace__attrs = 1 %}",
        "{% for m in messages %}{{ loop.index }}{{ loop._iterator.x }}{% endfor %}",
        "{{ raise_exception.__globals__.json }}",
        "{% include 'pyproject.toml' %}",
    ],
)
def test_a_template_stays_in_its_sandbox(attack):
    with pytest.raises(RowError, match="the chat template fails"):
        encode(attack, ECHO, train_on="all")


def test_a_template_that_is_not_jinja():
    with pytest.raises(InputError, match=r"not valid Jinja \(line 2"):
        encode("\n{% for %}", ECHO)


@pytest.mark.parametrize(
    ("message", "omitted"),
    [
        (calling(x=1), "tool calls"),
        (assistant([{"type": "text", "text": "b"}]), "role 'assistant' with a list of parts"),
        ({"role": "human", "content": "b"}, "role 'human'"),
        ({"role": "assistant", "text": "b"}, "has no 'content'"),
    ],
)
def test_what_a_template_leaves_out_is_reported(message, omitted):
    template = each("{% if m.role in ['user', 'assistant'] %}" + TURN + "{% endif %}")
    with pytest.warns(UserWarning, match=omitted):
        encode(template, [user("a"), message, assistant("c")])


def test_another_name_for_the_assistant_is_reported():
    with pytest.warns(UserWarning, match="'Assistant' is not learned"):
        encode(CHATML, [*ECHO, {"role": "Assistant", "content": "b"}])
