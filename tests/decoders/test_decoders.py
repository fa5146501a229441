import copy
import json
import pickle
import random

import pytest
import tokenizers
from support.decoding import DECODERS, TOKENS, random_chain, random_ids, reference_tokenizer

import streamtok
from streamtok import decoders
from streamtok.decoders.loading import load_decoder
from streamtok.errors import TokenizerError

QUIRKS = {
    "byte level passes a token with a foreign character whole": (
        lambda d: d.ByteLevel(),
        ["Ġa", "Ġ日"],
        " aĠ日",
    ),
    "byte level gives one mark for a cut character": (lambda d: d.ByteLevel(), ["âĤ", "a"], "�a"),
    "a bad run loses its good bytes too": (lambda d: d.ByteFallback(), ["<0x61>", "<0xC3>"], "��"),
    "a byte may have a plus sign": (lambda d: d.ByteFallback(), ["<0x+A>", "<0X61>"], "\n<0X61>"),
    "the first token loses every mark": (lambda d: d.Metaspace(), ["▁a▁b", "▁c"], "ab c"),
    "never keeps the first space": (lambda d: d.Metaspace(prepend_scheme="never"), ["▁a"], " a"),
    "the first token keeps its prefix": (lambda d: d.WordPiece(), ["##a", "####b"], "##a##b"),
    "cleanup stays within a token": (lambda d: d.WordPiece(), ["a", "'", "s", "."], "a ' s."),
    "cleanup contracts do not": (lambda d: d.WordPiece(), ["I", "do not"], "I don't"),
    "the last suffix vanishes": (lambda d: d.BPEDecoder(), ["a</w>", "b</w>c</w>"], "a bc"),
    "padding parts repeats": (lambda d: d.CTC(), ["a", "a", "<pad>", "a", "|", "b"], "aa b"),
    "the delimiter needs cleanup": (lambda d: d.CTC(cleanup=False), ["a", "|"], "a|"),
    "strip counts each end": (lambda d: d.Strip("a", 1, 2), ["aabaaa", "ac"], "abac"),
    "an empty pattern skips empty tokens": (lambda d: d.Replace("", "-"), ["ab", ""], "-a-b-"),
}


@pytest.mark.parametrize(("make", "tokens", "text"), QUIRKS.values(), ids=QUIRKS)
def test_quirk(make, tokens, text):
    assert make(decoders).decode(tokens) == make(tokenizers.decoders).decode(tokens) == text


def test_strip_empties_a_token_where_the_reference_panics():
    assert decoders.Strip("a", 1, 2).decode(["a", "", "aa", "b"]) == "b"


def test_random_chains_equal_the_reference():
    rng = random.Random(1)
    for _ in range(500):
        chain = random_chain(rng)
        ours, theirs = load_decoder(chain), reference_tokenizer(chain).decoder
        for _ in range(20):
            tokens = [TOKENS[id] for id in random_ids(rng)]
            assert ours.decode(tokens) == theirs.decode(tokens), (chain, tokens)


CONSTRUCTED = [
    *("ByteLevel()", "ByteLevel(add_prefix_space=False)", "ByteFallback()", "Fuse()", "CTC()"),
    *("WordPiece()", "WordPiece(prefix='@', cleanup=False)", "BPEDecoder()", "BPEDecoder('_')"),
    *("Strip()", "Strip(content='_', left=1, right=2)", "Metaspace('_', 'first', False)"),
    *("Metaspace()", "CTC('p', 'd', False)", "Replace('a', 'b')", "Replace(Regex('a+'), 'b')"),
    "Sequence([Fuse(), Sequence([Strip()])])",
]


@pytest.mark.parametrize("source", CONSTRUCTED)
def test_constructor_attributes_and_copies(source):
    ours, theirs = (
        eval(source, {**vars(library.decoders), "Regex": library.Regex})
        for library in (streamtok, tokenizers)
    )
    assert ours.to_json() == json.loads(theirs.__getstate__())
    for name in set(dir(theirs)) - set(dir(tokenizers.decoders.Decoder)):
        assert name.startswith("_") or getattr(ours, name) == getattr(theirs, name)
    assert pickle.loads(pickle.dumps(ours)) == copy.deepcopy(ours) == ours


@pytest.mark.parametrize(
    "fields",
    [
        *DECODERS,
        {"suffix": "a"},
        {"type": "BPE", "suffix": "a"},
        {"prefix": "a", "cleanup": True},
        {"pad_token": "a", "word_delimiter_token": "b", "cleanup": True},
        {"pattern": {"String": "a"}, "content": "b"},
        {"content": "b", "start": 1, "stop": 2},
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False},
        {"type": "Metaspace", "replacement": "_", "add_prefix_space": True, "str_rep": "_"},
    ],
    ids=str,
)
def test_json_is_saved_as_the_reference_saves_it(fields):
    saved = json.loads(reference_tokenizer(fields).to_str())["decoder"]
    assert load_decoder(fields).to_json() == saved


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ([], "must be an object"),
        ({}, '"type" is missing'),
        ({"type": "Lower"}, "'Lower' is unknown"),
        ({"type": "ByteLevel"}, "add_prefix_space"),
        ({"type": "WordPiece", "prefix": 1, "cleanup": True}, '"prefix" must be a string'),
        ({"type": "Strip", "content": "ab", "start": 0, "stop": 0}, "one character"),
        ({"type": "Strip", "content": "a", "start": -1, "stop": 0}, '"start" must be'),
        ({"type": "Metaspace", "replacement": "_", "add_prefix_space": False}, "never"),
        ({"type": "Replace", "pattern": {"Regex": "("}, "content": ""}, "not closed"),
    ],
    ids=str,
)
def test_json_that_the_reference_refuses_gets_a_cause(fields, cause):
    with pytest.raises(Exception, match="did not match any variant"):
        reference_tokenizer(fields)
    with pytest.raises(TokenizerError, match=cause):
        load_decoder(fields)


def test_attributes_can_be_set_and_are_checked():
    strip = decoders.Strip()
    strip.content, strip.start = "_", 2
    assert strip.decode(["___a"]) == "_a"
    with pytest.raises(OverflowError):
        strip.stop = -1
    with pytest.raises(ValueError, match="one character"):
        strip.content = ""
    with pytest.raises(TypeError, match="list of tokens"):
        strip.decode("abc")


class Upper:
    def decode_chain(self, tokens):
        return [token.upper() for token in tokens]


def test_custom_decoder_runs_and_pickles_but_cannot_be_saved():
    chain = decoders.Sequence([decoders.Decoder.custom(Upper()), decoders.WordPiece()])
    assert pickle.loads(pickle.dumps(chain)).decode(["a", "b", "##c"]) == "A BC"
    with pytest.raises(TokenizerError, match="custom"):
        chain.to_json()
