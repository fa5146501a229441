import subprocess
import sys

import pytest
from support.training import made_up_texts, trained

import streamtok
from streamtok.errors import InputError
from streamtok.training.counting.budget import memory_bytes
from streamtok.training.counting.corpus import WordCorpus
from streamtok.training.counting.runs import SortedRun
from streamtok.training.counting.words import Words


def kept(counts, room, block_words=1000):
    words = sorted(word.encode() for word in counts)
    blocks = [words[at : at + block_words] for at in range(0, len(words), block_words)]
    run = SortedRun.of(
        Words.of_bytes(block, [counts[w.decode()] for w in block]) for block in blocks
    )
    corpus = WordCorpus(run, False, 0)
    return [word for block in corpus.within(room) for word in block.strings()], corpus.dropped


def test_words_that_fit_exactly_are_all_kept():
    assert kept({"ab": 1, "cde": 2}, 7) == (["ab", "cde"], (0, 0))


@pytest.mark.parametrize("block_words", [1, 3, 1000])
def test_the_rarest_words_go_and_those_at_the_threshold_are_thinned_evenly(block_words):
    counts = {"top": 10, "zz": 1, **{letter * 2: 2 for letter in "abcdef"}}
    words, dropped = kept(counts, 4 + 9, block_words)
    assert words == ["aa", "cc", "ee", "top"]
    assert dropped == (4, pytest.approx((2 + 3 * 4) / (30 + 2 + 6 * 4)))


def test_a_word_longer_than_the_room_is_cut_between_characters():
    assert kept({"字" * 10: 1}, 9) == (["字字"], (1, pytest.approx(0.8)))


@pytest.mark.parametrize("kind", ["Bpe", "WordPiece", "Unigram"])
def test_training_warns_of_what_it_leaves_out(kind):
    # Of independent letters Unigram would rightly keep nothing but the letters.
    texts = made_up_texts(100, letters=[a + b for a in "kstnhm" for b in "aiueo"])
    with pytest.warns(UserWarning, match=r"rarest words, \d+\.\d+% of the text.*raise `memory`"):
        tokenizer = trained(streamtok, kind, texts, vocab_size=40, memory="100kB")
    assert tokenizer.get_vocab_size() == 40


def test_a_budget_is_a_size():
    assert [memory_bytes(size) for size in ("2GB", "1.5 MiB", 10**6)] == [2e9, 1.5 * 2**20, 1e6]
    for size in ("lots", -1, 256):
        with pytest.raises(InputError, match="such as"):
            memory_bytes(size)


_UNDER_BUDGET = """
import resource, sys, warnings
import numpy as np, pyarrow as pa, streamtok

def peak():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

def batch(alphabet):
    letters = np.frombuffer(alphabet.encode(), np.uint8)
    text = letters[rng.integers(0, len(letters), (10, 100_000), np.uint8)]
    return pa.table({"text": [row.tobytes() for row in text]})

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
trainer = streamtok.StreamingBpeTrainer(memory="256MB")
trainer.feed(batch(sys.argv[1]))
idle = peak()
for _ in range(39):
    trainer.feed(batch(sys.argv[1]))
print(trainer.build(600).get_vocab_size(), trainer.report.dropped_words, peak() - idle)
"""


@pytest.mark.parametrize("alphabet", ["abcdefghijklmnopqrstuvwxyz  ", "ACGT"])
def test_distinct_words_and_unsplit_text_stay_under_256_mb(alphabet):
    command = [sys.executable, "-c", _UNDER_BUDGET, alphabet]
    size, dropped, memory = map(int, subprocess.check_output(command).split())
    assert size == 600
    assert dropped > 0
    assert memory < 256e6
