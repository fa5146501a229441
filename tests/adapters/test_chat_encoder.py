import json
import pickle
from datetime import date

import datasets
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from datasets.fingerprint import Hasher
from support.chats import (
    CHATML,
    FORGETFUL,
    assistant,
    byte_tokenizer,
    calling,
    learned,
    model_folder,
    system,
    user,
)
from support.material import missing

import streamtok
from streamtok import Tokenizer, processors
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


def test_nulls_of_python_values_are_kept_if_they_were_no_structs():
    tools = [{"name": "f", "parameters": {"properties": {"x": {"default": None}}}}]
    row = encoder(fields="text")({"messages": [user("a"), calling(x=None)], "tools": tools})
    assert '{"x": null}' in row["text"] and '{"default": null}' in row["text"]
    columns = {"messages": [CHAT] * 2, "tools": [tools, [{"name": "g", "description": "d"}]]}
    stream = datasets.Dataset.from_dict(columns).to_iterable_dataset()
    assert not any("null" in row["text"] for row in stream.map(encoder(fields="text")))


def test_other_columns_are_used_if_the_data_has_them():
    template = "{{ tone }}{{ 'T' if tools is not none }}" + CHATML
    batch = {
        "messages": [CHAT, CHAT, [system("S"), *CHAT]],
        "tools": [[{"name": "f"}], [], None],
        "system": ["S", "", "S"],
        "chat_template_kwargs": [{"tone": "dry"}, None, {"tone": "a longer text than a switch is"}],
    }
    options = {"chat_template": template, "fields": "text", "chat_template_kwargs": {"tone": "-"}}
    opening = "<|im_start|>system\nS<|im_end|>"
    wanted = [f'dryT[{{"name": "f"}}]{opening}', "-", f"a longer text than a switch is{opening}"]
    for given in (batch, pa.table(batch)):
        assert pa.table(encoder(**options)(given))["text"].to_pylist() == [w + TEXT for w in wanted]
    off = dict.fromkeys(["tools_column", "system_column", "chat_template_kwargs_column"])
    assert encoder(**options, **off)(batch)["text"][:2] == ["-" + TEXT] * 2


@pytest.mark.parametrize(
    ("cells", "remedy"),
    [
        ({"system": "T"}, "system_column to None"),
        ({"system": 3}, "system_column to None"),
        ({"tools": ["hammer"]}, "tools_column to None"),
        ({"chat_template_kwargs": {"messages": []}}, "cannot set messages"),
    ],
)
def test_other_columns_that_cannot_be_used(cells, remedy):
    with pytest.raises(RowError, match=remedy):
        encoder()({"messages": [system("S"), *CHAT], **cells})


@pytest.mark.parametrize("kind", [dict, pa.table])
def test_prompts_and_completions_as_plain_text(kind):
    texts = ["Yo", "", "4", "[]", '{"role": "admin", "value": 1}', "[1, 2", '[{"from": "Oslo"}]']
    batch = {"prompt": ["Hi"] * 7 + [json.dumps(CHAT[:1])], "rest": [*texts, json.dumps(CHAT[1:])]}
    function = encoder(column="prompt", completion_column="rest", fields="text,labels")
    rows = pa.table(function(kind(batch))).select(["text", "labels"]).to_pylist()
    assert [row["text"] for row in rows] == [TEXT.replace("Yo", each) for each in [*texts, "Yo"]]
    assert learned(rows[0]["labels"]) == ["Yo<|im_end|>"]
    assert function({"prompt": "Hi", "rest": "Yo"}) == rows[0]
    assert function({"prompt": CHAT[:1], "rest": "Yo"}) == rows[0]
    prompts = encoder(add_generation_prompt=True, fields="text")
    assert prompts({"messages": "Hi"})["text"] == TEXT.partition("Yo")[0]


