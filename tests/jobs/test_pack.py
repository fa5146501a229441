import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.chats import assistant, model_folder, user

import streamtok
from streamtok.errors import InputError
from streamtok.options import in_use
from streamtok.pipeline.counts import Counts
from streamtok.pipeline.pack.step import Packer
from streamtok.pipeline.rows import Rows
from streamtok.pipeline.step import Context

EOS = "<|im_end|>"


@pytest.fixture
def run(tmp_path):
    """A token is a byte."""

    def run(texts, **options):
        path, folder = (
            tmp_path / "in.jsonl",
            model_folder(tmp_path / "model", pad_token=EOS),
        )
        column = "messages" if options.get("chat") else "text"
        path.write_text("\n".join(json.dumps({column: text}) for text in texts))
        return streamtok.encode_files(
            path, tmp_path / "out", tokenizer=folder, workers=1, **options
        )

    return run


def pieces(report):
    return list(streamtok.windows(report.output, report.tokens)[0]["seq_lengths"])


@pytest.mark.parametrize("format", ["parquet", "megatron"])
@pytest.mark.parametrize(
    ("strategy", "lengths"), [("best-fit", [2, 2, 20]), ("concatenate", [2, 22])]
)
def test_a_documents_end_is_not_joined_to_its_start(run, format, strategy, lengths):
    report = run(["x", "y" * 21], pack=10, pack_strategy=strategy, format=format, eos=EOS)
    assert pieces(report) == lengths


@pytest.mark.parametrize("strategy", ["best-fit", "concatenate"])
def test_two_documents_of_one_row_stay_apart(run, strategy):
    def twice(table):
        return pa.concat_tables([table, table])

    options = {"transform": twice, "transform_id": "2", "eos": EOS}
    assert pieces(run(["abc"], pack=4, pack_strategy=strategy, **options)) == [4, 4]


def test_padding_is_refused(run):
    with pytest.raises(InputError, match="leave out padding"):
        run(["a"], pack=16, padding="max_length", max_length=8, eos=EOS)


SHORT = [user("Q"), assistant("A")]  # 21 tokens
LONG = [user("Q" * 50), assistant("A")]


@pytest.mark.parametrize("fields", [None, "input_ids,assistant_masks"])
def test_chats_stay_whole_and_apart(run, fields):
    table = pq.read_table(run([SHORT] * 3, chat=True, pack=50, fields=fields).files[0]).to_pydict()
    assert table["seq_lengths"] == [[21, 21], [21]]
    assert table["position_ids"] == [[*range(21)] * 2, [*range(21)]]
    assert [sum(label != -100 for label in row) for row in table["labels"]] == [4, 2]


@pytest.mark.parametrize("shuffle", [None, 1])
def test_an_overlong_chat_is_refused_where_it_was_read(run, shuffle):
    with pytest.raises(InputError, match=r"in.jsonl, line 3: it has 70 tokens.*--pack-overlong"):
        run([SHORT, SHORT, LONG, SHORT], chat=True, pack=50, shuffle=shuffle)


def test_an_overlong_chat_may_be_filtered_out_first(run):
    report = run([SHORT, LONG], chat=True, pack=50, max_tokens=50)
    assert (report.tokens, report.dropped_rows) == (21, {"max_tokens": 1})


def prepared(columns, **options):
    made = pa.schema(dict.fromkeys(["input_ids", *columns], pa.list_(pa.int32())))
    return Packer(**options).bind(Context(made=made, is_job=True))[-1]


@pytest.mark.parametrize(
    ("columns", "given", "chosen"),
    [
        ([], {}, ("concatenate", "split", False)),
        (["labels"], {}, ("best-fit", "refuse-masked", True)),
        (
            ["assistant_masks"],
            {"pack_overlong": "drop", "position_ids": False},
            ("best-fit", "drop", False),
        ),
    ],
)
def test_the_chosen_values_make_the_same_job(columns, given, chosen):
    settled = prepared(columns, pack=8, **given).settled()
    assert tuple(settled.values()) == chosen
    assert prepared([], pack=8, **settled).settled() == settled


def test_a_jobs_identity_has_the_settled_values():
    plain = {"pack_strategy": "concatenate", "pack_overlong": "split", "position_ids": False}
    identity = Packer(8).identity([prepared(["labels"], pack=8, **plain)])
    assert identity == {"pack": 8} | in_use(plain)
    assert Packer.for_flags(plain) == []


def test_a_long_document_that_is_learned_whole_is_split_and_counted():
    ids = pa.array([[1] * 9], pa.list_(pa.int32()))
    packing, counts = prepared(["labels"], pack=4), Counts()
    packing.apply(Rows({"input_ids": ids, "labels": ids}), counts)
    assert counts == Counts(split_rows=1)
    assert packing.flush(counts)["seq_lengths"].to_pylist() == [[4], [4], [1]]
