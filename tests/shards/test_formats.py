import gc
import gzip
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.material import FIXTURES
from support.shards import ID_LISTS, id_table, read_shard, write_shard

from streamtok.errors import InputError
from streamtok.shards import FORMATS, WriteOptions, Written, format_named
from streamtok.shards.formats import raw

every_format = pytest.mark.parametrize("format", FORMATS)
ID_FILES = {"megatron": ".bin", "datatrove": ".ds", "raw": ".bin", "olmo": ".npy"}


def as_stored(format, rows):
    if format == "raw":
        return [[id for row in rows for id in row or []]]
    return [row or [] for row in rows if row or not FORMATS[format].is_stream]


@every_format
@pytest.mark.parametrize("highest", [255, 65_498, 65_499, 65_535, 65_536, 2**31 - 1])
def test_the_highest_id_survives(tmp_path, format, highest):
    rows = [[highest, 0, highest - 1], [highest]]
    write_shard(tmp_path / "a", format, [id_table(rows)], highest + 1)
    assert read_shard(tmp_path / "a", format, highest + 1) == as_stored(format, rows)


@pytest.mark.parametrize(
    ("format", "id_limit", "width"),
    [
        ("megatron", 65_499, 2),
        ("megatron", 65_500, 4),
        ("datatrove", 65_536, 2),
        ("datatrove", 65_537, 4),
        ("raw", 65_536, 2),
        ("raw", 65_537, 4),
        ("olmo", 65_536, 2),
        ("olmo", 65_537, 4),
    ],
)
def test_ids_are_no_wider_than_the_vocabulary_needs(tmp_path, format, id_limit, width):
    write_shard(tmp_path / "a", format, [id_table([[1, 258], [3]])], id_limit)
    assert np.memmap(tmp_path / f"a{ID_FILES[format]}", f"<u{width}").tolist() == [1, 258, 3]


@pytest.mark.parametrize("format", ID_FILES)
def test_an_id_that_does_not_fit_is_refused_and_not_wrapped(tmp_path, format):
    with pytest.raises(InputError, match="id 65536 does not fit"):
        write_shard(tmp_path / "a", format, [id_table([[65_536]])], 100)


@every_format
def test_null_and_empty_rows_are_counted(tmp_path, format):
    rows = [None, [], [1, 2], None, [3], [], []]
    written = write_shard(tmp_path / "a", format, [id_table(rows[:2]), id_table(rows[2:])])
    stored = 2 if FORMATS[format].is_stream else 7
    assert written == Written(rows=stored, tokens=3, null_rows=2, empty_rows=3)
    assert read_shard(tmp_path / "a", format) == as_stored(format, rows)


@every_format
def test_sliced_chunks_and_values_under_a_null_row(tmp_path, format):
    hidden = pa.ListArray.from_arrays(
        [0, 1, 3, 4], pa.array([5, 9, 9, 6], pa.int32()), mask=pa.array([False, True, False])
    )
    sliced = pa.array([[9], [1, 2], [3], [9]], ID_LISTS)[1:3]
    table = pa.table({"input_ids": pa.chunked_array([sliced, sliced[:0], hidden])})
    assert write_shard(tmp_path / "a", format, [table]).tokens == 5
    assert read_shard(tmp_path / "a", format) == as_stored(format, [[1, 2], [3], [5], None, [6]])


@every_format
def test_a_shard_without_rows_has_no_files(tmp_path, format):
    assert write_shard(tmp_path / "a", format, [id_table([])]) == Written()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ID_FILES)
def test_reading_in_pieces_loses_nothing(tmp_path, monkeypatch, format):
    monkeypatch.setattr(raw, "_READ_TOKENS", 7)
    rows = [list(range(length)) for length in (30, 1, 6, 7, 7, 2, 50, 3)]
    write_shard(tmp_path / "a", format, [id_table(rows)])
    assert read_shard(tmp_path / "a", format) == as_stored(format, rows)


@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_a_dropped_writer_leaves_its_file_alone(format):
    file, table = io.BytesIO(), id_table([[1]])
    writer = FORMATS[format].writer(lambda suffix: file, table.schema, WriteOptions(2))
    writer.write(table)
    written = file.getvalue()
    del writer
    gc.collect()
    assert file.getvalue() == written


