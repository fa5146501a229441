import copy
import json
import pickle
import warnings

import pytest
import tokenizers
import transformers
from datasets.fingerprint import Hasher
from support.charsmap import charsmap
from support.columns import TEXTS, small_reference
from support.material import corpus_sample, model_path, reference

import streamtok
from streamtok.adapters.transformers import subclass
from streamtok.errors import InputError

ROWS = [text for text in TEXTS if text is not None] * 7 + ["<s>a new word"]
WORDS = [text.split() for text in ROWS]
EVERYTHING = dict.fromkeys(
    ["return_offsets_mapping", "return_special_tokens_mask", "return_token_type_ids"], True
)


def both(backend=None):
    if backend is None:
        backend = small_reference()
        backend.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 1), ("<s>", 0))
    roles = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
    theirs = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, model_max_length=24, **roles
    )
    ours = copy.deepcopy(theirs)
    assert streamtok.accelerate(ours) is ours
    assert is_accelerated(ours)
    return ours, theirs


def is_accelerated(tokenizer):
    kinds = {type(tokenizer(texts)[0]) for texts in ("a", ["a", "b"])}
    return kinds == {streamtok.Encoding}


def seen(tokenizer, *texts, **options):
    answer = tokenizer(*texts, **EVERYTHING, **options)
    rows = [
        (
            answer.word_ids(row),
            answer.sequence_ids(row),
            answer.tokens(row),
            answer.char_to_token(row, 2),
            answer.word_to_tokens(row, 1),
            len(answer[row]),
            [window.ids for window in answer[row].overflowing],
        )
        for row in range(len(answer.encodings))
    ]
    return dict(answer), answer.n_sequences, rows


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"truncation": True},
        {"padding": True, "padding_side": "left", "pad_to_multiple_of": 8},
        {"padding": "max_length", "max_length": 12, "add_special_tokens": False},
        {"padding": True, "truncation": True, "return_overflowing_tokens": True},
        {"truncation": True, "stride": 2, "return_overflowing_tokens": True},
        {"split_special_tokens": True},
    ],
)
def test_calls(options):
    ours, theirs = both()
    for texts in [
        (ROWS,),
        (ROWS, ROWS[::-1]),
        (ROWS[:9],),
        (ROWS[:2],),
        (ROWS[0],),
        (ROWS[0], "a"),
        (ROWS[0], ""),
        ("",),
        ([("a", "b"), "c"],),
    ]:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            assert seen(ours, *texts, **options) == seen(theirs, *texts, **options)
            assert ours.encode(*texts, **options) == theirs.encode(*texts, **options)
    left = [(each._tokenizer.truncation, each._tokenizer.padding) for each in (ours, theirs)]
    assert left[0] == left[1]
    options = options | {"is_split_into_words": True}
    for texts in [(WORDS,), (WORDS, WORDS[::-1]), (WORDS[0],), ([["a", "b"]] * 9,)]:
        assert seen(ours, *texts, **options) == seen(theirs, *texts, **options)


def test_a_published_unigram_tokenizer(tmp_path):
    ours, theirs = both(reference(model_path("t5-small")))
    texts = [text[:200] for text in corpus_sample()[::4]]
    assert seen(ours, texts) == seen(theirs, texts)
    assert saved(ours, tmp_path / "ours") == saved(theirs, tmp_path / "theirs")


def saved(tokenizer, folder):
    tokenizer.save_pretrained(folder)
    return {path.name: json.loads(path.read_bytes()) for path in folder.iterdir()}


