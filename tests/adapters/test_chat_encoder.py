import json
import pickle
from datetime import date

import datasets
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from datasets.fingerprint import Hasher
from support.chats import CHATML, assistant, byte_tokenizer, calling, learned, model_folder, user

import streamtok
from streamtok.errors import InputError, RowError

CHAT = [user("Hi"), assistant("Yo")]
TEXT = "<|im_start|>user\nHi<|im_end|><|im_start|>assistant\nYo<|im_end|>"
CALLS = [[user("a"), calling(city="Oslo")], None, [user("b"), calling(days=2)]]
CALLED = [
    [{"name": "f", "arguments": {"city": "Oslo"}}],
    None,
    [{"name": "f", "arguments": {"days": 2}}],
]


def encoder(**options):
    return streamtok.chat_encoder(byte_tokenizer(), **{"chat_template": CHATML} | options)


def calls_in(rows):
    """Parsed, since an older pyarrow sorts the keys of the dicts that it makes structs of."""
    return [
        labels and [json.loads(call.removesuffix("<|im_end|>")) for call in learned(labels)]
        for labels in rows
    ]


def polars(batch):
    return pl.from_arrow(pa.table(batch))


def from_parquet(batch):
    return pa.table(batch).to_pandas()


@pytest.mark.parametrize(
    "kind", [dict, pa.table, pa.record_batch, pd.DataFrame, polars, from_parquet]
)
def test_absent_fields_do_not_reach_arguments(kind):
    batch = {"messages": [[user("a"), calling(city="Oslo")], None, [user("b"), calling(to="Rio")]]}
    answer = encoder()(kind(batch))
    labels = (
        answer["labels"]
        if kind is dict
        else pa.table(answer[["labels"]] if kind in (pd.DataFrame, from_parquet) else answer)[
            "labels"
        ].to_pylist()
    )
    assert calls_in(labels) == [CALLED[0], None, [{"name": "f", "arguments": {"to": "Rio"}}]]


def test_keys_keep_the_order_that_they_come_in():
    chat = [user("a"), calling(to="Rio", days=2)]
    text = pa.string()
    function = pa.struct({"name": text, "arguments": pa.struct({"to": text, "days": pa.int8()})})
    calls = pa.list_(pa.struct({"function": function}))
    messages = pa.list_(pa.struct({"role": text, "content": text, "tool_calls": calls}))
    call = '{"name": "f", "arguments": {"to": "Rio", "days": 2}}<|im_end|>'
    for column in ([chat], [json.dumps(chat)], pa.array([chat], messages)):
        assert learned(encoder()({"messages": column})["labels"][0]) == [call]
    assert learned(encoder()(pd.DataFrame({"messages": [chat]}))["labels"][0]) == [call]


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("form", ["table", "stream", "shuffled", "text", "json"])
def test_in_a_map(form, batched):
    rows = [row and json.dumps(row) for row in CALLS] if form == "text" else CALLS
    features = None
    if form == "json":
        if not hasattr(datasets, "Json"):
            pytest.skip("this datasets has no Json feature")
        features = datasets.Features({"messages": datasets.List(datasets.Json())})
    dataset = datasets.Dataset.from_dict({"messages": rows * 8}, features)
    dataset = dataset.select([*range(21, 24), *range(21)]) if form == "shuffled" else dataset
    dataset = dataset.to_iterable_dataset() if form == "stream" else dataset
    mapped = dataset.map(encoder(), batched=batched)
    assert calls_in(row["labels"] for row in mapped) == CALLED * 8


def test_a_null_in_json_text_is_kept():
    labels = encoder()({"messages": json.dumps([user("a"), calling(x=None)])})["labels"]
    assert '{"x": null}' in learned(labels)[0]


def test_fields():
    fields = "input_ids,labels,assistant_masks,attention_mask,length,text,offset_mapping"
    row = encoder(fields=fields)({"messages": CHAT})
    wanted = byte_tokenizer().encode(TEXT)
    assert row == {
        "input_ids": wanted.ids,
        "labels": [-100] * 20 + wanted.ids[20:],
        "assistant_masks": [0] * 20 + [1] * 3,
        "attention_mask": [1] * 23,
        "length": 23,
        "text": TEXT,
        "offset_mapping": [list(span) for span in wanted.offsets],
    }
    assert encoder()({"messages": []}) == {"input_ids": [], "labels": []}


