"""Each message in docs/errors.md is one that streamtok gives."""

import re
import warnings
from functools import partial
from pathlib import Path

import datasets
import pytest
from support.material import FIXTURES, ROOT, SEEDS

import streamtok

PAGE = (ROOT / "docs" / "errors.md").read_text(encoding="utf-8")
MESSAGES = re.findall(r"(?m)^\| `([^`]+)` \|", PAGE)
BARE, MODEL = FIXTURES / "sample-tokenizer.json", FIXTURES / "samples" / "model"
WEB, CHATS = FIXTURES / "samples" / "web", FIXTURES / "samples" / "chats.jsonl"
PART = WEB / "part-0.parquet"
EOS = "<|endoftext|>"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12\n"
REASONING = [
    {"role": "user", "content": "Why?"},
    {"role": "assistant", "content": "Because.", "reasoning_content": "Hm."},
]
train = partial(streamtok.train, vocab_size=300, workers=1, quiet=True)


def job(inputs=WEB, output="out", tokenizer=MODEL, **options):
    streamtok.encode_files(inputs, output, tokenizer=tokenizer, workers=1, **options)
    return output


def files(text, *names):
    Path("data").mkdir()
    for name in names:
        Path("data", name).write_bytes(text.encode("latin-1"))
    return "data"


def a_stage_too_many():
    source = job(eos="auto")
    streamtok.windows({source: 1}, 64, after=streamtok.windows(source, 64))


# By a few words of the message on the page.
MISTAKES = {
    "is no column": lambda: job(column="body"),
    "no field": lambda: job(files('{"content": "a"}', "a.jsonl")),
    "its kind": lambda: job(files('{"text": "a"}', "part-0")),
    "notes": lambda: job(files('{"text": "a"}', "a.jsonl", "notes.txt")),
    "test files": lambda: job(files("a", "train.txt", "test.txt")),
    "LFS": lambda: job(files(POINTER, "a.parquet")),
    "not JSON": lambda: job(files('{"text": "a"}\n{"text":\n{"text": "b"}\n', "a.jsonl")),
    "UTF-8": lambda: job(files("café\n", "a.txt")),
    "no input has": lambda: job(where="scor > 1"),
    "cannot test": lambda: job(files('{"text": "a", "n": "n/a"}', "a.jsonl"), where="n > 1"),
    "run together": lambda: job(tokenizer=BARE, format="raw"),
    "marked up": lambda: job(files(f"a{EOS}b{EOS}", "a.txt"), format="raw"),
    "nothing but": lambda: job(files(f"a\n{EOS}\nb\n", "a.txt"), format="raw"),
    "tiktoken": lambda: streamtok.encoder(files("YQ== 0\n", "a.tiktoken") + "/a.tiktoken"),
    "unknown token": lambda: job(tokenizer=SEEDS[0]),
    "holds a job": lambda: job(output=job(limit=5)),
    "not among": lambda: job(PART, job()),
    "transform_id": lambda: job(transform=lambda table: table),
    "no default chat": lambda: streamtok.chat_encoder(BARE),
    "leaves out": lambda: streamtok.chat_encoder(MODEL)({"messages": REASONING}),
    "splitting it": lambda: job(CHATS, chat=True, pack=16),
    "ids alone": lambda: job(CHATS, chat=True, format="megatron"),
    "number of rows": lambda: datasets.Dataset.from_dict({"text": ["a"]}).map(
        streamtok.chunker(MODEL)
    ),
    "unfinished": lambda: streamtok.windows(job(rank=0, world_size=2), 64),
    "is packed": lambda: streamtok.mix([job(pack=64)], "mixed"),
    "different tokenizers": lambda: streamtok.mix([job(), job(WEB, "other", BARE)], "mixed"),
    "no EOS": lambda: streamtok.windows(job(), 64),
    "used up": a_stage_too_many,
    "too small": lambda: train(WEB, vocab_size=100),
    "Strings": lambda: train(["The river was high."]),
    "has counts": lambda: [train(inputs, checkpoint="counts") for inputs in (WEB, PART)],
}


@pytest.mark.parametrize("message", MESSAGES)
def test_message_is_given(message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (mistake,) = (mistake for words, mistake in MISTAKES.items() if words in message)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            mistake()
            given = "\n".join(str(warning.message) for warning in caught)
        except streamtok.StreamtokError as error:
            given = str(error)
    assert re.search(".*".join(map(re.escape, message.split("..."))), given), given


def test_every_mistake_is_on_the_page():
    assert len(MESSAGES) == len(MISTAKES)
