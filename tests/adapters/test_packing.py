import datasets
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from datasets.fingerprint import Hasher

import streamtok
from streamtok.errors import InputError

DOCUMENTS = {"input_ids": [[1, 2, 3], None, [4, 5], [], [6]], "source": list("abcde")}
PACKED = {"input_ids": [[1, 2, 3, 4], [5, 6]], "seq_lengths": [[3, 1], [1, 1]]}


@pytest.mark.parametrize("kind", [dict, pa.table, pa.record_batch, pd.DataFrame, pl.DataFrame])
def test_a_batch_is_answered_in_kind(kind):
    batch = kind(DOCUMENTS)
    packed = streamtok.packer(4)(batch)
    assert type(packed) is type(batch)
    assert pa.table(packed).to_pydict() == PACKED


@pytest.mark.parametrize("format", [None, "arrow"])
@pytest.mark.parametrize("streaming", [False, True])
def test_in_a_map(format, streaming):
    dataset = datasets.Dataset.from_dict(DOCUMENTS)
    dataset = (dataset.to_iterable_dataset() if streaming else dataset).with_format(format)
    packed = dataset.map(streamtok.packer(4), batched=True, remove_columns=["source"])
    assert list(packed.with_format(None)) == pa.table(PACKED).to_pylist()


@pytest.mark.parametrize("strategy", ["concatenate", "best-fit"])
def test_no_token_is_lost_between_batches_or_processes(strategy):
    documents = [[]] * 7 + [[row] * (row % 11) for row in range(100)]
    dataset = datasets.Dataset.from_dict({"ids": documents}).shuffle(seed=0)
    pack = streamtok.packer(8, "ids", strategy=strategy)
    packed = dataset.map(pack, batched=True, batch_size=7, num_proc=2, remove_columns="ids")
    ids = [id for row in packed["input_ids"] for id in row]
    assert sorted(ids) == [id for document in documents for id in document]


def test_a_batch_without_tokens_gives_no_rows():
    assert streamtok.packer(4)({"input_ids": [None, []]}) == {"input_ids": [], "seq_lengths": []}


def test_the_fingerprint_follows_the_options():
    used = streamtok.packer(4)
    used(DOCUMENTS)
    assert Hasher.hash(used) == Hasher.hash(streamtok.packer(4))
    others = [streamtok.packer(5), streamtok.packer(4, strategy="best-fit"), used]
    assert len(set(map(Hasher.hash, others))) == 3


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"input_ids": [1, 2]}, "batched=True"),
        ({"text": ["a"]}, "tokenize first"),
        ({"input_ids": [[2**32 + 1]]}, "32-bit ids"),
    ],
)
def test_what_cannot_be_packed(batch, message):
    with pytest.raises(InputError, match=message):
        streamtok.packer(4)(batch)


