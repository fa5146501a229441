"""A text's own BOS or EOS is not doubled."""

import pyarrow as pa
import pytest

from streamtok import Tokenizer, models, pre_tokenizers, processors
from streamtok.options import declared
from streamtok.pipeline.encode.columns import ColumnEncoder
from streamtok.pipeline.encode.options import EncodeOptions
from streamtok.pipeline.encode.settings import FIELD_TYPES

ROWS = ["a b c a b", None, "", "b"]


def tokenizer(template=None):
    made = Tokenizer(models.WordLevel({"a": 0, "b": 1, "c": 2, "<s>": 3, "</s>": 4, "<pad>": 5}))
    made.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    made.add_special_tokens(["<s>", "</s>", "c"])
    if template:
        specials = [("<s>", 3), ("</s>", 4)]
        made.post_processor = processors.TemplateProcessing(template, "$A $B", specials)
    return made


def column(before="", after=""):
    return pa.array([None if row is None else before + row + after for row in ROWS])


@pytest.mark.parametrize("template", [None, "<s> $A </s>"])
@pytest.mark.parametrize(
    "options",
    [
        {"fields": ["input_ids", "offset_mapping", "special_tokens_mask", "word_ids", "length"]},
        {"max_length": 7, "padding": "max_length", "truncation": True, "fields": ["tokens"]},
        {"max_length": 5, "stride": 1, "padding": True, "truncation": True, "fields": FIELD_TYPES},
    ],
)
def test_rows_are_as_if_the_text_lacked_the_token(template, options):
    marks = {"bos": "<s>", "eos": 4, "split_special_tokens": False}
    encode = ColumnEncoder(tokenizer(template), **marks, **options).encode
    expected = encode(column())
    for blanks in ("", "\n", " \t\r\n" * 20):
        assert encode(column(after=f"</s>{blanks}")) == expected
    same = [name for name in expected.column_names if name not in ("offset_mapping", "word_ids")]
    assert encode(column("<s>", "</s>")).select(same) == expected.select(same)


def ids(encoder, *columns):
    return encoder.encode(*map(pa.array, columns))["input_ids"].to_pylist()


def test_only_the_outer_ends_of_a_pair_count():
    encoder = ColumnEncoder(tokenizer(), bos="<s>", eos="</s>")
    assert ids(encoder, ["<s>a</s>", "a"], ["<s>b</s>", ""]) == [[3, 0, 4, 3, 1, 4], [3, 0, 4]]


def test_one_token_for_both_ends():
    encoder = ColumnEncoder(tokenizer(), bos=4, eos=4, split_special_tokens=False)
    assert ids(encoder, ["</s>", "", "</s></s>", "</s>a"]) == [[4, 4], [4, 4], [4, 4], [4, 0, 4]]


def test_the_templates_bos_comes_once():
    encoder = ColumnEncoder(tokenizer("<s> $A"))
    assert ids(encoder, ["a", "<s>a", "", "a<s>b", None]) == [
        [3, 0],
        [3, 0],
        [3],
        [3, 0, 3, 1],
        None,
    ]
    assert ids(ColumnEncoder(tokenizer("<s> $A"), bos="none"), ["<s>a"]) == [[3, 3, 0]]


def test_a_text_that_has_the_whole_template_gets_it_once():
    texts = ["<s>a</s>", None, "<s>a", "<s></s>", "a</s>"]
    for eos in (None, "none"):  # a job stores the one as the other
        encoder = ColumnEncoder(tokenizer("<s> $A </s>"), eos=eos)
        assert ids(encoder, texts) == [[3, 0, 4], None, [3, 0, 4], [3, 4], [3, 0, 4, 4]]
        assert ids(encoder, texts[:1]) == [[3, 0, 4]]
    as_it_is = ColumnEncoder(tokenizer("<s> $A </s>"), bos="none")
    assert ids(as_it_is, texts[:1]) == [[3, 3, 0, 4, 4]]


def test_a_pair_that_has_the_whole_template_gets_its_ends_once():
    wrapping = tokenizer()
    wrapping.post_processor = processors.BertProcessing(("</s>", 4), ("<s>", 3))
    rows = ids(ColumnEncoder(wrapping), ["a", "<s>a"], ["b</s>", "b</s>"])
    assert rows == [[3, 0, 4, 1, 4, 4], [3, 0, 4, 1, 4]]


@pytest.mark.parametrize(("text", "value"), [("2", 2), ("</s>", "</s>"), ("²", "²"), ("-1", "-1")])
def test_digits_on_the_command_line_are_an_id(text, value):
    flags = {member.name: declaration for member, declaration in declared(EncodeOptions)}
    assert flags["bos"].parse(text) == flags["eos"].parse(text) == value
