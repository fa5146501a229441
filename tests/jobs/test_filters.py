"""where, the limits on tokens, transform and holdout."""

import csv
import json
import random
from datetime import datetime, timezone

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from support.jobs import (
    byte_tokenizer,
    contents,
    documents,
    encode,
    ids_of,
    manifest_of,
    stored,
    stored_texts,
    write_parquet,
)
from xxhash import xxh64_intdigest

from streamtok import open_tokens
from streamtok.errors import InputError
from streamtok.jobs.reports.stats.measure import stats as measure
from streamtok.shards.origins import UNKNOWN, read_origins
from streamtok.shards.records import load_manifest
from streamtok.storage.folder import Folder

ROWS = [
    {"text": "a", "score": 1, "n": 9, "m": 10, "lang": "en", "ok": True},
    {"text": "bb", "score": 10, "n": 2**60 + 1, "m": 3, "lang": "fr", "ok": False},
    {"text": "ccc", "score": 3.5, "n": -7, "m": -8, "lang": "it's", "ok": True},
    {"text": "dééé", "score": None, "n": 0, "m": None, "lang": "EN", "ok": None},
]
FORMS = ["parquet", "jsonl", "csv"]


def write(folder, form, rows=ROWS):
    path = folder / f"rows.{form}"
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif form == "jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        with open(path, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([rows[0], *map(dict.values, rows)])
    return path


def kept(path, out, where, **options):
    encode(path, out, where=where, overwrite=True, **options)
    return "".join(text[0] for text in stored_texts(out))


CONDITIONS = [
    ("score >= 3", "bc"),
    ("not score >= 3", "a"),
    ('SCORE == 3.5 or lang = "EN"', "cd"),
    ("`lang` in ('en', 'it''s') and ok", "ac"),
    ("score not in (1, 3.5)", "b"),
    ("score between 2 and 9", "c"),
    ("score / 4 > 2.4 or -n % 4 = 3", "bc"),
    ("1 / n < 1", "abc"),
    ("n = 1152921504606846977 or n = 1152921504606846976 - n * 0", "b"),
    ("n < m", "a"),
    ("ok = false", "b"),
    ("ok is not true", "bd"),
    ("lang ilike 'e_' and lang not like 'e%'", "d"),
    ("length(text) = 4", "d"),
    ("score + 0 is null", "d"),
    ((pc.field("score") >= 3) & pc.field("lang").isin(["fr", "en"]), "b"),
    (pc.field("ok") & (pc.field("m") < 0), "c"),
]


@pytest.mark.parametrize("form", FORMS)
def test_a_condition_means_the_same_in_every_format(data, out, form):
    path = write(data, form)
    assert [kept(path, out, where) for where, _ in CONDITIONS] == [rows for _, rows in CONDITIONS]


@pytest.mark.parametrize("form", FORMS[:2])
def test_members_and_lists(data, out, form):
    rows = [{"text": "a", "meta": {"n": 1, "tags": ["x"]}}, {"text": "b", "meta": {"n": 2}}]
    path = write(data, form, rows)
    assert kept(path, out, pc.field("meta", "n") > 1) == "b"
    assert kept(path, out, "meta.tags is null") == "b"
    assert kept(path, out, "length(meta.tags) = 1") == "a"
    assert kept(path, out, "length(meta.tags) = 1", keep="meta.tags") == "a"
    assert "tags" in str(stored(out).drop_columns("input_ids").to_pylist())


def test_types_of_tables(data, out):
    columns = {
        "p": pa.array([0.7, 0.6], pa.float32()),
        "h": pa.array([2**64 - 1, 1], pa.uint64()),
        "date": [datetime(year, 1, 1, tzinfo=timezone.utc) for year in (2024, 2020)],
        "comment": pa.array(["x", "y"]).dictionary_encode(),
    }
    path = write_parquet(data / "a.parquet", ["a", "b"], columns)
    for where in (
        "p >= 0.7",
        "h > 5",
        "h % 2 = 1 and h != 1",
        "date > '2023-05-01'",
        "comment = 'x'",
    ):
        assert kept(path, out, where) == "a"


