"""Random conditions keep the rows that DuckDB keeps, when it reads the same file by itself.

STREAMTOK_CONDITIONS sets how many there are for each format.
"""

import csv
import json
import math
import os
import random
import re
from contextlib import suppress
from datetime import date, datetime

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.jobs import encode

from streamtok.errors import InputError
from streamtok.pipeline.where.condition import Condition

COUNT = int(os.environ.get("STREAMTOK_CONDITIONS", "100"))
ROWS = 48

SMALL = [0, 1, 2, 3, -1, -7, 9, 10, 25, 100]
LARGE = [0, 5, 2**53 - 1, 2**53, 2**53 + 1, -(2**53) - 1, 2**62 + 1, 2**62 + 2]
FRACTIONS = [0.0, -0.0, 0.1, 0.3, 0.1 + 0.2, 0.7, 2.0, 2.5, -3.5, 10.0, 1e-7, 1e17, 2.0**53]
WORDS = ["en", "EN", "fr", "it's", "a%b", "a_b", r"C:\data", "İstanbul", "é", "a b", "x,y", "[x"]
DAYS = [date(2023, 12, 31), date(2024, 1, 1), date(2024, 2, 29)]
TIMES = [datetime(2024, 1, 1), datetime(2024, 1, 1, 5, 30), datetime(2023, 12, 31, 23, 59, 59)]
VALUES = {
    "i": SMALL,
    "j": SMALL,
    "big": LARGE,
    "big2": LARGE,
    "x": FRACTIONS,
    "y": [*FRACTIONS, math.nan, math.inf, -math.inf],
    "s": WORDS,
    "t": [*WORDS, ""],
    "p": [True, False],
    "q": [True, False],
    "d": DAYS,
    "ts": TIMES,
}
TYPES = {
    "text": "text",
    **dict.fromkeys(["i", "j", "big", "big2"], "bigint"),
    **dict.fromkeys("xy", "double"),
    **dict.fromkeys("st", "text"),
    **dict.fromkeys("pq", "boolean"),
    "d": "date",
    "ts": "timestamp",
}
PATTERNS = ["e%", "%n", "_", "__", "%a%b", r"%\data%", r"a\%b", "%ist%", "%É%", "it''s", "%"]
PATTERNS += ["%_%_", "%A%_%", "%s%B_l", "%[%_", r"a\_b", "%:_%a", "i%L"]
ORDERS = ["=", "==", "!=", "<>", "<", "<=", ">", ">="]


