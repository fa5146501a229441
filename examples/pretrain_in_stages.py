"""Train a tiny model in two stages: on text, and then on the unread text mixed with chats.

    python pretrain_in_stages.py [MODEL TEXT CHATS]

MODEL is a chat model's folder or Hub id, and CHATS has a column `messages`. It needs torch. The
second stage must repeat no window of the first, and of the chats it learns only the answers.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from torch.utils.data import DataLoader

import streamtok

FIXTURES = Path(__file__).parents[1] / "fixtures"
LENGTH, BATCH, STEPS = 32, 2, 5
IGNORED = -100

# The sample tokenizer has no config, which would name these two.
EOS = "<|endoftext|>"
TEMPLATE = (
    "{% for message in messages %}{{ message.role }}: {{ message.content }}<|endoftext|>"
    "{% endfor %}{% if add_generation_prompt %}assistant: {% endif %}"
)


def write_sample_chats(path):
    with open(path, "w", encoding="utf-8") as file:
        for number in range(100):
            question = {"role": "user", "content": f"What follows {number}?"}
            answer = {"role": "assistant", "content": f"It is {number + 1}."}
            print(json.dumps({"messages": [question, answer]}), file=file)
    return path


def encode_sources(folder):
    """Encode each source once, and return the folders. The olmo format stores the chats' masks."""
    if sys.argv[1:]:
        (tokenizer, text, chats), eos, template = sys.argv[1:], "auto", None
    else:
        tokenizer, eos, template = FIXTURES / "sample-tokenizer.json", EOS, TEMPLATE
        text = FIXTURES / "corpus" / "stories.parquet"
        chats = write_sample_chats(folder / "chats.jsonl")
    options = {"tokenizer": tokenizer, "format": "olmo"}
    streamtok.encode_files(text, folder / "text", eos=eos, **options)
    streamtok.encode_files(chats, folder / "chats", chat=True, chat_template=template, **options)
    return folder / "text", folder / "chats"


def train(model, stage):
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    for step, batch in enumerate(DataLoader(stage, BATCH, collate_fn=streamtok.collator()), 1):
        ids, targets = batch["input_ids"][:, :-1], batch["labels"][:, 1:]
        # A batch may lie wholly within prompts, and the mean of no losses is NaN.
        learned = int((targets != IGNORED).sum())
        total = torch.nn.functional.cross_entropy(model(ids).mT, targets, reduction="sum")
        loss = total / max(learned, 1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}  loss {loss:.3f}  on {learned} of {targets.numel()} tokens")


def main(folder):
    text, chats = encode_sources(folder)
    tokens = STEPS * BATCH * LENGTH
    first = streamtok.windows(text, LENGTH, seed=1, tokens=tokens)
    second = streamtok.windows({text: 0.5, chats: 0.5}, LENGTH, seed=2, tokens=tokens, after=first)

    torch.manual_seed(0)
    tokenizer = streamtok.open_tokens(text).tokenizer
    size = tokenizer.get_vocab_size()
    model = torch.nn.Sequential(torch.nn.Embedding(size, 16), torch.nn.Linear(16, size))
    for number, stage in enumerate([first, second], 1):
        print(f"Stage {number}, whose checkpoints would keep the fingerprint {stage.fingerprint}")
        train(model, stage)

    seen = [each["input_ids"].tobytes() for each in [*first, *second] if each["source"] == text]
    assert len(set(seen)) == len(seen)
    print(f"None of the {len(seen)} windows of text came twice")

    window = next(each for each in second if each["source"] == chats)
    answers = window["labels"][window["labels"] != IGNORED]
    assert len(answers) < LENGTH - len(window["seq_lengths"])
    for title, ids in (("A window of chats", window["input_ids"]), ("Learned of it", answers)):
        print(f"{title}: {tokenizer.decode(ids.tolist(), skip_special_tokens=False)!r}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
