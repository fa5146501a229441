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
    options = {"strategy": strategy, "overlong": "split", "position_ids": False}
    packed = pa.table(streamtok.packer(4, columns=[*columns][1:], **options)(batch))
    alone = streamtok.packer(4, strategy=strategy)({"input_ids": ids})
    moved = {name: each(make, alone["input_ids"]) for name, make in columns.items()}
    assert packed.to_pydict() == alone | moved


def test_nothing_is_learned_across_a_border():
    ids = [[1, 2, 3], [4, 5, 6]]
    dataset = datasets.Dataset.from_dict({"input_ids": ids, "labels": ids})
    pack = streamtok.packer(4, strategy="concatenate")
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
        pack = streamtok.packer(3, overlong=overlong, position_ids=False)
        packed = pack({"input_ids": ids, "labels": ids})
    assert packed["input_ids"] == packed["labels"] == rows


@pytest.mark.parametrize("labels", [[1], None, [1, 2, 3]])
def test_labels_must_match_their_ids(labels):
    batch = {"input_ids": [[1], [2, 3]], "labels": [[1], labels]}
    for options in ({}, {"columns": "labels"}, {"position_ids": False, "overlong": "split"}):
        with pytest.raises(InputError, match="row 1: it has 2 ids"):
            streamtok.packer(4, **options)(batch)


