"""A bad file or row stops the job and is named, or is skipped and recorded."""

import gzip
import lzma
import os
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.jobs import documents, encode, manifest_of, stored, stored_texts, write_parquet

from streamtok import StreamtokError, Tokenizer, models
from streamtok.jobs.reports.verify import verify

BAD_LINES = [
    ("jsonl", b'{"text": "cut', "it is not JSON"),
    ("jsonl", b'{"text": "a"} {"text": "b"}', "it is not JSON"),
    ("jsonl", b'{"text": "a", "other": nul}', "it is not JSON"),
    ("jsonl", b"[1]", "it holds a list"),
    ("jsonl", b'{"text": 7}', "'text' is 7"),
    ("jsonl", b'{"text": "\\ud800"}', "'text' has half of a surrogate pair"),
    ("jsonl", b'{"text": "caf\xe9"}', "it is not valid UTF-8"),
    ("jsonl", b"[" * 200_000, "it is not JSON"),
    ("txt", b"caf\xe9", ".*UTF-8"),
    ("csv", b"1,a,b", "it has 3 values under a header of 2"),
    ("csv", b"1", "it has 1 values"),
    ("csv", b'1,"a"b', "its quotes do not pair up"),
    ("csv", b"1,caf\xe9", "it is not valid UTF-8"),
]
GOOD_LINES = {"jsonl": b'{"text": "good"}\n', "txt": b"good\n", "csv": b"0,good\n"}


