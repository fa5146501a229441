import gzip
import json
import os
import sys

import fsspec
import pytest
from support.file_server import file_server
from support.finding import labels, laid_out, refusal
from support.jobs import encode, stored_texts, write_parquet
from support.material import ROOT

from streamtok import StreamtokError
from streamtok.corpus.finding.find import FindOptions
from streamtok.jobs.inputs import find_inputs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAMES = [
    "a.jsonl",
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
        (".", ["a.jsonl", "b[1].csv", "sub/c.jsonl.gz"]),
        ("sub/", ["c.jsonl.gz"]),
        ("**/*.jsonl", ["a.jsonl"]),
        ("sub/**", ["c.jsonl.gz"]),
        ("*/c.*", ["sub/c.jsonl.gz"]),
        ("s*", ["sub/c.jsonl.gz"]),
        ("b[1].csv", ["b[1].csv"]),
        (["sub/README.txt", ".cache/d.txt"], ["d.txt", "README.txt"]),
        (["a.jsonl", "./a.jsonl", "sub/../a.jsonl", "*.jsonl"], ["a.jsonl"]),
    ],
)
def test_files_folders_and_patterns(inputs, labels):
    assert [file.label for file in find_inputs(inputs).files] == labels


def test_links_are_followed_but_not_in_circles(data):
    (data / "sub" / "link.jsonl").symlink_to(data / "a.jsonl")
    (data / "sub" / "again").symlink_to(data / "sub")
    assert [(file.label, file.size) for file in find_inputs("sub").files] == [
        ("c.jsonl.gz", 7),
        ("link.jsonl", 7),
    ]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["a.jsonl", "absent.txt"], "there is no file or folder absent.txt"),
        ("*.parquet", r"there is no file to read in \*.parquet"),
        ("picture.png", "does not tell its kind.*--input-format"),
        ([], "no input is named"),
        (7, "not int"),
        ("nosuch://a.jsonl", "cannot open nosuch://a.jsonl"),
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


def test_a_version_is_what_fsspec_calls_the_time():
    [file] = find_inputs("a.jsonl").files
    assert file.version == str(fsspec.filesystem("file").info("a.jsonl")["mtime"])


