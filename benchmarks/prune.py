"""Prunes published tokenizers on one half of the English, and encodes the other half.

    python benchmarks/prune.py [MODEL...]

Times are of the whole process on two cores, beside `streamtok count` on the same text.
"""

import sys
import tempfile
from pathlib import Path

from jobs import REPEATS, prepare
from material import CORPUS, model_path
from whole_process import measure

SIZES = {
    "qwen3": 48_000,
    "llama3_1": 48_000,
    "gemma3": 48_000,
    "xlm-roberta-base": 48_000,
    "bert-base-multilingual-cased": 48_000,
}
SEEN, UNSEEN = CORPUS / "en-00.parquet", CORPUS / "en-01.parquet"


def seconds(*words):
    return min(measure("-m", "streamtok", *words) for _ in range(REPEATS)).seconds


def row(name, output):
    from streamtok.reports.compare.measure import compare

    old = model_path(name)
    counting = seconds("count", SEEN, "--tokenizer", old)
    pruning = seconds("prune", old, SEEN, "--vocab-size", SIZES[name], "--output", output)
    before, after = compare([str(old), str(output)], [str(UNSEEN)]).figures
    return (
        f"| {name} | {before.vocab_size:,} | {after.vocab_size:,} "
        f"| {after.tokens / before.tokens - 1:.1%} | {pruning:.1f} | {counting:.1f} |"
    )


if __name__ == "__main__":
    prepare()
    print(
        "| Tokenizer | Ids | Kept | More tokens | Prune, s | Count, s |\n|---|--:|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for model in sys.argv[1:] or SIZES:
            print(row(model, Path(folder, "pruned.json")), flush=True)
