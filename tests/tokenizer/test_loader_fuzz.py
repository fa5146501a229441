"""Mutates small tokenizer files, then loads, compiles, runs and saves them.

For a longer search, set STREAMTOK_FUZZ_ROUNDS. A failure shows the file; keep it in test_files.py.
"""

import json
import os
import random

import numpy as np
import pytest
from support.comparing import REFUSED, added, letters, numbered, outcome
from support.material import FIXTURES, SEEDS

from streamtok import StreamtokError, Tokenizer
from streamtok.engine.interface import Request, Texts
from streamtok.engine.python import PythonEngine

ROUNDS = int(os.environ.get("STREAMTOK_FUZZ_ROUNDS", "300"))
TEXTS = ["", " the river's ab  12 <x> é中</s>\n", "abab"]
ODD_VALUES = [
    *(None, True, False, 0, 1, 3, -1, 0.5, -1e308, 1e308, 2**31 - 1, 2**31, 2**32, 2**64, 10**400),
    *("", " ", "a", "a b", "é", "\x00", "\ud800", "(", "a*", "A", "B", "2.0", "Sequence", "BPE"),
    *([], {}, [[]], [None], ["a", "b"], ["a", 0], {"type": []}, {"Regex": ""}, {"Fixed": 2**40}),
]
STRIP = {"type": "Strip", "strip_left": True, "strip_right": True}
MARKS = {"type": "BertProcessing", "sep": ["s", 1], "cls": ["c", 2]}
TRIM = {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}
WORDS = {
    "type": "WordPiece",
    "vocab": numbered("?", "a", "##b", "##a"),
    "unk_token": "?",
    "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 9,
}
MERGING = {
    "type": "BPE",
    "vocab": numbered("?", "a", "b", "ab", "abab", "<0x20>"),
    "merges": ["a b", "ab ab"],
    "unk_token": "?",
    "byte_fallback": True,
    "continuing_subword_prefix": None,
    "end_of_word_suffix": None,
}
FILES = [*SEEDS, *sorted(FIXTURES.glob("formats/tokenizer-*/*.json"))]
ORIGINALS = [
    *(path.read_text(encoding="utf-8") for path in FILES),
    json.dumps(
        letters(
            model=WORDS,
            added_tokens=[added("<x>", lstrip=True), added("AB", normalized=True)],
            normalizer={"type": "Sequence", "normalizers": [{"type": "Lowercase"}, STRIP]},
            pre_tokenizer={"type": "FixedLength", "length": 4},
            post_processor={"type": "Sequence", "processors": [MARKS, TRIM]},
            decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
        )
    ),
    json.dumps(
        letters(
            model=MERGING,
            normalizer={"type": "Prepend", "prepend": "a"},
            decoder={"type": "Strip", "content": "a", "start": 1, "stop": 0},
        )
    ),
]


def pick_place(rng, document):
    """Walk down at random, so that a large vocabulary draws no more changes than a small stage."""
    holder = document
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (holder[key] and isinstance(holder[key], dict | list) and rng.random() < 0.85):
            return holder, key
        holder = holder[key]


def mutated(rng):
    document = json.loads(rng.choice(ORIGINALS))
    for _ in range(rng.choice([1, 1, 2, 3])):
        holder, key = pick_place(rng, document)
        donor, donated = pick_place(rng, json.loads(rng.choice(ORIGINALS)))
        alike = [value for value in ODD_VALUES if type(value) is type(holder[key])]
        if rng.random() < 0.15:
            del holder[key]
        else:
            value = rng.choice(rng.choice([ODD_VALUES, alike, alike, [donor[donated]]]))
            holder[key] = json.loads(json.dumps(value))
    data = bytearray(json.dumps(document).encode())
    if rng.random() < 0.1:
        at = rng.randrange(len(data))
        data[at : at + rng.choice([0, 1, 9999])] = rng.randbytes(rng.randrange(2))
    return bytes(data)


def exercise(tokenizer):
    plain = PythonEngine(tokenizer._pipeline(), "a test asked for it")
    for text in TEXTS:
        encoding = outcome(tokenizer.encode, text, "a b")
        if encoding != REFUSED:
            decoded = outcome(tokenizer.decode, encoding["ids"])
            assert outcome(tokenizer.decode_batch, [encoding["ids"]]) in ([decoded], REFUSED)
        if not tokenizer.model._is_random:
            assert row_of(tokenizer._engine(), text) == row_of(plain, text)
    saved = tokenizer.to_str()
    assert Tokenizer.from_str(saved).model == tokenizer.model


def row_of(engine, text):
    data = np.frombuffer(text.encode(), np.uint8)
    try:
        tokens = engine.encode(Texts(data, np.array([0, len(data)])), Request("char"))
    except StreamtokError:
        return REFUSED
    return tokens.ids.tolist(), tokens.offsets.tolist()


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_refused_clearly_or_works():
    loaded = 0
    for seed in range(ROUNDS):
        data = mutated(random.Random(seed))
        try:
            try:
                tokenizer = Tokenizer.from_buffer(data)
            except StreamtokError:
                continue
            exercise(tokenizer)
        except Exception as error:
            raise AssertionError(f"seed {seed}: {data!r}") from error
        loaded += 1
    assert ROUNDS / 10 < loaded < ROUNDS
