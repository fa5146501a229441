"""What the rows of a stream hold, and their order."""

import json
import os
import pickle
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow.compute as pc
import pytest
from support import chats
from support.file_server import file_server
from support.jobs import (
    EOS,
    documents,
    ids_of,
    mixed_corpus,
    model_folder,
    stored,
    write_jsonl,
    write_parquet,
)
from support.streams import as_worker, pipeline, plain, saved, texts_in, tokenizer

from streamtok import Pipeline, StreamtokError, chat_encoder, encoder, packer, where
from streamtok.pipeline.step import StatefulOperator, Step
from streamtok.storage.access import Access, current_access

TEXTS = documents(200)


def test_without_a_seed_the_order_is_kept(data):
    texts = mixed_corpus(data, 40)
    assert texts_in(pipeline(16).stream(data, epochs=2)) == texts * 2


def test_a_seed_shuffles_anew_in_each_epoch(data):
    write_jsonl(data / "a.jsonl", TEXTS)
    stream = pipeline().stream(data, seed=1, epochs=None)
    rows = iter(stream)
    first, second = (texts_in(next(rows) for _ in TEXTS) for _ in range(2))
    assert sorted(first) == sorted(second) == sorted(TEXTS)
    assert first != second
    assert abs(np.corrcoef(range(200), [*map(TEXTS.index, first)])[0, 1]) < 0.2
    assert texts_in(pipeline().stream(data, seed=2)) != first
    once = pipeline().stream(data, seed=1)
    assert texts_in(once) == texts_in(once) == first
    once.set_epoch(1)
    assert texts_in(once) == second


def test_a_small_buffer_is_filled_from_all_over_the_corpus(data):
    seen = []

    def watch(table):
        seen.extend(table["text"].to_pylist())
        return table

    write_jsonl(data / "a.jsonl", TEXTS)
    stream = pipeline(None, watch).stream(data, seed=1, shuffle_buffer="6kB")
    seen.clear()
    next(iter(stream))
    places = [*map(TEXTS.index, seen)]
    assert len(places) < 50 and max(places) - min(places) > 120


def test_unpacked_rows_are_those_of_a_job(data, out):
    columns = {"score": range(200), "tags": [["a"]] * 200, "url": ["x"] * 200}
    write_parquet(data / "a.parquet", TEXTS, columns)
    pipe = Pipeline(where("score >= 50"), encoder(tokenizer()))
    pipe.run(data, out, drop="url", workers=1)
    rows = [*pipe.stream(data, drop="url")]
    assert plain(rows) == stored(out).to_pylist()
    ids, offsets = rows[0]["input_ids"], rows[0]["offset_mapping"]
    assert ids.dtype == np.int64 and ids.flags.writeable and offsets.shape == (len(ids), 2)


def test_reading_options_are_those_of_a_job(data):
    for split in ("train", "test"):
        (data / f"{split}.csv").write_text(f"title,body,id\n{split},one,1\n{split},two,2\n")
    with pytest.raises(StreamtokError, match="split"):
        pipeline().stream(data)
    rows = [*pipeline().stream(data, split="test", template="{title}: {body}", keep="id")]
    assert texts_in(rows) == ["test: one", "test: two"]
    assert rows[0].keys() == {"id", "input_ids"}


def test_a_null_text_gives_no_row(data):
    write_parquet(data / "a.parquet", [None, "a", None, "b"])
    for length in (None, 3):
        assert texts_in(pipeline(length).stream(data)) == ["a", "b"]


def test_packing_adds_the_configs_eos_or_refuses(data, tmp_path):
    write_jsonl(data / "a.jsonl", TEXTS)
    pipe = Pipeline(encoder(model_folder(tmp_path / "model")), packer(64))
    assert texts_in(pipe.stream(data)) == TEXTS
    with pytest.raises(StreamtokError, match=EOS):
        Pipeline(encoder(tokenizer()), packer(64)).stream(data)


def test_chats_keep_their_masks_and_each_epoch_has_rows_of_its_own(data, tmp_path):
    talks = [[chats.user(f"ask {n}"), chats.assistant(f"say {n}")] for n in range(30)]
    (data / "a.jsonl").write_text("\n".join(json.dumps({"messages": talk}) for talk in talks))
    pipe = Pipeline(chat_encoder(chats.model_folder(tmp_path / "model")), packer(200))
    rows = plain(pipe.stream(data, seed=1, epochs=2))
    learned = [text for row in rows for text in chats.learned(row["labels"])]
    wanted = sorted(f"say {n}<|im_end|>" for n in range(30))
    assert sorted(learned[:30]) == sorted(learned[30:]) == wanted
    assert all(row["position_ids"].count(0) == len(row["seq_lengths"]) for row in rows)


def test_a_step_may_follow_the_packer(data):
    def full_rows(table):
        return table.filter(pc.equal(pc.list_value_length(table["input_ids"]), 50))

    write_jsonl(data / "a.jsonl", TEXTS)
    wanted = plain(pipeline(50).stream(data))
    assert plain(Pipeline(pipeline(50), full_rows).stream(data)) == wanted[:-1]


