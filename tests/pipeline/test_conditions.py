"""Conditions on Arrow tables. tests/jobs/test_where_against_duckdb.py has the random ones."""

import math
import multiprocessing
import operator
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timezone
from decimal import Decimal
from functools import reduce

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from streamtok.errors import InputError
from streamtok.pipeline.where import engine, literals, terms
from streamtok.pipeline.where.condition import Condition

a, b = pc.field("a"), pc.field("b")
BIG = 2**53


def answers(where, table, **keywords):
    """Return a character for each row: y if it is kept, n if it is dropped, ! if it is bad."""
    mask, bad_rows = Condition(where).test(table, **keywords)
    assert not any(mask[row] for row in bad_rows)
    return "".join("!" if row in bad_rows else "ny"[x] for row, x in enumerate(mask.tolist()))


def short(value):
    return str(value)[:40]


# Each has the texts of `a`, or of `a` and `b`.
UNTYPED = [
    ("a > 1", ["2", " 2 ", "1e1", "1", "", None, "n/a", "[2]"], "yyynnn!!"),
    ("a != 'n/a' and a > 1", ["n/a", "2", "x"], "ny!"),
    ("not (a = 'n/a' or a <= 1)", ["n/a", "2", "x"], "ny!"),
    ("(a != 'n/a' and a > 1) is not true", ["n/a", "2", "0"], "yny"),
    ("a in ('03', 2)", ["03", "2.0", "3", "x"], "yyn!"),
    (f"a = {BIG + 1}", [BIG + 1, BIG, 0.5, -1, 2**63 + 1], "ynnnn"),
    (f"a = {2**63 + 1}", [2**63 + 1, 2**63, -1, 10**40], "ynn!"),
    ("a > 0", [10**40], "y"),
    ("a % 2 = 1", [BIG + 1, BIG, 2**64 + 1, 3.0, 10**40], "ynyy!"),
    ("a * a > 0", [2, 2**62, 0.5], "y!y"),
    ("a < 4 * 1024 * 1024 * 1024", [2**32 - 1, 2**32], "yn"),
    ("a < b", [(9, 10), (BIG, BIG + 1), (10**50, 10**50 + 1), (10**50, 3), (2.5, 10)], "yyyny"),
    ("a < b", [("9x", "10"), ("", "5"), ("", "x"), (None, "x")], "nnyn"),
    ("a = b", [(2.0, 2), (BIG, BIG + 1), ("007", 7), ("1_23", "12_3"), ("x", "x")], "ynnny"),
    ("a = b", [("1e9999", "2e9999"), ("2024-01-01", "2024-01-01T01:00:00+01:00")], "ny"),
    ("a between b and 30", [(10, 2), (25, 26)], "yn"),
    ("a", ["true", "False", " true", "", "maybe"], "ynyn!"),
    ("a >= '2024-01-01 06:00'", ["2024-01-01T05:00:00", "2024-01-01T05:00:00-02:00", "x"], "nyy"),
    ("a >= date '2024-01-01'", ["2024-01-02", "2023-01-02", "", "x"], "ynn!"),
    ("a > '3'", [4, 2, 10, "x"], "yn!y"),
    ("cast(a as text) > '3' or a::text = '3'", [4, 10, 3.0], "yny"),
    ("a = '3'", [3, 3.0, "03", 4], "y!nn"),
    ("a = '1.10'", ["1.10", "1.1"], "yn"),
    ("a = 'true'", ["true", "True", "yes"], "y!n"),
    ("length(a) = 2", ["[1, [2, 3]]", "[x", "éé", "[]"], "yyyn"),
    (r"a like '%\d%'", [r"C:\data", "C:data"], "yn"),
    (r"a like '1\%' escape '\'", ["1%", "10"], "yn"),
    ("a ilike '%istanbul%'", ["İSTANBUL", "iſtanbul", None], "ynn"),
    ("a like '%a_%a_%a_%a_%b'", ["a\n" * 5000, "a\n" * 5000 + "b"], "ny"),
    ("a ilike '%A%a%a%a%.'", ["a" * 5000, "a" * 5000 + "."], "ny"),
    ("regexp_matches(a, '^e[ns]$')", ["en", "den"], "yn"),
    ('a = "x\'); select ""1"', ["x'); select \"1", "x"], "yn"),
    (f"a in {(*range(BIG, BIG + 99, 3),)}", [BIG + 3, BIG + 1, 0.5, None, "x"], "ynnn!"),
    (f"a not in {(*map(str, range(99)),)}", [5, 100, None, 5.0, "x"], "nyn!y"),
    (f"a = '{10**45}'", [10**45, 10**45 + 1, 5, "x"], "ynnn"),
    (f"a in {(*(str(10**45 + n) for n in range(40)), '-5')}", [10**45, 10**45 - 1, -5], "yny"),
    (f"a in {(*(str(2**127 + n) for n in range(40)), '-5')}", [2**127, 2**127 - 1, -5], "yny"),
    (f"a in {(*(f'2024-01-{n:02}' for n in range(40)),)}", ["2024-01-02 00:00", "x"], "yn"),
    (a <= b, [(10, 30), (25, 3), (BIG + 1, BIG), ("x", "y")], "ynny"),
    (a >= b, [("nan", 1), (1, "nan"), ("nan", "nan"), ("inf", 1)], "nnny"),
    (a == BIG + 1, [BIG + 1, BIG, 0.5, "x"], "ynn!"),
    (a - 1 == BIG, [BIG + 1, BIG, 0.5], "ynn"),
    (a / 2 > 1, [3, 2], "yn"),
    (a > 3, ["NaN", 4, ""], "nyn"),
    (a != 3, ["NaN", 3, ""], "ynn"),
    (a == "3", [3, 3.0], "yn"),
    (a > date(2024, 1, 1), ["2024-01-02", "2024-01-01", "x"], "yn!"),
    (a & ~b, [("true", "false"), ("true", "true"), ("x", "true")], "yn!"),
    (a.isin([0, BIG + 1, None]), [BIG + 1, BIG, 0.0, 0.5, None, "x"], "ynyny!"),
    (a.isin([0.5]), [0.5, 1], "yn"),
    (pc.abs(a) > 2, [-3, 1.5, BIG + 1, "x"], "yn!!"),
    (a.cast(pa.int8()) > 2, [3, "x", 1, 999], "y!n!"),
    ((pc.utf8_length(a) > 1) & (a > 5), [10, 6, "05"], "ynn"),
]


