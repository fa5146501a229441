"""Models on the Hub give the ids of `AutoTokenizer`, but where it departs from their files."""

import re
import shutil
from functools import lru_cache

import pytest
import sentencepiece
import tokenizers
from huggingface_hub import hf_hub_download
from support.material import corpus_sample, missing
from support.tokenizer_files import ids_of
from transformers import AutoTokenizer

import streamtok
from streamtok import StreamtokError
from streamtok.tokenizer.sources import LoadOptions, load

GPT2, T5, ROBERTA = "openai-community/gpt2", "google-t5/t5-small", "FacebookAI/roberta-base"
MODELS = [
    GPT2,
    "google-bert/bert-base-cased",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "dslim/bert-base-NER",  # has only a vocab.txt
    ROBERTA,
    "FacebookAI/xlm-roberta-base",
    "facebook/bart-large-cnn",
    "sentence-transformers/all-MiniLM-L6-v2",
    "openai/whisper-tiny",
    T5,
    "google/flan-t5-small",
]
automatic = lru_cache(3)(AutoTokenizer.from_pretrained)


def fetched(name, file="config.json"):
    try:
        return hf_hub_download(name, file)
    except Exception:
        missing(f"{name} on the Hugging Face Hub")


@pytest.mark.parametrize("name", MODELS)
def test_ids_equal_transformers(name):
    fetched(name)
    texts = corpus_sample()
    assert ids_of(name, texts) == automatic(name)(texts)["input_ids"]


def test_the_file_is_followed_where_transformers_leaves_out_a_stage():
    name, cause = "HuggingFaceTB/SmolLM2-135M-Instruct", r"\d"
    file = tokenizers.Tokenizer.from_file(fetched(name, "tokenizer.json"))
    texts = corpus_sample()
    plain = [re.sub(cause, "a", text) for text in texts]
    expected = [encoding.ids for encoding in file.encode_batch(texts)]
    assert ids_of(name, texts + plain) == expected + automatic(name)(plain)["input_ids"]


def test_t5_breaks_ties_by_its_exact_scores():
    fetched(T5)
    theirs = automatic(T5)
    texts = [f"x {char * count} y" for char in "-.0" for count in range(1, 80)]
    assert ids_of(theirs, texts) == ids_of(T5, texts) == theirs(texts)["input_ids"]


def test_revision_and_auto():
    commit = fetched(GPT2).split("snapshots")[1].strip("/\\")[:40]
    loaded = load(GPT2, LoadOptions(revision="main"))
    assert (loaded.revision, loaded.config_changes) == (commit, ())
    encode = streamtok.encoder(GPT2, revision="main", eos="auto")
    assert list(encode({"text": "a"})["input_ids"]) == [64, 50256]
    with pytest.raises(StreamtokError, match="Check the name, the revision"):
        streamtok.encoder(GPT2, revision="no-such-branch")


def test_a_folder_with_only_vocabulary_and_merges(tmp_path):
    for file in ("vocab.json", "merges.txt", "config.json"):
        shutil.copy(fetched(ROBERTA, file), tmp_path)
    texts = [*corpus_sample(), "a</s><pad>"]
    assert ids_of(tmp_path, texts) == ids_of(ROBERTA, texts)


def test_a_folder_with_only_a_sentencepiece_model(tmp_path):
    for file in ("spiece.model", "tokenizer_config.json"):
        shutil.copy(fetched(T5, file), tmp_path)
    texts = [text[:200] for text in corpus_sample()]
    theirs = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "spiece.model"))
    expected = [*theirs.encode(texts, add_eos=True), [32099, 32000, 1]]
    assert ids_of(tmp_path, [*texts, "<extra_id_0><extra_id_99>"]) == expected
