"""Times the paths beside the matrix: lists of ids, lists of words, word ids and trimmed offsets.

    python benchmarks/lists.py [lists] [words] [fields] [--repeats N] [--quick]

Each figure is a first pass over the first six row groups of a corpus kind, in a fresh process that
has loaded its tokenizer and prepared its input. It is the best of the repeats, which are taken in
turn with the peer's. Lists and words are in wall time, on all cores, with garbage collection and
the freeing of each result included. Fields are in CPU time. The ids are checked in the same run.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from array import array
from pathlib import Path

import material
import pyarrow.parquet as pq
from tables import print_table

MODELS = ("gpt2", "llama3_1", "qwen3")
WORD_MODELS = ("bert-base-uncased", "roberta-base", "xlm-roberta-base")
TRIMMING_MODELS = ("roberta-base", "pythia-70m", "all-mpnet-base-v2")
SENTENCE_WORDS, BATCH_ROWS, SENTENCES_A_GROUP = 20, 1000, 1000
FIELDS = {
    "Word ids": {"fields": ["input_ids", "word_ids"]},
    "Trimmed offsets": {"fields": ["input_ids", "offset_mapping"]},
    "Trimmed byte offsets": {"fields": ["input_ids", "offset_mapping"], "offset_unit": "byte"},
}


def tables_of(kind, groups):
    file = pq.ParquetFile(min(material.CORPUS.glob(f"{kind}*.parquet")))
    return [file.read_row_group(group, ["text"]).combine_chunks() for group in range(groups)]


def timed(call, batches, as_bytes):
    """Return the wall seconds of all calls, and a checksum of their results."""
    seconds = checksum = 0
    for batch in batches:
        start = time.perf_counter()
        result = call(batch)
        seconds += time.perf_counter() - start
        for row in result:
            checksum = zlib.crc32(as_bytes(row), checksum)
        start = time.perf_counter()
        del result
        seconds += time.perf_counter() - start
    return seconds, checksum


def run_lists(library, path, kind, groups):
    """Return MB a second. gigatoken is given bytes, which it reads faster than `str`."""
    tables = tables_of(kind, groups)
    size = sum(table["text"].chunk(0).buffers()[2].size for table in tables)
    if library == "gigatoken":
        import gigatoken

        peer = gigatoken.Tokenizer(path)
        batches = [table["text"].cast("binary").to_pylist() for table in tables]

        def call(texts):
            return peer.encode_batch_list(texts, parallel=True)

        call([b"a"])
    else:
        import streamtok

        tokenizer = streamtok.Tokenizer.from_file(path)
        batches = [table["text"].to_pylist() for table in tables]

        def call(texts):
            return [each.ids for each in tokenizer.encode_batch(texts, add_special_tokens=False)]

        call(["a"])
    seconds, checksum = timed(call, batches, lambda ids: array("I", ids))
    return [size / seconds / 1e6], checksum


def run_words(library, path, kind, groups):
    """Return thousands of rows a second, for single calls, batches and a column."""
    import pyarrow as pa

    module = __import__(library)
    tokenizer = module.Tokenizer.from_file(path)
    tokenizer.encode(["a"], is_pretokenized=True)
    words = " ".join(tables_of(kind, 1)[0]["text"].to_pylist()).split()
    rows = [words[at : at + SENTENCE_WORDS] for at in range(0, len(words), SENTENCE_WORDS)]
    count = groups * SENTENCES_A_GROUP
    # Each use has rows of its own, so that none is a repeat.
    singles, batches, columns = (
        [rows[at : at + BATCH_ROWS] for at in range(use * count, (use + 1) * count, BATCH_ROWS)]
        for use in range(3)
    )

    def read(encodings):
        return [(each.ids, each.word_ids) for each in encodings]

    def one_by_one(batch):
        return read(tokenizer.encode(row, is_pretokenized=True) for row in batch)

    def together(batch):
        return read(tokenizer.encode_batch(batch, is_pretokenized=True))

    def as_bytes(row):
        return repr(row).encode()

    runs = [timed(one_by_one, singles, as_bytes), timed(together, batches, as_bytes)]
    if library == "streamtok":
        encode = module.encoder(tokenizer, fields=["input_ids", "word_ids"])
        encode(pa.table({"text": [["a"]]}))

        def rows_of(table):
            yield from zip(*table.drop_columns("text").to_pydict().values(), strict=True)

        tables = [pa.table({"text": batch}) for batch in columns]
        runs.append(timed(lambda table: rows_of(encode(table)), tables, as_bytes))
    else:
        runs.append(timed(together, columns, as_bytes))
    return [count / seconds / 1e3 for seconds, _ in runs], [checksum for _, checksum in runs]


def run_fields(names, path, kind, groups):
    """Return the MB per CPU second of plain ids and of each choice, which take turns."""
    import streamtok

    tables = tables_of(kind, groups)
    choices = [{"fields": ["input_ids"]}, *(FIELDS[name] for name in names.split(","))]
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
    return [size / each / 1e6 for each in seconds], None


RUNS = {"lists": run_lists, "words": run_words, "fields": run_fields}


class Race:
    def __init__(self, folder, repeats, quick):
        self._folder, self._quick = folder, quick
        self._repeats = 1 if quick else repeats

    def cells(self, models, kinds=tuple(material.KINDS)):
        cells = [(model, kind) for model in models for kind in kinds]
        return cells[:1] if self._quick else cells

    def best(self, run, contenders, model, kind):
        """Return each contender's best speeds."""
        print(f"{run}: {model}, {kind}", file=sys.stderr, flush=True)
        path = str(material.unpack_model(model, self._folder))
        speeds, checksums = {name: [] for name in contenders}, []
        for name in contenders * self._repeats:
            case = json.dumps([run, name, path, kind, 1 if self._quick else 6])
            found = json.loads(subprocess.check_output([sys.executable, __file__, "--case", case]))
            speeds[name].append(found[0])
            checksums.append(found[1])
        if checksums.count(checksums[0]) != len(checksums):
            raise SystemExit(f"{model}, {kind}: the answers of {' and '.join(contenders)} differ")
        return [list(map(max, zip(*speeds[name], strict=True))) for name in contenders]


