import inspect
import os
import subprocess
import sys

import pytest
from support.jobs import EOS, byte_reference, command, contents, encode, run, write_parquet
from support.material import FIXTURES, SEEDS

from streamtok import __version__, encode_files
from streamtok.cli import encode as cli
from streamtok.cli.flags import fill_in_values


def test_the_sample_corpus_gives_a_summary_and_no_line_of_progress(tmp_path):
    done = run(command(FIXTURES / "corpus", tmp_path, FIXTURES / "sample-tokenizer.json"))
    assert done.returncode == 0, done.stderr
    assert done.stderr == ""
    assert done.stdout.startswith("35 rows, 994 tokens, ")
    assert all(word in done.stdout for word in ("tokens", "kB of text", "4 shards", "B/s"))


def test_options_mean_what_they_do_in_python(tmp_path):
    path = write_parquet(tmp_path / "a.parquet", ["the tide"], {"id": [1], "n": [2], "url": ["u"]})
    byte_reference().save(str(tmp_path / "t.json"))
    flags = ["--keep", "id", "--keep", "n,text", "--truncation", "--max-length", 3, "--eos", EOS]
    flags += ["--fields=input_ids,length", "--no-add-special-tokens", "--quiet"]
    done = run(command(path, tmp_path / "cli", tmp_path / "t.json", *flags))
    assert (done.returncode, done.stderr) == (0, "")
    options = {"keep": ["id", "n", "text"], "max_length": 3, "fields": ["input_ids", "length"]}
    encode(path, tmp_path / "python", eos=EOS, add_special_tokens=False, **options)
    assert contents(tmp_path / "cli") == contents(tmp_path / "python")


def test_the_command_has_every_option_of_the_function():
    ours = {parameter.name for parameter in cli.command.params}
    theirs = set(inspect.signature(encode_files).parameters)
    assert ours - {"quiet", "as_json"} == theirs - {"progress", "transform", "transform_id"}


@pytest.mark.parametrize(
    ("given", "filled"),
    [
        ("--ray", "--ray=local"),
        ("--ray --workers 2", "--ray=local --workers 2"),
        ("--ray s3://bucket/in", "--ray=local s3://bucket/in"),
        ("--ray head:6379", "--ray head:6379"),
        ("--ray auto --padding max_length", "--ray auto --padding max_length"),
        ("--truncation corpus", "--truncation=true corpus"),
    ],
)
def test_options_whose_value_may_be_left_out(given, filled):
    assert fill_in_values(cli.command, given.split()) == filled.split()


def test_an_error_is_one_line_in_which_names_stay_text(tmp_path):
    (tmp_path / "[red]\x1b[2J\u202e.csv").write_text("body\na")
    done = run(command(tmp_path, tmp_path / "out", SEEDS[1], "--padding=false"))
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert line.startswith(f"Error: {tmp_path}/[red]\\x1b[2J\\u202e.csv: its first line names no")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar(tmp_path):
    ours, theirs = os.openpty()
    words = command(FIXTURES / "corpus", tmp_path, SEEDS[1])
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        subprocess.run(words, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
        assert "━" in screen.read(1 << 16).decode()


def test_a_parquet_job_imports_no_heavy_library(tmp_path):
    words = command(FIXTURES / "corpus" / "stories.parquet", tmp_path, SEEDS[1], "--workers=1")
    done = run([sys.executable, "-X", "importtime", *words[1:]])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "pyarrow" in imported) == (0, True)
    assert not imported & {"datasets", "pandas", "rich", "huggingface_hub", "pyarrow.compute"}


def test_help_and_version():
    streamtok = [sys.executable, "-m", "streamtok"]
    assert run([*streamtok, "--version"]).stdout == f"streamtok {__version__}\n"
    listing = run([*streamtok, "--help"]).stdout
    assert all(name in listing for name in ("encode", "train", "inspect", "verify", "stats"))
