"""Times loading a tokenizer, and `Tokenizer.encode` on one sentence, against the reference.

    python benchmarks/latency.py [NAME ...] [--repeats N]

Each figure is CPU time, the best of three fresh processes pinned to one core, taken in turn with
the reference's. Loading runs from an unzipped tokenizer.json to the first encoding, so it includes
compiling, and the modules that compiling imports. A sentence is the mean over a first pass through
distinct English sentences, a call for each. Ids and offsets are checked in the same run.
"""

import argparse
import hashlib
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import material

LIBRARIES = ("streamtok", "tokenizers")
SENTENCES = 100 if material.QUICK else 1000
MODELS = ["gpt2", "llama3_1", "roberta-base", "mistral-v0.1", "bert-base-uncased", "t5-small"]
# How much of each encoding is read. Each use has sentences of its own, so that none is a repeat.
USES = {
    "Sentence": lambda encoding: None,
    "With `.ids`": lambda encoding: encoding.ids,
    "With `.ids`, `.offsets`": lambda encoding: (encoding.ids, encoding.offsets),
}


def english_sentences(count):
    import pyarrow.parquet as pq

    batch = next(
        pq.ParquetFile(material.CORPUS / "en-00.parquet").iter_batches(2000, None, ["text"])
    )
    found = re.findall(r"[A-Z][^.!?\n]{20,200}[.!?]", "\n".join(batch["text"].to_pylist()))
    return list(dict.fromkeys(found))[:count]


def run_case(library, path, sentences):
    """Return the seconds to load and for one sentence of each use, and a digest of the answers."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    load = importlib.import_module(library).Tokenizer.from_file
    start = time.process_time()
    tokenizer = load(path)
    tokenizer.encode("a")
    seconds = [time.process_time() - start]
    for number, read in enumerate(USES.values()):
        texts = sentences[number :: len(USES)]
        start = time.process_time()
        for text in texts:
            read(tokenizer.encode(text))
        seconds.append((time.process_time() - start) / len(texts))
    answers = [(each.ids, each.offsets) for each in map(tokenizer.encode, sentences[::10])]
    return seconds, hashlib.sha256(repr(answers).encode()).hexdigest()


def measure(path, sentences, repeats):
    """Return each library's best figures."""
    runs = {library: [] for library in LIBRARIES}
    digests = set()
    for library in LIBRARIES * repeats:
        command = [sys.executable, __file__, "--case", library, str(path)]
        output = subprocess.check_output(command, input=json.dumps(sentences), text=True)
        seconds, digest = json.loads(output)
        runs[library].append(seconds)
        digests.add(digest)
    if len(digests) != 1:
        raise SystemExit(f"{path.stem}: ids or offsets differ from the reference's")
    return [list(map(min, zip(*runs[library], strict=True))) for library in LIBRARIES]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=MODELS[:1] if material.QUICK else MODELS)
    parser.add_argument("--repeats", type=int, default=1 if material.QUICK else 3)
    parser.add_argument("--case", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.case:
        print(json.dumps(run_case(*arguments.case, json.load(sys.stdin))))
        return

    sentences = english_sentences(SENTENCES * len(USES))
    print("| Tokenizer | Load and compile, s |", *(f"{use}, µs |" for use in USES))
    print("|---" + "|--:" * (1 + len(USES)) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.names:
            path = material.unpack_model(name, Path(folder))
            load, *uses = zip(*measure(path, sentences, arguments.repeats), strict=True)
            cells = [f"{ours * 1e6:.1f} / {theirs * 1e6:.1f} |" for ours, theirs in uses]
            print(f"| {name} | {load[0]:.2f} / {load[1]:.2f} |", *cells, flush=True)


if __name__ == "__main__":
    main()
