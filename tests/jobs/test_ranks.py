"""Many ranks: the stored plan, a shared shuffle, and `status`."""

import json
import os
import threading

import pytest
from support.jobs import (
    contents,
    documents,
    encode,
    manifest_of,
    mixed_corpus,
    stored_texts,
    write_jsonl,
)

from streamtok import StreamtokError
from streamtok.cli.status import _lines
from streamtok.corpus.formats import text
from streamtok.jobs import inputs, ranks, run
from streamtok.jobs.corpus_job import CorpusJob
from streamtok.jobs.plan import Plan
from streamtok.jobs.reports.status import status
from streamtok.jobs.reports.verify import verify


@pytest.fixture(params=[False, True], ids=["few units", "many units"])
def scale(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(run, "_FEW_UNITS", 0)


def side_files(out):
    return {path: path.stat().st_mtime_ns for path in (out / ".streamtok").glob("*.json*")}


@pytest.mark.filterwarnings("ignore:.*--coalesce")
def test_a_later_rank_opens_only_its_inputs_and_writes_only_its_records(data, out, monkeypatch):
    for number in range(300):
        (data / f"{number:03}.txt").write_text(f"{number}")
    encode(data, out, rank=0, world_size=100)
    opened, before = [], side_files(out)
    for name in ("survey", "blocks"):
        read = getattr(text, name)
        monkeypatch.setattr(
            text, name, lambda f, *a, read=read: opened.append(f.url) or read(f, *a)
        )
    report = encode(data, out, rank=1, world_size=100)
    assert (len(opened), report.complete, side_files(out)) == (3, False, before)


@pytest.mark.parametrize("options", [{}, {"shuffle": 1}])
def test_ranks_resume_and_finish_in_any_order(options, scale, data, out, tmp_path):
    mixed_corpus(data, rows=150)
    options = options | {"shard_size": 600}
    encode(data, tmp_path / "whole", **options)

    def stop(now):
        if now.fraction > 0.7:
            raise KeyboardInterrupt

    for rank in (2, 0, 1):
        with pytest.raises(KeyboardInterrupt):
            encode(data, out, rank=rank, world_size=3, progress=stop, **options)
    reports = [encode(data, out, rank=rank, world_size=3, **options) for rank in (1, 1, 0, 2, 0)]
    assert [report.complete for report in reports] == [False, False, False, True, True]
    assert reports[1].encoded_bytes == reports[4].encoded_bytes == 0
    assert sum(report.encoded_bytes for report in reports) < reports[3].text_bytes / 2
    assert contents(out) == contents(tmp_path / "whole")
    assert manifest_of(out) == manifest_of(tmp_path / "whole")


def test_a_plan_does_not_outlast_its_inputs_or_its_own_damage(scale, data, out, tmp_path):
    mixed_corpus(data, rows=30)
    for rank in range(2):
        encode(data, out, rank=rank, world_size=2)
    write_jsonl(data / "e.jsonl", documents(5))
    encode(data, out, rank=0, world_size=5)
    assert len(manifest_of(out)["inputs"]) == 5
    plan = out / ".streamtok" / "plan.jsonl"
    plan.write_bytes(plan.read_bytes().replace(b"e.jsonl", b"c.jsonl"))
    assert [encode(data, out, rank=rank, world_size=2).complete for rank in range(2)][-1]
    encode(data, tmp_path / "whole")
    assert contents(out) == contents(tmp_path / "whole")


def test_the_ranks_of_a_large_job_list_its_inputs_only_first_and_last(data, out, monkeypatch):
    monkeypatch.setattr(run, "_FEW_UNITS", 0)
    listings, find = [], inputs.find_inputs
    monkeypatch.setattr(inputs, "find_inputs", lambda *a: listings.append(None) or find(*a))

    def submit(*numbers):
        return [encode(data, out, rank=rank, world_size=4).complete for rank in numbers]

    for name in "abcd":
        (data / f"{name}.txt").write_text(name)
    submit(0, 1, 2)
    assert len(listings) == 1
    (data / "e.txt").write_text("e")
    assert (submit(3), status(out).submit_again) == ([False], [0, 1, 2])
    (data / "a.txt").write_text("A")
    assert submit(0, 1, 2, 3) == [False, False, False, True]
    assert stored_texts(out) == [*"Abcde"]


def test_without_locks_one_rank_plans_while_the_others_wait(data, tmp_path, monkeypatch):
    mixed_corpus(data, rows=30)
    out, plans, waiting = f"memory://{tmp_path.name}", [], threading.Event()
    make_plan = CorpusJob.make_plan

    def slowly(*arguments):
        plans.append(None)
        waiting.wait(30)
        return make_plan(*arguments)

    monkeypatch.setattr(CorpusJob, "make_plan", slowly)
    monkeypatch.setattr(ranks, "_POLL_SECONDS", 0.01)
    stored = Plan.stored
    asked = []

    def watch(folder, request):
        asked.append(None)
        if len(asked) > 8:
            waiting.set()
        return stored(folder, request)

    monkeypatch.setattr(Plan, "stored", watch)
    threads = [
        threading.Thread(target=encode, args=(data, out), kwargs={"rank": rank, "world_size": 2})
        for rank in range(2)
    ]
    for thread in threads:
        thread.start()
        while not plans:
            thread.join(0.01)
    for thread in threads:
        thread.join()
    assert (len(plans), status(out).complete) == (1, True)


@pytest.mark.parametrize("options", [{}, {"format": "megatron", "pack": 16, "join": True}])
@pytest.mark.parametrize("fan_in", [256, 8])
def test_ranks_share_a_shuffle(options, fan_in, scale, data, out, tmp_path, monkeypatch):
    monkeypatch.setattr("streamtok.jobs.exchanges.merges.FAN_IN", fan_in)
    mixed_corpus(data, rows=150)
    options = options | {"shuffle": 3, "shard_size": "3kB"}
    encode(data, tmp_path / "whole", **options)
    written, submit = [0] * 4, range(4)
    for _ in range(4):
        for rank in submit:
            report = encode(data, out, rank=rank, world_size=4, shuffle_by_rank=True, **options)
            written[rank] += report.shards - report.kept_shards
        submit = status(out).submit_again
    assert (submit, contents(out)) == ([], contents(tmp_path / "whole"))
    assert manifest_of(out) == manifest_of(tmp_path / "whole")
    assert "join" in options or max(written) <= 0.4 * sum(written)


@pytest.mark.parametrize("suffix", [".runs", ".runs.index", ".runs.crc"])
def test_a_shared_shuffle_finds_damage_and_a_whole_run_removes_it(suffix, data, out, tmp_path):
    mixed_corpus(data, rows=20)
    encode(data, tmp_path / "whole", shuffle=1)
    options = {"shuffle": 1, "world_size": 2, "shuffle_by_rank": True}
    encode(data, out, rank=1, **options)
    staged = min((out / ".streamtok" / "staged").glob(f"*{suffix}"))
    staged.write_bytes(staged.read_bytes()[::-1])
    for more in (options | {"rank": 0}, {"shuffle": 1}):
        with pytest.raises(StreamtokError, match="did not match its checksum"):
            encode(data, out, **more)
    encode(data, out, shuffle=1)
    assert contents(out) == contents(tmp_path / "whole")


def test_status_tells_each_ranks_fate(data, out):
    for rank in range(6):
        (data / f"{rank}.txt").write_bytes(b"x" * (10 - rank) + b"\xff" * (rank == 1))
    seen = []

    def stop(now):
        seen.append(status(out).ranks[2].state)
        raise KeyboardInterrupt

    for rank in (0, 3):
        encode(data, out, rank=rank, world_size=6)
    with pytest.raises(StreamtokError):
        encode(data, out, rank=1, world_size=6)
    with pytest.raises(KeyboardInterrupt):
        encode(data, out, rank=2, world_size=6, progress=stop)
    record = json.loads((out / ranks.RANKS / "rank-3-of-6.json").read_text())
    record |= {"rank": 4, "state": "running", "updated": record["updated"] - 3600}
    (out / ranks.RANKS / "rank-4-of-6.json").write_text(json.dumps(record))

    found = status(out)
    states = ["done", "failed", "stopped", "done", "lost", "not started"]
    assert ([rank.state for rank in found.ranks], seen) == (states, ["running"])
    assert "1.txt, line 1: " in found.ranks[1].error
    assert (found.inputs, found.encoded_inputs, found.tokens) == (6, 2, 17)
    assert list(_lines(found))[-1] == "Submit again: 1-2,4-5"
    encode(data, out, on_error="skip")
    assert (status(out).complete, status(out).submit_again) == (True, [])


def test_status_of_ranks_that_finished_before_an_input_changed(data, out):
    for name in "ab":
        (data / f"{name}.txt").write_text(name)
    for rank in range(2):
        encode(data, out, rank=rank, world_size=2)
    os.utime(data / "b.txt", (1, 1))
    encode(data, out, rank=0, world_size=2)
    assert status(out).submit_again == [1]
    with pytest.raises(StreamtokError, match="name a folder that a job has written"):
        status(data)


def test_ranks_do_not_trust_the_plan_of_a_job_that_is_over(scale, data, out):
    (data / "a.txt").write_text("a")
    encode(data, out)
    (data / "b.txt").write_text("b")
    encode(data, out, rank=0, world_size=2)
    assert status(out).submit_again == [1]


def test_ranks_repair_a_folder_whose_manifest_lists_what_is_lost(scale, data, out):
    mixed_corpus(data, rows=20)
    encode(data, out)
    expected, manifest = contents(out), manifest_of(out)
    manifest["shards"][0]["files"][0]["size"] += 1  # as if another pyarrow had written it
    (out / ".streamtok" / "manifest.json").write_text(json.dumps(manifest))
    (out / ".streamtok" / "tokenizer.json").unlink()
    assert [encode(data, out, rank=rank, world_size=2).complete for rank in range(2)][-1]
    assert (contents(out), verify(out, workers=1).problems) == (expected, [])


def test_another_world_size_finishes_a_shuffle_and_a_refused_run_changes_no_status(data, out):
    mixed_corpus(data, rows=20)

    def stop(now):
        if now.phase == "Shuffling":
            raise KeyboardInterrupt

    encode(data, out, shuffle=1, rank=0, world_size=2)
    with pytest.raises(KeyboardInterrupt):
        encode(data, out, shuffle=1, rank=1, world_size=2, progress=stop)
    with pytest.raises(StreamtokError, match="shuffle=1, not 2"):
        encode(data, out, shuffle=2)
    assert (status(out).world_size, status(out).submit_again) == (2, [1])
    assert encode(data, out, shuffle=1, rank=2, world_size=3).complete
