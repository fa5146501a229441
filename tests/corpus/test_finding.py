import os
import sys

import pytest
from support.jobs import encode, stored_texts, write_parquet

from streamtok import StreamtokError
from streamtok.jobs.inputs import find_inputs

NAMES = [
    "a.txt",
    "b[1].csv",
    "sub/c.jsonl.gz",
    "sub/README.txt",
    "sub/tokenizer.json",
    "picture.png",
    "_SUCCESS",
    ".cache/d.txt",
]


@pytest.fixture(autouse=True)
def files(data, monkeypatch):
    for name in NAMES:
        (data / name).parent.mkdir(exist_ok=True)
        (data / name).write_text("content")
    monkeypatch.chdir(data)


@pytest.mark.parametrize(
    ("inputs", "labels"),
    [
        (".", ["a.txt", "b[1].csv", "sub/c.jsonl.gz"]),
        ("sub/", ["c.jsonl.gz"]),
        ("**/*.txt", ["a.txt"]),
        ("s*", ["sub/c.jsonl.gz"]),
        ("b[1].csv", ["b[1].csv"]),
        (["sub/README.txt", ".cache/d.txt"], ["d.txt", "README.txt"]),
        (["a.txt", "./a.txt", "sub/../a.txt", "*.txt"], ["a.txt"]),
    ],
)
def test_files_folders_and_patterns(inputs, labels):
    assert [file.label for file in find_inputs(inputs).files] == labels


def test_files_of_no_known_kind_are_reported(data):
    assert find_inputs(data).passed_over == [str(data / "picture.png")]


def test_links_are_followed_but_not_in_circles(data):
    (data / "sub" / "link.txt").symlink_to(data / "a.txt")
    (data / "sub" / "again").symlink_to(data / "sub")
    assert [(file.label, file.size) for file in find_inputs("sub").files] == [
        ("c.jsonl.gz", 7),
        ("link.txt", 7),
    ]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["a.txt", "absent.txt"], "there is no file or folder absent.txt"),
        ("*.parquet", r"there is no file to read in \*.parquet"),
        ("picture.png", "does not tell its kind"),
        ([], "no input is named"),
        (7, "not int"),
        ("nosuch://a.txt", "cannot open nosuch://a.txt"),
    ],
)
def test_inputs_that_name_nothing(inputs, message):
    with pytest.raises(StreamtokError, match=message):
        find_inputs(inputs)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any bytes")
def test_a_file_name_need_not_be_utf8(tmp_path, out):
    path = tmp_path / os.fsdecode(b"caf\xe9.parquet")
    write_parquet(tmp_path / "a.parquet", ["a"]).rename(path)
    encode(path, out)
    assert stored_texts(out) == ["a"]
