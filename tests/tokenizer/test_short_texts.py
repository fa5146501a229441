"""A short text, whose ids `Tokenizer.encode` finds as a list, is encoded like any other."""

import pickle

import pytest
import tokenizers
from support.material import ROOT

import streamtok

PATH = str(ROOT / "fixtures" / "sample-tokenizer.json")
TEXTS = ["", "a", "Hello there, wörld <|endoftext|> 🤗", "word " * 51 + "a", "word " * 52]
COLUMNS = [
    *("ids", "attention_mask", "type_ids", "special_tokens_mask"),
    *("word_ids", "offsets", "sequence_ids", "tokens"),
]


def both(template=None, max_length=None):
    """Our tokenizer and the reference, with this template and truncation."""
    for library in (streamtok, tokenizers):
        tokenizer = library.Tokenizer.from_file(PATH)
        if template:
            specials = [("<s>", 1), ("</s>", 2)]
            tokenizer.post_processor = library.processors.TemplateProcessing(
                template, special_tokens=specials
            )
        if max_length:
            tokenizer.enable_truncation(max_length)
        yield tokenizer


@pytest.mark.parametrize("max_length", [None, 3, 9])
@pytest.mark.parametrize("template", [None, "<s> $A </s>:1", "$A </s> $A"])
def test_every_column_is_the_references(template, max_length):
    ours, theirs = both(template, max_length)
    for add_special_tokens in (True, False):
        options = {"add_special_tokens": add_special_tokens}
        expected = [theirs.encode(text, **options) for text in TEXTS]
        for column in COLUMNS:
            ours.encode("only its ids are read, which is then expected of the next", **options)
            found = [ours.encode(text, **options) for text in TEXTS]
            assert [*map(len, found)] == [*map(len, expected)]
            assert [getattr(each, column) for each in found] == [
                getattr(each, column) for each in expected
            ]


def test_its_ids_follow_later_changes_of_the_encoding_but_not_of_a_list():
    ours, theirs = both()
    text, ids = TEXTS[2], theirs.encode(TEXTS[2]).ids
    _, listed, cut, padded = map(ours.encode, [text] * 4)
    listed.ids.clear()
    cut.truncate(2)
    padded.pad(len(ids) + 1, pad_id=7)
    assert (listed.ids, cut.ids, len(cut), padded.ids) == (ids, ids[:2], 2, [*ids, 7])
    assert pickle.loads(pickle.dumps(listed)).ids == ids


def test_a_later_call_follows_changes_of_the_tokenizer_and_refuses_bad_text():
    ours, theirs = both()
    changes = [
        lambda each: each.add_special_tokens(["there"]),
        lambda each: setattr(each, "encode_special_tokens", True),
        lambda each: setattr(each, "encode_special_tokens", False),
        lambda each: each.enable_padding(length=40),
    ]
    for change in changes:
        ours.encode("a")
        with pytest.raises(TypeError, match="lone surrogate"):
            ours.encode("a\ud800")
        change(ours), change(theirs)
        assert ours.encode(TEXTS[2]).ids == theirs.encode(TEXTS[2]).ids
