"""`Tokenizer.train` and the trainers' options."""

import pickle

import pytest
import tokenizers
from support.training import as_json, made_up_texts, trained

import streamtok
from streamtok import AddedToken, Tokenizer, models, pre_tokenizers, trainers
from streamtok.errors import TokenizerError

KINDS = ["Bpe", "WordPiece", "WordLevel", "Unigram"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_order_of_the_texts_changes_nothing(kind):
    texts = made_up_texts(30)
    forwards = trained(streamtok, kind, texts, vocab_size=60)
    backwards = trained(streamtok, kind, iter([texts[:9:-1], texts[9::-1]]), vocab_size=60)
    assert forwards.to_str() == backwards.to_str()


@pytest.mark.parametrize("kind", KINDS)
def test_a_trainer_has_the_references_defaults_and_pickles(kind):
    ours = pickle.loads(pickle.dumps(getattr(trainers, f"{kind}Trainer")()))
    theirs = getattr(tokenizers.trainers, f"{kind}Trainer")()
    names = [name for name in dir(theirs) if name[0] != "_" and name != "get_word_count"]
    assert {n: getattr(ours, n) for n in names} == {n: getattr(theirs, n) for n in names}
    assert repr(ours).startswith(f"{kind}Trainer(vocab_size=")


def test_options_are_checked_as_they_are_set():
    trainer = trainers.BpeTrainer()
    trainer.special_tokens = ["<s>", AddedToken("</s>", lstrip=True)]
    trainer.initial_alphabet = ["bc", "a", ""]
    assert trainer.special_tokens == [
        AddedToken("<s>", special=True),
        AddedToken("</s>", lstrip=True, special=True),
    ]
    assert trainer.initial_alphabet == ["a", "b"]
    with pytest.raises(TypeError, match="special_tokens must be a list"):
        trainer.special_tokens = "<s>"
    for name in ("show_progress", "progress_format"):
        with pytest.raises(TypeError, match=name):
            setattr(trainer, name, 1)
    with pytest.raises(ValueError, match="between 0 and 1"):
        trainers.UnigramTrainer().shrinking_factor = 1
    with pytest.raises(OverflowError, match="vocab_size"):
        trainer.vocab_size = -1
    with pytest.warns(UserWarning, match="unknown options: colour"):
        trainers.WordLevelTrainer(colour=1)


def test_files_are_read_by_line_with_their_endings(tmp_path):
    path = tmp_path / "text.txt"
    path.write_bytes(b"one two\r\n\nthree two\nlast")
    results = []
    for library in (streamtok, tokenizers):
        tokenizer = library.Tokenizer(library.models.BPE())
        trainer = library.trainers.BpeTrainer(show_progress=False)
        tokenizer.train([str(path)], trainer)
        results.append((as_json(tokenizer), trainer.get_word_count()))
    assert results[0] == results[1]


def test_a_pre_tokenizer_written_in_python_decides_the_words():
    class AtCommas:
        def pre_tokenize(self, text):
            text.split(lambda _, piece: piece.split(",", "removed"))

    tokenizer = Tokenizer(models.WordLevel())
    tokenizer.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(AtCommas())
    tokenizer.train_from_iterator(["a b,c,a b"])
    assert tokenizer.get_vocab() == {"a b": 0, "c": 1}


def test_what_cannot_be_trained_is_refused():
    tokenizer = Tokenizer(models.BPE())
    with pytest.raises(TokenizerError, match="UnigramTrainer can only train a Unigram"):
        tokenizer.train_from_iterator(["a"], trainers.UnigramTrainer())
    with pytest.raises(TypeError, match="was given NoneType"):
        tokenizer.train_from_iterator(["a", None])
    with pytest.raises(TypeError, match="was given dict"):
        tokenizer.train_from_iterator([{"text": "a"}])
