"""Megatron's and datatrove's own code reads our files."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from support.material import missing
from support.shards import creating, id_table, write_shard

from streamtok.jobs.exchanges.join import join_megatron
from streamtok.storage.folder import Folder

pytestmark = [
    pytest.mark.filterwarnings("ignore"),  # both libraries warn about absent GPU packages
    pytest.mark.parametrize("id_limit", [50_257, 65_536, 65_537]),
]


def library(name):
    if find_spec(name.partition(".")[0]) is None:
        missing("the test-integration extra")
    return import_module(name)


def documents(id_limit):
    random = np.random.default_rng(0)
    rows = [random.integers(0, id_limit, length).tolist() for length in (5, 1, 300, 12)]
    return [*rows, [id_limit - 2, id_limit - 1]]


def test_megatron(tmp_path, id_limit):
    theirs = library("megatron.core.datasets.indexed_dataset")
    rows = documents(id_limit)
    stems = [str(tmp_path / name) for name in "ab"]
    write_shard(stems[0], "megatron", [id_table([None, *rows[:2], []])], id_limit)
    write_shard(stems[1], "megatron", [id_table(rows[2:])], id_limit)
    with creating(tmp_path / "joined") as create:
        join_megatron(Folder.at(tmp_path), ["a", "b"], create)

    for name, expected in {"a": rows[:2], "b": rows[2:], "joined": rows}.items():
        dataset = theirs.IndexedDataset(str(tmp_path / name))
        assert [dataset[row].tolist() for row in range(len(dataset))] == expected
        assert dataset.document_indices.tolist() == list(range(len(expected) + 1))

    dtype = theirs.DType.optimal_dtype(id_limit)
    builder = theirs.IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), dtype)
    for row in rows:
        builder.add_document(row, [len(row)])
    builder.finalize(str(tmp_path / "theirs.idx"))
    for suffix in (".bin", ".idx"):
        ours, built = (tmp_path / f"{name}{suffix}" for name in ("joined", "theirs"))
        assert ours.read_bytes() == built.read_bytes()


def test_datatrove(tmp_path, id_limit):
    theirs = library("datatrove.utils.dataset")
    rows = documents(id_limit)
    write_shard(tmp_path / "a", "datatrove", [id_table([None, *rows, []])], id_limit)
    description, tokens, _ = (tmp_path / "a.ds.metadata").read_text().split("\n")
    width = int(description.split("|")[1])

    dataset = theirs.DatatroveFolderDataset(
        str(tmp_path), seq_len=7, token_size=width, return_positions=True
    )
    windows = [dataset[window] for window in range(len(dataset))]
    ids = [id for window in windows for id in window["input_ids"].tolist()]
    assert ids == [id for row in rows for id in row]
    assert int(tokens) == len(ids)
    assert windows[0]["positions"].tolist() == [0, 1, 2, 3, 4, 0, 0, 1]
