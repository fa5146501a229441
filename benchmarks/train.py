"""Times the training of 32,000 merges with GPT-2's pipeline on the whole corpus.

    python benchmarks/train.py [speed] [identity] [budget] [--repeats N] [--reference FILE]

speed     Each trainer in a process of its own on two cores: wall time, start-up included, and
          peak resident memory summed over its processes. gigabpe reads only text files, so it
          gets one that is made before the clock starts. The others read the parquet files.
identity  Whether our merges are the reference's: from the command, fed whole, in merged halves
          and through a checkpoint.
budget    The peak memory of `--memory 256MB` on ten times the corpus's distinct words, above that
          of the same processes on next to no text.

The reference takes minutes, so it runs once. `--reference` keeps its tokenizer.json in a file, and
if the file is there already, the reference is not run and not timed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

SHARED = Path(os.environ.get("STREAMTOK_SHARED", Path(__file__).resolve().parents[2] / "shared"))
CORPUS = sorted((SHARED / "corpus").glob("*.parquet"))
GPT2 = SHARED / "tokenizers" / "models" / "gpt2.json.gz"
GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
SPECIALS = ["<|endoftext|>"]
MERGES = 32_000
VOCAB_SIZE = len(SPECIALS) + 256 + MERGES
CORES = 2
BUDGET_MEGABYTES = 256


def measure_speed(reference, repeats=3):
    """Return each trainer's best seconds and its megabytes, and ours against the fastest peer."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        text, output = Path(folder, "corpus.txt"), Path(folder, "tokenizer.json")
        with text.open("w", encoding="utf-8", newline="") as file:
            file.writelines(f"{row}\n" for row in _rows())
        commands = {
            "streamtok": _our_command(CORPUS, output),
            "gigabpe": _peer_command("gigabpe", text, output),
            "rustbpe": _peer_command("rustbpe"),
        }
        for name in list(commands) * repeats:
            run = _watch(commands[name])
            figures[name] = min(run, figures.get(name, run), key=lambda run: run["seconds"])
    if not reference.exists():
        figures["tokenizers"] = _watch(_peer_command("tokenizers", reference))
    ours = figures["streamtok"]
    peer = min(figures.keys() - {"streamtok"}, key=lambda name: figures[name]["seconds"])
    return {
        "trainers": figures,
        "fastest_peer": peer,
        "speed_ratio": figures[peer]["seconds"] / ours["seconds"],
        "memory_ratio": ours["megabytes"] / figures[peer]["megabytes"],
    }


def measure_identity(reference):
    """Return, for each way to train, whether the merges and ids are the reference's."""
    import streamtok

    if not reference.exists():
        subprocess.run(_peer_command("tokenizers", reference), check=True)
    expected = streamtok.Tokenizer.from_file(reference).model
    assert len(expected.merges) == MERGES

    def fed(batches, trainer=None):
        trainer = trainer or streamtok.StreamingBpeTrainer(like=GPT2)
        for batch in batches:
            trainer.feed(batch)
        return trainer

    batches = list(_batches())
    first, second = batches[: len(batches) // 2], batches[len(batches) // 2 :]
    with tempfile.TemporaryDirectory() as folder:
        output, checkpoint = Path(folder, "tokenizer.json"), Path(folder, "half.counts")
        subprocess.run(_our_command(CORPUS, output), check=True)
        halves = fed(first)
        halves.save(checkpoint)
        halves.merge(fed(second))
        resumed = fed(second, streamtok.StreamingBpeTrainer.load(checkpoint))
        tokenizers = {
            "command": streamtok.Tokenizer.from_file(output),
            "whole": fed(batches).build(VOCAB_SIZE),
            "halves": halves.build(VOCAB_SIZE),
            "checkpoint": resumed.build(VOCAB_SIZE),
        }
    return {
        way: (tokenizer.model.merges, tokenizer.model.vocab) == (expected.merges, expected.vocab)
        for way, tokenizer in tokenizers.items()
    }


def measure_budget():
    """Return the megabytes above idle on the corpus and ten times its number of new words."""
    import streamtok

    reports = []
    streamtok.train(CORPUS, VOCAB_SIZE - MERGES, like=GPT2, quiet=True, on_report=reports.append)
    new_words = 10 * reports[0].words
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "tokenizer.json")
        # Many small files keep the idle workers alive for long enough to be seen.
        inputs = {
            "idle": [_random_words(Path(folder, f"{n}.parquet"), 1000, 0) for n in range(300)],
            "full": [*CORPUS, _random_words(Path(folder, "words.parquet"), new_words, 1)],
        }
        idle, full = (
            _watch([*_our_command(files, output), "--memory", f"{BUDGET_MEGABYTES}MB"])
            for files in inputs.values()
        )
    # Workers have ended when the merges start, so each phase has an idle size of its own.
    above = max(full[key] - idle[key] for key in ("megabytes", "largest_process_megabytes"))
    return {
        "corpus_words": reports[0].words,
        "new_words": new_words,
        "idle": idle,
        "full": full,
        "megabytes_above_idle": above,
        "holds": above <= BUDGET_MEGABYTES,
    }


