"""Code points go through each normalizer and character class as in the reference.

Planes that are unassigned or private are only sampled, unless `STREAMTOK_ALL_CODE_POINTS` is set.
"""

import json
import os
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
import tokenizers
from support.charsmap import precompiled
from support.comparing import letters
from support.engines import engines_of, packed
from support.material import model_path, read_text
from support.random_stages import FORMS, byte_level
from support.stages import load

import streamtok
from streamtok import kernel
from streamtok.engine.interface import Request
from streamtok.text import unicode
from streamtok.text.byte_alphabet import BYTE_CHARS

BERT = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": True, "lowercase": True}
NORMALIZERS = [
    *({"type": name} for name in [*FORMS, "Lowercase", "StripAccents", "Nmt", "ByteLevel"]),
    {"type": "BertNormalizer", **BERT},
]
SPLITTERS = [
    {"type": "Whitespace"},
    {"type": "WhitespaceSplit"},
    {"type": "BertPreTokenizer"},
    {"type": "Punctuation"},
    {"type": "Digits", "individual_digits": True},
    {"type": "UnicodeScripts"},
]


@cache
def blocks():
    """Code points in order. Each block follows a letter, so that its first class shows."""
    starts = [start for start in range(0, 0x110000, 0x800) if start != 0xD800]
    if "STREAMTOK_ALL_CODE_POINTS" not in os.environ:
        ends = (0, 0xF800)  # of a plane
        starts = [at for at in starts if at < 0x34000 or at == 0xE0800 or at & 0xFFFF in ends]
    return ["a" + "".join(map(chr, range(start, start + 0x800))) for start in starts]


def kernel_rows(document, texts, request):
    """The kernel's tokens, and the slice of them that each text has."""
    _, engine = engines_of(streamtok.Tokenizer.from_str(json.dumps(document)))
    tokens = engine.encode(packed(texts), request)
    return tokens, [slice(*bounds) for bounds in pairwise(tokens.starts.tolist())]


def differing(texts, found, expected):
    """The start of each text with a wrong result, which reads better than a diff of megabytes."""
    rows = zip(texts, found, expected, strict=True)
    return [ascii(text[:8]) for text, ours, theirs in rows if ours != theirs]


def check_normalizer(stage, texts):
    expected = list(map(load(tokenizers, "normalizer", stage).normalize_str, texts))
    found = map(load(streamtok, "normalizer", stage).normalize_str, texts)
    assert differing(texts, found, expected) == []
    if kernel.AVAILABLE:
        # Each id of this model is a byte of the normalized text.
        model = {"type": "BPE", "vocab": {c: n for n, c in enumerate(BYTE_CHARS)}, "merges": []}
        document = {"normalizer": stage, "pre_tokenizer": byte_level(False, False), "model": model}
        tokens, rows = kernel_rows(document, texts, Request())
        found = (tokens.ids[row].astype(np.uint8).tobytes().decode() for row in rows)
        assert differing(texts, found, expected) == []


def check_splitter(stage, texts):
    expected = list(map(load(tokenizers, "pre_tokenizer", stage).pre_tokenize_str, texts))
    found = map(load(streamtok, "pre_tokenizer", stage).pre_tokenize_str, texts)
    assert differing(texts, found, expected) == []
    if kernel.AVAILABLE:
        model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
        tokens, rows = kernel_rows(
            letters(pre_tokenizer=stage, model=model), texts, Request("char")
        )
        found = (tokens.offsets[row].tolist() for row in rows)
        assert differing(texts, found, ([list(s) for _, s in row] for row in expected)) == []


def members(chars):
    return [chr(code) for start, stop in chars.ranges() for code in range(start, stop)]


def edges(sets):
    """The characters on both sides of each place where a class starts or ends."""
    codes = {edge + step for chars in sets for edge in chars.edges for step in (-1, 0)}
    return [chr(code) for code in sorted(codes) if 0 < code < 0xD800 or 0xE000 <= code < 0x110000]


@pytest.mark.parametrize("stage", NORMALIZERS, ids=lambda stage: stage["type"])
def test_normalizer(stage):
    check_normalizer(stage, blocks())


def test_published_charsmap():
    stage = json.loads(read_text(model_path("t5-small")))["normalizer"]
    check_normalizer(stage, blocks())


@pytest.mark.parametrize("stage", SPLITTERS, ids=lambda stage: stage["type"])
def test_character_class(stage):
    check_splitter(stage, blocks())


def test_uppercase():
    def upper(library):
        for block in blocks():
            text = library.NormalizedString(block)
            text.uppercase()
            yield text.normalized

    assert differing(blocks(), upper(streamtok), upper(tokenizers)) == []


def test_scripts_against_other_neighbours():
    chars = edges(unicode.scripts().values())
    check_splitter({"type": "UnicodeScripts"}, [neighbour.join(chars) for neighbour in "a0中"])


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
def test_every_decomposition_is_composed_again(form):
    decompose = tokenizers.normalizers.NFKD().normalize_str
    check_normalizer({"type": form}, [decompose(block) for block in blocks()[:100]])


def test_marks_of_every_class_are_ordered():
    marks = {number: chr(code) for code, number in unicode.combining_classes().items()}
    candidates = members(unicode.charset("combining_mark"))
    texts = [f"a{mark}{other}{mark}" for other in candidates for mark in ["\u0301", "\u0316"]]
    texts += [f"a{first}{second}" for first in marks.values() for second in marks.values()]
    check_normalizer({"type": "NFD"}, texts)


def test_grapheme_clusters():
    """A short cluster that starts with a key is replaced whole, which shows where clusters end."""
    table = unicode.graphemes()
    chars = edges(table.values())
    stage = precompiled(dict.fromkeys(["a", "\r", "©", "\u0600", "\u0d4e", "क", "\u1100"], "#"))
    templates = [
        "a{}",
        "\r{}",
        "{}a\u0301",
        "©\u200d{}",
        "{}\u200d©\u0301",
        "©{}\u200d©\u0301",
        "{}\u094dक\u0301",
        "क{}क\u0301",
        "क{}\u094dक\u0301",
        "\u0600{}",
        "{}\u1100\u0301",
    ]
    check_normalizer(stage, [template.format(char) for template in templates for char in chars])
