"""Skipping bad rows: each is named, each good one is used once, and many cost little."""

import pickle
import random

import pyarrow as pa
import pytest
from support.jobs import encode, manifest_of, stored_texts

from streamtok import StreamtokError, Tokenizer, models, open_tokens
from streamtok.corpus import Problem
from streamtok.errors import RowError
from streamtok.jobs.reports.verify import verify
from streamtok.jobs.scan.chain import OperatorChain
from streamtok.jobs.scan.timers import Timers
from streamtok.pipeline.rows import Rows
from streamtok.pipeline.step import Operator
from streamtok.storage.packed_list import PackedList

ERRORS = {
    "first": lambda bad: RowError(min(bad), bad[min(bad)]),
    "last": lambda bad: RowError(max(bad), bad[max(bad)]),
    "all": RowError.of,
}


def apply_to_good_rows(function, table, skip, texts=()):
    """Run a function of tables as an operator. Return the rows that pass, and the problems."""

    class Checking(Operator):
        name = "check"

        def apply(self, rows, counts):
            function(rows.table())
            return rows

    chain = OperatorChain([Checking()], Rows.table, Timers(), skip, texts)
    results = chain.feed(Rows.of(table))
    return results, [*chain.take(lambda origin, cause: Problem("", str(origin), cause))[1]]


def search(count, bad, error, skip=True):
    """Return the rows that passed, the problems, and the size of every call."""
    calls = []

    def function(table):
        calls.append(len(rows := table["n"].to_pylist()))
        if found := {at: f"no {row}" for at, row in enumerate(rows) if row in bad}:
            raise ERRORS[error](found)

    tables, problems = apply_to_good_rows(function, pa.table({"n": range(count)}), skip)
    return [table["n"].to_pylist() for table in tables], problems, calls


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("share", [0.01, 0.5, 1])
def test_each_good_row_is_used_once_and_in_order(error, share):
    bad = {*random.Random(0).sample(range(500), int(500 * share))}
    results, problems, _ = search(500, bad, error)
    assert [row for rows in results for row in rows] == sorted({*range(500)} - bad)
    assert [problem[1:] for problem in problems] == [(str(n), f"no {n}") for n in sorted(bad)]
    _, (problem,), _ = search(500, bad, error, skip=False)
    assert int(problem.place) == (max if error == "last" else min)(bad)


def test_a_bad_row_costs_one_short_call_at_most():
    bad = {*range(0, 4000, 2)}
    assert search(4000, bad, "all")[2] == [4000, 2000]
    calls = search(4000, bad, "first")[2]
    assert len(calls) < len(bad) + 10 and sum(calls) < 15 * 4000


def test_invalid_utf8_is_found_in_one_pass():
    def function(table):
        calls.append(len(table))
        if len(calls) == 1:
            raise RowError(1, "not UTF-8")

    calls, table = [], pa.table({"text": [b"a", b"\xff"] * 50, "image": [b"\xff"] * 100})
    _, problems = apply_to_good_rows(function, table, True, ("text",))
    assert (calls, len(problems)) == ([100, 50], 50)


@pytest.mark.parametrize("coalesce", [False, True])
def test_a_later_bad_row_shows_a_transform_no_row_twice(coalesce, data, out):
    tokenizer = Tokenizer(models.WordLevel({"a": 0, "c": 1, "e": 2}, unk_token="absent"))
    (data / "a.txt").write_text("a")
    (data / "b.txt").write_text("b\nc\nd\ne")
    seen = []

    def reverse(table):
        seen.extend(table["text"].to_pylist())
        return table.take(list(range(len(table)))[::-1])

    options = {"transform": reverse, "transform_id": "1", "coalesce": coalesce}
    report = encode(data, out, tokenizer=tokenizer, on_error="skip", **options)
    assert [seen.count(text) for text in "bcde"] == [1] * 4
    assert (report.documents, report.rows) == (3, 3)
    places = [problem.split(": ")[0] for problem in report.skipped_rows]
    assert places == [f"{data}/b.txt, line 1", f"{data}/b.txt, line 3"]


@pytest.mark.parametrize("columns", [["text"], ["text", "__row__"]])
def test_a_row_is_skipped_with_all_that_a_transform_made_of_it(columns, data, out):
    tokenizer = Tokenizer(models.WordLevel({"a": 0, "c": 1}, unk_token="absent"))
    (data / "a.txt").write_text("a a\nc b\na c")

    def words(table):
        rows = table.to_pylist()
        rows = [row | {"text": word} for row in rows for word in row["text"].split()]
        return pa.Table.from_pylist(rows).select(columns)

    options = {"tokenizer": tokenizer, "transform": words, "transform_id": "1"}
    with pytest.raises(StreamtokError, match="line 2: "):
        encode(data, out, **options)
    assert len(encode(data, out, on_error="skip", **options).skipped_rows) == 1
    assert [int(ids[0]) for ids in open_tokens(out)] == [0, 0, 0, 1]


def test_many_bad_rows_are_all_named_by_a_small_manifest(data, out, monkeypatch):
    monkeypatch.setattr("streamtok.jobs.report._SKIPPED_UNPACKED", 1000)
    (data / "a.txt").write_bytes(b"good\n\xff\n" * 20_000)
    report = encode(data, out, on_error="skip", fields="input_ids")
    assert "Skipped 20,000 bad rows" in str(report) and len(stored_texts(out)) == 20_000
    places = [problem.split(": ")[0] for problem in report.skipped_rows]
    assert places == [f"{data}/a.txt, line {line}" for line in range(2, 40_001, 2)]
    assert len(manifest_of(out)["shards"][0]["skipped"]) == 100
    assert (out / ".streamtok" / "manifest.json").stat().st_size < 50_000
    assert verify(out, workers=1).skipped_rows == 20_000
    assert len(encode(data, out, on_error="skip", fields="input_ids").skipped_rows) == 20_000


def test_a_packed_list_is_a_sequence():
    items = PackedList(int, range(50)) + PackedList(int, range(50, 40_000)) + range(40_000, 40_005)
    items, expected = pickle.loads(pickle.dumps(items)), tuple(range(40_005))
    assert tuple(items) == expected and len(items.plain) == 100
    for index in (0, 100, 20_000, -1, slice(3), slice(99, 30_000, 7), slice(9, 2), slice(5, 1, -1)):
        assert items[index] == expected[index]
    with pytest.raises(IndexError):
        items[40_005]
