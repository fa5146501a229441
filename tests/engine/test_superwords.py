"""Merges that join words run in two rounds, and give the reference's tokens."""

import random

import pytest
import tokenizers
from support.training import built, made_up_texts

from streamtok import Tokenizer, models, pre_tokenizers
from streamtok.engine.superwords import compile_superwords
from streamtok.text.byte_alphabet import BYTE_CHARS


def assert_same_tokens(ours, texts):
    theirs = tokenizers.Tokenizer.from_str(ours.to_str())
    for text in texts * 2:
        got, expected = ours.encode(text), theirs.encode(text)
        assert (got.ids, got.offsets, got.word_ids) == (
            expected.ids,
            expected.offsets,
            expected.word_ids,
        )


def test_a_trained_file_takes_two_rounds():
    texts = made_up_texts(80, letters="etaoinsé字,.")
    new = built(texts[:60], 700, superwords=400)
    assert compile_superwords(new.model)
    assert not compile_superwords(built(texts, 500).model)
    assert_same_tokens(new, [*texts[60:], "et ta " * 400, "eta" * 200 + " e", " ", "e  t \n"])


@pytest.mark.parametrize("seed", range(30))
def test_random_merges(seed):
    """Tokens may be made twice, pairs listed twice, and early merges may take late products."""
    rng = random.Random(seed)
    tokens, merges = [*"abc.Ġ"], []
    while len(merges) < 160:
        left, right = rng.choices(tokens, [len(token) ** -3 for token in tokens], k=2)
        if len(merges) < 80 and left[-1] in "abc" and right[0] == "Ġ":
            continue
        if (left, right) not in merges or (seed % 5 == 0 and rng.random() < 0.02):
            merges.append((left, right))
            tokens.append(left + right)
    if seed % 3 == 0:
        late = merges[80:]
        rng.shuffle(late)
        merges[80:] = late
    vocab = {token: id for id, token in enumerate(dict.fromkeys([*BYTE_CHARS, *tokens]))}
    ours = Tokenizer(models.BPE(vocab, merges))
    ours.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=seed % 2 == 0, use_regex=False)
    assert seed % 5 == 0 or compile_superwords(ours.model)
    sizes = [*range(1, 70, 3), 900]
    assert_same_tokens(ours, ["".join(rng.choices("aabbcc.  é", k=size)) for size in sizes])
