import pickle
import random

import datasets
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.columns import small_reference
from support.material import corpus_sample, model_path, reference
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors

import streamtok
from streamtok.errors import InputError, RowError

PIECES = ["the", " rain", ". ", "\n", "\r\n\r\n", "   ", "🤗", "雨。", "<mask>", "</s>", "x" * 40]
PIECES += ["\n```\n", "\n# ", "\n---\n", "\n- ", " = "]


def check(theirs, texts, max_tokens, overlap):
    chunk = streamtok.chunker(theirs, max_tokens=max_tokens, overlap=overlap)
    rows = chunk(pa.table({"text": texts, "row": range(len(texts))})).to_pylist()
    done, starts = [0] * len(texts), [-1] * len(texts)
    for row in rows:
        number, start, end = row["row"], row["start"], row["end"]
        assert row["text"] == texts[number][start:end]
        assert row["length"] == len(theirs.encode(row["text"])) <= max_tokens
        assert starts[number] < start <= done[number]
        assert end > done[number] or not texts[number]
        repeated = texts[number][start : done[number]]
        assert len(theirs.encode(repeated, add_special_tokens=False)) <= overlap
        assert overlap or not repeated
        done[number], starts[number] = end, start
    assert done == list(map(len, texts)) and -1 not in starts


@pytest.mark.parametrize("seed", range(4))
def test_chunks_fit_and_cover_odd_text(seed):
    rng = random.Random(seed)
    theirs = small_reference()
    theirs.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=seed % 2 == 1)
    theirs.post_processor = processors.RobertaProcessing(("</s>", 1), ("<s>", 0))
    for max_tokens in (7, 12, 40):
        texts = ["".join(rng.choices(PIECES, k=rng.randrange(40))) for _ in range(15)]
        check(theirs, texts, max_tokens, rng.choice([0, 2, max_tokens - 3]))


@pytest.mark.parametrize("name", ["bert-base-uncased", "llama2"])
def test_chunks_fit_and_cover_real_text(name):
    check(reference(model_path(name)), corpus_sample()[::3], 48, 8)


def chunks(text, max_tokens, overlap=0):
    """With a token for each word or Chinese character."""
    words = Tokenizer(models.WordLevel({"?": 0}, "?"))
    words.pre_tokenizer = pre_tokenizers.Split(Regex(r"\p{Han}|[^\s\p{Han}]+"), "removed", True)
    return streamtok.chunker(words, max_tokens=max_tokens, overlap=overlap)({"text": [text]})[
        "text"
    ]


@pytest.mark.parametrize(
    "wanted",
    [
        ["a b\n\n", "c. d e"],
        ["a b\r\n \r\n", "c. d e"],
        ['a "b." ', "c\nd e"],
        ["a 3.5\n", "c d e"],
        ["a. b c d.\n\n", "e"],
        ["  a b c d  ", "e "],
        ["雨天。", "雨天雨天"],
        ["雨天雨天", "雨"],
    ],
)
def test_where_a_chunk_ends(wanted):
    assert chunks("".join(wanted), 4) == wanted


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "wanted",
    [
        ["a b c\n\n", "## d\n\ne f g"],
        ["a\n\n", "# b\n\n## c\n\nd e"],
        ["a b c\n", "## 1. d\ne"],
        ["a b\n\n", "c\n===\n\nd e f"],
        ["\ufeff# a\n\nb c d e ", "f"],
        ["# a\n\n# b\n\n# c\n\n", "# d\n\ne"],
        ["# a\n# b\n# c\n", "d e"],
        ["a b c:\n\n", "    d e f g"],
        ["a b c:\n", "\td e f g"],
        ["  a. b\n  c\n", "  d. e f g"],
        ["f(a)\n", "b = c. d e f"],
        ["a. b\nimport c\n", "d e f"],
        ["a b\n", "| c. d | e |"],
        ["1. a b\n", "2. c\n   d e"],
        ["a b\n\n", "```\nc\n\nd e\n```"],
        ["a\n\n", "# b\n\n~~~\nc\n\nd\n~~~"],
        ["````\n```\n\na\n````\n", "b c d"],
        ["a\n\n```\nb\n\n", "c. d\ne\n", "f. g h i\n```"],
        ["a\n~~~~~\n\nb c\n\n", "d\n~~~~~\n\ne"],
    ],
)
def test_where_a_chunk_of_markdown_or_code_ends(wanted, newline):
    wanted = [chunk.replace("\n", newline) for chunk in wanted]
    assert chunks("".join(wanted), 6) == wanted


