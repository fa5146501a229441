"""Small finished jobs, for the tests that read or mix them."""

import json
import random
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq

from .jobs import EOS, byte_reference, documents, encode, write_parquet
from .material import FIXTURES

FORMATS = ["parquet", "arrow", "megatron", "datatrove", "raw", "olmo", "datasets"]


def source(folder, name, count=300, seed=0, texts=None, columns=None, **options):
    """Encode one file into several shards, and return the folder."""
    texts = documents(count, seed) if texts is None else texts
    file = write_parquet(folder / f"{name}.parquet", texts, columns, row_group_size=40)
    options = {"eos": EOS, "fields": "input_ids", "shard_size": 6000} | options
    encode(file, folder / name, **options)
    return folder / name


def ids_with_eos(text):
    return byte_reference().encode(text + EOS).ids


def rough_corpus(folder, seed):
    """Inputs with null, empty and bad rows. Returns the text of each good row, by file and row."""
    rng, texts = random.Random(seed), {}
    folder.mkdir()
    for number, name in enumerate(["a.parquet", "b.jsonl", "c.jsonl.gz", "d.parquet", "e.jsonl"]):
        rows = documents(rng.choice([3, 60, 90]), number)
        rows = [rng.choices([text, None, "", b"\xff"], [20, 1, 1, 2])[0] for text in rows]
        good = {at: text for at, text in enumerate(rows) if isinstance(text, str)}
        texts |= {(str(folder / name), at): text for at, text in good.items()}
        if name.endswith("parquet"):
            stored = [text.encode() if isinstance(text, str) else text for text in rows]
            table = pa.table({"text": pa.array(stored, pa.binary())})
            pq.write_table(table, folder / name, row_group_size=rng.choice([7, 100]))
            continue
        with pa.output_stream(folder / name) as file:
            for text in rows:
                line = "{" if isinstance(text, bytes) else json.dumps({"text": text})
                file.write((line + rng.choice(["\n", "\n", "\r\n", "\n\n"])).encode())
    return texts


def released(folder):
    """Unpack what the first release wrote."""
    with zipfile.ZipFile(FIXTURES / "formats" / "release-3d0bd88" / "stored.zip") as archive:
        archive.extractall(folder)
    return folder
