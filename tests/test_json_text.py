"""Numbers are read as the reference reads them, and written so that they come back unchanged."""

import json
import pickle
import random

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from streamtok import Tokenizer
from streamtok.models import Unigram
from streamtok.text.stage import json_text


def reference_scores(text):
    """The reference prints the shortest digits of each float, which Python reads exactly."""
    saved = json.loads(tokenizers.Tokenizer.from_str(text).to_str())
    return [score for _, score in saved["model"]["vocab"]]


def bits(scores):
    return [score.hex() for score in scores]


@given(
    st.from_regex(
        r"-?(0|[1-9][0-9]{0,24})\.[0-9]{1,30}([eE]-[0-9]{1,3}|e\+?[0-9])?", fullmatch=True
    )
)
def test_reading_equals_the_reference(number):
    text = f'{{"model": {{"vocab": [["a", {number}]]}}}}'
    assert bits([json_text.parse_float(number)]) == bits(reference_scores(text))


def test_reading_is_not_correct_rounding():
    rng = random.Random(0)
    numbers = [rng.uniform(-20, 0) for _ in range(200)]
    assert any(json_text.parse_float(repr(number)) != number for number in numbers)


def test_scores_survive_saving_and_pickling_to_the_last_bit():
    rng = random.Random(1)
    given_scores = [rng.uniform(-20, 0) for _ in range(3000)] + [-0.0, 1e-30, -1e300, 5e-324]
    # The pieces look like the numbers beside them, and must be left alone.
    model = Unigram([(f'{n}\\",{score}]', score) for n, score in enumerate(given_scores)], 0)
    assert model.scores == pytest.approx(given_scores, rel=1e-15, abs=1e-323)

    for pretty in (False, True):
        text = Tokenizer(model).to_str(pretty)
        assert bits(reference_scores(text)) == bits(model.scores)
        loaded = Tokenizer.from_str(text).model
        assert (loaded.pieces, bits(loaded.scores)) == (model.pieces, bits(model.scores))
    assert bits(pickle.loads(pickle.dumps(model)).scores) == bits(model.scores)


@pytest.mark.parametrize("text", ["NaN", "-Infinity", "1e999", '"\\ud800"', '{"\\uDC00": 1}'])
def test_what_json_does_not_allow_is_refused(text):
    with pytest.raises(ValueError, match=r"not a JSON number|too large|half of a character"):
        json_text.loads(text)


def test_a_whole_surrogate_pair_is_a_character():
    assert json_text.loads('["\\ud83e\\udd17", "\\\\ud800"]') == ["🤗", "\\ud800"]


def test_indented_text_is_that_of_the_standard_library():
    rng = random.Random(0)
    leaves = [None, True, 1, 0.5, "", "é", "],\n    [", '"],[', "\\"]

    def value(depth):
        kind = rng.randrange(4) if depth else 0
        if kind == 0:
            return rng.choice(leaves)
        if kind == 1:
            return [rng.choices(leaves, k=rng.randrange(4)) for _ in range(rng.randrange(3))]
        items = [value(depth - 1) for _ in range(rng.randrange(3))]
        return items if kind == 2 else {rng.choice(leaves): item for item in items}

    for each in map(value, [4] * 500):
        assert json_text.dumps(each, pretty=True) == json.dumps(each, ensure_ascii=False, indent=2)
