"""Compares ids and offsets with the reference's on the whole corpus.

    python benchmarks/parity.py [TOKENIZER...]

The reference needs several CPU minutes for each tokenizer.
"""

import sys
from itertools import chain

import numpy as np
import tokenizers
from material import ROOT, model_text, row_groups

import streamtok

SEEDS = ["poem-bpe-tokenizer", "katakana-wordlevel-tokenizer"]
DEFAULT = [*SEEDS, "gpt2", "llama3_1", "qwen3", "gpt4o"]


def compare(name: str) -> int:
    """Return the count of tokens, or exit at the first difference."""
    seed = ROOT / "fixtures" / f"{name}.json"
    source = seed.read_text(encoding="utf-8") if name in SEEDS else model_text(name)
    reference = tokenizers.Tokenizer.from_str(source)
    reference.no_padding()
    reference.no_truncation()
    ours = streamtok.Tokenizer.from_str(source)
    assert ours.engine == "kernel"
    encode = streamtok.encoder(ours, truncation=False, padding=False, exact_offsets=False)
    tokens = 0
    for number, table in enumerate(row_groups()):
        found = encode(table)
        ids, offsets = (found[field].combine_chunks() for field in ("input_ids", "offset_mapping"))
        expected = reference.encode_batch(table["text"].to_pylist())
        pairs = chain.from_iterable(encoding.offsets for encoding in expected)
        for got, wanted in [
            (ids.value_lengths(), map(len, expected)),
            (ids.flatten(), chain.from_iterable(encoding.ids for encoding in expected)),
            (offsets.flatten().flatten(), chain.from_iterable(pairs)),
        ]:
            if not np.array_equal(got, np.fromiter(wanted, np.int32)):
                sys.exit(f"{name} differs from the reference in row group {number}")
        tokens += len(ids.flatten())
    return tokens


if __name__ == "__main__":
    for name in sys.argv[1:] or DEFAULT:
        print(f"{name}: all {compare(name):,} ids and offsets are equal", flush=True)
