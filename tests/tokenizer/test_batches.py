"""Batches on threads, lists of words and lazy columns give the reference's encodings."""

import gc
import multiprocessing
import os
import pickle
import random
import signal
import sys
import threading
import time
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from support.comparing import COLUMNS, added, both, columns, letters, outcome
from support.material import corpus_sample, model_path, reference

import streamtok
from streamtok import kernel
from streamtok.engine import kernel as kernel_engine
from streamtok.engine import threads
from streamtok.errors import InputError, TokenizerError
from streamtok.pipeline.encode.columns import ColumnEncoder

pytestmark = pytest.mark.skipif(not kernel.AVAILABLE, reason="the kernel is not built")
may_fork = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

TRIMMING = {
    "type": "RobertaProcessing",
    "sep": ["</s>", 60],
    "cls": ["<s>", 61],
    "trim_offsets": True,
    "add_prefix_space": True,
}
DOCUMENT = letters(
    added_tokens=[added("<m>", lstrip=True)],
    pre_tokenizer={"type": "Punctuation"},
    post_processor=TRIMMING,
)


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "true")
    monkeypatch.setenv("RAYON_NUM_THREADS", "3")
    monkeypatch.setattr(kernel_engine, "_THREAD_BYTES", 1000)


@cache
def some_texts(count=300):
    """Enough for several tasks."""
    rng = random.Random(0)
    pieces = ["abc", "de", " ", " ", ",", "é", "中", "😀", "Ġ", "fgh" * 9]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(30))) for _ in range(count)]
    return [text + "  <m>" * (number % 7 == 0) for number, text in enumerate(texts)]


def items_of(form, texts):
    pairs = list(zip(texts, reversed(texts), strict=True))
    mixed = [pair if number % 3 else pair[0] for number, pair in enumerate(pairs)]
    return {"single": texts, "pairs": pairs, "mixed": mixed}[form]


@pytest.mark.parametrize("are_words", [False, True])
@pytest.mark.parametrize(
    ("form", "method", "is_cut"),
    [
        ("single", "encode_batch", False),
        ("single", "encode_batch_fast", True),
        ("pairs", "encode_batch", True),
        ("mixed", "encode_batch", False),
    ],
)
def test_a_batch_on_threads(form, method, is_cut, are_words):
    texts = [text.split(",") if are_words else text for text in some_texts()]
    results = []
    for tokenizer in both(DOCUMENT):
        if is_cut:
            tokenizer.enable_truncation(150, stride=2, direction="left")
            tokenizer.enable_padding(direction="left", pad_id=9, pad_type_id=2)
        results.append(outcome(getattr(tokenizer, method), items_of(form, texts), are_words))
    assert len(results[0]) == len(texts)
    assert results[0] == results[1]


@pytest.mark.parametrize("name", ["bert-base-uncased", "roberta-base"])
def test_words_of_published_tokenizers(name):
    ours, theirs = streamtok.Tokenizer.from_file(model_path(name)), reference(model_path(name))
    rows = [[*text.split(" "), "", " <mask>", "[SEP]"] for text in corpus_sample(6, 1500)]
    expected = outcome(theirs.encode_batch, rows, True)
    assert outcome(ours.encode_batch, rows, True) == expected
    assert outcome(ours.encode, rows[0], None, True) == outcome(theirs.encode, rows[0], None, True)


@pytest.mark.parametrize("name", COLUMNS)
def test_each_column_is_that_of_the_call(name):
    ours, theirs = both(DOCUMENT)
    rows = [text.split(",") for text in some_texts()[:9]]
    expected = [getattr(each, name) for each in theirs.encode_batch(rows, True)]
    encodings = ours.encode_batch(rows, True)
    for words in rows:
        words.clear()
    ours.add_tokens(["abc"])
    ours.post_processor = None
    ours.enable_truncation(2)
    del ours
    gc.collect()
    assert [getattr(each, name) for each in encodings] == expected


