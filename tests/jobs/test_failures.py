"""Real processes that are killed, interrupted, starved of disk or run twice."""

import errno
import os
import signal
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import psutil
import pytest
from support.jobs import (
    alive,
    command,
    contents,
    documents,
    encode,
    kill_at_random_points,
    manifest_of,
    mixed_corpus,
    recorded,
    run,
    started,
    stored_texts,
    wait_until,
    write_jsonl,
    write_parquet,
)

from streamtok import StreamtokError, train
from streamtok.jobs.reports.verify import verify

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture
def job(request, data, out, tmp_path, tokenizer_file):
    """A job of many small shards, with the output of an unbroken run."""
    options = {"shard_size": 800} | getattr(request, "param", {})
    mixed_corpus(data)
    whole = tmp_path / "whole"
    encode(data, whole, tokenizer=tokenizer_file, **options)
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]

    def finish():
        encode(data, out, tokenizer=tokenizer_file, **options)
        assert contents(out) == contents(whole)
        assert manifest_of(out) == manifest_of(whole)
        assert not (out / ".streamtok" / "tmp").exists()

    words = command(data, out, tokenizer_file, *flags)
    return SimpleNamespace(words=words, whole=whole, out=out, finish=finish)


@contextmanager
def frozen_midway(job):
    """Yield a running job and its workers. All are stopped, so that the job cannot end early."""
    with started([*job.words, "--workers=2"]) as process:
        parent = psutil.Process(process.pid)
        wait_until(lambda: recorded(job.out) >= 3 and len(parent.children()) == 2, process)
        os.killpg(process.pid, signal.SIGSTOP)
        yield process, parent.children()


@pytest.mark.parametrize(
    "job",
    [
        {},
        {
            "format": "megatron",
            "shuffle": 7,
            "join": True,
            "pack": 32,
            "shard_size": 3000,
            "eos": 0,
        },
    ],
    indirect=True,
    ids=["plain", "two phases"],
)
@pytest.mark.parametrize("seed", [1, 2])
def test_sigkill_at_random_points_changes_no_byte(job, seed):
    kill_at_random_points(job.words, job.out, contents(job.whole), recorded(job.whole), seed)
    job.finish()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_job_with_one_message(number, job):
    with frozen_midway(job) as (process, workers):
        os.killpg(process.pid, number)
        process.send_signal(signal.SIGCONT)
        _, errors = process.communicate(timeout=60)
        assert not any(map(alive, workers))
    assert process.returncode == 130
    assert "run the same command again" in errors
    assert "Traceback" not in errors
    job.finish()


def test_a_killed_worker_is_named(job):
    with frozen_midway(job) as (process, workers):
        workers[0].kill()
        process.send_signal(signal.SIGCONT)
        _, errors = process.communicate(timeout=60)
        assert not any(map(alive, workers))
    assert process.returncode == 1
    assert f"worker process {workers[0].pid} was killed by signal 9" in errors
    job.finish()


def test_a_killed_parent_leaves_no_orphans(job):
    with frozen_midway(job) as (process, workers):
        process.kill()
        os.killpg(process.pid, signal.SIGCONT)
        wait_until(lambda: not any(map(alive, workers)), seconds=30)
        assert "Traceback" not in process.stderr.read()
    job.finish()


def test_a_second_run_is_refused_while_the_first_goes_on(job, data, monkeypatch):
    monkeypatch.setattr("streamtok.storage.locks._PATIENCE_SECONDS", 0)
    with frozen_midway(job) as (process, _):
        for options in ({"overwrite": True}, {"rank": 0, "world_size": 2}):
            with pytest.raises(StreamtokError, match="another run is writing"):
                encode(data, job.out, **options)
        os.killpg(process.pid, signal.SIGCONT)
        assert process.wait(120) == 0
    assert contents(job.out) == contents(job.whole)


@pytest.mark.parametrize("job", [{}, {"shuffle": 1, "shard_size": 5000}], indirect=True)
def test_ranks_that_start_at_once(job):
    with ExitStack() as stack:
        ranks = [
            stack.enter_context(started([*job.words, f"--rank={rank}", "--world-size=3"]))
            for rank in range(3)
        ]
        assert [rank.wait(120) for rank in ranks] == [0, 0, 0]
    assert contents(job.out) == contents(job.whole)


@pytest.mark.parametrize("job", [{"shard_size": 100_000, "format": "arrow"}], indirect=True)
def test_a_write_that_the_system_refuses_ends_the_job(job):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    done = run([*job.words, "--workers=2"], preexec_fn=limit_file_size)
    assert done.returncode == 1
    assert "-00000.arrow: File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert contents(job.out) == {}
    job.finish()


@pytest.mark.parametrize("job", [{"shard_size": 20_000, "format": "megatron"}], indirect=True)
def test_a_full_disk_at_any_write_leaves_only_whole_files(job, data, tokenizer_file, monkeypatch):
    for successes in range(8):
        calls = iter(range(successes))

        def sync(descriptor, calls=calls):
            if next(calls, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch, pytest.raises(StreamtokError, match="No space left"):
            patch.setattr(os, "fsync", sync)
            encode(data, job.out, tokenizer=tokenizer_file, shard_size=20_000, format="megatron")
        assert contents(job.out).items() <= contents(job.whole).items()
    job.finish()


_SIGNALLED_IN_A_FORK = """
import os, sys
from streamtok.cli import main

os.register_at_fork({when}=lambda: os.killpg(0, {number}))
sys.argv[1:] = {arguments!r}
main()
"""


@pytest.mark.parametrize(
    ("when", "number"),
    [("before", 2), ("after_in_parent", 15), ("after_in_child", 2), ("after_in_child", 15)],
)
def test_a_signal_as_the_first_worker_starts_ends_the_job(when, number, job):
    arguments = [*job.words[3:], "--workers=2"]
    script = _SIGNALLED_IN_A_FORK.format(when=when, number=number, arguments=arguments)
    with started([sys.executable, "-c", script]) as process:
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in errors) == (130, False), errors


@pytest.mark.parametrize("on_error", ["stop", "skip"])
@pytest.mark.parametrize("change", ["replaced", "truncated"])
@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl", "a.jsonl.gz"])
def test_an_input_that_changes_under_a_job_stops_it_by_name(name, change, on_error, data, out):
    write = write_parquet if name.endswith("parquet") else write_jsonl
    groups = {"row_group_size": 20} if write is write_parquet else {}
    write(data / name, documents(2000), **groups)
    new = write(data.with_name(name), documents(2000, seed=1), **groups)
    original = (data / name).read_bytes()

    def disturb(now):
        if now.fraction > 0.1 and new.exists():
            if change == "truncated":
                new.write_bytes(original[: len(original) // 2])
            new.replace(data / name)

    options = {"shard_size": "2kB", "on_error": on_error}
    with pytest.raises(StreamtokError, match=f"{name} has changed"):
        encode(data, out, progress=disturb, **options)
    assert verify(out, workers=1).problems
    write(data / name, ["settled"])
    encode(data, out, **options)
    assert stored_texts(out) == ["settled"]


def test_training_stops_at_an_input_that_changes(data):
    for name in "ab":
        write_jsonl(data / f"{name}.jsonl", documents(20))

    def disturb(*progress):
        write_jsonl(data / "b.jsonl", documents(30))

    with pytest.raises(StreamtokError, match=r"b\.jsonl has changed"):
        train(data, 300, workers=1, on_progress=disturb)
