"""A tokenizer that a command loads ahead of time is the one that it would have loaded."""

import os

import pytest
from support.jobs import byte_reference
from support.kernels import needs_kernel

from streamtok import cli
from streamtok.errors import StreamtokError
from streamtok.tokenizer import preloading
from streamtok.tokenizer.preloading import load_or_take, preload
from streamtok.tokenizer.sources import LoadOptions

pytestmark = needs_kernel


@pytest.fixture
def path(tmp_path):
    byte_reference().save(path := str(tmp_path / "tokenizer.json"))
    return path


def is_compiled(loaded):
    return "engine" in vars(loaded.tokenizer._current().compiled)


@pytest.mark.parametrize("named", [str, os.path.dirname])
def test_it_is_compiled_and_given_out_once(path, named):
    preload(named(path))
    first, second = (load_or_take(named(path), LoadOptions()) for _ in range(2))
    assert (is_compiled(first), is_compiled(second)) == (True, False)
    assert first.tokenizer.encode("the tide").ids == byte_reference().encode("the tide").ids


def test_options_are_not_passed_over(path):
    preload(path)
    with pytest.raises(StreamtokError, match="revision applies only"):
        load_or_take(path, LoadOptions(revision="main"))


def test_an_error_is_raised_where_the_tokenizer_is_needed(tmp_path):
    (path := tmp_path / "t.json").write_text('{"model_type": "llama"}')
    preload(str(path))
    with pytest.raises(StreamtokError, match=r"looks like a config\.json"):
        load_or_take(str(path), LoadOptions())


@pytest.mark.parametrize("name", [os.devnull, "owner/model"])
def test_only_files_and_folders_are_read_ahead(name):
    preload(name)
    assert name not in preloading._started


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("encode in --tokenizer t.json --output out", "t.json"),
        ("encode --tokenizer a --tokenizer=b=c in", "b=c"),
        ("encode in --tokenizer", None),
        ("encode --help", None),
    ],
)
def test_the_command_line_names_it(words, found):
    assert cli._named_tokenizer(words.split()) == found
