"""A model's folder gives the ids of its class in `transformers`, or is refused."""

import os

import pytest
import sentencepiece
import tokenizers
import transformers
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from support.model_folders import (
    CODE,
    LINES,
    PIECES,
    byte_level,
    pieces,
    write_json,
    write_vocabulary,
)
from support.tokenizer_files import write_folder
from transformers import AutoTokenizer

from streamtok import StreamtokError
from streamtok.tokenizer.sources import LoadOptions, as_tokenizer, load

TEXTS = [
    *LINES[:6],
    *CODE,
    *("", " ", " the work", "the  Work \n", "of</s>the", "of </s> the <mask> work", "<s>the<unk>"),
    *("of [MASK] the[SEP]", "of<|endoftext|> the <pad>", "of[INST] the <extra_id_1> x<table>"),
    *("of <new> the<new>work", "the <image> of <a> the <B> <b>"),
]


def rows(tokenizer):
    pair = tokenizer.encode("the work", "of You")
    return [tokenizer.encode(text).ids for text in TEXTS], pair.ids, pair.type_ids


def assert_equal(folder):
    theirs = AutoTokenizer.from_pretrained(folder)
    pair = theirs("the work", "of You", return_token_type_ids=True)
    ours, defaults, *_ = load(folder, LoadOptions())
    assert rows(ours) == (theirs(TEXTS).input_ids, pair.input_ids, pair.token_type_ids)
    assert theirs.eos_token in (None, defaults.token("eos"))


def named(name, **config):
    return {"tokenizer_class": f"{name}Tokenizer"} | config


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("merges", named("GPT2")),
        ("merges", named("GPT2", add_bos_token=True, bos_token="</s>", add_prefix_space=True)),
        ("merges", named("GPTNeoX", add_eos_token=True)),
        ("merges", named("Qwen2")),
        ("merges", named("Qwen2", unk_token=None, additional_special_tokens=["<new>"])),
        ("merges", named("Roberta", add_prefix_space=True)),
        ("vocab.txt", named("Bert")),
        ("llama", named("Llama", add_bos_token=True)),
        ("llama", named("Llama", legacy=False, add_eos_token=True)),
        ("llama", named("Llama", legacy=True)),
        ("llama", named("Llama", add_prefix_space=False)),
        ("llama", {"tokenizer_class": "PreTrainedTokenizerFast"}),
        ("llama", {"tokenizer_class": "PreTrainedTokenizerFast", "legacy": False}),
        ("llama", {"legacy": False}),
        (
            "llama",
            {"tokenizer_class": "PreTrainedTokenizerFast"}
            | {"added_tokens_decoder": {"450": {"content": "<new>", "normalized": True}}},
        ),
        ("gemma", named("Gemma", add_bos_token=True)),
        ("t5", named("T5")),
        ("t5", named("T5", extra_ids=0)),
        ("fairseq", named("XLMRoberta")),
        ("fairseq", named("XLMRoberta", add_prefix_space=False)),
        ("deberta", named("DebertaV2")),
        ("deberta", named("DebertaV2", do_lower_case=True, split_by_punct=True)),
    ],
    ids=str,
)
def test_a_folder_without_tokenizer_json(tmp_path, kind, config):
    write_vocabulary(tmp_path, kind)
    assert_equal(write_folder(tmp_path, **config))


def test_qwen_3_5(tmp_path):
    """`AutoTokenizer` does not find this class's vocab.json, and gives no ids at all."""
    write_vocabulary(tmp_path, "merges")
    theirs = transformers.Qwen3_5Tokenizer(
        str(tmp_path / "vocab.json"), str(tmp_path / "merges.txt")
    )
    assert rows(as_tokenizer(write_folder(tmp_path, **named("Qwen3_5")))) == rows(
        theirs.backend_tokenizer
    )


def as_dict(content, **flags):
    return {"content": content, "lstrip": True, "rstrip": False, "normalized": True} | flags


