"""A worker uses threads only where a core would be idle, and writes the same shards either way."""

import threading

import pytest
from support.jobs import contents, documents, encode, write_jsonl

from streamtok.errors import InputError
from streamtok.jobs.executors.pool import Pool
from streamtok.jobs.scan import loop, timers, worker
from streamtok.jobs.scan.units import Unit, one_part
from streamtok.jobs.scan.worker import Overlap
from streamtok.shards.manifest import Input


def units(count, size=1000, url="/corpus/a"):
    return [Unit("a", (Input("a", url, size, ""),), one_part(size), None)] * count


@pytest.mark.parametrize(
    ("tasks", "workers", "overlap"),
    [
        (units(16), 4, Overlap.ON_DEMAND),
        (units(16), 3, Overlap.ALWAYS),
        (units(5), 4, Overlap.ALWAYS),
        (units(16, url="s3://corpus/a"), 4, Overlap.ALWAYS),
    ],
)
def test_threads_come_at_once_with_spare_cores_or_a_network(tasks, workers, overlap, monkeypatch):
    monkeypatch.setattr(loop, "count_cores", lambda: 4)
    assert loop._overlap(tasks, Pool(workers), is_frugal=False) is overlap


@pytest.mark.parametrize(("size", "threads"), [(16_000_000, 1), (256_000_000, 2)])
def test_the_last_of_many_units_is_shared_only_if_it_is_large(size, threads):
    tasks = loop._tasks(units(9, size), Pool(2), threads=True, is_frugal=False)
    assert [task.threads for task in tasks] == [1] * 8 + [threads]


def test_only_an_idle_period_counts_as_waiting(monkeypatch):
    clock = {"monotonic": 0.0, "process_time": 0.0}
    monkeypatch.setattr(timers, "time", type("", (), {n: lambda n=n: clock[n] for n in clock}))
    detector, found = timers.WaitDetector(), []
    for passed, worked in [(0.1, 0), (100, 100), (1, 0.9), (1, 0.5)]:
        clock["monotonic"] += passed
        clock["process_time"] += worked
        found.append(detector.has_waited())
    assert found == [False, False, False, True]


def wait_after(events, monkeypatch):
    """Make a job's worker start alone and find itself waiting. Returns each block's thread."""
    answers, threads = iter(range(10**6)), []
    monkeypatch.setattr(loop, "_overlap", lambda *_: Overlap.ON_DEMAND)
    monkeypatch.setattr(timers.WaitDetector, "has_waited", lambda _: next(answers) == events)
    load = worker._ScanWorker._load

    def noting(self, block):
        threads.append(threading.current_thread())
        return load(self, block)

    monkeypatch.setattr(worker._ScanWorker, "_load", noting)
    return threads


@pytest.mark.parametrize("events", [3, 4, 5])
def test_threads_can_take_over_anywhere_in_a_part(events, tmp_path, monkeypatch):
    path = write_jsonl(tmp_path / "a.jsonl", documents(300))
    encode(path, tmp_path / "usual", shard_size=5000, pack=64)
    threads = wait_after(events, monkeypatch)
    encode(path, tmp_path / "out", shard_size=5000, pack=64)
    assert threads[0] is threading.current_thread() is not threads[-1]
    assert contents(tmp_path / "out") == contents(tmp_path / "usual")


@pytest.mark.parametrize("events", [1, None])
def test_a_bad_row_is_named_with_or_without_threads(events, tmp_path, monkeypatch):
    path = write_jsonl(tmp_path / "a.jsonl", [*documents(300), 7])
    wait_after(events, monkeypatch)
    with pytest.raises(InputError, match="line 301"):
        encode(path, tmp_path / "out", shard_size=5000)
