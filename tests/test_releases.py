"""The two promises: what a release exported still exists, and what it stored still opens."""

import json
import shutil
import zipfile
from enum import EnumMeta
from functools import reduce

import pytest
from support import releases
from support.jobs import shard_paths

import streamtok
from streamtok.jobs.reports.stats.measure import stats as measure
from streamtok.jobs.reports.verify import verify

# The changelog gives the value that restores the old result of each.
CHANGED_DEFAULTS = {"exact_offsets", "split_special_tokens"}
CHANGED_DEFAULTS |= {"tools_column", "fields"}
CHANGED_DEFAULTS |= {"strategy", "overlong", "position_ids", "pack_strategy", "pack_overlong"}


@pytest.fixture(params=releases.RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def interface(release):
    return json.loads((release / "interface.json").read_bytes())


@pytest.fixture
def stored(release, tmp_path):
    shutil.unpack_archive(release / "stored.zip", tmp_path)
    releases.serve_inputs(tmp_path)
    return tmp_path


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_bytes())


def samples(stopped):
    """Each release, with each of its samples that was stopped, or that was not."""
    for release in releases.RELEASES:
        with zipfile.ZipFile(release / "stored.zip") as stored:
            names = json.loads(stored.read("expected.json"))
        for name, sample in (releases.JOBS | releases.MIXES).items():
            if name in names and bool(sample.stopped_in) == stopped:
                yield pytest.param(release, name, id=f"{release.name}-{name}")


def problems_in(folder):
    jobs = [side.parent for side in folder.glob("**/.streamtok")]
    assert jobs
    return [problem for job in jobs for problem in verify(job, workers=1).problems]


def test_every_name_takes_the_arguments_that_it_took(interface):
    del interface["flags"]
    interface.pop("streamtok.StreamtokError.add_note", None)  # Python's own, from 3.11 on
    for name, old in interface.items():
        value = reduce(getattr, name.split(".")[1:], streamtok)
        if old is None or isinstance(value, EnumMeta):  # an enum's arguments are Python's own
            continue
        new = releases.parameters_of(value)
        positional = [each for each in old if each[1].startswith("POSITIONAL")]
        assert new[: len(positional)] == positional, name
        assert [each for each in old if each[:2] not in [now[:2] for now in new]] == [], name
        assert {each[0] for each in old if each not in new} <= CHANGED_DEFAULTS, name
        assert [each for each in new if each not in old and each[2] is None] == [], name


def test_every_command_takes_the_flags_that_it_took(interface):
    now = releases.command_flags()
    for command, flags in interface["flags"].items():
        for flag, (required, takes_value) in flags.items():
            assert now[command][flag][1] == takes_value, flag
            assert now[command][flag][0] <= required, flag
        assert [flag for flag in now[command].keys() - flags if now[command][flag][0]] == []


def test_a_finished_job_is_intact_and_left_alone(stored, expected):
    verdict = verify(stored / "finished", workers=1)
    assert (verdict.problems, verdict.rows) == ([], 600)
    assert measure(stored / "finished", workers=1).tokens == verdict.tokens
    assert releases.run_sample(stored, "finished").encoded_bytes == 0
    assert releases.digests(stored / "finished") == expected["finished"]


@pytest.mark.parametrize("first", [0, 1])
def test_every_input_is_divided_where_it_was(first, stored, expected):
    for path in shard_paths(stored / "finished")[first::2]:
        path.unlink()
    releases.run_sample(stored, "finished")
    assert releases.digests(stored / "finished") == expected["finished"]


@pytest.mark.parametrize(("release", "name"), [*samples(stopped=False)])
def test_the_command_of_a_finished_job_changes_nothing(name, stored, expected):
    report = releases.run_sample(stored, name)
    assert report.kept_shards == report.shards
    assert releases.digests(stored / name) == expected[name]
    assert problems_in(stored / name) == []


@pytest.mark.parametrize(("release", "name"), [*samples(stopped=True)])
def test_a_stopped_job_is_finished(name, stored, expected):
    assert problems_in(stored / name)
    report = releases.run_sample(stored, name)
    assert report.complete
    assert name in releases.MIXES or report.encoded_bytes < 0.7 * report.text_bytes
    assert releases.digests(stored / name) == expected[name]
    assert problems_in(stored / name) == []


def test_training_goes_on_from_a_checkpoint(stored, expected):
    options = releases.TRAINING | {"checkpoint": stored / "checkpoint"}
    every = [f"{releases.INPUTS}/{path.name}" for path in (stored / "inputs").iterdir()]
    rest = [name for name in every if not name.endswith("/a.parquet")]
    with pytest.raises(streamtok.StreamtokError, match=r"does not name: \S*a\.parquet"):
        streamtok.train(rest, **options)
    # The checkpoint alone has the counts of a.parquet.
    assert streamtok.train(rest, keep_counted=True, **options).to_str() == expected["checkpoint"]
    assert streamtok.train(every, **options).to_str() == expected["checkpoint"]
