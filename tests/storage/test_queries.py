"""No part of a URL's query is stored, and yet each URL keeps its own rows."""

import itertools
import os
from contextlib import contextmanager
from unittest import mock

import pytest
from support.jobs import contents, documents, encode, manifest_of, stored, stored_texts, write_jsonl

import streamtok
from streamtok import StreamtokError
from streamtok.jobs.inputs import find_inputs
from streamtok.storage.access import Access
from streamtok.storage.redacting import clean
from streamtok.storage.urls import Link

# Of one size, so that only their content tells them apart.
TEXTS = {id: [f"{word} number {at}" for at in range(50)] for id, word in enumerate("abc", 9)}
SOURCES = {"fields": ["input_ids", "source_file"]}


@pytest.fixture
def get(server, data):
    """Return a maker of URLs whose `id` chooses a file, and whose `code` must be the server's."""
    for id, texts in TEXTS.items():
        os.utime(write_jsonl(data / f"{id}.jsonl", texts), (1, 1))

    def choose(request):
        if request.file.name == "get.jsonl":
            request.file = data / f"{request.query.get('id')}.jsonl"
        return None if request.query.get("code", "") == server.code else 403

    server.fault, server.code = choose, "hunter2-old"
    return lambda id: f"{server.url}/get.jsonl?id={id}" + f"&code={server.code}" * bool(server.code)


def assert_no_query_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    everything = b"".join(os.fsencode(path.name) + path.read_bytes() for path in files)
    assert files and not any(word in everything for word in (b"hunter2", b"code=", b"id="))


def count(inputs, checkpoint, **options):
    streamtok.train(inputs, None, checkpoint=checkpoint, count_only=True, quiet=True, **options)


def counted_rows(checkpoint):
    reports = []
    streamtok.train(None, 270, checkpoint=checkpoint, quiet=True, on_report=reports.append)
    return reports[0].rows


@contextmanager
def as_release_0_1():
    """Store each URL with all but its signature, and no checksum in its version."""

    def continuing(access, earlier, alike=False):
        names = {link: f"{link.plain}?{link.selector}" for link in access.names}
        return Access(names=names, unsampled=frozenset(link.plain for link in names))

    with mock.patch.object(Access, "continuing", continuing):
        yield


@pytest.mark.parametrize("ids", [[9], [11, 9, 10]])
def test_a_job_stores_no_query_and_resumes_with_a_new_one(server, get, out, ids):
    encode([*map(get, ids)], out, workers=2, **SOURCES)
    assert stored_texts(out) == [text for id in sorted(ids) for text in TEXTS[id]]
    sources = dict.fromkeys(stored(out)["source_file"].to_pylist())
    assert [*sources] == [f"{server.url}/get.jsonl{n}" for n in ("", "#00002", "#00003")][
        : len(ids)
    ]

    whole, server.code = contents(out), "hunter2-renewed"
    (out / max(whole)).unlink()
    assert encode([*map(get, sorted(ids))], out, **SOURCES).kept_shards == len(ids) - 1
    assert contents(out) == whole
    assert_no_query_in(out)


def test_another_query_is_not_taken_for_the_same_file(get, out, tmp_path):
    encode(get(9), out)
    with pytest.raises(StreamtokError, match=r"get\.jsonl with another query or content"):
        encode(get(10), out)
    encode([get(9), get(10)], out)
    assert stored_texts(out) == TEXTS[9] + TEXTS[10]
    count(get(9), tmp_path / "counts")
    with pytest.raises(StreamtokError, match=r"get\.jsonl has changed"):
        count(get(10), tmp_path / "counts")


def test_a_checkpoint_stores_no_query_and_resumes_with_a_new_one(server, get, out):
    count([get(9), get(10)], out)
    server.code = "hunter2-renewed"
    count([get(9), get(10), get(11)], out)
    assert counted_rows(out) == 150
    assert_no_query_in(out)


@pytest.mark.parametrize("ids", [[9], [9, 10]])
def test_folders_and_checkpoints_of_release_0_1_resume(server, get, out, tmp_path, ids):
    server.code = ""
    urls = [*map(get, ids)]
    with as_release_0_1():
        encode(urls, out, shard_size=500, **SOURCES)
        count(urls, tmp_path / "counts", rank=0, world_size=2)
    assert {input["url"] for input in manifest_of(out)["inputs"]} == set(urls)
    whole = contents(out)
    (out / max(whole)).unlink()
    assert encode(urls, out, shard_size=500, **SOURCES).kept_shards == len(whole) - 1
    assert contents(out) == whole
    count(urls, tmp_path / "counts", rank=1, world_size=2)
    assert counted_rows(tmp_path / "counts") == 50 * len(ids)


