"""How fast `windows` opens and reads, beside datatrove's dataset, and how fast `mix` runs.

    python benchmarks/windows.py [--length 2048] [--shards 10000]

Reading is in CPU time on one core, in a shuffled order, from files that are in the page cache.
"""

import argparse
import json
import pickle
import random
import shutil
import tempfile
import time
import warnings
from pathlib import Path

from material import CORPUS, QUICK, unpack_model
from tables import print_table

import streamtok
from streamtok.shards import FORMATS
from streamtok.shards.records import load_manifest
from streamtok.storage.folder import Folder

SECONDS = 0.02 if QUICK else 0.3


def speed(data, length, order):
    """Millions of tokens a CPU second: the best of three runs."""
    best = 0
    for _ in range(3):
        started, count = time.process_time(), 0
        while (spent := time.process_time() - started) < SECONDS:
            for _ in range(20):
                data[order[count % len(order)]]
                count += 1
        best = max(best, count * length / spent / 1e6)
    return best


def datatrove_speeds(folder, length):
    from datatrove.utils.dataset import DatatroveFolderDataset

    eos = {"return_positions": True, "positions_from_eos_token_id": 50256}
    kinds = {
        "ids alone": {},
        "positions from EOS": eos,
        "positions from its index": {"return_positions": True},
    }
    for name, options in kinds.items():
        data = DatatroveFolderDataset(str(folder), length - 1, filename_pattern="*.ds", **options)
        order = random.Random(0).sample(range(len(data)), len(data))
        yield f"datatrove, {name}", speed(data, length, order)


def copy_shards(small, folder, count):
    """Make a folder of `count` copies of one shard, faster than a job would."""
    manifest = load_manifest(Folder.at(small))
    (input,), (shard,) = manifest.inputs, manifest.shards
    shutil.copytree(small / ".streamtok", folder / ".streamtok")
    manifest.inputs, manifest.shards = [], []
    for number in range(count):
        name = f"{number:06}"
        files = [file._replace(name=name + Path(file.name).suffix) for file in shard.files]
        for old, new in zip(shard.files, files, strict=True):
            (folder / new.name).hardlink_to(small / old.name)
        manifest.inputs.append(input._replace(name=name))
        manifest.shards.append(shard._replace(name=name, source=name, files=tuple(files)))
    (folder / ".streamtok/manifest.json").write_bytes(manifest.to_bytes())


def main(folder, length, shards):
    options = {"tokenizer": unpack_model("gpt2", folder), "eos": 50256, "fields": "input_ids"}
    for name, pattern in {"web": "en-*", "code": "code*"}.items():
        streamtok.encode_files(str(CORPUS / pattern), folder / name, format="megatron", **options)
    weights = {folder / "web": 0.7, folder / "code": 0.3}

    rows = []
    for format in FORMATS:
        started = time.process_time()
        report = streamtok.mix(weights, folder / format, format=format, workers=1)
        mixing = report.tokens / (time.process_time() - started) / 1e6
        data = streamtok.windows(folder / format, length, seed=1)
        reading = speed(data, length, range(len(data)))
        rows.append([f"`windows`, {format}", f"{reading:.0f}", f"{mixing:.0f}"])
    for format in (name for name, each in FORMATS.items() if each.stores_labels):
        labelled = options | {"fields": "input_ids,labels", "format": format}
        streamtok.encode_files(str(CORPUS / "en-*"), folder / f"labelled-{format}", **labelled)
        data = streamtok.windows(folder / f"labelled-{format}", length, seed=1)
        reading = speed(data, length, range(len(data)))
        rows.append([f"`windows` with labels, {format}", f"{reading:.0f}", ""])
    for name, reading in datatrove_speeds(folder / "datatrove", length):
        rows.append([name, f"{reading:.0f}", ""])
    print_table([f"Windows of {length:,} tokens", "Reading", "`mix` into this format"], rows)

    line = json.dumps({"text": "A short document. " * 50}) + "\n"
    (folder / "small.jsonl").write_text(line * 100)
    streamtok.encode_files(folder / "small.jsonl", folder / "small", format="megatron", **options)
    copy_shards(folder / "small", folder / "many", shards)
    rows = []
    for name, sources in {"2 sources": weights, f"{shards:,} shards": folder / "many"}.items():
        started = time.process_time()
        data = streamtok.windows(sources, length, tokens=10**13)
        data[len(data) - 1]
        seconds, size = time.process_time() - started, len(pickle.dumps(data))
        first = speed(data, length, range(len(data)))
        for index in range(3 * shards):
            data[index]
        later = speed(data, length, range(len(data)))
        rows.append([name, f"{seconds * 1000:.0f}", f"{size:,}", f"{first:.0f}", f"{later:.0f}"])
    titles = ["`tokens=10**13`", "Opening, ms", "Pickle, bytes", "Reading at first", "Later"]
    print_table(titles, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, default=2048)
    parser.add_argument("--shards", type=int, default=100 if QUICK else 10_000)
    warnings.filterwarnings("ignore", ".* is repeated")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