@pytest.mark.parametrize(("where", "rows", "expected"), UNTYPED, ids=short)
def test_untyped_text_together_and_row_by_row(where, rows, expected):
    pairs = [row if isinstance(row, tuple) else (row, None) for row in rows]
    texts = [[None if x is None else str(x) for x in each] for each in zip(*pairs, strict=True)]
    table = pa.table(texts, schema=pa.schema({"a": pa.string(), "b": pa.string()}))
    assert answers(where, table, untyped="ab") == expected
    alone = (answers(where, table[row : row + 1], untyped="ab") for row in range(len(rows)))
    assert "".join(alone) == expected
    assert answers(where, table[:0], untyped="ab") == ""


TYPED = pa.table(
    {
        "input_ids": pa.array([[1, 2], [3], None], pa.list_(pa.int32())),
        "span": pa.array([[1, 2], None, None], pa.list_(pa.int32(), 2)),
        "pairs": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int8())),
        "meta": [{"Lang": "en", "deep": {"n": 1}}, {"Lang": "fr", "deep": None}, None],
        "a.b": [1, 2, None],
        "kind": pa.array(["x", "y", None]).dictionary_encode(),
        "level": pa.array([1, 2, None]).dictionary_encode(),
        "view": pa.array(["x", "y", None], pa.string_view()),
        "bytes": [b"x", b"y", None],
        "tiny": pa.array([127, 0, None], pa.int8()),
        "half": pa.array([0.5, 2, None], pa.float32()).cast(pa.float16()),
        "price": [Decimal("0.10"), Decimal("0.20"), None],
        "at": pa.array([datetime(2024, 1, 1), datetime(2020, 1, 1), None], pa.timestamp("ns")),
        "zoned": [datetime(2024, 1, 1, tzinfo=timezone.utc), datetime(2020, 1, 1), None],
        "day": [date(2024, 1, 1), date(2020, 1, 1), None],
        "stamp": ["2024-01-01T00:00:00Z", "2021-01-01", None],
        "order": ["2024", "999", None],
        "ok": [True, False, None],
        "x": [1.0, math.nan, None],
        "nothing": pa.nulls(3),
    }
)


