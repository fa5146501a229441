"""Tokenizers that come as a .tiktoken file, as vocab.json with merges.txt, or as vocab.txt."""

import base64
import json
import random
from functools import cache

import pytest
import tiktoken
import tokenizers
from support.material import ROOT
from support.tokenizer_files import ids_of, write_folder
from tiktoken_ext import openai_public

from streamtok import StreamtokError, Tokenizer
from streamtok.cli import convert
from streamtok.text.byte_alphabet import BYTE_CHARS
from streamtok.tokenizer.sources import as_tokenizer

TEXT = (ROOT / "LICENSE").read_text()
PARTS = [" ", " ", "\n", "\r\n", "\t", "the", "The", "OF", "'S", "'ll", "12", "/", "é", "你", "."]
RNG = random.Random(0)
TEXTS = [TEXT[:3000], *("".join(RNG.choices(PARTS, k=RNG.randint(0, 8))) for _ in range(500))]
SAVED_AS = {
    "plain": lambda text: text,
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines at the end": lambda text: text + "\n\n",
}


@cache
def byte_level():
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([TEXT, *TEXTS], 700, show_progress=False)
    return tokenizer


def ranks():
    vocab = byte_level().get_vocab()
    return {bytes(map(BYTE_CHARS.index, token)): id for token, id in vocab.items()}


def write_ranks(path, rewrite=str):
    lines = (f"{base64.b64encode(token).decode()} {id}\n" for token, id in ranks().items())
    path.write_bytes(rewrite("".join(lines)).encode())
    return path


class TestTiktoken:
    @pytest.mark.parametrize("name", ["r50k_base", "cl100k_base", "o200k_base"])
    def test_ids_equal_tiktoken(self, tmp_path, monkeypatch, name):
        monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: ranks())
        parts = getattr(openai_public, name)()
        regex, specials = parts["pat_str"], parts["special_tokens"]
        theirs = tiktoken.Encoding(
            name, pat_str=regex, mergeable_ranks=ranks(), special_tokens=specials
        )
        texts = [*TEXTS, "a <|endoftext|> b"]
        expected = [theirs.encode(text, allowed_special="all") for text in texts]
        path = write_ranks(tmp_path / "a.tiktoken")
        for pattern in (name, regex):
            ours = as_tokenizer(path, pattern=pattern, special_tokens=specials)
            assert ours.engine == "kernel"
            assert ids_of(ours, texts) == expected
        assert ids_of(Tokenizer.from_str(ours.to_str()), texts) == expected
        assert ours.decode_batch(expected, skip_special_tokens=False) == texts
        plain = [theirs.encode_ordinary(text) for text in texts]
        assert ids_of(ours, texts, split_special_tokens=True) == plain

    @pytest.mark.parametrize("form", SAVED_AS)
    def test_in_a_folder_under_the_name_of_a_sentencepiece_model(self, tmp_path, form):
        write_ranks(tmp_path / "tokenizer.model", SAVED_AS[form])
        write_folder(tmp_path, added_tokens_decoder={"900": {"content": "<e>"}}, eos_token="<e>")
        expected = [*byte_level().encode("the").ids, 900]
        assert ids_of(tmp_path, ["the"], pattern="gpt2", eos="auto") == [expected]

    @pytest.mark.parametrize(
        ("rewrite", "options", "cause"),
        [
            (str, {"pattern": None}, "pass --pattern"),
            (str, {"pattern": "cl100k"}, "one of gpt2"),
            (str, {"pattern": "(a"}, "pattern: "),
            (str, {"special_tokens": {"<e>": 5}}, "cannot have the id 5"),
            (str, {"special_tokens": ["<e>"]}, "map each token to its id"),
            (lambda text: "a b c\n" + text, {}, "line 1 must be a token in base64"),
            (lambda text: text + "enp6eg== 5\n", {}, "repeats an earlier"),
            (lambda text: "", {}, "no token for the byte 0x00"),
        ],
    )
    def test_refusals(self, tmp_path, rewrite, options, cause):
        path = write_ranks(tmp_path / "a.tiktoken", rewrite)
        with pytest.raises(StreamtokError, match=cause):
            as_tokenizer(path, **{"pattern": "gpt2"} | options)

    def test_a_pattern_that_loses_text_warns(self, tmp_path):
        with pytest.warns(UserWarning, match="what it misses is left out"):
            as_tokenizer(write_ranks(tmp_path / "a.tiktoken"), pattern=r"\p{L}+")


