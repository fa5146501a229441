"""Maps conversations with `chat_encoder`, and with `apply_chat_template` asked for masks.

    python benchmarks/chat.py [--rows 1000] [--templates llama3_1 qwen3]

streamtok gets the model's stock template from `trl`, and `transformers` the one that is marked with
`{% generation %}`, without which it gives no mask. Times are CPU seconds of all threads. They
include making the function, but not loading the tokenizer or compiling the template, which both
do once in a process. Agents' chats have tools, and a call with its result in each exchange.
"""

import argparse
import gc
import json
import random
import tempfile
import time
from importlib.metadata import distribution
from pathlib import Path

import datasets
from material import QUICK, row_groups, unpack_model
from tables import print_table
from transformers import PreTrainedTokenizerFast

import streamtok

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
DEFAULT = ["llama3_1"] if QUICK else ["llama3_1", "qwen3", "gemma3"]
# The most characters of a question and of an answer, and whether the map is batched. Long ones make
# about 4 kB a conversation, as in common chat datasets.
KINDS = {
    "Long": (600, 2000, True),
    "Short": (100, 200, True),
    "Short, unbatched": (100, 200, False),
    "Agent": (600, 2000, True),
}
PARAMETERS = {"type": "object", "properties": {"query": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "search", "parameters": PARAMETERS}}]


def conversations(count: int, kind: str) -> datasets.Dataset:
    """Return conversations of one to five exchanges of English text."""
    text = " ".join(text for table in row_groups("en-00") for text in table["text"].to_pylist())
    chance, at, rows = random.Random(0), 0, []

    def words(longest: int) -> str:
        nonlocal at
        start, size = at, chance.randint(20, longest)
        at = (at + size) % (len(text) - 2000)
        return text[start : start + size].strip()

    question, answer, _ = KINDS[kind]
    for _ in range(count):
        messages = []
        for _ in range(chance.randint(1, 5)):
            messages.append({"role": "user", "content": words(question)})
            if kind == "Agent":
                function = {"name": "search", "arguments": {"query": words(60)}}
                calls = [{"type": "function", "function": function}]
                messages.append({"role": "assistant", "content": "", "tool_calls": calls})
                messages.append({"role": "tool", "content": words(question)})
            messages.append({"role": "assistant", "content": words(answer)})
        rows.append(messages)
    tools = {"tools": [json.dumps(TOOLS)] * count} if kind == "Agent" else {}
    return datasets.Dataset.from_dict({"messages": rows, **tools})


def timed(dataset, make_function, batched):
    # A given fingerprint leaves out the hashing of a tokenizer, which is not what is compared.
    options = {"remove_columns": dataset.column_names, "new_fingerprint": "benchmark"}
    dataset.take(1).map(make_function(), batched=batched, **options)  # for what is done only once
    gc.collect()  # so that neither pays for what was made before
    start = time.process_time()
    mapped = dataset.map(make_function(), batched=batched, **options)
    return time.process_time() - start, mapped


def compare(name: str, kind: str, dataset: datasets.Dataset, folder: Path) -> list[str]:
    model, bos, eos = MODELS[name]
    path = str(unpack_model(model, folder))
    theirs = PreTrainedTokenizerFast(tokenizer_file=path, bos_token=bos, eos_token=eos)
    ours = streamtok.Tokenizer.from_file(path)
    ours.encode("compiled")
    stock, marked = ((TEMPLATES / f"{name}{end}.jinja").read_text() for end in ("", "_training"))
    tokens = {"bos_token": bos or "", "eos_token": eos}
    fields = ["input_ids", "assistant_masks", "attention_mask"]

    def reference(batch):
        options = {"chat_template": marked, "return_assistant_tokens_mask": True}
        tools = TOOLS if kind == "Agent" else None
        return theirs.apply_chat_template(batch["messages"], tools, **options)

    batched = KINDS[kind][2]
    fast, got = timed(
        dataset,
        lambda: streamtok.chat_encoder(
            ours, chat_template=stock, chat_template_kwargs=tokens, fields=fields
        ),
        batched,
    )
    slow, wanted = timed(dataset, lambda: reference, batched)
    same_ids = [a == b for a, b in zip(*(d[:200]["input_ids"] for d in (got, wanted)), strict=True)]
    masks = zip(*(d[:200]["assistant_masks"] for d in (got, wanted)), same_ids, strict=True)
    assert all(a == b for a, b, comparable in masks if comparable)
    return [f"{fast:.3f}", f"{slow:.2f}", f"{slow / fast:.1f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50 if QUICK else 1000)
    parser.add_argument("--templates", nargs="+", choices=MODELS, default=DEFAULT)
    arguments = parser.parse_args()
    datasets.disable_progress_bars()
    chats = {kind: conversations(arguments.rows, kind) for kind in KINDS}
    titles = ["Template", f"{arguments.rows:,} chats", "streamtok, s", "`transformers`, s", "Lead"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (
            [name, title, *compare(name, title, dataset, Path(folder))]
            for name in arguments.templates
            for title, dataset in chats.items()
            if title != "Agent" or "tool_calls" in (TEMPLATES / f"{name}.jinja").read_text()
        )
        print_table(titles, rows, labels=2)


if __name__ == "__main__":
    main()
