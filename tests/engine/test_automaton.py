import random

import numpy as np
import pytest
from support.material import corpus_sample
from support.patterns import (
    by_automaton,
    by_backtracker,
    by_reference,
    comparable_patterns,
    digit_text,
    random_look_ahead,
    random_text,
)

from streamtok.engine.automaton import build_automaton
from streamtok.errors import UnsupportedError
from streamtok.pre_tokenizers.byte_level import PATTERN
from streamtok.text.pattern import Pattern, Regex

UPPER, LOWER = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}", r"\p{Ll}\p{Lm}\p{Lo}\p{M}"
CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
REST = r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def cased_words(upper, lower, suffix):
    lead = r"[^\r\n\p{L}\p{N}]?"
    return f"{lead}[{upper}]*[{lower}]+{suffix}|{lead}[{upper}]+[{lower}]*{suffix}|{REST}"


PUBLISHED = {
    "gpt2": PATTERN,
    "gpt2, possessive": (
        r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
    ),
    "cl100k, possessive": (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    "llama3": rf"{CONTRACTION}|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{REST}",
    "gpt4o": cased_words(UPPER, LOWER, f"{CONTRACTION}?"),
    "tekken": cased_words(UPPER, LOWER, ""),
    "kimi": r"[\p{Han}]+|"
    + cased_words(UPPER + r"&&[^\p{Han}]", LOWER + r"&&[^\p{Han}]", f"{CONTRACTION}?"),
    "bloom": r" ?[^(\s|[.,!?…。，、।۔،])]+",
    "deepseek": r"\s?[!-/:-~！-／：-～‘-‟　-。]+|\s+$|[一-龥ࠀ-一가-퟿]+",
    "tags": r"<.*?>|\[.*?\]|\S",
    "words and lines": r"\b\w+\b|^ +|(?<=\d)\.(?=\d|$)|\R",
    "digits from the right": r"\d{1,3}(?=(?:\d{3})*(?!\d))",
    "digits from the right of a word": r"\d{1,3}(?=(?:\d{3})*\b)|" + REST,
    "places for commas": r"\B(?=(\d{3})+(?!\d))",
    "before a contraction": rf"\p{{L}}+?(?={CONTRACTION}\b)|\s(?!\s\S)|.\Z",
}
AWKWARD = "I'M He'ſ  we'll\r\n\r\n 1234567.8 x²  HTTPServer漢字かなǅ\t\n  <a>[b] (c|d)… \n  "


def automaton_of(source):
    return build_automaton(Pattern.of(Regex(source)).tree)


@pytest.mark.parametrize("source", PUBLISHED.values(), ids=PUBLISHED)
def test_published_patterns_equal_the_reference(source):
    automaton = automaton_of(source)
    for text in [AWKWARD, *corpus_sample(3, 1000)]:
        expected = by_reference(source, text)
        assert by_automaton(automaton, text) == by_backtracker(source, text) == expected


def test_random_patterns_equal_the_reference_in_well_formed_tables():
    rng = random.Random(7)
    built = 0
    for source in comparable_patterns(rng, 1000):
        try:
            automaton = automaton_of(source)
        except UnsupportedError:
            continue
        built += 1
        check_form(automaton)
        for text in (random_text(rng) for _ in range(6)):
            assert by_automaton(automaton, text) == by_reference(source, text), (source, text)
    assert built > 680


def test_random_look_aheads_equal_the_reference():
    rng = random.Random(8)
    for _ in range(300):
        source = random_look_ahead(rng)
        automaton = automaton_of(source)
        for text in (digit_text(rng, 14) for _ in range(8)):
            assert by_automaton(automaton, text) == by_reference(source, text), (source, text)


def check_form(automaton):
    moves, accept = automaton.next, automaton.accept
    assert automaton.edges[0] == 0 and np.all(np.diff(automaton.edges.astype(int)) > 0)
    columns = automaton.classes if automaton.symbols is None else automaton.symbols
    assert moves.shape == accept.shape == (len(moves), int(columns.max()) + 2)
    assert not (moves[0].any() or accept[0].any() or moves[:, -1].any())
    can_accept = accept.any(axis=1)
    for _ in moves:
        can_accept |= can_accept[moves].any(axis=1)
    assert can_accept[1:].all()


def test_states_and_classes_are_merged():
    assert automaton_of("(?:a|b)(?:[ab]|a)*").next.shape == (3, 3)


def test_only_looking_back_makes_the_start_vary():
    assert len(set(automaton_of(PUBLISHED["gpt4o"]).start)) == 1
    assert len(set(automaton_of("^a|b").start)) == 2


@pytest.mark.parametrize(
    ("source", "text", "why"),
    [
        (r"(?<=ab)c", "abc bc", "more than one character behind"),
        ("a(?=.{9}b)", "a" * 12 + "b", "too many ways"),
        (r"(a)\1", "aaa", "backreference"),
        ("(?:a|b*)*c", "abbc", "may be empty"),
        ("(?>a|ab)c", "abc ac", "atomic"),
        ("[ab]*a[ab]{14}", "ab" * 9, "too many states"),
        ("a{30000}", "a", "too often"),
        ("(?:(?:a{0,99}b){0,99}c){0,99}", "abc", "too often"),
        ("".join(map(chr, range(0x4E00, 0x4F01))), "一", "kinds of character"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_no_table_can_do_is_left_to_the_backtracker(source, text, why):
    with pytest.raises(UnsupportedError, match=why):
        automaton_of(source)
    assert by_backtracker(source, text) == by_reference(source, text)