def test_an_encoding_outlives_its_batch_and_its_lists():
    ours, theirs = both(DOCUMENT)
    encoding = ours.encode_batch(some_texts())[200]
    for name in ("ids", "offsets", "word_ids", "type_ids"):
        getattr(encoding, name).clear()
    expected = columns(theirs.encode(some_texts()[200]))
    assert columns(encoding) == columns(pickle.loads(pickle.dumps(encoding))) == expected


def test_roberta_resets_the_types_of_padded_windows():
    results = []
    for tokenizer in both(DOCUMENT):
        encoding = tokenizer.encode("abc", add_special_tokens=False)
        encoding.truncate(2)
        encoding.pad(3, pad_type_id=2)
        results.append([each.type_ids for each in tokenizer.post_process(encoding).overflowing])
    assert results[0] == results[1] != []


def test_dropout_is_drawn_once():
    model = {"type": "BPE", "vocab": {"a": 0, "aa": 1}, "merges": ["a a"], "dropout": 0.5}
    encodings = both({"model": model})[0].encode_batch(["a" * 200] * 100)
    for each in encodings:
        sizes = [id + 1 for id in each.ids]
        assert [end - start for start, end in each.offsets] == sizes == [*map(len, each.tokens)]
    assert len({tuple(each.ids) for each in encodings}) == 100


def test_ids_too_high_for_a_table():
    model = {"type": "WordLevel", "vocab": {" a": 2**31 - 2, "b": 2**19}, "unk_token": "b"}
    document = {"model": model, "post_processor": {**TRIMMING, "add_prefix_space": False}}
    ours, theirs = (outcome(each.encode_batch, [" a", "b"]) for each in both(document))
    assert ours == theirs


@pytest.mark.parametrize(
    ("bad", "are_words", "error", "cause"),
    [
        (None, False, TypeError, "must be str, not NoneType"),
        (b"a", False, TypeError, "must be a list, not bytes"),
        ("a\ud800", False, TypeError, "character 1 of the text is a lone surrogate"),
        ("z", False, TokenizerError, "missing"),
        (("a", "a", "a"), False, TypeError, "not 3 texts"),
        ("a", True, TypeError, "must be a list, not str"),
        (["a", "a\ud800"], True, TypeError, "character 1 of the text is a lone surrogate"),
        (["a", "z"], True, TokenizerError, "missing"),
    ],
)
def test_an_error_names_the_first_bad_item(bad, are_words, error, cause):
    model = {"type": "WordLevel", "vocab": {"a" * 50: 0, "a": 1}, "unk_token": "missing"}
    tokenizer = both({"model": model})[0]
    good = [["a" * 50] if are_words else "a" * 50] * 600
    with pytest.raises(error, match=f"item 600 of the batch: .*{cause}"):
        tokenizer.encode_batch([*good, bad, *good, bad], are_words)
    assert [each.ids for each in tokenizer.encode_batch(good, are_words)] == [[0]] * 600


def encode_column(tokenizer, texts):
    return ColumnEncoder(tokenizer).encode(pa.array(texts))["input_ids"].to_pylist()


