"""Times `streamtok encode` on the corpus with llama3_1, on two cores, as a whole process.

    python benchmarks/jobs.py [speed] [scaling] [datatrove]

- speed: ids alone into parquet, against two scripts that use gigatoken and pyarrow.
- scaling: with and without offsets, on one copy of the corpus and on ten. Repeated text is
  cheaper to encode, so this shows only that time and memory grow no faster than the input.
- datatrove: its own file format, against datatrove itself.

Time is wall time, the best of three runs that are taken in turn; datatrove and the ten copies run
once. Memory is the peak of the resident memory summed over all processes. Each output is compared
with the others of its table, and streamtok's on a sample with `tokenizers`.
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
from material import CORPUS, model_path, model_text, unpack_model
from whole_process import measure

MODEL = "llama3_1"
CORES = 2
REPEATS = 3
COPIES = 10
SAMPLE_EVERY = 200
HERE = Path(__file__).parent


def from_scratch(words, output):
    """Measure Python with these arguments, which write the folder `output`."""
    shutil.rmtree(output, ignore_errors=True)
    os.sync()  # so that no run waits for the disk on behalf of the one before
    return measure(*words)


def best_of(runs):
    """`runs` holds a command and its output by name."""
    rounds = [{name: from_scratch(*run) for name, run in runs.items()} for _ in range(REPEATS)]
    return {name: min(figures[name] for figures in rounds) for name in runs}


def ours(corpus, output, *options):
    words = [corpus, "--tokenizer", model_path(MODEL), "--output", output, *options]
    return ["-m", "streamtok", "encode", *words], output


def speed(folder):
    runs = {"streamtok": ours(CORPUS, folder / "ours", "--fields", "input_ids")}
    for form in ("plain", "tuned"):
        words = [HERE / "jobs_gigatoken.py", form, CORPUS, model_path(MODEL), folder / form]
        runs[f"gigatoken and pyarrow, {form}"] = words, folder / form
    figures = best_of(runs)
    check_sample(folder / "ours")
    # gigatoken leaves out the template's first token.
    wanted = digest_of(folder / "ours", skip=1)
    check(digest_of(folder / "plain") == digest_of(folder / "tuned") == wanted, "gigatoken's")
    return figures


def scaling(folder):
    for copy in range(COPIES):
        shutil.copytree(CORPUS, folder / "copies" / f"{copy}", copy_function=os.symlink)
        (folder / "copies" / f"{copy}").chmod(0o755)
    figures = {}
    for title, options in (("Ids", ["--fields", "input_ids"]), ("Ids and offsets", [])):
        figures |= best_of({f"{title}, one copy": ours(CORPUS, folder / "one", *options)})
        ten = ours(folder / "copies", folder / "ten", *options)
        figures[f"{title}, ten copies"] = from_scratch(*ten)
        check_sample(folder / "one")
        check(checksums(folder / "ten") == checksums(folder / "one") * COPIES, "those of one copy")
    return figures


def datatrove(folder):
    figures = best_of({"streamtok": ours(CORPUS, folder / "ours", "--format", "datatrove")})
    words = [HERE / "jobs_datatrove.py", CORPUS, unpack_model(MODEL, folder), folder / "theirs"]
    figures["datatrove"] = from_scratch(words, folder / "theirs")
    ids = [
        b"".join(path.read_bytes() for path in sorted((folder / name).glob("*.ds")))
        for name in ("ours", "theirs")
    ]
    check(ids[0] == ids[1] != b"", "datatrove's")
    return figures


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
    print(f"| {title} | Seconds | Ratio | Memory, MB | Ratio | Cores busy |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (seconds, cpu_seconds, memory, _) in figures.items():
        print(
            f"| {name} | {seconds:.2f} | {seconds / first.seconds:.2f}× | {memory / 1e6:,.0f} "
            f"| {memory / first.memory:.2f}× | {cpu_seconds / seconds:.2f} |"
        )
    print(flush=True)


TABLES = {
    "speed": ("Ids into parquet", speed),
    "scaling": ("Into parquet", scaling),
    "datatrove": ("Ids into datatrove's format", datatrove),
}


def prepare():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    # pip has done this for the peers, but does not for a checkout.
    compileall.compile_dir(Path(importlib.util.find_spec("streamtok").origin).parent, quiet=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; by default all")
    names = parser.parse_args().tables or TABLES
    if unknown := set(names) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()!r}")
    prepare()
    for name in names:
        title, make = TABLES[name]
        with tempfile.TemporaryDirectory() as folder:
            show(title, make(Path(folder)))


if __name__ == "__main__":
    main()
