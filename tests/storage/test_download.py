"""Remote files are read whole, once, and in one version."""

import gzip
import os
import random

import pyarrow.parquet as pq
import pytest
from support.jobs import documents, write_jsonl, write_parquet

from streamtok.corpus import find_files
from streamtok.corpus.finding.find import FindOptions
from streamtok.corpus.interface import BadFileError
from streamtok.corpus.opening import (
    announce,
    check_unchanged,
    open_bytes,
    open_for_arrow,
    reading,
)
from streamtok.errors import InputError, JobError
from streamtok.storage import web
from streamtok.storage.failures import TransientError

CONTENT = b"text" + random.Random(0).randbytes(700_000)


def found(address):
    [file] = find_files(address, FindOptions(), lambda url: False, lambda *folder: ()).files
    return file


@pytest.fixture
def file(server, data):
    (data / "a.txt").write_bytes(CONTENT)
    return found(f"{server.url}/a.txt")


@pytest.mark.parametrize("step", [1000, 50_000, -1])
def test_a_look_and_a_stream_fetch_each_byte_once(server, file, step):
    with open_bytes(file, 0, 10_000) as stream:
        assert stream.read(10_000) == CONTENT[:10_000]
    assert sum(server.sent) < 20_000
    with open_bytes(file) as stream:
        assert b"".join(iter(lambda: stream.read(step), b"")) == CONTENT
    assert sum(server.sent) == len(CONTENT)


def test_a_section_fetches_little_around_it(server, file):
    with open_bytes(file, 200_000, 400_000) as stream:
        assert stream.read(200_100) == CONTENT[200_000:400_100]
    assert sum(server.sent) < 220_000
    with open_bytes(file, 1000, 2000) as stream:
        assert stream.read() == CONTENT[1000:]


def test_parquet_is_fetched_by_column_chunk(server, data):
    texts, other = documents(4000), {"other": documents(4000, 1)}
    path = write_parquet(data / "a.parquet", texts, other, row_group_size=1000, compression=None)
    with open_for_arrow(found(f"{server.url}/a.parquet")) as source:
        parquet = pq.ParquetFile(source, pre_buffer=False, buffer_size=1000)
        chunks = [parquet.metadata.row_group(at).column(0) for at in range(4)]
        spans = [(each.dictionary_page_offset, each.total_compressed_size) for each in chunks]
        server.sent.clear()
        announce(source, [(start, start + size) for start, size in spans])
        assert parquet.read(["text"])["text"].to_pylist() == texts
    assert sum(server.sent) <= sum(size for _, size in spans) < path.stat().st_size * 0.6


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_any_reads_from_a_failing_server(server, file, ranges, seed, monkeypatch):
    monkeypatch.setattr(web, "_WINDOW_BYTES", 200_000)
    rng, faults = random.Random(seed), random.Random(seed)
    server.ranges = ranges
    server.fault = lambda request: faults.choice([429, 503, "reset", "short", *[None] * 12])
    with open_for_arrow(file) as source:
        for _ in range(15):
            start, size = rng.randrange(len(CONTENT) + 9), int(1.4 ** rng.randrange(36))
            if rng.random() < 0.1:
                announce(source, [(start // 2, start + size), (start, start + 9)])
            source.seek(start)
            for at in range(start, start + 3 * size, size):
                assert source.read(size) == CONTENT[at : at + size]


@pytest.mark.parametrize(("fault", "kind"), [(403, JobError), ("short", TransientError)])
def test_a_failure_outlasts_a_reader_that_hides_it(server, file, fault, kind):
    with pytest.raises(kind, match=r"a\.txt") as caught, reading(file), open_bytes(file) as stream:
        server.fault = lambda request: fault
        try:
            stream.read()
        except Exception:
            raise BadFileError("it ends early") from None
    assert type(caught.value) is kind


@pytest.mark.parametrize("content", [CONTENT[::-1], CONTENT[:1000]], ids=["replaced", "cut"])
def test_no_read_gives_bytes_of_another_version(data, file, content):
    with pytest.raises(JobError, match=r"a\.txt has changed"), open_bytes(file) as stream:
        (data / "a.txt").write_bytes(content)
        os.utime(data / "a.txt", (1, 1))
        stream.read()


@pytest.mark.parametrize("where", ["local", "remote"])
def test_a_changed_file_is_not_a_damaged_one(server, data, where):
    path = write_jsonl(data / "a.jsonl.gz", documents(100))
    file = found(path if where == "local" else f"{server.url}/{path.name}")
    check_unchanged(file)
    with pytest.raises(BadFileError, match="--input-format"), reading(file):
        raise OSError("Truncated compressed stream")
    os.truncate(path, 100)
    with pytest.raises(JobError, match=r"a\.jsonl\.gz has changed"), reading(file):
        raise OSError("Truncated compressed stream")
    path.unlink()
    with pytest.raises(JobError, match=r"a\.jsonl\.gz is gone"):
        check_unchanged(file)


def test_a_file_that_is_compressed_in_transit_is_not_cut_to_that_size(server, data):
    (data / "a.txt").write_bytes(gzip.compress(b"line\n" * 1000))
    file = found(f"{server.url}/a.txt")
    server.headers = {"Content-Encoding": "gzip"}
    with pytest.raises(InputError, match="download it first"):
        found(file.url)
    with pytest.raises(JobError, match="download it first"), open_bytes(file):
        pass
