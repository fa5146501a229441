"""Having the kernel read a file's tables changes neither the tokenizer nor any error."""

import json
import random

import pyarrow as pa
import pytest
from support.engines import seeds
from support.kernels import needs_kernel
from support.material import FIXTURES

import streamtok
from streamtok.errors import TokenizerError
from streamtok.models.flat_json import parse_flat
from streamtok.tokenizer import spec

pytestmark = needs_kernel

VOCAB = {"a": 0, "é": 2, "🤗": 1, "aé": 3, '"\\/': 4, "\b\f\n\r\t\0": 5, "": 6, "aé🤗": 70}
SCORES = [0.0, -0.0, -13.629964828491211, 2.5, -0.001234567890123456, -9007199254740.993, -1.0, 7.0]
MODELS = [
    {"type": "BPE", "vocab": VOCAB, "merges": ["a é", "aé 🤗"]},
    {"merges": [["a", "é"], ["a", "é"]], "vocab": VOCAB},
    {"vocab": {"a": 0, "##b": 1, "ab": 2}, "merges": ["a ##b"], "continuing_subword_prefix": "##"},
    {"type": "WordLevel", "vocab": VOCAB, "unk_token": "a"},
    {
        "vocab": VOCAB,
        "unk_token": "a",
        "continuing_subword_prefix": "",
        "max_input_chars_per_word": 9,
    },
    {"vocab": [*zip(VOCAB, SCORES, strict=True), ["a", -3.0]], "unk_id": 1},
]
STYLES = [{}, {"ensure_ascii": False, "separators": ",:"}, {"indent": "\t"}]
SCRAPS = [
    *(bytes([byte]) for byte in b'"\\{}[],:-.e019 a\n\x00\x7f\x80\xc3\xff'),
    *(rb"\ud83e", rb"\udd17", rb"\u00E9", rb"\u00g9", b"\xed\xa0\x80", b"9" * 20, b"null"),
    *(
        b'"a":9,',
        b'"b":0,',
        b'"vocab":{},',
        rb'"mod\u0065l":{},',
        b'"merges":[],',
        b'"#version a",',
    ),
]


def written(model, style):
    return json.dumps({"version": "1.0", "model": model, "decoder": None}, **style).encode()


def read(data):
    try:
        model = spec.read_spec(data)[0].model
    except TokenizerError as error:
        return str(error)
    return repr(model.to_json()), list(model.vocab.items()), model._strings


def check(data, monkeypatch):
    found = read(data)
    with monkeypatch.context() as patch:
        patch.setattr(spec, "parse_flat", lambda data: None)
        assert found == read(data), data


@pytest.mark.parametrize("model", MODELS)
def test_the_kernel_reads_plain_files(model, monkeypatch):
    for style in STYLES:
        assert parse_flat(written(model, style)) is not None
        check(written(model, style), monkeypatch)
    check(b"\xef\xbb\xbf" + written(model, STYLES[2]).replace(b"\n", b"\r\n"), monkeypatch)


def test_damaged_files(monkeypatch):
    for seed in seeds(4000):
        rng = random.Random(seed)
        data = written(rng.choice(MODELS), rng.choice(STYLES))
        at = rng.randrange(len(data))
        if rng.random() < 0.3:
            at = data.find(b'"', at)
        scrap = rng.choice([b"", rng.choice(SCRAPS), rng.choice(SCRAPS)])
        check(data[:at] + scrap + data[at + rng.choice([0, 0, 1, 1, 2, 999]) :], monkeypatch)


def test_scores_are_read_to_the_last_bit(monkeypatch):
    rng = random.Random(0)
    scores = [f"-{rng.random() * 30:.{rng.randint(1, 17)}f}" for _ in range(2000)]
    pieces = ",".join(f'["{number}",{score}]' for number, score in enumerate(scores))
    data = f'{{"model":{{"vocab":[{pieces}]}}}}'.encode()
    assert parse_flat(data) is not None
    check(data, monkeypatch)


@pytest.mark.parametrize("model", MODELS)
def test_look_ups_are_the_same_before_and_after_the_dicts_are_made(model):
    tokenizer, other = (streamtok.Tokenizer.from_buffer(written(model, {})) for _ in range(2))
    vocab, strings = other.model.vocab, other.model._strings
    for _ in range(150):
        for token in [*VOCAB, "absent", "\ud800"]:
            assert tokenizer.token_to_id(token) == vocab.get(token)
        for id in [0, 8, 69, 70, 2**32 - 1]:
            assert tokenizer.id_to_token(id) == tokenizer.model.id_to_token(id) == strings.get(id)


@pytest.mark.parametrize("as_id", [False, True])
def test_encoding_makes_no_object_for_a_token(as_id):
    tokenizer = streamtok.Tokenizer.from_file(FIXTURES / "sample-tokenizer.json")
    last = tokenizer._current().compiled.largest_id
    encode = streamtok.encoder(tokenizer, eos=last if as_id else tokenizer.id_to_token(last))
    assert encode(pa.table({"text": ["a text"]}))["input_ids"][0][-1].as_py() == last
    assert not {"tokens", "by_token", "by_id"} & vars(tokenizer.model._vocabulary).keys()
    assert last == max(tokenizer.get_vocab().values())
