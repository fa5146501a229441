"""Cases for `chat_encoder`, against `apply_chat_template` with masks.

streamtok gets the model's stock template from `trl`, and `transformers` the one that is marked with
`{% generation %}`, without which it gives no mask. Agents' chats have tools, and a call with its
result in each exchange.
"""

import json
import random
from importlib.metadata import distribution
from pathlib import Path

import datasets
from material import QUICK

import streamtok

from .maps import UNHASHED, columns, mapping
from .timing import Case

TEMPLATES = Path(distribution("trl").locate_file("trl/chat_templates"))
# Each template's tokenizer, with its BOS and EOS.
MODELS = {
    "llama3": ("llama3_1", "<|begin_of_text|>", "<|eot_id|>"),
    "llama3_1": ("llama3_1", "<|begin_of_text|>", "<|eot_id|>"),
    "qwen2_5": ("qwen3", None, "<|im_end|>"),
    "qwen3": ("qwen3", None, "<|im_end|>"),
    "gemma3": ("gemma3", "<bos>", "<eos>"),
    "smollm2": ("smollm2-135m-instruct", "<|im_start|>", "<|im_end|>"),
}
# The most characters of a question and of an answer, and the number of chats. Long ones make about
# 4 kB a conversation, as in common chat datasets.
KINDS = {"short": (100, 200, 3000), "long": (600, 2000, 300), "agents'": (600, 2000, 300)}
WAYS = [("short", "batched"), ("short", "unbatched"), ("short", "streaming, unbatched")]
WAYS += [("long", "batched"), ("agents'", "batched")]
PARAMETERS = {"type": "object", "properties": {"query": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "search", "parameters": PARAMETERS}}]
FIELDS = ["input_ids", "assistant_masks", "attention_mask"]


def conversations(text, kind):
    """Return a dataset of conversations of one to five exchanges, with words from the text."""
    chance, at, rows = random.Random(0), 0, []

    def words(longest):
        nonlocal at
        start, size = at, chance.randint(20, longest)
        at = (at + size) % (len(text) - 2000)
        return text[start : start + size].strip()

    question, answer, count = KINDS[kind]
    for _ in range(50 if QUICK else count):
        messages = []
        for _ in range(chance.randint(1, 5)):
            messages.append({"role": "user", "content": words(question)})
            if kind == "agents'":
                function = {"name": "search", "arguments": {"query": words(60)}}
                calls = [{"type": "function", "function": function}]
                messages.append({"role": "assistant", "content": "", "tool_calls": calls})
                messages.append({"role": "tool", "content": words(question)})
            messages.append({"role": "assistant", "content": words(answer)})
        rows.append(messages)
    tools = {"tools": [json.dumps(TOOLS)] * len(rows)} if kind == "agents'" else {}
    return datasets.Dataset.from_dict({"messages": rows, **tools})


def _case(inputs, name, chats, kind, way):
    """Return the case of one template, one kind of chat and one way to map."""
    model, bos, eos = MODELS[name]
    stock, marked = ((TEMPLATES / f"{name}{end}.jinja").read_text() for end in ("", "_training"))
    tools = TOOLS if "tools" in chats.column_names else None
    options = {"batched": way == "batched", "remove_columns": chats.column_names, **UNHASHED}
    dataset = chats.to_iterable_dataset() if "streaming" in way else chats

    def ours(tokenizer, template=stock):
        tokens = {"bos_token": bos or "", "eos_token": eos}
        return streamtok.chat_encoder(
            tokenizer, chat_template=template, chat_template_kwargs=tokens, fields=FIELDS
        )

    def theirs(tokenizer):
        asked = {"chat_template": marked, "return_assistant_tokens_mask": True}
        return lambda rows: tokenizer.apply_chat_template(rows["messages"], tools, **asked)

    def load_theirs():
        return inputs.transformers(model, bos_token=bos, eos_token=eos)

    def load_ours():
        """Load it, and check it with the peer's own template, which may print other text."""
        sample, peer = chats.take(40), theirs(load_theirs())
        results = (
            sample.map(function, **options | {"batched": True})
            for function in (ours(inputs.ours(model), marked), peer)
        )
        got, wanted = ([*columns(*FIELDS)(result)] for result in results)
        assert got == wanted
        return inputs.ours(model)

    return Case(
        f"`chat_encoder`, {way}",
        f"{name}, {kind} chats",
        len(chats),
        mapping(dataset, load_ours, ours, **options),
        {"`transformers`": mapping(dataset, load_theirs, theirs, **options)},
        view=lambda result: [sum(any(row["assistant_masks"]) for row in result)],
    )


def cases(inputs):
    """Yield each kind of chat and way to map for one template, and short chats for the others."""
    text = " ".join(inputs.english)
    chats = {kind: conversations(text, kind) for kind in KINDS}
    for number, name in enumerate(inputs.models("llama3_1", "qwen3", "gemma3")):
        has_calls = "tool_calls" in (TEMPLATES / f"{name}.jinja").read_text()
        for kind, way in WAYS[:1] if number else WAYS:
            if has_calls or kind != "agents'":
                yield _case(inputs, name, chats[kind], kind, way)