def test_a_folder_of_release_0_1_loses_the_query_once_that_is_renewed(server, get, out):
    with as_release_0_1():
        encode(get(9), out)
    server.code = "hunter2-renewed"
    assert [encode(get(9), out).encoded_bytes for _ in range(2)] == [0, 0]
    assert_no_query_in(out)


@pytest.mark.parametrize("allowed", range(4))
def test_no_failure_tells_the_query(server, get, out, allowed):
    choose, asked = server.fault, itertools.count()
    server.fault = lambda request: 403 if next(asked) >= allowed else choose(request)
    with pytest.raises(StreamtokError, match="403") as caught:
        encode([get(9) + "&hunter2::hunter2'hunter2", get(10)], out, rank=0, world_size=2)
    assert "hunter2" not in str(caught.value)
    assert_no_query_in(out)


def test_a_folders_query_goes_to_its_files_alone(server, data, out):
    texts = [documents(3, seed) for seed in range(3)]
    for version, part in zip(("1", "2", "other"), texts, strict=True):
        (data / version).mkdir()
        write_jsonl(data / version / "a.jsonl", part)

    def choose(request):
        version = request.query.get("v", "other")
        request.file = data / version / request.file.relative_to(data / "in")

    server.fault = choose
    names = ("in/a.jsonl", "in/?v=1", "in/*.jsonl?v=2")
    encode([f"{server.url}/{name}" for name in names], out)
    assert stored_texts(out) == texts[2] + texts[0] + texts[1]


def test_links_that_differ_in_their_query_are_not_merged(server, data):
    (data / "a.txt").write_text("one")
    links = ["?C=N", "../up.txt", "./a.txt", "a.txt?raw=1", "get.jsonl?id=1", "get.jsonl?id=2"]
    (data / "page").write_text("".join(f'<a href="{link}">' for link in links))
    server.fault = lambda request: (
        setattr(request, "file", request.file / "page") if request.file == data else None
    )
    assert [file.label for file in find_inputs(f"{server.url}/*.txt").files] == ["a.txt"]
    with pytest.raises(StreamtokError, match=r"links to \S+get\.jsonl only with a query"):
        find_inputs(f"{server.url}/")


def test_two_signatures_of_one_url_are_refused():
    with pytest.raises(StreamtokError, match="name that file once"):
        Access().knowing([f"zip://{at}.txt::https://host/all.zip?key={at}" for at in (1, 2)])


def test_long_values_keep_the_users_order():
    urls = [f"https://host/a?code={letter * 20}" for letter in "zam"]
    with Access().knowing(urls).applied():
        assert [clean(url)[-6:] for url in urls] == ["host/a", "#00002", "#00003"]


def test_a_key_in_a_listing_keeps_its_question_mark():
    access = Access().knowing("s3://bucket/in", "s3://bucket/a?versionId=7")
    assert access.name_of("s3://bucket/in/b?page=2") == "s3://bucket/in/b?page=2"
    assert access.revealed("s3://bucket/in/b?page=2") == "s3://bucket/in/b?page=2"
    assert access.revealed("s3://bucket/a") == "s3://bucket/a?versionId=7"
    assert Link.of("s3://bucket/p-?/lang=en/*").query == ""


@pytest.mark.parametrize("url", ["https://u:hunter2@host/a?b=hunter2", "s3://b/a.json?c=hunter2"])
def test_an_option_that_takes_no_url_does_not_tell_its_query(url):
    rows = {"text": ["a"]}
    for call in (
        lambda: streamtok.encoder(url),
        lambda: streamtok.Tokenizer.from_file(url),
        lambda: streamtok.Tokenizer(streamtok.models.BPE()).save(url),
        lambda: streamtok.train(rows, 300, like=url),
        lambda: streamtok.train(rows, 300, checkpoint=url),
        lambda: streamtok.train(rows, 300, output=url),
    ):
        with pytest.raises(StreamtokError) as refusal:
            call()
        assert clean(url) in str(refusal.value) and "hunter2" not in str(refusal.value)
