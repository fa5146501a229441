"""The pages that the kernel encodes and the footer that we splice, as others read them."""

import io

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.shards import ID_LISTS, SPANS, id_table, varied_table, write_shard

from streamtok import kernel
from streamtok.shards import FORMATS, WriteOptions
from streamtok.shards.formats.parquet import pages, thrift


def written(*tables):
    file = io.BytesIO()
    writer = FORMATS["parquet"].writer(lambda suffix: file, tables[0].schema, WriteOptions(9))
    for table in tables:
        writer.write(table)
    writer.close()
    return file.getvalue()


def check(*tables):
    data, expected = written(*tables), pa.concat_tables(tables)
    assert pq.read_table(pa.BufferReader(data)).equals(expected)
    assert pl.read_parquet(data).to_dicts() == expected.to_pylist()


def with_spans(rows):
    spans = [row and list(zip(row, reversed(row), strict=True)) for row in rows]
    return pa.table(
        {
            "name": [f"row {number % 3}" for number in range(len(rows))],
            "input_ids": pa.array(rows, ID_LISTS),
            "nested": [{"a": 0.5, "b": [True]}] * len(rows),
            "offset_mapping": pa.array(spans, SPANS),
            "number": range(len(rows)),
        }
    )


def test_the_kernel_encodes_ids_and_offsets():
    table = with_spans([[1], None, []])
    encodable = [field.name for field in table.schema if pages.can_encode(field, table[field.name])]
    assert encodable == ["input_ids", "offset_mapping"]


IDS = st.lists(st.integers(-(2**31), 2**31 - 1) | st.integers(0, 9), max_size=12)


@given(st.lists(st.none() | IDS, min_size=2, max_size=40), st.integers(1, 200))
def test_any_rows_in_any_pages(rows, page_values):
    table = with_spans(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "_PAGE_VALUES", page_values)
        check(table, table.slice(1), pa.concat_tables([table[1:], table[:0], table[:1]]))


@pytest.mark.parametrize("page_values", [2, 6, 64])
def test_a_huge_row_goes_on_in_further_pages(page_values, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "_PAGE_VALUES", page_values)
    monkeypatch.setattr(pages, "_MOST_VALUES", 70)
    table = with_spans([[*range(201)], [1], None, [*range(75)], [*range(129)], [], [2, 3]])
    check(table)
    write_shard(tmp_path / "a", "parquet", [table])
    with duckdb.connect() as database:
        rows = database.read_parquet(str(tmp_path / "a.parquet")).select("input_ids").fetchall()
    assert [ids for (ids,) in rows] == table["input_ids"].to_pylist()


def test_a_wide_table_gets_few_row_groups():
    table = with_spans([[1, 2], None, []])
    for number in range(300):
        table = table.append_column(f"score {number}", [[number, None, 1]])
    check(table, table, table)
    assert pq.read_metadata(pa.BufferReader(written(table, table, table))).num_row_groups == 1


def test_every_bit_width_and_every_length_of_a_last_block():
    random = np.random.default_rng(0)
    widths = [random.integers(0, 2**bits, 300) - 2**31 for bits in range(33)]
    lengths = [random.integers(0, 99, length) for length in (*range(0, 36), *range(126, 132), 257)]
    check(*(with_spans([row.tolist()]) for row in widths + lengths))


def test_duckdb_reads_the_same_rows(tmp_path):
    table = varied_table()
    write_shard(tmp_path / "a", "parquet", [table, table])
    with duckdb.connect() as database:
        rows = database.read_parquet(str(tmp_path / "a.parquet")).fetchall()
    assert rows == [tuple(row.values()) for row in table.to_pylist()] * 2


def test_more_row_groups_and_columns_than_a_short_thrift_list_holds():
    table = pa.table({"input_ids": pa.array([[1]], ID_LISTS), **{f"c{n}": [n] for n in range(20)}})
    check(*[table] * 20)


def test_columns_of_one_type_keep_their_own_values():
    columns = {"labels": [[1]], "word_ids": [[2, 3]], "input_ids": [[4, 5, 6]], "last": [[7]]}
    check(pa.table(columns, pa.schema(dict.fromkeys(columns, ID_LISTS))))


def test_values_under_a_null_row_are_not_written():
    table = with_spans([[1], [2, 3], [4]])
    for at in (1, 3):
        rows = table[at].chunk(0)
        mask = pa.array([False, True, False])
        hidden = pa.ListArray.from_arrays(rows.offsets, rows.values, mask=mask)
        table = table.set_column(at, table.field(at), hidden)
    check(table, table.slice(1))


def test_nulls_inside_a_row_are_left_to_arrow():
    rows = {"word_ids": [[None, 0]], "offset_mapping": [[[0, None], [1, 2]]]}
    schema = pa.schema({"word_ids": ID_LISTS, "offset_mapping": SPANS})
    check(pa.table(rows, schema), pa.table({name: [[]] for name in rows}, schema))
    null_pair = pa.table({"offset_mapping": pa.array([[None, [1, 2]]], SPANS)})
    assert not pages.can_encode(null_pair.field(0), null_pair[0])


def test_without_the_kernel(monkeypatch):
    monkeypatch.setattr(kernel, "AVAILABLE", False)
    check(with_spans([[1, 2], None, []]), with_spans([[3]]))


def test_the_footer_accounts_for_every_byte_and_value():
    data = written(*[with_spans([[1, 2, 3], None, []])] * 2)
    footer = pq.read_metadata(pa.BufferReader(data))
    position = len(b"PAR1")
    for group in map(footer.row_group, range(2)):
        columns = [group.column(number) for number in range(group.num_columns)]
        for column in columns:
            assert (column.dictionary_page_offset or column.data_page_offset) == position
            position += column.total_compressed_size
        assert group.total_byte_size == sum(column.total_uncompressed_size for column in columns)
        assert [column.num_values for column in columns] == [3, 5, 3, 3, 8, 3]
        assert (columns[1].statistics, columns[5].statistics.max) == (None, 2)
    assert (footer.num_rows, position + footer.serialized_size + 8) == (6, len(data))


def test_thrift_writes_back_the_footer_that_it_read():
    file = io.BytesIO()
    pq.write_table(with_spans([[1], None]), file, sorting_columns=[pq.SortingColumn(0, True)])
    data = file.getvalue()
    footer = data[-8 - int.from_bytes(data[-8:-4], "little") : -8]
    assert thrift.dumps(thrift.loads(footer)) == footer


@pytest.mark.parametrize("lengths", [[1], [4], [2**62, 2**62, 2**62, 2**62, 2]])
def test_the_kernel_refuses_lengths_that_do_not_match_the_values(lengths):
    from streamtok.kernel._native import parquet

    with pytest.raises(ValueError, match="values than there are"):
        parquet.page(np.zeros(4, np.int32), np.array(lengths), True, False)


def test_the_same_tables_give_the_same_bytes():
    rows = [list(range(length)) for length in range(200)]
    assert written(id_table(rows)) == written(id_table([[5], *rows]).slice(1))
