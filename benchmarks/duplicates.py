"""Times `--dedup` and `--holdout` against a plain job, with llama3_1 on two cores.

    python benchmarks/duplicates.py [dedup] [holdout] [memory]

- dedup, holdout: the wall time of the whole process, on the corpus and on its text cut into rows of
  about 70 bytes.
- memory: a plain job and `--dedup` on short rows, and on ten times as many. A corpus with more
  distinct words would also fill more of the encoder's memo, up to its bound.

The rows that `--dedup` keeps are counted against the distinct values of the input.
"""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from jobs import best_of, check, main, ours, show
from material import CORPUS, QUICK

OUTPUTS = {"parquet": [], "raw": ["--format", "raw", "--eos", "none"]}
FILE_ROWS = 10_000 if QUICK else 1_000_000
MEMORY_FILES = 2


def write_short_rows(folder):
    """Write the corpus again, cut into rows of 64 characters."""
    folder.mkdir()
    for path in CORPUS.glob("*.parquet"):
        texts = pq.read_table(path)["text"].to_pylist()
        rows = [text[at : at + 64] for text in texts for at in range(0, len(text), 64)]
        table = pa.table({"text": rows})
        pq.write_table(table, folder / path.name, row_group_size=65_536, compression="zstd")
    return folder


def stored_rows(output):
    shards = json.loads((output / ".streamtok" / "manifest.json").read_bytes())["shards"]
    return sum(shard["rows"] for shard in shards)


def check_distinct(output, corpus, column):
    distinct = pc.count_distinct(pq.read_table(corpus, columns=[column])[column]).as_py()
    check(stored_rows(output) == distinct, f"those of the rows with a distinct {column}")


def compare(title, corpus, folder, *variants):
    """Print a table for each format, of a plain job and one with each of these flags."""
    for format, words in OUTPUTS.items():
        runs = {"Plain": ours(corpus, folder / "plain", *words)}
        for at, flags in enumerate(variants):
            runs[f"`{flags}`"] = ours(corpus, folder / str(at), *words, *flags.split())
        show(f"{title} into {format}", best_of(runs))


def dedup(folder):
    compare("Documents", CORPUS, folder, "--dedup", "--dedup --dedup-key id")
    check_distinct(folder / "0", CORPUS, "text")
    check_distinct(folder / "1", CORPUS, "id")
    short = write_short_rows(folder / "short")
    compare("Short rows", short, folder, "--dedup")
    check_distinct(folder / "0", short, "text")


def holdout(folder):
    compare("Documents", CORPUS, folder, "--holdout 0.01")
    compare("Short rows", write_short_rows(folder / "short"), folder, "--holdout 0.01")


def write_numbers(folder, files):
    """Write rows of numbers, of which a third are copies. They have few distinct words."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for file in range(files):
        numbers = rng.integers(files * FILE_ROWS, size=FILE_ROWS)
        words = [pa.array(numbers // 1000**at % 1000).cast(pa.string()) for at in range(3)]
        texts = pc.binary_join_element_wise(*words, " ")
        pq.write_table(pa.table({"text": texts}), folder / f"{file:02}.parquet")
    return folder


def memory(folder):
    corpora = {n: write_numbers(folder / f"in-{n}", n) for n in (MEMORY_FILES, 10 * MEMORY_FILES)}
    for title, flags in {"Plain": [], "`--dedup`": ["--dedup"]}.items():
        runs = {
            f"{files * FILE_ROWS:,} rows": ours(
                corpus, folder / f"{files}", *OUTPUTS["raw"], *flags
            )
            for files, corpus in corpora.items()
        }
        show(title, best_of(runs, 1))
    check_distinct(folder / f"{MEMORY_FILES}", corpora[MEMORY_FILES], "text")


if __name__ == "__main__":
    main(__doc__, dedup, holdout, memory)
