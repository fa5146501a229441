"""A map leaves nothing of an earlier tokenizer beside its new ids."""

import datasets
import pandas as pd
import pyarrow as pa
import pytest
from support.chats import CHATML, assistant, byte_tokenizer, user
from support.columns import small_reference

import streamtok
from streamtok.errors import InputError

TEXTS = ["The rain in the hills", "", None, *(f"the old tin roof {n}" for n in range(12))]
FIELDS = ["input_ids", "attention_mask", "offset_mapping", "token_type_ids", "word_ids", "tokens"]
FIELDS += ["special_tokens_mask", "labels", "length"]
FORMATS = [(False, None), (False, "arrow"), (False, "numpy"), (False, "pandas")]
FORMATS += [(True, None), (True, "arrow")]
every_map = pytest.mark.parametrize("batched", [False, True])
every_dataset = pytest.mark.parametrize(("streams", "format"), FORMATS)


def encoder(**options):
    return streamtok.encoder(small_reference(), **options)


def tokenized(texts=TEXTS, fields=FIELDS, **options):
    """The texts with the fields of another tokenizer."""
    encode = streamtok.encoder(byte_tokenizer(), fields=fields, **options)
    return {"text": texts, **{name: [*rows] for name, rows in encode({"text": texts}).items()}}


def mapped(columns, function, streams=False, format=None, **options):
    dataset = datasets.Dataset.from_dict(columns)
    dataset = (dataset.to_iterable_dataset() if streams else dataset).with_format(format)
    rows = list(dataset.map(function, batch_size=4, **options).with_format(None))
    return {name: [row[name] for row in rows] for name in rows[0]}


def with_masked_prompts():
    old = tokenized(TEXTS[3:], ["input_ids", "labels"])
    return old | {"labels": [[-100] * 3 + row[3:] for row in old["labels"]]}


@every_map
@every_dataset
def test_what_follows_from_the_ids_is_made_anew(batched, streams, format):
    texts = TEXTS[3:] if format in ("numpy", "pandas") else TEXTS  # those turn nulls into NaN
    got = mapped(tokenized(texts), encoder(fields="input_ids"), streams, format, batched=batched)
    assert got == {"text": texts, **encoder(fields=FIELDS)({"text": texts})}


@every_map
def test_inside_a_users_function_and_a_pipeline(batched):
    encode, wanted = encoder(), {"text": TEXTS, **encoder(fields=FIELDS)({"text": TEXTS})}
    pipeline = streamtok.Pipeline(encode, streamtok.decoder(small_reference()))
    for function in (lambda batch: encode(batch), pipeline):
        assert mapped(tokenized(), function, batched=batched) == wanted


def test_labels_that_leave_out_only_padding_are_made_anew():
    old = tokenized(fields=["input_ids", "attention_mask", "labels"], padding=True, pad_token="<s>")
    got = mapped(old, encoder(), batched=True)
    assert got["labels"] == got["input_ids"] == encoder()({"text": TEXTS})["input_ids"]
    assert {value for row in got["attention_mask"] for value in row or ()} == {1}


@every_map
@every_dataset
def test_labels_with_a_masked_prompt_are_refused_until_they_are_removed(batched, streams, format):
    old, options = with_masked_prompts(), {"streams": streams, "format": format, "batched": batched}
    with pytest.raises(InputError, match=r"add \['labels'\] to remove_columns"):
        mapped(old, encoder(), **options)
    got = mapped(old, encoder(), remove_columns=["input_ids", "labels"], **options)
    assert got == {"text": old["text"], **encoder()({"text": old["text"]})}


@pytest.mark.parametrize("name", ["assistant_masks", "response_mask", "position_ids", "tokens"])
@pytest.mark.parametrize("kind", [pa.table, pd.DataFrame])
def test_a_table_with_a_column_that_cannot_be_made_is_refused(name, kind):
    old = {"text": ["the rain"], "input_ids": [[1, 2]], name: [[0, 1]]}
    with pytest.raises(InputError, match=f"{name}.* would not fit"):
        encoder()(kind(old))


def test_a_mask_is_stale_though_the_old_ids_are_gone():
    with pytest.raises(InputError, match="attention_mask"):
        mapped({"text": ["the rain"], "attention_mask": [[1] * 8]}, encoder())
    old = {"text": ["the rain"], "attention_mask": [[1] * 8], "labels": [[5] * 8]}
    with pytest.raises(InputError, match="labels"):
        mapped(old, encoder(), remove_columns="attention_mask")


def test_chunks_of_tokenized_texts_keep_their_length():
    old = tokenized(TEXTS[3:], ["input_ids", "attention_mask"])
    pipeline = streamtok.Pipeline(streamtok.chunker(small_reference(), max_tokens=3), encoder())
    got = mapped(old, pipeline, batched=True)
    assert got["length"] == [*map(len, got["input_ids"])] == [*map(len, got["attention_mask"])]


@every_map
def test_the_same_ids_keep_their_labels_and_words(batched):
    old = with_masked_prompts()
    old["labels"][5] = old["input_ids"][5]
    old["tokens"] = [text.split() for text in old["text"]]
    old["tokens"][5] = ["word"] * len(old["input_ids"][5])
    again = streamtok.encoder(byte_tokenizer(), fields="input_ids")
    assert mapped(old, again, batched=batched) == old


@every_map
def test_columns_that_are_not_about_tokens_stay(batched):
    new = encoder()({"text": ["the rain"]})
    untokenized = {"text": ["the rain"], "labels": [[3, 7]], "tokens": [["the"]], "length": [8]}
    assert mapped(untokenized, encoder(), batched=batched) == untokenized | new
    classified = {"text": ["the rain"], "input_ids": [[1]], "labels": [1]}
    assert mapped(classified, encoder(), batched=batched) == classified | new


def test_a_prefix_keeps_both_sets_of_fields():
    old, encode = with_masked_prompts(), encoder(output_prefix="new_")
    assert mapped(old, encode, batched=True) == old | encode({"text": old["text"]})


@every_map
@pytest.mark.parametrize("streams", [False, True])
def test_chats_get_new_masks(batched, streams):
    chats = {"messages": [[user("the rain"), assistant(f"the hills {n}")] for n in range(12)]}
    fields = ["input_ids", "labels", "assistant_masks", "attention_mask", "length"]
    first = streamtok.chat_encoder(byte_tokenizer(), chat_template="<s>" + CHATML, fields=fields)

    def second(**options):
        return streamtok.chat_encoder(byte_tokenizer(), chat_template=CHATML, **options)

    got = mapped(chats | first(chats), second(), streams, batched=batched)
    assert got == chats | second(fields=fields)(chats)
