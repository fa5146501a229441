"""Reads inputs without a job, and makes random ones."""

import json
import os

from streamtok.corpus import Selection, survey_corpus
from streamtok.corpus.file_kinds import split_name
from streamtok.corpus.interface import BadFileError, InputFile
from streamtok.corpus.opening import reading
from streamtok.corpus.options import CarryOptions, ReadOptions
from streamtok.corpus.schemas import conform
from streamtok.corpus.survey import kind_of
from streamtok.options import build


def scan(*paths, part_size=None, carry=True, origins=(), **options):
    files = [
        InputFile(str(path), *split_name(path.name)[1:], os.path.getsize(path), "", path.name)
        for path in paths
    ]
    parts = build(ReadOptions, options), build(CarryOptions, options)
    return survey_corpus(files, Selection(*parts, carry, origins=origins), part_size=part_size)


def blocks_of(corpus):
    for file, layout in corpus.sources:
        for section in layout.sections:
            with reading(file):
                yield from kind_of(file).blocks(file, section, layout.columns, corpus.selection)


def rows_of(corpus, batch):
    """The texts as bytes, and the carried columns as a job stores them."""
    columns = dict(zip(corpus.schema.names, conform(batch.table, corpus.schema), strict=True))
    columns |= {name: batch.table[name].cast("large_binary") for name in corpus.selection.texts}
    rows = zip(*(column.to_pylist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def read(*paths, **options):
    """Return the rows, with decoded texts, and the bad rows."""
    corpus = scan(*paths, **options)
    # Every block is read before the first is loaded.
    batches = [block.load() for block in list(blocks_of(corpus))]
    rows = [row for batch in batches for row in rows_of(corpus, batch)]
    for row in rows:
        row |= {
            name: row[name].decode() for name in corpus.selection.texts if row[name] is not None
        }
    problems = [f"{each.place}: {each.cause}" for batch in batches for each in batch.problems]
    return rows, problems


def texts(*paths, **options):
    rows, problems = read(*paths, **options)
    assert problems == []
    return [row[options.get("column", "text")] for row in rows]


def trace(path, **options):
    """All that reading shows, as text, so that NaN equals itself and 0.0 differs from -0.0."""
    seen = []
    try:
        corpus = scan(path, **options)
        seen.append(corpus.schema.types)
        for block in blocks_of(corpus):
            batch = block.load()
            places = [*map(batch.place, range(batch.table.num_rows))]
            seen += [block.size, *rows_of(corpus, batch), places, *batch.problems]
    except (BadFileError, ValueError) as error:
        seen.append(error)
    return [*map(repr, seen)]


CHARACTERS = [*'ab ,:"\\/{}[]\n\t\r\0\x1f\x7f', "é", "雨", "🧭", "\u2028", "\xa0", "the quick fox "]
NUMBERS = ["0", "-0", "7", "-12", "0.5", "-0.0", "1.50", "1e2", "1E-7", "2e+300", "1e400", "NaN"]
NUMBERS += ["0.1234567890123456789", "0.12345678901234567", "-Infinity", "100.25", "10"]
NUMBERS += map(str, [2**53 + 1, 2**63 - 1, 2**63])
KEYS = ["id", "ID", " id", "tags", "page", "body", "page.body", "é", "É", "", 'a"b', "Text"]
STRAY = [*(bytes([byte]) for byte in b"\\\"',.-+0e {}[]:\t\r\n\0\x0c\xff\x80\xc3u"), b"\\ud800"]


def random_text(rng):
    return "".join(rng.choices(CHARACTERS, k=rng.choice([0, 1, 3, 8, 60])))


def random_string(rng, text):
    written = json.dumps(text, ensure_ascii=rng.random() < 0.3)
    return (
        written.replace("a", "\\u0061") if rng.random() < 0.05 and "\\u" not in written else written
    )


def random_value(rng, kind=None, depth=0):
    kind = kind or rng.choice("nnsswlLo" if depth < 3 else "nsw")
    comma = rng.choice([",", ", ", ", ", " , "])
    if kind == "l":
        return (
            f"[{comma.join(random_value(rng, None, depth + 1) for _ in range(rng.randrange(3)))}]"
        )
    if kind == "L":
        plain = rng.choice([["0", "7", "-12", "null"], ["0.5", "100.25", "-0.0", "10"], NUMBERS])
        return f"[{comma.join(rng.choices(plain, k=rng.randrange(30)))}]"
    if kind == "o":
        return random_object(rng, {}, depth + 1)
    if kind == "s":
        return random_string(rng, random_text(rng))
    return rng.choice({"n": NUMBERS, "i": NUMBERS[:4], "w": ["true", "false", "null"]}[kind])


def random_object(rng, kinds, depth=0):
    """`kinds` has the keys that it must have, and the kind of their values."""
    keys = [*kinds, *rng.choices(KEYS, k=rng.choice([0, 0, 1, 3]))]
    rng.shuffle(keys)
    comma, colon = rng.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")])
    members = (
        random_string(rng, key) + colon + random_value(rng, kinds.get(key), depth) for key in keys
    )
    return f"{{{comma.join(members)}}}"


def damaged(rng, data, rate):
    while data and rng.random() < rate:
        at = rng.randrange(len(data))
        data = data[:at] + rng.choice([b"", *STRAY]) + data[at + rng.randrange(2) :]
    return data


def random_lines(rng, first, line):
    ending = rng.choice([b"\n", b"\n", b"\r\n", b"\r"])
    rate = rng.choice([0, 0.1, 0.4])
    lines = [damaged(rng, line().encode(), rate) for _ in range(rng.randrange(25))]
    lines = [rng.choice([b"", b" \t"]) if rng.random() < 0.1 else each for each in lines]
    start = rng.choice([b"", b"", b"\xef\xbb\xbf", ending])
    return start + ending.join([first.encode(), *lines]) + rng.choice([b"", ending])


def random_jsonl(rng):
    kinds = {"text": "s", "id": rng.choice("insw"), "tags": rng.choice("Ll"), "page": "o"}
    return random_lines(rng, '{"text": "first"}', lambda: random_object(rng, kinds))


def random_csv(rng):
    separator = rng.choice([",", "\t", ";", ", "])
    names = rng.choice([["text"], ["id", "text"], ["id", "text", "tags"]])

    def value():
        text = random_text(rng).replace("\0", "")  # which Python 3.10 refuses
        if rng.random() < 0.4:
            return rng.choice(["", "7", "é", " ", "\xa0", '"a', 'b"'])
        return '"{}"'.format(text.replace('"', '""'))

    def line():
        return separator.join(value() for _ in range(len(names) + (rng.random() < 0.1)))

    return random_lines(rng, separator.join(names), line).replace(b"\0", b"")


def random_txt(rng):
    return random_lines(rng, "first", lambda: random_text(rng))