class TestVocabAndMerges:
    @pytest.mark.parametrize("form", SAVED_AS)
    def test_either_file_or_the_folder(self, tmp_path, form):
        byte_level().save_model(str(tmp_path), "my")
        files = list(tmp_path.iterdir())
        for path in files:
            path.write_bytes(SAVED_AS[form](path.read_bytes().decode()).encode())
        expected = [encoding.ids for encoding in byte_level().encode_batch(TEXTS)]
        for source in (tmp_path, *files):
            assert ids_of(source, TEXTS) == expected

    def test_merges_that_are_cut_off_are_refused(self, tmp_path):
        byte_level().save_model(str(tmp_path))
        lines = (tmp_path / "merges.txt").read_bytes().splitlines(keepends=True)
        (tmp_path / "merges.txt").write_bytes(b"".join(lines[:-1]))
        with pytest.raises(StreamtokError, match="the file is cut off"):
            as_tokenizer(tmp_path)

    def test_refusals(self, tmp_path):
        (tmp_path / "vocab.json").write_text(json.dumps({"a": 0, "b</w>": 1, "ab</w>": 2}))
        with pytest.raises(StreamtokError, match=r"merges\.txt: cannot read it"):
            as_tokenizer(tmp_path / "vocab.json")
        (tmp_path / "merges.txt").write_text("a b</w>\n")
        with pytest.raises(StreamtokError, match="not a byte-level vocabulary"):
            as_tokenizer(tmp_path)


class TestVocabTxt:
    TOKENS = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe\n##m\n"

    @pytest.mark.parametrize("form", SAVED_AS)
    def test_case_follows_the_config_or_else_the_vocabulary(self, tmp_path, form):
        path = tmp_path / "vocab.txt"
        path.write_bytes(SAVED_AS[form](self.TOKENS).encode())
        assert ids_of(path, ["Thém [MASK] x"]) == [[2, 5, 6, 4, 1, 3]]
        path.write_bytes(SAVED_AS[form](self.TOKENS + "The\n").encode())
        assert ids_of(path, ["Them"]) == [[2, 7, 6, 3]]
        assert ids_of(write_folder(tmp_path, do_lower_case=True), ["Them"]) == [[2, 5, 6, 3]]

    def test_other_text_is_refused(self):
        with pytest.raises(StreamtokError, match=r"no line is \[UNK\]"):
            as_tokenizer(ROOT / "fixtures/corpus/sayings.txt")


@pytest.mark.parametrize("name", ["vocab.json", "a.model", "a.txt", "plain"])
def test_a_tokenizer_json_loads_under_any_name(tmp_path, name):
    byte_level().save(str(tmp_path / name))
    assert ids_of(tmp_path / name, ["the"]) == [byte_level().encode("the").ids]


@pytest.mark.parametrize("option", ["pattern", "revision", "special_tokens"])
def test_an_option_that_would_do_nothing_is_refused(option):
    with pytest.raises(StreamtokError, match=f"{option} applies only to"):
        as_tokenizer(ROOT / "fixtures/sample-tokenizer.json", **{option: "x"})


def test_convert(tmp_path, capsys):
    path = str(write_ranks(tmp_path / "a.tiktoken"))
    flags = {"revision": None, "pattern": "gpt2", "special_tokens": ["<=>=900"]}
    convert.command.callback(tokenizer=path, output=str(tmp_path), **flags)
    assert "tokenizer.json: BPE, 701 tokens" in capsys.readouterr().out
    converted = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert converted.encode(TEXTS[0] + "<=>").ids == [*byte_level().encode(TEXTS[0]).ids, 900]
    with pytest.raises(StreamtokError, match="is the file to convert"):
        convert.command.callback(tokenizer=path, output=path, **flags)
