"""A stream gives every token once an epoch, and the same rows when it is resumed."""

import os
from collections import Counter
from contextlib import ExitStack
from itertools import product
from unittest import mock

import datasets
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.jobs import documents, write_jsonl, write_parquet
from support.streams import as_worker, pipeline, plain, saved, texts_in, token_counts

from streamtok.jobs.stream import documents as buffering
from streamtok.jobs.stream import plan, shares
from streamtok.pipeline.pack import packing

EXAMPLES = int(os.environ.get("STREAMTOK_STREAMS", 15))
TEXTS = documents(90)


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """The same texts in each way of dividing an input."""
    folder = tmp_path_factory.mktemp("corpora")
    for at in range(0, 90, 3):
        write_parquet(folder / "many" / f"{at:02}.parquet", TEXTS[at : at + 3])
    write_parquet(folder / "uneven" / "a.parquet", TEXTS[:70], row_group_size=9)
    write_parquet(folder / "uneven" / "b.parquet", pa.array([], pa.string()))
    (folder / "uneven" / "c.txt").write_text("\n".join(TEXTS[70:]), encoding="utf-8")
    pyarrow.csv.write_csv(pa.table({"text": TEXTS}), folder / "one.csv")
    return {
        "one row group": write_parquet(folder / "one.parquet", TEXTS),
        "gzip": write_jsonl(folder / "one.jsonl.gz", TEXTS),
        "lines": write_jsonl(folder / "one.jsonl", TEXTS),
        "csv": folder / "one.csv",
        "many": folder / "many",
        "uneven": folder / "uneven",
        "dataset": datasets.Dataset.from_dict({"text": TEXTS}),
    }


cases = st.fixed_dictionaries(
    {
        "corpus": st.sampled_from(
            ["gzip", "one row group", "lines", "csv", "many", "uneven", "dataset"]
        ),
        "seed": st.sampled_from([1, None, 0]),
        "length": st.sampled_from([32, None, 7, 700]),
        "strategy": st.sampled_from(["concatenate", "best-fit"]),
        "unit": st.sampled_from([600, 250, 10**6]),
        "buffer": st.sampled_from([2500, 1, 10**6]),
        "many_blocks": st.sampled_from([1, 128]),
        "epochs": st.sampled_from([1, 2]),
    }
)


def scaled_down(case):
    """Make units, buffers and batches so small that a few kilobytes have many of each."""
    stack = ExitStack()
    for module, name, value in [
        (plan, "_UNIT_BYTES", (case["unit"],) * 2),
        (buffering, "_BUFFER_BYTES", (case["buffer"],) * 2),
        (buffering, "_BATCH_BYTES", 900),
        (shares, "_MANY_BLOCKS", case["many_blocks"]),
        (packing, "_WINDOW_TOKENS", 400),
        (packing, "_WINDOW_ROWS", 2),
    ]:
        stack.enter_context(mock.patch.object(module, name, value))
    return stack


def stream_of(corpora, case, **options):
    pipe = pipeline(case["length"], strategy=case["strategy"])
    options = {"seed": case["seed"], "epochs": case["epochs"]} | options
    return pipe.stream(corpora[case["corpus"]], **options)


@settings(max_examples=EXAMPLES)
@given(cases)
def test_two_ranks_of_two_workers_give_every_token_once_an_epoch(corpora, case):
    length, epochs = case["length"], case["epochs"]
    texts, tokens = [], Counter()
    with scaled_down(case):
        ranks = [stream_of(corpora, case, rank=rank, world_size=2) for rank in range(2)]
        for stream, worker in product(ranks, range(2)):
            with as_worker(worker, 2):
                rows = [*stream]
            tokens.update(id for row in rows for id in row["input_ids"].tolist())
            if not length or case["strategy"] == "concatenate":
                texts += texts_in(rows)
                assert not length or {len(row["input_ids"]) for row in rows[:-1]} <= {length}
    assert tokens == token_counts(TEXTS * epochs)
    assert not texts or sorted(texts) == sorted(TEXTS * epochs)


@settings(max_examples=EXAMPLES)
@given(cases, st.integers(0, 1), st.lists(st.floats(0, 1), min_size=2, max_size=3))
def test_stopped_at_any_rows_it_goes_on_with_the_same(corpora, case, worker, stops):
    with scaled_down(case), as_worker(worker, 2):
        stream, resumed = (stream_of(corpora, case, rank=1, world_size=2) for _ in range(2))
        wanted, rows = plain(stream), []
        for stop in sorted(stops):
            rows += plain(resumed, round(stop * len(wanted)) - len(rows))
            state, resumed, stream = saved(resumed), stream, resumed
            resumed.load_state_dict(state)
            assert saved(resumed) == state
        assert rows + plain(resumed) == wanted


@pytest.mark.parametrize("strategy", ["concatenate", "best-fit"])
def test_each_row_of_an_endless_stream_is_a_place_to_resume(corpora, strategy):
    case = {"corpus": "uneven", "seed": 3, "length": 400, "strategy": strategy, "epochs": None}
    with scaled_down({"unit": 1500, "buffer": 5000, "many_blocks": 128}):
        stream, resumed = stream_of(corpora, case), stream_of(corpora, case)
        wanted, rows = plain(stream, 30), iter(stream)
        for at in range(28):
            resumed.load_state_dict(state := saved(stream))
            assert plain(resumed, 3) == wanted[at : at + 3]
            next(rows)
    assert state["epoch"] > 0


def test_ranks_may_differ_in_their_seeds_and_their_workers(corpora):
    texts = []
    with scaled_down({"unit": 600, "buffer": 2500, "many_blocks": 3}):
        for rank, workers in enumerate([1, 3, 2]):
            stream = pipeline().stream(corpora["uneven"], seed=rank, rank=rank, world_size=3)
            for worker in range(workers):
                with as_worker(worker, workers):
                    texts += texts_in(stream)
    assert sorted(texts) == sorted(TEXTS)


@pytest.mark.parametrize("many_blocks", [1, 128])
@pytest.mark.parametrize("corpus", ["gzip", "one row group", "csv"])
def test_one_file_is_shared_evenly(corpora, corpus, many_blocks):
    with scaled_down({"unit": 200, "buffer": 2500, "many_blocks": many_blocks}):
        ranks = [pipeline().stream(corpora[corpus], rank=rank, world_size=3) for rank in range(3)]
        assert all(20 <= len([*rows]) <= 40 for rows in ranks)
