"""Corpora whose text is not one flat column, or not one row a line."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.jobs import encode, stored, stored_texts
from support.reading import read, scan, texts

from streamtok import StreamtokError
from streamtok.corpus.interface import BadFileError

TEXTS = ["one ]}", 'two "\\', "", "雨\n" * 30]
ROWS = [{"text": text, "n": [{"text": at}]} for at, text in enumerate(TEXTS)]
SAVED_AS = [
    lambda text: text,
    lambda text: "\ufeff\n" + text.replace("\n", "\r\n") + "\r\n\r\n",
    lambda text: text.replace("\n", "\r"),
]
JSON_FORMS = {
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2),
    "an object a line": "[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]",
    "commas first": "[" + "\n,".join(map(json.dumps, ROWS)) + "\n]",
    "two arrays": f"{json.dumps(ROWS[:1])}\n{json.dumps(ROWS[1:])}",
    "indented objects": "\n".join(json.dumps(row, indent="\t") for row in ROWS),
    "objects on one line": "".join(map(json.dumps, ROWS)),
}


def write_rows(path, rows):
    if path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    elif path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        table = pa.Table.from_pylist(rows)
        with pa.ipc.new_file(path, table.schema) as writer:
            writer.write_table(table)
    return path


@pytest.mark.parametrize("form", JSON_FORMS)
def test_json_that_is_not_lines(form, data):
    expected = [{"text": row["text"], "metadata": json.dumps({"n": row["n"]})} for row in ROWS]
    for saved_as in SAVED_AS:
        content = saved_as(JSON_FORMS[form]).encode()
        (data / "a.json").write_bytes(content)
        (data / "a.json.gz").write_bytes(gzip.compress(content))
        assert read(data / "a.json") == read(data / "a.json.gz", part_size=7) == (expected, [])


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("wrap", [list, lambda rows: rows[0]])
def test_a_first_object_longer_than_the_scan_reads(wrap, indent, data):
    (data / "a.json").write_text(json.dumps(wrap([{"text": "a" * 200_000}]), indent=indent))
    assert texts(data / "a.json") == ["a" * 200_000]


@pytest.mark.parametrize("gap", ["\n", "\r\n  ", " \n\n"])
def test_an_array_may_have_its_first_line_end_anywhere(gap, data):
    words = '[ { "text" : "a" , "n" : { "m" : [ { } , { } ] } } , { "text" : "b" } ]'.split(" ")  # noqa: SIM905
    for at in range(len(words)):
        (data / "a.json").write_bytes(gap.join([" ".join(words[:at]), *words[at:]]).encode())
        assert texts(data / "a.json") == ["a", "b"]


def test_an_array_that_begins_with_null(data):
    (data / "a.json").write_text('[\n null,\n {"text": "a"},\n {"text": "b"}\n]')
    rows, (problem,) = read(data / "a.json")
    assert len(rows) == 2 and "(row 0): it holds null" in problem


def test_an_empty_array_has_no_rows(data):
    (data / "a.json").write_text("[ ]\n")
    assert texts(data / "a.json") == []


def test_a_bad_item_is_named_by_line_and_row(data):
    (data / "a.json").write_text('[\n{"text": "a"}, 7,\n{"text": nul},\n{"text": "b"}]')
    rows, problems = read(data / "a.json", origins=("source_row",))
    assert [(row["text"], row["source_row"]) for row in rows] == [("a", 0), ("b", 3)]
    assert [problem[:24] for problem in problems] == [
        "line 2 (row 1): it holds",
        "line 3 (row 2): it is no",
    ]


@pytest.mark.parametrize("end", ["", ",", ', {"text": "b', ', {"text": "b}, {"text": "c"}]'])
def test_an_array_that_never_ends_is_damaged(end, data):
    (data / "a.json").write_text('[{"text": "a"}' + end)
    with pytest.raises(BadFileError, match="cut short"):
        read(data / "a.json")


@pytest.mark.parametrize(
    "first", ["[1]", '[{"text": "x"}]', "[INFO] start", '{"text":', '{"text": "cu']
)
def test_lines_after_a_bad_first_one_are_still_lines(first, data):
    (data / "a.jsonl").write_text(first + '\n{"text": "a"}' * 2)
    rows, (problem,) = read(data / "a.jsonl")
    assert len(rows) == 2 and problem.startswith("line 1: ")


def test_a_line_without_the_text_is_null_however_late_the_first_text_comes(data):
    (data / "a.jsonl").write_text('{"gone": 1}\n' * 100_000 + '{"text": "a"}\n{}')
    assert texts(data / "a.jsonl", carry=False)[-3:] == [None, "a", None]
    with pytest.raises(StreamtokError, match=r"no field 'body' in any line.*'gone'"):
        scan(data / "a.jsonl", column="body")


PAGES = [
    {"page": {"about": {"lang": "en", "n": 1}, "body": "a"}, "id": 1},
    {"page": None, "id": 2},
    {"page": {"body": "c", "about": None}, "id": 3},
]


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "jsonl"])
def test_nested_fields(suffix, data):
    path = write_rows(data / f"a.{suffix}", PAGES)
    options = {"drop": "metadata"} if suffix == "jsonl" else {}
    assert read(path, column="Page.BODY", keep="page.about.lang,id", **options)[0] == [
        {"Page.BODY": "a", "page.about.lang": "en", "id": 1},
        {"Page.BODY": None, "page.about.lang": None, "id": 2},
        {"Page.BODY": "c", "page.about.lang": None, "id": 3},
    ]
    first = read(path, column="page.body", drop="page.about.n")[0][0]
    del first["page.body"]
    others = json.loads(first["metadata"]) if suffix == "jsonl" else first
    assert others == {"page": {"about": {"lang": "en"}}, "id": 1}
    whole = read(path, column="page.body", keep="page")[0][0]["page"]
    assert (json.loads(whole) if suffix == "jsonl" else whole) == PAGES[0]["page"]
    with pytest.raises(StreamtokError, match=r"'page\.about\.lang', .*'page\.body'"):
        scan(path, column="page.text")


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "jsonl"])
def test_a_column_with_a_dot_in_its_name_wins(suffix, data):
    path = write_rows(data / f"a.{suffix}", [{"a": {"b": "nested"}, "a.b": "flat"}])
    assert texts(path, column="a.b") == ["flat"]


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "jsonl"])
def test_a_template(suffix, data):
    rows = [
        {"title": "A {b}", "page": {"text": "x"}, "n": 7, "url": "u"},
        {"title": None, "page": {"text": "y"}, "n": 8, "url": "u"},
        {"title": None, "page": None, "n": None, "url": "u"},
    ]
    path = write_rows(data / f"a.{suffix}", rows)
    template = r"{Title}\n\t{{{n}}} {page.text}\\n"
    assert texts(path, template=template) == ["A {b}\n\t{7} x\\n", "\n\t{8} y\\n", None]
    assert scan(path, template=template).schema.names == [
        "metadata" if suffix == "jsonl" else "url"
    ]
    first = read(path, template=template, keep="text,title,n")[0][0]
    assert (first["text"][:6], first["title"], first["n"]) == ("A {b}\n", "A {b}", 7)
    with pytest.raises(StreamtokError, match=r"'titel'.*'title'"):
        scan(path, template="{titel}")


@pytest.mark.parametrize("template", ["", "text", "{}", "{a", "{a!r}", "{a:>9}", "{a[0]}"])
def test_a_template_takes_only_names(template, data):
    with pytest.raises(StreamtokError, match="write each column as"):
        scan(template=template)


@pytest.mark.parametrize("part_size", [None, 5])
@pytest.mark.parametrize(
    ("separator", "content"),
    [
        ("<|end|>", "<|end|> \n One.\nTwo. \n\t\n<|end|>\n \n<|end|>Three.<|end|>\n"),
        (r"\n\n", " One.\nTwo. \n\n\n\n\nThree."),
    ],
)
def test_documents_between_separators(separator, content, part_size, data):
    for saved_as in SAVED_AS[:2]:
        (data / "a.txt").write_bytes(saved_as(content).encode())
        assert texts(data / "a.txt", separator=separator, part_size=part_size) == [
            " One.\nTwo. ",
            "Three.",
        ]


@pytest.mark.parametrize("option", [{"separator": ";"}, {"quoting": "none"}, {"column_names": "a"}])
def test_an_option_for_another_kind_of_file_is_refused(option, data):
    with pytest.raises(StreamtokError, match="no input is that"):
        scan(write_rows(data / "a.jsonl", ROWS), **option)


@pytest.mark.parametrize("separator", ",\t;")
@pytest.mark.parametrize("header", ["", "Label,Text\n"])
def test_csv_without_a_header(header, separator, data):
    content = (header + '0,"a\nb"\n1,text\n').replace(",", separator)
    (data / "a.csv").write_bytes(b"\xef\xbb\xbf" + content.encode())
    rows, _ = read(data / "a.csv", column_names="label,text")
    assert rows == [{"label": "0", "text": "a\nb"}, {"label": "1", "text": "text"}]


@pytest.mark.parametrize(
    "title", ["Answers\n", "Answers;;\nMay 3, 2024, noon;;\n;;\n", '"Big" one\n', "# a;b;c\n"]
)
def test_csv_with_a_title(title, data):
    for saved_as in SAVED_AS:
        (data / "a.csv").write_bytes(saved_as(title + "id;text\n1;a, b\n2;c\n").encode())
        assert texts(data / "a.csv") == ["a, b", "c"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.jsonl",
            b'{"text": "0"}\n\n{bad\n' + b"".join(b'{"text": "%d"}\n' % n for n in range(2, 30)),
        ),
        ("a.csv", b'text\n0\n\n"bad"!\n' + b"".join(b'"%d\n"\n' % n for n in range(2, 30))),
        ("a.txt", b"0\n\n\xff\n" + b"".join(b"%d\n" % n for n in range(2, 30))),
        ("a.parquet", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_origins_are_not_shifted_by_bad_rows(name, content, data, out):
    if content:
        (data / name).write_bytes(content)
    else:
        values = [b"\xff" if n == 1 else b"%d" % n for n in range(30)]
        pq.write_table(pa.table({"text": values}), data / name, row_group_size=7)
    encode(data, out, fields="input_ids,source_file,source_row", on_error="skip", shard_size=40)
    assert (
        stored(out)["source_row"].to_pylist()
        == [*map(int, stored_texts(out))]
        == [0, *range(2, 30)]
    )
    assert set(stored(out)["source_file"].to_pylist()) == {str(data / name)}


def test_features_of_datasets_are_kept(data, out):
    from datasets import ClassLabel, Dataset, Features, Value

    label = ClassLabel(names=["no", "yes"])
    page = {"body": Value("string"), "label": label, "url": Value("large_string")}
    rows = {"page": [{"body": "a", "label": 1, "url": "u"}], "tags": [[0]], "n": [1]}
    dataset = Dataset.from_dict(rows, Features({"page": page, "tags": [label], "n": Value("int8")}))
    dataset.to_parquet(data / "a.parquet")
    for source in (data, dataset):
        encode(source, out, column="page.body", overwrite=True)
        features = Features.from_arrow_schema(stored(out).schema)
        assert features["page"] == {"label": label, "url": Value("string")}
        assert features["tags"] == dataset.features["tags"]
    schema = scan(data / "a.parquet", column="page.body", keep="page.label").schema
    assert Features.from_arrow_schema(schema) == {"page.label": label}
    assert not scan(data / "a.parquet", column="page.body", keep="n").schema.metadata


@pytest.mark.parametrize("nested", [False, True])
def test_class_labels_that_disagree(nested, data):
    from datasets import ClassLabel, Features, Value

    def write(name, *classes):
        label = ClassLabel(names=list(classes))
        features = Features(
            {"text": Value("string"), "label": {"of": [label]} if nested else label}
        )
        pq.write_table(features.arrow_schema.empty_table(), data / name)
        return data / name, features

    (short, _), (long, features) = write("a.pq", "no", "yes"), write("b.pq", "no", "yes", "maybe")
    for paths in ((short, long), (long, short)):
        assert Features.from_arrow_schema(scan(*paths).schema)["label"] == features["label"]
    for classes in (("yes", "no"), ("no", "yes", "never")):
        other, _ = write("c.pq", *classes)
        with pytest.raises(StreamtokError, match=r"'label' numbers its labels .*--drop label"):
            scan(short, long, other)
    assert scan(short, long, other, drop="label").schema.names == []
