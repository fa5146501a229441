"""Which line of a CSV file is its header, which quotes are stray, and how rows are numbered."""

import pytest
from support.jobs import encode, stored_texts
from support.reading import read, scan, texts

from streamtok import StreamtokError, kernel, open_tokens
from streamtok.corpus.formats import csv  # noqa: F401 (it looks for the kernel on import)


@pytest.fixture(params=["kernel", "python"])
def parser(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(kernel, "AVAILABLE", False)


@pytest.mark.parametrize(
    "content",
    [
        "body\na\ntext\nb",
        "body\n\ntext\nb",
        "#tag\ntext\nb",
        'id,body\n1,"a\n\nid,text\n"\n2,b',
        "id,kind,body\n1,image,\n2,text,Hello\n3,image,",
        "name,kind,body\nann,image,\nbob,text,Hello",
        "name,kind\n\nann,text\n\nbob,image",
        "name,kind,body\nann,text\nbob,image,Hello",
        "name,body\nann,well, text, maybe\nbob,no",
        "name,body\nann,a;text\nbob,b;c",
        "#,kind\na,text\nb,image",
        "# name,kind\nann,text\nbob,image",
        "Survey\nname,kind\nann,\nbob,text",
        "1,call\n2,\n3,text\n4,email",
        "1,\n2,text\n3,email",
    ],
)
def test_a_row_is_not_taken_for_the_header(content, data):
    (data / "a.csv").write_text(content)
    with pytest.raises(StreamtokError, match=r"names no column 'text'.*--column-names"):
        scan(data / "a.csv")


@pytest.mark.parametrize(
    "above", ["Survey\n\n", "Survey,\n,\n", "# Saved in May, by Ann\n", "May 3, 2024, noon\n"]
)
def test_a_title_that_could_be_no_header(above, data):
    (data / "a.csv").write_text(above + "id,text\n1,\n2,a\n")
    assert texts(data / "a.csv") == ["", "a"]


def test_a_wide_header(parser, data):
    names = [f"feature_{number}" for number in range(50_000)]
    (data / "a.csv").write_text(f"{','.join(names)},text\n{'1,' * len(names)}Hello\n")
    assert read(data / "a.csv", keep="feature_7") == ([{"feature_7": "1", "text": "Hello"}], [])


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("row", ["{n},{text}", "{text},{n}", "{n},{text},{n}"])
@pytest.mark.parametrize("written", [['"Come in', "He stayed", 'It is 5"'], ['"', "word", '"']])
def test_stray_quotes_that_pair_up_are_refused(written, row, separator, parser, data):
    lines = [row.format(n="id", text="text").replace("id", "key", 1)]
    lines += [row.format(n=n, text=text) for n, text in enumerate(written)]
    (data / "a.csv").write_text("\n".join(lines).replace(",", separator))
    rows, problems = read(data / "a.csv")
    assert rows == [] and [problem[:6] for problem in problems] == ["line 2", "line 3", "line 4"]
    assert "--quoting none" in problems[0] and "--quoting excel" in problems[0]
    assert texts(data / "a.csv", quoting="none") == written
    assert len(texts(data / "a.csv", quoting="excel")) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'note\tid\ttext\n\t1\t"a\n\t2\tb"\n'),
        ("a.tsv", 'id\ttext\n1\t"a\n \n\tb\n3\tc"\n'),
        ("a.tsv", 'text\n"a\nb"\n'),
        ("a.csv", 'id,text\n1,"Come in, she said.\n2,He stayed.\n3,It is 5"\n'),
    ],
)
def test_stray_quotes_stop_a_job(name, content, data, out):
    (data / name).write_text(content)
    with pytest.raises(StreamtokError, match=r"line 2: its quotes make one row.*--quoting"):
        encode(data, out)


@pytest.mark.parametrize(
    "row",
    [
        '1,"Dear Ann\nwell, no"',
        '1\t"if a:\n\tb"',
        '1,"a\n\nb"',
        '1,"Hi\nYours,"',
        '1,"It cost\n1,000"',
        '1,"f(\n a,\n b,"',
    ],
)
def test_values_of_several_lines_are_not_stray(row, parser, data):
    (data / "a.csv").write_text(f"id{row[1]}text\n{row}\n")
    assert texts(data / "a.csv") == [row[3:-1]]


def test_a_file_that_doubles_its_quotes_means_them(parser, data):
    (data / "a.csv").write_text('id,text\n1,"""a""\nb"\n2,"Sum\nx,y"\n')
    assert texts(data / "a.csv") == ['"a"\nb', "Sum\nx,y"]


