"""Words and chunks that are long enough for windows, rings of paths and runs of spans."""

import json
import random

import pytest
import tokenizers
from support.comparing import added, numbered
from support.engines import packed, seeds
from support.kernels import needs_kernel, reference_rows, rows_of
from support.material import model_path, read_text
from support.random_models import random_bpe, random_unigram

import streamtok
from streamtok.engine.interface import Request

pytestmark = needs_kernel


def check(document, text):
    source = json.dumps(document)
    engine = streamtok.Tokenizer.from_str(source)._engine()
    assert engine.name == "kernel"
    expected = reference_rows(tokenizers.Tokenizer.from_str(source), [text])
    is_right = rows_of(engine, packed([text])) == expected  # pytest would take long to show how
    assert is_right


def runs(rng, alphabet, size):
    parts = []
    while size > 0:
        parts.append(rng.choice(alphabet) * rng.choice([1] * 50 + [2, 3, 9, 300]))
        size -= len(parts[-1].encode())
    return "".join(parts)


def uncut(model, **parts):
    """`FixedLength` allows no cut, and here makes none."""
    return {"pre_tokenizer": {"type": "FixedLength", "length": 10**7}, "model": model, **parts}


@pytest.mark.parametrize("make", [random_bpe, random_unigram])
def test_random_models(make):
    for seed in seeds(quick=8):
        rng = random.Random(seed)
        alphabet = rng.sample("abcé雨🧭", rng.randint(1, 4))
        model = make(rng, [runs(rng, alphabet, 40) for _ in range(9)])
        if model["type"] == "Unigram":
            model["unk_id"] = 0
        else:
            model["vocab"].setdefault("<unk>", len(model["vocab"]))
            if model["continuing_subword_prefix"] or model["end_of_word_suffix"]:
                model["byte_fallback"] = False  # the kernel does not take both
        check(uncut(model), runs(rng, alphabet, 34_000))


@pytest.mark.parametrize("size", [9000, 9001])
def test_the_end_of_a_word_decides_its_first_token(size):
    """Each pair merges before the one on its left, so tokens are counted off from the right."""
    chars = [chr(0x4E00 + i) for i in range(size)]
    merges = [chars[i : i + 2] for i in reversed(range(size - 1))]
    model = {"type": "BPE", "vocab": numbered(*chars, *map("".join, merges)), "merges": merges}
    check(uncut(model), "".join(chars))


def test_tokens_longer_than_a_window():
    tokens = ["a" * 2**power for power in range(14)]
    merges = [[token, token] for token in tokens[:-1]]
    check(uncut({"type": "BPE", "vocab": numbered(*tokens), "merges": merges}), "a" * 30_001)


@pytest.mark.parametrize("longest", [255, 256])
def test_the_longest_pieces(longest):
    vocab = [["<unk>", 0.0], ["a", -1.1], ["a" * longest, -2.3]]
    check(uncut({"type": "Unigram", "vocab": vocab, "unk_id": 0}), "a" * 33_000 + "xx" + "a" * 700)


def test_bytes_of_many_scripts():
    check(
        json.loads(read_text(model_path("gpt2"))), runs(random.Random(0), "aeéя中国語の한𝒳", 20_000)
    )


@pytest.mark.parametrize("form", ["NFKD", "NFC", "Precompiled"])
def test_offsets_through_the_stages_of_a_long_chunk(form):
    first = {"type": form}
    if form == "Precompiled":
        first = json.loads(read_text(model_path("t5-small")))["normalizer"]
    replace = {"type": "Replace", "pattern": {"Regex": "ab+"}, "content": "雨"}
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": True}
    vocab = [["<unk>", 0.0], *([piece, -1.0] for piece in ["a", "aa", "e", "é", "▁", "雨", "f"])]
    document = uncut(
        {"type": "Unigram", "vocab": vocab, "unk_id": 0},
        normalizer={"type": "Sequence", "normalizers": [first, {"type": "Lowercase"}, replace]},
        added_tokens=[added("ea", normalized=True, rstrip=True)],
    )
    splitters = [metaspace, document["pre_tokenizer"]]
    document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": splitters}
    text = runs(random.Random(0), "aAbeé\u0301\u0323ﬁ雨한🧭 \x01", 260_000)
    check(document, "\x01" + text + "a" * 5000)
    engine = streamtok.Tokenizer.from_str(json.dumps(document))._engine()
    exact = Request(offsets="byte", exact_offsets=True)
    short, long = (
        engine.encode(packed(["\x01" + text[:size]]), exact).offsets for size in (20_000, None)
    )
    assert (short[:-9] == long[: len(short) - 9]).all()
