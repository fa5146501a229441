"""`verify`, `stats` and `status` on the folder that holds both sides of a holdout."""

import json
import shutil

import pytest
from click.testing import CliRunner
from support.jobs import encode
from support.sources import source

import streamtok
from streamtok.cli import stats as stats_command
from streamtok.cli import status as status_command
from streamtok.jobs.reports.status import status

SIDES = ("train", "validation")


def run(module, *words):
    return CliRunner().invoke(module.command, [*map(str, words)], catch_exceptions=False).stdout


@pytest.fixture
def split(tmp_path):
    return source(tmp_path, "split", 100, holdout=0.3, format="megatron")


def test_each_side_is_reported_beside_the_whole(split, tmp_path):
    reports = {"stats": streamtok.stats, "verify": streamtok.verify, "status": status}
    plain = source(tmp_path, "plain", 100, format="megatron")
    for report in reports.values():
        assert report(split).sides == {side: report(split / side) for side in SIDES}
        assert report(split).tokens == report(plain).tokens
        assert report(plain).sides == {}
    whole, expected = streamtok.stats(split), streamtok.stats(plain)
    for name in ("complete", "documents", "rows", "lengths", "vocabulary"):
        assert getattr(whole, name) == getattr(expected, name)
    assert (status(split).complete, status(split).submit_again) == (True, [])

    lines = str(streamtok.verify(split)).splitlines()
    assert [line.partition(" rows")[0].rpartition(" ")[0] for line in lines] == [
        "train: OK:",
        "validation: OK:",
        "OK:",
    ]
    for text in (str(whole), run(stats_command, split), run(status_command, split)):
        assert all(f"{split / side}: " in text for side in SIDES)
    page = tmp_path / "stats.html"
    assert [*json.loads(run(stats_command, split, "--json", "--html", page))["sides"]] == [*SIDES]
    assert page.read_text("utf-8").count("<svg") == 8


def test_a_fault_names_its_side(split):
    (lost := min((split / "validation").glob("*.idx"))).unlink()
    result = streamtok.verify(split, workers=1)
    assert [each.rpartition(":")[0] for each in result.problems] == [
        f"validation: {lost.name} is missing"
    ]
    assert (bool(result), bool(result.sides["train"])) == (False, True)


def test_a_side_that_was_not_started_is_missed(split):
    shutil.rmtree(split / "validation")
    assert "validation: this side has not been started" in str(streamtok.verify(split, workers=1))
    assert not streamtok.stats(split, workers=1).complete
    assert (status(split).complete, status(split).submit_again) == (False, [0])
    assert run(status_command, split).endswith("Run the job's command again\n")


def test_the_ranks_that_either_side_lacks(split, tmp_path):
    options = {"holdout": 0.3, "world_size": 3, "shard_size": 1000}
    encode(tmp_path / "split.parquet", out := tmp_path / "out", rank=1, **options)
    assert status(out).submit_again == [0, 2]
    assert [rank.state for rank in status(out).ranks] == ["not started", "done", "not started"]
    shutil.rmtree(out / "validation")
    assert run(status_command, out).endswith("Submit again: 0-2\n")


def test_a_job_that_is_merely_named_train_needs_no_other_side(tmp_path):
    source(tmp_path, "train", 3)
    assert [*streamtok.verify(tmp_path).sides] == ["train"]
    assert streamtok.verify(tmp_path)