@pytest.mark.parametrize(
    ("prompt", "rest", "fault"),
    [
        (json.dumps(CHAT)[:-3], "Yo", "or that as JSON"),
        ("Hi", repr(CHAT[1:]), "or that as JSON"),
        ("Hi", '[{"role": "model", "parts": ["Yo"]}]', "no 'content'"),
        (TEXT, "Yo", "through a chat template already"),
        ("Hi", [system("S"), *CHAT], "begins with the whole prompt"),
    ],
)
def test_text_that_is_no_plain_prompt_or_completion(prompt, rest, fault):
    with pytest.raises(RowError, match=fault):
        encoder(column="prompt", completion_column="rest")({"prompt": prompt, "rest": rest})


def test_only_the_completion_is_learned():
    function = encoder(column="prompt", completion_column="reply", output_prefix="x_")
    replies = [[calling(), {"role": "tool", "content": "T"}, assistant("A")], assistant("B"), None]
    rows = function({"prompt": [[*CHAT, user("Q")]] * 3, "reply": replies})
    assert list(rows) == ["x_input_ids", "x_labels"]
    assert [labels and learned(labels) for labels in rows["x_labels"]] == [
        ['{"name": "f", "arguments": {}}<|im_end|>', "A<|im_end|>"],
        ["B<|im_end|>"],
        None,
    ]
    with pytest.raises(RowError, match="begins with the whole prompt"):
        function({"prompt": CHAT[:1], "reply": CHAT})


@pytest.mark.parametrize("max_length", [None, 13])
def test_a_prompt_ends_with_its_header_and_has_no_labels(max_length):
    row = encoder(add_generation_prompt=True, max_length=max_length)({"messages": CHAT[:1]})
    ids = byte_tokenizer().encode(TEXT.partition("Yo")[0]).ids
    assert row == {"input_ids": ids[-(max_length or 99) :]}


@pytest.mark.parametrize("form", ["map", "removing", "same name", "stream", "table", "frame"])
def test_a_conversation_may_become_several_rows(form):
    reasoned = [user("Q"), assistant("A", reasoning_content="R")]
    batch = {"messages": [CHAT, reasoned * 2, CHAT], "id": [1, 2, 3], "length": [0] * 3}
    function = encoder(
        chat_template=FORGETFUL, fields=["labels", "length"][: 1 + (form == "same name")]
    )
    dataset = datasets.Dataset.from_dict(batch)
    if form in ("table", "frame"):
        given = pa.table(batch) if form == "table" else pd.DataFrame(batch)
        rows = pa.table(function(given)).to_pylist()
    else:
        dataset = dataset.to_iterable_dataset() if form == "stream" else dataset
        removed = {"stream": list(batch), "removing": "messages"}.get(form)
        rows = list(dataset.map(function, batched=True, remove_columns=removed))
    thought = ["<think>R</think>A<|im_end|>"]
    assert [learned(row["labels"]) for row in rows] == [
        ["Yo<|im_end|>"],
        *[thought] * 2,
        ["Yo<|im_end|>"],
    ]
    assert form == "stream" or [row["id"] for row in rows] == [1, 2, 2, 3]
    assert ("messages" in rows[0]) == (form not in ("stream", "removing"))


def test_preference_pairs_train_a_reward_model(tmp_path):
    try:
        from trl import RewardConfig, RewardTrainer
    except ImportError:
        missing("trl and torch")
    import transformers

    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(
        model_folder(tmp_path, pad_token="<s>")
    )
    pair = {"prompt": CHAT[:1], "chosen": [assistant("Yo")], "rejected": [assistant("Go away")]}
    raw = pairs = datasets.Dataset.from_list([pair] * 2)
    for side in ("chosen", "rejected"):
        options = {"completion_column": side, "train_on": "last", "fields": ["input_ids"]}
        pairs = pairs.map(streamtok.chat_encoder(tokenizer, "prompt", **options), batched=True)
        pairs = pairs.rename_column("input_ids", f"{side}_ids")
    sizes = {"vocab_size": len(tokenizer), "n_embd": 8, "n_layer": 1, "n_head": 1, "num_labels": 1}
    model = transformers.GPT2ForSequenceClassification(transformers.GPT2Config(**sizes))
    config = RewardConfig(
        tmp_path, max_steps=1, use_cpu=True, bf16=False, report_to="none", save_strategy="no"
    )
    ours, theirs = (
        RewardTrainer(model, config, train_dataset=data, processing_class=tokenizer)
        for data in (pairs.select_columns(["chosen_ids", "rejected_ids"]), raw)
    )
    for name in ("chosen_ids", "rejected_ids"):
        assert ours.train_dataset[:][name] == theirs.train_dataset[:][name]
    assert 0 < ours.train().training_loss < 2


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
    assert learned(labels) == ['{"name": "f", "arguments": {}}<|im_end|>', "c<|im_end|>"]


