"""Each quirk is checked on both libraries, so the expected values are the reference's."""

import json
import random

import pytest
import tokenizers
from support.charsmap import charsmap, precompiled
from support.comparing import LIBRARIES, REFUSED, letters, outcome
from support.engines import engines_of, packed
from support.random_stages import chained, random_normalizer, replace
from support.random_text import random_alphabet, random_text
from support.stages import aligned, load, with_spans

import streamtok
from streamtok import normalizers
from streamtok.engine.interface import Request
from streamtok.errors import TokenizerError

NFC, NFD, NFKC, LOWERCASE = ({"type": name} for name in ("NFC", "NFD", "NFKC", "Lowercase"))
BERT = normalizers.BertNormalizer().to_json()
MAP = precompiled({"ａ": "a", "\x01": "", "ﬁ": "fi", "e\u0301": "é", "x": "1", "x\u0301": "2"})


def sequence(*steps):
    return chained("normalizers", list(steps))


def run(library, stage, text):
    return aligned(library, load(library, "normalizer", stage).normalize, text)


QUIRKS = {
    "a composed letter spans only its base": (NFC, "e\u0301x", with_spans("éx", (0, 1), (2, 3))),
    "a ligature's letters share its span": (NFKC, "ﬁ", with_spans("fi", (0, 1), (0, 1))),
    "reordered marks take spans by position": (
        NFD,
        "a\u0301\u0323",
        with_spans("a\u0323\u0301", (0, 1), (1, 2), (2, 3)),
    ),
    "marks newer than Unicode 9 are not reordered": (
        NFD,
        "\u1df6\u0334",
        with_spans("\u1df6\u0334", (0, 1), (1, 2)),
    ),
    "a mark blocks jamo from composing": (
        NFC,
        "\u1100\u0301\u1161",
        with_spans("\u1100\u0301\u1161", (0, 1), (1, 2), (2, 3)),
    ),
    "there is no final sigma": (LOWERCASE, "ΑΣ", with_spans("ασ", (0, 1), (1, 2))),
    "dotted I lowers to two characters": (LOWERCASE, "İ", with_spans("i\u0307", (0, 1), (0, 1))),
    "replacements span the match's last character": (
        replace({"Regex": "(a+)"}, "$1"),
        "aaa",
        with_spans("$1", (2, 3), (2, 3)),
    ),
    "an empty match takes the span before it": (
        replace({"String": ""}, "-"),
        "a",
        with_spans("-a-", (0, 0), (0, 1), (0, 1)),
    ),
    "empty text has no match": (replace({"String": ""}, "-"), "", []),
    "a prefix is added even if it is there": (
        {"type": "Prepend", "prepend": "▁"},
        "▁",
        with_spans("▁▁", (0, 1), (0, 1)),
    ),
    "an empty prefix empties the first span": (
        {"type": "Prepend", "prepend": ""},
        "ab",
        with_spans("ab", (0, 0), (1, 2)),
    ),
    "a leading character with an empty span is doubled": (
        sequence(replace({"Regex": r"\A"}, "-"), normalizers.Strip().to_json()),
        "ab ",
        with_spans("--ab", (0, 0), (0, 1), (1, 2), (2, 3)),
    ),
    "stripping accents does not decompose": (
        {"type": "StripAccents"},
        "é\u20dd\u093f",
        with_spans("é", (0, 1)),
    ),
    "BERT deletes control characters that are white space": (
        BERT,
        "\x0b\x85\t\u0378",
        with_spans(" \u0378", (2, 3), (3, 4)),
    ),
    "BERT's ideographs skip a block": (
        BERT,
        "\U0002b820中",
        with_spans("\U0002b820 中 ", (0, 1), (1, 2), (1, 2), (1, 2)),
    ),
    "BERT strips accents only if it lowers": (
        {**BERT, "lowercase": False},
        "É",
        with_spans("É", (0, 1)),
    ),
    "a charsmap replaces a short cluster whole": (MAP, "ａ\u0301", with_spans("a", (0, 1))),
    "a charsmap takes a long cluster apart": (
        MAP,
        "ａ\u20dd",
        with_spans("a\u20dd", (0, 1), (1, 2)),
    ),
    "a charsmap takes the shortest key": (MAP, "x\u0301", with_spans("1", (0, 1))),
    "a charsmap's leading deletion shifts spans": (MAP, "\x01ab", with_spans("ab", (0, 1), (1, 2))),
    "a charsmap's deletion gives its span to a surplus": (
        MAP,
        "ﬁ\x01",
        with_spans("fi", (0, 1), (1, 2)),
    ),
}


