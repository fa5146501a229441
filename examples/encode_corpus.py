"""Tokenize a folder of mixed files into parquet shards, and load them as a dataset."""

import tempfile
from pathlib import Path

from datasets import load_dataset

import streamtok

FIXTURES = Path(__file__).parents[1] / "fixtures"


def encode(output):
    return streamtok.encode_files(
        FIXTURES / "corpus",
        output,
        tokenizer=FIXTURES / "sample-tokenizer.json",
        eos="<|endoftext|>",
        keep=["text", "id"],
    )


def main(output):
    print(encode(output))

    # The same call finishes a job that was stopped. This one has nothing left to do.
    again = encode(output)
    print(f"A second run kept {again.kept_shards} of {again.shards} shards")

    row = load_dataset(output, split="train")[0]
    for id, (start, end) in zip(row["input_ids"][:5], row["offset_mapping"], strict=False):
        print(f"{id:5} {row['text'][start:end]!r}")


# Workers import this file where processes are spawned, as on macOS and Windows.
if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
