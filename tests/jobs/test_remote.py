"""Jobs on a Ray cluster, an S3 server and a web server, all started here."""

import random
import signal
from functools import partial
from http.server import SimpleHTTPRequestHandler

import psutil
import pytest
from support.jobs import (
    EOS,
    alive,
    command,
    contents,
    encode,
    kill_at_random_points,
    mixed_corpus,
    recorded,
    run,
    started,
    wait_until,
    write_parquet,
)
from support.loopback import http_server, on_loopback_only, ray_cluster, s3_server

from streamtok import StreamtokError


@on_loopback_only("ray")
def test_a_ray_cluster_loses_a_driver_and_a_node(data, out, tmp_path, tokenizer_file):
    mixed_corpus(data, rows=120)  # a shuffle's work grows with the square of the shards
    whole = tmp_path / "whole"
    encode(data, whole, shard_size=600, shuffle=1)
    rng = random.Random(1)
    first, second = sorted(rng.sample(range(1, recorded(whole) // 4), 2))
    with ray_cluster(worker_nodes=2) as (cluster, nodes):
        options = ["--shard-size=600", "--shuffle=1", "--ray", cluster.address]
        words = command(data, out, tokenizer_file, *options)
        with started(words) as driver:
            wait_until(lambda: recorded(out) >= first, driver)
        assert driver.returncode == -signal.SIGKILL

        with started(words) as driver:
            target = max(second, recorded(out) + 10)
            wait_until(lambda: recorded(out) >= target, driver)
            cluster.remove_node(rng.choice(nodes), allow_graceful=False)
            assert driver.poll() is None
            _, errors = driver.communicate(timeout=300)
        assert driver.returncode == 0, errors
        assert contents(out) == contents(whole)

        (data / "e.txt").write_bytes(b"fine\n\xff")
        with pytest.raises(StreamtokError, match=r"^\S+e\.txt, line 2: "):
            encode(data / "e.txt", tmp_path / "bad", ray=cluster.address)


@on_loopback_only("ray")
def test_ray_without_an_address_starts_and_stops_here(data, out, tmp_path, tokenizer_file):
    mixed_corpus(data)
    encode(data, tmp_path / "whole", shard_size=600)
    words = command(data, out, tokenizer_file, "--shard-size=600", "--ray", "--workers", 1)
    with started(words) as driver:
        wait_until(lambda: recorded(out) > 3, driver)
        ray_processes = psutil.Process(driver.pid).children(recursive=True)
        driver.terminate()
        _, errors = driver.communicate(timeout=120)
        wait_until(lambda: not any(map(alive, ray_processes)))
    assert (driver.returncode, "run the same command again" in errors) == (130, True), errors
    assert encode(data, out, shard_size=600).kept_shards >= 3
    assert contents(out) == contents(tmp_path / "whole")


@on_loopback_only("s3fs", "moto", "flask_cors")
def test_jobs_on_s3(data, tmp_path, tokenizer_file):
    mixed_corpus(data, rows=100)
    whole = tmp_path / "whole"
    encode(data, whole, shard_size="1kB")
    inputs, out = "s3://bucket/in", "s3://bucket/out"
    with s3_server() as fs:
        fs.put(str(data), inputs, recursive=True)
        words = command(inputs, out, tokenizer_file, "--shard-size=1kB")
        kill_at_random_points(words, out, contents(whole), recorded(whole), seed=3)
        done = run([*words, "--workers=2"])
        assert done.returncode == 0, done.stderr
        assert contents(out) == contents(whole)

        fs.put(str(write_parquet(data / "b.parquet", ["changed"])), f"{inputs}/b.parquet")
        assert encode(f"{inputs}/*", out, shard_size="1kB").encoded_bytes == len("changed")

        options = {"format": "megatron", "shuffle": 1, "join": True, "eos": EOS}
        with pytest.raises(StreamtokError, match="--overwrite"):
            encode(inputs, out, **options)
        encode(inputs, out, overwrite=True, **options)
        encode(data, whole, overwrite=True, **options)
        assert contents(out) == contents(whole)
        for rank in (1, 0):
            encode(inputs, "s3://bucket/ranks", rank=rank, world_size=2, **options)
        assert contents("s3://bucket/ranks") == contents(whole)

        with pytest.raises(StreamtokError, match="s3://no-bucket/out"):
            encode(inputs, "s3://no-bucket/out")


@on_loopback_only("aiohttp")
def test_inputs_from_a_web_server(data, out, tmp_path):
    mixed_corpus(data, rows=30)
    encode(data, tmp_path / "whole")
    with http_server(partial(SimpleHTTPRequestHandler, directory=data)) as url:
        urls = [f"{url}/{path.name}" for path in data.iterdir()]
        encode(urls, out, workers=2)
        assert contents(out) == contents(tmp_path / "whole")
        assert encode(urls, out).encoded_bytes == 0
        with pytest.raises(StreamtokError, match=r"no file or folder http://\S+/absent\.txt"):
            encode(f"{url}/absent.txt", out)