def test_overlap_keeps_lines_and_fences_whole():
    assert chunks("  a b\n  c d\n  e f\n", 5, 3) == ["  a b\n  c d\n", "  c d\n  e f\n"]
    assert chunks("a b c\n\n```\nd\n\ne\n```", 4, 2) == ["a b c\n\n", "```\nd\n\ne\n```"]


def test_overlap():
    assert chunks("aa bb cc dd ee ff gg", 4, 2) == ["aa bb cc dd ", "cc dd ee ff ", "ee ff gg"]
    assert chunks("雨" * 50, 40, 5) == ["雨" * 40, "雨" * 15]


DATA = {"id": [7, 8, 9], "text": ["a. b c", None, ""]}
WANTED = {
    "id": [7, 7, 8, 9],
    "text": ["a. ", "b c", None, ""],
    "start": [0, 3, None, 0],
    "end": [3, 6, None, 0],
    "length": [3, 3, None, 0],
}


@pytest.fixture(scope="module")
def chunk():
    letters = Tokenizer(models.BPE({letter: id for id, letter in enumerate("abc. ")}, []))
    letters.enable_truncation(2)
    return streamtok.chunker(letters, max_tokens=4)


def test_every_kind_of_batch(chunk):
    assert pickle.loads(pickle.dumps(chunk))(DATA) == WANTED
    for kind in (pa.table, pa.record_batch, pd.DataFrame, pl.DataFrame):
        answer = pa.table(chunk(kind(DATA)))
        assert answer.to_pydict() == WANTED and answer.column_names == list(WANTED)
    assert chunk({"text": []}) == {"text": [], "start": [], "end": [], "length": []}


def test_datasets(chunk):
    dataset = datasets.Dataset.from_dict(DATA)
    for function in (chunk, lambda batch: chunk(batch)):
        assert dataset.map(function, batched=True, batch_size=2).to_dict() == WANTED
        kept = dataset.map(function, batched=True, remove_columns=["text"])
        assert kept.to_dict() == WANTED
    bare = dataset.map(chunk, batched=True, remove_columns=dataset.column_names)
    assert bare.to_dict() == {name: WANTED[name] for name in WANTED if name != "id"}
    assert dataset.with_format("numpy").map(chunk, batched=True).to_dict() == WANTED
    streamed = dataset.to_iterable_dataset().map(chunk, batched=True)
    assert pa.Table.from_pylist(list(streamed)).to_pydict() == WANTED
    with pytest.raises(InputError, match="batched=True"):
        dataset.map(chunk)


@pytest.mark.skipif(
    not hasattr(pa.MemoryPool, "total_bytes_allocated"), reason="this pyarrow keeps no such count"
)
def test_a_long_text_is_not_repeated_for_its_chunks(chunk):
    table, pool = pa.table({"text": ["a b " * 20_000]}), pa.default_memory_pool()
    before = pool.total_bytes_allocated()
    assert len(chunk(table)) == 20_000
    assert pool.total_bytes_allocated() - before < 2**24


def test_what_cannot_fit():
    with pytest.raises(RowError, match="row 1: character 1 alone needs more than max_tokens=2"):
        streamtok.chunker(small_reference(), max_tokens=2)({"text": ["a", "a雨"]})
    with pytest.raises(InputError, match="lower overlap"):
        streamtok.chunker(small_reference(), max_tokens=8, overlap=8)
    with pytest.raises(InputError, match="dropout"):
        streamtok.chunker(Tokenizer(models.BPE(dropout=0.5)))