@pytest.mark.parametrize("name", ["a.txt", "a.parquet", "a.jsonl.zst"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_git_lfs_pointer_is_refused(tmp_path, name, line_end):
    lines = ["version https://git-lfs.github.com/spec/v1", f"oid sha256:{'a' * 64}", "size 9", ""]
    with pytest.raises(StreamtokError, match=f"{name} is a Git LFS pointer"):
        labels(laid_out(tmp_path / "set", name, line_end.join(lines).encode()))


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


@pytest.mark.parametrize(
    ("data_files", "others"),
    [
        (
            "data/a.parquet",
            "README.md README_zh.md LICENSE.txt .gitattributes CITATION.cff dataset_infos.json "
            "load.py requirements.txt figures/plot.png .cache/huggingface/a.parquet .zenodo.json",
        ),
        (
            "day=1/part-0.parquet",
            "_SUCCESS _metadata _started_12 day=1/.part-0.parquet.crc _temporary/0/part-0.parquet",
        ),
        ("a.jsonl", "._a.jsonl .DS_Store .ipynb_checkpoints/a.jsonl tokenizer.json a.jsonl.md5"),
        ("a.arrow", "checksums.txt SHA256SUMS.txt a.md5.txt cache-0123456789abcdef.arrow"),
        ("_0BlgSz.txt _drafts/b.txt a.txt", "README.md SHA256SUMS.txt"),
        ("notes.txt", "README.md"),
        ("part-10.txt part-9.jsonl", "MD5SUMS"),
        ("a.parquet book-10.txt book-9.txt", "README.md"),
        ("a.parquet b.jsonl c.txt", "README.md"),
    ],
)
def test_folders_that_need_no_flag(tmp_path, data_files, others):
    folder = laid_out(tmp_path / "set", f"{data_files} {others}")
    (folder / "finished").touch()
    assert labels(folder) == labels(f"{folder}/**") == data_files


def test_a_mix_of_four_kinds_needs_no_flag():
    assert len(find_inputs(ROOT / "fixtures/corpus").files) == 4


@pytest.mark.parametrize(
    ("data_files", "other"),
    [
        ("a.txt b.txt", "notice.txt"),
        ("a.txt b.txt", "notes.txt"),
        ("a.txt b.txt", "intro-to-md5.txt"),
        ("a.txt b.txt", ".NET.txt"),
        ("a.jsonl", "passwords.txt"),
        ("part-0.jsonl", "part-0.txt"),
        ("a.csv b.jsonl c.parquet", "todo.txt"),
        ("a.jsonl b.jsonl c.jsonl d.jsonl e.jsonl", "stats.json"),
        ("a.parquet", ".old/b.jsonl"),
        ("a.parquet", "book-1.txt"),
        ("a.parquet book-1.txt book-2.txt", "keys.txt"),
        ("a.parquet b.jsonl", "metadata.csv"),
    ],
)
def test_what_may_be_data_is_refused_until_it_is_named_or_excluded(tmp_path, data_files, other):
    folder = laid_out(tmp_path / "set", f"{data_files} {other}")
    name = other.rpartition("/")[2]
    assert f"{other}'" in refusal(folder) and f"--exclude {name}" in refusal(folder)
    assert labels(folder, exclude=name) == data_files
    for further in (folder / other, f"{folder}/{other}*"):
        assert {*labels([folder, further]).split()} - {name, other} == {*data_files.split()}
        assert len(labels([folder, further]).split()) == len(data_files.split()) + 1


@pytest.mark.parametrize(
    "names",
    ["log-1.txt log-2.txt", "Notes1.txt Notes2.txt", "run1/out.txt run2/out.txt", "a1.txt a2.txt"],
)
def test_numbered_files_that_may_be_notes(tmp_path, names):
    said = refusal(laid_out(tmp_path / "set", f"a1.jsonl a2.jsonl {names}"))
    assert "may be notes" in said and all(name in said for name in names.split())


def test_a_small_text_beside_two_large_kinds_is_no_data(tmp_path):
    folder = laid_out(laid_out(tmp_path / "set", "keys.txt"), "a.jsonl b.csv", b"x" * 1000)
    assert "keys.txt' may be notes" in refusal(folder)


def test_a_log_that_is_larger_than_the_data_is_no_data(tmp_path):
    folder = laid_out(laid_out(tmp_path / "set", "a.jsonl"), "run.txt", b"x" * 1000)
    assert "run.txt' may be notes" in refusal(folder)


@pytest.mark.parametrize(
    ("name", "content", "remedy"),
    [
        ("crawl.jsonl.1", b'{"text": "a"}', "--input-format jsonl,"),
        ("RC_2020.gz", gzip.compress(b'{"body": "a"}', mtime=0), "--input-format jsonl.gz,"),
        ("000000_0", b"PAR1\x15", "--input-format parquet,"),
        ("a.csv.bak", b"text", "--input-format csv,"),
        ("chapter.md", b"# One", "--whole-files"),
        ("more.zip", b"PK\x03\x04", "zip://"),
        ("more.docx", b"PK\x03\x04", "convert"),
    ],
)
def test_a_name_of_no_known_kind_is_refused_with_its_remedy(tmp_path, name, content, remedy):
    folder = laid_out(laid_out(tmp_path / "set", "crawl.jsonl"), name, content)
    for inputs in (folder, folder / name, f"{folder}/*", [*folder.iterdir()]):
        assert name in refusal(inputs) and remedy in refusal(inputs)
    assert labels(folder, exclude=name) == "crawl.jsonl"
    assert len(labels(folder, input_format="jsonl").split()) == 2


def test_what_a_shell_expands_beside_the_data_is_dropped(tmp_path):
    folder = laid_out(tmp_path / "set", "README.md _SUCCESS load.py figures/a.png data/a.jsonl")
    assert labels([*folder.iterdir()]) == "a.jsonl"
    with pytest.warns(UserWarning, match=r"look like notes.*notes\.txt"):
        labels([*laid_out(folder / "data", "notes.txt").iterdir()])


def test_a_saved_dataset(tmp_path):
    names = "data-00000-of-00001.arrow data-00001-of-00002.arrow cache-0123456789abcdef.arrow"
    folder = laid_out(tmp_path / "set", f"{names} dataset_info.json tmpab3_de9h")
    state = {"_data_files": [{"filename": names.split()[0]}]}
    (folder / "state.json").write_text(json.dumps(state))
    assert labels(folder) == names.split()[0]
    assert "more.jsonl' is in a saved dataset's" in refusal(laid_out(folder, "more.jsonl"))


@pytest.mark.parametrize(
    "options", [{"holdout": 0.5}, {"format": "megatron", "join": True, "eos": "</s>"}]
)
def test_outputs_of_other_jobs_are_no_inputs(tmp_path, options):
    folder = write_parquet(tmp_path / "set/a.parquet", list("abcdefgh")).parent
    encode(folder, folder / "tokens", **options)
    assert labels(folder) == labels(f"{folder}/**") == labels(f"{folder}/*") == "a.parquet"
    if "holdout" in options:
        assert labels(f"{folder}/tok*/train/*") == "tokens/train/a-00000.parquet"


@pytest.mark.parametrize(
    ("exclude", "expected"),
    [
        ("old", "a.jsonl new/b.jsonl"),
        ("old/", "a.jsonl new/b.jsonl"),
        ("b.*", "a.jsonl old/x/c[1].jsonl"),
        ("./old/b.jsonl", "a.jsonl new/b.jsonl old/x/c[1].jsonl"),
        ("set/old/**", "a.jsonl new/b.jsonl"),
        ("old/**/c[1].jsonl", "a.jsonl new/b.jsonl old/b.jsonl"),
        (["a.*", "{}/new", "x"], "old/b.jsonl"),
    ],
)
def test_exclude(tmp_path, exclude, expected):
    folder = laid_out(tmp_path / "set", "a.jsonl new/b.jsonl old/b.jsonl old/x/c[1].jsonl")
    if isinstance(exclude, list):
        exclude = [pattern.format(folder) for pattern in exclude]
    for inputs in (folder, f"{folder}/**", [*folder.iterdir()], [*folder.rglob("*.jsonl")]):
        urls = [file.url for file in find_inputs(inputs, FindOptions(exclude=exclude)).files]
        assert urls == [f"{folder}/{name}" for name in expected.split()]


def test_an_exclusion_that_matches_nothing(tmp_path):
    folder = laid_out(tmp_path / "set", "a.jsonl private.jsonl")
    assert "matches nothing" in refusal(folder, exclude="privat.jsonl")
    with pytest.warns(UserWarning, match="matches nothing"):
        assert labels(folder, exclude="se*") == "a.jsonl private.jsonl"
    assert "exclude must be" in refusal(folder, exclude=[7])


def test_finished_shards_stay_when_an_exclusion_settles_a_refusal(tmp_path, out):
    folder = write_parquet(tmp_path / "set/a.parquet", ["a"]).parent
    encode(folder, out)
    written = (out / "a-00000.parquet").stat().st_mtime_ns
    encode(laid_out(folder, "notes.txt"), out, exclude="notes.txt")
    assert (out / "a-00000.parquet").stat().st_mtime_ns == written


@pytest.mark.parametrize("link", ["folder", "file", "hard"])
def test_a_file_behind_a_link_is_read_once(tmp_path, link):
    folder = laid_out(tmp_path / "set", "v2/a.jsonl v2/b.jsonl")
    if link == "folder":
        (folder / "latest").symlink_to("v2")
    else:
        (os.symlink if link == "file" else os.link)(folder / "v2/a.jsonl", folder / "z.jsonl")
    with pytest.warns(UserWarning, match="same file, which is read once"):
        assert labels(folder) == "v2/a.jsonl v2/b.jsonl"


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_a_file_beside_its_archive_is_refused(tmp_path, name):
    folder = laid_out(laid_out(tmp_path / "set", name), f"{name}.gz", gzip.compress(b"content"))
    for inputs in (folder, [*folder.iterdir()]):
        assert f"{name}.gz' start with the same text" in refusal(inputs)
    assert labels(folder, exclude="*.gz") == name
    laid_out(folder, name, b"another")
    assert "may hold the same rows" in refusal(folder)
    assert labels([folder, folder / name]) == f"{name} {name}.gz"


def test_a_file_beside_its_conversion_is_refused(tmp_path):
    folder = laid_out(tmp_path / "set", "a.csv a.parquet")
    assert "may hold the same rows" in refusal(folder)
    assert labels([folder, f"{folder}/*.csv"]) == "a.csv a.parquet"


def test_whole_files_reads_a_source_tree(tmp_path):
    names = "Makefile README.md _impl/__init__.py a.c a.h config.json notes.txt test/cases.jsonl"
    folder = laid_out(tmp_path / "repo", f"{names} .git/HEAD __pycache__/a.pyc _SUCCESS")
    for inputs in (folder, f"{folder}/**"):
        assert labels(inputs, whole_files=True) == names
        assert labels(inputs, input_format="txt", split="all") == names
    assert {file.kind for file in find_inputs(folder, whole_files=True).files} == {"text"}
    assert labels(f"{folder}/**/*.py", whole_files=True) == "_impl/__init__.py"
    assert labels([*folder.glob("[a-n]*")], whole_files=True) == "a.c a.h config.json notes.txt"
    assert "--whole-files" in refusal(folder)


def test_what_a_source_tree_leaves_out_is_named(tmp_path):
    folder = laid_out(tmp_path / "repo", "a.py .env .github/ci.yml logo.png")
    laid_out(laid_out(folder, "a.out", b"\x7fELF\0"), "latin.pas", b"caf\xe9 au lait")
    with pytest.warns(UserWarning, match="left out") as warnings:
        assert labels([folder, folder / ".github"], whole_files=True) == ("ci.yml a.py latin.pas")
    hidden, binary = (str(each.message) for each in warnings)
    assert "1 hidden file" in hidden and ".env" in hidden
    assert "a.out" in binary and "logo.png" in binary


def test_whole_files_keeps_the_rows_of_a_dataset(tmp_path):
    tree, rows = laid_out(tmp_path / "repo", "a.py"), laid_out(tmp_path / "set", "b.jsonl")
    assert [file.kind for file in find_inputs([tree, rows], whole_files=True).files] == [
        "text",
        "jsonl",
    ]
    assert "b.jsonl' for documents" in refusal(laid_out(rows, "b.jsonl.1"), whole_files=True)
    texts = laid_out(tmp_path / "texts", "a.txt README.md")
    assert labels(texts, whole_files=True) == labels(texts, input_format="txt") == "a.txt"


@pytest.mark.parametrize("options", [{}, {"whole_files": True}, {"input_format": "txt"}])
def test_a_web_folder_without_its_slash(tmp_path, options):
    pytest.importorskip("aiohttp")
    laid_out(tmp_path / "site", "set", b'<!DOCTYPE HTML>\n<a href="a.txt">a.txt</a>')
    with file_server(tmp_path / "site") as server:
        assert "end the URL with a slash" in refusal(f"{server.url}/set", **options)
        assert "end its URL with a slash" in refusal(f"{server.url}/other", **options)


def test_a_job_of_an_earlier_release_keeps_its_files(tmp_path):
    read = "a.jsonl a.jsonl.gz notes.txt test.jsonl"
    folder = laid_out(tmp_path / "set", f"{read} _b.jsonl .c.jsonl a.jsonl.1 notice.txt a.md5.txt")
    (folder / "z.jsonl").symlink_to("a.jsonl")
    assert labels(folder, split="all", earlier_rules=True, whole_files=True) == f"{read} z.jsonl"
