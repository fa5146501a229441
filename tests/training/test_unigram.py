from collections import Counter, defaultdict

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from support.material import corpus_sample
from support.training import (
    as_json,
    assert_reference_agrees,
    made_up_texts,
    token_count,
    trained,
    trained_by_both,
)

import streamtok
from streamtok import kernel
from streamtok.errors import InputError
from streamtok.jobs.executors.threads import Threads
from streamtok.training.algorithms import candidates
from streamtok.training.algorithms.lattice import PythonLattice, new_lattice
from streamtok.training.algorithms.seeds import seed_pieces
from streamtok.training.counting.words import Words

WORDS = st.lists(st.text("ab🤗", min_size=1, max_size=9), min_size=1, max_size=8, unique=True)


def seeds_of(words, longest, threads):
    characters = Counter("".join(words))
    return seed_pieces(Words.of_strings(words), characters, longest, 999, lambda _: False, threads)


@given(WORDS, st.integers(0, 6))
def test_seeds_are_the_substrings_that_go_on_in_several_ways(words, longest):
    followers = defaultdict(list)
    for word in words:
        for start in range(len(word)):
            for end in range(start + 2, min(start + longest, len(word)) + 1):
                followers[word[start:end]].append(word[end : end + 1])
    weights = {seed: len(seed) * len(f) for seed, f in followers.items() if len(set(f)) > 1}
    weights |= Counter("".join(words))
    with Threads(1) as threads:
        seeds = seeds_of(words, longest, threads)
    found = np.exp(seeds.scores) * sum(weights.values())
    assert dict(zip(seeds.strings(), found, strict=True)) == pytest.approx(weights)


@given(WORDS, st.randoms())
def test_counts_are_those_of_all_cuts_whichever_pieces_are_dropped(words, rng):
    with Threads(1) as threads:
        pieces = seeds_of(words, 5, threads)
        pieces.keep(np.array(rng.sample(range(len(pieces)), rng.randint(1, len(pieces)))))
        found = pieces.expected_counts()
    ids = {piece: id for id, piece in enumerate(pieces.strings())}
    chances = np.exp([*pieces.scores, pieces.scores.min() - 10])

    def cuts(word):
        if not word:
            yield []
        for end in range(1, len(word) + 1):
            if end == 1 or word[:end] in ids:
                yield from ([ids.get(word[:end], -1), *rest] for rest in cuts(word[end:]))

    expected = np.zeros(len(chances))
    for paths in (list(cuts(word)) for word in words):
        weights = np.array([chances[path].prod() for path in paths])
        for path, share in zip(paths, weights / weights.sum(), strict=True):
            np.add.at(expected, path, share)
    assert found == pytest.approx(expected)


def test_long_words_and_long_pieces_do_not_underflow():
    tables = np.uint32([0, 0, 1]), np.uint32([1, 2, 300]), np.array([-30.0, -55.0, -20.0])
    word = np.uint32([2 if place % 700 == 5 else place % 2 for place in range(3000)])
    words = Words(word, np.array([0, len(word)]), np.uint64([7]))
    expected = PythonLattice(*tables).expected_counts(words)
    assert expected @ tables[1] == pytest.approx(7 * 3000)
    assert new_lattice(*tables).expected_counts(words) == pytest.approx(expected)


def test_any_number_of_threads_gives_the_same_file(monkeypatch):
    monkeypatch.setattr(candidates, "_SHARD_SYMBOLS", 100)
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "true")
    texts, files = made_up_texts(100), set()
    for threads in "125":
        monkeypatch.setenv("RAYON_NUM_THREADS", threads)
        files.add(trained(streamtok, "Unigram", texts, vocab_size=60).to_str())
    assert len(files) == 1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shrinking_factor": 0.5, "n_sub_iterations": 3},
        {"max_piece_length": 4, "initial_alphabet": ["☃"]},
        {"seed_size": 1500},
    ],
)
def test_it_comes_within_a_percent_of_the_reference(options):
    texts = [text[:1000] for text in corpus_sample(100)[:100]]
    options |= {"vocab_size": 1000, "unk_token": "<unk>", "split": "Metaspace"}
    ours, theirs = trained_by_both("Unigram", texts[:80], **options)
    assert ours.get_vocab_size() == theirs.get_vocab_size()
    assert token_count(ours, texts[80:]) == pytest.approx(token_count(theirs, texts[80:]), rel=0.01)
    assert_reference_agrees(ours, texts[80:85])


def test_the_python_twin_learns_the_same_model(monkeypatch):
    def vocab():
        return as_json(trained(streamtok, "Unigram", made_up_texts(20), vocab_size=40))["model"]

    on_kernel = vocab()["vocab"]
    monkeypatch.setattr(kernel, "AVAILABLE", False)
    in_python = vocab()["vocab"]
    assert [piece for piece, _ in in_python] == [piece for piece, _ in on_kernel]
    assert np.allclose([score for _, score in in_python], [score for _, score in on_kernel])


@pytest.mark.parametrize(
    ("specials", "unk_token"), [([], None), (["<s>"], "?"), (["<s>", "?", "</s>"], "?")]
)
def test_special_and_unknown_tokens_come_first(specials, unk_token):
    options = {"vocab_size": 30, "special_tokens": specials, "unk_token": unk_token}
    both = trained_by_both("Unigram", made_up_texts(20), **options)
    ours, theirs = (as_json(tokenizer) for tokenizer in both)
    reserved = len({*specials, unk_token} - {None})
    assert ours["model"]["vocab"][:reserved] == theirs["model"]["vocab"][:reserved]
    assert ours["model"]["unk_id"] == theirs["model"]["unk_id"]
    assert ours["added_tokens"] == theirs["added_tokens"]
    assert len(ours["model"]["vocab"]) == 30


def test_pruning_ends_when_only_characters_are_left():
    tokenizer = trained(streamtok, "Unigram", ["abc abd bcd " * 9], vocab_size=4)
    assert tokenizer.get_vocab().keys() == set("abcd")


@pytest.mark.parametrize("texts", [[], [""], ["\0 a\0b"]])
def test_next_to_no_text_gives_a_file_that_loads(texts):
    tokenizer = trained(streamtok, "Unigram", texts, unk_token="?")
    assert tokenizers.Tokenizer.from_str(tokenizer.to_str()).encode("z").ids == [0]


def test_every_character_must_fit():
    with pytest.raises(InputError, match="raise vocab_size from 2 to more than 3"):
        trained(streamtok, "Unigram", ["abc"], vocab_size=2)
