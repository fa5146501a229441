"""Reading and writing tokenizer.json: as people really save it, and when it is the wrong file."""

import gzip
import json
import os
import re

import pytest
from support.comparing import both, letters
from support.material import SEEDS, missing, reference

from streamtok import StreamtokError, Tokenizer
from streamtok.processors import TemplateProcessing
from streamtok.text.stage import files
from streamtok.tokenizer.sources import as_tokenizer

POEM = SEEDS[1].read_bytes()


def with_model(**fields):
    return letters() | {"model": letters()["model"] | fields}


def nested(depth):
    stage = {"type": "NFC"}
    for _ in range(depth):
        stage = {"type": "Sequence", "normalizers": [stage]}
    return stage


FORMS = {
    "a BOM": b"\xef\xbb\xbf" + POEM,
    "CRLF": POEM.replace(b"\n", b"\r\n"),
    "blank lines": b"\n\n" + POEM + b"\n\n",
    "escapes": json.dumps(json.loads(POEM)).encode(),
    "gzip": gzip.compress(POEM),
    "gzip and a BOM": gzip.compress(b"\xef\xbb\xbf" + POEM),
}
WRONG = {
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "looks like a tokenizer_config.json": {"tokenizer_class": "GPT2Tokenizer"},
    "looks like a config.json": {"model_type": "llama", "vocab_size": 32000},
    "vocabulary alone": {"model": 1, "a": 2},
    "not a JSON object": [],
    "it is empty": b" \n",
    "cut off": POEM[: len(POEM) // 2].decode(errors="ignore").encode(),
    "line 1 column 1": b"<!DOCTYPE html>",
    "not UTF-8": POEM.decode().encode("utf-16"),
    "gzip data is damaged": gzip.compress(POEM)[:-20],
    "nested too deeply": b"[" * 200_000,
    "nested more than 128": letters(normalizer=nested(100)),
    "version is '3.0'": letters(version="3.0"),
    "model: the type 'BPF' is unknown": with_model(type="BPF"),
    "merge 1, 'a z', needs the token 'z'": with_model(merges=["a z"]),
    "needs the token 'ab'": with_model(merges=[["a", "b"]]),
    "is not two tokens": with_model(merges=[["a", "b", "c"]]),
    "start with continuing_subword_prefix": with_model(
        merges=[["a", "Ġ"]], continuing_subword_prefix="#"
    ),
    "the id of 'a' is 2147483648": with_model(vocab={"a": 2**31}),
    "the id of 'a' must be a whole number from 0 up, not -1": with_model(vocab={"a": -1}),
    "not True": with_model(vocab={"a": True}),
    "dropout must be from 0 to 1": with_model(dropout=2),
    "unk_id is 1": with_model(type="Unigram", vocab=[["a", 0]], unk_id=1),
    "the score of piece 0": with_model(type="Unigram", vocab=[["a", "0"]]),
    'added token 1: the field "single_word" is missing': letters(added_tokens=[{"content": "a"}]),
    'truncation: "strategy" must be one of': letters(
        truncation={"max_length": 1, "stride": 0, "strategy": "longest"}
    ),
    "post_processor: the type 'Bert' is unknown": letters(post_processor={"type": "Bert"}),
    "decoder: it must be an object": letters(decoder="ByteLevel"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_gives_the_same_tokenizer(form, tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_bytes(FORMS[form])
    expected = reference(SEEDS[1]).to_str()
    assert Tokenizer.from_file(path).to_str() == expected
    assert Tokenizer.from_buffer(FORMS[form]).to_str() == expected
    assert Tokenizer.from_buffer(Tokenizer.from_file(path)._json_bytes()).to_str() == expected


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_file_is_named_with_its_cause(cause, tmp_path):
    path, content = tmp_path / "wrong.json", WRONG[cause]
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(StreamtokError, match=f"wrong.json: .*{re.escape(cause)}"):
        Tokenizer.from_file(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_past_the_limit_is_refused(pack, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    path = tmp_path / "huge.json"
    path.write_bytes(pack(POEM + b" " * 2**20))
    with pytest.raises(StreamtokError, match=r"huge\.json: it holds more than 1 MiB"):
        Tokenizer.from_file(path)


def test_the_largest_id_costs_no_memory():
    pair = both(with_model(vocab={"a": 0, "aa": 2**31 - 1}, merges=["a a"]))
    for tokenizer in pair:
        assert tokenizer.encode("aaa").ids == [2**31 - 1, 0]
        assert tokenizer.decode_batch([[2**31 - 1, 0]]) == ["aa a"]
    assert Tokenizer.from_str(pair[0].to_str()).get_vocab() == {"a": 0, "aa": 2**31 - 1}


def test_a_huge_padding_is_refused_until_it_is_turned_off():
    tokenizer = Tokenizer.from_str(json.dumps(letters()))
    tokenizer.enable_padding(length=2**40)
    with pytest.raises(StreamtokError, match="over the limit"):
        tokenizer.encode("a")
    tokenizer.no_padding()
    assert tokenizer.encode("a").ids == [1]


@pytest.mark.parametrize("path", SEEDS)
@pytest.mark.parametrize("name", ["out.json", "out.json.gz"])
def test_save_writes_what_the_reference_writes(path, name, tmp_path):
    Tokenizer.from_file(path).save(tmp_path / name)
    assert files.read_bytes(tmp_path / name).decode() == reference(path).to_str(pretty=True)
    assert (tmp_path / name).read_bytes().startswith(b"{") == name.endswith(".json")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "tokenizer.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"tokenizer\.json: cannot write it \(No space"):
        Tokenizer.from_file(SEEDS[1]).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_transformers_loads_what_we_save(tmp_path):
    from transformers import PreTrainedTokenizerFast

    ours = Tokenizer.from_file(SEEDS[0])
    ours.save(tmp_path / "tokenizer.json")
    theirs = PreTrainedTokenizerFast(tokenizer_file=str(tmp_path / "tokenizer.json"))
    text = " ".join(ours.get_vocab())
    expected = theirs(text)["input_ids"]
    assert ours.encode(text).ids == expected

    theirs(text, truncation=True, max_length=3)
    assert as_tokenizer(theirs).encode(text).ids == expected


class TestSources:
    def test_files_folders_and_objects(self, tmp_path):
        (tmp_path / "tokenizer.json").write_bytes(POEM)
        ours = as_tokenizer(SEEDS[1])
        assert as_tokenizer(ours) is ours
        for source in (str(SEEDS[1]), tmp_path, str(tmp_path), reference(SEEDS[1])):
            assert as_tokenizer(source).to_str() == ours.to_str()
        assert Tokenizer.from_pretrained(str(tmp_path)).to_str() == ours.to_str()

    @pytest.mark.parametrize("name", ["tokenizer.json", "./absent", "a/b/c"])
    def test_a_mistyped_path_is_not_sent_to_the_hub(self, name, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        with pytest.raises(OSError, match=f"{name}: cannot read it"):
            as_tokenizer(name)

    def test_a_folder_with_no_tokenizer(self, tmp_path):
        with pytest.raises(StreamtokError, match=r"this folder has no tokenizer\.json"):
            as_tokenizer(tmp_path)

    def test_another_kind_of_object(self):
        with pytest.raises(TypeError, match="cannot use a dict"):
            as_tokenizer({})

    def test_the_hub(self):
        from huggingface_hub import hf_hub_download

        try:
            path = hf_hub_download("openai-community/gpt2", "tokenizer.json")
        except Exception:
            missing("the Hugging Face Hub")
        ids = as_tokenizer("openai-community/gpt2").encode("Hello world").ids
        assert ids == reference(path).encode("Hello world").ids == [15496, 995]

    def test_a_name_that_the_hub_refuses(self):
        with pytest.raises(StreamtokError, match=r"no such name!: .* the Hub gave no"):
            Tokenizer.from_pretrained("no such name!")


def test_a_small_file_cannot_ask_for_a_huge_layout():
    tokenizer = Tokenizer.from_str(json.dumps(letters()))
    many = {"id": "x", "ids": [0] * 1000, "tokens": [""] * 1000}
    tokenizer.post_processor = TemplateProcessing(["x"] * 1000, special_tokens=[many])
    with pytest.raises(StreamtokError, match="inserts more than 65536 tokens"):
        tokenizer.encode("a")
