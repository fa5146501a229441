"""`streamtok.count` and `streamtok.compare`, as they are called from Python."""

import pyarrow as pa
import pytest
from support.jobs import byte_reference, byte_tokenizer, write_parquet

import streamtok

TEXTS, SCORES = ["the", "the the", "xyz"], {"score": [1, 2, 3]}


def test_count_takes_a_condition(tmp_path):
    file = write_parquet(tmp_path / "a.parquet", TEXTS, SCORES)
    counts = streamtok.count(file, tokenizer=byte_tokenizer(), where="score > 1", workers=1)
    figures = {"documents": 2, "text_bytes": 10, "tokens": 5, "dropped_rows": {"where": 1}}
    inputs = [{"url": str(file), **figures}]
    assert counts == figures | {"sample": None, "skipped": [], "inputs": inputs}


def test_compare_takes_one_or_several_of_any_kind(tmp_path):
    file, saved = write_parquet(tmp_path / "a.parquet", TEXTS, SCORES), tmp_path / "saved.json"
    byte_tokenizer().save(str(saved))

    def rows(tokenizers, on):
        result = streamtok.compare(tokenizers, on, where="score > 1", workers=1)
        assert "2 documents, 10 B" in str(result)
        return [(each.tokenizer, each.group, each.tokens) for each in result.figures]

    assert rows(saved, str(file)) == [(str(saved), str(file), 5)]
    assert rows([byte_tokenizer(), byte_reference()], pa.table({"text": TEXTS, **SCORES})) == [
        ("tokenizer 1", "text 1", 5),
        ("tokenizer 2", "text 1", 5),
    ]
    assert rows({"ours": saved}, {"notes": [file]}) == [("ours", "notes", 5)]
    with pytest.raises(streamtok.StreamtokError, match="that meets the condition of where"):
        streamtok.compare(saved, file, where="score > 9", workers=1)
    with pytest.raises(streamtok.StreamtokError, match="needs a tokenizer"):
        streamtok.compare([], file)
