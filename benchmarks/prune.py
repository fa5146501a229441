"""Prunes published tokenizers on one half of the English, and encodes the other half.

    python benchmarks/prune.py [MODEL...] [--quick]

Times are of the whole process on two cores, beside `streamtok count` on the same text: the best of
two, taken in turn.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
from jobs import prepare
from material import CORPUS, model_path
from tables import print_table
from whole_process import measure

from streamtok.training.compare.measure import compare

MODELS = ["qwen3", "llama3_1", "gemma3", "xlm-roberta-base", "bert-base-multilingual-cased"]
VOCAB_SIZE = 48_000
SEEN, UNSEEN = CORPUS / "en-00.parquet", CORPUS / "en-01.parquet"


def row(name, seen, unseen, output, repeats):
    print(name, file=sys.stderr)
    old = model_path(name)
    commands = (
        ["prune", old, seen, "--vocab-size", VOCAB_SIZE, "--output", output],
        ["count", seen, "--tokenizer", old],
    )
    rounds = [[measure("-m", "streamtok", *c).seconds for c in commands] for _ in range(repeats)]
    pruning, counting = map(min, zip(*rounds, strict=True))
    before, after = compare([str(old), str(output)], [str(unseen)]).figures
    sizes = f"{before.vocab_size:,}", f"{after.vocab_size:,}"
    times = f"{pruning:.1f}", f"{counting:.1f}", f"{pruning / counting:.1f}×"
    return [name, *sizes, f"{after.tokens / before.tokens - 1:.1%}", *times]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*")
    parser.add_argument("--quick", action="store_true", help="a trial, on little text")
    options = parser.parse_args()
    models = options.models or (MODELS[:1] if options.quick else MODELS)
    prepare()
    with tempfile.TemporaryDirectory() as folder:
        texts = [SEEN, UNSEEN]
        if options.quick:
            texts = [Path(folder, path.name) for path in texts]
            for path in texts:
                pq.write_table(pq.ParquetFile(CORPUS / path.name).read_row_group(0)[:500], path)
        output, repeats = Path(folder, "pruned.json"), 1 if options.quick else 2
        print_table(
            ["Tokenizer", "Ids", "Kept", "More tokens", "Prune, s", "Count, s", "Against count"],
            (row(model, *texts, output, repeats) for model in models),
        )


if __name__ == "__main__":
    main()
