"""Times `streamtok encode` on the corpus in each input form, with llama3_1 on two cores.

    python benchmarks/formats.py [forms] [files] [columns] [document] [--keep FOLDER]

- forms: one file of each form into `--format raw`, against gigatoken's `encode_files` and `tofile`.
  The limit is the same job with an encoder that does no work, and gives as many ids.
- files: the corpus as 2,000 small files, against one file.
- columns: 2,000 rows with 200 and with 2,000 other columns.
- document: the memory that one document of 300 MB takes.

Time is the wall time of the whole process, the best of several runs that are taken in turn.
"""

import argparse
import hashlib
import math
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from corpus_forms import FORMS, json_lines, texts, write_form
from jobs import HERE, MODEL, best_of, check, from_scratch, prepare, show
from material import unpack_model
from whole_process import measure

FILES = 2000
ROWS = 2000
DOCUMENT_BYTES = 300_000_000
# gigatoken adds no template.
RAW = ["--format", "raw", "--no-add-special-tokens"]


def ours(folder, source, name, *options, program=("-m", "streamtok")):
    words = [source, "--tokenizer", folder / f"{MODEL}.json", "--output", folder / name, *options]
    return [*program, "encode", *words], folder / name


def digest(output):
    ids = hashlib.sha256()
    for path in sorted(output.glob("*.bin")):
        ids.update(path.read_bytes())
    return ids.digest()


def forms(folder):
    print(
        "| Input | streamtok, s | gigatoken, s | Lead | Only reading and writing, s | Memory, MB |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    leads, seconds = [], {}
    for form, (name, _) in FORMS.items():
        source = folder / name if (folder / name).exists() else write_form(form, folder)
        runs = {
            "ours": ours(folder, source, "ours", *RAW),
            "limit": ours(folder, source, "limit", *RAW, program=[HERE / "formats_limit.py"]),
        }
        if form == "CSV":  # gigatoken reads none
            runs["parquet"] = ours(folder, folder / FORMS["Parquet"][0], "theirs", *RAW)
        else:
            script = HERE / "formats_gigatoken.py"
            runs["theirs"] = (
                [script, source, folder / f"{MODEL}.json", folder / "theirs"],
                folder / "theirs",
            )
        figures = best_of(runs)
        check(digest(folder / "ours") == digest(folder / "theirs"), f"the peer's for {form}")
        seconds = {name: each.seconds for name, each in figures.items()}
        peer = "none | none"
        if "theirs" in seconds:
            leads.append(seconds["theirs"] / seconds["ours"])
            peer = f"{seconds['theirs']:.2f} | {leads[-1]:.2f}"
        memory = figures["ours"].memory / 1e6
        print(
            f"| {form} | {seconds['ours']:.2f} | {peer} | {seconds['limit']:.2f} | {memory:,.0f} |",
            flush=True,
        )
    print(f"\nThe geometric mean of the lead is {math.prod(leads) ** (1 / len(leads)):.2f}.")
    print(f"CSV takes {seconds['ours'] / seconds['parquet']:.2f} times the time of parquet.\n")


def files(folder):
    rows = texts()
    (folder / "small").mkdir(exist_ok=True)
    for number in range(FILES):
        share = rows[number * len(rows) // FILES : (number + 1) * len(rows) // FILES]
        (folder / "small" / f"{number:04}.jsonl").write_bytes(
            json_lines({"text": t} for t in share)
        )
    (folder / "one.jsonl").write_bytes(json_lines({"text": text} for text in rows))
    runs = {
        "One file": ours(folder, folder / "one.jsonl", "one", *RAW),
        f"{FILES:,} files, `--coalesce`": ours(
            folder, folder / "small", "shared", *RAW, "--coalesce"
        ),
        f"{FILES:,} files": ours(folder, folder / "small", "apart", *RAW),
    }
    show("JSON Lines into raw ids", best_of(runs))
    check(len({digest(output) for _, output in runs.values()}) == 1, "those of one file")
    written = sum(path.is_file() for path in (folder / "shared").rglob("*"))
    print(f"With `--coalesce` the folder holds {written} files, its records included.\n")


def columns(folder):
    rng, runs = np.random.default_rng(0), {}
    for count in (200, 2000):
        others = {f"score_{number}": rng.random(ROWS) for number in range(count)}
        pq.write_table(pa.table({"text": texts()[:ROWS], **others}), folder / f"{count}.parquet")
        runs[f"{count:,} columns"] = ours(folder, folder / f"{count}.parquet", f"wide-{count}")
    show(f"{ROWS:,} rows, parquet into parquet", best_of(runs))


def document(folder):
    text = "\n".join(texts()).encode()
    repeated = (text * 2)[:DOCUMENT_BYTES].decode(errors="ignore")
    (folder / "document.txt").write_bytes(repeated.encode())
    print("| One document of 300 MB | `encode`, MB | `stats`, MB |\n|---|--:|--:|")
    for title, options in {
        "Ids into raw": RAW,
        "Ids into parquet": ["--fields", "input_ids"],
        "Ids and offsets into parquet": [],
    }.items():
        run = ours(folder, folder / "document.txt", "document", "--whole-files", *options)
        peaks = from_scratch(*run).memory, measure("-m", "streamtok", "stats", run[1]).memory
        print(f"| {title} | {peaks[0] / 1e6:,.0f} | {peaks[1] / 1e6:,.0f} |", flush=True)
    print()


TABLES = {table.__name__: table for table in (forms, files, columns, document)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; by default all")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs for the next run")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()!r}")
    prepare()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        unpack_model(MODEL, folder)
        for name in arguments.tables or TABLES:
            TABLES[name](folder)


if __name__ == "__main__":
    main()
