"""Seeded kills of every kind of job. `STREAMTOK_KILLS=1000` makes this the long run."""

import os
import shutil
import sys

import pytest
from support.jobs import contents, encode, manifest_of, mixed_corpus
from support.killer import Killer

from streamtok.jobs.reports.verify import verify

KILLS = int(os.environ.get("STREAMTOK_KILLS", 24))
JOBS = {
    "plain": {},
    "packed": {"format": "raw", "pack": 32, "pack_strategy": "best-fit", "eos": 0},
    "shuffled": {"format": "megatron", "shuffle": 7, "join": True, "eos": 0},
    "ranked": {"shuffle": 3, "world_size": 3},
    "shuffled by rank": {"shuffle": 3, "world_size": 3, "shuffle_by_rank": True},
    "coalesced": {"format": "datatrove", "coalesce": True, "eos": "none"},
}
RUN_OPTIONS = ("world_size", "shuffle_by_rank")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and needs POSIX signals")


@pytest.mark.parametrize("name", JOBS)
def test_no_kill_changes_a_byte(name, data, out, tmp_path, tokenizer_file):
    mixed_corpus(data, rows=60)
    for number in range(6):
        (data / f"small-{number}.txt").write_text(f"tide {number}")
    options = JOBS[name] | {"shard_size": 2000, "tokenizer": str(tokenizer_file)}
    whole = tmp_path / "whole"
    encode(data, whole, **{key: value for key, value in options.items() if key not in RUN_OPTIONS})
    expected = contents(whole)
    with Killer(name) as killer:
        while killer.kills < -(-KILLS // len(JOBS)):
            shutil.rmtree(out, ignore_errors=True)
            ranks = [{"rank": rank} for rank in range(options.get("world_size", 0))] or [{}]
            while not any(killer.run(data, out, options | rank) for rank in killer.shuffled(ranks)):
                assert not out.exists() or contents(out).items() <= expected.items()
            assert (contents(out), manifest_of(out)) == (expected, manifest_of(whole))
            assert verify(out, workers=1).problems == []
