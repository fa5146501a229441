"""The example's loop, with an `sbatch` that runs the array here and loses one rank once."""

import os
import sys
from pathlib import Path

import pytest
from support.jobs import contents, encode, mixed_corpus, run
from support.material import ROOT

SBATCH = """#!/usr/bin/env bash
script=$(cat)
echo "$3" >> arrays
for rank in $(case $3 in *-*) seq ${3/-/ };; *) echo ${3//,/ };; esac); do
    if [ "$rank" = 1 ] && mkdir lost 2>/dev/null; then continue; fi
    SLURM_ARRAY_TASK_ID=$rank SLURM_CPUS_PER_TASK=1 bash -c "$script"
done
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
def test_the_array_is_submitted_until_the_job_is_complete(data, tmp_path, tokenizer_file):
    mixed_corpus(data, rows=50)
    (tmp_path / "sbatch").write_text(SBATCH)
    (tmp_path / "sbatch").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    out = tmp_path / "it's $(out)"
    flags = ["--tokenizer", tokenizer_file, "--shard-size=4kB", "--shuffle=1", "--shuffle-by-rank"]
    words = ["bash", ROOT / "examples" / "submit_until_complete.sh", "2", out, data, *flags]
    done = run(words, cwd=tmp_path, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "arrays").read_text().split() == ["0-1", "0,1", "0"]
    encode(data, tmp_path / "whole", shard_size="4kB", shuffle=1)
    assert contents(out) == contents(tmp_path / "whole")
