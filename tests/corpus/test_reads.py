"""Columns that steps read, whether or not they are stored."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamtok.corpus import Selection, survey_corpus
from streamtok.corpus.options import ReadOptions
from streamtok.corpus.schemas import conform
from streamtok.corpus.survey import kind_of
from streamtok.errors import InputError, JobError
from streamtok.jobs.inputs import find_inputs

ROWS = [
    {"text": "a", "Score": 1, "meta": {"lang": "en", "n": 2}, "turns": [{"role": "user"}]},
    {"text": "b", "Score": 2, "meta": {"lang": "fr", "n": 3}, "turns": []},
]


def read(path, **selection):
    corpus = survey_corpus(find_inputs(path).files, Selection(**selection))
    ((file, layout),) = corpus.sources
    blocks = kind_of(file).blocks(file, layout.sections[0], layout.columns, corpus.selection)
    table = pa.concat_tables(block.load().table for block in blocks)
    return table, pa.Table.from_arrays(conform(table, corpus.schema), schema=corpus.schema)


@pytest.fixture(params=["jsonl", "parquet"])
def path(request, tmp_path):
    path = tmp_path / f"a.{request.param}"
    if request.param == "jsonl":
        path.write_text("\n".join(map(json.dumps, ROWS)))
    else:
        pq.write_table(pa.Table.from_pylist(ROWS), path)
    return path


@pytest.mark.parametrize("carry", [False, True])
def test_what_is_read_does_not_change_what_is_stored(path, carry):
    table, stored = read(path, carry=carry, reads=("score", "meta.lang", "tools", "TEXT"))
    assert table["score"].cast(pa.int64()).to_pylist() == [1, 2]
    assert table["meta.lang"].to_pylist() == ["en", "fr"]
    assert table["TEXT"].to_pylist() == ["a", "b"]
    assert table["tools"].to_pylist() == [None, None]
    assert stored == read(path, carry=carry)[1]


def test_a_structured_column_comes_as_it_is(path):
    turns = read(path, read=ReadOptions("turns"), structured=True)[0]["turns"].to_pylist()
    turns = [*map(json.loads, turns)] if path.suffix == ".jsonl" else turns
    assert turns == [row["turns"] for row in ROWS]


def test_a_needed_column_must_be_in_some_input(path):
    read(path, reads=("meta.n", "score"), needs=("meta.n", "score"))
    with pytest.raises(InputError, match=r"no input has a column 'scor'.*'Score'"):
        read(path, reads=("scor",), needs=("scor",))


def test_a_file_that_goes_after_the_listing_is_no_broken_link(path):
    files = find_inputs(path).files
    path.unlink()
    with pytest.raises(JobError, match="is gone"):
        survey_corpus(files, Selection())
