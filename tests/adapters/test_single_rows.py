"""A single row gets exactly the answer that it gets in a batch, by whichever way it is found."""

import os
import random

import datasets
import pyarrow as pa
import pytest
from support.chats import CHATML, assistant, byte_tokenizer, user
from support.columns import small_reference
from tokenizers import processors

import streamtok
from streamtok.adapters import read_ahead
from streamtok.errors import InputError

SEEDS = range(600 if os.environ.get("STREAMTOK_ALL_ROWS") else 60)
PIECES = ["The rain", " in", " the hills", "  ", "\n", " naïve", "🤗", "در باغ", "\u3000", "a"]
MARKS = ["<s>", "</s>", "<pad>", "<mask>", "<|endoftext|>"]
FIELDS = ["offset_mapping", "attention_mask", "token_type_ids", "special_tokens_mask", "word_ids"]
FIELDS += ["labels", "length"]
SPECIALS = [("<s>", 0), ("</s>", 1)]
PROCESSORS = [
    None,
    processors.ByteLevel(trim_offsets=True),
    processors.RobertaProcessing(*SPECIALS[::-1]),
    processors.TemplateProcessing("<s> $A", special_tokens=SPECIALS),
    processors.TemplateProcessing("<s> $A:1 </s>:1", special_tokens=SPECIALS),
    processors.TemplateProcessing("$A </s>", special_tokens=SPECIALS),
]
CUTS = [{"truncation": True, "max_length": length} for length in (2, 4, 10)]
PADS = [
    {"padding": "max_length", "truncation": True, "max_length": 12},
    {"padding": True, "pad_to_multiple_of": 2},
]
CHOICES = [
    [{"eos": "</s>"}, {"eos": 40}],
    [{"bos": "<s>"}, {"bos": "none"}],
    [{"add_special_tokens": False}],
    [{"split_special_tokens": True}, {"split_special_tokens": False}],
    [{"exact_offsets": False}, {"offset_unit": "byte"}],
    CUTS,
    PADS,
    [{"output_prefix": "x_"}],
]


def random_encoder(chance):
    reference = small_reference()
    if processor := chance.choice(PROCESSORS):
        reference.post_processor = processor
    reference.enable_truncation(50, direction=chance.choice(["left", "right"]))
    reference.enable_padding(
        direction=chance.choice(["left", "right"]), pad_id=2, pad_token="<pad>"
    )
    options = {"truncation": False, "padding": False}
    for choices in CHOICES:
        options |= chance.choice(choices) if chance.random() < 0.3 else {}
    fields = chance.choice([None, ["input_ids"], ["input_ids", *chance.sample(FIELDS, 4)]])
    return streamtok.encoder(reference, fields=fields, **options)


