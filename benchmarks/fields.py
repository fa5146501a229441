"""Times the fields beside the matrix, word ids and trimmed offsets, against ids alone.

    python benchmarks/fields.py [--repeats N] [--quick]

Each figure is the CPU time of a first pass over the first six row groups of a corpus kind, in a
fresh process that has loaded its tokenizer and prepared its input. It is the best of the repeats.
The ids are checked in the same run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import material
import pyarrow.parquet as pq
from tables import print_table

MODELS = ("gpt2", "llama3_1", "qwen3")
TRIMMING_MODELS = ("roberta-base", "pythia-70m", "all-mpnet-base-v2")
FIELDS = {
    "Word ids": {"fields": ["input_ids", "word_ids"]},
    "Trimmed offsets": {"fields": ["input_ids", "offset_mapping"]},
    "Trimmed byte offsets": {"fields": ["input_ids", "offset_mapping"], "offset_unit": "byte"},
}


def run_case(names, path, kind, groups):
    """Return the MB per CPU second of plain ids and of each choice, which take turns."""
    import streamtok

    file = pq.ParquetFile(min(material.CORPUS.glob(f"{kind}*.parquet")))
    tables = [file.read_row_group(group, ["text"]).combine_chunks() for group in range(groups)]
    choices = [{"fields": ["input_ids"]}, *(FIELDS[name] for name in names)]
    encoders = [streamtok.encoder(path, truncation=False, padding=False, **c) for c in choices]
    for encode in encoders:
        encode({"text": ["a"]})
    seconds = [0.0] * len(encoders)
    for table in tables:
        ids = []
        for number, encode in enumerate(encoders):
            start = time.process_time()
            result = encode(table)
            seconds[number] += time.process_time() - start
            ids.append(zlib.crc32(result["input_ids"].chunk(0).values.to_numpy()))
            del result
        if len(set(ids)) > 1:
            raise SystemExit(f"{path}: the ids depend on the fields")
    size = sum(table["text"].chunk(0).buffers()[2].size for table in tables)
    return [size / each / 1e6 for each in seconds]


def rows_of(models, names, ratio, folder, options):
    """Yield a row for each tokenizer and kind of text, with `ratio` of each speed and the plain."""
    cells = [(model, kind) for model in models for kind in material.KINDS]
    for model, kind in cells[:1] if options.quick else cells:
        path = str(material.unpack_model(model, folder))
        case = json.dumps([names, path, kind, 1 if options.quick else 6])
        runs = [
            json.loads(subprocess.check_output([sys.executable, __file__, "--case", case]))
            for _ in range(1 if options.quick else options.repeats)
        ]
        plain, *others = map(max, zip(*runs, strict=True))
        figures = (f"{speed:.0f} ({ratio(speed, plain):.2f})" for speed in others)
        yield model, material.KINDS[kind], f"{plain:.0f}", *figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--quick", action="store_true", help="one small cell of each table")
    parser.add_argument("--case", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.case:
        print(json.dumps(run_case(*options.case)))
        return
    words, *offsets = FIELDS
    tables = {
        "Word ids through `encoder`, in MB/s and as a multiple of the time": (
            MODELS,
            [words],
            lambda speed, plain: plain / speed,
        ),
        "Trimmed offsets, in MB/s and as a share of the speed": (
            TRIMMING_MODELS,
            offsets,
            lambda speed, plain: speed / plain,
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        for title, (models, names, ratio) in tables.items():
            print(f"{title} of ids alone:\n")
            rows = rows_of(models, names, ratio, Path(folder), options)
            print_table(["Tokenizer", "Text", "Ids alone", *names], rows, labels=2)


if __name__ == "__main__":
    main()