def print_titled(title, header, rows, labels=2):
    print(f"{title}\n")
    print_table(header, rows, labels)


def lists_table(race):
    rows, ratios = [], []
    for model, kind in race.cells(MODELS):
        [ours], [theirs] = race.best("lists", ["streamtok", "gigatoken"], model, kind)
        ratios.append(ours / theirs)
        rows.append(
            [model, material.KINDS[kind], f"{ours:.0f}", f"{theirs:.0f}", f"{ratios[-1]:.2f}×"]
        )
    rows.append(["Geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.2f}×"])
    print_titled(
        "`[e.ids for e in encode_batch(texts)]` against gigatoken's `encode_batch_list`, in MB/s:",
        ["Tokenizer", "Text", "streamtok", "gigatoken", "Ratio"],
        rows,
    )


def words_table(race):
    rows = []
    for model, kind in race.cells(WORD_MODELS, ["en"]):
        speeds = zip(*race.best("words", ["streamtok", "tokenizers"], model, kind), strict=True)
        rows.append([model, *(f"{a:.0f} / {b:.1f} = {a / b:.1f}×" for a, b in speeds)])
    print_titled(
        f"Lists of {SENTENCE_WORDS} words with their ids and word ids, in thousands of lists a "
        "second, streamtok / `tokenizers`:",
        ["Tokenizer", "`encode`", "`encode_batch`", "`encoder`, against `encode_batch`"],
        rows,
        labels=1,
    )


def fields_table(race):
    words, *offsets = FIELDS
    for models, names, title in (
        (MODELS, [words], "Word ids through `encoder`, in MB/s and as a multiple of the time"),
        (TRIMMING_MODELS, offsets, "Trimmed offsets, in MB/s and as a share of the speed"),
    ):
        rows = []
        for model, kind in race.cells(models):
            [[plain, *others]] = race.best("fields", [",".join(names)], model, kind)
            cells = (
                f"{speed:.0f} ({plain / speed if names == [words] else speed / plain:.2f})"
                for speed in others
            )
            rows.append([model, material.KINDS[kind], f"{plain:.0f}", *cells])
        print_titled(f"{title} of ids alone:", ["Tokenizer", "Text", "Ids alone", *names], rows)


def main():
    tables = {"lists": lists_table, "words": words_table, "fields": fields_table}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)} (default: all)")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--quick", action="store_true", help="one small cell of each table")
    parser.add_argument("--case", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.case:
        print(json.dumps(RUNS[arguments.case[0]](*arguments.case[1:])))
        return
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"there is no table {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        race = Race(Path(folder), arguments.repeats, arguments.quick)
        for name in arguments.tables or tables:
            tables[name](race)


if __name__ == "__main__":
    main()