@pytest.mark.parametrize(
    "where",
    [
        "length(input_ids) = 2 and length(span) = 2 and length(pairs) = 1",
        "META.lang = 'en' and meta is not null",
        "meta.deep is not null",
        "meta.deep.n = 1 and `a.b` = 1 and a.b = 1",
        "kind = 'x' and level = 1 and view = 'x' and bytes = 'x' and upper(bytes) = 'X'",
        "tiny + 1 = 128 and tiny like '1%' and tiny = '127' and half = 0.5 and price = 0.1",
        "at > '2023-01-01' and zoned = '2024-01-01 01:00:00+01:00' and day = at and at = zoned",
        "at = stamp and day = stamp and zoned = stamp",
        "order > 2000",
        "ok + (x > 0) = 2",
        "nothing > 1 or nothing = 'x' or nothing or length(nothing) = 1 or ok",
        (pc.field("nothing") > 1) | (pc.field("order") > 2000),
    ],
    ids=short,
)
def test_types_of_columns(where):
    assert answers(where, TYPED) == "ynn"
    assert answers(where, pa.concat_tables([TYPED[1:], TYPED[:1]])) == "nny"


@pytest.mark.parametrize(
    "where",
    [
        pc.field("x") > 0,
        pc.field("tiny") / 2 == 63,
        ~pc.field("kind").isin(["x"]),
        pc.field("meta", "deep", "n").is_null(),
        pc.list_value_length(pc.field("input_ids")) > 1,
        pc.match_substring_regex(pc.field("order"), "^9"),
        pc.field("order") < pc.field("stamp"),
        reduce(operator.or_, (pc.field("tiny") == n for n in range(1, 1200))),
    ],
    ids=short,
)
def test_an_expression_keeps_what_arrow_keeps(where):
    kept = pa.table(TYPED).drop_columns("view").append_column("row", [[0, 1, 2]]).filter(where)
    assert answers(where, TYPED) == "".join("ny"[x in kept["row"].to_pylist()] for x in range(3))


def test_a_field_may_have_any_name():
    for name in ("it's\nfield_ref: 'x'", "", 'é "`', "c0", "1"):
        table = pa.table({name: ["1", "2"]})
        for where in (pc.field(name) > 1, "`{}` > 1".format(name.replace("`", "``"))):
            assert (Condition(where).columns, answers(where, table)) == ((name,), "ny")


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("x < random()", "does not support 'random'"),
        ("at < now()", "does not support 'now'"),
        ("at < current_date", "no one 'current_date'"),
        ("x > avg(x)", "does not support 'avg'"),
        ("abs(x) over () > 1", "cannot be parsed near 'over'"),
        ("x in (select x from batch)", "does not support 'select'"),
        ("x > (from batch)", "cannot be parsed"),
        ("length(read_text('a.txt')) > x", "does not support 'read_text'"),
        ("ok) or (ok", "cannot be parsed"),
        ("ok union select true", "cannot be parsed"),
        ("x --1 > 0", "cannot be parsed near '--'"),
        ("x::int = 1", "does not support 'a cast to int'"),
        ("kind = 'a\0'", "NUL"),
        ("kind like order", "must be a string"),
        ("kind like 'a!' escape '!'", "ends no pattern"),
        ("regexp_matches(kind, '(')", "Invalid regular expression"),
        ("lower(kind, 1) = 'x'", "takes 1 argument"),
        ("meta.nope = 1", "no one 'nope'. Found: 'Lang', 'deep'"),
        ("input_ids = 1", "cannot compare a list"),
        ("length(meta) = 1", "needs text"),
        ("x > 'high'", "needs a number, but has the string 'high'"),
        ("day > 2020", "needs a date"),
        ("day > '2020-13-01'", "needs a date"),
        ("day > date 'soon'", "needs a date"),
        ("tiny > '0.5'", "without quotes"),
        ("day >= '2024-01-01 12:00'", "says more than"),
        ("at >= '2024-01-01 00:00:00+02:00'", "says more than"),
        ("x" + " + 1" * 200 + " > 0", "too deeply"),
        ("length(" * 19 + "order" + ") * order" * 19 + " > 1", "too many calculations"),
        ("not " * 5000 + "ok", "too deeply"),
        (pc.field("x") > pc.mean(pc.field("x")), "cannot use mean"),
        (pc.cumulative_sum(pc.field("x")) > 1, "cannot use cumulative_sum"),
        (pc.field("x") > pc.Expression._call("random", [], pc.RandomOptions()), "use random"),
        (pc.field(0) > 1, "by name"),
        (pc.field("x") + 1, "no condition"),
        (pc.field("x") == "high", "does not fit"),
    ],
    ids=short,
)
def test_refusals(where, message):
    with pytest.raises(InputError, match=message):
        Condition(where).test(TYPED)