def test_changes_reach_encoding_decoding_copies_and_files(tmp_path):
    ours, theirs = both()
    early, wanted = ours(ROWS), theirs(ROWS)
    for tokenizer in (ours, theirs):
        assert tokenizer.add_tokens(["new", tokenizers.AddedToken("tin", lstrip=True)]) == 2
        tokenizer.add_special_tokens({"pad_token": tokenizers.AddedToken("[P]")})
        tokenizer.add_eos_token = True
        backend = tokenizer.backend_tokenizer
        backend.normalizer = tokenizers.normalizers.Lowercase()
        backend.pre_tokenizer.add_prefix_space = True
        backend.decoder = tokenizers.decoders.Metaspace()
        backend.decoder.replacement = "Ġ"
    assert [early.word_ids(row) for row in (0, 10)] == [wanted.word_ids(row) for row in (0, 10)]
    assert saved(ours, tmp_path / "ours") == saved(theirs, tmp_path / "theirs")
    ids = theirs(ROWS, padding=True)["input_ids"]
    for same in (ours, copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert is_accelerated(same)
        assert seen(same, ROWS, padding=True) == seen(theirs, ROWS, padding=True)
        assert (len(same), same.added_tokens_decoder) == (len(theirs), theirs.added_tokens_decoder)
        for skip in (False, True):
            assert same.batch_decode(ids, skip) == theirs.batch_decode(ids, skip)


def test_tensors_lengths_and_a_shallow_copy():
    ours, theirs = map(copy.copy, both())
    ours.padding_side = theirs.padding_side = "left"
    options = {"padding": True, "return_tensors": "np", "return_length": True}
    got, wanted = (
        [(name, array.dtype, array.tolist()) for name, array in tokenizer(ROWS, **options).items()]
        for tokenizer in (ours, theirs)
    )
    assert got == wanted


def test_an_answer_can_be_pickled_and_changed():
    ours, theirs = (tokenizer(ROWS, padding=True) for tokenizer in both())
    assert pickle.loads(pickle.dumps(ours))[2].offsets == theirs[2].offsets
    for answer in (ours, theirs):
        answer[0].truncate(3)
    assert (ours[0].ids, ours[0].word_ids) == (theirs[0].ids, theirs[0].word_ids)


def test_what_transformers_does_with_the_backend():
    ours, theirs = both()
    assert ours.decoder.__getstate__() == theirs.decoder.__getstate__()  # read for stop strings
    trained = [
        each.train_new_from_iterator(ROWS, 280, show_progress=False) for each in (ours, theirs)
    ]
    assert trained[0].get_vocab() == trained[1].get_vocab()
    assert streamtok.encoder(ours)({"text": "rain"})["input_ids"] == theirs("rain")["input_ids"]
    theirs.backend_tokenizer.decode = lambda ids, skip_special_tokens: "wrapped"  # as CLIP does
    assert streamtok.accelerate(streamtok.accelerate(theirs)).decode([5]) == "wrapped"


@pytest.mark.parametrize(
    ("texts", "options"),
    [
        ([[*ROWS, None]], {}),
        ([b"bytes"], {}),
        (["\ud800"], {}),
        ([[]], {}),
        ([["a"], "b"], {}),
        (["a"], {"padding": "sometimes"}),
        (["a b c", "d"], {"truncation": "only_second", "max_length": 5}),
        (["a"], {"truncation": True, "max_length": 3, "stride": 9}),
    ],
)
def test_bad_input_gives_the_same_error(texts, options):
    errors = []
    for tokenizer in both():
        with pytest.raises(Exception) as caught:
            tokenizer(*texts, **options)
        errors.append(repr(caught.value))
    assert errors[0] == errors[1]


def test_the_rust_object_and_the_classes_are_left_in_place():
    methods = [dict(vars(kind)) for kind in transformers.PreTrainedTokenizerFast.__mro__]
    _, theirs = both()
    backend = theirs.backend_tokenizer
    ours = streamtok.accelerate(theirs)
    assert ours.backend_tokenizer is backend
    assert ours.__class__ is transformers.PreTrainedTokenizerFast
    assert [dict(vars(kind)) for kind in ours.__class__.__mro__] == methods
    [id] = ours.encode("a", add_special_tokens=False)
    assert tokenizers.decoders.DecodeStream().step(backend, id) == "a"


def other_model(backend):
    vocab = backend.get_vocab(with_added_tokens=False)
    backend.model = tokenizers.models.WordLevel(vocab, unk_token="a")


def retrain(backend):
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=backend.get_vocab_size(), show_progress=False
    )
    backend.train_from_iterator(ROWS, trainer)
    backend.model._clear_cache()  # which training leaves stale


def edit_the_normalizer_under_a_token(backend):
    backend.normalizer = tokenizers.normalizers.BertNormalizer()
    backend.add_tokens(["NEW"])
    backend.normalizer.lowercase = False


class Upper:
    def normalize(self, text):
        text.uppercase()


@pytest.mark.parametrize(
    "change",
    [
        lambda backend: backend.add_tokens(["new"]),
        lambda backend: tokenizers.Tokenizer.add_tokens(backend, ["new"]),
        lambda backend: backend.add_special_tokens(["a"]),
        lambda backend: backend.add_special_tokens([tokenizers.AddedToken("<s>", rstrip=True)]),
        lambda backend: setattr(backend, "post_processor", None),
        lambda backend: setattr(backend.post_processor, "trim_offsets", False),
        lambda backend: setattr(backend.pre_tokenizer, "use_regex", False),
        lambda backend: setattr(backend.model, "dropout", 1.0),
        lambda backend: setattr(
            backend, "normalizer", tokenizers.normalizers.Normalizer.custom(Upper())
        ),
        lambda backend: backend.enable_truncation(3),
        lambda backend: backend.enable_padding(length=99),
        other_model,
        retrain,
        edit_the_normalizer_under_a_token,
    ],
)
def test_a_change_through_a_reference_that_was_taken_earlier(change):
    answers = []
    for tokenizer in both():
        backend = tokenizer.backend_tokenizer
        seen(tokenizer, ROWS)
        change(backend)
        answers.append([seen(tokenizer, texts) for texts in ("<s> a new word", ROWS)])
    assert answers[0] == answers[1]


