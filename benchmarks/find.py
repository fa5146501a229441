"""How fast `find` scans local shards, in millions of tokens a CPU second.

    python benchmarks/find.py [--queries 20]

The shards hold the whole corpus, and are in the page cache. Each query is a run of words from the
English part. The first search of an opened folder also loads the tokenizer and builds its tables,
which is timed apart.
"""

import argparse
import random
import statistics
import tempfile
import time
import warnings
from pathlib import Path

from material import CORPUS, QUICK, row_groups, unpack_model
from tables import print_table

import streamtok

MODELS = ["gpt2", "llama3_1", "llama2", "bert-base-uncased", "xlm-roberta-base"]
CASES = [(model, "megatron") for model in MODELS]
CASES += [("gpt2", format) for format in ("raw", "olmo", "arrow", "parquet")]


def sample_queries(tokenizer, words, count):
    """Runs of so many words, as the tokenizer decodes them."""
    rng, texts = random.Random(0), row_groups("en-00")[0]["text"].to_pylist()
    lines = [line for text in texts for line in text.splitlines() if len(line.split()) > 30]
    for line in rng.sample(lines, count):
        decoded = tokenizer.decode(tokenizer.encode(line).ids).split(" ")
        start = rng.randrange(len(decoded) - words)
        yield " ".join(decoded[start : start + words])


def cpu_seconds(tokens, query):
    """The time of one search, in all threads, which must find the query."""
    started = time.process_time()
    hits = sum(1 for _ in tokens.find(query))
    assert hits, query
    return time.process_time() - started


def main(folder, queries):
    rows = []
    for model, format in CASES[: 1 if QUICK else None]:
        output, options = folder / f"{model}-{format}", {"eos": "none", "fields": "input_ids"}
        tokenizer = unpack_model(model, folder)
        streamtok.encode_files(CORPUS, output, tokenizer=tokenizer, format=format, **options)
        loaded, tokens = streamtok.Tokenizer.from_file(tokenizer), streamtok.open_tokens(output)
        long, short = ([*sample_queries(loaded, words, queries)] for words in (8, 2))
        setup = cpu_seconds(tokens, long[0]) - cpu_seconds(tokens, long[0])
        row = [f"{model}, {format}", f"{tokens.total / 1e6:.0f}", f"{setup * 1000:.0f}"]
        speeds = [tokens.total / cpu_seconds(tokens, query) / 1e6 for query in long]
        row += [f"{statistics.median(speeds):,.0f}", f"{min(speeds):,.0f}"]
        speeds = [tokens.total / cpu_seconds(tokens, query) / 1e6 for query in short[:5]]
        rows.append([*row, f"{statistics.median(speeds):,.0f}"])
    titles = ["Tokens, millions", "Setting up, ms", "Eight words", "The slowest", "Two words"]
    print_table(["`find`", *titles], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=3 if QUICK else 20)
    warnings.filterwarnings("ignore", "so far, .* unknown token")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