def test_inputs_of_several_formats_store_what_they_would_without_it(data, out, tmp_path):
    write(data, "parquet", [{"text": "p", "score": 5}]), write(data, "jsonl")
    (data / "z.txt").write_text("has no score")
    assert kept([*data.iterdir()], out, "score > 3") == "bcp"
    assert stored(out)["score"].to_pylist() == [None, None, 5]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("scor > 3", "no input has a column 'scor'"),
        (pc.field("scor") > 3, "no input has a column 'scor'"),
        ("lang = en", "no input has a column 'en'"),
        ("lang > 3", "line 1: where cannot test it, since 'en' is not a number"),
        ("\"lang\" = 'en' and ok", "is a string"),
        ("random() < score", "does not support 'random'"),
        ("score in (select 1)", "does not support"),
        ("score = null", "is null"),
        ("1 < score < 5", "do not chain"),
        ('length("text") > n', "is a string"),
        ("score >", "cannot be parsed"),
        ("score > 3 lang = 'en'", "cannot be parsed"),
        ("lang = 'en", "cannot be parsed"),
        ("ok; ok", "one condition"),
        ("", "where"),
        ("1 = 1", "names no column"),
        ("(" * 5000 + "ok" + ")" * 5000, "too deeply"),
        ("ok or " * 20_000 + "ok", "longer than"),
        (len, "transform"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_conditions(data, out, where, message):
    with pytest.raises(InputError, match=message):
        encode(write(data, "jsonl"), out, where=where)


def test_a_value_that_is_no_number_is_a_bad_row_unless_guarded(data, out):
    path = write(
        data, "jsonl", [{"text": t, "n": n} for t, n in zip("abc", (5, "n/a", 6.5), strict=True)]
    )
    assert kept(path, out, "n != 'n/a' and n > 1") == "ac"
    report = encode(path, out, where="n > 6", on_error="skip", overwrite=True)
    assert (report.rows, report.dropped_rows) == (1, {"where": 1})
    assert "line 2" in report.skipped_rows[0]


def test_only_json_and_csv_have_text_that_stands_for_other_values(data, out):
    """The small files are read as one unit, and still each by the rules of its format."""
    for form in FORMS:
        write(data, form, [{"text": form, "a": "9", "b": "10", "tags": "[1, 2]", "lang": ""}])
    assert kept([*data.iterdir()], out, "a < b") == "cj"
    assert kept([*data.iterdir()], out, pc.field("a") < pc.field("b")) == "cj"
    assert kept([*data.iterdir()], out, "length(tags) = 2") == "cj"
    assert kept([*data.iterdir()], out, "json_array_length(tags) = 2 and a + 0 < b") == "cjp"
    assert kept([*data.iterdir()], out, "lang is null") == "c"
    assert kept([*data.iterdir()], out, "lang != 'en'") == "jp"
    assert kept([*data.iterdir()], out, "lang = ''") == "cjp"


@pytest.mark.parametrize("form", FORMS)
def test_the_text_to_encode_is_never_a_list(data, out, form):
    assert kept(write(data, form, [{"text": "[1]"}, {"text": "a"}]), out, "length(text) = 3") == "["


def test_workers_that_are_forked_after_a_condition_has_run(data, out):
    for seed in range(4):
        write_parquet(data / f"{seed}.parquet", documents(50, seed), {"n": range(50)})
    for workers in (1, 2):
        report = encode(data, out, where="n < 10", workers=workers, shard_size=2000, overwrite=True)
        assert (report.rows, report.dropped_rows) == (40, {"where": 160})


def test_dropping_every_row_warns_and_another_condition_is_another_job(data, out):
    path = write(data, "csv")
    with pytest.warns(UserWarning, match="every row was dropped: check where"):
        assert "every row" in str(encode(path, out, where=pc.field("m").isin(range(99, 999))))
    with pytest.raises(InputError, match="holds a job with where"):
        encode(path, out, where=pc.field("m").isin([*range(99, 500), 3, *range(501, 999)]))


def test_limits_count_tokens_as_stored_but_for_padding(data, out):
    path = write_parquet(data / "a.parquet", ["x", None, "xx", "xxx", "xxxxxxx"])

    def lengths(**options):
        report = encode(path, out, overwrite=True, **options)
        found = [len(ids) for ids in stored(out)["input_ids"].to_pylist()]
        assert (report.tokens, report.null_rows) == (sum(found), 0)
        return found, report.dropped_rows

    both = {"min_tokens": 2, "max_tokens": 1}
    assert lengths(min_tokens=3, max_tokens=4, eos="</s>") == ([3, 4], both)
    assert lengths(min_tokens=3, max_tokens=4, max_length=4, truncation=True)[0] == [3, 4]
    overflow = {"fields": "input_ids,overflow_to_sample_mapping", "max_length": 2}
    assert lengths(min_tokens=2, max_tokens=3, truncation=True, **overflow) == ([2, 2, 1], both)
    tokenizer = byte_tokenizer()
    tokenizer.enable_padding(length=8)
    assert lengths(min_tokens=2, max_tokens=3, padding=True, tokenizer=tokenizer)[1] == both
    report = encode(path, out, overwrite=True, fields="length", max_tokens=2)
    assert report.tokens == 3


def origins(out):
    folder = Folder.at(out)
    return read_origins(folder, load_manifest(folder).outputs()[0]).numbers.tolist()


def test_a_transform_changes_rows_and_columns(data, out):
    def change(table):
        table = table.take([2, 0, 0]).drop_columns(["n", "m", "ok", "score"])
        table = table.set_column(0, "text", pc.utf8_upper(table["text"]))
        return table.append_column("size", pc.utf8_length(table["text"]))

    options = {"transform": change, "transform_id": "v1", "fields": "input_ids"}
    report = encode(write(data, "parquet"), out, **options)
    assert stored_texts(out) == ["CCC", "A", "A"]
    assert stored(out).column_names == ["lang", "size", "input_ids"]
    assert (report.dropped_rows, report.added_rows) == ({"transform": 2}, 1)
    assert origins(out) == [2, 0, 0]
    assert encode(data, out, **options).kept_shards == 1
    with pytest.raises(InputError, match="transform_id='v1', not 'v2'"):
        encode(data, out, **options | {"transform_id": "v2"})


@pytest.mark.parametrize("form", FORMS)
def test_a_transform_has_columns_for_an_output_of_ids(data, out, form):
    def other(table):
        return {"text": table["lang"][::-1]}

    options = {"format": "megatron", "keep": "lang", "where": "n > 0"}
    report = encode(write(data, form), out, transform=other, transform_id="x", **options)
    assert (report.rows, report.tokens, origins(out)) == (2, 4, [UNKNOWN] * 2)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda table: None, "must return a pyarrow Table"),
        (lambda table: table.drop_columns("text"), "a column 'text'"),
        (lambda table: table["nothing"], "transform raised KeyError"),
        (lambda table: table.append_column(table["text"][0].as_py(), table["text"]), "first rows"),
    ],
)
def test_bad_transforms(data, out, function, message):
    write_parquet(data / "a.parquet", ["a"]), write_parquet(data / "b.parquet", ["b"])
    with pytest.raises(InputError, match=message):
        encode(data, out, transform=function, transform_id="x")
    with pytest.raises(InputError, match="needs transform_id"):
        encode(data, out, transform=function)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("key", [None, "site"])
