"""Times `streamtok encode` on the corpus with llama3_1, on two cores, as a whole process.

    python benchmarks/jobs.py [speed] [scaling] [datatrove]

- speed: ids alone into parquet, against two scripts that use gigatoken and pyarrow.
- scaling: with offsets, on one copy of the corpus and on several. Repeated text is cheaper to
  encode, so this shows only that time and memory grow no faster than the input.
- datatrove: its own file format, against datatrove itself, on a sample.

Each output is compared with the others of its table, and streamtok's on a sample with `tokenizers`.
"""

import argparse
import compileall
import hashlib
import importlib.util
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from material import CORPUS, QUICK, megabytes, model_path, model_text, unpack_model, write_sample
from tables import print_table
from whole_process import measure

MODEL = "llama3_1"
CORES = 2
REPEATS = 1 if QUICK else 3
COPIES = 5
DATATROVE_EVERY = 10
SAMPLE_EVERY = 200
HERE = Path(__file__).parent


def from_scratch(words, output):
    """Measure Python with these arguments, which write the folder `output`."""
    shutil.rmtree(output, ignore_errors=True)
    os.sync()  # so that no run waits for the disk on behalf of the one before
    return measure(*words)


def best_of(runs, repeats=REPEATS):
    """`runs` holds a command and its output by name."""
    rounds = [{name: from_scratch(*run) for name, run in runs.items()} for _ in range(repeats)]
    return {name: min(figures[name] for figures in rounds) for name in runs}


def ours(corpus, output, *options):
    words = [corpus, "--tokenizer", model_path(MODEL), "--output", output, *options]
    return ["-m", "streamtok", "encode", *words], output


def speed(folder):
    runs = {"streamtok": ours(CORPUS, folder / "ours", "--fields", "input_ids")}
    for form in ("tuned", "plain"):
        words = [HERE / "jobs_gigatoken.py", form, CORPUS, model_path(MODEL), folder / form]
        runs[f"gigatoken and pyarrow, {form}"] = words, folder / form
    figures = best_of(runs)
    check_sample(folder / "ours")
    # gigatoken leaves out the template's first token.
    wanted = digest_of(folder / "ours", skip=1)
    check(digest_of(folder / "plain") == digest_of(folder / "tuned") == wanted, "gigatoken's")
    show("Ids into parquet", figures)


def scaling(folder):
    for copy in range(COPIES):
        shutil.copytree(CORPUS, folder / "copies" / f"{copy}", copy_function=shutil.copyfile)
        (folder / "copies" / f"{copy}").chmod(0o755)
    figures = {
        "One copy": from_scratch(*ours(CORPUS, folder / "one")),
        f"{COPIES} copies": from_scratch(*ours(folder / "copies", folder / "all")),
    }
    check_sample(folder / "one")
    check(checksums(folder / "all") == checksums(folder / "one") * COPIES, "those of one copy")
    show("Ids and offsets into parquet", figures)


def datatrove(folder):
    sample = write_sample(folder / "sample", DATATROVE_EVERY)
    words = [HERE / "jobs_datatrove.py", sample, unpack_model(MODEL, folder), folder / "theirs"]
    figures = {
        "streamtok": from_scratch(*ours(sample, folder / "ours", "--format", "datatrove")),
        "datatrove": from_scratch(words, folder / "theirs"),
    }
    ids = [
        b"".join(path.read_bytes() for path in sorted((folder / name).glob("*.ds")))
        for name in ("ours", "theirs")
    ]
    check(ids[0] == ids[1] != b"", "datatrove's")
    show(f"{megabytes(sample):.0f} MB into datatrove's format", figures)


def check(same, theirs):
    if not same:
        raise SystemExit(f"streamtok's tokens are not {theirs}")


def check_sample(output):
    import tokenizers

    def sample(path):
        table = pq.read_table(path)
        return table.take(np.arange(0, len(table), SAMPLE_EVERY)).to_pylist()

    reference = tokenizers.Tokenizer.from_str(model_text(MODEL))
    for source, row in zip(sample(CORPUS), sample(output), strict=True):
        wanted = reference.encode(source["text"])
        offsets = list(map(tuple, row.get("offset_mapping", wanted.offsets)))
        check((row["input_ids"], offsets) == (wanted.ids, wanted.offsets), "the reference's")


def digest_of(output, skip=0):
    """Digest all ids and row lengths, however they are divided into files."""
    ids, lengths = hashlib.sha256(), hashlib.sha256()
    for path in sorted(output.glob("*.parquet")):
        rows = pc.list_slice(pq.read_table(path, columns=["input_ids"])["input_ids"], skip)
        ids.update(pc.list_flatten(rows).to_numpy())
        lengths.update(pc.list_value_length(rows).to_numpy())
    return ids.digest(), lengths.digest()


def checksums(output):
    shards = json.loads((output / ".streamtok" / "manifest.json").read_bytes())["shards"]
    return [file["sha256"] for shard in shards for file in shard["files"]]


def show(title, figures):
    first = next(iter(figures.values()))
    rows = [
        [
            name,
            f"{seconds:.2f}",
            f"{seconds / first.seconds:.2f}×",
            f"{memory / 1e6:,.0f}",
            f"{memory / first.memory:.2f}×",
            f"{cpu_seconds / seconds:.2f}",
        ]
        for name, (seconds, cpu_seconds, memory, _) in figures.items()
    ]
    print_table([title, "Seconds", "Ratio", "Memory, MB", "Its ratio", "Cores busy"], rows)


def prepare():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    # pip has done this for the peers, but does not for a checkout.
    compileall.compile_dir(Path(importlib.util.find_spec("streamtok").origin).parent, quiet=2)


def main(description, *tables):
    """Call the functions that the command line names, or all, each with an empty folder."""
    by_name = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(by_name)}; by default all")
    names = parser.parse_args().tables or by_name
    if unknown := set(names) - set(by_name):
        parser.error(f"there is no table {unknown.pop()!r}")
    prepare()
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            by_name[name](Path(folder))


if __name__ == "__main__":
    main(__doc__, speed, scaling, datatrove)
