"""Samples of what a job keeps beside its shards, as of manifest version 2."""

import json
import shutil
from dataclasses import asdict

import pytest
from support import releases
from support.material import FIXTURES

import streamtok
from streamtok.jobs.reports.status import status
from streamtok.jobs.reports.verify import verify
from streamtok.shards.origins import read_origins
from streamtok.shards.records import load_manifest
from streamtok.storage.folder import Folder

SAMPLES = FIXTURES / "formats"
OPTIONS = {
    "tokenizer": releases.TOKENIZER,
    "shard_size": 2500,
    "workers": 1,
    "shuffle": 7,
    "pack": 64,
    "world_size": 2,
    "shuffle_by_rank": True,
}


@pytest.fixture
def stored(tmp_path):
    """Rank 1 has done its share of the shuffle, and rank 0 has only staged its inputs."""
    shutil.unpack_archive(SAMPLES / "release-3d0bd88" / "stored.zip", tmp_path)
    shutil.unpack_archive(SAMPLES / "job-2.zip", tmp_path / "job")
    releases.serve_inputs(tmp_path)
    return tmp_path


def test_status_is_that_of_the_sample(stored):
    expected = json.loads((SAMPLES / "status-1.json").read_bytes())
    added = {"changed_sources": [], "absent_sources": [], "sides": {}}
    assert asdict(status(stored / "job")) == expected | added | {"folder": str(stored / "job")}


def test_the_other_rank_finishes_the_job(stored):
    report = streamtok.encode_files(releases.INPUTS, stored / "job", rank=0, **OPTIONS)
    assert (report.complete, report.encoded_bytes) == (True, 0)
    expected = json.loads((stored / "expected.json").read_bytes())["half-shuffled"]
    assert releases.digests(stored / "job") == expected
    assert verify(stored / "job", workers=1).problems == []
    folder = Folder.at(stored / "job")
    origins = [read_origins(folder, shard) for shard in load_manifest(folder).outputs()]
    assert sorted(number for each in origins for number in each.numbers) == [*range(600)]
