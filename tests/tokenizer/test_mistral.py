"""Mistral's own files give the ids of `mistral-common`."""

import base64
import importlib.util
import json
import shutil
from pathlib import Path

import pytest
import tiktoken
import tokenizers
from support.material import corpus_sample
from support.model_folders import CODE, LINES, pieces, tekken, write_json
from support.tokenizer_files import ids_of, write_folder

from streamtok import StreamtokError
from streamtok.tokenizer.loaders.byte_level import NAMED_PATTERNS
from streamtok.tokenizer.sources import as_tokenizer

TEXTS = [*LINES[:20], *CODE, ""]


def expected(texts, size=560, specials=30):
    content = tekken()
    entries = content["vocab"][: size - specials]
    ranks = {base64.b64decode(entry["token_bytes"]): entry["rank"] for entry in entries}
    theirs = tiktoken.Encoding(
        "", pat_str=content["config"]["pattern"], mergeable_ranks=ranks, special_tokens={}
    )
    return [[id + specials for id in theirs.encode(text)] for text in texts]


def test_tekken_as_a_file_and_in_a_folder(tmp_path):
    text = json.dumps(dict(reversed(tekken().items())), indent=1)
    (tmp_path / "tekken.json").write_text(text, "utf-8-sig", newline="\r\n")
    ours = as_tokenizer(tmp_path / "tekken.json")
    assert (ours.engine, ours.get_vocab_size()) == ("kernel", 560)
    assert ids_of(ours, TEXTS) == ids_of(tmp_path, TEXTS) == expected(TEXTS)
    assert ours.decode_batch(expected(TEXTS)) == TEXTS
    assert ids_of(tmp_path, ["[INST]<SPECIAL_29>"], bos="auto", eos="auto") == [[1, 3, 29, 2]]
    assert ids_of(ours, ["[INST]"], split_special_tokens=True) == expected(["[INST]"])


def test_tekken_with_its_special_tokens_listed(tmp_path):
    listed = [{"rank": id, "token_str": text} for id, text in enumerate(["<s>", "[THINK]"])]
    write_json(tmp_path, "tekken.json", tekken(special_tokens=listed))
    assert ids_of(tmp_path, ["<s>[THINK]<SPECIAL_2>"]) == [[0, 1, 2]]


@pytest.mark.parametrize("name", ["tekken.json", "tokenizer.model.v3", "tokenizer.model.v7m1"])
def test_a_mistral_model_starts_each_text_with_bos(tmp_path, name):
    content = json.dumps(tekken()).encode() if name.endswith("json") else pieces("llama")
    (tmp_path / name).write_bytes(content)
    [bare] = ids_of(tmp_path / name, ["the work"])
    assert ids_of(tmp_path, ["the work"]) == [bare]
    write_json(tmp_path, "config.json", {"model_type": "mistral"})
    assert ids_of(tmp_path, ["the work"]) == [[1, *bare]]


def test_a_wrong_pattern_in_tokenizer_json_gives_way_to_tekkens(tmp_path):
    write_json(tmp_path, "tekken.json", tekken())
    file = tokenizers.Tokenizer.from_str(as_tokenizer(tmp_path).to_str())
    wrong = tokenizers.Regex(NAMED_PATTERNS["cl100k_base"])
    file.pre_tokenizer[0] = tokenizers.pre_tokenizers.Split(wrong, "isolated")
    write_json(tmp_path, "config.json", {"model_type": "mistral3"})
    assert ids_of(write_folder(tmp_path, file), TEXTS) == expected(TEXTS)
    assert ids_of(write_folder(tmp_path, fix_mistral_regex=False), TEXTS) != expected(TEXTS)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda file: file["config"].update(version="v13"), "lacks its .special_tokens"),
        (lambda file: file["config"].update(default_vocab_size=10**12), "does not fit"),
        (lambda file: file["config"].update(default_num_special_tokens=10**12), "at most"),
        (lambda file: file["config"].update(pattern="(a"), "pattern: "),
        (lambda file: file["vocab"].pop(300), "entry 300"),
        (lambda file: file["vocab"][300].update(token_bytes="AA=="), "entry 300"),
        (lambda file: file["vocab"].insert(7, None), "entry 7"),
        (lambda file: file.update(special_tokens=[{}]), "special token 0"),
    ],
)
def test_a_damaged_tekken_is_refused(tmp_path, edit, cause):
    edit(content := tekken())
    write_json(tmp_path, "tekken.json", content)
    with pytest.raises(StreamtokError, match=rf"tekken\.json: .*{cause}"):
        as_tokenizer(tmp_path)


def published_files():
    package = importlib.util.find_spec("mistral_common")
    return sorted(Path(package.origin).with_name("data").iterdir()) if package else []


@pytest.mark.parametrize("path", published_files(), ids=lambda path: path.name)
def test_the_files_of_mistral_common_if_it_is_installed(tmp_path, path):
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    theirs = MistralTokenizer.from_file(str(path)).instruct_tokenizer.tokenizer
    shutil.copy(path, tmp_path)
    write_json(tmp_path, "config.json", {"model_type": "mistral"})
    texts = [*corpus_sample(200), "[REFERENCE_DOC_1] a[REF]b"]
    assert ids_of(tmp_path, texts) == [theirs.encode(text, True, False) for text in texts]
