"""Work is spread over all workers, and read in pieces of bounded size."""

import time

import pyarrow as pa
import pytest
from support.jobs import documents, encode, stored_texts, wait_until, write_jsonl, write_parquet

from streamtok.corpus import Selection
from streamtok.corpus.interface import BLOCK_BYTES
from streamtok.jobs.inputs import find_inputs
from streamtok.jobs.scan.files import FileSource
from streamtok.jobs.scan.parts import read_parts
from streamtok.jobs.scan.source import SourceBlock
from streamtok.jobs.scan.units import schedule

TEXTS = documents(4000)
LARGEST_LAST = [*TEXTS[:1000], *(f"{at} " * 4000 for at in range(10, 50))]


def units_of(path, part_size=None, **selection):
    source = FileSource(find_inputs(path).files, Selection(**selection), part_size)
    return source, source.units()


def tables_of(source, unit):
    blocks = (event for event in read_parts(source, unit) if isinstance(event, SourceBlock))
    return (rows.table() for block in blocks for rows in block.load().batches)


def only_units_tables(path, **selection):
    reader, (unit,) = units_of(path, **selection)
    return tables_of(reader, unit)


def evenness(path, workers, threads):
    """The bytes that the least busy core gets, against those of the busiest."""
    reader, units = units_of(path, part_size=10_000)
    loads = [0] * workers
    for unit in schedule(units, workers, most=8, threads=threads):
        size = sum(table.nbytes for table in tables_of(reader, unit))
        for _ in range(unit.threads):
            loads[loads.index(min(loads))] += size / unit.threads
    return min(loads) / max(loads)


def write_arrow(path, texts):
    table = pa.table({"text": texts})
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("groups.parquet", lambda path: write_parquet(path, TEXTS, row_group_size=100)),
        ("two-groups.parquet", lambda path: write_parquet(path, TEXTS, row_group_size=2000)),
        ("one-group.parquet", lambda path: write_parquet(path, TEXTS)),
        ("repeats.parquet", lambda path: write_parquet(path, TEXTS[:3] * 1500)),
        ("largest-last.parquet", lambda path: write_parquet(path, LARGEST_LAST)),
        ("one-batch.arrow", lambda path: write_arrow(path, TEXTS)),
        ("plain.jsonl", lambda path: write_jsonl(path, TEXTS)),
        ("largest-last.jsonl", lambda path: write_jsonl(path, LARGEST_LAST)),
        ("stream.jsonl.gz", lambda path: write_jsonl(path, TEXTS)),
    ],
)
@pytest.mark.parametrize("threads", [True, False])
def test_one_file_keeps_four_workers_busy(name, write, threads, data):
    write(data / name)
    assert evenness(data, 4, threads) > 0.6


@pytest.mark.parametrize(("files", "workers"), [(2, 2), (3, 2), (5, 4)])
@pytest.mark.parametrize("threads", [True, False])
def test_the_last_of_several_streams_is_shared(files, workers, threads, data):
    for number in range(files):
        write_jsonl(data / f"{number}.jsonl.gz", TEXTS[:2000])
    assert evenness(data, workers, threads) > 0.9


def test_two_hundred_files_on_two_workers(data, out):
    for at, text in enumerate(TEXTS[:200]):
        (data / f"{at:03}.txt").write_text(text, encoding="utf-8")
    with pytest.warns(UserWarning, match="200 inputs are under 1 MB.*--coalesce"):
        assert encode(data, out, workers=2).shards == 200
    assert stored_texts(out) == TEXTS[:200]


@pytest.mark.parametrize("distinct", [True, False])
def test_documents_of_five_megabytes_are_read_one_at_a_time(distinct, data):
    texts = [f"{at * distinct:04} " * 1_000_000 for at in range(16)]
    write_parquet(data / "a.parquet", texts, write_batch_size=1, compression="zstd")
    before, rows = pa.total_allocated_bytes(), 0
    for table in only_units_tables(data):
        rows += table.num_rows
        assert table.nbytes < BLOCK_BYTES + 5_000_000
        assert pa.total_allocated_bytes() - before < 45_000_000
    assert rows == 16


def test_large_documents_after_small_ones_are_not_encoded_all_at_once(data):
    texts = [*TEXTS[:100], *(f"{at:04} " * 1_000_000 for at in range(6)), "last"]
    write_parquet(data / "a.parquet", texts)
    tables = list(only_units_tables(data))
    assert max(table.nbytes for table in tables) < BLOCK_BYTES + 5_000_000
    assert pa.concat_tables(tables)["text"].to_pylist() == texts


def test_work_runs_ahead_of_a_slow_disk_but_not_far(data, out, monkeypatch):
    from streamtok.pipeline.encode.step import _TextEncoding
    from streamtok.shards import Writer

    fed, leads = [], []
    feed, write = _TextEncoding.apply, Writer.write

    def write_slowly(writer, table):
        if not leads:
            wait_until(lambda: len(fed) > 1)
            time.sleep(0.1)
        leads.append(len(fed) - len(leads))
        write(writer, table)

    monkeypatch.setattr(_TextEncoding, "apply", lambda *args: fed.append(None) or feed(*args))
    monkeypatch.setattr(Writer, "write", write_slowly)
    for module in ("corpus.interface", "jobs.scan.worker"):
        monkeypatch.setattr(f"streamtok.{module}.BLOCK_BYTES", 5000)
    write_parquet(data / "a.parquet", TEXTS[:2000])
    assert encode(data, out).shards == 1
    assert len(leads) > 20
    assert 1 < max(leads) <= 4


def test_four_workers_decompress_a_stream_once(data, out, monkeypatch):
    from streamtok.corpus.formats import jsonl

    readings = data.with_name("readings")
    blocks = jsonl.blocks

    def counted(*arguments):
        with readings.open("a") as file:
            file.write("once")
        return blocks(*arguments)

    monkeypatch.setattr(jsonl, "blocks", counted)
    write_jsonl(data / "a.jsonl.gz", TEXTS)
    assert encode(data, out, workers=4, shard_size="20kB").shards > 8
    assert (readings.read_text(), stored_texts(out)) == ("once", TEXTS)


def test_a_nested_dictionary_does_not_shrink_the_batches(data):
    tags = pa.ListArray.from_arrays(range(len(TEXTS) + 1), pa.array(TEXTS).dictionary_encode())
    write_parquet(data / "a.parquet", TEXTS, {"tags": tags})
    (table,) = only_units_tables(data, carry=True)
    assert table["tags"].to_pylist() == [[text] for text in TEXTS]
