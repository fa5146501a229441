"""Times the training of 32,000 merges with GPT-2's pipeline, and of a Unigram model with T5's.

    python benchmarks/train.py [PART]... [--reference FILE] [--quick]

speed     The whole corpus, against gigabpe, the fastest peer: the best of three, taken in turn.
peers     Every peer, once, on every 40th row. The slow ones would take minutes on all of it.
identity  Whether our merges and ids are the reference's on those rows: from the command, fed whole,
          in merged halves and through a checkpoint.
budget    The peak memory of `--memory 256MB` on the corpus and four times its distinct words, above
          that on next to no text.
unigram   32,000 pieces on one half of the English, against SentencePiece, once. Both then encode
          the other half.

Each trainer is a process of its own on two cores. Time is wall time with start-up, and memory is
the peak of the resident memory, summed over its processes. gigabpe and SentencePiece read only text
files, and get one that is made before the clock starts. gigabpe gives the ids of bytes that the
text lacks to merges, so it makes 0.1% more. SentencePiece splits words by its own rules, and starts
from characters.

With `--reference`, the merges of the whole corpus are checked too. The reference takes minutes on
that, so its tokenizer.json is kept in this file for the next time.
"""

import argparse
import json
import sys
import tempfile
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from jobs import prepare
from material import CORPUS, model_path
from tables import print_table
from whole_process import measure

import streamtok

GPT2 = model_path("gpt2")
ALPHABET = 1 + 256
BUDGET = 256_000_000
PARTS = ("speed", "peers", "identity", "budget", "unigram")
PEERS = ("gigabpe", "gigatoken", "rustbpe", "tokenizers", "SentencePiece")
READ_TEXT = ("gigabpe", "SentencePiece")
PEER_SCRIPT = Path(__file__).with_name("train_peers.py")


class Task:
    """Every so many rows of the corpus, and the tokenizers that are trained on them."""

    def __init__(self, folder, every, merges):
        folder.mkdir()
        self.folder, self.merges, self.vocab_size = folder, merges, ALPHABET + merges
        self.files = sorted(CORPUS.glob("*.parquet"))
        if every > 1:
            for path in self.files:
                rows = pq.read_table(path, columns=["text"])
                rows = rows.take(np.arange(0, len(rows), every))
                pq.write_table(rows, folder / path.name, compression="zstd")
            self.files = [folder / path.name for path in self.files]

    def batches(self):
        for path in self.files:
            yield from pq.ParquetFile(path).iter_batches(200, columns=["text"])

    @cached_property
    def text(self):
        path = self.folder / "corpus.txt"
        with path.open("w", encoding="utf-8", newline="") as file:
            for batch in self.batches():
                file.writelines(f"{row}\n" for row in batch["text"].to_pylist())
        return path

    def output(self, trainer):
        return self.folder / f"{trainer}.json"

    def run(self, trainer, inputs=None, options=()):
        print(f"{self.folder.name}: {trainer}", file=sys.stderr)
        inputs = inputs or ([self.text] if trainer in READ_TEXT else self.files)
        if trainer != "streamtok":
            return measure(PEER_SCRIPT, trainer, self.merges, self.output(trainer), *inputs)
        options = ["--like", GPT2, "--vocab-size", self.vocab_size, *options]
        return measure(
            "-m", "streamtok", "train", *inputs, *options, "--output", self.output(trainer)
        )

    def learned(self, tokenizer):
        """The merges and the ids of a tokenizer, or of its file."""
        text = tokenizer.read_text("utf-8") if isinstance(tokenizer, Path) else tokenizer.to_str()
        model = json.loads(text)["model"]
        if len(model["vocab"]) != self.vocab_size:
            raise SystemExit(f"{tokenizer} has {len(model['vocab'])} tokens, not {self.vocab_size}")
        return model["merges"], model["vocab"]


def print_times(text, figures, more_columns=None):
    """Print a row for each trainer. `more_columns` has their cells by heading."""
    more_columns, ours = more_columns or {}, figures["streamtok"].seconds
    rows = [
        [name, f"{seconds:.1f}", f"{cpu:.1f}", f"{memory / 1e6:,.0f}", f"{seconds / ours:.2f}×"]
        + [cells[row] for cells in more_columns.values()]
        for row, (name, (seconds, cpu, memory, _)) in enumerate(figures.items())
    ]
    title = f"Trainer, on {text.stat().st_size / 1e6:.0f} MB"
    headings = [title, "Seconds", "CPU seconds", "Peak MB", "Time against streamtok"]
    print_table([*headings, *more_columns], rows)


def speed(task, repeats, reference):
    names = ("streamtok", "gigabpe")
    rounds = [[*map(task.run, names)] for _ in range(repeats)]
    task.learned(task.output("gigabpe"))
    ours = task.learned(task.output("streamtok"))
    if reference and not reference.exists():
        task.run("tokenizers")
        reference.write_bytes(task.output("tokenizers").read_bytes())
    if reference and ours != task.learned(reference):
        raise SystemExit("the merges that were timed are not the reference's")
    print_times(task.text, dict(zip(names, map(min, zip(*rounds, strict=True)), strict=True)))


