"""Encode two sources, mix them, and train a tiny model that is killed and resumes.

    python pretrain_on_a_mix.py [TOKENIZER INPUT=WEIGHT INPUT=WEIGHT...]

The resumed run has another number of loader workers, and must see the batches of an unbroken one.
"""

import hashlib
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

import torch
from torch.utils.data import DataLoader

import streamtok

FIXTURES = Path(__file__).parents[1] / "fixtures"
SAMPLE = [
    str(FIXTURES / "sample-tokenizer.json"),
    f"{FIXTURES / 'corpus' / 'stories.parquet'}=0.7",
    f"{FIXTURES / 'corpus' / 'languages.jsonl'}=0.3",
]
EOS = "auto" if sys.argv[1:] else "<|endoftext|>"  # the sample has no config that names it
LENGTH, BATCH, STEPS, KILLED_AT = 64, 4, 12, 5


def prepare(folder, tokenizer, sources):
    weights = {}
    for number, source in enumerate(sources):
        inputs, _, weight = source.rpartition("=")
        output = folder / f"source-{number}"
        streamtok.encode_files(inputs, output, tokenizer=tokenizer, format="megatron", eos=EOS)
        weights[output] = float(weight)
    print(streamtok.mix(weights, folder / "mix", format="megatron", seed=1, show_plan=print))


def train(folder, checkpoint, workers, hang_at=None):
    """All that the data needs of a checkpoint is the number of steps."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    size = streamtok.open_tokens(folder / "mix").tokenizer.get_vocab_size()
    model = torch.nn.Sequential(torch.nn.Embedding(size, 16), torch.nn.Linear(16, size))
    log = []
    if checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True)
        model.load_state_dict(state["model"])
        log = state["log"]

    data = streamtok.windows(folder / "mix", LENGTH, seed=1, tokens=STEPS * BATCH * LENGTH)
    rest = range(len(log) * BATCH, len(data))
    collate = streamtok.collator()
    for batch in DataLoader(data, BATCH, sampler=rest, num_workers=workers, collate_fn=collate):
        # The labels leave out each document's first token, which nothing before it foretells.
        ids, targets = batch["input_ids"], batch["labels"][:, 1:]
        loss = torch.nn.functional.cross_entropy(
            model(ids[:, :-1]).flatten(0, 1), targets.flatten()
        )
        model.zero_grad()
        loss.backward()
        with torch.no_grad():
            for weight in model.parameters():
                weight -= weight.grad
        log.append((hashlib.sha256(ids.numpy().tobytes()).hexdigest()[:12], loss.item()))
        torch.save({"model": model.state_dict(), "log": log}, checkpoint.with_suffix(".new"))
        os.replace(checkpoint.with_suffix(".new"), checkpoint)
        if len(log) == hang_at:
            checkpoint.with_suffix(".hung").touch()
            time.sleep(600)
    return data, log


def main(folder, tokenizer, *sources):
    prepare(folder, tokenizer, sources)

    checkpoint = folder / "killed.pt"
    doomed = multiprocessing.Process(target=train, args=(folder, checkpoint, 0, KILLED_AT))
    doomed.start()
    while doomed.is_alive() and not checkpoint.with_suffix(".hung").exists():
        time.sleep(0.05)
    doomed.kill()
    doomed.join()
    done = len(torch.load(checkpoint, weights_only=True)["log"])
    print(f"Killed after step {done}. Resuming with 2 loader workers")

    data, resumed = train(folder, checkpoint, workers=2)
    _, unbroken = train(folder, folder / "unbroken.pt", workers=1)
    assert resumed == unbroken
    for step, (batch, loss) in enumerate(resumed):
        print(f"step {step:2}  batch {batch}  loss {loss:.3f}")
    print("An unbroken run has the same batches and losses")

    worst = max(range(STEPS), key=lambda step: resumed[step][1])
    print(f"Step {worst} had the highest loss. It began with {data.locate(worst * BATCH)[0]}")


# Workers import this file where processes are spawned, as on macOS and Windows.
if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *(sys.argv[1:] or SAMPLE))
