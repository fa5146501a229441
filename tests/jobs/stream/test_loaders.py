"""A stream among PyTorch's loaders and ranks."""

import multiprocessing
import os
import subprocess
import sys
from collections import Counter
from itertools import islice
from types import SimpleNamespace

import datasets
import pytest
from support.jobs import documents, write_jsonl
from support.material import FIXTURES
from support.streams import pipeline, plain, saved, texts_in, token_counts

from streamtok import StreamtokError, collator
from streamtok.jobs.stream.processes import LoaderBoard

TEXTS = documents(120)
pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*set_vital")


@pytest.fixture
def corpus(data):
    return write_jsonl(data / "a.jsonl.gz", TEXTS)


@pytest.fixture
def loading():
    return pytest.importorskip("torch.utils.data")


def ids_in(batches):
    return [batch["input_ids"].tolist() for batch in batches]


def tokens_in(batches):
    """Count the tokens of collated batches. Padding is the id 0, which no text has."""
    return Counter(id for rows in ids_in(batches) for row in rows for id in row if id)


def test_two_ranks_with_two_workers_give_every_token_once(corpus, loading):
    tokens = Counter()
    for rank in range(2):
        stream = pipeline(48).stream(corpus, seed=1, rank=rank, world_size=2)
        tokens += tokens_in(loading.DataLoader(stream, 4, num_workers=2, collate_fn=collator()))
    assert tokens == token_counts(TEXTS)
    with pytest.raises(StreamtokError, match="StatefulDataLoader"):
        stream.state_dict()


# Each spawned worker takes seconds to import PyTorch.
SPAWNED = [(2, "spawn")] * ("STREAMTOK_STREAMS" in os.environ)


@pytest.mark.parametrize(("workers", "start"), [(0, None), (2, "fork"), *SPAWNED])
def test_a_stateful_loader_resumes(corpus, workers, start):
    stateful = pytest.importorskip("torchdata.stateful_dataloader")

    def loader(start):
        stream = pipeline(48).stream(corpus, seed=1, epochs=2)
        options = {"num_workers": workers, "multiprocessing_context": start}
        return stateful.StatefulDataLoader(stream, 4, collate_fn=collator(), **options)

    first, resumed = loader(start and "fork"), loader(start)
    batches = iter(first)
    assert len([*islice(batches, 13)]) == 13
    resumed.load_state_dict(saved(first))
    rest = ids_in(batches)
    assert len(rest) > 13 and ids_in(resumed) == rest


def test_a_spawned_process_shares_the_board():
    board = LoaderBoard()
    program = "board._numbers[1] = board.epoch == 3"
    board.post_epoch(3)
    spawn = multiprocessing.get_context("spawn")
    process = spawn.Process(target=exec, args=(program, {"board": board}))
    process.start()
    process.join()
    assert board.workers_read


def test_the_epoch_reaches_workers_that_persist(corpus, loading):
    stream = pipeline(48).stream(corpus, seed=1)
    loader = loading.DataLoader(stream, None, num_workers=1, persistent_workers=True)
    first = ids_in(loader)
    stream.set_epoch(1)
    assert first != ids_in(loader) == ids_in(stream)


def test_a_lone_worker_uses_a_loaded_state_once(corpus, loading):
    stream = pipeline(48).stream(corpus)
    wanted = ids_in(stream)
    plain(stream, 5)
    stream.load_state_dict(saved(stream))
    loader = loading.DataLoader(stream, None, num_workers=1)
    assert [ids_in(loader), ids_in(loader)] == [wanted[5:], wanted]


def test_the_collator_takes_the_short_rows_of_a_streaming_dataset(loading):
    source = datasets.Dataset.from_dict({"text": TEXTS}).to_iterable_dataset()
    rows = source.map(pipeline(48), batched=True, batch_size=10, remove_columns="text")
    assert sum(len(row["input_ids"]) < 48 for row in rows) > 5
    assert tokens_in(loading.DataLoader(rows, 4, collate_fn=collator())) == token_counts(TEXTS)


def test_it_iterates_without_torch_and_is_an_iterable_dataset_once_that_is_imported():
    program = f"""
import abc, sys, types, streamtok
pipe = streamtok.Pipeline(streamtok.encoder({str(FIXTURES / "sample-tokenizer.json")!r}))
stream = pipe.stream({str(FIXTURES / "corpus" / "sayings.txt")!r}, seed=1)
assert list(stream) and stream.state_dict() and "torch" not in sys.modules
base = abc.ABCMeta("IterableDataset", (), {{}})
sys.modules["torch.utils.data"] = types.SimpleNamespace(IterableDataset=base)
assert isinstance(stream, base)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_rank_is_that_of_torchrun(corpus, monkeypatch):
    stream, texts = pipeline().stream(corpus), []
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(StreamtokError, match="give the stream rank and world_size"):
        iter(stream)
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        texts += texts_in(stream)
    assert texts == texts_in(pipeline().stream(corpus, world_size=1)) == TEXTS
    with pytest.warns(UserWarning, match="different numbers of rows"):
        pipeline().stream(corpus)

    state = SimpleNamespace(
        is_initialized=lambda: True, PartialState=lambda: state, num_processes=1
    )
    monkeypatch.setitem(sys.modules, "accelerate.state", state)
    assert texts_in(stream)
    state.num_processes = 2
    with pytest.raises(StreamtokError, match="world_size=1"):
        iter(stream)
    with pytest.raises(StreamtokError, match="own_loader=True"):
        iter(pipeline().stream(corpus, rank=1, world_size=2))
    share = pipeline().stream(corpus, rank=1, world_size=2, own_loader=True)
    assert 0 < len(texts_in(share)) < len(TEXTS)


def test_one_of_several_tasks_must_say_its_rank(corpus, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    with pytest.raises(StreamtokError, match="SLURM_STEP_NUM_TASKS"):
        iter(pipeline().stream(corpus))
    assert len([*pipeline().stream(corpus, rank=1, world_size=4)]) == 30


def test_ranks_in_step_end_together(corpus, tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    stream = pipeline().stream(corpus)
    assert [*stream.in_step("abc")] == [*"abc"]

    def be_rank(rank):
        address = (tmp_path / "group").as_uri()
        torch.distributed.init_process_group("gloo", address, rank=rank, world_size=2)
        taken = texts_in(stream.in_step(islice(stream, 5 + 20 * rank)))
        assert taken == TEXTS[60 * rank :][:5]
        torch.distributed.destroy_process_group()

    context = torch.multiprocessing.get_context("fork")
    ranks = [context.Process(target=be_rank, args=(rank,), daemon=True) for rank in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(60)
    assert [process.exitcode for process in ranks] == [0, 0]
