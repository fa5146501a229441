"""Each quirk is checked on both libraries, so the expected values are the reference's."""

import random

import pytest
from support.comparing import LIBRARIES, added, agreed, both, letters
from support.random_stages import byte_level, chained, random_pre_tokenizer, replace, split
from support.random_text import random_alphabet, random_text
from support.stages import load

both_libraries = pytest.mark.parametrize("library", LIBRARIES, ids=lambda lib: lib.__name__)

WHITESPACE_SPLIT = {"type": "WhitespaceSplit"}


def metaspace(scheme):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme}


def sequence(*steps):
    return chained("pretokenizers", list(steps))


def words(library, stage, text):
    return [word for word, _ in load(library, "pre_tokenizer", stage).pre_tokenize_str(text)]


QUIRKS = {
    "an empty pattern cuts everywhere": (split({"String": ""}, "Removed"), "aé", ["a", "é"]),
    "anchors see only their piece": (
        sequence(WHITESPACE_SPLIT, split({"Regex": "^a"})),
        "ab ab",
        ["a", "b", "a", "b"],
    ),
    "every piece gets a prefix space": (
        sequence({"type": "Punctuation"}, byte_level(True, True)),
        "a, b",
        ["Ġa", "Ġ,", "Ġb"],
    ),
    "bytes are not split without the regex": (byte_level(False, False), "a é", ["aĠÃ©"]),
    "only U+0020 is replaced": (metaspace("never"), "a\xa0b\tc d", ["a\xa0b\tc", "▁d"]),
    "a leading replacement is not doubled": (metaspace("always"), "▁a  b", ["▁a", "▁", "▁b"]),
    "first means offset zero": (sequence(WHITESPACE_SPLIT, metaspace("first")), " a", ["a"]),
    "joiners are word characters": ({"type": "Whitespace"}, "a\u200db²", ["a\u200db", "²"]),
    "separator controls are not white space": (WHITESPACE_SPLIT, "a\x1cb\x85c", ["a\x1cb", "c"]),
    "ASCII symbols are punctuation": ({"type": "Punctuation"}, "a$b€c", ["a", "$", "b€c"]),
    "punctuation is that of Unicode 8": ({"type": "BertPreTokenizer"}, "a\u2e43b", ["a\u2e43b"]),
    "fractions and numerals are digits": (
        {"type": "Digits", "individual_digits": False},
        "a1½Ⅷ",
        ["a", "1½Ⅷ"],
    ),
    "lengths count code points": ({"type": "FixedLength", "length": 2}, "é🤗a", ["é🤗", "a"]),
    "kana are Han": ({"type": "UnicodeScripts"}, "中あカーa", ["中あカー", "a"]),
    "leading spaces have no script": ({"type": "UnicodeScripts"}, " \u0378a ж", ["a ", "ж"]),
}


@both_libraries
@pytest.mark.parametrize("quirk", QUIRKS)
def test_quirk(quirk, library):
    stage, text, expected = QUIRKS[quirk]
    assert words(library, stage, text) == expected


@both_libraries
@pytest.mark.parametrize(
    ("behavior", "plain", "inverted"),
    [
        ("Removed", "a b", "- - -"),
        ("Isolated", "a - - b -", "a - - b -"),
        ("MergedWithPrevious", "a- - b-", "a - -b -"),
        ("MergedWithNext", "a - -b -", "a- - b-"),
        ("Contiguous", "a -- b -", "a -- b -"),
    ],
)
def test_behaviors(library, behavior, plain, inverted):
    for invert, expected in ((False, plain), (True, inverted)):
        stage = split({"String": "-"}, behavior, invert)
        assert words(library, stage, "a--b-") == expected.split()


def test_first_is_not_after_an_added_token_or_a_deleted_character():
    normalizer = replace({"String": "x"}, "")
    pair = both(
        letters(
            added_tokens=[added("<s>")], normalizer=normalizer, pre_tokenizer=metaspace("first")
        )
    )
    assert agreed(pair, "a")["tokens"] == ["▁", "a"]
    assert agreed(pair, "<s>a")["tokens"] == ["<s>", "a"]
    assert agreed(pair, "xa")["tokens"] == ["a"]


def test_a_word_with_an_empty_span_is_written_beside_itself():
    normalizer = replace({"Regex": r"\A"}, "\n")
    pair = both(letters(normalizer=normalizer, pre_tokenizer=byte_level(False, True)))
    assert agreed(pair, "a")["tokens"] == ["?", "?", "a"]


def test_random_pre_tokenizers_give_the_references_words_and_spans():
    rng = random.Random(0)
    for _ in range(250):
        alphabet = random_alphabet(rng)
        stage = sequence(*(random_pre_tokenizer(rng, alphabet) for _ in range(rng.randint(1, 3))))
        ours, theirs = (load(library, "pre_tokenizer", stage) for library in LIBRARIES)
        for length in (0, 1, 2, 3, 8, 30):
            text = random_text(rng, alphabet, length)
            assert ours.pre_tokenize_str(text) == theirs.pre_tokenize_str(text), (stage, text)


def test_byte_alphabet():
    ours, theirs = (library.pre_tokenizers.ByteLevel.alphabet() for library in LIBRARIES)
    assert sorted(ours) == sorted(theirs)


@both_libraries
def test_byte_level_takes_its_own_json_as_keywords(library):
    stage = library.pre_tokenizers.ByteLevel(**byte_level(False, True))
    assert stage.pre_tokenize_str("a b") == [("a", (0, 1)), ("Ġb", (1, 3))]
