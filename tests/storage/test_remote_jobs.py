"""Jobs on storage that fails, refuses, and asks for secrets."""

import gc
import itertools
import os
import random
import weakref

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from support.jobs import contents, encode, mixed_corpus, stored_texts
from support.loopback import on_loopback_only

from streamtok import StreamtokError
from streamtok.corpus.opening import open_bytes
from streamtok.jobs.inputs import find_inputs
from streamtok.storage import download, upload
from streamtok.storage.failures import TransientError
from streamtok.storage.folder import Folder, NewFile


def every_third(*faults):
    turns = itertools.cycle([turn for fault in faults for turn in (fault, None, None)])
    return lambda request: next(turns)


@pytest.mark.parametrize(("ranges", "pattern"), [(True, "*"), (False, "")])
def test_a_third_of_requests_fail(server, data, out, tmp_path, ranges, pattern):
    mixed_corpus(data, rows=100)
    encode(data, tmp_path / "whole", shard_size="4kB")
    server.ranges, server.fault = ranges, every_third(500, "reset", 429, "short", 503)
    encode(f"{server.url}/{pattern}", out, shard_size="4kB", on_error="skip", workers=2)
    assert contents(out) == contents(tmp_path / "whole")


@pytest.mark.parametrize("name", ["a.parquet", "c.jsonl", "d.jsonl.gz"])
def test_a_refusal_at_any_request_is_never_skipped(server, data, tmp_path, name, monkeypatch):
    monkeypatch.setattr(download, "_SEEN_BYTES", 0)  # or the scan would fetch for the workers too
    texts = mixed_corpus(data, rows=100)
    urls = [f"{server.url}/{path.name}" for path in data.iterdir()]
    for allowed in (0, 1, 2):
        asked, out = itertools.count(), tmp_path / str(allowed)

        def refuse(request, asked=asked, allowed=allowed):
            return 403 if request.file.name == name and next(asked) >= allowed else None

        server.fault = refuse
        with pytest.raises(StreamtokError, match=rf"{name}.*403"):
            encode(urls, out, on_error="skip")
        server.fault = lambda request: None
        encode(urls, out, on_error="skip")
        assert stored_texts(out) == texts


class Forbidding(MemoryFileSystem):
    """Like gcsfs, it refuses with an OSError that has no number."""

    protocol = "forbidding"

    @classmethod
    def _strip_protocol(cls, path):
        return "/" + path.removeprefix("forbidding://").strip("/")

    def _open(self, path, *arguments, **options):
        if path.endswith("b.parquet"):
            raise OSError(f"Forbidden: {path}")
        return super()._open(path, *arguments, **options)


def test_an_error_without_a_number_is_no_damage(data, out, tmp_path):
    fsspec.register_implementation("forbidding", Forbidding, clobber=True)
    mixed_corpus(data, rows=10)
    fsspec.filesystem("memory").put(str(data), f"/{tmp_path.name}", recursive=True)
    with pytest.raises(StreamtokError, match=r"cannot read \S+b\.parquet: .*Forbidden"):
        encode(f"forbidding://{tmp_path.name}", out, on_error="skip")


def test_a_folder_that_cannot_be_listed_is_not_empty(server, data):
    for name in ("a/a.txt", "b/b.txt"):
        (data / name).parent.mkdir()
        (data / name).write_text("one")
    assert len(find_inputs(f"{server.url}/**/*.txt").files) == 2
    server.fault = lambda request: 503 if request.file.name == "b" else None
    with pytest.raises(TransientError, match=r"cannot list .*503"):
        find_inputs(f"{server.url}/**/*.txt")


def test_no_secret_is_stored_or_told(server, data, out):
    texts = mixed_corpus(data, rows=10)

    def job(signature, header="hunter2-header"):
        urls = [f"{server.url}/{path.name}?Expires=9&sig={signature}" for path in data.iterdir()]
        return encode(urls, out, workers=2, storage_options={"headers": {"X-Key": header}})

    def check(request):
        signed = request.query.get("sig", "").startswith("hunter2") and request.command == "GET"
        return None if signed and request.headers["X-Key"] == "hunter2-header" else 403

    server.fault = check
    with pytest.raises(StreamtokError, match="403") as caught:
        job("hunter2-old", "hunter2-wrong")
    assert "hunter2" not in str(caught.value)
    job("hunter2-old")
    assert job("hunter2-renewed").encoded_bytes == 0
    assert stored_texts(out) == texts
    assert not any(b"hunter2" in path.read_bytes() for path in out.rglob("*") if path.is_file())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_leaves_its_parents_session_alone(server, data, tmp_path):
    (data / "a").write_text("one")
    assert Folder.at(server.url).read("a") == b"one"
    fs = fsspec.filesystem("http")
    weakref.finalize(fs, (tmp_path / "closed").touch).atexit = False
    del fs
    if not (child := os.fork()):
        try:
            gc.collect()
            (tmp_path / "read").write_bytes(Folder.at(server.url).read("a"))
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert (tmp_path / "read").read_text() == "one" and not (tmp_path / "closed").exists()


@pytest.mark.parametrize("size", [1 << 20, 140 << 30, 1 << 40, 5 << 40])
def test_parts_are_equal_and_hold_the_file(size):
    known = size if size > 140 << 30 else 0
    sizes = [upload.part_size(number, known) for number in range(1, 10_001)]
    assert sum(itertools.takewhile(sizes[0].__eq__, sizes)) >= size
    assert sum(sizes) > 2 << 40 and min(sizes) >= 5 << 20 and max(sizes) <= 5 << 30


@on_loopback_only("s3fs")
def test_a_bucket_where_a_third_of_requests_fail(server, data, tmp_path, monkeypatch):
    mixed_corpus(data / "bucket" / "in", rows=50)
    encode(data / "bucket" / "in", tmp_path / "whole", shard_size="4kB")
    monkeypatch.setattr(upload, "_PART_BYTES", 1000)
    # The client's own retries would be slow, and hide ours.
    once = {"retries": {"total_max_attempts": 1}}
    monkeypatch.setitem(fsspec.config.conf, "s3", {"config_kwargs": once})
    server.fault = every_third(500, 409, 429, 503)
    options = {"shard_size": "4kB", "storage_options": {"endpoint_url": server.url}}
    encode("s3://bucket/in", "s3://bucket/out", workers=2, **options)
    assert contents(data / "bucket" / "out") == contents(tmp_path / "whole")
    assert any("partNumber=2" in path for _, path in server.requests)

    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    folder = Folder.at("s3a://bucket/out/")
    for content in (b"first", b"second"):
        folder.create("once", content)
    with NewFile(folder, "dropped", "") as file:
        file.write(random.randbytes(4000))
    assert folder.read_many(["once", "dropped"]) == [b"first", None]
    assert folder.read_ranges(["once"] * 3, [1, 3, 9], [3, 9, 11]) == [b"ir", b"st", b""]

    server.fault = lambda request: 403 if request.file.name in ("in", "i*") else None
    assert [len(find_inputs(f"s3://bucket/{name}").files) for name in ("in", "i*")] == [4, 4]

    [file] = find_inputs("s3://bucket/in/c.jsonl").files
    (data / "bucket" / "in" / "c.jsonl").write_bytes(bytes(file.size))
    with pytest.raises(StreamtokError, match=r"c\.jsonl has changed"), open_bytes(file):
        pass
