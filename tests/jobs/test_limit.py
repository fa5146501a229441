"""`limit` takes the first rows of the inputs, and reads no further."""

import json
import os
import random

import pyarrow as pa
import pytest
from support.jobs import (
    byte_tokenizer,
    contents,
    documents,
    encode,
    manifest_of,
    mixed_corpus,
    stored_texts,
    write_jsonl,
)
from support.sources import rough_corpus

import streamtok
from streamtok import StreamtokError
from streamtok.corpus.finding import peeking
from streamtok.corpus.formats import jsonl


def count(inputs, **options):
    return streamtok.count(inputs, **{"tokenizer": byte_tokenizer(), "workers": 1} | options)


@pytest.mark.parametrize("limit", [1, 37, 100, 101, 250, 399, 400, 9999])
def test_the_first_rows_in_input_order(limit, data, out):
    texts = mixed_corpus(data, rows=100)[:limit]
    options = {"shard_size": 1500, "coalesce": limit % 2 == 1}
    report = encode(data, out, limit=limit, **options)
    assert stored_texts(out) == texts
    assert f"--limit reads no more than {limit:,} row" in str(report)
    assert streamtok.verify(out, workers=1)
    assert encode(data, out, limit=limit, **options).encoded_bytes == 0
    counted = count(data, limit=limit)
    assert (counted["documents"], counted["tokens"]) == (len(texts), report.tokens)


@pytest.mark.parametrize("holds_gil", [False, True])
def test_workers_and_ranks_change_nothing(holds_gil, data, tmp_path):
    mixed_corpus(data, rows=100)
    steps = [streamtok.transform(lambda table: table, id="same")] * holds_gil
    pipe = streamtok.Pipeline(*steps, streamtok.encoder(byte_tokenizer()))
    options = {"limit": 377, "shard_size": 1000}
    assert pipe.run(data, tmp_path / "one", workers=1, **options).rows == 377
    pipe.run(data, tmp_path / "three", workers=3, **options)
    for rank in (1, 0):
        pipe.run(data, tmp_path / "ranks", workers=1, rank=rank, world_size=2, **options)
    assert (
        contents(tmp_path / "one") == contents(tmp_path / "three") == contents(tmp_path / "ranks")
    )


@pytest.mark.parametrize("seed", range(6))
def test_bad_rows_count_as_rows(seed, tmp_path, out):
    texts = rough_corpus(tmp_path / "data", seed)
    whole = encode(tmp_path / "data", tmp_path / "whole", on_error="skip", shard_size=2000)
    limit = random.Random(seed).randrange(1, whole.documents)
    report = encode(tmp_path / "data", out, on_error="skip", shard_size=2000, limit=limit)
    assert report.documents + len(report.skipped_rows) == limit
    assert stored_texts(out) == stored_texts(tmp_path / "whole")[: report.rows]
    assert [*report.skipped_rows] == [*whole.skipped_rows][: len(report.skipped_rows)]
    tokens = streamtok.open_tokens(out)
    for row, text in enumerate(stored_texts(out)):
        assert texts.get(tokens.locate(row)) == text


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", 'text,n\na,1\n"",""\nb,2\nc,3,4\nd,5\n'), ("a.jsonl", '"a"\nnull\n\n"b"\n{\n"d"\n')],
)
def test_a_bad_row_after_the_limit_stops_nothing(name, content, data, tmp_path):
    if name.endswith("jsonl"):
        lines = content.split("\n")
        content = "\n".join(f'{{"text": {x}}}' if x not in ("", "{") else x for x in lines)
    (data / name).write_text(content)
    (data / "z.parquet").write_text("no parquet")
    encode(data, tmp_path / "three", limit=3)
    assert [*filter(None, stored_texts(tmp_path / "three"))] == ["a", "b"]
    with pytest.raises(StreamtokError, match="line 5"):
        encode(data, tmp_path / "four", limit=4)
    with pytest.raises(StreamtokError, match=r"z\.parquet: .*--on-error skip"):
        encode(data, tmp_path / "more", limit=9)
    assert count(data, limit=9, on_error="skip")["tokens"] == 3


def test_later_files_and_blocks_are_not_read(data, out, monkeypatch):
    for number in range(40):  # of a size at which a file may be a Git LFS pointer
        (data / f"{number:02}.jsonl").write_text(json.dumps({"text": "a" * 120}) + "\n")
    opened = set()

    def watch(module, name):
        function = getattr(module, name)

        def watched(file, *arguments):
            opened.add(os.path.basename(getattr(file, "url", file)))
            return function(file, *arguments)

        monkeypatch.setattr(module, name, watched)

    watch(peeking, "stored_head"), watch(jsonl, "survey"), watch(jsonl, "blocks")
    assert encode(data, out, limit=3).rows == count(data, limit=3)["documents"] == 3
    assert opened == {"00.jsonl", "01.jsonl", "02.jsonl"}

    cut = write_jsonl(data / "cut.jsonl.gz", documents(20_000))
    cut.write_bytes(cut.read_bytes()[:-1000])
    assert encode(cut, out, limit=50, shard_size=1000, overwrite=True).rows == 50


def test_a_trial_never_passes_for_the_whole_job(data, out, tmp_path):
    write_jsonl(data / "a.jsonl", documents(10))
    encode(data, out, limit=50)
    assert manifest_of(out)["options"]["limit"] == 50
    for options in ({}, {"limit": 51}):
        with pytest.raises(StreamtokError, match="holds a job with limit=50"):
            encode(data, out, **options)
    encode(data, out, overwrite=True)
    with pytest.raises(StreamtokError, match="holds a job with limit=None"):
        encode(data, out, limit=50)
    with pytest.raises(StreamtokError, match="limit must be a positive whole number"):
        encode(data, out, limit=0)
    with pytest.raises(StreamtokError, match="sample and limit"):
        count(data, limit=5, sample=0.5)


def test_the_cut_moves_when_an_earlier_input_changes(data, out):
    write_jsonl(data / "a.jsonl", documents(5))
    encode(data, out, limit=20)
    write_jsonl(data / "b.jsonl", later := documents(30, 1))
    for rows in (5, 8):
        write_jsonl(data / "a.jsonl", first := documents(rows))
        encode(data, out, limit=20)
        assert stored_texts(out) == [*first, *later][:20]


def test_a_dataset_with_a_condition_and_a_holdout(out):
    datasets = pytest.importorskip("datasets")
    dataset = datasets.Dataset(pa.table({"text": documents(50), "n": [*range(50)]}))
    report = encode(dataset, out, limit=20, where="n >= 5", holdout=0.3)
    assert (report.rows, report.dropped_rows) == (15, {"where": 5})
