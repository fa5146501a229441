"""Jobs through the real clients of GCS, Azure, S3 and the Hub, on mocks."""

import json
import random
import time

import pytest
from support.cloud_servers import azure_server, gcs_server, hub_server, s3_key_server
from support.jobs import (
    contents,
    documents,
    encode,
    mixed_corpus,
    stored_texts,
    write_jsonl,
    write_parquet,
)
from support.loopback import on_loopback_only

from streamtok import StreamtokError, open_tokens
from streamtok.corpus.finding.find import FindOptions
from streamtok.jobs.executors import pool
from streamtok.jobs.inputs import find_inputs
from streamtok.storage import download, upload
from streamtok.storage.folder import Folder, NewFile


def lines(*texts):
    return b"".join(json.dumps({"text": text}).encode() + b"\n" for text in texts)


def check_job_resumes(server, root, data, tmp_path):
    mixed_corpus(data, rows=60)
    whole = encode(data, tmp_path / "whole", shard_size="2kB")
    server.put_folder(data, "in")

    def refuse_later_shards(request):
        return 403 if "d-00001" in request.path or b'"out/d-00001' in request.body else None

    server.fault = refuse_later_shards
    with pytest.raises(StreamtokError, match="d-00001"):
        encode(f"{root}/in", f"{root}/out", shard_size="2kB", workers=4)
    server.fault = lambda request: None
    report = encode(f"{root}/in/", f"{root}/out/", shard_size="2kB", workers=4)
    assert 0 < report.encoded_bytes < whole.encoded_bytes
    assert server.contents("out") == contents(tmp_path / "whole")
    assert list(open_tokens(f"{root}/out")[7]) == list(open_tokens(tmp_path / "whole")[7])

    # A listing and a question about one file give it the same version.
    named = [f"{root}/in/{path.name}" for path in data.iterdir()]
    assert encode(named, f"{root}/out", shard_size="2kB").encoded_bytes == 0


def check_writes(server, root, monkeypatch):
    folder = Folder.at(f"{root}/files")
    for content in (b"first", b"second"):
        folder.create("once", content)
    monkeypatch.setattr(upload, "_PART_BYTES", 1 << 20)
    large = random.Random(0).randbytes(6_000_000)
    for name in ("kept", "dropped"):
        with NewFile(folder, name, "") as file:
            file.write(large)
            file.close()
            assert not folder.exists(name)
            if name == "kept":
                file.commit()
    assert server.contents("files") == {"once": b"first", "kept": large}


def check_gzip_encoding(server, root, data, tmp_path, monkeypatch):
    for name in ("PIECE", "SMALLEST"):
        monkeypatch.setattr(download, f"_{name}_BYTES", 8000)
    texts = documents(2000)
    keys = ["gzip/a.jsonl", "gzip/b.jsonl.gz", "gzip/whole.jsonl"]
    for key in keys:
        server.put_gzipped(key, lines(*texts))
    named = [f"{root}/{key}" for key in keys]
    for at, inputs in enumerate([f"{root}/gzip", named, f"simplecache::{root}/gzip"]):
        encode(inputs, tmp_path / f"gzip{at}", input_format="jsonl" if at else None)
        assert stored_texts(tmp_path / f"gzip{at}") == texts * 3
    server.put_gzipped("table/a.parquet", write_parquet(data / "a.parquet", texts).read_bytes())
    with pytest.raises(StreamtokError, match=r"a\.parquet.*gzip"):
        encode(f"{root}/table", tmp_path / "table")


def check_slashes(server, root, tmp_path):
    keys = ["keys///c.jsonl", "keys//a.jsonl", "keys/a.jsonl", "keys/sub//d.jsonl"]
    server.objects |= {key: lines(key) for key in keys} | {"keys/": b"", "keys/sub": b""}
    for at, (name, expected) in enumerate(
        [
            ("keys", keys),
            ("keys/*.jsonl", keys[:3]),
            ("keys/**/*.jsonl", keys),
            (keys[1], keys[1:2]),
        ]
    ):
        encode(f"{root}/{name}", tmp_path / f"keys{at}")
        assert stored_texts(tmp_path / f"keys{at}") == expected

    server.objects |= {"both/a.txt": b"one", "both/a.txt/b.txt": b"two"}
    with pytest.raises(StreamtokError, match=r"a\.txt is both a file and a folder"):
        find_inputs(f"{root}/both")
    del server.objects["both/a.txt/b.txt"]

    server.objects |= {"set/test/a.jsonl": lines("held out")}
    with pytest.raises(StreamtokError, match="no split 'train'"):
        find_inputs(f"{root}/set/test/", FindOptions(split="train"))
    state = json.dumps({"_data_files": [{"filename": "a.arrow"}]}).encode()
    server.objects |= {f"saved/{name}": state for name in ("state.json", "dataset_info.json")}
    server.objects |= {"saved/a.arrow": b"rows", "saved/cache-0123456789abcdef.arrow": b"rows"}
    assert [file.label for file in find_inputs(f"{root}/saved/").files] == ["a.arrow"]
    assert f"{root}/keys//a.jsonl" in [each.url for each in find_inputs(f"{root}/*/*.jsonl").files]


