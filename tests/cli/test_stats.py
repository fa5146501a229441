import json
import os
import sys

import pytest
from support.jobs import run
from support.material import FIXTURES
from support.small_job import HOSTILE, run_small_job


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return run_small_job(tmp_path_factory.mktemp("job"), format="raw", eos="</s>")


def stats(*words, **options):
    return run([sys.executable, "-m", "streamtok", "stats", *map(str, words)], **options)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_the_terminal_shows_the_figures_and_tokens_stay_text(output, encoding):
    done = stats(output, env=os.environ | {"PYTHONIOENCODING": encoding, "COLUMNS": "200"})
    assert done.returncode == 0, done.stderr
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "Documents 6 1 null, 0 empty" in lines
    assert "Unknown tokens 4.76% '<unk>' occurs 1 time" in lines
    assert f"4 {HOSTILE!r} {HOSTILE!r} 1 4.76%" in lines
    assert "\x1b" not in done.stdout


def test_json_keeps_the_keys_and_values_of_version_1_beside_a_page(output, tmp_path):
    page = tmp_path / "new" / "stats.html"
    done = stats(output, "--json", "--html", page)
    sample = json.loads((FIXTURES / "formats" / "stats-1.json").read_text())
    added = {"learned_tokens": None, "learned_rate": None, "sources": [], "sides": {}}
    assert json.loads(done.stdout) == sample | added | {"folder": str(output)}
    assert page.read_text("utf-8").startswith("<!DOCTYPE html>")


def test_a_folder_that_no_job_wrote_is_one_message(tmp_path):
    done = stats(tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"Error: {tmp_path} has no .streamtok/manifest.json")
