"""Which columns reach the shards."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.jobs import EOS, encode, shard_paths, stored, stored_texts, write_parquet

from streamtok import StreamtokError


def carried(data, out, **options):
    encode(data, out, fields="input_ids", **options)
    return stored(out).drop_columns("input_ids").to_pylist()


def write_records(path, *records):
    path.write_text("\n".join(map(json.dumps, records)))


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["id", "url"]),
        ({"keep": "text"}, ["text", "id", "url"]),
        ({"keep": "id"}, ["id"]),
        ({"keep": ["text", "url"]}, ["text", "url"]),
        ({"keep": "text", "drop": "URL"}, ["text", "id"]),
    ],
)
def test_keep_and_drop(options, names, data, out):
    row = {"text": "a", "id": 1, "url": "u"}
    write_parquet(data / "a.parquet", ["a"], {"id": [1], "url": ["u"], "input_ids": ["stale"]})
    assert carried(data, out, **options) == [{name: row[name] for name in names}]
    assert stored_texts(out) == ["a"]


def test_all_shards_share_one_schema(data, out):
    tags = pa.array([["x"]], pa.large_list(pa.large_string()))
    write_parquet(data / "a.parquet", ["a"], {"n": pa.array([1], pa.int32()), "tags": tags})
    write_parquet(data / "b.parquet", ["b"], {"tags": [["y"]], "n": [2**40], "a.b": [{"c": 1}]})
    write_parquet(data / "c.parquet", ["c"], {"n": [None]})
    assert carried(data, out) == [
        {"n": 1, "tags": ["x"], "a.b": None},
        {"n": 2**40, "tags": ["y"], "a.b": {"c": 1}},
        {"n": None, "tags": None, "a.b": None},
    ]
    assert len({str(pq.read_schema(path)) for path in shard_paths(out)}) == 1


def test_inputs_that_cannot_share_a_schema_are_refused_before_any_work(data, out):
    write_parquet(data / "a.parquet", ["a"], {"id": [1]})
    write_parquet(data / "b.parquet", ["b"], {"id": ["one"]})
    with pytest.raises(StreamtokError, match=r"'id' is int64 in \S+a.parquet but string in \S+b"):
        encode(data, out)
    assert not out.exists()
    assert encode(data, out, drop="id").rows == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": "body"}, "no column 'body'. Set column to one of the text columns: 'text'"),
        ({"column": "id"}, "'id' is not text"),
        ({"column": "TEXT"}, "no column 'TEXT'.*'text', 'Text'"),
        ({"keep": "url"}, "no column 'url' to keep: only 'text', 'id'"),
        ({"drop": "url"}, "no column 'url' to drop"),
    ],
)
def test_a_wrong_column_name_is_answered_with_the_right_ones(options, message, data, out):
    write_parquet(data / "a.parquet", ["a"], {"id": [1], "Text": ["b"]})
    with pytest.raises(StreamtokError, match=message):
        encode(data, out, **options)


def test_the_other_fields_of_json_lines_go_into_metadata(data, out):
    others = [{"id": 2**70, "metadata": {"é": [1.5]}}, {}, {"id": "007", "odd": "\ud800"}]
    write_records(data / "a.jsonl", *({"text": "a"} | fields for fields in others))
    assert [json.loads(row.pop("metadata")) for row in carried(data, out)] == others
    rows = carried(data, out, drop="id,odd", overwrite=True)
    assert rows[2] == {"metadata": "{}"}
    assert carried(data, out, drop="metadata", keep="text", overwrite=True)[0] == {"text": "a"}
    with pytest.raises(StreamtokError, match="'metadata' cannot be kept"):
        encode(data, out, keep="metadata")


BEYOND_COLUMNS = ["1e400", "-1E-400", "3.14159265358979323846", str(2**64), "9" * 5000]


def test_metadata_spells_numbers_as_the_input_does(data, out):
    numbers = [*BEYOND_COLUMNS, "-0", "1.50", "1e2", "NaN"]
    others = [f'{{"n": {number}, "deep": [{{"n": {number}}}, "1", null]}}' for number in numbers]
    others.append(f'{{"n": {"[" * 600}1.0{"]" * 600}}}')
    (data / "a.jsonl").write_text("\n".join(f'{{"text": "a", {rest[1:]}' for rest in others))
    assert [row["metadata"] for row in carried(data, out)] == others


@pytest.mark.parametrize("number", BEYOND_COLUMNS, ids=lambda number: number[:9])
def test_a_kept_number_that_no_column_holds_stays_text(number, data, out, monkeypatch):
    lines = (f'{{"text": "a", "n": {n}, "list": [{n}]}}' for n in ("0.50", number))
    (data / "a.jsonl").write_text("\n".join(lines))
    rows = carried(data, out, keep="n,list", drop="metadata")
    assert rows == [{"n": n, "list": f"[{n}]"} for n in ("0.50", number)]
    monkeypatch.setattr("streamtok.corpus.formats.jsonl._SAMPLE_BYTES", 10)
    with pytest.raises(StreamtokError, match=f"line 2: 'n' is {number[:9]}.* of double"):
        encode(data, out, keep="n", overwrite=True)


def test_kept_numbers_are_doubles_however_a_double_was_printed(data, out):
    numbers = "[0.10000000000000001, 0.500000000000000000000, -0.0, 0e999, 5e-324, 1E+308, 7]"
    (data / "a.jsonl").write_text(f'{{"text": "a", "n": {numbers}}}')
    assert carried(data, out, keep="n")[0]["n"] == json.loads(numbers)


def test_kept_fields_get_columns_of_their_own(data, out):
    write_records(
        data / "a.jsonl",
        {"text": "a", "n": 1, "day": "2024-01-01", "tags": [], "mixed": 1, "rest": 0},
        {"text": "b", "N": 0.5, "tags": ["x"], "mixed": {"k": "v"}},
    )
    write_records(data / "b.jsonl", {"text": "c", "n": 3})
    assert [list(row.values()) for row in carried(data, out, keep="n,day,tags,mixed")] == [
        [1.0, "2024-01-01", [], "1", '{"rest": 0}'],
        [0.5, None, ["x"], '{"k": "v"}', "{}"],
        [3.0, None, None, None, "{}"],
    ]


def test_a_kept_field_that_changes_type_later_is_named(data, out, monkeypatch):
    monkeypatch.setattr("streamtok.corpus.formats.jsonl._SAMPLE_BYTES", 10)
    write_records(data / "a.jsonl", {"text": "a", "n": 1}, {"text": "b", "n": 1.5})
    with pytest.raises(StreamtokError, match=r"line 2: 'n' is 1.5, but .* int64"):
        encode(data, out, keep="n")


def test_keep_may_name_the_metadata_column(data, out):
    (data / "a.jsonl").write_text('{"text": "a", "id": 1, "url": "u"}')
    assert carried(data, out, keep="id,metadata") == [{"id": 1, "metadata": '{"url": "u"}'}]


@pytest.mark.parametrize("option", ["keep", "drop"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.txt", "a.parquet"])
def test_a_name_that_no_input_has_is_refused_before_any_work(name, option, data, out):
    row = {"text": "a", "email": "a@example.org"}
    content = {"a.json": json.dumps([row]), "a.csv": "text,email\na,b"}
    (data / name).write_text(content.get(name, json.dumps(row)))
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist([row]), data / name)
    (data / "b.jsonl").write_text('{"text": "emial"}')
    with pytest.raises(StreamtokError, match=f"no column 'emial' to {option}: only 'text'"):
        encode([data / name, data / "b.jsonl"], out, **{option: "emial"})
    assert not out.exists()


def test_drop_is_checked_for_a_format_of_ids_too(data, out):
    write_records(data / "a.jsonl", {"text": "a", "email": "b"})
    with pytest.raises(StreamtokError, match="no column 'emial' to drop"):
        encode(data, out, drop="emial", format="megatron", eos=EOS)
    assert encode(data, out, drop="email", format="megatron", eos=EOS).rows == 1


def test_a_field_may_first_appear_anywhere(data, out, monkeypatch):
    monkeypatch.setattr("streamtok.corpus.formats.jsonl._SAMPLE_BYTES", 20)
    monkeypatch.setattr("streamtok.corpus.named_columns._LONG_SEARCH_BYTES", 200)
    early, late = [{"text": "a"}] * 30, {"text": "b", "Email": None, "user": {"ip": 1}, "n": 7}
    write_records(data / "a.jsonl", *early)
    write_records(data / "b.jsonl", *early, late)
    write_parquet(data / "c.parquet", ["c"], {"url": ["u"]})
    with pytest.warns(UserWarning, match="the rest is searched"):
        rows = carried(sorted(data.iterdir()), out, drop="email,user.ip,url", keep="n")
    assert rows[60] == {"n": "7", "metadata": '{"user": {}}'}


def test_drop_removes_a_field_in_every_letter_case(data, out):
    write_records(
        data / "a.jsonl", {"text": "a", "email": 0}, {"text": "a", "Email": 1, "EMAIL": 2}
    )
    write_parquet(data / "b.parquet", ["b"], {"Email": [1], "EMAIL": [2]})
    rows = carried(sorted(data.iterdir()), out, drop="email")
    assert [[*row.values()] for row in rows] == [["{}"], ["{}"], [None]]


def test_a_member_cannot_be_dropped_from_a_column_that_is_kept_whole(data, out):
    write_records(data / "a.jsonl", {"text": "a", "user": {"ip": 1}})
    with pytest.raises(StreamtokError, match=r"'user' whole, with 'User\.ip' in it"):
        encode(data, out, keep="user", drop="User.ip")


@pytest.mark.parametrize("name", ["a.tsv", "a.TSV.gz"])
def test_a_tsv_file_of_one_column_keeps_its_commas(name, data, out):
    with pa.output_stream(data / name) as file:
        file.write(b"text\nyes,\nwell, no\n")
    encode(data, out)
    assert stored_texts(out) == ["yes,", "well, no"]


def test_a_column_that_parquet_cannot_hold_is_refused_before_work_starts(data, out):
    table = pa.table({"text": ["a"], "extra": [{}]})
    with pa.ipc.new_file(data / "a.arrow", table.schema) as file:
        file.write_table(table)
    with pytest.raises(StreamtokError, match="cannot store column 'extra'"):
        encode(data, out)
    assert not out.exists()
    assert encode(data, out, format="arrow").rows == 1


def test_an_inputs_column_is_never_taken_for_a_field(data, out):
    columns = {"input_ids": [[9]] * 40, "overflow_to_sample_mapping": ["x"] * 40}
    write_parquet(data / "a.parquet", ["a"] * 40, columns)
    with pytest.raises(StreamtokError, match="have a column 'input_ids'"):
        encode(data, out, fields="length")
    assert carried(data, out) == [{"overflow_to_sample_mapping": "x"}] * 40


@pytest.mark.parametrize("shuffle", [None, 1])
@pytest.mark.parametrize("value", ["x", 7, [7]])
@pytest.mark.parametrize(
    "name",
    [
        "__shuffle_key__",
        "seq_lengths",
        "metadata",
        "offset_mapping",
        "word_ids.list.element",
        "input_ids.list",
        "input_ids.list.element",
    ],
)
def test_a_column_may_have_a_name_that_the_job_uses_itself(name, value, shuffle, data, out):
    kind = {str: pa.string(), int: pa.int32(), list: pa.list_(pa.int32())}[type(value)]
    write_parquet(data / "a.parquet", ["a", "b", "c"], {name: pa.array([value] * 3, kind)})
    assert carried(data, out, shuffle=shuffle) == [{name: value}] * 3
    assert sorted(stored_texts(out)) == ["a", "b", "c"]