class Writer:
    """Writes a random condition, mostly without brackets, so that precedence decides."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def one_of(self, *choices):
        choice = self.rng.choice(choices)
        return choice() if callable(choice) else choice

    def bracketed(self, text):
        return self.one_of(text, f"({text})")

    def number(self, depth=2):
        def inner():
            return self.number(depth - 1)

        leaves = ["i", "j", "big", "big2", "x", "y", "length(t)"]
        leaves += [repr(self.one_of(*values)) for values in (SMALL, SMALL, LARGE, FRACTIONS)]
        if not depth or self.rng.random() < 0.6:
            return self.one_of(*leaves)
        return self.one_of(
            *[lambda: self.bracketed(f"{inner()} {self.one_of(*'+-*/%')} {inner()}")] * 5,
            lambda: f"- {inner()}",
            lambda: f"abs({inner()})",
        )

    def string(self):
        return "'{}'".format(self.one_of(*WORDS).replace("'", "''"))

    def text(self):
        return self.one_of("s", "t", "s", "t", "lower(s)", "upper(t)", "trim(t)")

    def comparison(self, subject, other):
        negation, count = self.one_of("", "not "), self.one_of(1, 2, 3, 3, 3, 40)
        return self.one_of(
            *[lambda: f"{subject} {self.one_of(*ORDERS)} {other()}"] * 3,
            lambda: f"{other()} {self.one_of(*ORDERS)} {subject}",
            lambda: f"{subject} {negation}between {other()} and {other()}",
            lambda: f"{subject} {negation}in ({', '.join(other() for _ in range(count))})",
        )

    def test(self):
        one_of, negation = self.one_of, self.one_of("", "not ")
        escape = one_of("", "", r" escape '\'")
        days, times = ([f"'{value}'" for value in values] for values in (DAYS, TIMES))
        return one_of(
            *[lambda: self.comparison(self.number(), self.number)] * 5,
            lambda: self.comparison(one_of("i", "big", "x"), lambda: one_of("j", "big2", "y")),
            lambda: self.comparison(one_of("i", "big", "y"), lambda: str(one_of(*SMALL, *LARGE))),
            lambda: self.comparison(self.text(), self.string),
            lambda: self.comparison(self.text(), self.text),
            lambda: self.comparison("p", lambda: one_of("q", "true", "false")),
            lambda: self.comparison("d", lambda: one_of("ts", *days, f"date {days[0]}")),
            lambda: self.comparison("ts", lambda: one_of("d", *days, *times)),
            lambda: (
                f"{self.text()} {negation}{one_of('like', 'ilike')} '{one_of(*PATTERNS)}'{escape}"
            ),
            lambda: f"{one_of('starts_with', 'ends_with')}({self.text()}, {self.string()})",
            lambda: f"{one_of(*VALUES, self.number)} is {negation}null",
            lambda: one_of("p", "q"),
        )

    def condition(self, depth=3):
        def inner():
            return self.bracketed(self.condition(depth - 1))

        if not depth:
            return self.test()
        truth = self.one_of("true", "false", "null")
        return self.one_of(
            *[self.test] * 3,
            *[lambda: f"{inner()} {self.one_of('and', 'or', 'AND')} {inner()}"] * 4,
            lambda: f"not {inner()}",
            lambda: f"{inner()} is {self.one_of('', 'not ')}{truth}",
            lambda: f"({self.condition(depth - 1)}) {self.one_of('=', '!=')} p",
        )


def write(path):
    rng = random.Random(0)
    rows = [
        {"text": str(row)} | {name: rng.choice([None, *values]) for name, values in VALUES.items()}
        for row in range(ROWS)
    ]
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(json.dumps(row, default=str) for row in rows))
    else:
        with open(path, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([rows[0], *map(dict.values, rows)])


def what_a_job_tests(path, out, monkeypatch):
    """Return the table and the keywords that a job on this file gives its condition."""
    calls, test = [], Condition.test

    def spy(condition, table, **keywords):
        calls.append((table, keywords))
        return test(condition, table, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(Condition, "test", spy)
        encode(path, out, where=" or ".join(f"{name} is not null" for name in VALUES), workers=1)
    ((table, keywords),) = calls
    return table, keywords


def oracle_for(path, optimize=True):
    """Return a function that gives DuckDB's answers for the file, or None if any row fails."""
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    reader = {
        ".parquet": "read_parquet($1)",
        ".jsonl": f"read_json($1, columns = {TYPES})",
        ".csv": f"read_csv($1, columns = {TYPES}, header = true)",
    }[path.suffix]
    database.execute(f"create table rows as from {reader}", [str(path)])
    database.execute(f"pragma {'enable' if optimize else 'disable'}_optimizer")

    def answers(where):
        with suppress(duckdb.Error):
            found = database.execute(f"select ({where}) is true from rows").fetchall()
            return [answer for (answer,) in found]

    return answers


@pytest.mark.parametrize("form", ["parquet", "jsonl", "csv"])
def test_random_conditions(data, out, monkeypatch, form):
    """No row gets another answer. A few are refused, and only for two known causes."""
    write(path := data / f"rows.{form}")
    table, keywords = what_a_job_tests(path, out, monkeypatch)
    oracle, unoptimized = oracle_for(path), oracle_for(path, optimize=False)
    agreed, refused, differences = 0, 0, []
    for seed in range(2 * COUNT):
        where = Writer(seed).condition()
        if not re.search(rf"\b({'|'.join(VALUES)})\b", re.sub("'[^']*'", "", where)):
            continue
        if (answers := oracle(where)) is None:
            continue  # it overflows or divides by zero, or has no meaning
        try:
            mask, bad_rows = Condition(where).test(table, **keywords)
        except InputError as error:
            differences.append(f"{where}: {error}")
            continue
        wanted = [answer and row not in bad_rows for row, answer in enumerate(answers)]
        # DuckDB's optimizer removes some calculations that would overflow.
        causes = [cause for cause in bad_rows.values() if "would be rounded" not in cause]
        if mask.tolist() != wanted or (causes and unoptimized(where) is not None):
            differences.append(f"{where}: {causes[:1]}")
        agreed, refused = agreed + (not bad_rows), refused + bool(bad_rows)
        if agreed == COUNT:
            break
    print(f"{form}: {agreed} agreed in every row, {refused} had a refused row")
    assert not differences, "\n".join(sorted(differences, key=len)[:10])
    assert agreed == COUNT and refused < COUNT / 20
