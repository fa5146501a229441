import pickle
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from support.material import FIXTURES, corpus_sample, model_path
from support.training import as_json, assert_reference_agrees, built, made_up_texts

from streamtok import StreamingBpeTrainer, kernel
from streamtok.errors import InputError, RowError
from streamtok.training.counting import runs

TEXTS = made_up_texts(60)


def fed(texts, **options):
    trainer = StreamingBpeTrainer(**options)
    trainer.feed({"text": texts})
    return trainer


def test_real_text_gives_the_references_merges_whole_in_halves_and_through_a_checkpoint(tmp_path):
    texts, gpt2 = corpus_sample(300), model_path("gpt2")
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE())
    theirs.pre_tokenizer = byte_level = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    options = {"special_tokens": ["<|endoftext|>"], "initial_alphabet": byte_level.alphabet()}
    theirs.train_from_iterator(texts, tokenizers.trainers.BpeTrainer(vocab_size=32257, **options))
    expected = as_json(theirs)["model"]
    assert len(expected["merges"]) == 32000

    halves = fed(texts[::2], like=gpt2)
    halves.save(tmp_path / "half")
    halves.merge(fed(texts[1::2], like=gpt2))
    resumed = StreamingBpeTrainer.load(tmp_path / "half")
    resumed.feed({"text": texts[1::2]})
    for trainer in (fed(texts, like=gpt2), halves, resumed):
        model = as_json(trainer.build(32257))["model"]
        assert (model["merges"], model["vocab"]) == (expected["merges"], expected["vocab"])


@settings(max_examples=60)
@given(
    st.lists(
        st.lists(st.text("aaabb1  é字🤗.\n\0", min_size=1, max_size=60), min_size=1), min_size=1
    ),
    st.integers(257, 330),
    st.fixed_dictionaries(
        {}, optional={"min_frequency": st.integers(0, 4), "max_token_length": st.integers(1, 6)}
    ),
)
def test_merged_and_pickled_trainers_give_the_references_model(batches, vocab_size, options):
    trainer = StreamingBpeTrainer()
    for batch in batches:
        trainer.merge(pickle.loads(pickle.dumps(fed(batch))))
    ours = trainer.build(vocab_size, **options)

    theirs = tokenizers.Tokenizer(tokenizers.models.BPE())
    theirs.pre_tokenizer = tokenizers.Tokenizer.from_str(ours.to_str()).pre_tokenizer
    options = options | {"vocab_size": vocab_size, "special_tokens": ["<|endoftext|>"]}
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    theirs.train_from_iterator(
        batches, tokenizers.trainers.BpeTrainer(initial_alphabet=alphabet, **options)
    )
    assert as_json(ours)["model"] == as_json(theirs)["model"]


def test_the_default_tokenizer_encodes_any_text():
    tokenizer = built(TEXTS, 400)
    texts = ["\0\x7f 🤗\r\n\t", "नमस्ते 1234567", "e\u0301  "]
    assert tokenizer.get_vocab_size() == 400
    assert [tokenizer.decode(tokenizer.encode(text).ids) for text in texts] == texts
    assert_reference_agrees(tokenizer, [*texts, "a<|endoftext|>"])
    assert built(TEXTS, 400, special_tokens=["<s>"]).id_to_token(0) == "<s>"


@pytest.mark.parametrize("kind", [dict, pa.table, pa.record_batch, pd.DataFrame, pl.DataFrame])
def test_every_kind_of_batch_counts_alike(kind):
    trainer = StreamingBpeTrainer(column="body")
    trainer.feed(kind({"body": [*TEXTS[1:], None, ""]}))
    trainer.feed({"body": TEXTS[0]})
    assert trainer.build(400).to_str() == built(TEXTS, 400).to_str()


def test_batch_size_order_threads_and_building_on_the_way_change_nothing():
    trainer = fed(TEXTS[:7])
    trainer.build(300)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(trainer.feed, ({"text": text} for text in TEXTS[:6:-1])))
    assert trainer.build(400).to_str() == built(TEXTS, 400).to_str()


@pytest.mark.filterwarnings("ignore:.*rarest words")
@pytest.mark.parametrize("memory", ["2GB", "20kB"])
def test_an_install_without_a_compiler_trains_the_same(memory, monkeypatch):
    expected = built(TEXTS, 400, memory=memory).to_str()
    monkeypatch.setattr(kernel, "AVAILABLE", False)
    assert built(TEXTS, 400, memory=memory).to_str() == expected


