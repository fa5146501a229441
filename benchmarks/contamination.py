"""Times `--decontaminate` against a plain job, with llama3_1 on two cores, as a whole process.

    python benchmarks/contamination.py [drop] [mask]

The benchmarks have 200 and 100,000 items of 20 to 60 words. Of each, 100 are passages of the
corpus, and the rest are random draws of its words. Each passage must be in the job's report.
"""

import json
import random

import pyarrow.parquet as pq
from jobs import best_of, check, main, ours, show
from material import CORPUS, QUICK

SIZES = (200, 2000 if QUICK else 100_000)
PLANTED = 100
WORDS = (20, 60)


def write_benchmarks(folder):
    """Write a benchmark of each size, which starts with the passages, and return their paths."""
    rng = random.Random(0)
    texts = pq.read_table(CORPUS, columns=["text"])["text"].to_pylist()
    documents = [text.split() for text in rng.sample(texts, min(len(texts), 2000))]
    long = [words for words in documents if sum(map(str.isalpha, words[: WORDS[0]])) >= 13]
    items = [words[: rng.randint(*WORDS)] for words in rng.choices(long, k=PLANTED)]
    pool = [word for words in documents for word in words if word.isalpha() and len(word) < 13]
    items += (rng.choices(pool, k=rng.randint(*WORDS)) for _ in range(max(SIZES) - PLANTED))
    lines = [json.dumps({"text": " ".join(words)}) + "\n" for words in items]
    paths = {size: folder / f"{size}.jsonl" for size in SIZES}
    for size, path in paths.items():
        path.write_text("".join(lines[:size]))
    return paths


def compare(title, folder, paths, plain, flags):
    """Print a table of a job with the flags `plain`, and of one with `flags` for each benchmark."""
    runs = {"Plain": ours(CORPUS, folder / "plain", *plain)}
    for size, path in paths.items():
        runs[f"{size:,} items"] = ours(CORPUS, folder / str(size), *flags, "--decontaminate", path)
    figures = best_of(runs)
    for size in paths:
        found = pq.read_table(folder / str(size) / ".streamtok" / "overlaps.parquet")["item"]
        check({*range(PLANTED)} <= {*found.to_pylist()}, "free of the planted passages")
    show(title, figures)


def drop(folder):
    paths = write_benchmarks(folder)
    compare("Dropping, into parquet", folder, paths, [], [])
    raw = ["--format", "raw", "--eos", "none"]
    compare("Dropping, into raw", folder, paths, raw, raw)


def mask(folder):
    compare("Masking, into parquet", folder, write_benchmarks(folder), [], ["--on-overlap", "mask"])


if __name__ == "__main__":
    main(__doc__, drop, mask)
