"""A model's folder gives the ids of `AutoTokenizer`."""

import json
import pickle
import random
import warnings

import pytest
import tokenizers
from support.material import FIXTURES
from support.tokenizer_files import ids_of, write_folder
from transformers import AutoTokenizer

import streamtok
from streamtok import StreamtokError, Tokenizer
from streamtok.tokenizer.sources import LoadOptions, as_tokenizer, load

TEXTS = ["The old river", " thé <new> old", "a <end>b <pad> <image>", "", "你好 river"]
NEW = {"content": "<new>", "lstrip": True, "normalized": False, "special": False}
END = {"content": "<end>", "special": True}


def byte_level():
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(TEXTS, 270, 1, False, ["<|endoftext|>", "<end>"])
    return tokenizer


def word_piece():
    tokens = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "the",
        "The",
        "thé",
        "old",
        "你",
        "你好",
    ]
    return tokenizers.BertWordPieceTokenizer({token: id for id, token in enumerate(tokens)})


@pytest.mark.parametrize(
    ("make", "config", "changes"),
    [
        (byte_level, {"add_prefix_space": False, "eos_token": "<end>"}, ()),
        (byte_level, {"add_prefix_space": True}, ("add_prefix_space",)),
        (byte_level, {"add_prefix_space": True, "tokenizer_class": "PreTrainedTokenizerFast"}, ()),
        (byte_level, {"do_lower_case": True}, ()),
        (byte_level, {"added_tokens_decoder": {"1": END, "270": NEW}}, None),
        (byte_level, {"added_tokens_decoder": {"1": END | {"lstrip": True}}}, None),
        (byte_level, {"added_tokens_decoder": {"1": END}}, ()),
        (byte_level, {"image_token": "<image>", "pad_token": "<pad>"}, ("added tokens",)),
        (byte_level, {"additional_special_tokens": ["<image>", "<new>"]}, ("added tokens",)),
        (byte_level, {"split_special_tokens": True}, ("split_special_tokens",)),
        (word_piece, {"do_lower_case": True, "strip_accents": None}, ()),
        (word_piece, {"do_lower_case": False}, ("do_lower_case",)),
        (word_piece, {"strip_accents": False}, ("strip_accents",)),
        (word_piece, {"tokenize_chinese_chars": False}, ("tokenize_chinese_chars",)),
    ],
)
def test_ids_equal_transformers(tmp_path, make, config, changes):
    kind = "GPT2Tokenizer" if make is byte_level else "BertTokenizer"
    folder = write_folder(tmp_path, make(), **{"tokenizer_class": kind} | config)
    assert ids_of(folder, TEXTS) == AutoTokenizer.from_pretrained(folder)(TEXTS)["input_ids"]
    loaded = load(folder, LoadOptions())
    assert loaded.config_changes == (("added tokens",) if changes is None else changes)
    stored = (tmp_path / "tokenizer.json").read_bytes()
    assert changes != () or loaded.tokenizer._json_bytes() == stored
    assert Tokenizer.from_file(folder)._json_bytes() == stored
    assert as_tokenizer(tmp_path / "tokenizer.json")._json_bytes() == stored


def test_the_older_files(tmp_path):
    folder = write_folder(tmp_path, byte_level(), tokenizer_class="GPT2Tokenizer")
    (tmp_path / "added_tokens.json").write_text('{"<image>": 271, "<new>": 270}')
    (tmp_path / "special_tokens_map.json").write_text('{"pad_token": {"content": "<pad>"}}')
    expected = AutoTokenizer.from_pretrained(folder)(TEXTS, padding=True)["input_ids"]
    assert ids_of(folder, TEXTS, padding=True) == expected


@pytest.mark.parametrize("by", ["pre-tokenizer", "normalizer"])
def test_no_prefix_space_in_the_style_of_sentencepiece(tmp_path, by):
    tokenizer = Tokenizer.from_file(FIXTURES / "formats/tokenizer-1.0/metaspace.json")
    tokenizer.pre_tokenizer = streamtok.pre_tokenizers.Metaspace()
    if by == "normalizer":
        stages = streamtok.normalizers
        tokenizer.normalizer = stages.Sequence([stages.Prepend("▁"), stages.Replace(" ", "▁")])
        tokenizer.pre_tokenizer = None
    loaded = as_tokenizer(write_folder(tmp_path, tokenizer, add_prefix_space=False))
    assert "".join(loaded.encode("the old", add_special_tokens=False).tokens) == "the▁old"
    assert loaded.decode(loaded.encode("the old").ids) == "the old"


