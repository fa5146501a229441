"""The published templates that `trl` collects, against `transformers` and their marked forms.

Later versions of one template take half of the time, and run only with STREAMTOK_ALL_TEMPLATES=1.
"""

import json
import os
import re
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import pytest
from support.chats import assistant, byte_tokenizer, calling, learned, user
from support.material import missing, model_path, reference

import streamtok

pytestmark = pytest.mark.filterwarnings("ignore:the chat template does not print")

SCHEMA = {"type": "object", "properties": {"x": {"type": "integer", "description": "é"}}}
TOOLS = [
    {"type": "function", "function": {"name": "f", "description": "<d>", "parameters": SCHEMA}}
]
RESULT = {"role": "tool", "name": "f", "tool_call_id": "abcdefghi", "content": "RESULT"}
SYSTEM = {"role": "system", "content": "SYSTEM"}
CHATS = [
    [user("same"), assistant("same"), user("QUESTION"), assistant(" 1 né\n")],
    [SYSTEM, user("QUESTION"), assistant("ANSWER", reasoning_content="why"), user("QUESTION")],
    [user("QUESTION"), calling(x=1), RESULT, assistant("ANSWER")],
    [user([{"type": "text", "text": "QUESTION"}]), assistant([{"type": "text", "text": "ANSWER"}])],
]


@pytest.fixture(scope="module")
def templates():
    try:
        folder = Path(distribution("trl").locate_file("trl/chat_templates"))
    except PackageNotFoundError:
        missing("trl")
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.jinja"))}


def wrapped(tokenizer, **tokens):
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **tokens)


def applied(tokenizer, template, chat, tools, **options):
    try:
        return tokenizer.apply_chat_template(chat, tools, chat_template=template, **options)
    except Exception:  # the template does not take such a conversation
        return None


def compare(theirs, name, templates, chats):
    """Return the labels of the chats that the template takes, and how many masks were compared."""
    fields = ["input_ids", "labels", "assistant_masks"]
    encode = streamtok.chat_encoder(
        theirs, chat_template=templates[name], tools_column="tools", fields=fields
    )
    labels, compared = [], 0
    for chat in chats:
        tools = TOOLS if RESULT in chat else None
        if not (stock := applied(theirs, templates[name], chat, tools)):
            continue
        ours = encode({"messages": chat, "tools": json.dumps(tools)})
        assert ours["input_ids"] == stock["input_ids"], name
        labels.append(ours["labels"])
        marked = templates.get(f"{name}_training", "")
        # A template's own marks are followed.
        marked = templates[name] if "endgeneration" in templates[name] else marked
        if not marked or name == "llava_next":  # for images; its prompt lacks a space that follows
            continue
        wanted = applied(theirs, marked, chat, tools, return_assistant_tokens_mask=True)
        if wanted and wanted["input_ids"] == stock["input_ids"]:
            assert ours["assistant_masks"] == wanted["assistant_masks"], (name, chat)
            compared += 1
    return labels, compared


def test_every_stock_template(templates):
    import tokenizers

    backend = tokenizers.Tokenizer.from_str(byte_tokenizer().to_str())
    theirs = wrapped(backend, bos_token="<s>", eos_token="<|im_end|>")
    total = 0
    skipped = "_training$" if os.environ.get("STREAMTOK_ALL_TEMPLATES") else r"_training$|_v\d+$"
    for name in (name for name in templates if not re.search(skipped, name)):
        rows, compared = compare(theirs, name, templates, CHATS)
        total += compared
        assert rows, name
        for labels in rows:
            text = " ".join(learned(labels))
            assert not any(word in text for word in ("QUESTION", "SYSTEM", "RESULT")), name
    assert total > 150


@pytest.mark.parametrize(
    ("model", "name"), [("phi-3-mini", "phi3"), ("mistral-v0.1", "mistral"), ("gpt2", "qwen2_5")]
)
def test_with_a_published_tokenizer(templates, model, name):
    eos = "</s>" if name == "mistral" else "<|endoftext|>"
    theirs = wrapped(reference(model_path(model)), bos_token="<s>", eos_token=eos)
    chat = [user("same"), assistant("same"), user("Why?\n"), assistant("1 né 🙂\n")]
    assert compare(theirs, name, templates, [chat])[1] == 1