@pytest.mark.parametrize(("side", "left"), [("right", "Y"), ("left", "Yo<|im_end|>")])
def test_truncation_keeps_the_mask_of_what_is_left(tmp_path, side, left):
    folder = model_folder(tmp_path, truncation_side=side)
    row = streamtok.chat_encoder(folder, max_length=21, fields=["labels", "tokens"])(
        {"messages": CHAT}
    )
    assert learned(row["labels"]) == [left]
    assert len(row["labels"]) == len(row["tokens"]) == 21


def test_stored_truncation_gives_only_its_side_and_stored_padding_nothing():
    tokenizer = Tokenizer.from_str(byte_tokenizer().to_str())
    tokenizer.enable_truncation(4, direction="left")
    tokenizer.enable_padding(length=99)
    options = {"chat_template": CHATML, "fields": "input_ids,tokens"}
    whole, cut = (
        streamtok.chat_encoder(tokenizer, max_length=most, **options)({"messages": CHAT})
        for most in (None, 3)
    )
    assert len(whole["input_ids"]) == len(whole["tokens"]) == 23
    assert cut["tokens"] == ["Y", "o", "<|im_end|>"]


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
        ({"tools_column": "functions"}, "no column 'functions'"),
        ({"completion_column": "messages"}, "two columns"),
        ({"ignore": ["images"]}, "ignore cannot name 'images'"),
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
    batch = {"messages": [CHAT, CHAT], "tools": [None, [{"name": "f"}]]}
    assert texts(folder, batch, ignore="content,tools") == [f"{n}<|im_end|>" for n in names[:2]]
    assert texts(folder, chat_template="rag", ignore="content") == "rag<|im_end|>"
    (folder / "chat_template.jinja").write_bytes(
        b"\xef\xbb\xbf" + CHATML.replace("\n", "\r\n").encode()
    )
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates" / "rag.jinja").write_text("!" + CHATML)
    assert texts(folder) == texts(folder, chat_template=folder / "chat_template.jinja") == TEXT
    assert texts(folder, chat_template="rag") == "!" + TEXT


@pytest.mark.parametrize("use", ["{{ NAME }}", "{{ '' + NAME }}"])
@pytest.mark.parametrize("name", ["bos_token", "eos_token"])
def test_a_special_token_that_would_be_printed_as_nothing_is_refused(use, name):
    template = CHATML + use.replace("NAME", name)
    with pytest.raises(InputError, match=f"prints {name}, which"):
        encoder(chat_template=template)
    assert texts(byte_tokenizer(), chat_template=template, chat_template_kwargs={name: ""}) == TEXT
    guarded = CHATML + "{{ NAME | default('!') }}".replace("NAME", name)
    assert texts(byte_tokenizer(), chat_template=guarded) == TEXT + "!"


def test_a_lone_tokenizer_tells_its_bos_and_a_config_must_tell_its_eos(tmp_path):
    tokenizer = Tokenizer.from_str(byte_tokenizer().to_str())
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A", special_tokens=[("<s>", 256)]
    )
    assert texts(tokenizer, chat_template="{{ bos_token }}" + CHATML) == "<s>" + TEXT
    with pytest.raises(InputError, match="prints eos_token"):
        texts(model_folder(tmp_path, eos_token=None), chat_template=CHATML + "{{ eos_token }}")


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