def test_every_bad_row_has_its_cause():
    texts = pa.array([b"x", b"\xff", b"2", b"%d" % 2**62, b"y"]).view(pa.string())
    assert Condition("a * 4 > 1").test(pa.table({"a": texts})).bad_rows == {
        0: "'x' is not a number",
        1: "'a' is not valid UTF-8",
        3: "a calculation overflows or divides by zero, or a value does not fit its use",
        4: "'y' is not a number",
    }


def test_bytes_that_are_not_utf8_stop_no_other_row():
    table = pa.table({"a": pa.array([b"a\xff", b"\xf0", b"ab"]).view(pa.string())})
    assert answers("a ilike 'A_'", table) == answers("upper(a) = 'AB'", table) == "!!y"
    assert answers("a like '%b' or a = 'x' or length(a) > 5", table) == "nny"


def test_the_search_before_ilike_loses_no_letter():
    """Each character that DuckDB lowers to a letter is found by the search for that letter."""
    points = f"from range({0xD800}) union all from range({0xE000}, {0x20000})"
    letters = f"select chr(range::int) as c from ({points})"
    pairs = duckdb.sql(f"select c, lower(c) from ({letters}) where c != lower(c)").fetchall()
    pairs = [(x * 2, y * 2) for x, y in [*pairs, *(pair[::-1] for pair in pairs)]]
    searches = [(x, literals.needed_by_ilike(y)) for x, y in pairs]
    table = pa.table([*zip(*searches, strict=True)], names=["c0", "c1"])
    (found,) = engine.run("select regexp_matches(c0, c1) from batch", table)
    assert found.all() and ("İİ", "(?i)[iİ][iİ]") in searches


def test_identities_are_those_that_manifests_hold():
    assert Condition("score >=  3").identity == "score >=  3"
    where = (pc.field("meta", "n") > 1) & a.isin(["x", None])
    assert Condition(where).identity == f"{where} #edd9f9ed964bdee04228dd12"


def test_an_expression_that_is_not_understood_is_refused(monkeypatch):
    monkeypatch.setattr(terms, "_metadata", lambda schema: [("field_ref", "b")])
    with pytest.raises(InputError, match="write it in SQL"):
        Condition(a > 1)


@pytest.mark.parametrize("where", ["a > 1", a > 1], ids=short)
def test_a_pickle_does_not_change_with_use(where):
    condition, table = Condition(where), pa.table({"a": ["1", "2"]})
    before = pickle.dumps(condition)
    assert [*pickle.loads(before).test(table).mask] == [*condition.test(table).mask] == [0, 1]
    assert pickle.dumps(condition) == before


def count_kept(size):
    return answers("a % 2 = 0", pa.table({"a": [*map(str, range(size))]})).count("y")


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_threads_and_forks():
    sizes = range(0, 6000, 200)
    with ThreadPoolExecutor(4) as threads:
        counts = threads.map(count_kept, sizes)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(count_kept, [10]).get(60) == 5
        assert [*counts] == [size // 2 for size in sizes]


def test_an_interrupt_during_a_query_stays_an_interrupt(monkeypatch):
    stream = engine._TableSlot.__arrow_c_stream__

    def interrupt(slot, requested_schema=None):
        if slot.table is not None:
            monkeypatch.undo()
            signal.raise_signal(signal.SIGINT)
        return stream(slot)

    monkeypatch.setattr(engine._TableSlot, "__arrow_c_stream__", interrupt)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            count_kept(10)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert count_kept(10) == 5


def test_the_engine_has_no_files_and_its_settings_are_locked(tmp_path):
    (path := tmp_path / "a.csv").write_text("n\n1\n")
    with pytest.raises(InputError, match="disabled by configuration"):
        engine.run(f"select * from read_csv('{path}')", pa.table({"c0": [1]}))
    locked = "select current_setting('lock_configuration') from batch"
    assert engine.run(locked, pa.table({"c0": [1]}))[0].tolist() == [True]


def test_parsing_does_not_import_the_engine():
    code = (
        "import sys; from streamtok.pipeline.where.condition import Condition; Condition('a > 1');"
        "assert not {'duckdb', 'pandas'} & {*sys.modules}"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