def test_no_step_with_state_may_follow_the_packer(data):
    class Remembering(StatefulOperator):
        name = "remember"

    @dataclass(frozen=True)
    class Remember(Step):
        name = "remember"

        def bind(self, context):
            return [Remembering()]

    with pytest.raises(StreamtokError, match="cannot resume the step remember"):
        Pipeline(pipeline(50), Remember()).stream(write_jsonl(data / "a.jsonl", TEXTS))


def test_padded_rows_resume_within_a_block(data):
    write_parquet(data / "a.parquet", TEXTS[:40], {"at": range(40)})
    pipe = Pipeline(encoder(tokenizer(), padding="max_length", max_length=2**17, pad_token=EOS))
    stream = pipe.stream(data)
    assert [row["at"] for row in islice(stream, 20)] == [*range(20)]
    stream.load_state_dict(saved(stream))
    assert [row["at"] for row in stream] == [*range(20, 40)]


@pytest.mark.parametrize("seed", [None, 1])
def test_a_bad_row_is_named_by_file_and_line(data, seed):
    (data / "a.jsonl").write_text('{"text": "a"}\n{"text": "b"\n{"text": "c"}\n')
    with pytest.raises(StreamtokError, match=r"a\.jsonl, line 2"):
        [*pipeline(4).stream(data, seed=seed)]
    (data / "b.parquet").write_text("no table")
    with pytest.warns(UserWarning, match=r"leaves out 1 file.*b\.parquet"):
        stream = pipeline(4).stream(data, seed=seed, on_error="skip")
    with pytest.warns(UserWarning, match=r"1 bad row.*a\.jsonl, line 2"):
        assert sorted(texts_in(stream)) == ["a", "c"]


def test_a_row_that_packing_refuses_is_named_despite_the_shuffle(data):
    weights = [[1] * (len(ids) + 1) for ids in ids_of(TEXTS)]
    weights[150].pop()
    write_parquet(data / "a.parquet", TEXTS, {"weights": weights})
    pipe = pipeline(64, columns="weights", overlong="split")
    with pytest.raises(StreamtokError, match=r"a\.parquet, row 150"):
        [*pipe.stream(data, seed=1)]


def test_tokens_that_packing_drops_are_reported(data):
    write_jsonl(data / "a.jsonl", TEXTS)
    with pytest.warns(UserWarning, match="packing left out"):
        [*pipeline(16, overlong="drop").stream(data)]


def test_an_input_that_changes_stops_the_stream(data):
    path = write_jsonl(data / "a.jsonl", TEXTS)
    stream = pipeline().stream(data)
    write_jsonl(path, TEXTS[::-1])
    os.utime(path, (1, 1))
    with pytest.raises(StreamtokError, match="changed"):
        next(iter(stream))


def test_an_endless_stream_without_rows_says_so(data):
    write_jsonl(data / "a.jsonl", ["a"])
    nothing = pipeline(8, where("at > 5"))
    assert [*nothing.stream(data)] == []
    with pytest.raises(StreamtokError, match="gets no rows"):
        next(iter(nothing.stream(data, epochs=None)))
    assert len(next(iter(pipeline(50).stream(data, epochs=None)))["input_ids"]) == 50


def test_remote_inputs_keep_their_password_to_themselves(data):
    pytest.importorskip("aiohttp")
    write_parquet(data / "a.parquet", TEXTS[:100], row_group_size=10)
    write_jsonl(data / "b.jsonl.gz", TEXTS[100:])
    with file_server(data) as server:
        urls = [f"{server.url}/{name}?token=secret" for name in ("a.parquet", "b.jsonl.gz")]
        stream = pickle.loads(pickle.dumps(pipeline(32).stream(urls, seed=1)))
        texts = []
        for worker in range(2):
            with as_worker(worker, 2):
                rows = iter(stream)
                first, state = next(rows), saved(stream)
                assert current_access() == Access() and "secret" not in json.dumps(state)
                stream.load_state_dict(state)
                texts += texts_in([first, *stream])
        assert sorted(texts) == sorted(TEXTS)
        assert all("token=secret" in path for _, path in server.requests)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"epochs": 0}, "epochs must be"),
        ({"seed": -1}, "seed must be"),
        ({"seed": True}, "seed must be"),
        ({"rank": 1}, "go together"),
        ({"world_size": 2}, "go together"),
        ({"rank": 2, "world_size": 2}, "from 0 to 1"),
        ({"shuffle_buffer": "1MB"}, "needs seed"),
        ({"shuffle_buffer": "2GB", "seed": 1}, "at most 1GiB"),
    ],
)
def test_bad_options_are_refused(data, options, fault):
    with pytest.raises(StreamtokError, match=fault):
        pipeline().stream(write_jsonl(data / "a.jsonl", TEXTS), **options)
