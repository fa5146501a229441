"""The manifest's record of each run, and the JSON that `encode` and `mix` print."""

import json
import time
from datetime import datetime, timezone

import pytest
from click.testing import CliRunner
from support.jobs import documents, encode, mixed_corpus, write_jsonl
from support.material import FIXTURES
from support.sources import source

import streamtok
from streamtok.cli import encode as encode_command
from streamtok.cli import mix as mix_command
from streamtok.jobs import run_record
from streamtok.jobs.launch import RunOptions
from streamtok.jobs.mixing.job import MixSelection


def runs_in(folder):
    return json.loads((folder / ".streamtok/manifest.json").read_bytes())["runs"]


def own_files(folder):
    return [json.loads(path.read_bytes()) for path in sorted(folder.glob(".streamtok/runs/*"))]


def test_stopped_and_failed_runs_and_ranks_are_kept(data, out, monkeypatch):
    mixed_corpus(data, rows=60)
    monkeypatch.setattr(run_record, "_PAUSE_SECONDS", (0, 0))
    if_killed = []

    def stop_with(error):
        def progress(now):
            if now.fraction > 0.2:
                if_killed.append(own_files(out)[-1])
                raise error

        with pytest.raises(error):
            encode(data, out, shard_size=2000, progress=progress)

    stop_with(KeyboardInterrupt), stop_with(MemoryError)
    for rank in (1, 0):
        report = encode(data, out, shard_size=2000, rank=rank, world_size=2, on_error="skip")
    runs = runs_in(out)
    assert [run["outcome"] for run in runs] == ["stopped", "failed", "done", "done"]
    assert [run["options"].get("rank") for run in runs] == [None, None, 1, 0]
    assert runs[3]["options"].items() >= {"shard_size": 2000, "on_error": "skip"}.items()
    assert report.run["options"] == runs[3]["options"]
    for run in runs:
        assert run["version"] == streamtok.__version__
        assert run["cpu_seconds"] > 0 < run["seconds"]
        assert (datetime.now(timezone.utc) - datetime.fromisoformat(run["started"])).days == 0
    assert if_killed[0]["outcome"] is None
    assert if_killed[0]["cpu_seconds"] > 0

    encode(data, out, shard_size=2000, overwrite=True)
    assert len(runs_in(out)) == len(own_files(out)) == 1


def test_the_time_of_worker_processes_counts(data, out):
    def spin(table):
        until = time.thread_time() + 0.1
        while time.thread_time() < until:
            pass
        return table

    for name in "abc":
        write_jsonl(data / f"{name}.jsonl", documents(5))
    encode(data, out, workers=2, transform=spin, transform_id="spin")
    assert runs_in(out)[0]["cpu_seconds"] >= 0.3


def test_no_secret_is_recorded(data, out):
    write_jsonl(data / "a.jsonl", documents(5))
    (out / ".streamtok/runs").mkdir(parents=True)
    (out / ".streamtok/runs/damaged.json").write_text("[")
    encode(data, out, storage_options={"secret": "hunter2"})
    assert len(runs_in(out)) == 1
    assert not [path for path in out.rglob("*.json") if "hunter2" in path.read_text()]
    parts = (
        RunOptions(ray="ray://me:hunter2@head:1"),
        MixSelection(after="https://me:hunter2@host/first?key=hunter2"),
    )
    assert run_record.run_options({}, *parts) == {"ray": True, "after": "https://host/first"}


def printed(module, *words):
    words = [*map(str, words), "--json", "--workers", "1"]
    return json.loads(CliRunner().invoke(module.command, words, catch_exceptions=False).stdout)


def test_the_json_has_the_keys_of_its_sample(tmp_path, tokenizer_file):
    sample = json.loads((FIXTURES / "formats/report-1.json").read_bytes())
    web = source(tmp_path, "web", 50)
    words = f"{web}=1", "--output", tmp_path / "mix", "--where", "length > 9"
    plan, mixed = printed(mix_command, *words, "--dry-run"), printed(mix_command, *words)
    assert mixed["version"] == sample["version"]
    for part in (lambda each: each, lambda each: each["run"], lambda each: each["sources"][0]):
        assert part(mixed).keys() >= part(sample).keys()
    assert plan == {"version": 1, "sources": mixed["sources"]}
    assert mixed["tokens"] == streamtok.open_tokens(tmp_path / "mix").total

    words = "--tokenizer", tokenizer_file, "--output", tmp_path / "out", "--holdout", 0.5
    encoded = printed(encode_command, tmp_path / "web.parquet", *words, "--limit", 20)
    assert encoded.keys() == mixed.keys() - {"sources"}
    assert encoded["rows"] == sum(side["rows"] for side in encoded["sides"].values()) == 20
    assert len(runs_in(tmp_path / "out/validation")) == 1
