"""Sets superwords against plain BPE of the same size: tokens, and time to train and to encode.

    python benchmarks/superwords.py [--quick]

Both train on the first file of English and encode the second. Training is a whole process.
Encoding is CPU time on one core from an empty memo, the best of three. The ids of the first 1,000
rows are checked against the reference's.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq
import tokenizers
from jobs import prepare
from material import CORPUS
from tables import print_table
from whole_process import measure

import streamtok
from streamtok.adapters.text_arrays import whole_texts
from streamtok.engine.interface import Request

VOCAB_SIZE, SUPERWORDS = 64_000, 24_000
REPEATS = 3


def encoded(path, columns):
    """The CPU seconds and the number of tokens."""
    engine = streamtok.Tokenizer.from_file(path)._engine()
    batches = [whole_texts(column) for column in columns]
    start = time.process_time()
    tokens = sum(len(engine.encode(texts, Request()).ids) for texts in batches)
    return time.process_time() - start, tokens


def check(path, rows):
    ours, theirs = (
        [each.ids for each in library.Tokenizer.from_file(str(path)).encode_batch(rows)]
        for library in (streamtok, tokenizers)
    )
    if ours != theirs:
        raise SystemExit(f"the ids of {path.name} are not the reference's")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a trial, on little text")
    quick = parser.parse_args().quick
    size, superwords = (4000, 2000) if quick else (VOCAB_SIZE, SUPERWORDS)
    prepare()
    seen, unseen = sorted(CORPUS.glob("en*.parquet"))[:2]
    file = pq.ParquetFile(unseen)
    columns = [file.read_row_group(n, ["text"])["text"] for n in range(file.num_row_groups)]
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        if quick:
            pq.write_table(pq.ParquetFile(seen).read_row_group(0)[:500], Path(folder, seen.name))
            seen, columns = Path(folder, seen.name), [columns[0][:500]]
        for name, options in {"Plain": [], "Superwords": ["--superwords", superwords]}.items():
            print(name, file=sys.stderr)
            path = Path(folder, f"{name}.json")
            options = [*options, "--vocab-size", size, "--output", path]
            training = measure("-m", "streamtok", "train", seen, *options)
            seconds, tokens = min(encoded(path, columns) for _ in range(REPEATS))
            check(path, columns[0][:1000].to_pylist())
            figures[name] = tokens / 1e6, training.seconds, seconds

    plain, joined = figures.values()
    figures = {f"Plain, {size:,} ids": plain, f"`--superwords {superwords}`": joined}
    figures["Ratio"] = [new / old for old, new in zip(plain, joined, strict=True)]
    print_table(
        ["Vocabulary", "Million tokens", "Seconds to train", "CPU seconds to encode"],
        ([name, *(f"{cell:.2f}" for cell in cells)] for name, cells in figures.items()),
    )


if __name__ == "__main__":
    main()
