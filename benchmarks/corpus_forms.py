"""Writes the corpus as one file in each of the forms that people keep text in."""

import csv
import gzip
import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from material import row_groups

SCORE_ARRAYS = 12
SCORES_AN_ARRAY = 16


def texts():
    return [text for group in row_groups() for text in group["text"].to_pylist()]


def write_parquet(path):
    with pq.ParquetWriter(path, pa.schema({"text": pa.string()}), compression="zstd") as writer:
        for group in row_groups():
            writer.write_table(group)


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def documents():
    return json_lines({"id": number, "text": text} for number, text in enumerate(texts()))


def write_jsonl(path):
    path.write_bytes(documents())


def write_gzip(path):
    path.write_bytes(gzip.compress(documents(), 6))


def write_zstd(path):
    with pa.CompressedOutputStream(str(path), "zstd") as file:
        file.write(documents())


def write_scored(path):
    """As in corpora that carry their quality signals."""
    rng = np.random.default_rng(0)

    def scores():
        arrays = rng.random((SCORE_ARRAYS, SCORES_AN_ARRAY)).round(4).tolist()
        return {f"score_{number}": array for number, array in enumerate(arrays)}

    path.write_bytes(json_lines({"text": text} | scores() for text in texts()))


def write_short_rows(path):
    lines = (line for text in texts() for line in text.split("\n") if line.strip())
    path.write_bytes(json_lines({"text": line} for line in lines))


def write_csv(path):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts())])


FORMS = {
    "Parquet": ("corpus.parquet", write_parquet),
    "JSON Lines": ("corpus.jsonl", write_jsonl),
    "JSON Lines, gzip": ("corpus.jsonl.gz", write_gzip),
    "JSON Lines, zstd": ("corpus.jsonl.zst", write_zstd),
    "JSON Lines with scores": ("scored.jsonl", write_scored),
    "JSON Lines, a line a row": ("short.jsonl", write_short_rows),
    "CSV": ("corpus.csv", write_csv),
}


def write_forms(forms: list[str], folder: Path) -> dict[str, Path]:
    paths = {form: folder / FORMS[form][0] for form in forms}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for done in [pool.submit(FORMS[form][1], path) for form, path in paths.items()]:
            done.result()
    return paths
