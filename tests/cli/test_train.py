import subprocess
import sys

import pytest
from support.material import FIXTURES

import streamtok

CORPUS = FIXTURES / "corpus"


def run(*arguments):
    command = [sys.executable, "-m", "streamtok", "train", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_it_writes_what_python_trains_and_reports_on_it(tmp_path):
    output = tmp_path / "new" / "tokenizer.json"
    specials = ["--special-tokens", "<s>", "--special-tokens", "</s>"]
    done = run(CORPUS, "--vocab-size", 400, "--output", output, "--workers", 2, *specials)
    assert done.returncode == 0
    for words in ("Trained 400 tokens", "bytes per token"):
        assert words in done.stderr
    expected = streamtok.train(CORPUS, 400, special_tokens=["<s>", "</s>"], quiet=True)
    assert streamtok.Tokenizer.from_file(output).to_str() == expected.to_str()

    done = run(CORPUS, "--vocab-size", 420, "--output", output, "--extend", output, "--quiet")
    assert (done.returncode, done.stderr) == (0, "")
    assert streamtok.Tokenizer.from_file(output).get_vocab().items() > expected.get_vocab().items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--memory", "lots"], "memory must be"),
        (["--column", "body"], "'body'"),
        (["--id-map", "ids.json"], "id_map needs extend"),
        (["--output", "memory://bucket/t.json"], "must be a local file"),
        (["--output", CORPUS / "sayings.txt" / "t.json"], "Choose another output"),
    ],
)
def test_a_mistake_gets_one_line_and_no_file(tmp_path, options, message):
    stories = CORPUS / "stories.parquet"
    done = run(stories, "--vocab-size", 400, "--output", tmp_path / "t.json", *options)
    assert done.returncode == 1
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("source", ["", "text.txt", "*.txt"])
def test_an_input_is_not_overwritten(tmp_path, source):
    (text := tmp_path / "text.txt").write_text("the only copy")
    done = run(tmp_path / source, "--vocab-size", 400, "--output", text)
    assert "is one of the inputs" in done.stderr
    assert text.read_text() == "the only copy"


def test_a_huge_size_is_a_usage_error(tmp_path):
    done = run(CORPUS, "--vocab-size", 10**30, "--output", tmp_path / "t.json")
    assert done.returncode == 2


def test_without_the_kernel_all_workers_together_warn_once(tmp_path):
    script = "from streamtok import cli, kernel; kernel.AVAILABLE = False; cli.main()"
    options = ["--vocab-size", "300", "--workers", "3", "--output", tmp_path / "t.json"]
    command = [sys.executable, "-c", script, "train", CORPUS, *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0
    assert done.stderr.count("Warning") == done.stderr.count("the kernel is not built") == 1
