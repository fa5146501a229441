"""Times `--shuffle` and `mix` beside a plain job of the same tokens, as whole processes.

    python benchmarks/exchanges.py [megatron] [parquet]

Each table is for one format, with llama3_1 on two cores. The mix takes the whole corpus from two
finished jobs. All outputs are checked to have the same documents.
"""

import hashlib

from jobs import best_of, check, from_scratch, main, ours, show
from material import CORPUS

import streamtok

EOS = "<|end_of_text|>"
SOURCES = {"english": "en-*.parquet", "others": "[cm]*.parquet"}


def megatron(folder):
    compare(folder, "megatron")


def parquet(folder):
    compare(folder, "parquet")


def compare(folder, format):
    flags = "--format", format, "--fields", "input_ids", "--eos", EOS
    weights = []
    for name, pattern in SOURCES.items():
        from_scratch(*ours(CORPUS / pattern, folder / name, *flags))
        weights.append(f"{folder / name}={streamtok.open_tokens(folder / name).total}")
    mix = ["-m", "streamtok", "mix", *weights, "--format", format, "--output", folder / "mix"]
    runs = {
        "A plain job": ours(CORPUS, folder / "plain", *flags),
        "`--shuffle`": ours(CORPUS, folder / "shuffled", *flags, "--shuffle", 1),
        "`mix`": (mix, folder / "mix"),
    }
    figures = best_of(runs)
    plain, *others = (documents_in(output) for _, output in runs.values())
    check(all(other == plain for other in others), "those of the plain job")
    show(f"Ids into {format}", figures)


def documents_in(output):
    """A digest of each document, sorted."""
    return sorted(hashlib.sha256(ids).digest() for ids in streamtok.open_tokens(output))


if __name__ == "__main__":
    main(__doc__, megatron, parquet)