def test_another_character_map():
    ours, theirs = both()
    for rules in ({"A": "a"}, {"A": "b"}):
        for tokenizer in (ours, theirs):
            stage = tokenizers.normalizers.Precompiled(charsmap(rules))
            tokenizer.backend_tokenizer.normalizer = tokenizers.normalizers.Sequence([stage])
        assert ours("A") == theirs("A")
        assert is_accelerated(ours)


def test_changed_settings_of_the_tokenizer():
    ours, theirs = both()
    for change in (
        lambda tokenizer: None,
        lambda tokenizer: setattr(tokenizer, "model_max_length", 5),
        lambda tokenizer: setattr(tokenizer, "truncation_side", "left"),
        lambda tokenizer: setattr(tokenizer, "pad_token", "</s>"),
        lambda tokenizer: setattr(tokenizer, "split_special_tokens", True),
        lambda tokenizer: tokenizer.model_input_names.append("token_type_ids"),
        lambda tokenizer: setattr(tokenizer, "_tokenizer", small_reference()),
    ):
        change(ours), change(theirs)
        for options in ({}, {"truncation": True, "padding": "max_length"}):
            assert ours(ROWS[-1], **options) == theirs(ROWS[-1], **options)


class Shouting(transformers.PreTrainedTokenizerFast):
    def _encode_plus(self, text, *arguments, **options):
        return super()._encode_plus(
            text.upper() if isinstance(text, str) else text, *arguments, **options
        )


def test_a_models_own_class(tmp_path):
    theirs = Shouting(tokenizer_object=small_reference())
    ours = pickle.loads(pickle.dumps(streamtok.accelerate(copy.deepcopy(theirs))))
    assert is_accelerated(ours) and isinstance(ours, Shouting)
    assert (ours("rain"), ours.encode("rain")) == (theirs("rain"), theirs.encode("rain"))
    assert saved(ours, tmp_path / "ours") == saved(theirs, tmp_path / "theirs")
    assert type(ours.from_pretrained(tmp_path / "ours")) is Shouting


def test_targets_of_a_class_that_translates():
    theirs = transformers.MBartTokenizer(src_lang="en_XX", tgt_lang="fr_XX")
    ours = streamtok.accelerate(copy.deepcopy(theirs))
    for texts in ("a", ["a", "b"], "c"):
        assert ours(texts, text_target=texts) == theirs(texts, text_target=texts)
    assert is_accelerated(ours)


def test_use_does_not_change_the_fingerprint_of_datasets():
    ours, _ = both()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        before = Hasher.hash(ours)
        ours(ROWS, truncation=True)
        assert Hasher.hash(ours) == before == Hasher.hash(both()[0])


def test_a_transformers_that_answers_otherwise_is_left_alone(monkeypatch):
    _, theirs = both()
    monkeypatch.setattr(
        transformers.BatchEncoding, "convert_to_tensors", lambda self, **_: setattr(self, "new", 1)
    )
    monkeypatch.setattr(
        subclass, "_agrees_with_transformers", subclass._agrees_with_transformers.__wrapped__
    )
    with pytest.warns(UserWarning, match="this version of transformers"):
        assert not is_accelerated(streamtok.accelerate(theirs))


def test_what_cannot_be_accelerated():
    with pytest.raises(TypeError, match="fast tokenizer of transformers"):
        streamtok.accelerate("gpt2")
    _, theirs = both()
    theirs.backend_tokenizer.normalizer = tokenizers.normalizers.Normalizer.custom(object())
    with pytest.raises(InputError, match="built-in stages"):
        streamtok.accelerate(theirs)


def test_a_tokenizer_that_the_kernel_cannot_run_is_left_alone():
    _, theirs = both()
    pattern = tokenizers.Regex("(?<=ab)c")
    theirs.backend_tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Split(pattern, "isolated")
    with pytest.warns(UserWarning, match="left as it is"):
        assert not is_accelerated(streamtok.accelerate(theirs))
