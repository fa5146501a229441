"""Long documents, zstd's long window, and where blocks end."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from support.jobs import documents
from support.reading import blocks_of, read, rows_of, scan, texts

from streamtok import StreamtokError


def test_zstd_with_a_long_window(data):
    options = zstandard.ZstdCompressionParameters(window_log=31)
    compressor = zstandard.ZstdCompressor(compression_params=options).compressobj()
    (data / "a.txt.zst").write_bytes(compressor.compress(b"a\n") + compressor.flush())
    assert texts(data / "a.txt.zst") == ["a"]


def test_data_after_the_end_of_an_arrow_stream_is_refused(data):
    write(path := data / "a.arrow", ["a"])
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(StreamtokError, match="more data follows"):
        texts(path)


def test_a_parquet_page_is_held_to_its_checksum(data):
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"text": ["ferry"]}), path := data / "a.parquet", **options)
    assert texts(path) == ["ferry"]
    path.write_bytes(path.read_bytes().replace(b"ferry", b"furry"))
    with pytest.raises(StreamtokError, match="damaged"):
        texts(path)


def write(path, values):
    """Write texts that have no line ends or separators, and return the options that read them."""
    rows = [{"text": value, "n": 1} for value in values]
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".arrow":
        with pa.ipc.new_stream(path, pa.Table.from_pylist(rows).schema) as writer:
            writer.write_table(pa.Table.from_pylist(rows))
    else:
        content = {
            ".jsonl": "\n".join(map(json.dumps, rows)),
            ".json": json.dumps(rows),
            ".csv": "\n".join(
                ["text", *('"{}"'.format(value.replace('"', '""')) for value in values)]
            ),
            ".txt": "\n".join(values),
            ".text": "<end>".join(values),
        }
        path.write_text(content[path.suffix], "utf-8")
    return {"separator": "<end>"} if path.suffix == ".text" else {}


SUFFIXES = ["jsonl", "json", "csv", "txt", "text", "parquet", "arrow"]


def set_limit(monkeypatch, name, value):
    for module in list(sys.modules.values()):
        if module.__name__.startswith("streamtok.corpus.") and hasattr(module, name):
            monkeypatch.setattr(module, name, value)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_long_documents_among_short_ones(suffix, data, monkeypatch):
    values = ["a", 'é "\\ 🧭' * 400, "b", "c", "x" * 3000, "y\t" * 3000]
    options = write(path := data / f"a.{suffix}", values)
    assert texts(path, **options) == values
    set_limit(monkeypatch, "LONG_DOCUMENT", 1000)
    corpus = scan(path, **options)
    blocks = list(blocks_of(corpus))
    for _ in range(2):
        rows = [row for block in blocks for row in rows_of(corpus, block.load())]
        assert [row["text"].decode() for row in rows] == values


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_document_past_the_limit_is_refused(suffix, data, monkeypatch):
    options = write(path := data / f"a.{suffix}", ["a", "x" * 5000, "b"])
    assert len(texts(path, **options)) == 3
    set_limit(monkeypatch, "LONG_DOCUMENT", 500)
    set_limit(monkeypatch, "DOCUMENT_LIMIT", 1000)
    try:
        rows, (problem,) = read(path, part_size=100, **options)
        assert [row["text"] for row in rows] == ["a", "b"]
    except StreamtokError as error:
        problem = str(error)
    assert "longer than 1 GiB" in problem


def test_an_open_quote_is_not_followed_past_the_limit(data, monkeypatch):
    (data / "a.csv").write_text('text\n"open\n' + "row\n" * 1000)
    assert len(read(data / "a.csv")[1]) == 1001
    set_limit(monkeypatch, "DOCUMENT_LIMIT", 1000)
    with pytest.raises(StreamtokError, match=r"line 2: .*1 GiB.*--quoting none"):
        read(data / "a.csv")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_blocks_load_in_threads_after_their_stream_is_closed(suffix, data):
    options = write(path := data / f"a.{suffix}", documents(300))
    corpus = scan(path, part_size=500, **options)
    with ThreadPoolExecutor(4) as threads:
        batches = list(threads.map(lambda block: block.load(), list(blocks_of(corpus))))
    assert len(batches) > 10
    assert [
        row["text"].decode() for batch in batches for row in rows_of(corpus, batch)
    ] == documents(300)


@pytest.mark.parametrize(
    ("name", "content", "sizes"),
    [
        ("a.txt", "\ufeffab\ncdefghijklmnopqrstuvw\n\nx\r\nyz".encode(), [25, 6]),
        (
            "a.csv",
            'id,text\n1,"雨""\n雨"\n\n2,a\n"!"!\n3,é\n4,'.encode() + b"\xe9\xa9abc\n5,z",
            [11, 12, 4],
        ),
        ("a.csv", b'id,text\n1,a\n"  ","  "\n,,,,,,\n2,"b\n3,c"\n4,d', [12, 4]),
    ],
)
def test_blocks_end_where_stored_jobs_expect(name, content, sizes, data):
    """Lines are measured in bytes, and CSV in characters and values."""
    (data / name).write_bytes(content)
    assert [block.size for block in blocks_of(scan(data / name, part_size=10))] == sizes
