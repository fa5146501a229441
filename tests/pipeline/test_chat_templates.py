"""Conversations of many shapes through the published templates that `trl` collects.

The oracles share nothing with streamtok's method. They are a search for each part's word in the
decoded rows, the texts that `transformers` renders, and the masks of the templates that `trl` has
marked by hand. A few templates are always run, and all with STREAMTOK_ALL_TEMPLATES=1; `-s` then
shows the counts.
"""

import json
import os
import re
from collections import Counter
from datetime import date
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import pytest
from support.chats import assistant, byte_tokenizer, learned, user
from support.conversations import OWN, SHAPES, WORD, forms_of, tools_of
from support.material import missing, model_path, reference

import streamtok
from streamtok.errors import RowError

ALL = bool(os.environ.get("STREAMTOK_ALL_TEMPLATES"))
QUICK = ["deepseekv3", "gemma3", "glm4moe", "llama3_1", "olmo3_think", "qwen3"]
TOKENS = {"bos_token": "<s>", "eos_token": "<|im_end|>"}
# What an error must name if no form of a conversation has a word of this letter printed.
NAMES = {"R": "reasoning", "S": "system", "V": "call", "T": "call", "F": "tools", "A": "content"}
# Their marked forms differ on purpose: docs/chat-templates.md says how.
MARKED_OTHERWISE = re.compile("llava_next|qwen3_5_nothink")
counts = Counter()


@cache
def templates():
    try:
        folder = Path(distribution("trl").locate_file("trl/chat_templates"))
    except PackageNotFoundError:
        return {}
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.jinja"))}


def rendered(name, messages, tools):
    """Return the text and the marked spans that `transformers` gives, or None."""
    from transformers.utils.chat_template_utils import render_jinja_template

    try:
        (text,), spans = render_jinja_template(
            [messages],
            tools,
            chat_template=templates()[name],
            return_assistant_tokens_mask="endgeneration" in templates()[name],
            **TOKENS,
        )
    except Exception:  # the template does not take such a conversation
        return None
    return text, spans[0] if spans else None


def is_clean(text):
    """No arguments are quoted twice, and no Python value or list of parts is dumped."""
    return not re.search(r"""\\"port|'(port|type)': '|"type": "text"|None""", text)


def printable_words(name, chat, tools):
    """Yield the words of each form that renders, counting those that only a beginning prints."""
    for messages in forms_of(chat):
        if (whole := rendered(name, messages, tools)) and is_clean(whole[0]):
            texts = (rendered(name, messages[:end], tools) for end in range(1, len(chat)))
            earlier = WORD.findall(" ".join(text[0] for text in texts if text))
            yield {*WORD.findall(whole[0]), *(word for word in earlier if word[0] in "RA")}


def check_refusal(name, chat, tools, error):
    words = set(WORD.findall(json.dumps([chat, tools])))
    lost = [words - printed for printed in printable_words(name, chat, tools)]
    # Only a template that knows and keeps the tags of reasoning may be given it in them.
    tagged = rendered(name, SHAPES["reasoning in tags"][:2], None)
    if "reasoning" not in error or ("think>" in templates()[name] and tagged and "Rz" in tagged[0]):
        assert all(lost), f"it could be printed: {error}"
    if "fails on messages" in error:
        assert not lost, error
        return "order of roles"
    named = re.search(r"ignore=\['(\w+)", error)[1]
    letters = {word[0] for each in lost for word in each}
    assert not all(lost) or not lost or any(NAMES.get(x, "call") in named for x in letters), error
    return named


def gives(name, messages, tools, text):
    """Whether `transformers` gives this text, but for what the stock template leaves out."""
    if name.startswith("deepseek") and "Rz" in text and f"{name}_training" in templates():
        name += "_training"
    theirs = (rendered(name, messages, tools) or [None])[0]
    if name.startswith("glm") and theirs and messages[-1]["role"] == "assistant":
        theirs += "<|observation|>" if "tool_calls" in messages[-1] else "<|user|>"
    return theirs == text


def check_rows(name, chat, tools, rows):
    words = WORD.findall(json.dumps([chat, tools]))
    taught = [" ".join(learned(labels)) for labels in rows["labels"]]
    assert set(WORD.findall(" ".join(rows["text"]))) == set(words)
    assert sorted(WORD.findall(" ".join(taught))) == sorted(w for w in words if w[0] in OWN)
    for text, labels, ids in zip(rows["text"], rows["labels"], rows["input_ids"], strict=True):
        assert is_clean(text)
        assert ids == byte_tokenizer().encode(text).ids
        beginnings = (m[:end] for end in range(len(chat), 0, -1) for m in forms_of(chat))
        same = (m for m in beginnings if gives(name, m, tools, text))
        if (messages := next(same, None)) is None:
            counts["texts in a form that transformers cannot give"] += 1
            assert name.startswith("deepseek"), text  # it removes the null that they need
        elif len(taught) == 1 and "Uz" not in text:
            check_mask(name, messages, tools, text, labels)


def check_mask(name, messages, tools, text, labels):
    marked = name if "endgeneration" in templates()[name] else f"{name}_training"
    theirs = marked in templates() and rendered(marked, messages, tools)
    if theirs and theirs[0] == text and not MARKED_OTHERWISE.match(name):
        offsets = byte_tokenizer().encode(text).offsets
        inside = [any(a < end and start < b for a, b in theirs[1]) for start, end in offsets]
        ids = byte_tokenizer().encode(text).ids
        assert learned(labels) == learned(
            [i if x else -100 for i, x in zip(ids, inside, strict=True)]
        )
        counts["masks compared"] += 1


@pytest.fixture(scope="module", autouse=True)
def report():
    if not templates():
        missing("trl")
    yield
    print("", *(f"{count:5} {what}" for what, count in sorted(counts.items())), sep="\n")


@cache
def encoder(name):
    return streamtok.chat_encoder(
        byte_tokenizer(),
        chat_template=templates()[name],
        chat_template_kwargs=TOKENS,
        chat_date=str(date.today()),
        fields=["input_ids", "labels", "text"],
    )


@pytest.mark.parametrize("name", [n for n in templates() if "_training" not in n] if ALL else QUICK)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_part_is_printed_and_learned_once_or_named(name, shape):
    chat, tools = SHAPES[shape], tools_of(shape)
    try:
        rows = encoder(name)({"messages": [chat], "tools": [tools]})
    except RowError as error:
        counts[f"refused for {check_refusal(name, chat, tools, str(error))}"] += 1
    else:
        check_rows(name, chat, tools, rows)
        counts["accepted" + " as several rows" * (len(rows["text"]) > 1)] += 1


@pytest.mark.parametrize(
    ("model", "name"), [("phi-3-mini", "phi3"), ("mistral-v0.1", "mistral"), ("gpt2", "qwen2_5")]
)
def test_with_a_published_tokenizer(model, name):
    from transformers import PreTrainedTokenizerFast

    eos = "</s>" if name == "mistral" else "<|endoftext|>"
    backend = reference(model_path(model))
    theirs = PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token=eos)
    chat = [user("same"), assistant("same"), user("Why?\n"), assistant("1 né 🙂\n")]
    fields = ["input_ids", "assistant_masks"]
    ours = streamtok.chat_encoder(theirs, chat_template=templates()[name], fields=fields)
    marked = templates()[f"{name}_training"]
    wanted = theirs.apply_chat_template(
        chat, chat_template=marked, return_assistant_tokens_mask=True
    )
    assert ours({"messages": chat}) == {field: wanted[field] for field in fields}
