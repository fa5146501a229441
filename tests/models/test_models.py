"""The models' own files, random splits, exact offsets and long words."""

import math
import random
from collections import Counter
from pathlib import Path

import pytest
from support.comparing import LIBRARIES, numbered

from streamtok import StreamtokError, Tokenizer
from streamtok.models import BPE, Unigram, WordLevel, WordPiece

VOCAB = numbered("a", "b", "é", "ab", "abé", "\u2028")
MERGES = [("a", "b"), ("ab", "é")]
PIECES = [("?", 0.0), ("a", -1.0), ("b", -1.0), ("c", -1.0), ("ab", -1.5), ("bc", -2.5)]


def values(model, word):
    return tuple(token.value for token in model.tokenize(word))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("BPE", (VOCAB, MERGES)),
        ("WordPiece", (VOCAB,)),
        ("WordLevel", (VOCAB,)),
        ("Unigram", (PIECES, 0)),
    ],
)
def test_save_writes_the_reference_s_files(name, arguments, tmp_path):
    def saved(library):
        paths = getattr(library.models, name)(*arguments).save(str(tmp_path), "my")
        return {path: Path(path).read_bytes() for path in paths}

    ours, theirs = map(saved, LIBRARIES)
    assert ours == theirs


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data,
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.rstrip(b"\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b" \n"),
        lambda data: data + b"\n  \n",
    ],
)
def test_files_read_back_however_they_were_saved(resave, tmp_path):
    words = numbered("a", "##b", "x\u2028y")
    for model in (BPE(VOCAB, MERGES), WordLevel(VOCAB), WordPiece(words)):
        paths = model.save(tmp_path)
        for path in map(Path, paths):
            path.write_bytes(resave(path.read_bytes()))
        assert type(model).from_file(*paths) == type(model)(*paths) == model


def test_a_bad_line_of_merges_is_named(tmp_path):
    vocab, merges = BPE(VOCAB, MERGES).save(tmp_path)
    Path(merges).write_text("#version: 0.2\na b\na\tb\n")
    with pytest.raises(StreamtokError, match=r"merges\.txt: line 3 must be two tokens"):
        BPE.from_file(vocab, merges)


def test_tokens_that_share_an_id_survive_saving():
    model = BPE({"a": 0, "b": 0, "aa": 1}, [("a", "a")])
    assert Tokenizer.from_str(Tokenizer(model).to_str()).model.merges == [("a", "a")]


@pytest.mark.filterwarnings("ignore:.*Python")
@pytest.mark.parametrize("model", [BPE(VOCAB, MERGES, dropout=0.5), Unigram(PIECES, 0, alpha=0.1)])
def test_a_random_encoding_agrees_with_itself(model):
    tokenizer = Tokenizer(model)
    encodings = tokenizer.encode_batch(["abab"] * 100)
    assert len({tuple(encoding.ids) for encoding in encodings}) > 1
    for encoding in encodings:
        assert [tokenizer.token_to_id(token) for token in encoding.tokens] == encoding.ids
        assert ["abab"[start:end] for start, end in encoding.offsets] == encoding.tokens


@pytest.mark.parametrize(
    ("dropout", "expected"),
    [
        (0.0, {("abé",): 1}),
        (1.0, {("a", "b", "é"): 1}),
        (0.3, {("a", "b", "é"): 0.3, ("ab", "é"): 0.7 * 0.3, ("abé",): 0.7 * 0.7}),
    ],
)
def test_dropout_passes_over_each_merge_by_chance(dropout, expected):
    random.seed(0)
    model = BPE(VOCAB, MERGES, dropout=dropout, ignore_merges=True)
    counts = Counter(values(model, "abé") for _ in range(2000))
    assert {key: count / 2000 for key, count in counts.items()} == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("nbest_size", [None, 1, 2])
def test_unigram_draws_paths_by_their_scores(nbest_size):
    random.seed(0)
    scores = [(("ab", "c"), -2.5), (("a", "b", "c"), -3.0), (("a", "bc"), -3.5)][:nbest_size]
    total = sum(math.exp(2 * score) for _, score in scores)
    model = Unigram(PIECES, 0, alpha=2.0, nbest_size=nbest_size)
    counts = Counter(values(model, "abc") for _ in range(2000))
    assert {path: count / 2000 for path, count in counts.items()} == pytest.approx(
        {path: math.exp(2 * score) / total for path, score in scores}, abs=0.04
    )


def test_exact_offsets_keep_the_ids_and_give_true_spans():
    dropping = BPE(VOCAB, MERGES)
    assert dropping._split("xaxbxa", exact_offsets=True) == [(3, "ab", 1, 4), (0, "a", 5, 6)]
    late = BPE(numbered("?", "<0x79>"), [], unk_token="?", byte_fallback=True, fuse_unk=True)
    assert late._split("xxy", exact_offsets=True) == [(1, "<0x79>", 2, 3), (0, "?", 0, 2)]
    by_bytes = Unigram([("?", 0), ("<0x78>", 0), ("<0x79>", 0)], 0, byte_fallback=True)
    assert by_bytes._split("xy", exact_offsets=True) == [(1, "<0x78>", 0, 1), (2, "<0x79>", 1, 2)]


@pytest.mark.parametrize(
    "model",
    [
        BPE(numbered("a", "aa"), [("a", "a")]),
        WordPiece(numbered("aa", "##a", "##aa"), max_input_chars_per_word=10**6),
        Unigram([("a", -1.0), ("aa", -1.0)]),
    ],
)
def test_a_long_word(model):
    assert [piece[3] for piece in model._split("a" * 40_000)] == list(range(2, 40_001, 2))
