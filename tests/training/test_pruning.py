import json
import random
from collections import Counter

import pytest
import tokenizers
from support.material import FIXTURES, SEEDS, corpus_sample, model_path

import streamtok
from streamtok import StreamtokError, Tokenizer, kernel, models
from streamtok.training.pruning.merge_tree import MergeTree

CORPUS = FIXTURES / "corpus"
SAMPLE = FIXTURES / "sample-tokenizer.json"
SCRIPTS = "Ελληνικά 日本語 한국어 हिन्दी עברית 🙂 naïve\tend"


def prune(tokenizer, rows, size, **options):
    return streamtok.prune(tokenizer, {"text": rows}, size, quiet=True, workers=1, **options)


def reachable(model):
    return {t for t in model.vocab if [each.value for each in model.tokenize(t)] == [t]}


def random_bpe(rng):
    """Several merges may make one token, and some tokens cannot be reached."""
    vocab, merges = dict.fromkeys("abc"), {}
    while len(vocab) < 40:
        left, right = rng.choices([token for token in vocab if len(token) < 4], k=2)
        vocab[left + right] = merges[left, right] = None
    merges = [*merges]
    if rng.random() < 0.5:
        rng.shuffle(merges)
    return Tokenizer(models.BPE({token: 2 * id for id, token in enumerate(vocab)}, merges))


@pytest.mark.parametrize("seed", range(25))
def test_what_could_be_reached_still_can(seed):
    rng = random.Random(seed)
    old, size = random_bpe(rng), rng.randrange(3, 41)
    rows = ["".join(rng.choices("abc", k=rng.randrange(1, 12))) for _ in range(50)]
    new = prune(old, rows, size)
    assert sorted(new.get_vocab().values()) == [*range(size)]
    before = reachable(old.model)
    assert reachable(new.model) >= before & new.get_vocab().keys()
    if size <= len(before):
        assert len(reachable(new.model)) == size
    for row in rows:
        tokens = old.encode(row).tokens
        assert "".join(new.encode(row).tokens) == row
        if new.get_vocab().keys() >= {*tokens}:
            assert new.encode(row).tokens == tokens


def test_a_part_stays_for_a_frequent_token_though_it_never_occurs():
    vocab = {token: id for id, token in enumerate(["a", "b", "c", "cc", "ab", "abb"])}
    old = Tokenizer(models.BPE(vocab, [("c", "c"), ("a", "b"), ("ab", "b")]))
    assert {*prune(old, ["abb"] * 3 + ["cc"] * 2, 5).get_vocab()} == {*"abc", "ab", "abb"}


@pytest.mark.parametrize("kind", ["unigram", "wordpiece"])
def test_the_piece_that_saves_most_stays(kind):
    if kind == "unigram":
        model = models.Unigram([(p, -1.0) for p in ["?", *"abc", "ab", "cccc", "ba"]], 0)
    else:
        pieces = ["[UNK]", *"abc", "##a", "##b", "##c", "ab", "cccc", "ba"]
        model = models.WordPiece({piece: id for id, piece in enumerate(pieces)})
    new = prune(Tokenizer(model), ["ab"] * 4 + ["cccc"] * 2, len(model.vocab) - 2)
    assert [token for token in ("ab", "cccc", "ba") if token in new.get_vocab()] == ["cccc"]


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("roberta-base", 2000),
        ("llama2", 2000),
        ("clip", 2000),
        ("bert-base-uncased", 3000),
        ("t5-small", 2000),
    ],
)
def test_published_tokenizers_lose_no_text(name, size, tmp_path):
    old, output, ids = Tokenizer.from_file(model_path(name)), tmp_path / "t.json", tmp_path / "ids"
    new = prune(old, corpus_sample()[:20], size, output=output, id_map=ids)
    reference, old_ids = tokenizers.Tokenizer.from_file(str(output)), json.loads(ids.read_text())
    assert reference.get_vocab_size() == size
    assert [old.id_to_token(id) for (id,) in old_ids] == [*map(new.id_to_token, range(size))]
    assert Counter(map(repr, new.get_added_tokens_decoder().values())) == Counter(
        map(repr, old.get_added_tokens_decoder().values())
    )
    for text in (SCRIPTS, *corpus_sample()[::7]):
        encoded = new.encode(text)
        assert encoded.ids == reference.encode(text).ids
        assert old.decode([old_ids[id][0] for id in encoded.ids], False) == old.decode(
            old.encode(text).ids, False
        )


def test_files_and_workers_give_what_a_stream_does():
    rows = (CORPUS / "sayings.txt").read_text().splitlines()
    new = streamtok.prune(SAMPLE, CORPUS / "sayings.txt", 400, quiet=True, workers=2)
    assert new.to_str() == prune(SAMPLE, rows, 400).to_str()


@pytest.mark.parametrize(
    ("tokenizer", "rows", "size", "message"),
    [
        (SAMPLE, ["a"], 100, r"too small.* take 2\d\d ids"),
        (SAMPLE, ["a"], 10**6, "is more than"),
        (SAMPLE, ["", None], 400, "no text"),
        (SAMPLE, ["a", b"\xff"], 400, "row 1"),
        (SEEDS[0], ["a"], 5, "WordLevel"),
    ],
)
def test_mistakes(tokenizer, rows, size, message):
    with pytest.raises(StreamtokError, match=message):
        prune(tokenizer, rows, size)


@pytest.mark.parametrize("seed", range(20))
def test_the_kernel_finds_the_same_parts_as_its_twin(seed, monkeypatch):
    rng = random.Random(seed)
    tokens, merges = ["a", "b"], []
    for _ in range(40):
        merges.append((rng.choice(tokens[:12]), rng.choice(tokens[:12])))
        tokens = [*dict.fromkeys([*tokens, "".join(merges[-1])])]
    model = models.BPE({token: id for id, token in enumerate([*tokens, "ac"])}, merges)
    parts = MergeTree(model)._parts.tolist()
    monkeypatch.setattr(kernel, "AVAILABLE", False)
    assert MergeTree(model)._parts.tolist() == parts


def test_stored_truncation_and_padding_do_not_change_what_is_counted():
    plain, fitted = Tokenizer.from_file(SAMPLE), Tokenizer.from_file(SAMPLE)
    fitted.enable_truncation(2)
    fitted.enable_padding(length=999, pad_token="a", pad_id=plain.token_to_id("a"))
    reports = []
    first, second = (
        streamtok.prune(each, CORPUS, 400, quiet=True, on_report=reports.append)
        for each in (plain, fitted)
    )
    assert (first.get_vocab(), reports[0]) == (second.get_vocab(), reports[1])