@pytest.mark.parametrize("last", ["c\tz", 'say "c"\tz', 'c\tz"'])
def test_each_line_that_a_stray_quote_takes_in_is_a_bad_row(last, parser, data):
    (data / "a.tsv").write_text(f'id\ttext\tx\n1\t"a\tz\n2\tb\tz\n3\t{last}\n')
    rows, problems = read(data / "a.tsv")
    assert rows == [] and [problem[:6] for problem in problems] == ["line 2", "line 3", "line 4"]
    assert all("--quoting none" in problem for problem in problems)


def test_a_quote_that_takes_in_too_many_lines_spoils_the_file(parser, data):
    (data / "a.csv").write_text('text\n"open\n' + "row\n" * 100_001)
    with pytest.raises(StreamtokError, match=r"line 2: .* up to 100003: .*--quoting none"):
        read(data / "a.csv")


@pytest.mark.parametrize(
    ("between", "kept", "bad", "rows"),
    [
        ('1,"B\n2,C\n3,"D"', [], 3, 3),
        ('1,"B\r\n\r\n2,C\n \n3,"D"', [], 3, 3),
        ('1,"B\n\n2,C"', [], 2, 2),
        ('"two\nlines","bad"!', [], 1, 1),
        ("\n  \n", [], 0, 0),
        (",\n , ,", [], 0, 2),
        ('"",""\n,"\n"', ["", "\n"], 0, 2),
    ],
)
def test_rows_keep_their_numbers(between, kept, bad, rows, parser, data):
    (data / "a.csv").write_bytes(f"id,text\n0,A\n{between}\n9,Z\n".encode())
    for part_size in (None, 1):
        found, problems = read(data / "a.csv", origins=("source_row",), part_size=part_size)
        assert [row["text"] for row in found] == ["A", *kept, "Z"]
        assert (len(problems), found[-1]["source_row"]) == (bad, rows + 1)


@pytest.mark.parametrize("shard_size", [None, 3])
def test_locate_counts_blank_rows_and_lines_that_a_quote_took_in(shard_size, data, out):
    (data / "a.csv").write_text('id,text\n,0\n,\n\n,2\n3,"B\n4,C\n5,"D"\n,6\n,\n')
    assert len(encode(data, out, on_error="skip", shard_size=shard_size).skipped_rows) == 3
    tokens = open_tokens(out)
    assert [str(tokens.locate(row).row) for row in range(3)] == stored_texts(out) == [*"026"]


def test_a_blank_line_in_a_file_with_spaces_after_its_separators(parser, data):
    (data / "a.csv").write_text("id, text\n1, a\n  \n2, b\n")
    assert texts(data / "a.csv") == ["a", "b"]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("id,text", "id,text"),
        ("text,id", "Text,ID\r"),
        ("\ufeffid,text", "\ufeffid,text"),
        ('"id","text"', '\ufeff"id","text"'),
        ("id, text", "id, text"),
        (",text", ",text,,"),
    ],
)
@pytest.mark.parametrize("carry", [True, False])
def test_joined_files_give_the_rows_of_the_separate_ones(first, later, carry, parser, data):
    parts = [f"{first}\ntext,text\n1,a\n", f"{later}\n", f"{later}\n2,text\nid,id\n"]
    for name, part in zip("abc", parts, strict=True):
        (data / f"{name}.csv").write_bytes(part.encode())
    (data / "all.csv").write_bytes("".join(parts).encode())
    expected = read(*(data / f"{name}.csv" for name in "abc"), carry=False)[0]
    for part_size in (None, 1):
        options = {"carry": carry, "origins": ("source_row",), "part_size": part_size}
        rows, problems = read(data / "all.csv", **options)
        assert [row["text"] for row in rows] == [row["text"] for row in expected]
        assert ([row["source_row"] for row in rows], problems) == ([0, 1, 2, 3], [])


def test_a_header_within_a_value_is_text(parser, data):
    (data / "a.csv").write_text('id,text\n1,"A table:\n\nid,text\nand so on"\n')
    assert texts(data / "a.csv") == ["A table:\n\nid,text\nand so on"]


def test_a_repeated_header_of_one_column_is_ambiguous(parser, data):
    (data / "a.csv").write_text("text\na\ntext\nb\n")
    rows, [problem] = read(data / "a.csv")
    assert rows == [{"text": "a"}, {"text": "b"}]
    assert problem.startswith("line 3: it repeats the header") and "--column-names" in problem
    assert texts(data / "a.csv", column_names="text") == ["a", "text", "b"]


def test_a_header_in_another_order_spoils_the_file(parser, data):
    (data / "a.csv").write_text("id,text\n1,a\ntext,id\nb,2\nid,text\n")
    with pytest.raises(StreamtokError, match=r"line 3: .*another order.*--column-names"):
        read(data / "a.csv")
    assert texts(data / "a.csv", column_names="id,text") == ["a", "id", "2"]
