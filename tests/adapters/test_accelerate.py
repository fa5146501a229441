import copy
import json
import pickle
import warnings

import pytest
import tokenizers
import transformers
from support.columns import TEXTS, small_reference
from support.material import corpus_sample, model_path, reference

import streamtok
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
    assert ours.backend_tokenizer.engine == "kernel"
    return ours, theirs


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
    ]:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            assert seen(ours, *texts, **options) == seen(theirs, *texts, **options)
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
        assert isinstance(same.backend_tokenizer, streamtok.Tokenizer)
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


@pytest.mark.parametrize("bad", [None, b"bytes", "\ud800"])
def test_a_bad_text_is_refused(bad):
    with pytest.raises(TypeError, match="item 36"):
        both()[0]([*ROWS, bad])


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
        assert isinstance(streamtok.accelerate(theirs).backend_tokenizer, tokenizers.Tokenizer)