def test_sharegpt():
    said = [("human", "a"), ("function_call", '{"name": "f"}'), ("observation", "b"), ("GPT", "c")]
    chat = [{"from": who, "value": words} for who, words in said]
    labels = encoder(column="conversations")({"conversations": chat})["labels"]
    assert learned(labels) == ['{"name": "f"}<|im_end|>', "c<|im_end|>"]


@pytest.mark.parametrize(("side", "left"), [("right", "Y"), ("left", "Yo<|im_end|>")])
def test_truncation_keeps_the_mask_of_what_is_left(tmp_path, side, left):
    folder = model_folder(tmp_path, truncation_side=side)
    row = streamtok.chat_encoder(folder, max_length=21, fields=["labels", "tokens"])(
        {"messages": CHAT}
    )
    assert learned(row["labels"]) == [left]
    assert len(row["labels"]) == len(row["tokens"]) == 21


def test_rows_with_nothing_to_learn_are_reported():
    with pytest.warns(UserWarning) as caught:
        encoder(max_length=30)(
            {"messages": [CHAT, [user("x" * 40), assistant("y")], CHAT[:1], None]}
        )
    first, second = (str(warning.message) for warning in caught)
    assert "row 1 of a batch: max_length=30" in first
    assert "row 2 of a batch: the assistant says nothing" in second


@pytest.mark.parametrize(
    ("chat", "message"),
    [
        ("Hello", "list of messages"),
        (["Hello"], "list of messages"),
        ([], "no messages"),
        ([{"content": "a"}], "'role'"),
        ([{"from": "narrator", "value": "a"}], "from 'narrator'"),
        ([user("\ud800"), assistant("a")], "lone surrogate"),
        ([user("a"), calling(day=date(2025, 1, 31))], "JSON text"),
        pytest.param("[" * 100_000, "list of messages", id="deep"),
    ],
)
def test_a_bad_row_is_named(chat, message):
    with pytest.raises(RowError, match=f"row 1: .*{message}"):
        encoder()({"messages": [CHAT, chat]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chat_template": None}, "no default chat template"),
        ({"chat_template": "missing.jinja"}, "not a Jinja template, a file"),
        ({"train_on": "user"}, "train_on must be"),
        ({"fields": ["mask"]}, "no field 'mask'"),
        ({"max_length": 0}, "max_length must be"),
        ({"chat_date": "May"}, "chat_date must be"),
        ({"column": "chat"}, "no column 'chat'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        encoder(**options)({"messages": CHAT})


def texts(folder, batch=None, **options):
    function = streamtok.chat_encoder(folder, fields="text", **options)
    return function(batch or {"messages": CHAT})["text"]


def test_where_templates_are_found(tmp_path):
    names = ["default", "tool_use", "rag"]
    listed = [{"name": name, "template": name + "{{ eos_token }}{{ bos_token }}"} for name in names]
    folder = model_folder(tmp_path, chat_template=listed, bos_token=None)
    (folder / "config.json").write_text('{"bos_token_id": 1}')
    with pytest.warns(UserWarning, match="does not print"):
        batch = {"messages": [CHAT, CHAT], "tools": [None, [{"name": "f"}]]}
        assert texts(folder, batch, tools_column="tools") == [f"{n}<|im_end|>" for n in names[:2]]
        assert texts(folder, chat_template="rag") == "rag<|im_end|>"
    (folder / "chat_template.jinja").write_bytes(
        b"\xef\xbb\xbf" + CHATML.replace("\n", "\r\n").encode()
    )
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates" / "rag.jinja").write_text("!" + CHATML)
    assert texts(folder) == texts(folder, chat_template=folder / "chat_template.jinja") == TEXT
    assert texts(folder, chat_template="rag") == "!" + TEXT


def test_an_unnamed_special_token_is_reported():
    with pytest.warns(UserWarning, match="uses bos_token"):
        encoder(chat_template="{{ bos_token }}" + CHATML)


def test_the_date_is_fixed_and_in_the_fingerprint():
    dated = "{%set x = 1 %}{{ strftime_now('%d %b %Y') }}" + CHATML
    functions = [
        encoder(chat_template=dated, chat_date=day, fields="text")
        for day in (None, str(date.today()), "2025-01-31")
    ]
    today, same, other = map(Hasher.hash, functions)
    assert today == same != other
    assert (
        pickle.loads(pickle.dumps(functions[2]))({"messages": CHAT})["text"] == "31 Jan 2025" + TEXT
    )
    assert Hasher.hash(encoder(chat_date="2025-01-31")) == Hasher.hash(encoder())
    assert Hasher.hash(encoder(train_on="last")) != Hasher.hash(encoder())
