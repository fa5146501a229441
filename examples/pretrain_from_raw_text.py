"""Train a tiny model straight from raw text. The run is killed, and resumes where it was.

    python pretrain_from_raw_text.py [MODEL INPUT...]

MODEL is a folder or a Hub id. It needs torch and torchdata. The resumed run must see the batches of
an unbroken one.
"""

import hashlib
import multiprocessing
import os
import signal
import sys
import tempfile
from itertools import islice
from pathlib import Path

import torch
from torchdata.stateful_dataloader import StatefulDataLoader

import streamtok

FIXTURES = Path(__file__).parents[1] / "fixtures"
SAMPLE = [FIXTURES / "sample-tokenizer.json", FIXTURES / "corpus" / "stories.parquet"]
TOKENIZER, *INPUTS = sys.argv[1:] or SAMPLE
EOS = "auto" if sys.argv[1:] else "<|endoftext|>"  # the sample has no config that names it
LENGTH, BATCH, WORKERS = 64, 4, 2
STEPS, SAVE_EVERY, KILLED_AT = 16, 5, 7


def train(checkpoint, die_at=None):
    """Train until step `STEPS`, and return a checksum of each step's batch, with its loss."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    pipe = streamtok.Pipeline(streamtok.encoder(TOKENIZER, eos=EOS), streamtok.packer(LENGTH))
    rows = pipe.stream(INPUTS, seed=1, epochs=None)
    loader = StatefulDataLoader(rows, BATCH, num_workers=WORKERS, collate_fn=streamtok.collator())

    load = streamtok.Tokenizer.from_pretrained if sys.argv[1:] else streamtok.Tokenizer.from_file
    size = load(str(TOKENIZER)).get_vocab_size()
    model = torch.nn.Sequential(torch.nn.Embedding(size, 16), torch.nn.Linear(16, size))
    log = []
    if checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True)
        model.load_state_dict(state["model"])
        loader.load_state_dict(state["loader"])
        log = state["log"]
        print(f"Resuming after step {len(log)}")

    for batch in islice(loader, STEPS - len(log)):
        # The labels leave out each document's first token, which nothing before it foretells.
        ids, targets = batch["input_ids"], batch["labels"][:, 1:]
        loss = torch.nn.functional.cross_entropy(model(ids[:, :-1]).mT, targets)
        model.zero_grad()
        loss.backward()
        with torch.no_grad():
            for weight in model.parameters():
                weight -= weight.grad
        log.append((hashlib.sha256(ids.numpy().tobytes()).hexdigest()[:12], loss.item()))

        if len(log) % SAVE_EVERY == 0:
            state = {"model": model.state_dict(), "loader": loader.state_dict(), "log": log}
            torch.save(state, checkpoint.with_suffix(".new"))
            os.replace(checkpoint.with_suffix(".new"), checkpoint)
        if len(log) == die_at:
            print(f"Killed after step {die_at}", flush=True)
            os.kill(os.getpid(), signal.SIGTERM)
    return log


def main(folder):
    doomed = multiprocessing.Process(target=train, args=(folder / "killed.pt", KILLED_AT))
    doomed.start()
    doomed.join()

    resumed = train(folder / "killed.pt")
    assert resumed == train(folder / "unbroken.pt")
    for step, (batch, loss) in enumerate(resumed, 1):
        print(f"step {step:2}  batch {batch}  loss {loss:.3f}")
    print("An unbroken run has the same batches and losses")


# Workers import this file where processes are spawned, as on macOS and Windows.
if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
