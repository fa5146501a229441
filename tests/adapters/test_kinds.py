import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.columns import TEXTS, expected, small_reference

import streamtok
from streamtok.errors import InputError, RowError

INPUT = {"input_ids": list(range(len(TEXTS))), "text": TEXTS}
WANTED = expected(small_reference(), TEXTS)
TABLES = {
    "table": (pa.table, pa.Table.to_pydict),
    "record batch": (pa.record_batch, pa.RecordBatch.to_pydict),
    "pandas": (pd.DataFrame, lambda frame: pa.Table.from_pandas(frame).to_pydict()),
    "pandas objects": (
        lambda data: pd.DataFrame(data, dtype=object),
        lambda frame: pa.Table.from_pandas(frame).to_pydict(),
    ),
    "polars": (pl.DataFrame, lambda frame: frame.to_dict(as_series=False)),
}
every_table = pytest.mark.parametrize(("make", "read"), TABLES.values(), ids=TABLES)


@pytest.fixture(scope="module")
def encode():
    return streamtok.encoder(small_reference())


@pytest.mark.parametrize("row", range(len(TEXTS)))
def test_a_row_gets_a_row(encode, row):
    assert encode({"text": TEXTS[row]}) == {name: rows[row] for name, rows in WANTED.items()}


@pytest.mark.parametrize("make", [list, tuple, pa.array, pd.Series, lambda x: np.array(x, object)])
def test_a_dict_of_lists_gets_the_new_fields_alone(encode, make):
    batch = {"text": make(TEXTS)}
    assert encode(batch) == WANTED
    assert list(batch) == ["text"]


def test_no_rows(encode):
    assert encode({"text": []}) == {"input_ids": [], "offset_mapping": []}


@every_table
def test_a_table_comes_back_with_columns_added_or_replaced(encode, make, read):
    table = make(INPUT)
    answer = encode(table)
    assert type(answer) is type(table)
    assert list(read(answer).items()) == list((INPUT | WANTED).items())
    assert read(table) == INPUT


@every_table
@pytest.mark.parametrize("texts", [[], [None, None]])
def test_a_table_with_no_text_at_all(encode, make, read, texts):
    assert read(encode(make({"text": texts})))["input_ids"] == texts


@every_table
def test_overflow_repeats_the_other_columns(make, read):
    encode = streamtok.encoder(
        small_reference(), max_length=2, fields=["length", "overflow_to_sample_mapping"]
    )
    assert read(encode(make({"text": ["zzzzz", None, "z"]}))) == {
        "text": ["zzzzz"] * 3 + [None, "z"],
        "length": [2, 2, 1, None, 1],
        "overflow_to_sample_mapping": [0, 0, 0, 1, 2],
    }
    with pytest.raises(InputError, match="batched=True"):
        encode({"text": "zzzzz"})


@every_table
def test_a_missing_column_lists_the_text_columns(encode, make, read):
    with pytest.raises(InputError, match=r"no column 'text'.*text columns: 'title', 'body'$"):
        encode(make({"id": [1], "title": ["a"], "body": ["b"]}))


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"id": 1, "body": "b"}, "text columns: 'body'$"),
        ({"id": [1]}, "No column holds text; the columns are: 'id'"),
        (pa.table({"text": [1], "body": ["b"]}), "holds int64, not text.*'body'"),
        ({"text": ["a", 5]}, "row 1: column 'text' must hold text or null, not this int"),
        ({"text": ["a", "b", "\ud800"]}, "row 2: .*lone surrogate"),
        ("some text", "expected a row or a batch .* not str"),
    ],
)
def test_bad_batches_are_named(encode, batch, message):
    with pytest.raises(InputError, match=message):
        encode(batch)


def test_two_columns_of_one_name_are_refused(encode):
    table = pa.table([["a"], ["b"]], names=["text", "text"])
    for batch in (table, table.to_pandas()):
        with pytest.raises(InputError, match="several columns are called 'text'"):
            encode(batch)


def test_a_pandas_index_is_kept(encode):
    answer = encode(pd.DataFrame({"text": ["one", ""]}, index=["x", "x"]))
    assert answer.index.tolist() == ["x", "x"]
    assert answer["input_ids"].tolist() == [WANTED["input_ids"][-1], []]


def test_a_pandas_answer_survives_parquet(encode, tmp_path):
    encode(pd.DataFrame({"text": ["one"]})).to_parquet(tmp_path / "ids.parquet")
    frame = pd.read_parquet(tmp_path / "ids.parquet", dtype_backend="pyarrow")
    assert frame["input_ids"][0] == WANTED["input_ids"][-1]


def test_an_iterator_of_batches_gets_an_iterator(encode):
    answers = encode(iter([pa.record_batch({"text": TEXTS})] * 2))
    assert [answer["input_ids"].to_pylist() for answer in answers] == [WANTED["input_ids"]] * 2


@every_table
@pytest.mark.parametrize("skip", [True, False])
def test_the_decoder_gives_the_references_text(make, read, skip):
    ids = WANTED["input_ids"]
    decode = streamtok.decoder(small_reference(), skip_special_tokens=skip)
    wanted = [None if row is None else small_reference().decode(row, skip) for row in ids]
    assert read(decode(make({"input_ids": ids})))["text"] == wanted
    assert decode({"input_ids": ids}) == {"text": wanted}
    assert [decode({"input_ids": row})["text"] for row in ids] == wanted


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[0, 0], [91, 92]], pa.list_(pa.uint16()))[1:],
        pa.array([[0, 0], [91, 92]], pa.list_(pa.int32(), 2))[1:],
        pa.chunked_array([[], [[-100, 91, 2**40, 92]]], pa.large_list(pa.int64())),
        np.array([[91, 92]]),
    ],
)
def test_the_decoder_reads_any_integers(column):
    decode = streamtok.decoder(small_reference(), "labels", output_column="answer")
    batch = {"labels": column}
    found = decode(batch) if isinstance(column, np.ndarray) else decode(pa.table(batch)).to_pydict()
    assert found["answer"] == [small_reference().decode([91, 92])]


def test_the_decoder_names_bad_columns():
    decode = streamtok.decoder(small_reference())
    with pytest.raises(InputError, match=r"no column 'input_ids'.*id columns: 'ids'"):
        decode({"ids": [[1]], "text": ["a"]})
    with pytest.raises(InputError, match="holds string, not lists of ids"):
        decode(pa.table({"input_ids": ["a"]}))
    with pytest.raises(RowError, match=r"row 1: .*null among its ids"):
        decode({"input_ids": [[1], [2, None]]})