def peers(task):
    figures = {name: task.run(name) for name in ("streamtok", *PEERS)}
    print_times(
        task.text, {"streamtok": None} | dict(sorted(figures.items(), key=lambda row: row[1]))
    )


def identity(task):
    def fed(batches, trainer=None):
        trainer = trainer or streamtok.StreamingBpeTrainer(like=GPT2)
        for batch in batches:
            trainer.feed(batch)
        return trainer

    for name in ("streamtok", "tokenizers"):
        if not task.output(name).exists():
            task.run(name)
    batches, half = [*task.batches()], task.folder / "half.counts"
    halves = fed(batches[::2])
    halves.save(half)
    halves.merge(fed(batches[1::2]))
    resumed = fed(batches[1::2], streamtok.StreamingBpeTrainer.load(half))
    ways = {
        "By the command": task.output("streamtok"),
        "Fed whole": fed(batches).build(task.vocab_size),
        "In merged halves": halves.build(task.vocab_size),
        "Through a checkpoint": resumed.build(task.vocab_size),
    }
    expected = task.learned(task.output("tokenizers"))
    rows = [[way, "yes" if task.learned(made) == expected else "NO"] for way, made in ways.items()]
    print_table(["Trained", f"{task.merges:,} merges and all ids are the reference's"], rows, 2)
    if any(verdict == "NO" for _, verdict in rows):
        raise SystemExit("the merges differ from the reference's")


def write_random_words(path, count):
    """Write about `count` words of ten letters, of which next to none are alike."""
    rows = np.random.default_rng(0).integers(97, 123, (-(-count // 500), 500, 11), np.uint8)
    rows[:, :, 0] = ord(" ")
    table = pa.table({"text": [row.tobytes().decode() for row in rows]})
    pq.write_table(table, path, row_group_size=1000)
    return path


def budget(task):
    reports = []
    streamtok.train(task.files, ALPHABET, like=GPT2, quiet=True, on_report=reports.append)
    new_words = 4 * reports[0].words
    # Many small files keep the idle workers alive for long enough to be seen.
    little = [write_random_words(task.folder / f"{number}.parquet", 100) for number in range(50)]
    much = [*task.files, write_random_words(task.folder / "words.parquet", new_words)]
    idle, full = (task.run("streamtok", inputs, ["--memory", BUDGET]) for inputs in (little, much))
    sizes = (BUDGET, idle.memory, full.memory, full.memory - idle.memory)
    row = [f"{reports[0].words + new_words:,}", *(f"{size / 1e6:.0f}" for size in sizes)]
    print_table(["Distinct words", "Budget, MB", "Idle MB", "Peak MB", "Above idle"], [row], 0)
    if full.memory - idle.memory > BUDGET:
        raise SystemExit("the budget does not hold")


def unigram(folder, every, pieces):
    import sentencepiece

    seen, unseen = (
        pq.read_table(CORPUS / f"en-0{half}.parquet")["text"].to_pylist()[::every]
        for half in (0, 1)
    )
    text, ours, theirs = (folder / name for name in ("english.txt", "unigram.json", "unigram"))
    text.write_text("\n".join(seen), "utf-8")
    options = ["--like", model_path("t5-small"), "--vocab-size", pieces, "--output", ours]
    figures = {
        "streamtok": measure("-m", "streamtok", "train", text, *options),
        "SentencePiece": measure(PEER_SCRIPT, "SentencePiece-Unigram", pieces, theirs, text),
    }
    encodings = streamtok.Tokenizer.from_file(ours).encode_batch(unseen, add_special_tokens=False)
    peer = sentencepiece.SentencePieceProcessor(f"{theirs}.model")
    tokens = [sum(map(len, rows)) for rows in (encodings, peer.encode(unseen))]
    print_times(text, figures, {"Tokens of unseen text": [f"{count:,}" for count in tokens]})


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--reference", type=Path)
    parser.add_argument("--quick", action="store_true", help="a trial, on little text")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    if options.quick and options.reference:
        parser.error("--reference is of the whole corpus, which --quick does not read")
    if not any(CORPUS.glob("*.parquet")):
        parser.error(f"there is no corpus in {CORPUS}; set STREAMTOK_SHARED")
    prepare()
    with tempfile.TemporaryDirectory() as folder:
        sample = Task(Path(folder, "sample"), *((400, 4000) if options.quick else (40, 32_000)))
        whole = sample if options.quick else Task(Path(folder, "whole"), 1, 32_000)
        parts = {
            "speed": lambda: speed(whole, 1 if options.quick else 3, options.reference),
            "peers": lambda: peers(sample),
            "identity": lambda: identity(sample),
            "budget": lambda: budget(whole),
            "unigram": lambda: unigram(
                Path(folder), *((40, 4000) if options.quick else (1, 32_000))
            ),
        }
        for part in sorted(options.parts, key=PARTS.index):
            parts[part]()


if __name__ == "__main__":
    main()
