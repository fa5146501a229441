"""Times text that has no words, and measures the memo on words that never repeat."""

import random
import string
import sys
import time
from collections.abc import Callable, Iterator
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


def seconds_for(encode: Callable[[pa.Table], object], text: str) -> float:
    """Time it in a forked process, so that no run finds the memo or the buffers of another."""
    table = pa.table({"text": [text]})
    seconds = get_context("fork").Value("d")

    def run() -> None:
        start = time.process_time()
        encode(table)
        seconds.value = time.process_time() - start

    child = get_context("fork").Process(target=run)
    child.start()
    child.join()
    if child.exitcode:
        sys.exit(f"encoding {text[:9]!r}... failed")
    return seconds.value


def time_runs(name: str) -> list[str]:
    reference = tokenizers.Tokenizer.from_str(model_text(name))
    checked, encode = (streamtok.encoder(model_path(name)) for _ in range(2))
    cells = []
    for alphabet in ALPHABETS.values():
        sample = text_of(alphabet, CHECKED)
        if checked({"text": sample})["input_ids"] != reference.encode(sample).ids:
            sys.exit(f"wrong ids from {name} for {sample[:9]!r}...")
        texts = text_of(alphabet, SMALL), text_of(alphabet, LARGE)
        runs = [[seconds_for(encode, text) for text in texts] for _ in range(3)]
        small, large = map(min, zip(*runs, strict=True))
        cells.append(f"{large:.2f} ({large / small:.0f}×)")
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
