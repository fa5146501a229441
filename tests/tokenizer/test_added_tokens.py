"""Random added tokens get the reference's ids, and are found in the same places."""

import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.comparing import LIBRARIES, REFUSED, added, agreed, both, letters, outcome

import streamtok
from streamtok import AddedToken, StreamtokError, Tokenizer, models
from streamtok.engine.python import PythonEngine

FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
contents = st.text("ab é<", max_size=3)
tokens = st.fixed_dictionaries({"content": contents, **dict.fromkeys(FLAGS, st.booleans())})
normalizers = st.sampled_from([None, {"type": "NFD"}, {"type": "Prepend", "prepend": "b"}])
# Ids with gaps, some of them past the size of the vocabulary.
SPARSE = {"type": "BPE", "vocab": {"?": 0, "a": 9, "b": 2, " ": 30}, "merges": [], "unk_token": "?"}


def vocabulary(tokenizer):
    flags = {id: token.__getstate__() for id, token in tokenizer.get_added_tokens_decoder().items()}
    sizes = tokenizer.get_vocab_size(), tokenizer.get_vocab_size(with_added_tokens=False)
    return flags, sizes, tokenizer.get_vocab()


@settings(max_examples=250)
@given(st.lists(tokens, max_size=4), normalizers, st.text("ab é<", max_size=12), st.booleans())
def test_matching(in_file, normalizer, text, encode_special_tokens):
    entries = [{"id": 0, **token} for token in in_file]
    ours, theirs = both(letters(added_tokens=entries, normalizer=normalizer))
    ours.encode_special_tokens = theirs.encode_special_tokens = encode_special_tokens
    expected = outcome(theirs.encode, text)
    # The reference panics where one token's spaces swallow the whole of the next.
    if expected != REFUSED:
        assert outcome(ours.encode, text) == expected
        # For a token that is added twice, it may decode by the flags that were replaced.
        if len({token["content"] for token in in_file}) == len(in_file):
            assert ours.decode(expected["ids"]) == theirs.decode(expected["ids"])


@settings(max_examples=150)
@given(st.lists(tokens, max_size=4), st.lists(tokens | contents, max_size=4), st.booleans())
def test_numbering(in_file, later, special):
    pair = both({"model": SPARSE, "added_tokens": [{"id": 0, **token} for token in in_file]})
    counts = []
    for library, tokenizer in zip(LIBRARIES, pair, strict=True):
        new = [item if isinstance(item, str) else library.AddedToken(**item) for item in later]
        counts.append((tokenizer.add_special_tokens if special else tokenizer.add_tokens)(new))
    assert counts[0] == counts[1]
    assert vocabulary(pair[0]) == vocabulary(pair[1])
    assert vocabulary(pickle.loads(pickle.dumps(pair[0]))) == vocabulary(pair[0])


def test_a_token_swallowed_whole_by_the_one_before_vanishes():
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, "?"))
    tokenizer.add_tokens([AddedToken("x", rstrip=True), AddedToken(" ", lstrip=True)])
    assert tokenizer.encode("x  ").tokens == ["x  "]


@settings(max_examples=150)
@given(st.sets(st.text("abc", min_size=1, max_size=5), max_size=12), st.text("abc", max_size=20))
def test_the_python_stages_find_the_longest_of_nested_tokens(contents, text):
    ours, theirs = both(letters(added_tokens=list(map(added, sorted(contents)))))
    row = PythonEngine(ours._pipeline(), "a test").encode_row(text, False)
    assert row.tokens == theirs.encode(text).tokens


def test_a_token_of_white_space_matches_again_in_what_it_swallowed():
    encoding = agreed(both(letters(added_tokens=[added(" ", rstrip=True)])), "a   b")
    assert encoding["offsets"] == [(0, 1), (1, 4), (2, 4), (3, 4), (4, 5)]


def test_the_longest_token_allowed_is_found_where_it_overlaps_itself():
    longest = "a" * 4095 + "b"
    ours, theirs = both(letters(added_tokens=[added(longest)]))
    text = "a" * 1000 + longest + "a"
    expected = agreed((ours, theirs), text)["tokens"]
    assert expected == ["a"] * 1000 + [longest, "a"]
    assert PythonEngine(ours._pipeline(), "a test").encode_row(text, False).tokens == expected


def test_a_longer_token_is_refused():
    too_long = "é" * 2048 + "a"
    with pytest.raises(StreamtokError, match="4,097 bytes, and the limit is 4,096"):
        Tokenizer.from_str(json.dumps(letters(added_tokens=[added(too_long)])))

    tokenizer = Tokenizer(models.WordLevel())
    with pytest.raises(StreamtokError, match="4,097 bytes"):
        tokenizer.add_tokens(["a", too_long])
    assert tokenizer.get_vocab() == {}

    tokenizer.normalizer = streamtok.normalizers.Replace("a", too_long)
    tokenizer.add_tokens(["a"])
    with pytest.raises(StreamtokError, match="'a' has 4,097 bytes once normalized"):
        tokenizer.encode("b")


def test_no_id_is_given_past_the_largest():
    tokenizer = Tokenizer(models.WordLevel({"a": 2**31 - 1}))
    tokenizer.add_tokens(["a"])
    with pytest.raises(StreamtokError, match="the id of 'b' is 2147483648"):
        tokenizer.add_tokens(["b"])


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_added_token_s_attributes(library):
    token = library.AddedToken("a", lstrip=True)
    assert (str(token), token.lstrip, token.rstrip, token.normalized) == ("a", True, False, True)
    token.content, token.special = "b", True
    assert repr(token) == (
        'AddedToken("b", rstrip=False, lstrip=True, single_word=False, normalized=False, '
        "special=True)"
    )
    assert pickle.loads(pickle.dumps(token)) == token != library.AddedToken("b")
    with pytest.raises(AttributeError):
        token.lstrip = False


def test_a_token_that_normalizes_to_nothing_is_never_found():
    tokenizer = Tokenizer(models.WordLevel({"aé": 0}))
    tokenizer.normalizer = streamtok.normalizers.Strip()
    assert tokenizer.add_tokens([" "]) == 1
    assert tokenizer.encode("aé").ids == [0]


def test_a_token_added_again_decodes_by_its_new_flags():
    tokenizer = Tokenizer(models.WordLevel())
    tokenizer.normalizer = streamtok.normalizers.Prepend("▁")
    tokenizer.add_tokens(["<x>"])
    assert tokenizer.decode([0]) == "▁<x>"
    tokenizer.add_special_tokens(["<x>"])
    assert (tokenizer.decode([0]), tokenizer.decode([0], skip_special_tokens=False)) == ("", "<x>")
