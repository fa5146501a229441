"""Trimmed offsets in columns equal the reference's, whatever a token's string is."""

import json
import random

import pyarrow as pa
import pytest
from support.columns import as_reference, expected
from support.comparing import REFUSED, added, both, numbered, outcome
from support.engines import seeds
from support.material import corpus_sample, model_path, reference
from support.random_pipelines import random_case

import streamtok
from streamtok import kernel


def trimmer(add_prefix_space):
    return {"type": "ByteLevel", "trim_offsets": True, "add_prefix_space": add_prefix_space}


def check(document, texts, **options):
    ours, theirs = both(document)
    texts = [text for text in texts if text is None or outcome(theirs.encode, text) != REFUSED]
    options = as_reference(theirs) | options
    found = streamtok.encoder(ours, **options)(pa.table({"text": pa.array(texts, pa.string())}))
    assert found.drop("text").to_pydict() == expected(theirs, texts)
    return found["offset_mapping"].to_pylist()


@pytest.mark.filterwarnings("ignore:streamtok runs this tokenizer")
@pytest.mark.parametrize("with_kernel", [kernel.AVAILABLE, False])
def test_random_pipelines(with_kernel, monkeypatch):
    monkeypatch.setattr(kernel, "AVAILABLE", with_kernel)
    for seed in seeds(40 if with_kernel else 15):
        document, texts = random_case(seed)
        rng = random.Random(seed)
        document["post_processor"] = trimmer(rng.random() < 0.5)
        if rng.random() < 0.3:
            cut = {"max_length": 3, "stride": 0, "strategy": "LongestFirst", "direction": "Left"}
            document["truncation"] = cut
        if outcome(streamtok.Tokenizer.from_str, json.dumps(document)) != REFUSED:
            check(document, [None, *texts])


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("dropout", [None, 0.5])
def test_only_some_rows_have_a_token_that_swallows_spaces(normalized, dropout):
    document = {
        "added_tokens": [
            added("<m>", lstrip=True, rstrip=True, normalized=normalized),
            added(" b ", normalized=normalized),
        ],
        "normalizer": {"type": "Lowercase"},
        "model": {"type": "BPE", "vocab": numbered("a", " "), "merges": [], "dropout": dropout},
        "post_processor": trimmer(False),
    }
    found = check(document, ["a b a", "", "a  <m> a", None, "a", "<m>   "])
    assert found == [
        [[0, 1], [2, 3], [4, 5]],
        [],
        [[0, 1], [3, 6], [7, 8]],
        None,
        [[0, 1]],
        [[0, 3]],
    ]


def test_an_unknown_run_has_the_blanks_of_its_text():
    model = {"type": "Unigram", "vocab": [["<unk>", 0.0], ["a", -1.0]], "unk_id": 0}
    found = check({"model": model, "post_processor": trimmer(False)}, ["a", "a  x a"])
    assert found[1] == [[0, 1], [3, 4], [5, 6]]


@pytest.mark.filterwarnings("ignore:streamtok runs this tokenizer")
def test_two_tokens_of_one_id_have_their_own_blanks():
    model = {"type": "WordLevel", "vocab": {" a": 0, "a ": 0}, "unk_token": "?"}
    found = check({"model": model, "post_processor": trimmer(False)}, [" a", "a "])
    assert found == [[[1, 2]], [[0, 1]]]


@pytest.mark.parametrize("name", ["roberta-base", "pythia-70m", "all-mpnet-base-v2"])
def test_published_tokenizers(name):
    texts = [*corpus_sample(6, 1500), "Paris is the  <mask> of France.", "if x:\n        y"]
    theirs = reference(model_path(name))
    theirs.no_truncation(), theirs.no_padding()
    encode = streamtok.encoder(model_path(name), truncation=False, padding=False)
    assert encode({"text": texts}) == expected(theirs, texts)


def in_bytes(text, spans):
    return [[len(text[:edge].encode()) for edge in span] for span in spans]


def test_byte_offsets_and_single_texts_of_random_pipelines():
    for seed in seeds(25):
        document, texts = random_case(seed)
        rng = random.Random(seed)
        steps = [trimmer(rng.random() < 0.5) for _ in range(rng.choice([1, 1, 2]))]
        document["post_processor"] = {"type": "Sequence", "processors": steps}
        if outcome(streamtok.Tokenizer.from_str, json.dumps(document)) == REFUSED:
            continue
        ours, theirs = both(document)
        if seed % 2:
            ours.enable_truncation(4, direction="left")
            theirs.enable_truncation(4, direction="left")
        texts = [text for text in texts if outcome(theirs.encode, text) != REFUSED]
        wanted = [each.offsets for each in theirs.encode_batch(texts)]
        assert [each.offsets for each in ours.encode_batch(texts)] == wanted
        cut = {"truncation": True, "max_length": 4} if seed % 2 else {}
        found = streamtok.encoder(ours, offset_unit="byte", exact_offsets=False, **cut)(
            {"text": texts}
        )
        assert found["offset_mapping"] == list(map(in_bytes, texts, wanted))


@pytest.mark.parametrize("add_prefix_space", [False, True])
def test_byte_offsets_with_wide_blanks(add_prefix_space):
    tokens = ["?", "\u3000é", "é\u3000", "\u3000\u3000", " é\u2003 ", "\u3000"]
    model = {"type": "WordLevel", "vocab": numbered(*tokens), "unk_token": "?"}
    split = {"type": "CharDelimiterSplit", "delimiter": "中"}
    ours, theirs = both(
        {"model": model, "pre_tokenizer": split, "post_processor": trimmer(add_prefix_space)}
    )
    texts = ["中".join(tokens[first:] + tokens) for first in range(len(tokens))]
    encode = streamtok.encoder(ours, offset_unit="byte")
    wanted = [in_bytes(text, theirs.encode(text).offsets) for text in texts]
    assert encode({"text": texts})["offset_mapping"] == wanted
    by_word = [in_bytes(word, theirs.encode(word).offsets)[0] for word in tokens]
    assert encode(pa.table({"text": [tokens]}))["offset_mapping"].to_pylist() == [by_word]
