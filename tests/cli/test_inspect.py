import os
import re
import subprocess
import sys

import pytest
import tokenizers
from support.material import SEEDS, WILD, missing, reference

from streamtok.cli.inspect import MAX_CHARACTERS, command
from streamtok.errors import InputError, TokenizerError


@pytest.fixture
def show(capsys, monkeypatch):
    """Return the command's output as lines, with each run of spaces made one."""
    monkeypatch.setenv("COLUMNS", "200")

    def run(path, text=None):
        command.main([str(path), "--", *[text] * (text is not None)], standalone_mode=False)
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return run


@pytest.fixture
def tokenizer():
    vocab = {token: id for id, token in enumerate(["[UNK]", "[CLS]", "caf", "##e", "!"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocab, unk_token="[UNK]"))
    steps = tokenizers.normalizers
    tokenizer.normalizer = steps.Sequence([steps.NFD(), steps.StripAccents(), steps.Lowercase()])
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A", special_tokens=[("[CLS]", 1)]
    )
    tokenizer.add_special_tokens(["<X>"])
    tokenizer.add_tokens(["tea"])
    return tokenizer


def saved(tokenizer, folder):
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def run_command(*arguments, **options):
    program = [sys.executable, "-c", "from streamtok.cli import main; main()"]
    return subprocess.run([*program, "inspect", *arguments], capture_output=True, **options)


def test_the_pipeline_alone(show, tokenizer, tmp_path):
    lines = show(saved(tokenizer, tmp_path))
    assert lines[:6] == [
        "Pipeline",
        "added tokens <X> tea",
        "normalizer NFD",
        "StripAccents",
        "Lowercase",
        "pre-tokenizer Whitespace",
    ]
    assert lines[6].startswith("model WordPiece: 5 tokens, unk_token='[UNK]'")
    assert re.fullmatch("engine (kernel|python: .+)", lines[-1])


def test_the_text_after_each_stage_and_its_tokens(show, tokenizer, tmp_path):
    lines = show(saved(tokenizer, tmp_path), "Café!<X>TEA")
    assert lines[lines.index("Stages") + 1 :] == [
        "text Café!<X>TEA",
        "added tokens Café!│<X>│TEA",
        "NFD Cafe\u0301!│<X>│TEA",
        "StripAccents Cafe!│<X>│TEA",
        "Lowercase cafe!│<X>│tea",
        "added tokens cafe!│<X>│tea",
        "Whitespace cafe│!│<X>│tea",
        "WordPiece caf│##e│!│<X>│tea",
        "result [CLS]│caf│##e│!│<X>│tea",
        "decoded [CLS] caf ##e ! <X> tea",
        "",
        "Tokens: 6 for 11 characters",
        "id offsets token text",
        "1 0-0 [CLS]",
        "2 0-3 caf 'Caf'",
        "3 3-4 ##e 'é'",
        "4 4-5 ! '!'",
        "5 5-8 <X> '<X>'",
        "6 8-11 tea 'TEA'",
    ]


def test_truncation_and_padding_are_told_not_listed(show, tokenizer, tmp_path):
    tokenizer.enable_truncation(2)
    tokenizer.enable_padding(length=500)
    lines = show(saved(tokenizer, tmp_path), "cafe")
    assert lines[-4].endswith("cut short by the tokenizer's truncation, padded to 500")


def test_the_reason_for_the_python_engine(show, tokenizer, tmp_path):
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Split(
        tokenizers.Regex(r"(a+)\1"), "isolated"
    )
    assert re.fullmatch("engine python: .+", show(saved(tokenizer, tmp_path))[-1])


def test_text_and_tokens_stay_text(show, tokenizer, tmp_path):
    hostile = "[bold]:smile:[/]\x1b[2J\u202e"
    tokenizer.add_special_tokens([hostile])
    output = "\n".join(show(saved(tokenizer, tmp_path), hostile))
    assert r"text [bold]:smile:[/]\x1b[2J\u202e" in output
    assert "\x1b" not in output and "\u202e" not in output


@pytest.mark.parametrize(
    ("text", "message"),
    [("a" * (MAX_CHARACTERS + 1), "too long"), ("\udcff", "not valid UTF-8")],
    ids=["long", "invalid"],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        command.main([str(SEEDS[0]), text], standalone_mode=False)


def test_every_odd_file_is_shown_with_the_references_ids(show):
    if not WILD:
        missing("the folder of test material")
    for path in WILD:
        try:
            wanted = reference(path).encode("the cat")
        except Exception:
            with pytest.raises(TokenizerError):
                show(path, "the cat")
            continue
        lines = show(path, "the cat")
        rows = lines[lines.index("id offsets token text") + 1 :]
        kept = [id for id, mask in zip(wanted.ids, wanted.attention_mask, strict=True) if mask]
        assert [int(row.split()[0]) for row in rows] == kept, path


def test_standard_input_with_a_bom_in_colour():
    colour = os.environ | {"FORCE_COLOR": "1", "TERM": "xterm-256color", "NO_COLOR": ""}
    done = run_command(SEEDS[0], "-", input="\ufeffアメ".encode(), env=colour)
    assert b"Tokens: 2 for 2 characters" in done.stdout
    assert b"48;5;153m" in done.stdout


def test_a_missing_file_is_one_line():
    done = run_command("no/such/tokenizer.json", text=True)
    assert done.returncode == 1
    assert "no/such/tokenizer.json" in done.stderr and "Traceback" not in done.stderr


def test_a_terminal_without_unicode_gets_escapes():
    plain = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"\u30a2" in run_command(SEEDS[0], "-", input="ア".encode(), env=plain).stdout
