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