@pytest.mark.parametrize("file", ["tokenizer_config.json", "special_tokens_map.json"])
@pytest.mark.parametrize("has_json", [False, True])
@pytest.mark.parametrize(
    ("kind", "name"),
    [("merges", "Roberta"), ("vocab.txt", "Bert"), ("llama", "Llama"), ("fairseq", "XLMRoberta")],
)
def test_special_tokens_written_as_dicts(tmp_path, kind, name, has_json, file):
    write_vocabulary(tmp_path, kind)
    write_folder(tmp_path, **named(name))
    if has_json:
        saved = AutoTokenizer.from_pretrained(tmp_path).backend_tokenizer
        saved.save(str(tmp_path / "tokenizer.json"))
    mark = {"__type": "AddedToken"} if file == "tokenizer_config.json" else {}
    tokens = {
        "eos_token": as_dict("</s>", **mark),
        "mask_token": as_dict("<mask>", **mark),
        "pad_token": as_dict("<new>", rstrip=True, **mark),
        "image_token": as_dict("<image>", **mark),
        "extra_special_tokens": [as_dict("<a>", **mark), "<b>", "[INST]"],
    }
    write_json(tmp_path, file, tokens | (named(name) if mark else {}))
    assert_equal(str(tmp_path))


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("merges", named("Whisper")),
        ("merges", {"tokenizer_class": "PreTrainedTokenizerFast"}),
        ("merges", named("GPT2", auto_map={"AutoTokenizer": ["own.Own", None]})),
        ("vocab.txt", named("MPNet")),
        ("vocab.txt", named("BertJapanese")),
        ("fairseq", named("Camembert")),
        ("fairseq", named("Nllb")),
        ("fairseq", {}),
        ("t5", {"tokenizer_class": "PreTrainedTokenizerFast"}),
        ("fairseq", named("Qwen2")),
        ("llama", named("ChatGLM")),
        ("llama", named("XLMRoberta")),
        ("llama", named("DebertaV2")),
    ],
    ids=str,
)
def test_a_class_whose_rules_we_lack_is_refused(tmp_path, kind, config):
    write_vocabulary(tmp_path, kind)
    with pytest.raises(StreamtokError, match=r"(?s)(?=.*transformers object).*tokenizer\.json"):
        as_tokenizer(write_folder(tmp_path, **config))


def test_a_pattern_stands_in_for_the_class(tmp_path):
    write_vocabulary(tmp_path, "merges")
    wanted = rows(as_tokenizer(tmp_path / "vocab.json"))[0][:8]
    folder = write_folder(tmp_path, **named("Whisper"))
    assert rows(as_tokenizer(folder, pattern="gpt2"))[0][:8] == wanted


def test_a_cased_vocabulary_that_transformers_would_lowercase_is_refused(tmp_path):
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe\nThe\n")
    with pytest.raises(StreamtokError, match="do_lower_case"):
        as_tokenizer(write_folder(tmp_path, **named("Bert")))
    assert_equal(write_folder(tmp_path, **named("Bert", do_lower_case=False)))


def test_merges_follow_the_scores_where_transformers_follows_the_ids(tmp_path):
    """Llama 2 and Mistral have runs of spaces with low ids and the lowest score."""
    proto = ModelProto.FromString(pieces("llama"))
    proto.pieces.insert(260, ModelProto.SentencePiece(piece="▁▁", score=-1e9))
    (tmp_path / "tokenizer.model").write_bytes(proto.SerializeToString())
    theirs = sentencepiece.SentencePieceProcessor(model_proto=proto.SerializeToString())
    ours = as_tokenizer(write_folder(tmp_path, **named("Llama")))
    assert ours.encode("of  the").ids == theirs.encode("of  the")


def write_older_llama(folder):
    """Write a tokenizer.json that puts a space before each segment."""
    write_vocabulary(folder, "llama")
    file = AutoTokenizer.from_pretrained(write_folder(folder, **named("Llama"))).backend_tokenizer
    stages = tokenizers.normalizers
    file.normalizer = stages.Sequence([stages.Prepend("▁"), stages.Replace(" ", "▁")])
    file.pre_tokenizer = None
    file.save(str(folder / "tokenizer.json"))
    return file


@pytest.mark.parametrize("model_type", ["llama", "mistral", "phi3"])
def test_legacy_false_unless_the_models_type_overrules_its_class(tmp_path, model_type):
    file = write_older_llama(tmp_path)
    write_json(tmp_path, "config.json", {"model_type": model_type})
    assert rows(as_tokenizer(write_folder(tmp_path, **named("Llama", legacy=True)))) == rows(file)
    assert_equal(write_folder(tmp_path, **named("Llama", legacy=False)))
    assert (rows(as_tokenizer(tmp_path)) == rows(file)) == (model_type != "llama")


def test_the_end_token_of_config_json_comes_before_that_of_the_class(tmp_path):
    folder = write_folder(tmp_path, byte_level(), **named("GPT2"))
    assert load(folder, LoadOptions()).defaults.token("eos") == "<|endoftext|>"
    write_json(tmp_path, "config.json", {"eos_token_id": 2})
    assert load(folder, LoadOptions()).defaults.token("eos") == "</s>"