def test_dropped_words_are_reported_and_do_not_depend_on_the_order():
    results = set()
    for seed in range(3):
        trainer = StreamingBpeTrainer(memory="20kB")
        for text in random.Random(seed).sample(TEXTS, len(TEXTS)):
            trainer.feed({"text": text})
        with pytest.warns(UserWarning, match="rarest words"):
            results.add((trainer.build(300).to_str(), trainer.report))
    ((_, report),) = results
    assert (report.rows, report.text_bytes) == (60, sum(map(len, TEXTS)))
    assert 0 < report.dropped_words < report.words
    assert 0 < report.dropped_share < 1
    assert f"{report.dropped_words:,} words were left out" in str(report)
    assert f"{report.dropped_share:.2%} of the text" in str(report)


def test_a_word_counted_billions_of_times_still_wins():
    trainer = fed(["zq"] * 3)
    for _ in range(30):
        trainer.merge(trainer)
    trainer.feed({"text": ["ab"] * 1000})
    assert as_json(trainer.build(258))["model"]["merges"] == [["z", "q"]]
    assert trainer.report.rows == 3 * 2**30 + 1000
    with pytest.raises(InputError, match="64-bit"):
        for _ in range(34):
            trainer.merge(trainer)


def test_ten_megabytes_of_unbroken_dna_train():
    """A merge phase that rescans each word would take hours."""
    dna = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), 10**7).tobytes()
    trainer = fed([dna], memory="256MB")
    tokenizer = trainer.build(4000)
    assert (trainer.report.words, trainer.report.dropped_words) == (1, 0)
    assert len(tokenizer.encode(dna[:10_000].decode()).ids) < 2200


def test_a_pickled_trainer_goes_on_and_leaves_the_first_alone():
    trainer = fed(TEXTS[:30])
    copy = pickle.loads(pickle.dumps(trainer))
    copy.feed({"text": TEXTS[30:]})
    assert copy.build(400).to_str() == built(TEXTS, 400).to_str()
    assert trainer.build(400).to_str() == built(TEXTS[:30], 400).to_str()


def test_trainers_with_different_pipelines_do_not_merge():
    with pytest.raises(InputError, match="differ in their added tokens;"):
        fed(TEXTS).merge(fed(TEXTS, special_tokens=["<s>"]))
    with pytest.raises(InputError, match="differ in their pre-tokenizer and added tokens;"):
        fed(TEXTS).merge(fed(TEXTS, like=model_path("gpt2")))


def test_bad_input_is_refused_by_cause():
    trainer = StreamingBpeTrainer()
    with pytest.raises(InputError, match=r"no column 'text'.*'body'"):
        trainer.feed({"body": ["a"]})
    with pytest.raises(RowError, match=r"row 1: .*UTF-8"):
        trainer.feed({"text": [b"a", b"\xff"]})
    with pytest.raises(InputError, match="no text to train on"):
        trainer.build(300)
    with pytest.raises(InputError, match=r"too small: .* 257 ids"):
        fed(TEXTS).build(100)
    with pytest.raises(InputError, match="needs all 256 bytes"):
        fed(TEXTS).build(300, limit_alphabet=100)


def test_the_committed_checkpoint_loads():
    trainer = StreamingBpeTrainer.load(FIXTURES / "formats" / "trainer-1.counts")
    assert trainer.build(262).to_str() == built(["low lower lowest", "née"], 262).to_str()


def test_any_damage_to_a_checkpoint_is_noticed(tmp_path):
    path = tmp_path / "counts"
    fed(["low lower"]).save(path)
    good = path.read_bytes()
    places = [*range(40), *range(40, len(good), 37), *range(len(good) - 70, len(good))]
    flipped = [good[:at] + bytes([good[at] ^ 0x10]) + good[at + 1 :] for at in places]
    for bad in [*flipped, *(good[:at] for at in places), good + b"\n"]:
        path.write_bytes(bad)
        with pytest.raises(InputError, match=r"counts: .*(damaged|version)"):
            StreamingBpeTrainer.load(path)


def test_other_files_are_refused_by_cause(tmp_path):
    path = tmp_path / "counts"
    with pytest.raises(InputError, match="counts: cannot read it"):
        StreamingBpeTrainer.load(path)
    with pytest.raises(InputError, match="not a streamtok checkpoint"):
        StreamingBpeTrainer.load(FIXTURES / "poem-bpe-tokenizer.json")
    with pytest.raises(InputError, match="belongs to the checkpoint folder"):
        StreamingBpeTrainer.load(next((FIXTURES / "formats" / "training-1").glob("*.counts")))
    path.write_bytes(b"streamtok counts" + struct.pack("<I", 2))
    with pytest.raises(InputError, match=r"has version 2.*update streamtok"):
        StreamingBpeTrainer.load(path)


def test_a_failed_save_leaves_the_old_checkpoint(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    path, trainer = tmp_path / "counts", fed(TEXTS)
    trainer.save(path)
    before = path.read_bytes()
    monkeypatch.setattr(runs.FrameWriter, "finish", fail)
    with pytest.raises(InputError, match="cannot write the checkpoint"):
        trainer.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