def random_text(chance):
    pieces = chance.choices(PIECES, k=chance.choice([0, 1, 3, 8, 80]))
    for at in (0, len(pieces) // 2, len(pieces) + 2):
        if chance.random() < 0.15:
            pieces.insert(at, chance.choice(MARKS) + chance.choice(["", "", " \n"]))
    return None if chance.random() < 0.05 else "".join(pieces)


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except InputError as error:
        return str(error)


def in_a_table(step, row):
    """The new columns that the batch path gives a row."""
    return (
        step(pa.table({name: [value] for name, value in row.items()})).drop([*row]).to_pylist()[0]
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_text_alone_and_in_a_batch(seed):
    chance = random.Random(seed)
    encode = random_encoder(chance)
    rows = [{"text": random_text(chance)} for _ in range(40)]
    wanted = [outcome(in_a_table, encode, row) for row in rows]
    assert [outcome(encode, row) for row in rows] == wanted
    if seed % 3 == 0:
        good = [row | new for row, new in zip(rows, wanted, strict=True) if type(new) is dict]
        dataset = datasets.Dataset.from_dict({"text": [row["text"] for row in good]})
        for function in (encode, lambda row: encode(row)):
            assert dataset.map(function, new_fingerprint="unhashed").to_list() == good
        assert list(dataset.to_iterable_dataset().map(encode)) == good


def test_a_stream_gets_the_offsets_of_a_large_batch_as_plain_lists():
    chance, encode = random.Random(0), streamtok.encoder(small_reference())
    texts = [random_text(chance) for _ in range(400)]
    stream = datasets.Dataset.from_dict({"text": texts}).to_iterable_dataset()
    wanted = encode(pa.table({"text": texts}))
    assert list(stream.map(encode, batched=True)) == wanted.to_pylist()
    features = datasets.Features.from_arrow_schema(wanted.schema)
    assert list(stream.map(encode, batched=True, features=features)) == wanted.to_pylist()


@pytest.mark.parametrize("fields", [None, "input_ids"])
def test_plain_texts_take_the_quick_way_with_the_defaults(fields):
    encode = streamtok.encoder(small_reference(), eos="</s>", fields=fields)
    for text in ("the rain", "the rain " * 100):
        assert encode._row_function({"text": text}) == in_a_table(encode, {"text": text})
    assert encode._row_function({"text": "the rain</s>"}) is None
    with pytest.raises(InputError, match="lone surrogate"):
        encode({"text": "\ud800"})


@pytest.mark.parametrize("skips", [False, True])
def test_ids_alone_and_in_a_batch(skips):
    chance = random.Random(0)
    decode = streamtok.decoder(small_reference(), skip_special_tokens=skips)
    ids = [*range(320), -100, -100, 2**31, 2**32 + 70]
    rows = [{"input_ids": chance.choices(ids, k=chance.randrange(40))} for _ in range(100)]
    rows.append({"input_ids": None})
    wanted = [in_a_table(decode, row) for row in rows]
    assert [decode(row) for row in rows] == wanted
    assert (
        datasets.Dataset.from_list(rows).map(decode).remove_columns("input_ids").to_list() == wanted
    )


@pytest.mark.filterwarnings("ignore:nothing to learn")
@pytest.mark.parametrize(
    ("knows_caller", "options"),
    [
        (False, {}),
        (True, {"fields": "input_ids,labels,assistant_masks,attention_mask,length,text"}),
        (True, {"fields": "labels,length", "max_length": 45, "output_prefix": "x_"}),
        (True, {"fields": "input_ids,offset_mapping", "train_on": "last"}),
    ],
)
def test_chats_alone_and_in_a_batch(monkeypatch, knows_caller, options):
    if not knows_caller:
        monkeypatch.setattr(read_ahead, "row_caller", lambda: None)
    chance = random.Random(0)
    encode = streamtok.chat_encoder(byte_tokenizer(), chat_template=CHATML, **options)

    def chat():
        turns = (user, assistant) * chance.randint(1, 3)
        return [say("".join(chance.choices([*PIECES, "<|im_end|>"], k=4)) + "!") for say in turns]

    dataset = datasets.Dataset.from_dict({"messages": [None, *(chat() for _ in range(90))]})
    dataset = dataset.shuffle(seed=0)
    wanted = dataset.map(encode, batched=True).to_list()
    assert dataset.map(encode).to_list() == wanted
    assert list(dataset.to_iterable_dataset().map(encode)) == wanted


def test_a_row_that_the_users_function_changes_or_swaps_is_encoded_as_it_is():
    encode = streamtok.encoder(small_reference())
    texts = [f"row {n}" for n in range(40)]
    dataset, seen = datasets.Dataset.from_dict({"text": texts}), []

    def changing(row, number):
        if number % 3 == 0:
            row["text"] = "changed"
        return encode(row)

    def lagging(row):
        seen.append(row)
        return encode(seen[max(len(seen) - 3, 0)])

    changed = dataset.map(changing, with_indices=True).to_dict()
    assert changed["input_ids"] == encode({"text": changed["text"]})["input_ids"]
    lagged = dataset.map(lagging).to_dict()
    assert lagged["input_ids"] == encode({"text": texts[:1] * 2 + texts[:-2]})["input_ids"]