def _batches():
    import pyarrow.parquet as pq

    for path in CORPUS:
        yield from pq.ParquetFile(path).iter_batches(1000, columns=["text"])


def _rows():
    return (row for batch in _batches() for row in batch["text"].to_pylist())


def _random_words(path, count, seed):
    """Write about `count` words of ten letters, of which next to none are alike."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = np.random.default_rng(seed).integers(97, 123, (-(-count // 500), 500, 11), np.uint8)
    rows[:, :, 0] = ord(" ")
    table = pa.table({"text": [row.tobytes().decode() for row in rows]})
    pq.write_table(table, path, row_group_size=1000)
    return path


def _our_command(inputs, output):
    options = ["--like", GPT2, "--vocab-size", str(VOCAB_SIZE), "--workers", str(CORES)]
    return [sys.executable, "-m", "streamtok", "train", *inputs, *options, "--output", output]


def _peer_command(name, *paths):
    return [sys.executable, __file__, "--peer", name, *paths]


def _watch(command):
    """Run a command on two cores, and sample the resident memory of all its processes."""
    import psutil

    cores = sorted(os.sched_getaffinity(0))[:CORES]
    start, peak, largest = time.perf_counter(), 0, 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(
            command, stderr=log, preexec_fn=lambda: os.sched_setaffinity(0, cores)
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                sizes = [p.memory_info().rss for p in [process, *process.children(recursive=True)]]
                peak, largest = max(peak, sum(sizes)), max(largest, *sizes)
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{command} failed:\n{log.read().decode()}")
    return {"seconds": seconds, "megabytes": peak / 1e6, "largest_process_megabytes": largest / 1e6}


def _train_gigabpe(text, output):
    import gigabpe

    options = {"special_tokens": SPECIALS, "pretokenizer": "bytelevel", "threads": CORES}
    gigabpe.train_tokenizer([text], VOCAB_SIZE, output, **options)


def _train_rustbpe():
    import rustbpe

    rustbpe.Tokenizer().train_from_iterator(_rows(), 256 + MERGES, pattern=GPT2_PATTERN)


def _train_tokenizers(output):
    os.environ["TOKENIZERS_PARALLELISM"] = "true"
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=VOCAB_SIZE,
        special_tokens=SPECIALS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator((batch["text"].to_pylist() for batch in _batches()), trainer)
    tokenizer.save(output)


_PEERS = {"gigabpe": _train_gigabpe, "rustbpe": _train_rustbpe, "tokenizers": _train_tokenizers}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["speed", "identity", "budget"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--reference", type=Path)
    parser.add_argument("--peer", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        name, *paths = options.peer
        return _PEERS[name](*paths)
    if not CORPUS:
        parser.error(f"there is no corpus in {SHARED}; set STREAMTOK_SHARED")
    with tempfile.TemporaryDirectory() as folder:
        reference = options.reference or Path(folder, "reference.json")
        parts = {
            "speed": lambda: measure_speed(reference, options.repeats),
            "identity": lambda: measure_identity(reference),
            "budget": measure_budget,
        }
        if unknown := set(options.parts) - set(parts):
            parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(parts)}")
        print(json.dumps({name: parts[name]() for name in options.parts}, indent=2))


if __name__ == "__main__":
    main()
