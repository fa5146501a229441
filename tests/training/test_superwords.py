"""Vocabularies whose later merges join words."""

import pickle

import numpy as np
import pytest
from support.material import model_path
from support.training import assert_reference_agrees, built, made_up_texts, token_count

import streamtok
from streamtok import StreamingBpeTrainer
from streamtok.errors import InputError
from streamtok.training.counting.corpus import WordCorpus
from streamtok.training.counting.runs import SortedRun
from streamtok.training.counting.words import Words

TEXTS = [f"{text}, of the 12345 é.\nOf the" for text in made_up_texts(60, words=15)]


def test_words_come_first_and_then_phrases(either_engine):
    plain, new = built(TEXTS, 500), built(TEXTS, 500, superwords=350)
    assert new.get_vocab_size() == 500
    assert new.model.merges[:93] == plain.model.merges[:93]
    words = [len(new.decode([id]).split()) for id in range(500)]
    assert max(words[:350]) == 1 < max(words[350:])
    assert token_count(new, TEXTS) < 0.95 * token_count(plain, TEXTS)
    assert new.encode("12345").tokens == ["123", "45"]
    assert new.decode(new.encode(text := "  a 字\t\r\n🦜 ' -").ids) == text
    assert_reference_agrees(new, TEXTS[:5])


def test_a_token_has_at_most_four_words():
    new = built(["a b c d e f g h i"] * 2, 400, superwords=270)
    assert max(len(new.decode([id]).split()) for id in new.get_vocab().values()) == 4


def test_counts_serve_again(tmp_path):
    whole = built(TEXTS, 500, superwords=350).to_str()
    trainer = StreamingBpeTrainer(superwords=350)
    trainer.feed({"text": TEXTS[:9]})
    trainer = pickle.loads(pickle.dumps(trainer))
    trainer.feed({"text": TEXTS[9:]})
    assert trainer.build(500).to_str() == whole

    options = {"checkpoint": tmp_path, "quiet": True, "workers": 1}
    streamtok.train({"text": TEXTS}, 400, superwords=300, **options)
    assert streamtok.train({"text": TEXTS}, 500, superwords=350, **options).to_str() == whole
    with pytest.raises(InputError, match="pre-tokenizer"):
        streamtok.train({"text": TEXTS}, 500, **options)


def test_extending_adds_phrases_and_keeps_every_id():
    old = built(TEXTS, 350)
    new = built(TEXTS, 500, extend=old, superwords=350)
    assert new.to_str() == built(TEXTS, 500, superwords=350).to_str()


def test_like_keeps_single_digits():
    new = built(TEXTS, 500, like=model_path("qwen3"), superwords=350)
    assert new.encode("12345").tokens == [*"12345"]
    assert_reference_agrees(new, TEXTS[:5])


def test_what_cannot_have_superwords_is_refused():
    for superwords in (100, 500):
        with pytest.raises(InputError, match="at least 257 and less than vocab_size"):
            built(TEXTS, 500, superwords=superwords)
    with pytest.raises(InputError, match="byte-level"):
        StreamingBpeTrainer(like=streamtok.Tokenizer(streamtok.models.BPE()), superwords=9)
    with pytest.raises(InputError, match="ends with ByteLevel"):
        StreamingBpeTrainer(like=model_path("falcon"), superwords=300)


def test_phrases_past_the_budget_are_sampled():
    texts = made_up_texts(200, letters="eta", words=15)
    with pytest.warns(UserWarning, match=r"learned from \d+ of the 200 distinct phrases"):
        new = built(texts, 350, superwords=300, memory=200_000)
    assert new.model.merges[:43] == built(texts, 300).model.merges
    assert new.get_vocab_size() == 350


def test_a_sample_keeps_the_share_of_rare_phrases():
    phrases = [b"%05d" % number for number in range(10_000)]
    run = SortedRun.of([Words.of_bytes(phrases, [10_000] + [1] * 9_999)])
    sample = Words.joined(list(WordCorpus(run, True, 0).sample(6_100).run))
    assert sample.size == 1_000
    assert np.array_equal(sample.counts, [10_000] + [10] * 999)
