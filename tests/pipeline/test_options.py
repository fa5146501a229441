import pytest
from support.columns import TEXTS, expected, small_reference
from support.material import SEEDS
from tokenizers import processors

import streamtok
from streamtok.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

BATCH = {"text": [text for text in TEXTS if text is not None]}
PAIRS = BATCH["text"][::-1]


@pytest.fixture
def configured(tmp_path):
    tokenizer = small_reference()
    tokenizer.enable_truncation(6)
    tokenizer.enable_padding(pad_id=2, pad_token="<pad>")
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path / "tokenizer.json"


@pytest.fixture(scope="module")
def transformers_tokenizer():
    from transformers import PreTrainedTokenizerFast

    backend = small_reference()
    backend.post_processor = processors.BertProcessing(("</s>", 1), ("<s>", 0))
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        pad_token="</s>",
        model_max_length=12,
        padding_side="left",
        truncation_side="left",
    )


def test_a_files_own_settings_are_not_applied(configured):
    assert streamtok.encoder(configured)(BATCH) == expected(small_reference(), BATCH["text"])


def test_saying_what_is_wanted_gives_no_warning(configured):
    off = streamtok.encoder(configured, truncation=False, padding=False)(BATCH)
    assert off == expected(small_reference(), BATCH["text"])
    on = streamtok.encoder(configured, truncation=True, padding=True)(BATCH)
    assert on["input_ids"][1] == [2] * 6


def test_an_objects_own_padding_is_applied_only_when_asked_for():
    tokenizer = small_reference()
    tokenizer.enable_padding(length=4, pad_id=2)
    with pytest.warns(UserWarning, match="own padding is not applied") as told:
        assert streamtok.encoder(tokenizer)({"text": ""})["input_ids"] == []
    assert told[0].filename == __file__
    assert streamtok.encoder(tokenizer, padding="max_length")({"text": ""})["input_ids"] == [2] * 4


@pytest.mark.parametrize(
    "options",
    [
        {"truncation": True, "padding": False},
        {"truncation": True, "padding": "max_length"},
        {"truncation": "longest_first", "max_length": 9, "padding": True},
        {"truncation": "do_not_truncate", "padding": "longest"},
        {"truncation": False, "padding": "max_length", "max_length": 30},
        {"truncation": "only_second", "max_length": 40, "padding": "do_not_pad"},
    ],
    ids=str,
)
def test_options_mean_what_they_do_in_transformers(transformers_tokenizer, options):
    wanted = transformers_tokenizer(BATCH["text"], PAIRS, return_token_type_ids=True, **options)
    encode = streamtok.encoder(
        transformers_tokenizer, pair_column="pair", fields=list(wanted), **options
    )
    assert encode(BATCH | {"pair": PAIRS}) == dict(wanted)


def test_max_length_alone_truncates():
    encode = streamtok.encoder(small_reference(), max_length=2, fields="length")
    assert encode({"text": ["zzz", "z"]}) == {"length": [2, 1]}


def test_a_max_length_that_nothing_uses_gets_a_warning():
    with pytest.warns(UserWarning, match="max_length has no effect"):
        encode = streamtok.encoder(small_reference(), max_length=2, padding=True, fields="length")
    assert encode({"text": ["zzz", "z"]}) == {"length": [3, 3]}


def test_padding_finds_the_usual_token_or_refuses():
    encode = streamtok.encoder(small_reference(), padding="max_length", max_length=2)
    assert encode({"text": ""})["input_ids"] == [2, 2]
    with pytest.raises(InputError, match=r"no padding token.*--pad-token"):
        streamtok.encoder(streamtok.Tokenizer(streamtok.models.BPE({"a": 0}, [])), padding=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fields": ["ids"]}, "no field 'ids': choose from input_ids"),
        ({"fields": []}, "fields is empty"),
        ({"offset_unit": "word"}, "offset_unit must be one of 'char', 'byte'"),
        ({"truncation": "yes"}, "truncation must be one of"),
        ({"padding": 8}, "padding must be one of"),
        ({"truncation": True}, "needs max_length"),
        ({"padding": "max_length"}, "needs max_length"),
        ({"max_length": -1}, "max_length must be a whole number"),
        ({"stride": 1.5}, "stride must be a whole number"),
        ({"eos": "<end>"}, "eos='<end>' is not in the vocabulary. .*'</s>'"),
        ({"bos": 10**6}, "bos=1000000 is not in the vocabulary"),
        ({"eos": True}, "eos takes a token or its id"),
        ({"bos": 0, "eos": 1, "max_length": 1}, "max_length=1 is less than the 2 special tokens"),
    ],
    ids=str,
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        streamtok.encoder(small_reference(), **options)({"text": "a"})


def test_the_repr_is_short():
    assert repr(streamtok.encoder(SEEDS[0], "body", fields="length")) == (
        "encoder(column='body', fields=('length',))"
    )