def test_padding_and_length_are_the_configs_and_apply_only_if_asked_for(tmp_path):
    tokenizer = byte_level()
    tokenizer.enable_truncation(2)
    tokenizer.enable_padding(length=2)
    config = {"pad_token": "<end>", "padding_side": "left", "truncation_side": "left"}
    folder = write_folder(
        tmp_path, tokenizer, tokenizer_class="GPT2Tokenizer", model_max_length=4, **config
    )
    theirs = AutoTokenizer.from_pretrained(folder)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for options in ({}, {"padding": "max_length", "truncation": True}, {"padding": True}):
            assert ids_of(folder, TEXTS, **options) == theirs(TEXTS, **options)["input_ids"]


def test_auto_is_the_token_of_either_config(tmp_path):
    folder = write_folder(tmp_path, byte_level(), eos_token={"content": "<end>"})
    with pytest.raises(StreamtokError, match=r"bos='auto' needs a config.*'<end>'"):
        streamtok.encoder(folder, bos="auto")
    (tmp_path / "config.json").write_text('{"bos_token_id": 0, "eos_token_id": 0, "x": Infinity}')
    assert ids_of(folder, [""], bos="auto", eos="auto") == [[0, 1]]


def test_disagreements(tmp_path):
    folder = write_folder(tmp_path, byte_level(), eos_token="<end>", add_eos_token=True)
    with pytest.warns(UserWarning, match="add_eos_token.*eos='auto'"):
        assert ids_of(folder, [""]) == [[]]
    with pytest.raises(StreamtokError, match=r"the id 999, but .* gets 270"):
        as_tokenizer(write_folder(tmp_path, added_tokens_decoder={"999": NEW}))


def test_the_files_own_token_hides_an_older_one_with_its_id(tmp_path):
    folder = write_folder(tmp_path, byte_level(), tokenizer_class="GPT2Tokenizer")
    (tmp_path / "added_tokens.json").write_text('{"<new>": 1}')
    assert ids_of(folder, TEXTS) == AutoTokenizer.from_pretrained(folder)(TEXTS)["input_ids"]


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        "[" * 100_000,
        '{"eos_token": 5}',
        '{"eos_token": "\\ud800"}',
        '{"padding_side": "up"}',
        '{"model_max_length": "long"}',
        '{"added_tokens_decoder": {"x": {"content": "a"}}}',
        '{"added_tokens_decoder": {"1": {}}}',
        '{"additional_special_tokens": "<a>"}',
    ],
    ids=lambda text: text[:40],
)
def test_a_damaged_config_is_named(tmp_path, text):
    byte_level().save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text(text)
    with pytest.raises(StreamtokError, match=r"tokenizer_config\.json"):
        as_tokenizer(tmp_path)


def test_a_config_with_a_bom_and_no_limit(tmp_path):
    byte_level().save(str(tmp_path / "tokenizer.json"))
    config = json.dumps({"model_max_length": 10**30, "eos_token": "<end>"}, indent=1)
    (tmp_path / "tokenizer_config.json").write_text(config, "utf-8-sig", newline="\r\n")
    assert ids_of(tmp_path, [""], eos="auto") == [[1]]
    with pytest.raises(StreamtokError, match="needs max_length"):
        streamtok.encoder(tmp_path, truncation=True)


def test_an_objects_scores_are_kept_to_the_last_bit():
    rng = random.Random(1)
    scores = [rng.uniform(-20, 0) for _ in range(5000)]
    model = tokenizers.models.Unigram([(str(id), score) for id, score in enumerate(scores)], 0)
    loaded = load(tokenizers.Tokenizer(model), LoadOptions())
    assert loaded.config_changes == ("exact Unigram scores",)
    stored = loaded.tokenizer._json_bytes()
    assert Tokenizer.from_buffer(stored).model.scores == scores
    assert pickle.loads(pickle.dumps(loaded.tokenizer)).model.scores == scores
    assert tokenizers.Tokenizer.from_buffer(stored).get_vocab_size() == len(scores)