@pytest.mark.parametrize("kind", [dict, pa.table, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("columns", [[], ["chosen_labels"]])
def test_labels_are_found_by_the_prefix_of_the_ids(kind, columns):
    ids, other = [[1, 2], [3, 4]], [[9], [9]]
    batch = {"chosen_input_ids": ids, "chosen_labels": ids, "input_ids": other, "labels": other}
    pack = streamtok.packer(8, "chosen_input_ids", columns=columns)
    packed = pa.table(pack(kind(batch))).to_pydict()
    assert [*packed] == ["input_ids", "labels", *columns, "seq_lengths", "position_ids"]
    assert packed["labels"] == packed[[*columns, "labels"][0]] == [[-100, 2, -100, 4]]


@pytest.mark.parametrize("kind", [dict, pa.table, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("prefix", ["", "a_"])
@pytest.mark.parametrize("number", [int, bool, float])
def test_padding_is_removed(kind, prefix, number):
    columns = {
        "input_ids": [[5, 6, 0, 0], [0, 0, 0, 0], [0, 0, 7, 0]],
        "attention_mask": [[*map(number, row)] for row in ([1, 1, 0, 0], [0] * 4, [0, 0, 1, 1])],
        "weights": [[1, 2, 0, 0], [0] * 4, [0, 0, 3, 4]],
    }
    batch = kind({prefix + name: rows for name, rows in columns.items()})
    packed = streamtok.packer(4, f"{prefix}input_ids", columns=f"{prefix}weights")(batch)
    assert pa.table(packed).to_pydict() == {
        "input_ids": [[5, 6, 7, 0]],
        f"{prefix}weights": [[1, 2, 3, 4]],
        "seq_lengths": [[2, 2]],
    }


def test_padding_does_not_make_a_row_overlong():
    batch = {"input_ids": [[1, 2, 3, 0]], "labels": [[-100, -100, 3, -100]]}
    packed = streamtok.packer(3)(batch | {"attention_mask": [[1, 1, 1, 0]]})
    assert packed["labels"] == [[-100, -100, 3]]


@pytest.mark.parametrize("mask", [[[1, 0]], [[1, None, 0]], [[1, 1, 0], [1]]])
def test_an_attention_mask_with_zeros_must_match_its_ids(mask):
    with pytest.raises(InputError, match="attention_mask"):
        streamtok.packer(4)({"input_ids": [[1, 2, 0]], "attention_mask": mask})


@pytest.mark.parametrize("kind", [dict, pa.table, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("name", ["assistant_masks", "completion_mask", "loss_mask"])
@pytest.mark.parametrize("number", [int, bool])
def test_a_loss_mask_is_carried_and_gives_labels(kind, name, number):
    masks = [[*map(number, row)] for row in ([0, 0, 1], [1, 1], [0, 1])]
    batch = kind({"input_ids": [[1, 2, 3], [4, 5], [6, 7]], name: masks})
    assert pa.table(streamtok.packer(4)(batch)).to_pydict() == {
        "input_ids": [[1, 2, 3], [4, 5, 6, 7]],
        name: [[0, 0, 1], [1, 1, 0, 1]],
        "labels": [[-100, -100, 3], [-100, 5, -100, 7]],
        "seq_lengths": [[3], [2, 2]],
        "position_ids": [[0, 1, 2], [0, 1, 0, 1]],
    }


@pytest.mark.parametrize("strategy", [None, "concatenate"])
@pytest.mark.parametrize(
    "masked", [{"labels": [[1], [-100, -100, 4]]}, {"completion_mask": [[1], [0, 0, 1]]}]
)
def test_an_answer_is_parted_from_its_prompt_only_if_asked(strategy, masked):
    batch = {"input_ids": [[1], [2, 3, 4]], **masked}
    with pytest.raises(InputError, match=r"row 1: it has 3 tokens.*overlong"):
        streamtok.packer(2, strategy=strategy)(batch)
    assert len(streamtok.packer(2, strategy=strategy, overlong="split")(batch)["labels"]) == 2


@pytest.mark.parametrize("labels", [[1, 2, 3, 4], [-100, 2, 3, 4], [1, 2, -100, 4]])
def test_a_long_text_without_a_prompt_is_split(labels):
    packed = streamtok.packer(2)({"input_ids": [[1, 2, 3, 4]], "labels": [labels]})
    assert packed["labels"] == [[-100, 2], [-100, 4]]


def test_a_batch_without_tokens_has_the_columns_of_the_others():
    rows = [[], None, [1, 2], [3]]
    dataset = datasets.Dataset.from_dict({"input_ids": rows, "loss_mask": rows})
    packed = dataset.map(streamtok.packer(4), batched=True, batch_size=2)
    assert packed[:]["labels"] == [[-100, 2, -100]]


@pytest.mark.parametrize(("position_ids", "rows"), [(False, "1 row"), (True, "2 rows")])
def test_rows_truncated_before_their_labels_are_counted(position_ids, rows, recwarn):
    labels = [[-100], [-100, -100, 1], [1, -100, 1], None, [-100, 1, 1]]
    batch = {"input_ids": [row and [1] * len(row) for row in labels], "labels": labels}
    streamtok.packer(2, overlong="truncate", position_ids=position_ids)(batch)
    assert f"every label is -100 in {rows} that" in str(recwarn[-1].message)


def test_the_classes_of_documents_are_reported_and_left_out():
    with pytest.warns(UserWarning, match="leaves out labels"):
        packed = streamtok.packer(2)({"input_ids": [[1], [2, 3]], "labels": [0, 1]})
    assert packed == {"input_ids": [[1, 2], [3]], "seq_lengths": [[1, 1], [1]]}


def test_labels_may_be_fractions():
    packed = streamtok.packer(4)({"input_ids": [[1, 2], [3, 4]], "labels": [[0.5, 1.5]] * 2})
    assert packed["labels"] == [[-100, 1.5, -100, 1.5]]


def test_a_loss_mask_goes_into_labels_that_are_there():
    rows = {"input_ids": [[5, 6, 7]], "labels": [[5, 6, 7]], "loss_mask": [[0, 0, 1]]}
    assert streamtok.packer(4)(rows)["labels"] == [[-100, -100, 7]]


def test_packed_rows_are_not_packed_again():
    packed = streamtok.packer(4)({"input_ids": [[1, 2], [3, 4]]})
    with pytest.raises(streamtok.StreamtokError, match="packed already"):
        streamtok.packer(8)(packed)
    assert streamtok.packer(8)({"input_ids": packed["input_ids"]})["seq_lengths"] == [[4]]
