"""Look-aheads of several characters on the kernel, and the cuts that they still allow."""

import json
import random
from functools import partial

import numpy as np
import pytest
import tokenizers
from support.engines import packed, seeds
from support.kernels import kernels_of, needs_kernel, reference_rows, rows_of
from support.patterns import DIGIT_GROUPS, digit_text, random_look_ahead
from support.random_stages import BEHAVIORS, byte_level, replace, split

import streamtok
from streamtok.engine.interface import Request

pytestmark = needs_kernel

WORDS = split({"Regex": r" ?\p{L}+| ?\d+|\s+(?!\S)|\s+"})


def source_of(*splitters, normalizer=None):
    """Each word is one token, so offsets show every split."""
    document = {
        "normalizer": normalizer,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitters},
        "model": {"type": "WordLevel", "vocab": {"?": 0, "1": 1, "111": 2}, "unk_token": "?"},
    }
    return json.dumps(document)


def test_random_look_aheads_equal_the_reference():
    for seed in seeds(quick=100):
        rng = random.Random(seed)
        pattern = {"Regex": random_look_ahead(rng)}
        splitter = split(pattern, rng.choice(["Isolated", *BEHAVIORS]), rng.random() < 0.2)
        source = rng.choice(
            [
                source_of(splitter),
                source_of(splitter, WORDS),
                source_of(splitter, WORDS),
                source_of(WORDS, splitter),
                source_of(WORDS, normalizer=replace(pattern, rng.choice(["", " ", "a1"]))),
            ]
        )
        texts = [digit_text(rng, most) for most in [4, 12] * 30 + [1500]]
        expected = reference_rows(tokenizers.Tokenizer.from_str(source), texts)
        for kernel in kernels_of(streamtok.Tokenizer.from_str(source)):
            for text, found, row in zip(
                texts, rows_of(kernel, packed(texts)), expected, strict=True
            ):
                assert found == row, (seed, source, text)


@pytest.mark.parametrize("pattern", DIGIT_GROUPS[:4])
def test_a_million_digits_are_grouped_from_the_right(pattern):
    """Looking ahead anew from each group would take hours."""
    tokenizer = streamtok.Tokenizer.from_str(source_of(split({"Regex": pattern})))
    ids = tokenizer._engine().encode(packed(["1" * 1_000_000]), Request()).ids
    assert np.array_equal(ids, [1] + [2] * 333_333)


@pytest.mark.parametrize("pattern", DIGIT_GROUPS)
def test_text_is_still_cut_around_numbers_and_indents(pattern):
    from streamtok.engine import compiler

    source = source_of(split({"Regex": pattern}), byte_level(False, True))
    _, steps = compiler.lower(streamtok.Tokenizer.from_str(source)._pipeline())
    cuts = compiler._cuts(steps, compiler.Pairs.none())
    assert all(cuts.allows(*pair) for pair in ["a ", "a.", ". ", "a\n", "(a"])
    assert not cuts.allows("1", "1")
    assert " " in compiler.cover(cuts, partial(compiler._spaced_cuts, steps)).blanks