@pytest.mark.parametrize(("suffix", "line", "cause"), BAD_LINES, ids=range(len(BAD_LINES)))
def test_a_bad_line(suffix, line, cause, data, out):
    good = GOOD_LINES[suffix]
    first = b"id,text\n" if suffix == "csv" else b"\n"
    (data / f"a.{suffix}").write_bytes(first + good * 40 + line + b"\n" + good)
    size = max(100, len(line) // 3)
    with pytest.raises(StreamtokError, match=rf"a\.{suffix}, line 42: {cause}.*--on-error skip"):
        encode(data, out, shard_size=size)
    report = encode(data, out, shard_size=size, on_error="skip")
    assert stored_texts(out) == ["good"] * 41
    (recorded,) = [problem for shard in manifest_of(out)["shards"] for problem in shard["skipped"]]
    assert recorded.startswith("line 42: ")
    assert report.skipped_rows == (f"{data}/a.{suffix}, {recorded}",)
    assert "Skipped 1 bad row" in str(report)


@pytest.mark.parametrize("kind", [pa.binary(), pa.string()], ids=str)
def test_invalid_utf8_in_a_table_is_named_by_its_row(kind, data, out):
    texts = [b"\xff" if at in (47, 48, 59) else b"%d" % at for at in range(100)]
    column = pa.array(texts).view(kind)
    write_parquet(data / "a.parquet", column, {"id": range(100)}, row_group_size=20)
    with pytest.raises(StreamtokError, match=r"a\.parquet, row 47: .*UTF-8"):
        encode(data, out, shard_size=500, keep="text")
    assert len(encode(data, out, shard_size=500, keep="text", on_error="skip").skipped_rows) == 3
    table = stored(out)
    assert table["text"].to_pylist() == list(map(str, table["id"].to_pylist())) == stored_texts(out)
    assert table.num_rows == 97


def test_a_text_that_the_model_refuses(data, out):
    tokenizer = Tokenizer(models.WordLevel({"a": 0}, unk_token="absent"))
    (data / "a.txt").write_text("a\nb\na")
    with pytest.raises(StreamtokError, match="line 2"):
        encode(data, out, tokenizer=tokenizer)
    assert encode(data, out, tokenizer=tokenizer, on_error="skip").rows == 2


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b.parquet", b"", "not parquet"),
        ("b.parquet", b"PAR1 cut short", "not parquet"),
        ("b.arrow", b"not arrow at all", "not arrow"),
        ("b.jsonl.gz", b'{"text": "not zipped"}', "not jsonl in gzip"),
        ("b.txt.xz", lzma.compress(b"text")[:20], "not text in xz"),
        ("b.json", b'["a", "b"]', "each row must hold one JSON object"),
        ("b.jsonl", b'{"body": "a"}', "no field 'text'"),
        ("b.csv", b"id,body\n1,a", "'id', 'body'"),
        ("b.csv", b"0,a\n1,text\n2,b", "lines above the header"),
        ("b.csv", b"text,text\na,b", "two columns are named 'text'"),
        ("b.txt", "a\nb".encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_bad_file(name, content, cause, data, out):
    (data / "a.txt").write_text("good")
    (data / name).write_bytes(content)
    with pytest.raises(StreamtokError, match=f"{name}: .*{cause}"):
        encode(data, out)
    assert not out.exists()
    report = encode(data, out, on_error="skip")
    assert (stored_texts(out), report.complete) == (["good"], True)
    assert cause in manifest_of(out)["inputs"][1]["skipped"]
    assert "Skipped 1 bad file" in str(report)
    with pytest.raises(StreamtokError, match=cause):
        encode(data / name, out.with_name("nothing"), on_error="skip")


def test_a_stream_that_is_cut_short_gives_what_came_before(data, out):
    texts = documents(40_000)
    (data / "a.txt.gz").write_bytes(gzip.compress("\n".join(texts).encode(), 1)[:-500])
    options = {"shard_size": "500kB", "fields": "length", "keep": "text", "workers": 2}
    with pytest.raises(StreamtokError, match=r"a\.txt\.gz: it is damaged"):
        encode(data, out, **options)
    report = encode(data, out, on_error="skip", **options)
    assert stored(out)["text"].to_pylist() == texts[: report.rows] != []
    assert (len(report.skipped_files), report.complete) == (1, True)
    assert verify(out, workers=1).skipped_inputs == 1


def test_a_damaged_row_group_costs_only_its_part(data, out):
    texts = documents(300)
    path = write_parquet(data / "a.parquet", texts, row_group_size=100, use_dictionary=False)
    group = pq.read_metadata(path).row_group(1)
    with open(path, "r+b") as file:
        file.seek(group.column(0).data_page_offset)
        file.write(b"\xff" * 50)
    report = encode(data, out, shard_size=group.total_byte_size, on_error="skip")
    assert stored_texts(out) == texts[:100] + texts[200:]
    assert "in part 1: it is damaged" in report.skipped_files[0]


def test_a_line_past_the_limit_is_refused(data, out, monkeypatch):
    monkeypatch.setattr("streamtok.corpus.formats.records.DOCUMENT_LIMIT", 1000)
    (data / "a.txt").write_text("short\n" + "x" * 5000)
    with pytest.raises(StreamtokError, match="line 2 is longer than 1 GiB"):
        encode(data, out, shard_size=100)


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")
def test_a_broken_link_or_a_pipe_is_a_bad_file(data, out):
    (data / "a.txt").symlink_to("absent")
    os.mkfifo(data / "b.txt")
    (data / "c.txt").write_text("good")
    for inputs in (data, data / "*.txt"):
        with pytest.raises(StreamtokError, match=r"a\.txt: it is a broken link"):
            encode(inputs, out)
    assert len(encode(data, out, on_error="skip").skipped_files) == 2
    assert stored_texts(out) == ["good"]


def test_an_open_quote_names_every_line_that_it_takes_in(data, out):
    (data / "a.csv").write_text('id,text\n1,"open\n2,b\n3,say "x" now\n4,good\n')
    skipped, *taken = encode(data, out, on_error="skip").skipped_rows
    assert len(taken) == 2 and all("--quoting none" in problem for problem in (skipped, *taken))
    assert "line 2: " in skipped and "all lines up to 4:" in skipped
    assert stored_texts(out) == ["good"]


def test_a_datasets_transform_is_not_silently_ignored(out):
    from datasets import Dataset

    dataset = Dataset.from_dict({"text": ["a"]}).with_transform(lambda rows: {"text": ["b"]})
    with pytest.raises(StreamtokError, match="it has a transform"):
        encode(dataset, out)
    encode(dataset.with_format(None), out)
    assert stored_texts(out) == ["a"]
