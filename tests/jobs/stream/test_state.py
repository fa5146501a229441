"""What a stream's state spares it, and which states it refuses."""

import json
import os
import pickle
import shutil
from datetime import datetime

import pytest
from support import chats
from support.jobs import documents, write_jsonl
from support.material import FIXTURES
from support.streams import as_worker, pipeline, plain, saved, tokenizer

from streamtok import Pipeline, StreamtokError, chat_encoder, encoder, packer, where
from streamtok.jobs.scan.files import FileSource
from streamtok.jobs.stream import plan
from streamtok.pipeline.chat import options as chat_options

TEXTS = documents(100)


@pytest.fixture
def corpus(data):
    return write_jsonl(data / "a.jsonl", TEXTS)


def state_after(stream, rows):
    assert len(plain(stream, rows)) == rows
    return saved(stream)


@pytest.mark.parametrize("options", [{}, {"seed": 1, "shuffle_buffer": "8kB"}])
def test_finished_files_are_not_opened_again(data, options, monkeypatch):
    monkeypatch.setattr(plan, "_UNIT_BYTES", (500, 500))
    for number in range(40):
        write_jsonl(data / f"{number:02}.jsonl.gz", documents(12, number))
    stream = pipeline(64).stream(data, **options)
    wanted = plain(stream)
    state = state_after(stream, len(wanted) - 5)
    assert len(json.dumps(state)) < 700

    opened, blocks = [], FileSource.blocks
    monkeypatch.setattr(
        FileSource, "blocks", lambda self, unit: opened.append(unit.name) or blocks(self, unit)
    )
    stream.load_state_dict(state)
    assert plain(stream) == wanted[-5:]
    assert 0 < len(opened) <= (12 if options else 2)

    opened.clear()
    stream.load_state_dict(saved(stream))
    assert plain(stream) == opened == []
    assert plain(stream) == wanted


@pytest.mark.parametrize(
    ("pipe", "options", "fault"),
    [
        (pipeline(33), {}, "other steps"),
        (pipeline(32, where("at > 3")), {}, "other steps"),
        (pipeline(32, strategy="best-fit"), {}, "other steps"),
        (Pipeline(encoder(tokenizer(), eos="<s>"), packer(32)), {}, "other steps"),
        (pipeline(32), {"template": "{text}!"}, "other options"),
        (pipeline(32), {"seed": 2}, "seed=1, not 2"),
        (pipeline(32), {"shuffle_buffer": 9000}, "shuffle_buffer=None, not 9000"),
        (pipeline(32), {"world_size": 3}, "world_size=2, not 3"),
        (pipeline(32), {"rank": 1}, "rank 0, not 1"),
    ],
)
def test_the_state_of_another_stream_is_refused(corpus, pipe, options, fault):
    own = {"seed": 1, "rank": 0, "world_size": 2}
    state = state_after(pipeline(32).stream(corpus, **own), 5)
    with pytest.raises(StreamtokError, match=fault):
        pipe.stream(corpus, **own | options).load_state_dict(state)


def test_inputs_may_move_but_not_change(corpus, tmp_path):
    stream = pipeline(32).stream(corpus)
    wanted, state = plain(stream), state_after(stream, 5)
    moved = pipeline(32).stream(shutil.copy2(corpus, tmp_path / "b.jsonl"))
    moved.load_state_dict(state)
    assert plain(moved) == wanted[5:]
    os.utime(write_jsonl(corpus, TEXTS[::-1]), (1, 1))
    with pytest.raises(StreamtokError, match="other inputs"):
        pipeline(32).stream(corpus).load_state_dict(state)


def test_another_number_of_workers_is_refused(corpus):
    stream = pipeline(32).stream(corpus)
    stream.load_state_dict(state_after(stream, 5))
    with as_worker(0, 2), pytest.raises(StreamtokError, match="StatefulDataLoader"):
        iter(stream)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"format": None}, "not the state of a stream"),
        ({"version": 2}, "version 2"),
        ({"position": [1, 2]}, "damaged"),
        ({"epoch": -1}, "damaged"),
        ({"chosen": 3}, "damaged"),
        ({"position": [1, [[7, 0]], 0, 0, 0, 1, 0]}, "damaged"),
    ],
)
def test_a_damaged_state_is_refused(corpus, change, fault):
    stream = pipeline(32).stream(corpus)
    with pytest.raises(StreamtokError, match=fault):
        stream.load_state_dict(state_after(stream, 5) | change)
        next(iter(stream))


def test_a_function_that_has_changed_is_noticed(corpus):
    state = state_after(pipeline(32, lambda table: table).stream(corpus), 5)
    stream = pipeline(32, lambda table: table[1:]).stream(corpus)
    stream.load_state_dict(state)
    with pytest.raises(StreamtokError, match="each function in the pipeline is unchanged"):
        next(iter(stream))


def test_a_state_belongs_to_the_epoch_that_was_set(corpus):
    stream = pipeline(32).stream(corpus, seed=1)
    stream.set_epoch(4)
    fifth = plain(stream)
    stream.set_epoch(3)
    fourth, state = plain(stream), state_after(stream, 5)
    for epoch, wanted in [(None, fourth[5:]), (3, fourth[5:]), (4, fifth)]:
        resumed = pipeline(32).stream(corpus, seed=1)
        resumed.load_state_dict(state)
        if epoch:
            resumed.set_epoch(epoch)
        assert plain(resumed) == wanted


def test_a_chat_template_keeps_its_date_on_a_later_day(data, tmp_path, monkeypatch):
    template = "{{ strftime_now('%Y-%m-%d') }}" + chats.CHATML
    folder = chats.model_folder(tmp_path / "model", chat_template=template)
    talks = [[chats.user("ask"), chats.assistant(f"say {n}")] for n in range(9)]
    (data / "a.jsonl").write_text("\n".join(json.dumps({"messages": talk}) for talk in talks))
    stream = Pipeline(chat_encoder(folder)).stream(data)
    wanted, state = plain(stream), state_after(stream, 4)

    class Later(datetime):
        now = classmethod(lambda cls: cls(2099, 1, 1))

    monkeypatch.setattr(chat_options, "datetime", Later)
    later = pickle.loads(pickle.dumps(Pipeline(chat_encoder(folder)).stream(data)))
    assert plain(later) != wanted
    later.load_state_dict(state)
    assert plain(later) == wanted[4:]


def sample_stream(folder):
    """The stream whose state after 40 rows is `stream-1.json`."""
    for name in ("stories.parquet", "languages.jsonl"):
        os.utime(shutil.copy(FIXTURES / "corpus" / name, folder), (1, 1))
    pipe = Pipeline(encoder(FIXTURES / "sample-tokenizer.json", eos="<|endoftext|>"), packer(16))
    return pipe.stream(folder, seed=1, rank=1, world_size=2, shuffle_buffer=4000, epochs=None)


def test_the_sample_of_version_1_resumes(data):
    stream = sample_stream(data)
    wanted = plain(stream, 60)[40:]
    stream.load_state_dict(json.loads((FIXTURES / "formats" / "stream-1.json").read_text()))
    assert plain(stream, 20) == wanted