@pytest.mark.parametrize("kind", [dict, pa.table, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("strategy", ["concatenate", "best-fit"])
def test_columns_move_with_their_tokens(kind, strategy):
    ids = [[1, 2, 3], None, [4, 5, 6, 7, 8, 9], [], [10], [11, 12]]

    def each(function, rows=ids):
        return [row and [*map(function, row)] for row in rows]

    columns = {
        "labels": lambda id: -100 if id % 3 else id,
        "weights": lambda id: id / 2,
        "word_ids": lambda id: None if id % 2 else id,
        "tokens": str,
        "offset_mapping": lambda id: [id, id + 1],
    }
    batch = kind({"input_ids": ids, **{name: each(make) for name, make in columns.items()}})
    packed = pa.table(streamtok.packer(4, strategy=strategy, columns=[*columns][1:])(batch))
    alone = streamtok.packer(4, strategy=strategy)({"input_ids": ids})
    moved = {name: each(make, alone["input_ids"]) for name, make in columns.items()}
    assert packed.to_pydict() == alone | moved


def test_nothing_is_learned_across_a_border():
    ids = [[1, 2, 3], [4, 5, 6]]
    dataset = datasets.Dataset.from_dict({"input_ids": ids, "labels": ids})
    pack = streamtok.packer(4, position_ids=True)
    assert dataset.map(pack, batched=True, remove_columns=dataset.column_names)[:] == {
        "input_ids": [[1, 2, 3, 4], [5, 6]],
        "labels": [[-100, 2, 3, -100], [-100, 6]],
        "seq_lengths": [[3, 1], [2]],
        "position_ids": [[0, 1, 2, 0], [0, 1]],
    }


@pytest.mark.parametrize(
    ("overlong", "rows", "lost"),
    [
        ("truncate", [[1, 8], [2, 3, 4]], "truncated 1 row.* 3 tokens"),
        ("drop", [[1, 8]], "6 tokens"),
    ],
)
def test_lost_tokens_are_counted(overlong, rows, lost):
    ids = [[1], [2, 3, 4, 5, 6, 7], [8]]
    with pytest.warns(UserWarning, match=lost):
        pack = streamtok.packer(3, strategy="best-fit", overlong=overlong)
        packed = pack({"input_ids": ids, "labels": ids})
    assert packed["input_ids"] == packed["labels"] == rows


@pytest.mark.parametrize("labels", [[1], None, [1, 2, 3]])
def test_labels_must_match_their_ids(labels):
    batch = {"input_ids": [[1], [2, 3]], "labels": [[1], labels]}
    for options in ({"columns": "labels"}, {"position_ids": True}):
        with pytest.raises(InputError, match="row 1: it has 2 ids"):
            streamtok.packer(4, **options)(batch)
    with pytest.warns(UserWarning, match="leaves out labels.*row 1: it has 2 ids"):
        assert streamtok.packer(4)(batch) == {"input_ids": [[1, 2, 3]], "seq_lengths": [[1, 2]]}


@pytest.mark.parametrize("kind", [dict, pa.table, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("columns", [[], ["chosen_labels"]])
def test_labels_are_found_by_the_prefix_of_the_ids(kind, columns):
    ids, other = [[1, 2], [3, 4]], [[9], [9]]
    batch = {"chosen_input_ids": ids, "chosen_labels": ids, "input_ids": other, "labels": other}
    pack = streamtok.packer(8, "chosen_input_ids", columns=columns, position_ids=True)
    packed = pa.table(pack(kind(batch))).to_pydict()
    assert [*packed] == ["input_ids", "labels", *columns, "seq_lengths", "position_ids"]
    assert packed["labels"] == packed[[*columns, "labels"][0]] == [[-100, 2, -100, 4]]


@pytest.mark.parametrize("kind", [dict, pa.table, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("prefix", ["", "a_"])
@pytest.mark.parametrize(("last", "warned"), [(0, 1), (False, 1), (1, 0), ("a", 0)])
def test_padding_is_reported(kind, prefix, last, warned, recwarn):
    batch = kind({f"{prefix}input_ids": [[5, 0]], f"{prefix}attention_mask": [[last, last]]})
    packed = streamtok.packer(4, f"{prefix}input_ids")(batch)
    assert pa.table(packed)["input_ids"].to_pylist() == [[5, 0]]
    assert sum("padding is packed" in str(each.message) for each in recwarn) == warned


@pytest.mark.parametrize(("position_ids", "rows"), [(False, "1 row"), (True, "2 rows")])
def test_rows_truncated_before_their_labels_are_counted(position_ids, rows, recwarn):
    labels = [[-100], [-100, -100, 1], [1, -100, 1], None, [-100, 1, 1]]
    batch = {"input_ids": [row and [1] * len(row) for row in labels], "labels": labels}
    streamtok.packer(2, overlong="truncate", position_ids=position_ids)(batch)
    assert f"every label is -100 in {rows} that" in str(recwarn[-1].message)


@pytest.mark.parametrize("other", [{"labels": [0]}, {"assistant_masks": [[0, 1]]}])
def test_what_is_left_out_is_reported(other):
    with pytest.warns(UserWarning, match=f"leaves out {min(other)}"):
        assert streamtok.packer(4)({"input_ids": [[1, 2]], **other})["input_ids"] == [[1, 2]]


def test_labels_may_be_fractions():
    packed = streamtok.packer(4)({"input_ids": [[1], [2]], "labels": [[0.5], [1.5]]})
    assert packed["labels"] == [[0.5, 1.5]]
