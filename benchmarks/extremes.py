"""Times text that has no words, and measures the memo on words that never repeat."""

import random
import string
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import psutil
import pyarrow as pa
import tokenizers
from material import model_path, model_text
from matrix import TUNED

import streamtok

SMALL, LARGE, CHECKED = 500_000, 5_000_000, 20_000
HAN = "".join(map(chr, range(0x4E00, 0x5A00)))
ALPHABETS = {
    "One letter": "a",
    "Carets": "^",
    "Spaces": " ",
    "Digits": string.digits,
    "ACGT": "ACGT",
    "Accents": "\u0301\u0323\u0308",
    "Han": HAN,
}


def text_of(alphabet: str, size: int) -> str:
    chars = size // len(alphabet[0].encode())
    return "e" + "".join(random.Random(size).choices(alphabet, k=chars))


def time_runs(name: str) -> list[str]:
    reference = tokenizers.Tokenizer.from_str(model_text(name))
    encode = streamtok.encoder(model_path(name))
    cells = []
    for alphabet in ALPHABETS.values():
        sample = text_of(alphabet, CHECKED)
        found = encode(pa.table({"text": [sample]}))["input_ids"].to_pylist()
        if found != [reference.encode(sample).ids]:
            sys.exit(f"wrong ids from {name} for {sample[:9]!r}...")
        seconds = []
        for size in (SMALL, LARGE):
            table = pa.table({"text": [text_of(alphabet, size)]})
            start = time.process_time()
            encode(table)
            seconds.append(time.process_time() - start)
        cells.append(f"{seconds[1]:.2f} ({seconds[1] / seconds[0]:.0f}×)")
    return cells


def distinct_words(batches: int) -> Iterator[pa.Table]:
    """Batches of 1 MB. Words are both short and long, which the memo stores in different ways."""
    rng = np.random.default_rng(0)
    starts = pa.py_buffer(np.arange(0, 2**20 + 1, 2**12, dtype=np.int32))
    for _ in range(batches):
        letters = rng.integers(ord("a"), ord("z") + 1, 2**20, np.uint8)
        letters[0::64] = letters[7::64] = letters[14::64] = letters[21::64] = ord(" ")
        yield pa.table({"text": pa.StringArray.from_buffers(2**8, starts, pa.py_buffer(letters))})


def memo_growth() -> float:
    """The most that the process grows, in MB."""
    encode = streamtok.encoder(model_path("llama3_1"))
    encode(pa.table({"text": ["compiled"]}))
    process = psutil.Process()
    before = peak = process.memory_info().rss
    for table in distinct_words(300):
        encode(table)
        peak = max(peak, process.memory_info().rss)
    return (peak - before) / 1e6


def main() -> None:
    print("| Tokenizer |", " | ".join(ALPHABETS), "|")
    print("|---|" + "--:|" * len(ALPHABETS))
    for name in TUNED:
        print(f"| {name} |", " | ".join(time_runs(name)), "|", flush=True)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        growth = fresh.submit(memo_growth).result()
    print(f"\nOver 300 MB of distinct words, the process grew by {growth:.0f} MB.\n")


if __name__ == "__main__":
    main()