def test_fast_tokenizer_files(tmp_path):
    names = ["tokenizer.3.0.0.json", "tokenizer.4.0.0.json", "tokenizer.99.0.0.json"]
    for name, token in zip(["tokenizer.json", *names], ["<a>", "<b>", "<new>", "<B>"], strict=True):
        file = tokenizers.Tokenizer.from_str(byte_level().to_str())
        file.add_tokens([token])
        file.save(str(tmp_path / name))
    assert_equal(write_folder(tmp_path, fast_tokenizer_files=names))
    assert as_tokenizer(tmp_path).token_to_id("<new>")
    write_folder(tmp_path, fast_tokenizer_files=["tokenizer.4.1.json", "../tokenizer.4.0.0.json"])
    assert as_tokenizer(tmp_path).token_to_id("<a>")


@pytest.mark.parametrize(("kind", "name"), [("vocab.txt", "Bert"), ("t5", "T5")])
def test_a_file_without_a_template_gets_that_of_its_class(tmp_path, kind, name):
    write_vocabulary(tmp_path, kind)
    file = AutoTokenizer.from_pretrained(write_folder(tmp_path, **named(name))).backend_tokenizer
    file.post_processor = None
    assert_equal(write_folder(tmp_path, file, **named(name)))


@pytest.mark.parametrize("config", [{}, {"src_lang": "fr_XX"}])
@pytest.mark.parametrize("name", ["MBart", "MBart50"])
def test_the_language_is_that_of_the_config(tmp_path, name, config):
    write_vocabulary(tmp_path, "fairseq")
    folder = write_folder(tmp_path, **named(name, src_lang="de_DE"))
    file = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    assert_equal(write_folder(tmp_path, file, **named(name, **config)))
    with pytest.raises(StreamtokError, match=r"src_lang.*'xx' is not in the vocabulary"):
        as_tokenizer(write_folder(tmp_path, **named(name, src_lang="xx")))


def test_a_folder_that_dpr_saved(tmp_path):
    write_vocabulary(tmp_path, "vocab.txt")
    folder = write_folder(tmp_path, **named("DPRQuestionEncoder"))
    AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    assert_equal(folder)


def test_offline_a_config_that_the_cache_lacks_is_refused(tmp_path, monkeypatch):
    from huggingface_hub import constants

    model, commit = tmp_path / "models--a--b", "0" * 40
    (files := model / "snapshots" / commit).mkdir(parents=True)
    (model / "refs").mkdir()
    (model / "refs/main").write_text(commit)
    write_older_llama(files)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert rows(as_tokenizer("a/b")) == rows(as_tokenizer(files))
    write_folder(files, **named("Llama", legacy=False))
    with pytest.raises(StreamtokError, match=r"lacks the model's config\.json"):
        as_tokenizer("a/b")
    (files / "tokenizer_config.json").unlink()
    with pytest.raises(StreamtokError, match=r"lacks the model's tokenizer_config\.json"):
        as_tokenizer("a/b")


def test_t5_drops_the_spaces_that_sentencepiece_drops(tmp_path):
    write_vocabulary(tmp_path, "t5")
    file = AutoTokenizer.from_pretrained(write_folder(tmp_path, **named("T5"))).backend_tokenizer
    stages = tokenizers.normalizers
    collapsing = stages.Replace(tokenizers.Regex(" {2,}"), " ")
    file.normalizer = stages.Sequence([file.normalizer, collapsing])
    file.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    assert_equal(write_folder(tmp_path, file, **named("T5")))


def every_class_and_type():
    if not os.environ.get("STREAMTOK_ALL_CLASSES"):
        return []
    from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES as classes

    names = sorted({name for name in dir(transformers) if name.endswith("Tokenizer")})
    return [(name, None) for name in names if name != "AutoTokenizer"] + [
        (name, kind) for kind in classes for name in (None, "LlamaTokenizer", "GPT2Tokenizer")
    ]


@pytest.mark.parametrize(("name", "model_type"), every_class_and_type())
def test_every_class_is_equal_or_refused(tmp_path, name, model_type):
    """Each is tried on the vocabularies that its class could have, if `transformers` loads them."""
    styles = {"Llama": "llama", "Gemma": "gemma", "T5": "t5", "XLMRoberta": "fairseq"}
    styles |= {"DebertaV2": "deberta"}
    for kind in ("merges", "vocab.txt", *PIECES):
        (folder := tmp_path / kind).mkdir()
        write_vocabulary(folder, kind)
        write_folder(folder, **({"tokenizer_class": name} if name else {}))
        if model_type:
            write_json(folder, "config.json", {"model_type": model_type})
        try:
            as_tokenizer(folder)
            theirs = AutoTokenizer.from_pretrained(folder)
        except Exception:  # by either library
            continue
        style = styles.get(type(theirs).__name__.removesuffix("Tokenizer"), "llama")
        if len(theirs) > 300 and (kind not in PIECES or kind == style):
            assert_equal(str(folder))