@pytest.mark.parametrize(
    "fail",
    [
        lambda tokenizer: tokenizer.encode("ab ab z"),
        lambda tokenizer: tokenizer.encode_batch(["ab ab z"] * 9000),
        lambda tokenizer: tokenizer.encode_batch([*["ab ab z"] * 9000, None]),
        lambda tokenizer: encode_column(tokenizer, ["ab ab z"]),
        lambda tokenizer: encode_column(tokenizer, [b"ab ab", b"\xff"]),
    ],
    ids=["one", "batch", "batch with a non-text", "column", "column with bad UTF-8"],
)
def test_an_error_leaves_no_words_behind(fail):
    vocab = {"a": 0, "b": 1, "ab": 2}
    model = {"type": "BPE", "vocab": vocab, "merges": ["a b"], "unk_token": "missing"}
    ours, theirs = both({"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}})
    with pytest.raises((TypeError, InputError, TokenizerError)):
        fail(ours)
    texts = ["ba bb aa"] * 9000
    expected = theirs.encode(texts[0]).ids
    assert encode_column(ours, texts[:1]) == [expected]
    assert all(each.ids == expected for each in ours.encode_batch(texts))


def test_truncation_refuses_at_the_call():
    tokenizer = both(letters())[0]
    tokenizer.enable_truncation(3, strategy="only_second")
    with pytest.raises(InputError, match="item 1 of the batch: truncation"):
        tokenizer.encode_batch([("a", "bcd"), ("abcd", "a")])


def test_decoding_on_threads():
    ours, theirs = both(letters(added_tokens=[added("<s>", special=True)]))
    rng = random.Random(0)
    rows = [rng.choices([*range(14), 2**32 - 1], k=rng.randrange(400)) for _ in range(300)]
    for skip in (False, True):
        assert ours.decode_batch(rows, skip) == theirs.decode_batch(rows, skip)
    odd = [(1, 2), np.array([3]), [np.int64(4), True]]
    assert ours.decode_batch(rows + odd) == theirs.decode_batch(rows + odd)
    for bad, error in ((-1, OverflowError), (2**32, OverflowError), (1.0, TypeError)):
        with pytest.raises(error):
            ours.decode_batch([*rows, [bad]])


@pytest.mark.parametrize(
    ("switch", "count", "expected"),
    [
        *((off, "3", 1) for off in ("", "0", "False", "F", "no", "n", "OFF")),
        ("anything", "40", 40),
        ("1", "0", 5),
        ("1", "many", 5),
    ],
)
def test_the_variables_of_tokenizers(switch, count, expected, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", switch)
    monkeypatch.setenv("RAYON_NUM_THREADS", count)
    monkeypatch.setattr(threads, "_room", lambda process: 5)
    assert threads.most_threads() == expected


def test_only_a_large_batch_has_helpers(monkeypatch):
    tokenizer = both(DOCUMENT)[0]
    helpers = tokenizer._engine()._idle_helpers
    tokenizer.encode_batch(some_texts()[:5])
    assert sum(map(len, helpers.values())) == 0
    tokenizer.encode_batch(some_texts())
    assert sum(map(len, helpers.values())) == 2


@may_fork
def test_a_worker_process_has_one_thread(monkeypatch):
    monkeypatch.delenv("TOKENIZERS_PARALLELISM")
    monkeypatch.setattr(threads, "_first_user", None)
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(threads.most_threads())
    )
    worker.start()
    worker.join()
    assert (worker.exitcode, threads.most_threads(), in_a_fork(threads.most_threads)) == (1, 3, 1)
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "true")
    assert in_a_fork(threads.most_threads) == 3


def in_a_fork(function):
    """Return the small number that the function returns there. A child that hangs is ended."""
    if not (child := os.fork()):
        code = 99
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            code = int(function())
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@may_fork
def test_forks_while_another_thread_encodes():
    ours, theirs = both(DOCUMENT)
    texts = some_texts() * 3
    ids = [each.ids for each in theirs.encode_batch(texts)]
    decoded = theirs.decode_batch(ids)
    verdicts, stop = [], threading.Event()

    def is_right():
        found = [each.ids for each in ours.encode_batch(texts)]
        return found == ids and ours.decode_batch(found) == decoded

    def keep_encoding():
        while not stop.is_set():
            verdicts.append(is_right())

    thread = threading.Thread(target=keep_encoding)
    thread.start()
    try:
        children = [in_a_fork(is_right) for _ in range(8)]
    finally:
        stop.set()
        thread.join()
    assert children == [1] * 8
    assert set(verdicts) == {True}


@may_fork
def test_a_fork_while_another_thread_compiles(monkeypatch):
    tokenizer = both(letters())[0]
    started, compile_pipeline = threading.Event(), kernel_engine.compile_pipeline

    def slowly(*arguments):
        started.set()
        time.sleep(0.1)
        return compile_pipeline(*arguments)

    monkeypatch.setattr(kernel_engine, "compile_pipeline", slowly)
    thread = threading.Thread(target=tokenizer.encode, args=["a"])
    thread.start()
    started.wait()
    assert in_a_fork(lambda: tokenizer.encode("c").ids[0]) == 3
    thread.join()
