"""How fast `Pipeline.stream` gives packed rows, beside streaming `datasets` and gigatoken.

    python benchmarks/stream.py [--model gpt2] [--length 2048] [--rounds 3]

Each case reads the English parquet once, in a fresh process on one core. Its CPU time runs from
listing the files to the last row, with the packages imported and the tokenizer loaded. The peers
also carry their remainder, so all cases in order must give the same rows. `transformers` stops
after the first 4,000.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from itertools import islice
from pathlib import Path

import numpy as np
from material import CORPUS, QUICK, unpack_model
from tables import print_table

FILES = sorted(map(str, CORPUS.glob("en-*.parquet")))
# `transformers` would take most of a minute for all rows, so it gives only the first.
FIRST_ROWS = 100 if QUICK else 4000
MANY_EPOCHS = 2 if QUICK else 12


def eos_of(tokenizer):
    """Return the id of the last added token, which serves as the EOS."""
    return json.loads(Path(tokenizer).read_bytes())["added_tokens"][-1]["id"]


def streamtok_rows(tokenizer, length, **options):
    import streamtok

    encode = streamtok.encoder(tokenizer, eos=eos_of(tokenizer), add_special_tokens=False)
    pipe = streamtok.Pipeline(encode, streamtok.packer(length))
    return lambda: pipe.stream(FILES, **options)


def datasets_rows(tokenizer, length):
    import datasets
    from transformers import PreTrainedTokenizerFast

    encoder, rest = PreTrainedTokenizerFast(tokenizer_file=tokenizer), []
    eos = eos_of(tokenizer)

    def pack(batch):
        options = {"add_special_tokens": False, "return_attention_mask": False}
        for ids in encoder(batch["text"], **options)["input_ids"]:
            rest.extend([*ids, eos])
        rows = [rest[at : at + length] for at in range(0, len(rest) - length + 1, length)]
        del rest[: len(rows) * length]
        return {"input_ids": rows}

    def rows():
        texts = datasets.Dataset.from_parquet(FILES, columns=["text"], streaming=True)
        for row in texts.map(pack, batched=True, remove_columns="text").take(FIRST_ROWS):
            yield {"input_ids": np.array(row["input_ids"])}

    return rows


def gigatoken_rows(tokenizer, length):
    import awkward as ak
    import gigatoken
    import pyarrow.parquet as pq

    encoder = gigatoken.Tokenizer.from_json(Path(tokenizer).read_bytes())
    eos = eos_of(tokenizer)

    def strings(texts):
        """View Arrow's strings by hand, since gigatoken refuses what `ak.from_arrow` gives."""
        _, starts, data = texts.buffers()
        starts = ak.index.Index64(np.frombuffer(starts, np.int32, len(texts) + 1).astype(np.int64))
        data = ak.contents.NumpyArray(np.frombuffer(data, "u1"), parameters={"__array__": "char"})
        kind = {"__array__": "string"}
        return ak.Array(ak.contents.ListOffsetArray(starts, data, parameters=kind))

    def rows():
        rest = np.empty(0, np.uint32)
        for file in map(pq.ParquetFile, FILES):
            for group in range(file.num_row_groups):
                texts = file.read_row_group(group, ["text"], use_threads=False)["text"].chunk(0)
                lists = encoder.encode_batch(strings(texts), parallel=False).layout
                ids = np.append(rest, np.insert(lists.content.data, lists.offsets.data[1:], eos))
                full, rest = np.split(ids, [len(ids) // length * length])
                yield from ({"input_ids": row.astype(np.int64)} for row in full.reshape(-1, length))

    return rows


CASES = {
    "`stream`, in order": (streamtok_rows, {}),
    "`stream`, with a seed": (streamtok_rows, {"seed": 1}),
    "`stream`, with a seed, as one rank of 4": (
        streamtok_rows,
        {"seed": 1, "rank": 1, "world_size": 4},
    ),
    "gigatoken and pyarrow, in order": (gigatoken_rows, {}),
    "Streaming `datasets` and `transformers`, in order": (datasets_rows, {}),
}


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def run_case(name, tokenizer, length):
    """Return the speed, the peak memory, and checksums of the first rows and of all full ones."""
    prepare, options = CASES[name]
    rows, tokens, sums, checking = prepare(tokenizer, length, **options), 0, [0], 0.0
    started = time.process_time()
    for row in rows():
        tokens += len(ids := row["input_ids"])
        before = time.thread_time()
        if len(ids) == length:
            sums.append(zlib.crc32(ids, sums[-1]))
        checking += time.thread_time() - before
    speed = tokens / (time.process_time() - started - checking) / 1e6
    return speed, peak_megabytes(), sums[: FIRST_ROWS + 1][-1], sums[-1]


def run_long(tokenizer, length):
    """Return the peak memory after each epoch, and what resuming at the end of the first takes."""
    make = streamtok_rows(tokenizer, length, seed=1, epochs=None)
    count = sum(1 for _ in streamtok_rows(tokenizer, length)())
    stream, peaks, states = make(), [], []
    rows = iter(stream)
    for _ in range(MANY_EPOCHS):
        sum(1 for _ in islice(rows, count - 100))
        peaks.append(peak_megabytes())
        states.append(stream.state_dict())
    started, stream = time.process_time(), make()
    stream.load_state_dict(states[0])
    next(iter(stream))
    return peaks, time.process_time() - started, len(json.dumps(states[0]))


def in_fresh_process(*arguments):
    command = [sys.executable, __file__, "--call", json.dumps(arguments)]
    settings = os.environ | {"HF_HUB_OFFLINE": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    return json.loads(
        subprocess.run(command, env=settings, stdout=subprocess.PIPE, check=True).stdout
    )


def main(tokenizer, length, rounds):
    runs = {name: [] for name in CASES}
    for number in range(rounds):
        for name, (prepare, _) in CASES.items():
            if not (number and prepare is datasets_rows):  # it is slow, and steady
                runs[name].append(in_fresh_process("run_case", name, tokenizer, length))
    best = {name: max(results) for name, results in runs.items()}
    ours, gigatoken, transformers = (best[name][2:] for name in CASES if "in order" in name)
    if ours != gigatoken or ours[0] != transformers[0]:
        raise SystemExit("streamtok's rows are not those of its peers")
    rows = ([name, f"{speed:.1f}", memory] for name, (speed, memory, *_) in best.items())
    print_table([f"Rows of {length:,} tokens", "Million tokens a CPU second", "Peak MB"], rows)

    peaks, seconds, size = in_fresh_process("run_long", tokenizer, length)
    titles = ["Peak MB, 1 epoch", f"{len(peaks) // 2} epochs", f"{len(peaks)} epochs"]
    figures = [peaks[0], peaks[len(peaks) // 2 - 1], peaks[-1], f"{seconds:.2f}", size]
    print_table([*titles, "Resuming, CPU seconds", "State, bytes"], [figures], labels=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--length", type=int, default=2048)
    parser.add_argument("--rounds", type=int, default=1 if QUICK else 3)
    parser.add_argument("--call", type=json.loads, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.call:
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        function, *arguments = given.call
        print(json.dumps({"run_case": run_case, "run_long": run_long}[function](*arguments)))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(str(unpack_model(given.model, Path(scratch))), given.length, given.rounds)
