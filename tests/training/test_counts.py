import errno
import random
from collections import Counter

import numpy as np
import pytest
from support.material import corpus_sample, model_path, reference

from streamtok import Tokenizer, kernel, models, pre_tokenizers
from streamtok.engine.interface import Texts
from streamtok.errors import InputError, RowError
from streamtok.training.counting import counter as counting
from streamtok.training.counting import runs
from streamtok.training.counting.corpus import WordCorpus
from streamtok.training.counting.counter import WordCounter
from streamtok.training.counting.counts import WordCounts
from streamtok.training.counting.words import Words

pytestmark = pytest.mark.usefixtures("either_engine")


def listed(run):
    return [(block.word(i), int(block.counts[i])) for block in run for i in range(block.size)]


def texts_of(rows, valid=None):
    data, starts, _ = Words.of_bytes(rows, ())
    return Texts(data, starts, valid)


@pytest.mark.parametrize("table_bytes", [1, 3000, 10**8])
def test_spilled_counts_are_exact_and_in_byte_order(table_bytes, monkeypatch):
    monkeypatch.setattr(runs, "BLOCK_BYTES", 200)
    rng = random.Random(1)
    counts, expected = WordCounts(table_bytes), Counter()
    for turn in range(60):
        # Zero bytes and long shared starts are what a sort by leading bytes could get wrong.
        words = [
            rng.choice([b"", b"x" * 70]) + bytes(rng.choices(b"\0a\xff", k=rng.randint(1, 6)))
            for _ in range(30)
        ]
        counts.add(Words.of_bytes(words, [2**33] * len(words)))
        for word in words:
            expected[word] += 2**33
        if turn in (50, 59):
            assert listed(counts.total()) == sorted(expected.items())


def test_a_full_disk_is_named_and_loses_no_count(monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    counts = WordCounts(10**6)
    counts.add(Words.of_bytes([b"b", b"a"], [1, 2]))
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"No space.*TMPDIR"):
        patch.setattr(runs.FrameWriter, "write", fail)
        counts.total()
    counts.add(Words.of_bytes([b"a"], [1]))
    assert listed(counts.total()) == [(b"a", 3), (b"b", 1)]


@pytest.mark.parametrize(
    "name", ["gpt2", "falcon", "clip", "llama2", "bert-base-uncased", "t5-small", "pythia-70m"]
)
def test_words_are_those_of_the_references_stages(name):
    theirs = reference(model_path(name))
    added = [token.content for token in theirs.get_added_tokens_decoder().values()]
    texts = [text[:400] for text in corpus_sample()[::2]]
    texts = [text for text in texts if not any(token in text for token in added)]
    expected = Counter()
    for text in texts:
        text = theirs.normalizer.normalize_str(text) if theirs.normalizer else text
        split = theirs.pre_tokenizer.pre_tokenize_str(text) if theirs.pre_tokenizer else [(text, 0)]
        expected.update(word for word, _ in split)

    counter = WordCounter(Tokenizer.from_file(model_path(name))._pipeline(), memory=50_000)
    counter.feed(texts_of([text.encode() for text in texts]))
    assert isinstance(counter._splitter, counting._KernelSplitter) == kernel.AVAILABLE
    blocks = WordCorpus(counter.total(), counter.byte_level, 0).everything()
    found = {w: n for block in blocks for w, n in zip(block.strings(), block.counts, strict=True)}
    assert found == expected


@pytest.mark.parametrize("memory", [10_000, 10**8])
def test_words_of_every_length_are_counted_exactly(memory):
    """Short ones pass through a cache, which pads them with zeros and evicts them as it fills."""
    rng = random.Random(2)
    stems = [b"a" * size for size in [*range(1, 40), 8191, 8193]]
    words = rng.choices([stem + end for stem in stems for end in (b"", b"b", b"\0")], k=2000)
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    counter = WordCounter(tokenizer._pipeline(), memory)
    counter.feed(texts_of([b" ".join(words[:1000]), *words[1000:]]))
    assert listed(counter.total()) == sorted(Counter(words).items())


@pytest.mark.parametrize("bad", [b"\xff", b"\xed\xa0\x80", b"\xc0\x80", b"\xe5\xad"])
def test_a_batch_with_a_bad_row_counts_nothing(bad):
    counter = WordCounter(Tokenizer.from_file(model_path("gpt2"))._pipeline(), memory=10**6)
    rows = [b"good", b"long enough" + bad]
    with pytest.raises(RowError, match=r"row 1: .*UTF-8 \(at byte 11\)"):
        counter.feed(texts_of(rows))
    counter.feed(texts_of(rows, valid=np.array([True, False])))
    assert listed(counter.total()) == [(b"good", 1)]
