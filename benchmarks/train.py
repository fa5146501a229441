"""Times the training of 32,000 merges with GPT-2's pipeline on the whole corpus.

    python benchmarks/train.py [speed] [identity] [budget] [--reference FILE]

speed     Each trainer in a process of its own on two cores: wall time, start-up included, and
          peak resident memory summed over its processes, so pages that workers share count once
          for each. gigabpe reads only text files, and gets one that is made before the clock
          starts. The others read the parquet files. The two fast ones take the best of three.
          gigabpe gives the ids of bytes that the text lacks to merges, so it makes 0.1% more.
identity  Whether our merges and ids are the reference's: from the command, fed whole, in merged
          halves and through a checkpoint.
budget    The peak memory of `--memory 256MB` on the corpus and ten times its distinct words, above
          that of the same processes on next to no text.

`--reference` keeps the reference's tokenizer.json in a file. If the file is there already, the
reference is not run and not timed.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from material import CORPUS, model_path, row_groups
from whole_process import measure

import streamtok

FILES = sorted(CORPUS.glob("*.parquet"))
GPT2 = model_path("gpt2")
MERGES = 32_000
VOCAB_SIZE = 1 + 256 + MERGES
CORES = 2
REPEATS = 3
BUDGET = 256_000_000
PARTS = ("speed", "identity", "budget")


def ours(output, inputs, *options):
    options = ["--like", GPT2, "--vocab-size", VOCAB_SIZE, "--output", output, *options]
    return measure("-m", "streamtok", "train", *inputs, *options)


def peer(name, output, inputs):
    return measure(Path(__file__).with_name("train_peers.py"), name, MERGES, output, *inputs)


def learned(tokenizer):
    """The merges and the ids of a tokenizer, or of its file."""
    text = tokenizer.read_text("utf-8") if isinstance(tokenizer, Path) else tokenizer.to_str()
    model = json.loads(text)["model"]
    if len(model["vocab"]) != VOCAB_SIZE:
        raise SystemExit(f"{tokenizer} has {len(model['vocab'])} tokens, and not {VOCAB_SIZE}")
    return model["merges"], model["vocab"]


def speed(folder, reference):
    text = folder / "corpus.txt"
    with text.open("w", encoding="utf-8", newline="") as file:
        for table in row_groups():
            file.writelines(f"{row}\n" for row in table["text"].to_pylist())
    rounds = [
        (ours(folder / "ours.json", FILES), peer("gigabpe", folder / "gigabpe.json", [text]))
        for _ in range(REPEATS)
    ]
    best, gigabpe = map(min, zip(*rounds, strict=True))
    figures = {"streamtok": best, "gigabpe": gigabpe, "rustbpe": peer("rustbpe", "", FILES)}
    if not reference.exists():
        figures["tokenizers"] = peer("tokenizers", reference, FILES)
    learned(folder / "gigabpe.json")
    if learned(folder / "ours.json") != learned(reference):
        raise SystemExit("the merges that were timed are not the reference's")

    print("| Trainer | Seconds | CPU seconds | Peak MB | Time against streamtok |")
    print("|---|--:|--:|--:|--:|")
    for name, (seconds, cpu_seconds, memory, _) in figures.items():
        cells = f"{seconds:.1f} | {cpu_seconds:.1f} | {memory / 1e6:,.0f}"
        print(f"| {name} | {cells} | {seconds / best.seconds:.2f}× |")


def identity(folder, reference):
    def fed(tables, trainer=None):
        trainer = trainer or streamtok.StreamingBpeTrainer(like=GPT2)
        for table in tables:
            trainer.feed(table)
        return trainer

    if not reference.exists():
        peer("tokenizers", reference, FILES)
    if not (folder / "ours.json").exists():
        ours(folder / "ours.json", FILES)
    tables = row_groups()
    halves = fed(tables[::2])
    halves.save(folder / "half.counts")
    halves.merge(fed(tables[1::2]))
    resumed = fed(tables[1::2], streamtok.StreamingBpeTrainer.load(folder / "half.counts"))
    ways = {
        "By the command": folder / "ours.json",
        "Fed whole": fed(tables).build(VOCAB_SIZE),
        "In merged halves": halves.build(VOCAB_SIZE),
        "Through a checkpoint": resumed.build(VOCAB_SIZE),
    }
    same = {way: learned(tokenizer) == learned(reference) for way, tokenizer in ways.items()}

    print(f"| Trained | {MERGES:,} merges and all ids are the reference's |\n|---|---|")
    for way, is_same in same.items():
        print(f"| {way} | {'yes' if is_same else 'NO'} |")
    if not all(same.values()):
        raise SystemExit("the merges differ from the reference's")


def write_random_words(path, count):
    """Write about `count` words of ten letters, of which next to none are alike."""
    rows = np.random.default_rng(0).integers(97, 123, (-(-count // 500), 500, 11), np.uint8)
    rows[:, :, 0] = ord(" ")
    table = pa.table({"text": [row.tobytes().decode() for row in rows]})
    pq.write_table(table, path, row_group_size=1000)
    return path


def budget(folder):
    reports = []
    streamtok.train(FILES, VOCAB_SIZE - MERGES, like=GPT2, quiet=True, on_report=reports.append)
    new_words = 10 * reports[0].words
    # Many small files keep the idle workers alive for long enough to be seen.
    little = [write_random_words(folder / f"{number}.parquet", 100) for number in range(900)]
    much = [*FILES, write_random_words(folder / "words.parquet", new_words)]
    idle, full = (ours(folder / "t.json", inputs, "--memory", BUDGET) for inputs in (little, much))

    # The workers have ended when the merges start, so each phase has an idle size of its own.
    phases = {
        "All processes": (idle.memory, full.memory),
        "The largest, which merges": (idle.largest_process, full.largest_process),
    }
    title = f"{reports[0].words + new_words:,} words in {BUDGET / 1e6:.0f} MB"
    print(f"| {title} ({full.seconds:.0f} s) | Idle MB | Peak MB | Above idle |\n|---|--:|--:|--:|")
    for name, (low, high) in phases.items():
        print(f"| {name} | {low / 1e6:.0f} | {high / 1e6:.0f} | {(high - low) / 1e6:.0f} |")
    if any(high - low > BUDGET for low, high in phases.values()):
        raise SystemExit("the budget does not hold")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--reference", type=Path)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    if not FILES:
        parser.error(f"there is no corpus in {CORPUS}; set STREAMTOK_SHARED")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        reference = options.reference or folder / "reference.json"
        parts = {
            "speed": lambda: speed(folder, reference),
            "identity": lambda: identity(folder, reference),
            "budget": lambda: budget(folder),
        }
        for part in options.parts:
            parts[part]()
            print(flush=True)


if __name__ == "__main__":
    main()
