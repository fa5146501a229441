"""Times `dataset.map` with `streamtok.encoder`: gpt2 with offsets, on one file of English.

    python benchmarks/map.py

Batched with two processes, it is set against `transformers`; unbatched, against a function that
returns a constant. Each figure is the wall time of one `map` call in a fresh process, from a
memory-mapped dataset to a cache file: hashing the function, starting workers and writing included.
The tokenizer is loaded before the clock starts. Each map's output is checked.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import material
from tables import print_table

MODEL = "gpt2"
CORPUS = material.CORPUS / "en-00.parquet"
BATCHED = {"batched": True, "num_proc": 2}
# `transformers` and its rival get this share of the file.
SHARE = 1 / 4


def measure(cases, share=1):
    """Return the size of the text in MB, and the best time of each map in seconds."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.read_table(CORPUS)
    table = table.slice(0, int(len(table) * share))
    figures = {}
    digests = set()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source.arrow")
        with pa.ipc.new_stream(source, table.schema) as writer:
            writer.write_table(table, max_chunksize=1000)
        for case in cases:
            command = [sys.executable, __file__, "--case", case, "--source", source]
            seconds, digest = json.loads(subprocess.check_output(command))
            figures[case] = min(seconds, figures.get(case, seconds))
            digests.add(digest)
    if len(digests - {None}) != 1:
        raise SystemExit("the maps disagree on ids or offsets")
    return table["text"].nbytes / 1e6, figures


def run_case(case, source):
    """Return the time of one map, and a digest of its ids and offsets."""
    import datasets

    datasets.disable_progress_bars()
    dataset = datasets.Dataset.from_file(source)
    function = make_function(case)
    options = BATCHED if case in ("batched", "transformers") else {}
    start = time.perf_counter()
    mapped = dataset.map(function, load_from_cache_file=False, **options)
    seconds = time.perf_counter() - start
    digest = None
    if case != "constant":
        check_sample(mapped)
        digest = digest_of(mapped.data.table)
    for cache in mapped.cache_files:
        os.remove(cache["filename"])
    return seconds, digest


def make_function(case):
    if case == "constant":
        return lambda row: {"constant": 1}
    if case == "transformers":
        from transformers import PreTrainedTokenizerFast

        peer = PreTrainedTokenizerFast(tokenizer_object=reference())
        options = {"return_offsets_mapping": True, "return_attention_mask": False}
        return lambda batch: peer(batch["text"], return_token_type_ids=False, **options)
    import streamtok

    return streamtok.encoder(material.model_path(MODEL))


def reference():
    import tokenizers

    return tokenizers.Tokenizer.from_str(material.model_text(MODEL))


def check_sample(mapped):
    tokenizer = reference()
    for row in mapped.select(range(0, len(mapped), max(len(mapped) // 50, 1))):
        wanted = tokenizer.encode(row["text"])
        found = row["input_ids"], [tuple(span) for span in row["offset_mapping"]]
        if found != (wanted.ids, wanted.offsets):
            raise SystemExit("ids or offsets differ from the reference's")


def digest_of(table):
    """Digest the values alone, whatever their integer type and chunks."""
    import pyarrow.compute as pc

    ids, spans = table["input_ids"], table["offset_mapping"]
    digest = hashlib.sha256()
    for values in (pc.list_value_length(ids), pc.list_flatten(ids), pc.list_flatten(spans, True)):
        for chunk in values.chunks:
            digest.update(chunk.cast("int32").to_numpy())
    return digest.hexdigest()


def show(title, seconds):
    first = next(iter(seconds.values()))
    rows = ([name, f"{each:.2f}", f"{each / first:.2f}×"] for name, each in seconds.items())
    print_table([title, "Seconds", "Ratio"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--case", help=argparse.SUPPRESS)
    parser.add_argument("--source", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.case:
        print(json.dumps(run_case(arguments.case, arguments.source)))
        return
    size, seconds = measure(["batched", "transformers", "batched"], SHARE)
    show(
        f"Batched, `num_proc=2`, {size:.0f} MB",
        {"streamtok": seconds["batched"], "`transformers`": seconds["transformers"]},
    )
    size, seconds = measure(["constant", "unbatched", "batched"])
    show(
        f"{size:.0f} MB",
        {
            "A constant, unbatched": seconds["constant"],
            "streamtok, unbatched": seconds["unbatched"],
            "streamtok, batched, `num_proc=2`": seconds["batched"],
        },
    )


if __name__ == "__main__":
    main()
