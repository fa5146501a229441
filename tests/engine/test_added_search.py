"""Added tokens that overlap themselves, or the spaces that they swallow."""

import json
import random

import numpy as np
import pytest
from support.comparing import added, letters
from support.engines import check_engines, engines_of, packed, seeds

import streamtok
from streamtok.engine.interface import Request

REQUESTS = [Request(offsets="char"), Request(spellings=True, split_special_tokens=True)]


def test_long_tokens_that_overlap():
    for seed in seeds(quick=6):
        rng = random.Random(seed)
        period = "".join(rng.choices("ab", k=rng.randint(1, 3)))
        sizes = rng.choices([1, 5, 30, 31, 32, 33, 40, 70], k=5)
        contents = sorted({(period * size)[:size] + rng.choice(["", "a", "é"]) for size in sizes})
        tokens = [added(content, special=rng.random() < 0.2) for content in contents]
        parts = [*contents, *(content[:-1] for content in contents), period * 20, "é"]
        texts = ["".join(rng.choices(parts, k=count)) for count in (1, 2, 3, 12)]
        check_engines(letters(added_tokens=tokens), texts, REQUESTS)


def test_tokens_within_swallowed_spaces():
    for seed in seeds(quick=6):
        rng = random.Random(seed)
        tokens = [
            added(
                content, normalized=seed % 2 == 1, rstrip=rng.random() < 0.7, lstrip=seed % 3 == 0
            )
            for content in rng.sample([" ", "\t", "\u3000", " a", "b"], 3)
        ]
        texts = ["".join(rng.choices("   \t\t\u3000ab", k=20)) for _ in range(5)]
        document = letters(added_tokens=tokens, normalizer={"type": "Lowercase"})
        check_engines(document, [*texts, "a" + " \t" * 150 + "b"], REQUESTS)


@pytest.mark.parametrize("normalized", [False, True])
def test_each_of_many_spaces_swallows_the_rest_of_the_run(normalized):
    """Reading the run anew for each token would take minutes."""
    tokens = [added(" ", rstrip=True, normalized=normalized), added("\t", normalized=normalized)]
    document = letters(added_tokens=tokens, normalizer={"type": "Lowercase"})
    python, *kernels = engines_of(streamtok.Tokenizer.from_str(json.dumps(document)))
    for engine, size in [(python, 20_000), *((kernel, 1_000_000) for kernel in kernels)]:
        found = engine.encode(packed([" \t" * (size // 2)]), Request(offsets="char")).offsets
        starts = np.arange(size)
        assert np.array_equal(found.T, [starts, np.where(starts % 2, starts + 1, size)])
