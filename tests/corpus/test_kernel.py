"""The kernel reads what the Python readers do, to the last message."""

import json
import random
from contextlib import suppress

import pytest
from support.kernels import at_most, needs_kernel
from support.reading import (
    damaged,
    random_csv,
    random_jsonl,
    random_object,
    random_txt,
    read,
    trace,
)

from streamtok import kernel
from streamtok.corpus.formats import csv, jsonl, text  # noqa: F401 (they look for the kernel on import)

pytestmark = needs_kernel


def random_values(rng):
    objects = [random_object(rng, {"text": "s", "page": "o"}) for _ in range(rng.randrange(20))]
    start, between, end = rng.choice([("[", ",", "]"), ("[\n", ",\n", "\n]\n"), ("", "\n", "")])
    whole = start + between.join(['{\n"text": "first"}', *objects]) + end
    return damaged(rng, whole.encode(), 0.3)


def random_stray_quotes(rng):
    """Rows of few characters, so that quotes often join lines that look like rows."""
    separator = rng.choice([",", "\t", ", "])
    names = rng.choice([["text"], ["id", "text"], ["text", "id"], ["id", "text", "tags"]])
    values = ["", " ", "a", "a", "b", "a, b", "1", "100", '"', '"a', 'b"', '""', '" "']
    lines = [separator.join(rng.choices(values, k=len(names))) for _ in range(rng.randrange(30))]
    lines = [rng.choice(["", " "]) if rng.random() < 0.1 else line for line in lines]
    return rng.choice(["\n", "\r\n", "\r"]).join([separator.join(names), *lines]).encode()


def random_headers(rng):
    """Rows that are often the header's names, in some spelling and order."""
    names = rng.choice([["text"], ["id", "text"], ["", "text"], ["text", "é", "é"]])
    forms = ["{}", "{}", "{}", '"{}"', " {} ", '\ufeff"{}"', "{}s", '"""{}"']

    def line():
        values = rng.choice([names, names[::-1], rng.choices([*names, "", "1"], k=len(names))])
        written = ",".join(rng.choice(forms).format(value) for value in values)
        return rng.choice([str, str.upper])(written) + rng.choice(["", "", ",", ",text"])

    return "\n".join([",".join(names), *(line() for _ in range(rng.randrange(8)))]).encode()


JSON_OPTIONS = [
    {},
    {"carry": False},
    {"keep": "id,tags,é"},
    {"keep": "page.body,id", "drop": "tags,page.id"},
    {"keep": "page,page.body,text", "origins": ("source_row",)},
    {"template": "{text}{id}", "drop": "É"},
]
INPUTS = {
    "jsonl": (random_jsonl, JSON_OPTIONS),
    "json": (random_values, JSON_OPTIONS),
    "csv": (
        random_csv,
        [
            {},
            {"carry": False},
            {"quoting": "none"},
            {"quoting": "excel"},
            {"origins": ("source_row",)},
        ],
    ),
    "tsv": (random_stray_quotes, [{"origins": ("source_row",)}, {"quoting": "excel"}]),
    "joined.csv": (random_headers, [{"carry": False}, {"column_names": "id,text"}]),
    "txt": (random_txt, [{}, {"separator": "a"}, {"separator": r"\n\n"}, {"whole_files": True}]),
}


def compare(suffix, seed, folder, monkeypatch):
    rng = random.Random(seed)
    make, choices = INPUTS[suffix]
    (path := folder / f"a.{suffix}").write_bytes(make(rng))
    options = rng.choice(choices) | {"part_size": rng.choice([None, None, 50, 700])}
    traces = []
    for available in (False, True):
        monkeypatch.setattr(kernel, "AVAILABLE", available)
        traces.append(trace(path, **options))
    assert traces[0] == traces[1], (seed, options)


@pytest.mark.parametrize("suffix", INPUTS)
def test_random_files(suffix, data, monkeypatch):
    for seed in range(60):
        compare(suffix, seed, data, monkeypatch)


def test_lists_of_numbers(data):
    rng = random.Random(0)
    numbers = ["0", "-0", "10", "0.5", "-12.25", "1e5"]
    lines = []
    for _ in range(3000):
        items = rng.choice([",", ", "]).join(rng.choices(numbers, k=rng.randrange(30)))
        at = rng.randrange(len(items) + 1)
        items = items[:at] + rng.choice(["", *"-.,0 "]) + items[at + rng.randrange(2) :]
        lines.append(f'{{"text": "", "n": [{items}]}}')
    (data / "a.jsonl").write_text("\n".join(lines))
    expected = []
    for line in lines:
        try:
            items = json.loads(line, parse_int=str, parse_float=str)["n"]
        except ValueError:
            continue
        expected.append(f'{{"n": [{", ".join(items)}]}}')
    assert [row["metadata"] for row in read(data / "a.jsonl")[0]] == expected


@pytest.mark.parametrize("isa", ["AVX512", "PORTABLE"])
def test_escapes_at_every_place_of_a_vector(isa, data):
    rng = random.Random(0)
    good = ["a", "é", "n", *(f"\\{letter}" for letter in '\\\\\\"/bfnrt')]
    rare = ["\\u00e9", "\\ud83e\\udded", "\\", "\\x", "\\é", '"', "\t", "\\\t"]
    lines = []
    for _ in range(4000):
        pieces = ["a" * rng.randrange(130), *rng.choices(good, k=rng.randrange(60))]
        pieces.insert(rng.randrange(len(pieces)) + 1, rng.choice(["", rng.choice(rare)]))
        lines.append(f'{{"text": "{"".join(pieces)}", "id": "\\\\"}}')
    (data / "a.jsonl").write_text("\n".join(lines), encoding="utf-8")
    expected = []
    for line in lines:
        with suppress(ValueError):
            expected.append(json.loads(line)["text"])
    with at_most(isa):
        assert [row["text"] for row in read(data / "a.jsonl")[0]] == expected


def test_utf8_is_checked_as_python_does(data):
    rng = random.Random(0)
    edges = (
        b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xec\xed\xee\xef\xf0\xf1\xf3\xf4\xf5\xff"
    )
    values = [
        (b"a" * rng.randrange(70) + bytes([lead, second]) + tail).rjust(64, b"a") + end
        for lead in edges
        for second in edges
        for tail in (b"", b"\x80", b"\x80\xbf", b"\x80\x80\x80")
        for end in (b"", b"a" * 40)
    ]
    (data / "a.csv").write_bytes(b"\n".join([b"text", *values]))
    valid = [value.decode() for value in values if value.decode(errors="ignore").encode() == value]
    assert [row["text"] for row in read(data / "a.csv")[0]] == valid
    with at_most("PORTABLE"):
        assert [row["text"] for row in read(data / "a.csv")[0]] == valid


def test_ordinary_rows_never_reach_python(data, monkeypatch):
    row = {
        "Text": "é\n🧭",
        "id": 2**62,
        "score": 0.1,
        "tags": ["a", None],
        "página": {"n": [1, True]},
    }
    (data / "a.jsonl").write_text(f"{json.dumps(row)}\n" * 3)
    monkeypatch.delattr("streamtok.corpus.formats.json_columns.parse")
    assert len(read(data / "a.jsonl", keep="id,score,tags,página.n")[0]) == 3
