"""Tokens keep to the rules that an old vocabulary shows, and to the decoder's affixes."""

import io
import pickle
import re
import warnings

import pytest
import sentencepiece
from support.material import corpus_sample, model_path
from support.training import assert_reference_agrees, built, made_up_texts

import streamtok
from streamtok import StreamingBpeTrainer, Tokenizer, decoders, models, pre_tokenizers
from streamtok.errors import InputError

TEXTS = [f"{text}, in 1999.\n\n    then абвabc" for text in made_up_texts(30, words=12)]


def learned(tokenizer):
    return ["".join(pair) for pair in tokenizer.model.merges]


@pytest.fixture(scope="module")
def llama2():
    return Tokenizer.from_file(model_path("llama2"))


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("llama2", "words,lines,digits,scripts"),
        ("mistral-v0.3", "words,lines,digits,scripts"),
        ("gpt2", ""),
        ("t5-small", ""),
    ],
)
def test_the_report_names_the_inferred_rules(name, rules):
    trainer = StreamingBpeTrainer(like=model_path(name))
    assert ",".join(trainer._start.rules.names) == rules
    if rules:
        trainer.feed({"text": TEXTS})
        trainer.build(1100)
        assert f"split_at={rules}, as inferred" in str(trainer.report)


def test_tokens_follow_the_rules(llama2, either_engine):
    new = built(TEXTS, 600, like=llama2)
    assert {"▁then", "▁абв", "abc", "▁▁▁"} <= set(learned(new))
    assert not [token for token in learned(new) if re.search(r"[^▁]▁|\d|\n|\w,|вa", token)]
    assert "▁then" in new.encode("a     then").tokens
    assert new.pre_tokenizer is None
    assert_reference_agrees(new, TEXTS[:3])


def test_split_at_overrides_them(llama2):
    tokens = learned(built(TEXTS, 600, like=llama2, split_at="Words, spaces"))
    assert "▁1999.\n\n" in tokens
    assert not any("▁" in token[1:] for token in tokens)
    assert any("n▁1" in token for token in learned(built(TEXTS, 600, like=llama2, split_at="none")))
    with pytest.raises(InputError, match="no rule 'word'"):
        StreamingBpeTrainer(like=llama2, split_at=["word"])
    with pytest.raises(InputError, match="not byte-level"):
        StreamingBpeTrainer(split_at="digits")


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
@pytest.mark.parametrize("split_digits", [False, True])
def test_a_sentencepiece_model_shows_its_rules(tmp_path, kind, split_digits):
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"{text[:300]} 1999" for text in corpus_sample()[:60]),
        model_writer=file,
        model_type=kind,
        vocab_size=500,
        character_coverage=0.98,
        split_digits=split_digits,
        num_threads=1,
        minloglevel=2,
    )
    (tmp_path / "old.model").write_bytes(file.getvalue())
    vocab = built(TEXTS, 200, like=tmp_path / "old.model").get_vocab()
    assert not any("▁" in token[1:] for token in vocab)
    assert any("99" in token for token in vocab) != split_digits


def test_a_saved_trainer_keeps_its_rules(llama2):
    trainer = StreamingBpeTrainer(like=llama2, split_at="digits")
    copy = pickle.loads(pickle.dumps(trainer))
    copy.feed({"text": TEXTS})
    assert copy.build(400).to_str() == built(TEXTS, 400, like=llama2, split_at="digits").to_str()


def test_counts_that_were_made_without_rules_go_on_without(llama2):
    old = StreamingBpeTrainer(like=llama2, split_at="none")
    old.feed({"text": TEXTS})
    new = StreamingBpeTrainer(like=llama2)
    new.merge(old)
    assert new.build(400).to_str() == old.build(400).to_str()
    with pytest.raises(InputError, match="pre-tokenizer"):
        StreamingBpeTrainer(like=llama2, split_at="words").merge(old)


@pytest.mark.parametrize(
    ("model", "decoder", "text"),
    [
        (models.BPE(end_of_word_suffix="</w>"), decoders.BPEDecoder(), "a</w>b c</w> </w>"),
        (models.BPE(continuing_subword_prefix="##"), decoders.WordPiece(), "a ##bc ## d##e"),
    ],
)
def test_like_learns_no_affix_from_the_text(model, decoder, text):
    old = Tokenizer(model)
    old.pre_tokenizer, old.decoder = pre_tokenizers.WhitespaceSplit(), decoder
    new = built([text] * 3, 99, like=old)
    assert new.decode(new.encode(text).ids) == text


def test_giant_tokens_warn():
    texts = {"text": ["=" * 2048] * 2}
    with pytest.warns(UserWarning, match="2,048 characters.*max_token_length"):
        streamtok.train(texts, 300, quiet=True)
    with pytest.warns(UserWarning, match="max_token_length"):
        built(texts["text"], 300, extend=built(["ab"], 258))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        streamtok.train(texts, 300, quiet=True, max_token_length=4000)
