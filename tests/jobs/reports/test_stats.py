import tracemalloc
from dataclasses import replace
from html.parser import HTMLParser

import fsspec
import numpy as np
import pytest
from support.material import FIXTURES
from support.small_job import HOSTILE, run_small_job

import streamtok
from streamtok.adapters.id_rows import IdRows
from streamtok.errors import StreamtokError
from streamtok.jobs.reports.stats.figures import LengthRange, describe_lengths
from streamtok.jobs.reports.stats.page import render_page
from streamtok.jobs.reports.stats.tally import cut_after
from streamtok.jobs.reports.stats.wording import percent
from streamtok.shards import FORMATS


@pytest.mark.parametrize("shuffle", [None, 5])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_same_figures(tmp_path, format, shuffle):
    stats = streamtok.stats(
        run_small_job(tmp_path, format=format, shuffle=shuffle, eos="</s>"), workers=1
    )
    assert (stats.complete, stats.documents, stats.null_documents, stats.tokens) == (True, 6, 1, 21)
    assert stats.rows == (5 if FORMATS[format].is_stream else 6)
    assert (stats.unknown_token, stats.unknown_tokens, stats.unknown_rate) == ("<unk>", 1, 1 / 21)

    lengths = stats.lengths
    assert (lengths.min, lengths.percentiles[50], lengths.max, lengths.mean) == (1, 3, 10, 4.2)
    assert [(bar.max, bar.count) for bar in lengths.histogram] == [(2**n, 1) for n in range(5)]

    vocabulary = stats.vocabulary
    assert (vocabulary.size, vocabulary.used, vocabulary.used_share) == (8, 5, 5 / 8)
    top = [(token.token, token.count) for token in vocabulary.top]
    assert top == [("a", 12), ("</s>", 5), ("b", 2), ("<unk>", 1), (HOSTILE, 1)]
    assert [round(point.share * 21) for point in vocabulary.coverage] == [12, 17, 19, 20, 21]
    assert [ids.used for ids in vocabulary.ranges] == [1, 1, 1, 1, 1, 0, 0, 0]


def test_workers_and_urls_change_nothing(tmp_path):
    out = run_small_job(tmp_path, format="datatrove")
    fsspec.filesystem("memory").put(f"{out}/", f"/{tmp_path.name}", recursive=True)
    remote = streamtok.stats(f"memory://{tmp_path.name}", workers=1)
    assert replace(remote, folder=str(out)) == streamtok.stats(out, workers=2)
    assert (remote.empty_documents, remote.lengths.min) == (1, 1)


def test_packed_rows_are_not_taken_for_documents(tmp_path):
    stats = streamtok.stats(run_small_job(tmp_path, pack=4))
    assert (stats.documents, stats.rows, stats.tokens) == (6, 5, 16)
    assert (stats.lengths.of, stats.lengths.max) == ("packed rows", 4)


@pytest.mark.filterwarnings("ignore:the raw format keeps no")
@pytest.mark.parametrize("options", [{}, {"eos": "b"}, {"eos": "</s>", "pack": 4}])
def test_raw_lengths_are_not_guessed(tmp_path, options):
    stats = streamtok.stats(run_small_job(tmp_path, format="raw", **options))
    assert (stats.documents, stats.lengths) == (6, None)
    assert "Lengths are unknown" in render_page(stats)


def test_a_document_may_span_the_pieces_of_a_raw_file():
    pieces = [IdRows(np.array(ids), np.array([])) for ids in ([7, 0, 7], [7, 7], [0, 0], [7, 0])]
    assert [n for rows in cut_after(0, pieces) for n in rows.lengths] == [2, 4, 1, 2]


def test_percentiles_and_ranges():
    lengths = describe_lengths({**dict.fromkeys(range(1, 100), 1), 1024: 1}, "documents")
    assert lengths.percentiles == {n: n for n in (1, 10, 25, 50, 75, 90, 99)}
    assert lengths.histogram[2] == LengthRange(3, 4, count=2, tokens=7)
    assert lengths.histogram[-2:] == [LengthRange(257, 512, 0, 0), LengthRange(513, 1024, 1, 1024)]


def test_the_unknown_token_of_a_unigram_model(tmp_path):
    tokenizer = streamtok.Tokenizer(streamtok.models.Unigram([("e", -1.0), ("?!", 0.0)], 1))
    inputs = FIXTURES / "corpus" / "sayings.txt"
    streamtok.encode_files(inputs, tmp_path, tokenizer=tokenizer, workers=1)
    stats = streamtok.stats(tmp_path)
    assert stats.unknown_token == "?!"
    assert stats.tokens - stats.unknown_tokens == inputs.read_text("utf-8").count("e")


@pytest.mark.parametrize("format", ["parquet", "datatrove"])
def test_a_high_id_takes_no_memory_for_those_below_it(tmp_path, format):
    highest = 2**31 - 1
    tokenizer = streamtok.Tokenizer(streamtok.models.WordLevel({"a": 3, "?": highest}, "?"))
    (tmp_path / "a.txt").write_text("a\nb\nc\n")
    streamtok.encode_files(
        tmp_path / "a.txt", tmp_path / "out", tokenizer=tokenizer, format=format, eos="none"
    )
    tracemalloc.start()
    try:
        stats = streamtok.stats(tmp_path / "out", workers=1)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    vocabulary = stats.vocabulary
    assert [(token.id, token.count) for token in vocabulary.top] == [(highest, 2), (3, 1)]
    assert [ids.used for ids in vocabulary.ranges] == [1, *[0] * 30, 1]
    assert (stats.unknown_tokens, vocabulary.ranges[-1].max) == (2, highest)
    assert "<svg" in render_page(stats)


def test_an_unfinished_job_is_described_and_flagged(tmp_path):
    stats = streamtok.stats(run_small_job(tmp_path, rank=0, world_size=2))
    assert (stats.complete, stats.documents) == (False, 3)
    assert "not finished" in render_page(stats)


def test_a_job_without_tokens(tmp_path):
    stats = streamtok.stats(run_small_job(tmp_path, [None, "", None, ""]))
    assert (stats.documents, stats.tokens, stats.lengths, stats.unknown_rate) == (4, 0, None, 0)
    assert "<svg" not in render_page(stats)


def test_a_job_without_ids(tmp_path):
    with pytest.raises(StreamtokError, match="has no input_ids"):
        streamtok.stats(run_small_job(tmp_path, fields="length"))


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"\xff" * 12])
@pytest.mark.parametrize("format", FORMATS)
def test_a_damaged_shard_is_named(tmp_path, format, damage):
    out = run_small_job(tmp_path, format=format, eos="</s>")
    path = out / f"first-00000{FORMATS[format].suffixes[0]}"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(StreamtokError, match=f"{path.name}.*streamtok verify"):
        streamtok.stats(out, workers=1)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.texts.append(text)


def test_the_page_stands_alone_and_text_stays_text(tmp_path):
    stats = streamtok.stats(run_small_job(tmp_path))
    html = render_page(replace(stats, folder=HOSTILE, tokenizer=HOSTILE, unknown_token=HOSTILE))
    page = Page(html)
    assert page.tags.count("svg") == 4
    assert not {"script", "link", "img"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert "url(" not in html
    assert page.texts.count(repr(HOSTILE)) == 2


def test_a_rare_event_is_not_rounded_to_none():
    shares = (0, 1e-9, 0.00012, 0.05, 0.999, 1)
    assert " ".join(map(percent, shares)) == "0% <0.001% 0.012% 5.00% 99.9% 100%"
