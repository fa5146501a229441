import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.material import corpus_sample
from support.training import (
    as_json,
    assert_reference_agrees,
    token_count,
    trained,
    trained_by_both,
)

import streamtok

pytestmark = pytest.mark.usefixtures("either_engine")

TEXTS = st.lists(st.text("aaabbc é字🤗.\n", max_size=40), max_size=12)
OPTIONS = st.fixed_dictionaries(
    {"vocab_size": st.integers(0, 70), "split": st.sampled_from([None, "Whitespace", "ByteLevel"])},
    optional={
        "min_frequency": st.integers(0, 4),
        "max_token_length": st.integers(0, 6),
        "special_tokens": st.lists(st.sampled_from(["<s>", "a", "ab", "aaa"]), max_size=3),
        "initial_alphabet": st.lists(st.sampled_from(["x", "b", "yz", ""]), max_size=3),
        "added": st.sampled_from([[("c é", {})], [("bc", {"lstrip": True}), ("字", {})]]),
    },
)


@settings(max_examples=200)
@given(TEXTS, OPTIONS)
def test_the_model_equals_the_references(texts, options):
    ours, theirs = trained_by_both("Bpe", texts, **options)
    assert as_json(ours)["model"] == as_json(theirs)["model"]


def test_special_tokens_are_added_afterwards():
    ours, theirs = trained_by_both("Bpe", ["a <s> ab ab"], special_tokens=["<s>", "</s>"])
    assert as_json(ours) == as_json(theirs)


@pytest.mark.parametrize("limit", range(6))
def test_a_limited_alphabet_lets_neighbours_meet(limit):
    # No two characters have the same count, where the reference would choose at random.
    texts = ["axb ayb ayb azb azb azb aab ab aa"]
    ours, theirs = trained_by_both("Bpe", texts, limit_alphabet=limit, initial_alphabet=["q"])
    assert as_json(ours) == as_json(theirs)


@pytest.mark.parametrize(("prefix", "suffix"), [("##", ""), ("", "</w>"), ("@", "$")])
def test_affixes_give_the_references_merges_where_no_counts_tie(prefix, suffix):
    texts = ["lower"] * 61 + ["low"] * 17 + ["owe"] * 5 + ["a"]
    affixes = {"continuing_subword_prefix": prefix, "end_of_word_suffix": suffix}
    ours, theirs = trained_by_both("Bpe", texts, min_frequency=62, **affixes)
    assert as_json(ours)["model"]["merges"] == as_json(theirs)["model"]["merges"] != []
    assert ours.get_vocab().keys() == theirs.get_vocab().keys()


def test_a_token_that_affixes_spell_twice_keeps_one_id():
    texts = ["##ab ##ab ##ab xab xab ##a #### ###a"]
    ours = trained(streamtok, "Bpe", texts, split="WhitespaceSplit", continuing_subword_prefix="##")
    assert sorted(ours.get_vocab().values()) == list(range(ours.get_vocab_size()))
    assert ours.encode("##ab xab").tokens == ["##ab", "xab"]
    assert_reference_agrees(ours, texts)


def test_the_models_options_stay():
    model = {"unk_token": "?", "fuse_unk": True, "ignore_merges": True, "dropout": 0.5}
    ours, theirs = trained_by_both("Bpe", ["ab ab"], model=model, special_tokens=["?"])
    assert as_json(ours) == as_json(theirs)


def test_wordpiece_comes_within_a_percent_of_the_reference():
    texts = [text[:1000] for text in corpus_sample(100)[:100]]
    options = {"vocab_size": 1500, "special_tokens": ["[UNK]"], "split": "BertPreTokenizer"}
    ours, theirs = trained_by_both("WordPiece", texts[:80], **options)
    assert token_count(ours, texts[80:]) == pytest.approx(token_count(theirs, texts[80:]), rel=0.01)
    assert_reference_agrees(ours, texts[80:85])


def test_progress_can_be_json_lines(capsys):
    trained(streamtok, "Bpe", ["ab ab"], progress_format="json")
    last = json.loads(capsys.readouterr().err.splitlines()[-1])
    assert last == {"stage": "Compute merges", "current": 3, "total": 3}
