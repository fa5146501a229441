import copy
import random

import numpy as np
import pytest
import tokenizers
from support.decoding import TOKENS, random_chain, random_ids, reference_tokenizer

from streamtok import Tokenizer
from streamtok.decoders import DecodeStream
from streamtok.errors import TokenizerError

A, B, C3, A9, BYTE_A = map(TOKENS.index, ["a", "b", "<0xC3>", "<0xa9>", "<0x61>"])


@pytest.fixture
def tokenizer():
    return Tokenizer.from_str(reference_tokenizer({"type": "ByteFallback"}).to_str())


def outcomes(stream, tokenizer, steps):
    for step in steps:
        try:
            yield stream.step(tokenizer, step)
        except Exception as error:
            yield str(error).startswith("Invalid prefix")


def test_random_streams_equal_the_reference():
    rng = random.Random(2)
    for _ in range(300):
        theirs = reference_tokenizer(random_chain(rng))
        theirs.add_special_tokens(["<pad>", "b"])
        ours = Tokenizer.from_str(theirs.to_str())
        options = {"ids": random_ids(rng), "skip_special_tokens": rng.random() < 0.5}
        steps = [*random_ids(rng), random_ids(rng), 999, *random_ids(rng), *random_ids(rng)]
        expected = outcomes(tokenizers.decoders.DecodeStream(**options), theirs, steps)
        assert list(outcomes(DecodeStream(**options), ours, steps)) == list(expected)


def test_text_waits_for_a_whole_character(tokenizer):
    stream = DecodeStream()
    assert [stream.step(tokenizer, id) for id in np.array([A, C3, A9, B])] == ["a", None, "é", "b"]


def test_a_prompt_is_returned_only_if_it_ends_inside_a_character(tokenizer):
    assert DecodeStream([A]).step(tokenizer, B) == "b"
    assert DecodeStream([A, C3]).step(tokenizer, A9) == "aé"


def test_changing_returned_text_is_an_error(tokenizer):
    stream = DecodeStream()
    assert [stream.step(tokenizer, id) for id in (BYTE_A, C3)] == ["a", None]
    with pytest.raises(TokenizerError, match="start a new stream"):
        stream.step(tokenizer, B)


def test_a_copy_goes_on_alone(tokenizer):
    stream = DecodeStream()
    stream.step(tokenizer, C3)
    assert copy.copy(stream).step(tokenizer, A9) == stream.step(tokenizer, A9) == "é"


@pytest.mark.parametrize("id", [-1, "a", 1.0, [None]])
def test_only_ids_are_taken(tokenizer, id):
    with pytest.raises(TypeError, match="an id or a list of ids"):
        DecodeStream().step(tokenizer, id)
