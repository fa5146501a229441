import random

import pytest
import tokenizers
from support.comparing import LIBRARIES, REFUSED, outcome
from support.random_text import random_alphabet, random_text
from support.stages import aligned, with_spans

import streamtok
from streamtok import NormalizedString

BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
PLAIN_CALLS = ["nfc", "nfd", "nfkc", "nfkd", "lowercase", "uppercase", "strip", "lstrip", "rstrip"]

both_libraries = pytest.mark.parametrize("library", LIBRARIES, ids=lambda lib: lib.__name__)


def random_call(rng, alphabet):
    a, b = rng.choices(alphabet, k=2)
    return rng.choice(
        [
            *((name,) for name in PLAIN_CALLS),
            ("prepend", a),
            ("append", a),
            ("replace", a, b),
            ("replace", a, ""),
            ("filter", lambda char: char not in a),
            ("map", lambda char: b if char in a else char),
        ]
    )


def parts(text):
    return text and (text.normalized, text.original)


def test_random_calls_give_the_references_text_and_spans():
    rng = random.Random(0)
    compared = 0
    for _ in range(1500):
        alphabet = random_alphabet(rng)
        text = random_text(rng, alphabet, rng.randint(1, 10))
        calls = [random_call(rng, alphabet) for _ in range(rng.randint(1, 4))]

        def run(normalized, calls=calls):
            for name, *arguments in calls:
                getattr(normalized, name)(*arguments)

        expected = outcome(aligned, tokenizers, run, text)
        if expected != REFUSED:
            assert aligned(streamtok, run, text) == expected, (text, calls)
            compared += 1
    assert compared > 1400


def test_has_the_references_methods():
    for name in ("NormalizedString", "PreTokenizedString", "Token"):
        ours, theirs = (dir(getattr(library, name)) for library in LIBRARIES)
        assert {n for n in ours if n[0] != "_"} == {n for n in theirs if n[0] != "_"}


@pytest.mark.parametrize("behavior", BEHAVIORS)
@pytest.mark.parametrize("text", ["", "-", "a--b-", "-é-", "ab"])
def test_split(text, behavior):
    ours, theirs = (lib.NormalizedString(text).split("-", behavior) for lib in LIBRARIES)
    assert list(map(parts, ours)) == list(map(parts, theirs))


@pytest.mark.parametrize(
    "where",
    [0, 3, -1, 5, (0, 0), (1, 3), (2, 99), (5, 5), (7, 9), slice(1, None), slice(-3, -1)],
)
def test_slice(where):
    ours, theirs = (library.NormalizedString("Hello") for library in LIBRARIES)
    assert parts(ours[where]) == parts(ours.slice(where)) == parts(theirs[where])


def test_slice_counts_characters_from_the_end():
    assert NormalizedString("été")[-1].normalized == "é"


@both_libraries
def test_a_slice_keeps_its_part_of_the_original(library):
    text = library.NormalizedString("aﬁÉ")
    text.nfkd()
    assert repr(text[2:4]) == 'NormalizedString(original="ﬁÉ", normalized="iE")'
    assert str(text) == "afiE\u0301"


@both_libraries
def test_for_each_and_clear(library):
    text, seen = library.NormalizedString("aé"), []
    text.for_each(seen.append)
    text.clear()
    assert (seen, text.normalized, text.original) == (["a", "é"], "", "aé")


@both_libraries
def test_prepend_skips_empty_text_but_append_does_not(library):
    text = library.NormalizedString("")
    text.prepend("a")
    text.append("b")
    assert text.normalized == "b"


@both_libraries
def test_an_empty_string_matches_nowhere_but_an_empty_regex_everywhere(library):
    assert aligned(library, lambda text: text.replace("", "-"), "a") == [("a", (0, 1))]
    everywhere = aligned(library, lambda text: text.replace(library.Regex(""), "-"), "a")
    assert everywhere == with_spans("-a-", (0, 0), (0, 1), (0, 1))


@both_libraries
@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda text: text.filter(1), TypeError),
        (lambda text: text.map(1), TypeError),
        (lambda text: text.for_each(1), TypeError),
        (lambda text: text.prepend(1), TypeError),
        (lambda text: text.append("\ud800"), UnicodeEncodeError),
        (lambda text: text.replace(1, "a"), TypeError),
        (lambda text: text.split("a", "Removed"), ValueError),
        (lambda text: text.split("a", None), TypeError),
        (lambda text: text[-9], ValueError),
        (lambda text: text[-1, 2], TypeError),
        (lambda text: text["a"], TypeError),
        (lambda text: type(text)(b"a"), TypeError),
        (lambda text: type(text)("\ud800"), UnicodeEncodeError),
    ],
)
def test_wrong_arguments(library, call, error):
    with pytest.raises(error):
        call(library.NormalizedString("abc"))


def test_map_cannot_delete():
    with pytest.raises(ValueError, match="use `filter`"):
        NormalizedString("a").map(lambda char: "")


def test_iteration_is_refused_rather_than_endless():
    with pytest.raises(TypeError):
        iter(NormalizedString("a"))
