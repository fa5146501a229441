import gzip
import os
import sys

import fsspec
import pytest
from support.jobs import encode, stored_texts, write_parquet

from streamtok import StreamtokError
from streamtok.corpus.finding import FindOptions
from streamtok.jobs.inputs import find_inputs

pytestmark = pytest.mark.filterwarnings("ignore:passed over", "ignore:these ")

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
        ("sub/**", ["c.jsonl.gz"]),
        ("*/c.*", ["sub/c.jsonl.gz"]),
        ("s*", ["sub/c.jsonl.gz"]),
        ("b[1].csv", ["b[1].csv"]),
        (["sub/README.txt", ".cache/d.txt"], ["d.txt", "README.txt"]),
        (["a.txt", "./a.txt", "sub/../a.txt", "*.txt"], ["a.txt"]),
    ],
)
def test_files_folders_and_patterns(inputs, labels):
    assert [file.label for file in find_inputs(inputs).files] == labels


def test_files_of_no_known_kind_are_reported(data):
    with pytest.warns(UserWarning, match=r"passed over 1 .*picture\.png.*--input-format"):
        find_inputs(data)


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
        ("picture.png", "does not tell its kind.*--input-format"),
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


def laid_out(folder, names, content=b"content"):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def labels(inputs, **options):
    return " ".join(file.label for file in find_inputs(inputs, FindOptions(**options)).files)


def test_a_version_is_what_fsspec_calls_the_time():
    [file] = find_inputs("a.txt").files
    assert file.version == str(fsspec.filesystem("file").info("a.txt")["mtime"])


@pytest.mark.parametrize(
    ("names", "split", "expected"),
    [
        ("data/train-00000-of-00001.pq data/test-00000-of-00001.pq", "test", 1),
        ("data/train_a-00000-of-00001.pq data/train_b-00000-of-00001.pq", "train_b", 1),
        ("en/train-00000-of-00001.pq en/extra-00000-of-00001.pq", "extra", 1),
        ("train/data-00000-of-00001.arrow test/data-00000-of-00001.arrow", "train", 0),
        ("train/test.txt my_dev/train.txt", "validation", 1),
        ("c4-train.00000-of-01024.json.gz c4-validation.00000-of-00008.json.gz", "valid", 1),
        ("Train.csv TEST1.csv", "test", 1),
        ("imdb-train.arrow imdb-test.arrow imdb-unsupervised.arrow", "unsupervised", 2),
    ],
)
def test_splits(tmp_path, names, split, expected):
    folder = laid_out(tmp_path / "set", names)
    for inputs in (folder, f"{folder}/**"):
        assert labels(inputs, split=split) == names.split()[expected]
    with pytest.warns(UserWarning, match="--split"):
        assert sorted(labels(folder).split()) == sorted(names.split())
    with pytest.raises(StreamtokError, match="no split 'other', only"):
        labels(folder, split="other")


@pytest.mark.filterwarnings("error")
def test_files_without_splits_are_for_training(tmp_path):
    names = "constrained.txt latest.txt part-00000-of-00002.txt rest-00000-of-00002.txt"
    folder = laid_out(tmp_path / "test_set", names)
    assert labels(folder) == labels(folder, split="train") == names


def test_splits_that_a_shell_has_expanded(tmp_path):
    folder = laid_out(tmp_path / "set", "train/a.txt test/b.txt")
    assert labels(list(folder.glob("*/*")), split="test") == "b.txt"
    assert labels(list(folder.glob("*")), split="train") == "a.txt"


def test_a_file_in_no_split_is_named(tmp_path):
    with pytest.warns(UserWarning, match=r"in no split: .*more\.txt"):
        assert (
            labels(laid_out(tmp_path / "set", "train.txt more.txt"), split="train") == "train.txt"
        )


@pytest.mark.parametrize(
    "stray", ["checksums.txt", "SHA256SUMS.txt", "a.md5.txt", "cache-0123456789abcdef.arrow"]
)
def test_strays_are_read_only_when_asked_for(tmp_path, stray):
    folder = laid_out(tmp_path / "set", f"a.arrow {stray}")
    with pytest.warns(UserWarning, match=f"passed over 1 .*{stray}"):
        assert labels(folder) == "a.arrow"
    assert labels(folder / stray) == labels(f"{folder}/{stray}*") == stray


def test_what_may_be_notes_is_named(tmp_path):
    folder = laid_out(laid_out(tmp_path / "set", "a.jsonl b.jsonl"), "stats.json", b"{}")
    with pytest.warns(UserWarning, match=r"another kind.*stats\.json"):
        assert labels(folder) == "a.jsonl b.jsonl stats.json"


@pytest.mark.parametrize("name", ["a.txt", "a.parquet", "a.jsonl.zst"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_git_lfs_pointer_is_refused(tmp_path, name, line_end):
    lines = ["version https://git-lfs.github.com/spec/v1", f"oid sha256:{'a' * 64}", "size 9", ""]
    with pytest.raises(StreamtokError, match=f"{name} is a Git LFS pointer"):
        labels(laid_out(tmp_path / "set", name, line_end.join(lines).encode()))


def test_an_input_that_is_named_twice_is_said(data):
    with pytest.warns(UserWarning, match=r"twice.*read once.*c\.jsonl\.gz"):
        assert labels(["sub", "sub/c.jsonl.gz"]) == "c.jsonl.gz"
    (data / "latest").symlink_to("sub")
    with pytest.warns(UserWarning, match=r"twice.*latest/c\.jsonl\.gz and \S+sub/c\.jsonl\.gz"):
        labels(".")


def test_txt_reads_a_source_tree(tmp_path):
    names = "Makefile README.md _impl/__init__.py a.json"
    folder = laid_out(tmp_path / "repo", f"{names} .git/HEAD __pycache__/a.pyc _SUCCESS")
    assert labels(folder, input_format="txt") == names


@pytest.mark.parametrize(
    ("name", "zipped", "input_format", "hint"),
    [
        ("part", False, "JSONL", "--input-format"),
        ("part.gz", True, "jsonl", "--input-format"),
        ("a.jsonl", True, ".jsonl.gz", "--input-format jsonl.gz"),
        ("a.txt", True, "jsonl.gzip", "--input-format txt.gz"),
        ("a.jsonl.gz", False, "jsonl", "--input-format"),
        ("a.parquet", False, "json", "--input-format"),
    ],
)
def test_a_name_that_tells_nothing_or_lies(tmp_path, out, name, zipped, input_format, hint):
    content = b'{"text": "one"}\n'
    path = laid_out(tmp_path / "set", name, gzip.compress(content) if zipped else content) / name
    with pytest.raises(StreamtokError, match=hint):
        encode(path, out, on_error="skip")
    encode(path, out, input_format=input_format)
    assert stored_texts(out) == ["one"]


@pytest.mark.parametrize("input_format", ["", "gz", "parquet.gz", "a.jsonl", "docx", 7])
def test_formats_that_do_not_exist(input_format):
    with pytest.raises(StreamtokError, match="input_format must be"):
        FindOptions(input_format)