@on_loopback_only("gcsfs")
def test_google_cloud_storage(data, tmp_path, monkeypatch):
    with gcs_server(tmp_path) as server:
        check_job_resumes(server, "gs://bucket", data, tmp_path)
        assert type(Folder.at("gs://bucket").fs).__name__ == "GcsOverHttp"
        check_writes(server, "gs://bucket", monkeypatch)
        assert not server.uploads
        check_gzip_encoding(server, "gs://bucket", data, tmp_path, monkeypatch)
        check_slashes(server, "gs://bucket", tmp_path)

        # With gRPC, which zonal buckets need, no worker may be forked.
        monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "true")
        assert type(Folder.at("gs://bucket").fs).__name__ == "ExtendedGcsFileSystem"
        assert pool._start_method()[1].get_start_method() == "spawn"


@on_loopback_only("adlfs")
def test_azure(data, tmp_path, monkeypatch):
    with azure_server() as server:
        root = "abfss://bucket@account.dfs.core.windows.net"
        check_job_resumes(server, root, data, tmp_path)
        check_writes(server, "az://bucket", monkeypatch)
        check_gzip_encoding(server, "az://bucket", data, tmp_path, monkeypatch)
        check_slashes(server, root, tmp_path)


@on_loopback_only("s3fs")
def test_s3_and_the_stores_like_it(server, data, tmp_path, monkeypatch):
    with s3_key_server() as keys:
        check_slashes(keys, "s3://bucket", tmp_path)

    parts = []

    def as_backblaze_and_cloudflare(request):
        parts.extend(
            [len(request.body)] * ("joined.bin?" in request.path and request.command == "PUT")
        )
        return 501 if "If-None-Match" in request.headers else None

    server.fault = as_backblaze_and_cloudflare
    monkeypatch.setattr(upload, "_PART_BYTES", 2000)
    monkeypatch.setattr(upload, "_EQUAL_PARTS", 5)
    write_jsonl(tmp_path / "a.jsonl", documents(200))
    options = {"format": "megatron", "join": True, "eos": "</s>", "shard_size": "1kB"}
    encode(tmp_path / "a.jsonl", tmp_path / "whole", **options)
    options["storage_options"] = {"endpoint_url": server.url}
    for rank in (1, 0):
        encode(tmp_path / "a.jsonl", "s3://bucket/out", rank=rank, world_size=2, **options)
    assert contents(data / "bucket" / "out") == contents(tmp_path / "whole")
    assert len(parts) == 5 and len(set(parts[:-1])) == 1


@on_loopback_only("huggingface_hub")
def test_the_hub(out, tmp_path):
    root, texts = "hf://datasets/ann/set", documents(1000)
    with hub_server() as hub:
        hub.objects = {f"data/{at // 100}/{at:03}.jsonl": lines(texts[at]) for at in range(1000)}

        def push_during_the_job(request):
            if "/resolve/" in request.path and not hub.commits:
                hub.push()
                hub.objects["data/9/999.jsonl"] = lines("pushed")

        hub.fault = push_during_the_job
        encode(f"{root}/data", out, workers=4, coalesce=True, shard_size="20kB")
        assert stored_texts(out) == texts
        assert hub.calls <= 11 + 5 and not hub.refused

        hub.calls = 0
        encode([f"{root}/data/9/{at}.jsonl" for at in range(990, 1000)], tmp_path / "named")
        assert stored_texts(tmp_path / "named") == [*texts[990:999], "pushed"]
        assert hub.calls <= 6

        hub.calls_left, hub.window_ends = 0, time.monotonic() + 0.9
        assert len(find_inputs(f"{root}@main/data/0/00*").files) == 10
        assert hub.refused == 1

        for absent in (f"{root}/data/none.jsonl", f"{root}/none/a.jsonl", "hf://datasets/ann/no"):
            with pytest.raises(StreamtokError, match="there is no file or folder"):
                find_inputs(absent)
