"""Times `streamtok encode` on the corpus in each input form, with llama3_1 on two cores.

    python benchmarks/formats.py [forms] [files] [columns] [document]

- forms: one file of each form into `--format raw`, against gigatoken's `encode_files` and `tofile`.
- files: the corpus as 2,000 small files, against one file.
- columns: 2,000 rows with 200 and with 2,000 other columns.
- document: the memory that one document of 300 MB takes. It is a text file; from parquet, Arrow's
  reader would hold it three times.
"""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from corpus_forms import FORMS, json_lines, texts, write_forms
from jobs import HERE, MODEL, REPEATS, best_of, check, from_scratch, main, show
from material import QUICK, unpack_model
from tables import print_table
from whole_process import measure

FILES = 100 if QUICK else 2000
ROWS = 2000
DOCUMENT_BYTES = 300_000_000
# gigatoken adds no template.
RAW = ["--format", "raw", "--no-add-special-tokens"]


def ours(folder, source, name, *options):
    words = [source, "--tokenizer", unpack_model(MODEL, folder), "--output", folder / name]
    return ["-m", "streamtok", "encode", *words, *options], folder / name


def digest(output):
    ids = hashlib.sha256()
    for path in sorted(output.glob("*.bin")):
        ids.update(path.read_bytes())
    return ids.digest()


def form_rows(folder):
    digests = {}
    for form, source in write_forms(list(FORMS), folder).items():
        runs = {"ours": ours(folder, source, "ours", *RAW)}
        if form != "CSV":  # gigatoken reads none
            words = [source, folder / f"{MODEL}.json", folder / "theirs"]
            runs["theirs"] = [HERE / "formats_gigatoken.py", *words], folder / "theirs"
        figures = best_of(runs, min(REPEATS, 2))
        seconds, peer = figures["ours"].seconds, ["none", "none"]
        if theirs := figures.get("theirs"):
            digests[form] = digest(folder / "theirs")
            peer = [f"{theirs.seconds:.2f}", f"{theirs.seconds / seconds:.2f}"]
        wanted = digests.get(form, digests["Parquet"])
        check(digest(folder / "ours") == wanted, f"the peer's for {form}")
        yield [form, f"{seconds:.2f}", *peer, f"{figures['ours'].memory / 1e6:,.0f}"]


def forms(folder):
    print_table(["Input", "streamtok, s", "gigatoken, s", "Lead", "Memory, MB"], form_rows(folder))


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
    rng, rows, runs = np.random.default_rng(0), texts()[:ROWS], {}
    for count in (200, 2000):
        others = {f"score_{number}": rng.random(len(rows)) for number in range(count)}
        pq.write_table(pa.table({"text": rows, **others}), folder / f"{count}.parquet")
        runs[f"{count:,} columns"] = ours(folder, folder / f"{count}.parquet", f"wide-{count}")
    show(f"{len(rows):,} rows, parquet into parquet", best_of(runs, 1))


def document(folder):
    text = "\n".join(texts()).encode()
    repeated = (text * 2)[:DOCUMENT_BYTES].decode(errors="ignore")
    size = (folder / "document.txt").write_bytes(repeated.encode())
    rows = []
    for title, options in {
        "Ids into raw": RAW,
        "Ids and offsets into parquet": [],
    }.items():
        run = ours(folder, folder / "document.txt", "document", "--whole-files", *options)
        peaks = from_scratch(*run).memory, measure("-m", "streamtok", "stats", run[1]).memory
        rows.append([title, *(f"{peak / 1e6:,.0f}" for peak in peaks)])
    print_table([f"One document of {size / 1e6:.0f} MB", "`encode`, MB", "`stats`, MB"], rows)


if __name__ == "__main__":
    main(__doc__, forms, files, columns, document)
