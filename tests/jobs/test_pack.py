import json

import pyarrow as pa
import pytest
from support.chats import model_folder

import streamtok
from streamtok.columns.pack import CONTINUES, Packer


@pytest.fixture
def run(tmp_path):
    """A token is a byte."""

    def run(texts, **options):
        path, folder = (
            tmp_path / "in.jsonl",
            model_folder(tmp_path / "model", pad_token="<|im_end|>"),
        )
        path.write_text("\n".join(json.dumps({"text": text}) for text in texts))
        return streamtok.encode_files(
            path, tmp_path / "out", tokenizer=folder, workers=1, **options
        )

    return run


def pieces(report):
    return list(streamtok.windows(report.output, report.tokens)[0]["seq_lengths"])


@pytest.mark.parametrize("format", ["parquet", "megatron"])
@pytest.mark.parametrize(
    ("strategy", "lengths"), [("best-fit", [1, 2, 20]), ("concatenate", [1, 22])]
)
def test_a_documents_end_is_not_joined_to_its_start(run, format, strategy, lengths):
    assert pieces(run(["x", "y" * 22], pack=10, pack_strategy=strategy, format=format)) == lengths


@pytest.mark.parametrize("strategy", ["best-fit", "concatenate"])
def test_two_documents_of_one_row_stay_apart(run, strategy):
    def twice(table):
        return pa.concat_tables([table, table])

    report = run(["abcd"], pack=4, pack_strategy=strategy, transform=twice, transform_id="2")
    assert pieces(report) == [4, 4]


def test_a_document_continues_from_one_table_to_the_next():
    packer = Packer(4, tag="row")
    tables = [packer.feed(pa.table({"input_ids": [[1] * n], "row": [0]})) for n in (6, 2, 5)]
    continues = pa.concat_tables([*tables, packer.flush()])[CONTINUES]
    assert continues.to_pylist() == [[0], [1, 0], [0], [1]]


def test_packed_padding_is_reported(run):
    padding = {"padding": "max_length", "max_length": 8}
    with pytest.warns(UserWarning, match="padding is packed"):
        report = run(["a"], pack=16, **padding)
    assert report.tokens == 8
    assert "padding is packed" in str(report)