def test_holdout_goes_by_the_documented_hash(data, out, form, key):
    rows = [{"text": text, "site": at % 30} for at, text in enumerate(documents(100) * 2)]
    report = encode(write(data, form, rows), out, holdout=0.25, holdout_key=key)
    held = [xxh64_intdigest(str(row[key or "text"]).encode()) < 2**62 for row in rows]
    for side, wanted in (("train", False), ("validation", True)):
        texts = [row["text"] for row, is_held in zip(rows, held, strict=True) if is_held == wanted]
        assert stored_texts(out / side) == texts
        assert f"In {side}/: {len(texts)} rows" in str(report)
    assert (report.documents, report.rows, report.dropped_rows) == (200, 200, {})
    assert report.output == str(out)


def test_holdout_with_ranks_shuffle_resume_and_overwrite(data, out, tmp_path):
    for seed in range(3):
        write_parquet(data / f"{seed}.parquet", documents(50, seed))
    options = {"holdout": 0.2, "shuffle": 1, "transform": lambda t: t, "transform_id": "same"}
    encode(data, tmp_path / "alone", workers=2, **options)
    done = [encode(data, out, rank=rank, world_size=2, **options).complete for rank in (0, 1)]
    assert done == [False, True]
    for side in ("train", "validation"):
        assert contents(out / side) == contents(tmp_path / "alone" / side)
    assert encode(data, out, **options).encoded_bytes == 0
    for other in ({"holdout": 0.3}, {}):
        with pytest.raises(InputError, match=r"holds a job with holdout=0\.2"):
            encode(data, out, **other)
    assert encode(data, out, holdout=0.3, overwrite=True).rows == 150
    with pytest.raises(InputError, match="without holdout"):
        encode(data, out / "train", holdout=0.3)