def rich_table():
    pairs = pa.list_(pa.list_(pa.int32(), 2))
    return pa.table(
        {
            "id": ["a", "b", None],
            "meta.data": [{"tags": ["x"]}, None, {"tags": []}],
            "input_ids": pa.array([[7, 70_000], None, []], ID_LISTS),
            "offset_mapping": pa.array([[[0, 1], [1, 5]], None, []], pairs),
            "attention_mask": pa.array([[1, 1], None, []], pa.list_(pa.int8())),
            "word_ids": pa.array([[None, 0], None, []], ID_LISTS),
        }
    )


@pytest.mark.parametrize("compression", [None, "none", "zstd"])
@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_datasets_reads_every_column(tmp_path, format, compression):
    import datasets

    table = rich_table()
    out = tmp_path / "out"
    out.mkdir()
    for name in "ab":
        write_shard(out / name, format, [table, table], compression=compression)
    loaded = datasets.load_dataset(str(out), split="train", cache_dir=str(tmp_path / "cache"))
    assert loaded.to_list() == table.to_pylist() * 4
    if format == "arrow":
        assert datasets.Dataset.from_file(str(out / "a.arrow")).to_list() == table.to_pylist() * 2
    else:
        assert pq.read_table(out).equals(pa.concat_tables([table] * 4))


@pytest.mark.parametrize(
    ("compression", "ids", "offsets", "others"),
    [
        (None, "DELTA_BINARY_PACKED UNCOMPRESSED", "DELTA_BINARY_PACKED UNCOMPRESSED", "ZSTD"),
        ("zstd", "PLAIN ZSTD", "DELTA_BINARY_PACKED ZSTD", "ZSTD"),
    ],
)
def test_parquet_encodings(tmp_path, compression, ids, offsets, others):
    write_shard(tmp_path / "a", "parquet", [rich_table()], compression=compression)
    group = pq.read_metadata(tmp_path / "a.parquet").row_group(0)
    found = {}
    for column in map(group.column, range(group.num_columns)):
        encodings = sorted(set(column.encodings) - {"RLE"})
        found[column.path_in_schema.split(".")[0]] = " ".join([*encodings, column.compression])
    assert (found["input_ids"], found["offset_mapping"]) == (ids, offsets)
    assert found["id"].endswith(others)


def test_the_datatrove_description_has_three_lines_whatever_the_name(tmp_path):
    write_shard(tmp_path / "a", "datatrove", [id_table([[1] * 1200])], tokenizer_name="a|b\nc")
    assert (tmp_path / "a.ds.metadata").read_text() == "a_b_c|2\n1200\n1,200 tokens"


@every_format
def test_committed_samples(tmp_path, format):
    rows = [[1, 65_535, 65_536], [7], [0, 2]]
    sample = FIXTURES / "formats" / "shards" / format
    sample = sample / "sample-00000" if sample.is_dir() else sample
    assert read_shard(sample, format, 65_537) == as_stored(format, rows)
    if FORMATS[format].is_stream:  # the bytes of the others depend on the release of Arrow
        write_shard(tmp_path / format, format, [id_table(rows)], 65_537, tokenizer_name="sample")
        for path in tmp_path.iterdir():
            content = gzip.decompress if path.suffix == ".gz" else bytes  # which depends on zlib
            assert content(path.read_bytes()) == content(sample.with_name(path.name).read_bytes())


@pytest.mark.parametrize(
    ("format", "column", "compression", "message"),
    [
        ("csv", "input_ids", None, "choose one of parquet, arrow, megatron, datatrove, raw, olmo"),
        ("parquet", "input_ids", "gzip", "choose zstd or none"),
        ("raw", "input_ids", "zstd", "cannot be compressed"),
        ("megatron", "tokens", None, "add it to the fields"),
    ],
)
def test_impossible_requests_name_the_remedy(format, column, compression, message):
    with pytest.raises(InputError, match=message):
        format_named(format).check(pa.schema({column: ID_LISTS}), WriteOptions(9, "", compression))
