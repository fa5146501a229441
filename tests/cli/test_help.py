"""Each command's help, counts such as 8k, and the progress display."""

import io
import re
import shlex

import click
import pytest
from click.testing import CliRunner
from support.jobs import byte_tokenizer

from streamtok import terminal
from streamtok.cli import _commands
from streamtok.cli.help import PAGES


def parsed(name, words):
    return _commands.get_command(None, name).make_context(name, words).params


@pytest.mark.parametrize("name", PAGES)
def test_help_has_examples_that_parse_and_groups_that_fit(name):
    text = CliRunner().invoke(_commands, [name, "--help"], terminal_width=78).output
    assert max(map(len, text.splitlines())) <= 80
    assert "Other options" not in text or re.search(r"Other options:\n.*--help.*\n(\n|$)", text)
    examples = re.findall(rf"(?m)^  streamtok {name} (.*)", text.replace("\\\n", ""))
    assert len(examples) == 2
    for example in examples:
        assert parsed(name, shlex.split(example))


@pytest.mark.parametrize(
    ("text", "count"), [("8k", 8000), ("20M", 20_000_000), ("1B", 10**9), ("1.5k", 1500), ("7", 7)]
)
def test_a_count_takes_a_suffix(text, count):
    flags = ["--pack", text, "--max-tokens", text, "--tokenizer", "t", "--output", "o"]
    options = parsed("encode", ["in", *flags])
    assert options["pack"] == options["max_tokens"] == count
    assert parsed("train", ["in", "--vocab-size", text])["vocab_size"] == count
    assert parsed("show", ["out", "--token", text])["token"] == count


@pytest.mark.parametrize("text", ["8kB", "1.5", "0", "3B"])
def test_a_bad_count_is_refused(text):
    with pytest.raises(click.BadParameter):
        parsed("train", ["in", "--vocab-size", text])


def test_count_lists_many_inputs_only_when_asked(data, tmp_path):
    for number in range(11):
        (data / f"{number}.txt").write_text("a")
    byte_tokenizer().save(str(tmp_path / "t.json"))
    words = ["count", str(data), "--tokenizer", str(tmp_path / "t.json"), "--workers", "1"]
    totals, each = (CliRunner().invoke(_commands, words + f).output for f in ([], ["--by-input"]))
    assert "Total of 11 inputs" in totals and ".txt" not in totals
    assert each.count(".txt") == 11


def test_a_log_gets_a_line_only_after_a_while_and_never_goes_back(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(terminal.time, "monotonic", lambda: now[0])
    with terminal.ProgressBar() as bar:
        for now[0], fraction in ((0, 0), (1, 0.2), (11, 0.5), (22, 0.1)):
            bar.update("Encoding", fraction, "rows")
    assert capsys.readouterr().err == "Encoding: 50%, rows\n" * 2


def test_a_terminal_gets_a_bar_at_once_and_a_line_for_each_step(monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    with terminal.ProgressBar(start="Listing") as bar:
        assert "Listing" in screen.getvalue()
        bar.update("Encoding", 0.5, "")
        bar.update("Shuffling", 0.25, "")
        last = screen.getvalue().rpartition("Encoding")[2]
    assert re.search(r"100%.*Shuffling.*25%", last, re.DOTALL)