@pytest.mark.parametrize("seed", range(6))
def test_rows_written_and_dropped_are_the_rows_read(data, out, seed):
    rng = random.Random(seed)
    rows = [{"text": text, "n": rng.choice([None, *range(9)])} for text in documents(120, seed)]
    low, high, least = rng.randrange(30), rng.randrange(60, 120), rng.randrange(4)
    options = rng.choice([{}, {"shuffle": 1}, {"holdout": 0.3}, {"shard_size": 2000}])
    report = encode(
        write(data, FORMS[seed % 3], rows),
        out,
        where=f"n >= {least}",
        transform=lambda table: table.filter(pc.invert(pc.ends_with(table["text"], "the"))),
        transform_id="x",
        min_tokens=low,
        max_tokens=high,
        **options,
    )
    texts = [r["text"] for r in rows if r["n"] is not None and r["n"] >= least]
    texts = [t for t in texts if not t.endswith("the") and low <= len(ids_of([t])[0]) <= high]
    folders = [out / side for side in report.sides] or [out]
    assert sorted(text for folder in folders for text in stored_texts(folder)) == sorted(texts)
    assert report.rows + sum(report.dropped_rows.values()) == report.documents == len(rows)
    assert report.tokens == sum(map(len, ids_of(texts)))
    counts = [shard["counts"] for folder in folders for shard in manifest_of(folder)["shards"]]
    assert sum(each.get("dropped by where", 0) for each in counts) == report.dropped_rows["where"]


def test_one_column_that_is_said_to_be_tsv_keeps_its_commas(data, out):
    (data / "a.dat").write_text("text\none, two\n")
    encode(data, out, input_format="tsv", quoting="none")
    assert stored_texts(out) == ["one, two"]


@pytest.mark.parametrize("form", FORMS)
def test_rows_without_a_holdout_key_are_counted(form, tmp_path, recwarn):
    rows = [{"text": "a" * (n % 7 + 1), "url": f"u{n}" if n % 4 else None} for n in range(40)]
    options = {"holdout": 0.3, "holdout_key": "url", "min_tokens": 2}
    report = encode(write(tmp_path, form, rows), tmp_path / "out", **options)
    assert "'url' is missing or empty in 10 rows, and all such rows go to train" in report.warning
    assert any("is missing or empty" in str(each.message) for each in recwarn)
    for side in report.sides.values():
        assert measure(side.output, workers=1).documents == side.rows


@pytest.mark.parametrize("options", [{}, {"shuffle": 1, "pack": 4}])
def test_a_transform_that_loses_origins_is_named(options, tmp_path):
    options = options | {"transform": lambda t: t.select(["text"]), "transform_id": "a"}
    with pytest.warns(UserWarning, match="4 rows that locate cannot trace"):
        encode(write(tmp_path, "jsonl"), tmp_path / "out", **options)
    with pytest.raises(InputError, match=r"the transform .* without its '__row__'"):
        open_tokens(tmp_path / "out").locate(0)