@pytest.mark.parametrize("library", LIBRARIES, ids=lambda library: library.__name__)
@pytest.mark.parametrize("quirk", QUIRKS)
def test_quirk(quirk, library):
    stage, text, expected = QUIRKS[quirk]
    assert run(library, stage, text) == expected


def test_random_normalizers_give_the_references_text_and_spans():
    rng = random.Random(0)
    compared = 0
    for _ in range(250):
        alphabet = random_alphabet(rng)
        stage = sequence(*(random_normalizer(rng, alphabet) for _ in range(rng.randint(1, 3))))
        ours, theirs = (load(library, "normalizer", stage).normalize for library in LIBRARIES)
        for length in (1, 2, 3, 5, 8, 30):
            text = random_text(rng, alphabet, length)
            found = aligned(streamtok, ours, text)
            if (expected := outcome(aligned, tokenizers, theirs, text)) != REFUSED:
                assert found == expected, (stage, text)
                compared += 1
    assert compared > 1400


def test_where_an_empty_span_makes_the_reference_panic_the_result_is_plain():
    stage = sequence(replace({"Regex": "^"}, "X"), LOWERCASE)
    assert outcome(run, tokenizers, stage, "A") == REFUSED
    assert run(streamtok, stage, "A") == with_spans("xa", (0, 0), (0, 1))


@pytest.mark.parametrize(
    ("stage", "text", "tokens", "offsets"),
    [
        (MAP, "\x01\x01a b", "▁a▁b", [(2, 3), (2, 3), (3, 4), (4, 5)]),
        # Both letters of the ligature are at the true start, but only one is at the reported one.
        (sequence(NFKC, MAP), "\x01ﬀ", "▁ff", [(1, 2), (1, 2), (1, 2)]),
    ],
)
def test_exact_offsets_undo_a_leading_deletion_and_keep_the_ids(stage, text, tokens, offsets):
    steps = [
        {"type": "FixedLength", "length": 1},
        {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"},
    ]
    document = letters(normalizer=stage, pre_tokenizer=chained("pretokenizers", steps))
    tokenizer = streamtok.Tokenizer.from_str(json.dumps(document))
    for engine in engines_of(tokenizer):
        exact = engine.encode(packed([text]), Request("char", exact_offsets=True))
        assert "".join(map(tokenizer.id_to_token, exact.ids)) == tokens
        assert list(map(tuple, exact.offsets.tolist())) == offsets


def test_a_charsmap_that_points_nowhere_is_an_error():
    stage = normalizers.Precompiled(b"\4\0\0\0\0\0\0\0")
    with pytest.raises(TokenizerError, match="points nowhere"):
        stage.normalize_str("a")
    with pytest.raises(TokenizerError, match="not UTF-8"):
        normalizers.Precompiled(charsmap({"a": "b"}) + b"\xff")


def test_long_runs_of_marks_and_joiners():
    text = "e" + "\u0301\u0323" * 20_000 + "क" + "\u094d" * 20_000 + "\u0600" * 20_000 + "\n"
    ours, theirs = (load(library, "normalizer", sequence(NFC, MAP)) for library in LIBRARIES)
    assert ours.normalize_str(text) == theirs.normalize_str(text)


def test_forms_by_name():
    assert normalizers.unicode_normalizer_from_str("nfkc") == normalizers.NFKC()
    with pytest.raises(ValueError, match="nfc, nfd, nfkc, nfkd"):
        normalizers.unicode_normalizer_from_str("NFC")
