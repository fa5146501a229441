"""Work is spread over all workers, and read in pieces of bounded size."""

import pyarrow as pa
import pytest
from support.jobs import documents, encode, stored_texts, write_jsonl, write_parquet

from streamtok.corpus import Selection, scan_corpus
from streamtok.corpus.interface import BLOCK_BYTES
from streamtok.jobs.inputs import find_inputs
from streamtok.jobs.units import Reader, plan_units

TEXTS = documents(4000)
LARGEST_LAST = [*TEXTS[:1000], *(f"{at} " * 4000 for at in range(10, 50))]


def scan(path, part_size=None):
    return scan_corpus(find_inputs(path).files, Selection(), part_size=part_size)


def evenness(path, workers):
    """The bytes that the least busy worker gets, against those of the busiest."""
    corpus = scan(path, part_size=10_000)
    loads = [0] * workers
    for unit in plan_units(corpus, workers):
        batches = (batch for part in Reader(corpus).parts(unit) for batch in part.batches())
        loads[loads.index(min(loads))] += sum(batch.table.nbytes for batch in batches)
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
def test_one_file_keeps_four_workers_busy(name, write, data):
    write(data / name)
    assert evenness(data, workers=4) > 0.6


@pytest.mark.parametrize(("files", "workers"), [(2, 2), (3, 2), (5, 4)])
def test_the_last_of_several_streams_is_shared(files, workers, data):
    for number in range(files):
        write_jsonl(data / f"{number}.jsonl.gz", TEXTS[:2000])
    assert evenness(data, workers) > 0.9


def test_two_hundred_files_on_two_workers(data, out):
    for at, text in enumerate(TEXTS[:200]):
        (data / f"{at:03}.txt").write_text(text, encoding="utf-8")
    assert len(plan_units(scan(data), 2)) == 200
    assert encode(data, out, workers=2).shards == 200
    assert stored_texts(out) == TEXTS[:200]


@pytest.mark.parametrize("distinct", [True, False])
def test_documents_of_five_megabytes_are_read_one_at_a_time(distinct, data):
    texts = [f"{at * distinct:04} " * 1_000_000 for at in range(16)]
    write_parquet(data / "a.parquet", texts, write_batch_size=1, compression="zstd")
    corpus = scan(data)
    (unit,) = plan_units(corpus, 1)
    before, rows = pa.total_allocated_bytes(), 0
    for part in Reader(corpus).parts(unit):
        for batch in part.batches():
            rows += batch.table.num_rows
            assert batch.table.nbytes < BLOCK_BYTES + 5_000_000
            assert pa.total_allocated_bytes() - before < 45_000_000
    assert rows == 16


def test_large_documents_after_small_ones_are_not_encoded_all_at_once(data):
    texts = [*TEXTS[:100], *(f"{at:04} " * 1_000_000 for at in range(6)), "last"]
    write_parquet(data / "a.parquet", texts)
    corpus = scan(data)
    (unit,) = plan_units(corpus, 1)
    tables = [batch.table for part in Reader(corpus).parts(unit) for batch in part.batches()]
    assert max(table.nbytes for table in tables) < BLOCK_BYTES + 5_000_000
    assert pa.concat_tables(tables)["text"].to_pylist() == texts


def test_reading_waits_for_a_slow_disk(data, out, monkeypatch):
    """Nothing is read or encoded ahead of the writing, so nothing can pile up."""
    from streamtok.columns.encode import ColumnEncoder
    from streamtok.shards import Writer

    events = []

    def watch(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: events.append(name) or original(*args))

    watch(ColumnEncoder, "encode")
    watch(Writer, "write")
    monkeypatch.setattr("streamtok.corpus.interface.BLOCK_BYTES", 5000)
    write_parquet(data / "a.parquet", TEXTS[:1000])
    assert encode(data, out).shards == 1
    assert events[-20:] == ["encode", "write"] * 10


def test_a_nested_dictionary_does_not_shrink_the_batches(data):
    tags = pa.ListArray.from_arrays(range(len(TEXTS) + 1), pa.array(TEXTS).dictionary_encode())
    write_parquet(data / "a.parquet", TEXTS, {"tags": tags})
    corpus = scan_corpus(find_inputs(data).files, Selection(carry=True))
    (unit,) = plan_units(corpus, 1)
    (batch,) = (batch for part in Reader(corpus).parts(unit) for batch in part.batches())
    assert batch.table["tags"].to_pylist() == [[text] for text in TEXTS]
