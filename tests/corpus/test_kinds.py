"""Each kind of input, as users really save it."""

import csv
import gzip
import io
import json
import lzma
import zipfile

import pyarrow as pa
import pytest
from support.jobs import documents, encode, stored, stored_texts, write_jsonl, write_parquet

from streamtok import StreamtokError

TEXTS = ["007", "NA", "2024-01-01", "null", " 1.50 ", 'a "b", c;', "雨\u2028の\x85日", "true"]
TEXT_TYPES = [
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.dictionary(pa.int32(), pa.string()),
]


def as_csv(texts, separator=",", ending="\n"):
    file = io.StringIO()
    rows = [("id", "text"), *((f"0{at}", text) for at, text in enumerate(texts))]
    csv.writer(file, delimiter=separator, lineterminator=ending).writerows(rows)
    return file.getvalue()


CLEAN = {
    "a.txt": "".join(f"{text}\n" for text in TEXTS),
    "a.jsonl": "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in TEXTS),
    "a.csv": as_csv(TEXTS),
}
SAVED_AS = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n \t\n"),
    "no last line end": lambda text: text.removesuffix("\n"),
    "letter case": lambda text: text.replace("text", "Text"),
}


@pytest.mark.parametrize("shard_size", [None, 7])
@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", CLEAN)
def test_text_is_read_as_written(name, saved_as, shard_size, data, out):
    name = name.upper() if saved_as == "letter case" else name
    (data / name).write_bytes(SAVED_AS[saved_as](CLEAN[name.lower()]).encode())
    encode(data, out, shard_size=shard_size)
    assert stored_texts(out) == TEXTS


@pytest.mark.parametrize("kind", TEXT_TYPES, ids=str)
def test_any_text_type(kind, data, out):
    texts = [*TEXTS, None, ""]
    column = pa.array(texts).cast(kind)
    try:
        write_parquet(data / "a.parquet", column)
    except pa.ArrowNotImplementedError:  # an older pyarrow writes no views to parquet
        write_parquet(data / "a.parquet", texts)
    table = pa.table({"TEXT": column})
    for name, new in (("b.arrow", pa.ipc.new_file), ("c.arrow", pa.ipc.new_stream)):
        with new(data / name, table.schema) as writer:
            writer.write_table(table, max_chunksize=3)
    encode(data, out, keep="text")
    assert stored_texts(out) == stored(out)["text"].to_pylist() == texts * 3


@pytest.mark.parametrize("suffix", ["jsonl.gz", "json.gz", "ndjson.zst", "jsonl.bz2", "jsonl.lz4"])
def test_compressed_lines(suffix, data, out):
    write_jsonl(data / f"a.{suffix}", documents(200))
    encode(data, out, shard_size="3kB", workers=2)
    assert stored_texts(out) == documents(200)


def test_xz_and_gzip_files_that_were_concatenated(data, out):
    (data / "a.txt.xz").write_bytes(lzma.compress(b"a\n") + lzma.compress(b"b\n"))
    (data / "b.csv.gz").write_bytes(gzip.compress(b"text\nc\n") + gzip.compress(b"d\n"))
    encode(data, out)
    assert stored_texts(out) == list("abcd")


@pytest.mark.parametrize("start", ["", "sep={}\n"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_csv_with_any_separator(separator, start, data, out):
    texts = [*TEXTS, "", "two\n\nlines"]
    content = start.format(separator) + as_csv(texts, separator, "\r\n") + f"{separator}\r\n"
    (data / "a.csv").write_bytes(content.encode())
    encode(data, out)
    assert stored_texts(out) == texts
    assert stored(out)["id"].to_pylist()[:2] == ["00", "01"]


@pytest.mark.parametrize(
    "content",
    ['id, text\n1, "a, b"\n2, " c"\n', 'id,text,,\n1,"a, b",,\n2, c,,\n'],
    ids=["spaces after separators", "unused columns"],
)
def test_csv_as_typed_or_exported(content, data, out):
    (data / "a.csv").write_text(content)
    encode(data, out, fields="input_ids")
    assert stored_texts(out) == ["a, b", " c"]
    assert stored(out).column_names == ["id", "input_ids"]


def test_whole_files(data, out):
    (data / "a.txt").write_bytes(b"\xef\xbb\xbfone\r\n\r\ntwo\r\n")
    (data / "b.txt.gz").write_bytes(gzip.compress(b"three"))
    encode(data, out, whole_files=True)
    assert stored_texts(out) == ["one\n\ntwo\n", "three"]


def test_a_dataset_is_read_in_its_own_order(out):
    from datasets import Dataset, DatasetDict

    dataset = Dataset.from_dict({"text": documents(300), "id": range(300)})
    dataset = dataset.shuffle(seed=1).select(range(200))
    assert encode(dataset.with_format("numpy"), out, shard_size="3kB", workers=2).shards > 3
    assert stored_texts(out) == list(dataset["text"])
    assert stored(out)["id"].to_pylist() == list(dataset["id"])
    assert encode(dataset.select(range(5)), out, shard_size="3kB").rows == 5
    with pytest.raises(StreamtokError, match="pass one split"):
        encode(DatasetDict(train=dataset), out)


def test_a_saved_dataset_is_read_without_its_caches(data, out):
    from datasets import Dataset, DatasetDict, load_from_disk

    splits = {name: Dataset.from_dict({"text": [name]}) for name in ("test", "train")}
    DatasetDict(splits).save_to_disk(data)
    load_from_disk(data).map(lambda row: {"text": "mapped"})
    assert list(data.glob("train/cache-*.arrow"))
    encode(data, out, split="all")
    assert stored_texts(out) == ["test", "train"]


def test_files_in_an_archive(tmp_path, out):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in "abcd":
            archive.writestr(f"{name}.txt", f"{name}\n" * 500)
    encode(f"zip://*.txt::{tmp_path}/all.zip", out, workers=2)
    assert "".join(stored_texts(out)) == "".join(name * 500 for name in "abcd")
