import pickle
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from support.material import missing

import streamtok
from streamtok.errors import InputError


@pytest.fixture
def torch():
    if not find_spec("torch"):
        missing("torch")
    import torch

    return torch


def collated(rows):
    batch = pickle.loads(pickle.dumps(streamtok.collator()))(rows)
    return {name: np.asarray(value).tolist() for name, value in batch.items()}


@pytest.mark.parametrize("kind", ["list", "numpy", "torch"])
@pytest.mark.parametrize(
    "borders",
    [
        {"seq_lengths": [[2, 1, 1, 0], [2]]},
        {"position_ids": [[7, 8, 0, 0], [0, 1]]},
    ],
)
def test_packed_rows(torch, kind, borders):
    make = {"list": list, "numpy": lambda row: np.array(row, np.uint16), "torch": torch.tensor}
    columns = {"input_ids": [[1, 2, 3, 4], [5, 6]], **borders}
    rows = [{name: make[kind](each[row]) for name, each in columns.items()} for row in (0, 1)]
    assert collated(rows) == {
        "input_ids": [[1, 2, 3, 4], [5, 6, 0, 0]],
        "labels": [[-100, 2, -100, -100], [-100, 6, -100, -100]],
        "position_ids": [[0, 1, 0, 0], [0, 1, 0, 1]],
        "seq_idx": [[0, 0, 1, 2], [3, 3, 4, 4]],
        "cu_seq_lens_q": [0, 2, 3, 4, 6, 8],
        "cu_seq_lens_k": [0, 2, 3, 4, 6, 8],
        "max_length_q": 2,
        "max_length_k": 2,
        "use_cache": False,
    }


def test_unpacked_rows(torch):
    rows = [
        {"input_ids": [1, 2, 3], "labels": [-100, -100, 3], "text": "abc"},
        {"input_ids": [9, 4, 5], "attention_mask": [0, 1, 1]},
        {"input_ids": np.array([6, 7], np.uint16), "completion_mask": [False, True]},
        {"input_ids": []},
    ]
    assert collated(rows) == {
        "input_ids": [[1, 2, 3], [4, 5, 0], [6, 7, 0], [0, 0, 0]],
        "labels": [[-100, -100, 3], [4, 5, -100], [-100, 7, -100], [-100, -100, -100]],
        "attention_mask": [[1, 1, 1], [1, 1, 0], [1, 1, 0], [0, 0, 0]],
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "one or more rows"),
        ({"input_ids": [1]}, "set a batch size"),
        ([{"text": "a"}], "tokenize first"),
        ([{"input_ids": None}], "null rows"),
        ([{"input_ids": [1, 2], "labels": 1}], "'labels' must be a flat list"),
        ([{"input_ids": [1, 2], "labels": [1, None]}], "'labels' must be a flat list"),
        ([{"input_ids": [1, 2], "labels": [0.5, 1]}], "whole numbers"),
        ([{"input_ids": [1, 2], "labels": [1]}], "2 ids but 1 values in 'labels'"),
        ([{"input_ids": [1, 2], "seq_lengths": [1, 2]}], "max_length=None"),
    ],
)
def test_what_cannot_be_collated(torch, rows, message):
    with pytest.raises(InputError, match=message):
        streamtok.collator()(rows)


def test_torch_is_needed_only_for_a_call(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "streamtok.pipeline.collator", raising=False)
    from streamtok.pipeline.collator import collator

    collate = collator()
    with pytest.raises(InputError, match="pip install torch"):
        collate([{"input_ids": [1]}])
