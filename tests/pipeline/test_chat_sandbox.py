"""What a chat template may not do: leave its sandbox, or take time or memory without end."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment
from support.chats import CHATML, assistant, encode, user

from streamtok.errors import InputError, RowError
from streamtok.pipeline.chat import limits
from streamtok.pipeline.chat.template import ChatTemplate

CHAT = [user("a b"), assistant("c")]


@pytest.mark.parametrize(
    "escape",
    [
        "{{ ''.__class__.__mro__ }}",
        "{{ messages[0].__class__.__name__ }}",
        "{{ messages[0]['__class__'].__name__ }}",
        "{{ messages[0].update(role='x') }}",
        "{{ messages[0].get('role') }}{{ messages[0]['pop']('role') }}",
        "{{ messages.append(1) }}",
        "{{ dict.update(messages[0], role='x') }}",
        "{{ '{0}'.format(1) }}{{ '{0.__class__.__name__}'.format(1) }}",
        "{{ namespace()._Namespace__attrs.x }}",
        "{{ messages | _method('append', 1) }}",
        "{% for m in messages %}{{ loop.index }}{{ loop._iterator.x }}{% endfor %}",
        "{{ raise_exception.__globals__.json }}",
        "{% include 'pyproject.toml' %}",
    ],
)
def test_a_template_stays_in_its_sandbox(escape):
    with pytest.raises(RowError, match="the chat template fails"):
        encode(escape + CHATML, CHAT, train_on="all")


@pytest.mark.parametrize(
    "source",
    [
        "{{ messages | map(attribute='content') | map('upper') | join('-') | replace('-', '+') }}",
        "{{ messages | selectattr('role', 'eq', 'user') | sort(attribute='role') | list }}",
        "{{ '%s %03d' % ('a', 2 ** 3) }}{{ '{:>4}'.format('b') }}",
        "{{ '%s' | format('c') }}{{ 'd' * 2 }}",
        "{{ messages[0].content.split() | batch(3, 0) | list }}{{ 'a\\nb' | indent(2) }}{{ none }}",
        "{{ ', '.join(messages | map(attribute='role')) }}{{ messages[0].get('x', 1) }}",
        "{% set ns = namespace(a=1) %}{% set ns.a = ns.a + 1 %}{{ ns.a }}{{ ns.b is defined }}",
        "{% for m in messages if m.role != 'x' %}{{ loop.cycle(1, 2) }}{% endfor %}",
        "{% macro m(x=[1]) %}{{ caller() }}{{ x }}{% endmacro %}{% call m() %}a{% endcall %}",
    ],
)
@pytest.mark.parametrize("is_watched", [False, True])
def test_short_cuts_and_bounds_change_no_text(source, is_watched):
    wanted = ImmutableSandboxedEnvironment().from_string(source).render(messages=CHAT)
    assert ChatTemplate(source).render(CHAT, None, {}, is_watched) == wanted


def test_json_is_written_as_transformers_writes_it():
    source = "{{ x | tojson }}{{ x | tojson(indent=1, sort_keys=true, ensure_ascii=true) }}"
    text = ChatTemplate(source).render([], None, {"x": {"é": "<", "a": 1.0}})
    assert text == '{"é": "<", "a": 1.0}{\n "a": 1.0,\n "\\u00e9": "<"\n}'


def growing(start, step):
    return (
        f"{{% set ns = namespace(x={start}) %}}"
        f"{{% for i in range(999) %}}{{% set ns.x = {step} %}}{{% endfor %}}"
    )


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(limits, "MOST_STEPS", 5000)
    monkeypatch.setattr(limits, "MOST_CHARACTERS", 100_000)


@pytest.mark.parametrize(
    "source",
    [
        "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
        "{% for i in range(99) %}{% for j in range(99999) if false %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n }}{% endmacro %}{{ f(60) }}",
        "{% for i in range(999) %}" + "text" * 100 + "{% endfor %}",
        "{% set x %}{% for i in range(999) %}{{ 'a' * 9999 }}{% endfor %}{% endset %}",
        growing("'a'", "ns.x ~ ns.x"),
        growing("[1]", "ns.x + ns.x"),
        growing("[1]", "[ns.x, ns.x]"),
        growing("[]", "ns.x + ['a' * 9999]"),
        growing("{}", "dict(a=ns.x, b=ns.x)"),
        growing("3", "ns.x * ns.x"),
        growing("'\"'", "ns.x | tojson"),
        "{% macro f(x) %}{{ f(x + x) }}{% endmacro %}{{ f('a') }}",
        "{{ 'a' * 10 ** 12 }}",
        "{{ 9 ** (9 ** 12) }}",
        "{{ 'a' | center(10 ** 12) }}",
        "{{ 'a'.zfill(10 ** 12) }}",
        "{{ '%999999999999s' % 'a' }}",
        "{{ '{:{}}'.format('a', 10 ** 12) }}",
        "{{ ('a' * 9999).replace('a', 'b' * 9999) }}",
        "{{ range(999) | join('a' * 9999) }}",
        "{{ [[1]] | tojson(indent=10 ** 12) }}",
        "{{ [1] | batch(10 ** 12, 0) | list }}",
    ],
    ids=lambda source: source[-50:],
)
def test_a_template_without_end_is_refused_before_any_row(source, low_limits):
    with (
        ThreadPoolExecutor(1) as pool,
        pytest.raises(InputError, match=r"^the chat template .* over"),
    ):
        pool.submit(encode, source + CHATML, []).result()


def test_a_row_that_passes_a_bound_is_named(low_limits):
    template = "{{ messages[0].content * 999 }}" + CHATML
    with pytest.raises(RowError, match=r"row 1: .* over 100,000 characters"):
        encode(template, [CHAT, [user("a" * 999), assistant("b")]])


def test_slow_steps_are_stopped_by_the_clock(monkeypatch):
    monkeypatch.setattr(limits, "MOST_SECONDS", 0.01)
    source = "{% set x = 'a' * 9999999 %}{% for i in range(99999) %}{{ 'b' in x }}{% endfor %}"
    with pytest.raises(InputError, match=r"over 0\.01 seconds"):
        encode(source, CHAT)


def test_a_template_that_is_not_jinja():
    with pytest.raises(InputError, match=r"not valid Jinja \(line 2"):
        encode("\n{% for %}", CHAT)
