from collections import defaultdict

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from support.material import corpus_sample
from support.training import (
    as_json,
    assert_reference_agrees,
    made_up_texts,
    token_count,
    trained,
    trained_by_both,
)

import streamtok
from streamtok import kernel
from streamtok.errors import InputError
from streamtok.training.algorithms.seeds import frequent_substrings
from streamtok.training.counting.words import Words


@given(st.sets(st.text("ab🤗", min_size=1, max_size=9), max_size=8), st.integers(0, 6))
def test_seeds_are_the_substrings_that_go_on_in_several_ways(words, longest):
    followers = defaultdict(list)
    for word in words:
        for start in range(len(word)):
            for end in range(start + 2, min(start + longest, len(word)) + 1):
                followers[word[start:end]].append(word[end : end + 1])
    expected = {seed: len(seed) * len(f) for seed, f in followers.items() if len(set(f)) > 1}
    assert dict(frequent_substrings(Words.of_strings(sorted(words)), longest, 999)) == expected


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shrinking_factor": 0.5, "n_sub_iterations": 3},
        {"max_piece_length": 4, "initial_alphabet": ["☃"]},
        {"seed_size": 1500},
    ],
)
def test_it_comes_within_a_percent_of_the_reference(options):
    texts = [text[:1000] for text in corpus_sample(100)[:100]]
    options |= {"vocab_size": 1000, "unk_token": "<unk>", "split": "Metaspace"}
    ours, theirs = trained_by_both("Unigram", texts[:80], **options)
    assert ours.get_vocab_size() == theirs.get_vocab_size()
    assert token_count(ours, texts[80:]) == pytest.approx(token_count(theirs, texts[80:]), rel=0.01)
    assert_reference_agrees(ours, texts[80:85])


def test_the_python_twin_learns_the_same_model(monkeypatch):
    def vocab():
        return as_json(trained(streamtok, "Unigram", made_up_texts(20), vocab_size=40))["model"]

    on_kernel = vocab()["vocab"]
    monkeypatch.setattr(kernel, "AVAILABLE", False)
    in_python = vocab()["vocab"]
    assert [piece for piece, _ in in_python] == [piece for piece, _ in on_kernel]
    assert np.allclose([score for _, score in in_python], [score for _, score in on_kernel])


@pytest.mark.parametrize(
    ("specials", "unk_token"), [([], None), (["<s>"], "?"), (["<s>", "?", "</s>"], "?")]
)
def test_special_and_unknown_tokens_come_first(specials, unk_token):
    options = {"vocab_size": 30, "special_tokens": specials, "unk_token": unk_token}
    both = trained_by_both("Unigram", made_up_texts(20), **options)
    ours, theirs = (as_json(tokenizer) for tokenizer in both)
    reserved = len({*specials, unk_token} - {None})
    assert ours["model"]["vocab"][:reserved] == theirs["model"]["vocab"][:reserved]
    assert ours["model"]["unk_id"] == theirs["model"]["unk_id"]
    assert ours["added_tokens"] == theirs["added_tokens"]
    assert len(ours["model"]["vocab"]) == 30


def test_pruning_ends_when_only_characters_are_left():
    tokenizer = trained(streamtok, "Unigram", ["abc abd bcd " * 9], vocab_size=4)
    assert tokenizer.get_vocab().keys() == set("abcd")


@pytest.mark.parametrize("texts", [[], [""], ["\0 a\0b"]])
def test_next_to_no_text_gives_a_file_that_loads(texts):
    tokenizer = trained(streamtok, "Unigram", texts, unk_token="?")
    assert tokenizers.Tokenizer.from_str(tokenizer.to_str()).encode("z").ids == [0]


def test_every_character_must_fit():
    with pytest.raises(InputError, match="raise vocab_size from 2 to more than 3"):
        trained(streamtok, "Unigram", ["abc"], vocab_size=2)
