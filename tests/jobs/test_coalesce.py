"""Small inputs that share shards."""

import pytest
from support.jobs import (
    contents,
    documents,
    encode,
    manifest_of,
    shard_paths,
    stored,
    stored_texts,
    write_jsonl,
    write_parquet,
)

from streamtok import StreamtokError
from streamtok.jobs.reports.verify import verify

OPTIONS = {"coalesce": True, "shard_size": "4kB"}


@pytest.fixture
def texts(data):
    """Those of 40 small files of two kinds, with a large one in their midst."""
    found = []
    for number in range(40):
        rows = documents(300 if number == 20 else number % 7, seed=number)
        write, suffix = (write_jsonl, "jsonl") if number % 2 else (write_parquet, "parquet")
        write(data / f"{number:02}.{suffix}", rows)
        found += rows
    return found


def test_shards_hold_every_row_in_order_at_any_worker_count(texts, data, out, tmp_path):
    report = encode(data, out, **OPTIONS)
    assert stored_texts(out) == texts
    large = [path for path in shard_paths(out) if path.name.startswith("20-")]
    assert len(large) > 1
    assert report.shards - len(large) <= 4
    assert verify(out, workers=1).problems == []
    encode(data, tmp_path / "apart", shard_size="4kB")
    assert stored(out) == stored(tmp_path / "apart")
    for rank in (1, 0):
        encode(data, tmp_path / "ranks", workers=3, rank=rank, world_size=2, **OPTIONS)
    assert contents(tmp_path / "ranks") == contents(out)
    assert manifest_of(tmp_path / "ranks") == manifest_of(out)


def test_a_changed_or_added_input_redoes_its_shard_alone(texts, data, out, tmp_path):
    whole = encode(data, out, **OPTIONS)
    write_parquet(data / "38.parquet", ["changed"])
    write_parquet(data / "99.parquet", ["added"])
    assert 0 < encode(data, out, **OPTIONS).encoded_bytes < whole.text_bytes / 5
    encode(data, tmp_path / "fresh", **OPTIONS)
    assert contents(out) == contents(tmp_path / "fresh")


def test_an_input_that_is_left_out_is_not_silently_lost(texts, data, out):
    encode(data, out, **OPTIONS)
    (data / "03.jsonl").unlink()
    with pytest.raises(StreamtokError, match=r"03\.jsonl, which is not among the inputs"):
        encode(data, out, **OPTIONS)


def test_faults_are_named_by_their_own_input_and_spare_the_others(data, out):
    import gzip

    (data / "a.txt").write_text("a")
    (data / "b.txt").write_bytes(b"b\n\xff")
    (data / "c.txt.gz").write_bytes(gzip.compress("\n".join(documents(9000)).encode())[:-9])
    (data / "d.txt").write_text("d")
    with pytest.raises(StreamtokError, match=r"b\.txt, line 2"):
        encode(data, out, coalesce=True)
    report = encode(data, out, coalesce=True, on_error="skip")
    assert (report.shards, stored_texts(out)) == (1, ["a", "b", "d"])
    assert [problem.split(": ")[0] for problem in report.skipped_rows] == [f"{data}/b.txt, line 2"]
    assert [problem.split(": ")[0] for problem in report.skipped_files] == [f"{data}/c.txt.gz"]
    assert verify(out, workers=1).skipped_inputs == 1


def test_a_shuffle_takes_coalesced_shards(texts, data, out):
    encode(data, out, shuffle=1, **OPTIONS)
    assert sorted(stored_texts(out)) == sorted(texts)
